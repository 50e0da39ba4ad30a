/* The parts of emitted C that have been measured. Unless its name says otherwise, a part runs once
 * for each output element. */
#ifndef DNN_C_COST_PARTS_H
#define DNN_C_COST_PARTS_H

#include "backends/c/cost/cost.h"

typedef enum dnn_code_part {
    DNN_PART_RUNNER, /* net_run and its kin */
    DNN_PART_STREAMED_RUNNER,
    DNN_PART_PORT_STEP,
    DNN_PART_PORT_ROW,
    DNN_PART_STRIP_CALL,   /* of code that an earlier strip has */
    DNN_PART_MATHEMATICS,  /* what reference kernels share */
    DNN_PART_DETECTOR,     /* net_boxes.c */
    DNN_PART_STEP,         /* any layer's call, with its place in the table of layers */
    DNN_PART_SCALING_STEP, /* more, for a layer that needs all registers */
    DNN_PART_ROW,
    DNN_PART_PIXEL,   /* if a row has several */
    DNN_PART_CHANNEL, /* if a pixel has several */
    DNN_PART_TILED_STEP,
    DNN_PART_TILED_CALL,
    DNN_PART_TILED_TAP,        /* a window row */
    DNN_PART_TILED_PADDED_TAP, /* more, if it may lie outside */
    DNN_PART_TILED_TURN,       /* more, if there are several */
    DNN_PART_TILED_FINISH,     /* an epilogue in C, beside its scaling */
    DNN_PART_SCALE_BY_SHIFT,   /* the factor is a constant power of two */
    DNN_PART_SCALE_BY_CONSTANT,
    DNN_PART_SCALE_BY_SIGN, /* one of two constants */
    DNN_PART_SCALE_BY_CHANNEL,
    DNN_PART_SCALE_WIDE_SUM, /* the rest are added to one of those */
    DNN_PART_CONSTANT_SHORT_SHIFT,
    DNN_PART_CONSTANT_TO_EVEN,
    DNN_PART_CONSTANT_TWICE,
    DNN_PART_VARIABLE_SHORT_SHIFT,
    DNN_PART_VARIABLE_TO_EVEN,
    DNN_PART_VARIABLE_TWICE,
    DNN_PART_DIVIDE,
    DNN_PART_DIVIDE_LONG,
    DNN_PART_LOOKUP,
    DNN_PART_CONVERT,
    DNN_PART_SUM_OF_TABLES,
    DNN_PART_SUM_OF_WEIGHTS,
    DNN_PART_PRODUCT,
    DNN_PART_QUOTIENT,
    DNN_PART_COPY_INLINE, /* a word of a short copy, with Thumb-2 */
    DNN_PART_COPY,        /* a call of memcpy */
    DNN_PART_COPY_WORD,
    DNN_PART_COPY_BYTE,
    DNN_PART_TRANSPOSE,
    DNN_PART_TRANSPOSE_DIVISION, /* by what is no power of two */
    DNN_PART_TRANSPOSE_AXIS,
    DNN_PART_TRANSPOSE_LOOPED_AXIS, /* more, if there are too many to unroll */
    DNN_PART_REMAP,
    DNN_PART_RESIZE,
    DNN_PART_MAX_POOL,
    DNN_PART_MAX_POOL_ROW,
    DNN_PART_MAX_POOL_TAP,
    DNN_PART_MEAN_POOL,
    DNN_PART_MEAN_POOL_TAP,
    DNN_PART_PADDED_POOL_TAP, /* more, for either */
    DNN_PART_TOTAL,
    DNN_PART_TOTAL_TAP,
    DNN_PART_TOTAL_UNROLLED_TAP,
    DNN_PART_MEAN_BY_SHIFT,      /* of totals, with its scaling; the count is a power of two */
    DNN_PART_MEAN_BY_SHIFT_LONG, /* and so with a long multiplier */
    DNN_PART_MEAN,
    DNN_PART_MEAN_LONG,
    DNN_PART_SOFTMAX_PIXEL,
    DNN_PART_SOFTMAX,
    DNN_PART_WIDE_SOFTMAX,
    DNN_PART_LEVEL_SOFTMAX_PIXEL,
    DNN_PART_LEVEL_SOFTMAX,
    DNN_PART_LOGARITHM,
    DNN_PART_NORM_PIXEL,
    DNN_PART_NORM,
    DNN_PART_GATE, /* of one unit in one step */
    DNN_PART_GATE_PRODUCT,
    DNN_PART_BLOCK,
    DNN_PART_BLOCK_TAP,
    DNN_PART_BLOCK_INPUT,
    DNN_PART_BLOCK_PRODUCT,
    DNN_PART_BLOCK_NIBBLE,
    DNN_PART_CONV,
    DNN_PART_CONV_TAP,
    DNN_PART_CONV_PRODUCT,
    DNN_PART_CONV_WIDE_PRODUCT,    /* more */
    DNN_PART_CONV_COMPUTED_WEIGHT, /* more */
    DNN_PART_REFERENCE, /* any other family's kernel; only the bytes of these are known */
    DNN_PART_REFERENCE_CONVERT,
    DNN_PART_REFERENCE_UNARY,
    DNN_PART_REFERENCE_ARITHMETIC,
    DNN_PART_REFERENCE_PRODUCT,
    DNN_PART_REFERENCE_COPY,
    DNN_PART_REFERENCE_MOVE,
    DNN_PART_REFERENCE_POOL,
    DNN_PART_REFERENCE_RECURRENT,
} dnn_code_part;

/* Adds the cycles of a part that runs so many times and, if it runs at all, its bytes. */
void dnn_count_part(dnn_layer_cost *cost, dnn_code_part part, double times);

#endif
