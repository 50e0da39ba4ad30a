/* What a quantized model is measured on. An output that joins unlike things, such as boxes in
 * pixels and scores below 1, is taken apart: the larger would hide all damage to the smaller. */
#ifndef DNN_QUANT_PARTS_H
#define DNN_QUANT_PARTS_H

#include "graph/graph.h"

typedef struct dnn_part {
    const dnn_value *output;
    /* Several where each of a detector's scales has a join of its own. */
    const dnn_value **tensors;
    int tensor_count;
    int depth, place, places; /* among how many joins it lies, and where in the innermost */
    bool holds_scores;
} dnn_part;

/* A zeroed list is empty. The parts of an output are adjacent, and no tensor is in two. */
typedef struct dnn_parts {
    dnn_part *items;
    int count;
} dnn_parts;

bool dnn_find_parts(const dnn_graph *graph, dnn_heap *heap, dnn_parts *parts, dnn_error *error);

/* "boxes", "scores", or words with the name of its first tensor. NULL for a whole output. */
bool dnn_label_part(const dnn_parts *parts, int index, dnn_heap *heap, const char **label,
                    dnn_error *error);

#endif
