/* The order of a program's operations. */
#ifndef DNN_PLAN_ORDER_H
#define DNN_PLAN_ORDER_H

#include "lower/program.h"

/* Whether an operation that writes `written` makes any of `read`. */
bool dnn_tensors_overlap(const dnn_tensor *written, const dnn_tensor *read);

/* Reorders `order[begin]` to `order[end - 1]`, which must hold their own indices, so that whole
 * layers need little memory. */
bool dnn_order_operations(const dnn_program *program, int begin, int end, int *order,
                          dnn_error *error);

#endif
