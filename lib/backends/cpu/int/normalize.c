/* Softmax and normalization on levels. A span of a pixel's channels is widened to 32 bits, worked
 * on in loops that compilers vectorise, and requantized with one factor for all channels. */
#include "backends/cpu/int/integers.h"
#include "backends/cpu/int/requantize.h"
#include "ops/level_norm.h"
#include "ops/level_softmax.h"

enum { SPAN = 1024 };

typedef struct span {
    int first, count;
    union {
        int32_t levels[SPAN];
        vint vectors[SPAN / LANES];
    };
} span;

/* Loads the span that starts at `first`. False after the last. */
DNN_INLINE bool load_span(const dnn_op *op, const uint8_t *pixel, int first, span *self)
{
    dnn_type type = op->inputs[0]->type;
    if (first >= op->inputs[0]->channels)
        return false;
    self->first = first;
    self->count = dnn_min(SPAN, op->inputs[0]->channels - first);
    for (int done = 0; done < self->count; done += LANES)
        self->vectors[done / LANES] = load_levels(type, pixel + (first + done) * level_size(type),
                                                  dnn_min(LANES, self->count - done));
    return true;
}

/* The whole vectors of a span, and then the rest, which may be none. */
static void find_runs(const dnn_op *op, uint8_t *pixel, const span *part, level_run runs[2])
{
    dnn_type type = op->outputs[0]->type;
    size_t step = LANES * level_size(type);
    uint8_t *first = pixel + part->first * level_size(type);
    int whole = part->count / LANES;
    int rest = part->count % LANES;
    runs[0] = (level_run){type, first, step, whole, LANES};
    runs[1] = (level_run){type, first + whole * step, step, rest > 0, rest};
}

static bool accepts_softmax(const dnn_op *op)
{
    return !dnn_level_softmax_of(op)->is_log && has_uniform_scalers(op);
}

DNN_INLINE int32_t power_at(const int32_t *powers, uint32_t distance, const bool is_wide)
{
    int64_t power = powers[distance % DNN_BYTE_VALUES];
    if (is_wide)
        power =
            power * powers[DNN_BYTE_VALUES + distance / DNN_BYTE_VALUES] >> DNN_SHARE_OF_ONE_BITS;
    return (int32_t)power;
}

/* Replaces the levels by their powers, and returns the total of those. */
DNN_INLINE int64_t raise_span(const dnn_op *op, int32_t largest, span *part)
{
    const int32_t *powers = dnn_level_softmax_of(op)->powers;
    bool is_wide = !is_byte(op->inputs[0]->type);
    int64_t total = 0;
    for (int i = 0, count = part->count; i < count; i++) {
        part->levels[i] = power_at(powers, (uint32_t)(largest - part->levels[i]), is_wide);
        total += part->levels[i];
    }
    return total;
}

/* The inverse may be 2^31, so that is taken off it first. */
DNN_INLINE vint shares_of(vint powers, int64_t inverse)
{
    return powers + multiply_high(powers, splat_int((int32_t)(inverse + INT32_MIN)), false);
}

static void softmax_pixel(const dnn_op *op, const lane_scalers *lanes, const uint8_t *in,
                          uint8_t *out)
{
    span part;
    part.first = part.count = 0;
    bool is_one_span = op->inputs[0]->channels <= SPAN;
    int32_t largest = INT16_MIN;
    for (int first = 0; load_span(op, in, first, &part); first += SPAN) {
        for (int i = 0, count = part.count; i < count; i++)
            largest = dnn_max(largest, part.levels[i]);
    }
    int64_t total = is_one_span ? raise_span(op, largest, &part) : 0;
    for (int first = 0; !is_one_span && load_span(op, in, first, &part); first += SPAN)
        total += raise_span(op, largest, &part);
    int64_t inverse = dnn_inverse_total(total);
    for (int first = 0; first < op->inputs[0]->channels; first += SPAN) {
        if (!is_one_span && load_span(op, in, first, &part))
            raise_span(op, largest, &part);
        for (int v = 0; v * LANES < part.count; v++)
            part.vectors[v] = shares_of(part.vectors[v], inverse);
        level_run runs[2];
        find_runs(op, out, &part, runs);
        for (int i = 0; i < DNN_COUNT(runs); i++)
            store_sums(&op->epilogue.requant, lanes,
                       (const vuint *)part.vectors + i * runs[0].count, 1, &runs[i]);
    }
}

/* Pixels of up to a quad of channels go through each stage together, so that none waits for the
 * stage before. */
enum { NARROW_PIXELS = 16 };

DNN_INLINE int32_t largest_level(const uint8_t *in, int channels, const dnn_type type)
{
    vint numbers = {0};
    DNN_UNROLL_FULLY
    for (int lane = 0; lane < LANES; lane++)
        numbers[lane] = lane;
    vint maxima = splat_int(INT16_MIN);
    for (int c = 0; c < channels; c += LANES) {
        vint levels = load_levels(type, in + c * level_size(type), dnn_min(LANES, channels - c));
        maxima = select_int(numbers < channels - c, larger_int(maxima, levels), maxima);
    }
    return largest_lane(maxima);
}

/* Returns the total of the pixel's powers. */
DNN_INLINE int64_t raise_pixel(const dnn_op *op, const uint8_t *in, int32_t *powers,
                               const dnn_type type)
{
    const int32_t *table = dnn_level_softmax_of(op)->powers;
    int channels = op->outputs[0]->channels;
    int32_t largest = largest_level(in, channels, type);
    int64_t total = 0;
    _Pragma("GCC unroll 4") for (int c = 0; c < channels; c++)
    {
        int32_t power = power_at(table, largest - dnn_level_at(type, in, c), !is_byte(type));
        powers[c] = power;
        total += power;
    }
    return total;
}

static void softmax_narrow_pixels(const dnn_op *op, const dnn_call *call, const lane_scalers *lanes,
                                  pixel_span at, vint powers[NARROW_PIXELS][QUAD])
{
    dnn_type type = op->inputs[0]->type;
    int channels = op->outputs[0]->channels;
    int64_t inverses[NARROW_PIXELS];
    for (int p = 0; p < at.count; p++) {
        const uint8_t *in = dnn_pixel(&call->inputs[0], at.y, at.x + p);
        int32_t *raised = (int32_t *)powers[p];
        inverses[p] = dnn_inverse_total(type == DNN_INT8    ? raise_pixel(op, in, raised, DNN_INT8)
                                        : type == DNN_INT16 ? raise_pixel(op, in, raised, DNN_INT16)
                                                            : raise_pixel(op, in, raised, type));
    }
    for (int p = 0; p < at.count; p++) {
        for (int v = 0; v * LANES < channels; v++)
            powers[p][v] = shares_of(powers[p][v], inverses[p]);
    }
    uint8_t *outputs[NARROW_PIXELS + LIST_SPARE];
    list_pixels(outputs, dnn_pixel(&call->outputs[0], at.y, at.x), call->outputs[0].pixel_bytes,
                at.count);
    pixel_list list = {
        .type = op->outputs[0]->type, .pixels = outputs, .count = at.count, .channels = channels};
    store_pixels(&op->epilogue.requant, lanes, (const vuint *)powers, QUAD, &list);
}

static void run_softmax(const dnn_op *op, const dnn_call *call)
{
    lane_scalers lanes[QUAD];
    prepare_uniform_lanes(lanes, &op->epilogue.requant, 1 << DNN_SHARE_OF_ONE_BITS);
    int width = op->outputs[0]->width;
    bool is_narrow = op->inputs[0]->channels <= QUAD * LANES;
    vint powers[NARROW_PIXELS][QUAD];
    if (is_narrow) {
        lanes[1] = lanes[2] = lanes[3] = lanes[0];
        memset(powers, 0, dnn_min(NARROW_PIXELS, width) * sizeof *powers);
    }
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; is_narrow && x < width; x += NARROW_PIXELS)
            softmax_narrow_pixels(op, call, lanes,
                                  (pixel_span){y, x, dnn_min(NARROW_PIXELS, width - x)}, powers);
        for (int x = 0; !is_narrow && x < width; x++)
            softmax_pixel(op, lanes, dnn_pixel(&call->inputs[0], y, x),
                          dnn_pixel(&call->outputs[0], y, x));
    }
}

static dnn_moments measure(const dnn_op *op, const uint8_t *in, span *part)
{
    int64_t sum = 0;
    int64_t squares = 0;
    for (int first = 0; load_span(op, in, first, part); first += SPAN) {
        for (int i = 0, count = part->count; i < count; i++) {
            sum += part->levels[i];
            squares += (uint32_t)part->levels[i] * (uint32_t)part->levels[i];
        }
    }
    return dnn_moments_of(op, sum, squares);
}

/* `stride` is 0 where the span has one gain and one offset. */
DNN_INLINE void scale_span(const dnn_level_norm *norm, dnn_moments pixel, const span *part,
                           int index, const int stride, int64_t *restrict results)
{
    const int32_t *gains = norm->gains + index;
    const int64_t *offsets = norm->offsets + index;
    int gain_shift = norm->gain_shift;
    for (int i = 0, count = part->count; i < count; i++) {
        int32_t deviation = part->levels[i] * (1 << DNN_MEAN_BITS) - (int32_t)pixel.mean;
        int32_t unit = (int32_t)(deviation * pixel.inverse >> pixel.shift);
        results[i] = ((int64_t)unit * gains[i * stride] >> gain_shift) + offsets[i * stride];
    }
    for (int i = part->count; i % LANES != 0; i++)
        results[i] = 0;
}

static void norm_pixel(const dnn_op *op, const lane_scalers *lanes, const uint8_t *in, uint8_t *out,
                       int place)
{
    const dnn_level_norm *norm = dnn_level_norm_of(op);
    span part;
    part.first = part.count = 0;
    vlong results[SPAN / LANES];
    dnn_moments pixel = measure(op, in, &part);
    for (int first = 0; first < op->inputs[0]->channels; first += SPAN) {
        if (op->inputs[0]->channels > SPAN)
            load_span(op, in, first, &part);
        if (norm->is_per_pixel)
            scale_span(norm, pixel, &part, place % norm->count, 0, (int64_t *)results);
        else
            scale_span(norm, pixel, &part, first, 1, (int64_t *)results);
        level_run runs[2];
        find_runs(op, out, &part, runs);
        for (int i = 0; i < DNN_COUNT(runs); i++)
            store_long_sums(&op->epilogue.requant, lanes, results + i * runs[0].count, 1, &runs[i]);
    }
}

static void run_norm(const dnn_op *op, const dnn_call *call)
{
    lane_scalers lanes;
    prepare_uniform_lanes(&lanes, &op->epilogue.requant, INT64_MAX);
    int width = op->outputs[0]->width;
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < width; x++)
            norm_pixel(op, &lanes, dnn_pixel(&call->inputs[0], y, x),
                       dnn_pixel(&call->outputs[0], y, x), y * width + x);
    }
}

const dnn_kernel DNN_PER_ISA(dnn_level_softmax_integer) = {
    .name = "level_softmax_integer",
    .family = &dnn_level_softmax_family,
    .accepts = accepts_softmax,
    .run = run_softmax,
};

const dnn_kernel DNN_PER_ISA(dnn_norm_integer) = {
    .name = "norm_integer",
    .family = &dnn_level_norm_family,
    .accepts = has_uniform_scalers,
    .run = run_norm,
};
