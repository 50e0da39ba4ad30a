/* Functions and reductions of elements of any type, shared by constant folding and the kernels.
 * Integers are exact and wrap. Floats are computed in doubles and rounded once. */
#ifndef DNN_TENSOR_TYPED_H
#define DNN_TENSOR_TYPED_H

#include "tensor/function.h"
#include "tensor/type.h"

/* At most one of the two is set. With neither, it is a cast. */
typedef struct dnn_function {
    dnn_unary unary;
    dnn_binary binary;
} dnn_function;

typedef struct dnn_elements {
    dnn_type type;
    const void *first;
    bool repeats; /* the first stands for all */
} dnn_elements;

/* `b` is read by binary functions only. The results may lie where an operand of their size does. */
void dnn_apply_function(const dnn_function *function, dnn_elements a, dnn_elements b, dnn_type type,
                        void *results, size_t count);

/* Whether the function would divide an integer by zero, which gives 0 above. */
bool dnn_divides_by_zero(const dnn_function *function, dnn_elements b, size_t count);

/* Integers go through doubles, unless the first holds or the second does not. */
bool dnn_maps_integers(dnn_unary_kind function);
bool dnn_reduces_in_reals(const dnn_reduction *reduction);

/* These take at least one term. */
void dnn_reduce_elements(const dnn_reduction *reduction, dnn_type type, const void *terms,
                         size_t count, void *result);

/* The place of the first or last element that DNN_BINARY_MAX or DNN_BINARY_MIN would choose. */
int64_t dnn_find_extreme(dnn_binary choice, bool takes_last, dnn_type type, const void *terms,
                         size_t count);

typedef struct dnn_running_sum {
    bool is_exclusive; /* a sum leaves out the term at its own place */
    bool is_reversed;
} dnn_running_sum;

/* The sums may lie where the terms do. */
void dnn_sum_running(dnn_running_sum form, dnn_type type, const void *terms, size_t count,
                     void *sums);

#endif
