/* The order of a program's operations. */
#ifndef DNN_PLAN_ORDER_H
#define DNN_PLAN_ORDER_H

#include "program/program.h"

/* Whether an operation that writes `written` makes any of `read`. */
bool dnn_tensors_overlap(const dnn_tensor *written, const dnn_tensor *read);

/* The operations that write to each root, as lists that end in -1. */
typedef struct dnn_writers {
    int *first; /* by tensor */
    int *next;  /* by operation */
} dnn_writers;

bool dnn_list_writers(const dnn_program *program, dnn_heap *heap, dnn_writers *writers,
                      dnn_error *error);

/* Reorders `order[begin]` to `order[end - 1]`. On entry, every place holds its own index. */
typedef bool dnn_ordering(const dnn_program *program, int begin, int end, int *order,
                          dnn_error *error);

/* Weighs the sizes of whole tensors, but moves an operation only so far. */
dnn_ordering dnn_order_by_search;

/* Puts each operation right before the first that needs it, however far away that is. */
dnn_ordering dnn_order_depth_first;

#endif
