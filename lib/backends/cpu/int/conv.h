/* Integer convolution. Each pixel's window is laid out in a row, and multiplied with the weights
 * a step of 32 bits at a time: four bytes where the CPU has exact dot products, else two int16.
 *
 * 16-bit weights are split into planes of low and high bytes, and 4-bit ones of successive steps
 * share their bytes until they are used. Where a block's weights can make sums of more than 32
 * bits, those move to 64 before they can overflow.
 *
 * A block is its lane_scalers, then per plane and step a lane for each of its channels. */
#ifndef DNN_CPU_INT_CONV_H
#define DNN_CPU_INT_CONV_H

#include "backends/cpu/int/integers.h"
#include "backends/cpu/int/requantize.h"

enum { TILE = DNN_INTEGER_TILE_PIXELS, MAX_VECTORS = ACCUMULATORS / TILE };

typedef struct conv_form {
    bool takes_bytes;
    int32_t centre; /* is taken off the inputs, and the bias makes up for the rest */
    int planes, vectors;
    int shared_steps; /* that one stored vector holds */
    size_t steps;     /* per window */
    dnn_blocking blocking;
} conv_form;

#define conv_form_of DNN_PER_VARIANT(dnn_conv_form_of)
conv_form conv_form_of(const dnn_op *op);

#define pack_conv DNN_PER_VARIANT(dnn_pack_integer_conv)
bool pack_conv(const dnn_op *op, int block, void *packed, void *staging, dnn_error *error);

/* Some pixels of one output row. */
typedef struct pixel_span {
    int y, x, count;
} pixel_span;

/* Writes the windows one after another. */
#define copy_windows DNN_PER_VARIANT(dnn_copy_windows)
void copy_windows(const dnn_op *op, const conv_form *form, const dnn_view *input, int group,
                  pixel_span span, uint8_t *windows);

#endif
