/* An operation as its kernel sees it. This file is both C and OpenCL C, so it includes nothing
 * and uses only int and float.
 *
 * The description starts a buffer that goes on with the kernel's parameters, whose type is
 * at the top of its own file, and then with the operation's tables and weights. A
 * dnn_cl_table is the distance of one from there, in bytes. Tables per channel are padded, so
 * that a whole vector can be read from any channel. */
#ifndef DNN_OPENCL_LAYER_H
#define DNN_OPENCL_LAYER_H

typedef int dnn_cl_table;

typedef struct dnn_cl_operand {
    int type, element_bytes;
    int rows, width, channels;
    int pixel_bytes;
    int alignment; /* the largest power of two that divides the offset of every pixel */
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

/* The host runs an operation that has more inputs, or several outputs. */
enum { DNN_CL_MAX_INPUTS = 6 };

typedef struct dnn_cl_layer {
    dnn_cl_operand inputs[DNN_CL_MAX_INPUTS], output; /* an absent input has no rows */
    int pixel_items, row_items; /* the work items that share a pixel, and a row of pixels */

    dnn_cl_table slopes; /* float */
    float low, high;

    dnn_cl_factors positive, negative;
    int rounding, low_level, high_level;
} dnn_cl_layer;

enum { DNN_CL_PARAMETER_BYTES = 128 }; /* the most */

/* The most work items of a team in kernels/team.cl. */
enum { DNN_CL_LARGEST_TEAM = 128 };

#endif
