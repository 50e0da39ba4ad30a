/* An operation as its kernel sees it. This file is both C and OpenCL C, so it includes nothing
 * and uses only int and float.
 *
 * The description starts a buffer that goes on with the operation's tables and weights. A
 * dnn_cl_table is the distance of one from there, in bytes. Tables per channel are padded, so
 * that a whole vector can be read from any channel. */
#ifndef DNN_OPENCL_LAYER_H
#define DNN_OPENCL_LAYER_H

typedef int dnn_cl_table;

typedef struct dnn_cl_operand {
    int type, element_bytes;
    int rows, width, channels;
    int pixel_bytes;
    int zero_point;
    float scale;
    dnn_cl_table row_offsets; /* ulong: bytes from the start of the operand's buffer */
} dnn_cl_operand;

typedef struct dnn_cl_axis {
    int size, stride, dilation, pad_before, pad_after;
} dnn_cl_axis;

typedef struct dnn_cl_factor {
    int multiplier, shift;
} dnn_cl_factor;

/* Two tables of int, per channel. */
typedef struct dnn_cl_factors {
    dnn_cl_table multipliers, shifts;
} dnn_cl_factors;

typedef struct dnn_cl_conv {
    int is_transposed;
    int joins_rows; /* the taps of a window row are adjacent in memory */
    int group_inputs, group_outputs;
    int group_tiles;   /* tiles of channels in a group; a whole number of panels */
    int panel_tiles;   /* a power of two, except in a depthwise convolution */
    int near_tiles;    /* these share their inputs, and on a CPU their weights stay in the cache */
    dnn_cl_table bias; /* float or long */
    dnn_cl_table padding; /* as many input elements that mean zero as a window row has */
    dnn_cl_table weights; /* panel, tap, input channel, output channel of the panel */
} dnn_cl_conv;

typedef struct dnn_cl_layer {
    dnn_cl_operand inputs[2], output; /* an absent input has no rows */
    int pixel_items, row_items;       /* the work items that share a pixel, and a row of pixels */
    int kind;                         /* which function, pool or move */

    dnn_cl_table slopes; /* float */
    float low, high;

    dnn_cl_factors positive, negative;
    int rounding, low_level, high_level;

    dnn_cl_axis y, x;
    dnn_cl_conv conv;
    int counts_padding;

    int weights[2], term_shift; /* of integer sums */
    dnn_cl_factor terms[2];

    float alpha, beta, bias;     /* of functions and normalizations */
    int size;                    /* of a local response */
    dnn_cl_table scales, shifts; /* of a layer norm; float */

    dnn_cl_table rows, columns, channels; /* int for a remap, dnn_cl_blend for an interpolation */
    dnn_cl_table fill, levels;            /* output elements: a remap's one, and a lookup's */

    dnn_cl_table axes; /* of a gather; dnn_cl_stride, from the innermost */
    int rank, offset;

    dnn_cl_table powers, reciprocals; /* of an integer softmax */
    dnn_cl_factor step;
} dnn_cl_layer;

/* The kinds of kernels/move.cl. */
enum { DNN_CL_COPY, DNN_CL_GATHER, DNN_CL_REMAP, DNN_CL_LOOKUP };

/* One axis of a gather. */
typedef struct dnn_cl_stride {
    int size, stride;
} dnn_cl_stride;

/* One output row or column of an interpolation. */
typedef struct dnn_cl_blend {
    int low, high;
    float share;
    int integer_share;
} dnn_cl_blend;

#endif
