/* Functions of one element, arithmetic on two, and changes of format. */
#ifndef DNN_OPS_ELEMENTWISE_H
#define DNN_OPS_ELEMENTWISE_H

#include "program/kernel.h"
#include "tensor/function.h"

extern const dnn_family dnn_unary_family, dnn_arithmetic_family, dnn_convert_family,
    dnn_lookup_family;

static inline dnn_unary *dnn_unary_of(const dnn_op *op)
{
    return op->parameters;
}

/* An input whose rows, width or channels number 1 is repeated along that axis. */
typedef struct dnn_arithmetic {
    dnn_binary function;
    int32_t weights[2]; /* bring the levels of a sum, a maximum or a minimum to one unit */
    /* If `term_shift` is not 0, a sum is TFLite's: it rounds each input on its own, as below.
     * Its weights are then 1, or -1 for what is subtracted, and all its terms fit 32 bits. */
    int term_shift;
    dnn_factor term_factors[2];
} dnn_arithmetic;

/* What an input's level, less its zero point, adds to an integer sum. */
static inline int64_t dnn_arithmetic_term(const dnn_arithmetic *sum, int input, int64_t centred)
{
    if (sum->term_shift != 0)
        centred =
            dnn_scale(centred * (1 << sum->term_shift), sum->term_factors[input], DNN_ROUND_TWICE);
    return centred * sum->weights[input];
}

/* A quotient of levels has so many bits of fraction, of which the last says whether any is left
 * over. Dividing by zero gives more than any other quotient. */
enum { DNN_QUOTIENT_BITS = 25 };

static inline dnn_arithmetic *dnn_arithmetic_of(const dnn_op *op)
{
    return op->parameters;
}

/* From floats to levels, from levels to floats, or between levels by the epilogue. */
typedef struct dnn_conversion {
    dnn_quant_params result_format; /* where floats become levels */
} dnn_conversion;

static inline dnn_conversion *dnn_conversion_of(const dnn_op *op)
{
    return op->parameters;
}

enum { DNN_MOST_TABLES = 256 };

typedef struct dnn_lookup {
    const void *table; /* results, from the input type's lowest level up */
    /* Optional, for 8-bit inputs: there are so many tables in a row, and each channel has one. */
    const uint8_t *choices;
    int table_count;
} dnn_lookup;

static inline dnn_lookup *dnn_lookup_of(const dnn_op *op)
{
    return op->parameters;
}

/* The results in all its tables. */
static inline size_t dnn_lookup_size(const dnn_op *op)
{
    size_t count = dnn_lookup_of(op)->choices ? (size_t)dnn_lookup_of(op)->table_count : 1;
    return count << (8 * dnn_type_size(op->inputs[0]->type));
}

#endif
