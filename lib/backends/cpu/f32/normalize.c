/* Normalizations across the channels of a pixel. */
#include <float.h>

#include "backends/cpu/f32/floats.h"
#include "backends/cpu/f32/functions.h"
#include "ops/normalize.h"

enum { MARGIN = 16 }; /* how far a window may reach to either side */

static bool accepts_lrn(const dnn_op *op)
{
    return dnn_lrn_of(op)->bias >= FLT_MIN && dnn_lrn_of(op)->alpha >= 0 &&
           dnn_lrn_of(op)->size <= 2 * MARGIN;
}

/* A run of channels is squared, with a margin to either side, before its windows are read back:
 * a load that straddles two fresh stores is slow. */
enum { RUN_VECTORS = 16 };

static void lrn_run(const dnn_lrn *lrn, const float *in, float *out, int first, int channels)
{
    vfloat squares[RUN_VECTORS + 2 * MARGIN / LANES];
    int margin = (int)dnn_round_up(lrn->size / 2, LANES);
    int length = dnn_min(RUN_VECTORS * LANES, channels - first);
    for (int v = 0, c = first - margin; c < first + length + margin; v++, c += LANES) {
        squares[v] =
            c < 0 || c >= channels ? splat(0) : load_floats(in + c, dnn_min(LANES, channels - c));
        squares[v] *= squares[v];
    }
    const float *windows = (const float *)squares + margin - (lrn->size - 1) / 2;
    for (int c = 0; c < length; c += LANES) {
        vfloat sum = splat(0);
        for (int i = 0; i < lrn->size; i++)
            sum += load_floats(windows + c + i, LANES);
        vfloat base = multiply_add(splat(lrn->alpha / (float)lrn->size), sum, splat(lrn->bias));
        int count = dnn_min(LANES, length - c);
        store_floats(out + first + c, count,
                     load_floats(in + first + c, count) *
                         exponential(-lrn->beta * logarithm(base)));
    }
}

static void run_lrn(const dnn_op *op, const dnn_call *call)
{
    dnn_lrn lrn = *dnn_lrn_of(op);
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++) {
            for (int c = 0; c < op->outputs[0]->channels; c += RUN_VECTORS * LANES)
                lrn_run(&lrn, float_pixel(&call->inputs[0], y, x),
                        float_pixel(&call->outputs[0], y, x), c, op->outputs[0]->channels);
        }
    }
}

/* The lanes past `count` are minus infinity, which adds nothing to a maximum or a sum of powers. */
DNN_INLINE vfloat load_scores(const float *from, int count)
{
    return select_floats(lane_numbers() < count, load_floats(from, count), splat(-INFINITY));
}

static void softmax_pixel(bool is_log, int channels, const float *in, float *out)
{
    vfloat largest = splat(-INFINITY);
    for (int c = 0; c < channels; c += LANES)
        largest = larger(load_scores(in + c, dnn_min(LANES, channels - c)), largest);
    largest = largest_of_lanes(largest);
    double total = 0;
    for (int c = 0; c < channels; c += LANES) {
        int count = dnn_min(LANES, channels - c);
        vfloat distance = load_floats(in + c, count) - largest;
        vfloat powers = exponential(select_floats(lane_numbers() < count, distance, splat(0)));
        total += sum_of_lanes(select_floats(lane_numbers() < count, powers, splat(0)));
        store_floats(out + c, count, is_log ? distance : powers);
    }
    float factor = is_log ? 1 : (float)(1 / total);
    float shift = is_log ? (float)log(total) : 0;
    for (int c = 0; c < channels; c += LANES) {
        int count = dnn_min(LANES, channels - c);
        store_floats(out + c, count, load_floats(out + c, count) * factor - shift);
    }
}

static void run_softmax(const dnn_op *op, const dnn_call *call)
{
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++)
            softmax_pixel(dnn_softmax_of(op)->is_log, op->outputs[0]->channels,
                          float_pixel(&call->inputs[0], y, x),
                          float_pixel(&call->outputs[0], y, x));
    }
}

const dnn_kernel DNN_PER_ISA(dnn_lrn_float) = {
    .name = "lrn_float",
    .family = &dnn_lrn_family,
    .accepts = accepts_lrn,
    .run = run_lrn,
};

const dnn_kernel DNN_PER_ISA(dnn_softmax_float) = {
    .name = "softmax_float",
    .family = &dnn_softmax_family,
    .run = run_softmax,
};
