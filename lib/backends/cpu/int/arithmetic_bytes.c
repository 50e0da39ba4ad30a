/* The residual sums and the gates of 8-bit models, a quad at a time. Each lane gets a pair of the
 * two inputs' levels, as unsigned ones.
 *
 * A sum whose weights are too wide for that is estimated with shorter ones. The few results that
 * lie too near a step for the estimate to decide are then computed by the definition. */
#include <stdlib.h>

#include "backends/cpu/int/integers.h"
#include "backends/cpu/int/requantize.h"
#include "ops/elementwise.h"

/* An estimate's weights have this many bits, and are multiplied in two parts. */
enum { ESTIMATE_BITS = 21, LOW_BITS = 7, LEAST_FRACTION_BITS = 12, MOST_FRACTION_BITS = 28 };

/* Pixels that are not adjacent are copied together, this much at a time. */
enum { GATHERED_BYTES = 2048 };

typedef enum formula { FORMULA_PRODUCT, FORMULA_SUM, FORMULA_ESTIMATE } formula;

typedef struct recipe {
    lane_scalers lanes;
    formula kind;
    int32_t zero_points[2], weights[2];
    uint32_t offset;
    /* An estimate is in doubt if its fraction is less than `doubt`. */
    int fraction_bits;
    int32_t doubt;
} recipe;

static int32_t flip_of(const dnn_op *op, int input)
{
    return op->inputs[input]->type == DNN_INT8 ? 0x80 : 0;
}

/* The steps of the output for each step of an input's term, and for each of the input itself. */
static double term_slope(const dnn_op *op)
{
    dnn_factor factor = op->epilogue.requant.scalers->positive;
    return ldexp(factor.multiplier, -factor.shift);
}

static double input_slope(const dnn_op *op, int input)
{
    const dnn_arithmetic *sum = dnn_arithmetic_of(op);
    dnn_factor factor = sum->term_factors[input];
    double term = sum->term_shift ? ldexp(factor.multiplier, sum->term_shift - factor.shift) : 1;
    return term * sum->weights[input] * term_slope(op);
}

/* False if the estimate would too often be in doubt, as where the slopes are simple fractions. */
static bool prepare_estimate(const dnn_op *op, recipe *self)
{
    enum { TRIALS = 256, MOST_DOUBTS = 2 };
    const dnn_requant *requant = &op->epilogue.requant;
    int exponent;
    frexp(fmax(fabs(input_slope(op, 0)), fabs(input_slope(op, 1))), &exponent);
    self->fraction_bits = dnn_min(ESTIMATE_BITS - exponent, MOST_FRACTION_BITS);
    if (self->fraction_bits < LEAST_FRACTION_BITS)
        return false;
    double unit = ldexp(1, self->fraction_bits);
    double error = requant->rounding == DNN_ROUND_TWICE && requant->scalers->positive.shift > 31
                       ? ldexp(unit, 30 - requant->scalers->positive.shift)
                       : 0;
    for (int i = 0; i < 2; i++) {
        double weight = input_slope(op, i) * unit;
        self->weights[i] = (int32_t)rint(weight);
        error += fabs(weight - self->weights[i]) *
                 (double)dnn_largest_distance(DNN_UINT8, self->zero_points[i]);
        if (dnn_arithmetic_of(op)->term_shift)
            error += fabs(dnn_arithmetic_of(op)->weights[i] * term_slope(op)) * unit;
    }
    int32_t margin = (int32_t)fmin(error, unit) + 2;
    self->doubt = 2 * margin;
    self->offset = margin + (requant->rounding == DNN_ROUND_FLOOR ? 0 : (uint32_t)unit / 2) -
                   self->zero_points[0] * self->weights[0] -
                   self->zero_points[1] * self->weights[1];
    int doubts = 0;
    for (uint32_t a = 0; a < TRIALS; a++) {
        uint32_t b = (uint8_t)(a * (a + 1) / 2);
        uint32_t estimate = a * self->weights[0] + b * self->weights[1] + self->offset;
        doubts += (estimate & ((uint32_t)unit - 1)) < (uint32_t)self->doubt;
    }
    return doubts <= MOST_DOUBTS;
}

static bool prepare(const dnn_op *op, recipe *self)
{
    const dnn_arithmetic *rule = dnn_arithmetic_of(op);
    *self = (recipe){.kind = rule->function == DNN_BINARY_MUL ? FORMULA_PRODUCT : FORMULA_SUM};
    for (int i = 0; i < 2; i++) {
        self->zero_points[i] = op->formats[i].zero_point + flip_of(op, i);
        if ((uint32_t)self->zero_points[i] > UINT8_MAX)
            return false;
    }
    int64_t weight = llabs(rule->weights[0]) + llabs(rule->weights[1]);
    if (self->kind == FORMULA_SUM && (rule->term_shift != 0 || weight > INT16_MAX)) {
        self->kind = FORMULA_ESTIMATE;
        return prepare_estimate(op, self);
    }
    prepare_uniform_lanes(&self->lanes, &op->epilogue.requant,
                          UINT8_MAX * (self->kind == FORMULA_SUM ? weight : UINT8_MAX));
    for (int i = 0; self->kind == FORMULA_SUM && i < 2; i++) {
        self->weights[i] = rule->weights[i];
        self->offset -= (uint32_t)(self->zero_points[i] * rule->weights[i]);
    }
    return self->lanes.method != SCALE_LONG;
}

static bool accepts(const dnn_op *op)
{
    dnn_binary function = dnn_arithmetic_of(op)->function;
    const dnn_scaler *scaler = op->epilogue.requant.scalers;
    bool spreads_channel = op->inputs[0]->channels != op->inputs[1]->channels ||
                           op->inputs[0]->channels != op->outputs[0]->channels;
    recipe trial;
    return dnn_op_is_quantized(op) &&
           !(spreads_channel && op->outputs[0]->channels > GATHERED_BYTES) &&
           is_byte(op->inputs[0]->type) && is_byte(op->inputs[1]->type) &&
           function != DNN_BINARY_DIV && function != DNN_BINARY_MAX && function != DNN_BINARY_MIN &&
           has_byte_limits(&op->epilogue.requant, op->outputs[0]->type) &&
           has_uniform_scalers(op) && scaler->positive.multiplier == scaler->negative.multiplier &&
           scaler->positive.shift == scaler->negative.shift && prepare(op, &trial);
}

static dnn_blocking blocking(const dnn_op *op)
{
    return (dnn_blocking){.count = 1,
                          .channels = op->outputs[0]->channels,
                          .bytes = dnn_round_up(sizeof(recipe), DNN_CACHE_LINE)};
}

static bool pack(const dnn_op *op, int block, void *packed, void *staging, dnn_error *error)
{
    (void)block, (void)staging, (void)error;
    prepare(op, packed);
    return true;
}

/* Replaces the levels whose byte in `settled` is 0. */
static vbyte settle(const dnn_op *op, vbyte a, vbyte b, vbyte levels, vbyte settled)
{
    const dnn_arithmetic *sum = dnn_arithmetic_of(op);
    uint8_t bytes[4][sizeof(vbyte)];
    memcpy(bytes, (vbyte[]){a, b, levels, settled}, sizeof bytes);
    for (uint8_t *at; (at = memchr(bytes[3], 0, sizeof(vbyte))); *at = 1) {
        int64_t total = 0;
        for (int i = 0; i < 2; i++) {
            int level = bytes[i][at - bytes[3]] - flip_of(op, i);
            total += dnn_arithmetic_term(sum, i, level - op->formats[i].zero_point);
        }
        bytes[2][at - bytes[3]] = (uint8_t)dnn_requantize(&op->epilogue.requant, 0, total);
    }
    return load_bytes(bytes[2], sizeof(vbyte));
}

DNN_INLINE vint splat_pair(int32_t low, int32_t high)
{
    return splat_int((int32_t)((uint32_t)high << 16 | (uint16_t)low));
}

/* A recipe as a loop keeps it in registers. */
typedef struct constants {
    scaling by;
    byte_limits limits;
    vbyte flips[2];
    vint zero_points, weights, low_weights;
    vuint offset;
    vint fraction_bits, fraction_mask, doubt;
} constants;

DNN_INLINE constants constants_for(const dnn_op *op, const recipe *self, const formula kind)
{
    const int32_t *weights = self->weights;
    const int low_bits = kind == FORMULA_ESTIMATE ? LOW_BITS : 0;
    return (constants){
        .by = scaling_for(&op->epilogue.requant, &self->lanes),
        .limits = byte_limits_for(&op->epilogue.requant, op->outputs[0]->type),
        .flips = {(uint8_t)flip_of(op, 0) + (vbyte){0}, (uint8_t)flip_of(op, 1) + (vbyte){0}},
        .zero_points = splat_pair(self->zero_points[0], self->zero_points[1]),
        .weights = splat_pair(weights[0] >> low_bits, weights[1] >> low_bits),
        .low_weights = splat_pair(weights[0], weights[1]) & ((1 << LOW_BITS) - 1) * 0x10001,
        .offset = self->offset + (vuint){0},
        .fraction_bits = splat_int(self->fraction_bits),
        .fraction_mask = splat_int((1 << self->fraction_bits) - 1),
        .doubt = splat_int(self->doubt),
    };
}

DNN_INLINE vbyte estimate_quad(const dnn_op *op, const constants *with, vbyte a, vbyte b)
{
    vint quad[QUAD];
    vint fractions[QUAD];
    pair_bytes(a, b, quad);
    vint least = with->fraction_mask;
    DNN_UNROLL
    for (int i = 0; i < QUAD; i++) {
        vuint low = add_pair_products(with->offset, quad[i], with->low_weights);
        vint estimate = (vint)add_pair_products(low, quad[i] << LOW_BITS, with->weights);
        quad[i] = estimate >> with->fraction_bits;
        fractions[i] = estimate & with->fraction_mask;
        least = smaller_int(least, fractions[i]);
    }
    vbyte levels = limit_quad(&with->limits, quad);
    if (__builtin_expect(!has_lane_below(least, with->doubt), 1))
        return levels;
    DNN_UNROLL
    for (int i = 0; i < QUAD; i++)
        fractions[i] -= with->doubt - 1;
    return settle(op, a, b, levels, pack_quad(fractions, (vshort){0}));
}

DNN_INLINE vbyte combine_quad(const dnn_op *op, const constants *with, vbyte a, vbyte b,
                              const formula kind, const scaling_method method)
{
    a ^= with->flips[0];
    b ^= with->flips[1];
    if (kind == FORMULA_ESTIMATE)
        return estimate_quad(op, with, a, b);
    vint quad[QUAD];
    pair_bytes(a, b, quad);
    DNN_UNROLL
    for (int i = 0; i < QUAD; i++) {
        vint centred = (vint)((vshort)quad[i] - (vshort)with->zero_points);
        vuint sums = kind == FORMULA_SUM
                         ? add_pair_products(with->offset, quad[i], with->weights)
                         : add_pair_products((vuint){0}, centred, (vint)((vuint)centred >> 16));
        quad[i] = scale_sums(&with->by, sums, method, false);
    }
    return limit_quad(&with->limits, quad);
}

typedef struct byte_run {
    const uint8_t *in[2];
    uint8_t *out;
    size_t count;
} byte_run;

DNN_INLINE void combine_by(const dnn_op *op, const recipe *self, const byte_run run,
                           const formula kind, const scaling_method method)
{
    const constants with = constants_for(op, self, kind);
    size_t done = 0;
    for (const size_t whole = sizeof(vbyte); done + whole <= run.count; done += whole)
        store_bytes(run.out + done, whole,
                    combine_quad(op, &with, load_bytes(run.in[0] + done, whole),
                                 load_bytes(run.in[1] + done, whole), kind, method));
    size_t rest = run.count - done;
    if (rest > 0)
        store_bytes(run.out + done, rest,
                    combine_quad(op, &with, load_bytes(run.in[0] + done, rest),
                                 load_bytes(run.in[1] + done, rest), kind, method));
}

DNN_INLINE void combine_as(const dnn_op *op, const recipe *self, const byte_run *run,
                           const formula kind)
{
    if (self->lanes.method == SCALE_FLOAT)
        combine_by(op, self, *run, kind, SCALE_FLOAT);
    else if (self->lanes.method == SCALE_SHORT)
        combine_by(op, self, *run, kind, SCALE_SHORT);
    else if (self->lanes.method == SCALE_HIGH)
        combine_by(op, self, *run, kind, SCALE_HIGH);
    else
        combine_by(op, self, *run, kind, SCALE_TWICE);
}

static void combine(const dnn_op *op, const recipe *self, const byte_run *run)
{
    if (self->kind == FORMULA_ESTIMATE)
        combine_by(op, self, *run, FORMULA_ESTIMATE, SCALE_LONG);
    else if (self->kind == FORMULA_SUM)
        combine_as(op, self, run, FORMULA_SUM);
    else
        combine_as(op, self, run, FORMULA_PRODUCT);
}

/* The levels of some pixels of an input, one after another. */
typedef struct gathered {
    _Alignas(vbyte) uint8_t levels[GATHERED_BYTES];
    const uint8_t *source; /* of what `levels` has, so that a repeated input is copied once */
    int pixels;
} gathered;

static const uint8_t *gather(const dnn_op *op, const dnn_call *call, int input, pixel_span span,
                             gathered *copy)
{
    const dnn_tensor *tensor = op->inputs[input];
    size_t channels = (size_t)op->outputs[0]->channels;
    size_t step = tensor->width == 1 ? 0 : call->inputs[input].pixel_bytes;
    const uint8_t *first = dnn_pixel(&call->inputs[input], tensor->rows == 1 ? 0 : span.y,
                                     tensor->width == 1 ? 0 : span.x);
    bool has_all_channels = (size_t)tensor->channels == channels;
    if (has_all_channels && (step == channels || span.count == 1))
        return first;
    if (first == copy->source && span.count <= copy->pixels)
        return copy->levels;
    if (has_all_channels)
        copy_pixels(copy->levels, channels, first, step, span.count, channels);
    for (int x = 0; !has_all_channels && x < span.count; x++)
        memset(copy->levels + x * channels, first[x * step], channels);
    copy->source = first;
    copy->pixels = span.count;
    return copy->levels;
}

static void run(const dnn_op *op, const dnn_call *call)
{
    const dnn_view *output = &call->outputs[0];
    size_t channels = (size_t)op->outputs[0]->channels;
    int width = op->outputs[0]->width;
    int most = has_flat_rows(op, call) ? width : dnn_max((int)(GATHERED_BYTES / channels), 1);
    gathered copies[2];
    copies[0].source = copies[1].source = NULL;
    copies[0].pixels = copies[1].pixels = 0;
    _Alignas(vbyte) uint8_t results[GATHERED_BYTES];
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < width; x += most) {
            pixel_span span = {.y = y, .x = x, .count = dnn_min(most, width - x)};
            uint8_t *out = dnn_pixel(output, y, x);
            bool is_direct = output->pixel_bytes == channels || span.count == 1;
            byte_run levels = {.in = {gather(op, call, 0, span, &copies[0]),
                                      gather(op, call, 1, span, &copies[1])},
                               .out = is_direct ? out : results,
                               .count = span.count * channels};
            combine(op, call->packed, &levels);
            if (!is_direct)
                copy_pixels(out, output->pixel_bytes, results, channels, span.count, channels);
        }
    }
}

const dnn_kernel DNN_PER_ISA(dnn_arithmetic_bytes) = {
    .name = "arithmetic_integer",
    .family = &dnn_arithmetic_family,
    .accepts = accepts,
    .run = run,
    .blocking = blocking,
    .pack = pack,
};
