/* The order of a program's operations. */
#ifndef DNN_PLAN_ORDER_H
#define DNN_PLAN_ORDER_H

#include "program/program.h"

/* One operation's use of a tensor, in a list of those on the same root. */
typedef struct dnn_access {
    int op;
    const dnn_tensor *tensor;
    const struct dnn_access *next;
} dnn_access;

/* By the index of a root, in the order of the program. */
const dnn_access **dnn_list_writes(const dnn_program *program, dnn_heap *heap, dnn_error *error);

/* Reorders `order[begin]` to `order[end - 1]`. On entry, every place holds its own index. */
typedef bool dnn_ordering(const dnn_program *program, int begin, int end, int *order,
                          dnn_error *error);

/* Weighs the sizes of whole tensors, but moves an operation only so far. */
dnn_ordering dnn_order_by_search;

/* Puts each operation right before the first that needs it, however far away that is. */
dnn_ordering dnn_order_depth_first;

#endif
