/* Which element of some data each element of a gather's result, or of a scatter's updates, is. */
#ifndef DNN_TENSOR_INDEXING_H
#define DNN_TENSOR_INDEXING_H

#include "tensor/layout.h"

/* Both layouts have the shape of the result or the updates. `indices` finds the first of `depth`
 * indices, which move on from the element that `data` finds. */
typedef struct dnn_indexing {
    dnn_layout data, indices;
    int depth;
    int64_t index_stride;          /* from one of those indices to the next */
    int64_t sizes[DNN_MAX_RANK];   /* of the axes that they index */
    int64_t strides[DNN_MAX_RANK]; /* likewise */
} dnn_indexing;

/* Counts a negative index from the end of an axis of `size`, and checks it. */
bool dnn_resolve_index(int64_t *index, int64_t size, dnn_error *error);

#endif
