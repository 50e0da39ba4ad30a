/* Sums, products and changes of format, where all channels scale alike.
 *
 * The kernel's rows are those of the two inputs and the output. Its one record has a bias and a
 * weight for each input, and then the finishing constants. For TFLite's sums, a table of terms for
 * each input follows. A sum that is too long for a word is made in two parts: the first has the low
 * bits of the bias and the weights, which follow there, and only its carry is kept. */
#ifndef DNN_C_ASSEMBLY_POINTWISE_H
#define DNN_C_ASSEMBLY_POINTWISE_H

#include "ops/elementwise.h"

enum {
    DNN_WEIGHT_WORD = 1,
    DNN_FINISH_WORD = 3,
    DNN_TABLE_WORD = 6,
    DNN_LOW_BIAS_WORD = DNN_TABLE_WORD,
    DNN_TABLE_TERMS = 256
};

/* A change of format is a sum of one input. */
static inline dnn_arithmetic dnn_pointwise_of(const dnn_op *op)
{
    if (op->family == &dnn_convert_family)
        return (dnn_arithmetic){DNN_BINARY_ADD, {1}};
    return *dnn_arithmetic_of(op);
}

static inline int dnn_pointwise_inputs(const dnn_op *op)
{
    return op->family == &dnn_convert_family ? 1 : 2;
}

#endif
