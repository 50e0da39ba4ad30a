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

/* Sums of this many vectors are taken in floats, and then added in double. */
enum { SUMMED_VECTORS = 32 };

DNN_INLINE vfloat store_powers(bool is_log, vfloat distance, float *out, const int count)
{
    vfloat powers = normal_power_of_two(distance * (float)M_LOG2E);
    store_floats(out, count, is_log ? distance : powers);
    return powers;
}

/* In every lane. */
DNN_INLINE vfloat largest_score(const float *in, int whole, int rest)
{
    vfloat largest = splat(-INFINITY);
    if (rest)
        largest = larger(load_scores(in + whole, rest), largest);
    for (int c = 0; c < whole; c += LANES)
        largest = larger(load_floats(in + c, LANES), largest);
    return largest_of_lanes(largest);
}

DNN_INLINE double total_power(bool is_log, const float *in, vfloat largest, float *out, int whole,
                              int rest)
{
    vfloat part = splat(0);
    if (rest)
        part = store_powers(is_log, load_scores(in + whole, rest) - largest, out + whole, rest);
    double total = 0;
    int c = 0;
    do {
        for (int end = dnn_min(c + SUMMED_VECTORS * LANES, whole); c < end; c += LANES)
            part += store_powers(is_log, load_floats(in + c, LANES) - largest, out + c, LANES);
        total += sum_of_lanes(part);
        part = splat(0);
    } while (c < whole);
    return total;
}

DNN_INLINE void divide_by_total(bool is_log, double total, float *out, int whole, int rest)
{
    float factor = is_log ? 1 : (float)(1 / total);
    float shift = is_log ? (float)log(total) : 0;
    for (int c = 0; c < whole; c += LANES)
        store_floats(out + c, LANES, load_floats(out + c, LANES) * factor - shift);
    if (rest)
        store_floats(out + whole, rest, load_floats(out + whole, rest) * factor - shift);
}

/* Each stage waits for the one before, so several pixels take a stage together. */
enum { SOFTMAX_PIXELS = 8 };

DNN_INLINE void softmax_rows(const dnn_op *op, const dnn_call *call, const bool is_log)
{
    int width = op->outputs[0]->width;
    int rest = op->outputs[0]->channels % LANES;
    int whole = op->outputs[0]->channels - rest;
    for (int y = call->rows.begin, x = 0; y < call->rows.end;) {
        const float *in[SOFTMAX_PIXELS];
        float *out[SOFTMAX_PIXELS];
        vfloat largest[SOFTMAX_PIXELS];
        double totals[SOFTMAX_PIXELS];
        int count = 0;
        for (; count < SOFTMAX_PIXELS && y < call->rows.end; count++) {
            in[count] = float_pixel(&call->inputs[0], y, x);
            out[count] = float_pixel(&call->outputs[0], y, x);
            largest[count] = largest_score(in[count], whole, rest);
            x = x + 1 < width ? x + 1 : 0;
            y += x == 0;
        }
        for (int p = 0; p < count; p++)
            totals[p] = total_power(is_log, in[p], largest[p], out[p], whole, rest);
        for (int p = 0; p < count; p++)
            divide_by_total(is_log, totals[p], out[p], whole, rest);
    }
}

static void run_softmax(const dnn_op *op, const dnn_call *call)
{
    if (dnn_softmax_of(op)->is_log)
        softmax_rows(op, call, true);
    else
        softmax_rows(op, call, false);
}

/* A layer norm takes LANES pixels at a time, and has a lane for each one's statistics. The means of
 * their values' distances from some centres, and of the squares: */
typedef struct moments {
    vfloat first, second;
} moments;

/* Lane i gets the sum of the lanes of vector i. */
DNN_INLINE vfloat sums_of_vectors(vfloat vectors[LANES])
{
    DNN_UNROLL
    for (int count = LANES / 2; count > 0; count /= 2) {
        DNN_UNROLL
        for (int i = 0; i < count; i++)
            vectors[i] = add_pairs(vectors[2 * i], vectors[2 * i + 1]);
    }
    return vectors[0];
}

DNN_INLINE void add_moments(moments *sums, const float *values, float centre, const int count,
                            const bool is_rough)
{
    vfloat distance = load_floats(values, count) - (is_rough ? 0 : centre);
    if (!is_rough && count < LANES)
        distance = select_floats(lane_numbers() < count, distance, splat(0));
    sums->first += distance;
    sums->second = multiply_add(distance, distance, sums->second);
}

/* Rough moments are about zero, and only the first counts. */
DNN_INLINE moments moments_about(const float centres[LANES], const float *const pixels[LANES],
                                 int count, int channels, const bool is_rough)
{
    moments totals = {0};
    for (int begin = 0; begin < channels; begin += SUMMED_VECTORS * LANES) {
        int end = dnn_min(begin + SUMMED_VECTORS * LANES, channels);
        vfloat firsts[LANES], seconds[LANES];
        for (int p = 0; p < LANES; p++) {
            moments sums = {0};
            int c = begin;
            for (; p < count && c + LANES <= end; c += LANES)
                add_moments(&sums, pixels[p] + c, centres[p], LANES, is_rough);
            if (p < count && c < end)
                add_moments(&sums, pixels[p] + c, centres[p], end - c, is_rough);
            firsts[p] = sums.first;
            seconds[p] = sums.second;
        }
        totals.first += sums_of_vectors(firsts);
        totals.second += sums_of_vectors(seconds);
    }
    return (moments){.first = totals.first / (float)channels,
                     .second = totals.second / (float)channels};
}

/* A second pass about the rough mean keeps the precision where the mean dwarfs the spread. */
static void layer_norm_pixels(const dnn_op *op, const dnn_call *call, const float *const in[LANES],
                              float *const out[LANES], int count)
{
    int channels = op->outputs[0]->channels;
    float centres[LANES] = {0}, rests[LANES], factors[LANES];
    store_floats(centres, LANES, moments_about(centres, in, count, channels, true).first);
    moments about = moments_about(centres, in, count, channels, false);
    vfloat variances = larger(splat(0), about.second - about.first * about.first);
    store_floats(rests, LANES, about.first);
    store_floats(factors, LANES, variances + dnn_layer_norm_of(op)->epsilon);
    for (int p = 0; p < LANES; p++)
        factors[p] = 1 / sqrtf(factors[p]);
    for (int c = 0; c < channels; c += LANES) {
        int lanes = dnn_min(LANES, channels - c);
        vfloat scale = load_floats(float_pixel(&call->inputs[DNN_NORM_SCALE], 0, 0) + c, lanes);
        vfloat shift =
            op->inputs[DNN_NORM_SHIFT]
                ? load_floats(float_pixel(&call->inputs[DNN_NORM_SHIFT], 0, 0) + c, lanes)
                : splat(0);
        for (int p = 0; p < count; p++) {
            vfloat normal = (load_floats(in[p] + c, lanes) - centres[p] - rests[p]) * factors[p];
            store_floats(out[p] + c, lanes, multiply_add(normal, scale, shift));
        }
    }
}

static void run_layer_norm(const dnn_op *op, const dnn_call *call)
{
    const float *in[LANES];
    float *out[LANES];
    int count = 0;
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++) {
            in[count] = float_pixel(&call->inputs[DNN_NORM_INPUT], y, x);
            out[count++] = float_pixel(&call->outputs[0], y, x);
            if (count == LANES) {
                layer_norm_pixels(op, call, in, out, count);
                count = 0;
            }
        }
    }
    if (count > 0)
        layer_norm_pixels(op, call, in, out, count);
}

const dnn_kernel DNN_PER_ISA(dnn_layer_norm_float) = {
    .name = "layer_norm_float",
    .family = &dnn_layer_norm_family,
    .accepts = dnn_op_is_float,
    .run = run_layer_norm,
};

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
