/* Integer convolution. Each row of a pixel's window is one run of levels, which is multiplied with
 * the weights a step of 32 bits at a time: four bytes where the CPU has exact dot products, else
 * two int16.
 *
 * 16-bit weights are split into planes of low and high bytes, and 4-bit ones of successive steps
 * share their bytes until they are used. Where a block's weights can make sums of more than 32
 * bits, those move to 64 before they can overflow.
 *
 * For each phase, a block has its lane_scalers, then per plane and step a lane for each channel. */
#ifndef DNN_CPU_INT_CONV_H
#define DNN_CPU_INT_CONV_H

#include "backends/cpu/int/integers.h"
#include "backends/cpu/int/requantize.h"

enum { TILE = DNN_INTEGER_TILE_PIXELS, MAX_VECTORS = ACCUMULATORS / TILE };

typedef struct conv_form {
    bool takes_bytes;
    int32_t centre; /* is taken off the inputs, and the bias makes up for the rest */
    int phases, planes, vectors;
    int merged;              /* groups that are done as one */
    int shared_steps;        /* that one stored vector holds */
    size_t run_steps, steps; /* per row of a window, and in all */
    size_t phase_bytes;
    dnn_blocking blocking;
} conv_form;

/* Groups that would leave most of a vector's lanes idle are merged, and each one's weights for the
 * others' inputs are zero. This is the operation with fewer groups, which all else here works on.
 */
typedef struct merged_conv {
    dnn_op op;
    dnn_conv parameters;
    conv_form form;
} merged_conv;

#define merge_groups DNN_PER_VARIANT(dnn_merge_groups)
void merge_groups(const dnn_op *op, merged_conv *merged);

/* The outputs of a transposed layer that lie a stride apart use the same few taps, and so are those
 * of an ordinary convolution: a phase. Any other layer is one phase. */
typedef struct phase_axis {
    dnn_window_axis window;
    int first_output, output_step;
    int first_tap, tap_step; /* among the layer's taps; those outside them have no weight */
} phase_axis;

typedef struct conv_phase {
    phase_axis y, x;
} conv_phase;

#define conv_phase_at DNN_PER_VARIANT(dnn_conv_phase_at)
conv_phase conv_phase_at(const dnn_op *op, int index);

#define pack_conv DNN_PER_VARIANT(dnn_pack_integer_conv)
bool pack_conv(const dnn_op *op, int block, void *packed, void *staging, dnn_error *error);

/* The input of one group, and its copy in the scratch. */
typedef struct window_source {
    const dnn_op *op;
    const conv_form *form;
    const conv_phase *phase;
    dnn_view input; /* starts at the group's channels */
    int channels;
    dnn_rows readable;
    size_t run_stride; /* in the copy, from one row of a window to the next */
} window_source;

/* Whether the copies of neighbouring windows share their common columns. */
static inline bool windows_overlap(const dnn_window_axis *axis)
{
    return axis->dilation == 1 && axis->stride <= axis->size;
}

#define copy_windows DNN_PER_VARIANT(dnn_copy_windows)
void copy_windows(const window_source *source, pixel_span span, uint8_t *windows);

/* The vectors of sums that wait to be scaled together. */
enum { PANEL_SUMS = 96 };

/* Pixels whose windows are laid out together, and then meet every block. */
typedef struct panel {
    vuint sums[PANEL_SUMS]; /* by pixel, then by vector */
    uint8_t *windows[PANEL_SUMS + LIST_SPARE], *outputs[PANEL_SUMS + LIST_SPARE];
    int pixels;
    int vectors, stored_vectors; /* of the block: those with channels, and all in a step */
    size_t scratch_bytes, run_steps, run_stride;
    size_t slide_bytes; /* between neighbours, if windows are SLIDING_TAPS wide and a tap apart */
    uintptr_t ahead, ahead_end; /* the weights that come next, and are yet to be fetched */
} panel;

/* A single vector of channels needs more pixels to hide the latency of the products. */
enum { THIN_TILE = 8 };

/* Narrow blocks would spend their time loading inputs. Where neighbouring windows share those, a
 * longer tile uses each one for all its taps. */
enum { SLIDING_TAPS = 3, SLIDING_SUMS = ACCUMULATORS * 2 / 3 };

DNN_INLINE int tile_for(int vectors)
{
    return vectors == 1 ? THIN_TILE : TILE;
}

DNN_INLINE bool is_narrow(int vectors)
{
    return 2 * vectors <= MAX_VECTORS;
}

/* Sets the panel's sums from a block's weights, in 32 bits or else in `totals`. */
#define multiply_panel DNN_PER_VARIANT(dnn_multiply_panel)
void multiply_panel(panel *self, const conv_form *form, const vint *weights);

#define multiply_long DNN_PER_VARIANT(dnn_multiply_long_panel)
void multiply_long(panel *self, const conv_form *form, const vint *weights, vlong *totals);

#endif
