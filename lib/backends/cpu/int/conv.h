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

/* The vectors of sums that wait to be scaled together. */
enum { PANEL_SUMS = 96 };

/* Pixels whose windows are laid out together, and then meet every block. */
typedef struct panel {
    vuint sums[PANEL_SUMS];    /* by pixel, then by vector */
    vuint starts[MAX_VECTORS]; /* of each pixel's sums */
    /* Whole tiles are scaled and stored from their registers, if `direct_lanes` is set. */
    byte_limits limits;
    const dnn_requant *requant;
    const lane_scalers *direct_lanes;
    pixel_list out;
    int stored; /* the pixels that this has dealt with; `sums` has the rest */
    uint8_t *windows[PANEL_SUMS + LIST_SPARE], *outputs[PANEL_SUMS + LIST_SPARE];
    uint8_t row_ends[PANEL_SUMS + sizeof(vbyte)]; /* of each pixel's neighbours in the lists */
    int pixels;
    bool has_whole_quads;        /* every QUAD pixels from the first on are neighbours in a row */
    size_t output_step;          /* between those */
    int vectors, stored_vectors; /* of the block: those with channels, and all in a step */
    size_t scratch_bytes, run_steps, run_stride;
    size_t spacing; /* between the windows of neighbours in a row */
    int row_taps;   /* that tiles of such neighbours take at once; 0 if there are no such tiles */
    uintptr_t ahead, ahead_end; /* the weights that come next, and are yet to be fetched */
} panel;

typedef enum copy_kind {
    COPY_NOTHING,  /* each window is a pixel of the input, just as the products take it */
    COPY_FLIPPING, /* the size stays, and the centre at most flips the top bit */
    COPY_SIGNED_BYTES,
    COPY_UNSIGNED_BYTES,
} copy_kind;

/* The way through some rows of one phase and group, with all that is the same for every panel. */
typedef struct window_walk {
    vbyte flips, padding;
    conv_phase phase;
    dnn_view input; /* starts at the group's channels */
    dnn_view output;
    dnn_rows readable;
    copy_kind kind;
    int input_width, width;
    int band_rows; /* that are taken together, so that they share the copies of their input */
    int most_columns, tile_columns; /* of a band, in a panel and in whole tiles */
    size_t tap_bytes;               /* in the input */
    uint8_t *scratch;
    int y, x, end_y; /* the next column of a band, and where the rows end */
} window_walk;

/* Also tells the panel how its windows will lie. */
#define start_walk DNN_PER_VARIANT(dnn_start_window_walk)
void start_walk(window_walk *walk, const dnn_op *op, const dnn_call *call, const conv_form *form,
                const conv_phase *phase, int group, panel *self);

/* Takes as many of the next pixels as there is room for, in whole tiles where it can. */
#define fill_panel DNN_PER_VARIANT(dnn_fill_panel)
void fill_panel(window_walk *walk, panel *self);

/* A single vector of channels needs more pixels to hide the latency of the products. */
enum { THIN_TILE = 8 };

/* Narrow blocks would spend their time on inputs and their addresses, so they have longer tiles for
 * neighbours in a row. Where those share inputs, each is loaded once for all its taps. */
enum { ROW_SUMS = ACCUMULATORS * 2 / 3, SLIDING_TAPS = 3 };

DNN_INLINE int tile_for(int vectors)
{
    return vectors == 1 ? THIN_TILE : TILE;
}

DNN_INLINE bool is_narrow(int vectors)
{
    return 2 * vectors <= MAX_VECTORS;
}

/* Sets the panel's sums from one phase of a block: in 32 bits with the bias, or else in `totals`
 * without. */
#define multiply_panel DNN_PER_VARIANT(dnn_multiply_panel)
void multiply_panel(panel *self, const conv_form *form, const lane_scalers *lanes);

#define multiply_long DNN_PER_VARIANT(dnn_multiply_long_panel)
void multiply_long(panel *self, const conv_form *form, const lane_scalers *lanes, vlong *totals);

#endif
