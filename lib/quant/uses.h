/* What the nodes around a tensor ask of its format. */
#ifndef DNN_QUANT_USES_H
#define DNN_QUANT_USES_H

#include "graph/graph.h"
#include "quant/profile.h"

/* The reasons for which a tensor between integers, or before them, is not rounded. */
typedef enum dnn_exemption {
    DNN_NOT_EXEMPT,
    DNN_EXEMPT_IN_CURVE,   /* see graph/curves.h */
    DNN_EXEMPT_IN_PRODUCT, /* it awaits its bias, or has only been rescaled for a product */
    DNN_EXEMPT_AS_RAW,     /* it is an input that the model has yet to normalise, or on its way */
} dnn_exemption;

typedef struct dnn_tensor_use {
    dnn_exemption exemption;
    bool wants_precision; /* something magnifies its errors */
    bool is_multiplied;   /* by weights or in a product of matrices, where width costs time */
    int softmax_readers;  /* the readers through which it only adds to the scores of a softmax */
} dnn_tensor_use;

static inline bool dnn_is_wide(dnn_tensor_use use)
{
    return use.wants_precision && !use.is_multiplied;
}

static inline bool dnn_may_be_masked(const dnn_tensor_use *uses, const dnn_value *value)
{
    return !value->is_output && value->reader_count > 0 &&
           uses[value->index].softmax_readers == value->reader_count;
}

/* By value index. */
dnn_tensor_use *dnn_find_uses(const dnn_graph *graph, const dnn_profile *profile,
                              const dnn_quantize_options *options, dnn_heap *heap,
                              dnn_error *error);

/* The computed input of a batch norm, or of a sum or product with a constant; otherwise NULL. */
const dnn_value *dnn_linear_input(const dnn_node *node);

#endif
