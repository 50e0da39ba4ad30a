/* The tensors of a Program. */
#ifndef DNN_PROGRAM_TENSOR_H
#define DNN_PROGRAM_TENSOR_H

#include "tensor/data.h"

/* Where a root's elements are. */
typedef enum dnn_storage {
    DNN_IN_ARENA, /* each row for as long as a pass needs it */
    DNN_CONSTANT, /* in the model's file, until a backend loads or streams them */
} dnn_storage;

/* Rows of `width` pixels of `channels` elements. A root has storage; any other tensor is a view
 * of some rows, columns and channels of its parent, or of its rows cut into pixels another way. */
typedef struct dnn_tensor dnn_tensor;
struct dnn_tensor {
    const char *name;
    int index;
    int serial; /* its index before the program was finished */
    dnn_type type;
    int rows, width, channels;
    dnn_storage storage;
    const dnn_data *constant; /* the elements of a constant root */

    dnn_tensor *parent;
    int parent_row, parent_column, parent_channel;
    bool is_turned;    /* its rows are the pixels of what would otherwise be one row */
    bool may_be_recut; /* a load makes it, and nothing relies yet on how it is cut into rows */
    bool is_regrouped;
    bool must_stay_root; /* a regrouped view needs its pixels without gaps */

    /* Set when the program is finished. */
    const dnn_tensor *root;
    int root_row;
    int row_offset, pixel_stride; /* in elements, within a row of the root */
    int column_offset;            /* the part of `row_offset` that skips whole pixels */
    int first_slot;               /* of its first row, among all the rows in the arena */
};

/* Rows `begin` to `end` - 1. */
typedef struct dnn_rows {
    int begin, end;
} dnn_rows;

typedef dnn_rows dnn_columns;

static inline size_t dnn_row_bytes(const dnn_tensor *tensor)
{
    return (size_t)tensor->width * (size_t)tensor->channels * dnn_type_size(tensor->type);
}

static inline size_t dnn_tensor_bytes(const dnn_tensor *tensor)
{
    return (size_t)tensor->rows * dnn_row_bytes(tensor);
}

/* Whether it is a root whose rows a plan must place. */
static inline bool dnn_tensor_has_slots(const dnn_tensor *tensor)
{
    return !tensor->parent && tensor->storage != DNN_CONSTANT;
}

/* For a finished program. False for an absent input. */
static inline bool dnn_tensor_is_in_arena(const dnn_tensor *tensor)
{
    return tensor && dnn_tensor_has_slots(tensor->root);
}

/* For a finished program. */
static inline int dnn_first_channel(const dnn_tensor *tensor)
{
    return tensor->row_offset - tensor->column_offset;
}

/* Whether an operation that writes `written` may make any of `read`. Columns are not told apart. */
static inline bool dnn_tensors_overlap(const dnn_tensor *written, const dnn_tensor *read)
{
    if (written->root != read->root || written->root_row >= read->root_row + read->rows ||
        read->root_row >= written->root_row + written->rows)
        return false;
    return written->pixel_stride != read->pixel_stride ||
           (dnn_first_channel(written) < dnn_first_channel(read) + read->channels &&
            dnn_first_channel(read) < dnn_first_channel(written) + written->channels);
}

#endif
