/* Sums and products of two integer tensors, and changes of one's format. */
#include <stdlib.h>

#include "backends/cpu/int/integers.h"
#include "backends/cpu/int/requantize.h"
#include "ops/elementwise.h"

enum { SPAN = 64 };

/* Wide weights are multiplied in two parts, the lower of this many bits. */
enum { LOW_BITS = 15 };

typedef enum formula {
    FORMULA_FIRST, /* there is no second operand */
    FORMULA_SUM,
    FORMULA_SPLIT_SUM,
    FORMULA_ROUNDED_TERMS,
    FORMULA_PRODUCT,
    FORMULA_LONG_SUM,
    FORMULA_LONG_PRODUCT,
    FORMULA_LONG_CHOICE, /* a maximum or a minimum */
} formula;

static bool has_vector_terms(const dnn_arithmetic *sum)
{
    return sum->term_shift == 0 ||
           (sum->term_factors[0].shift >= 31 && sum->term_factors[0].shift < 62 &&
            sum->term_factors[1].shift >= 31 && sum->term_factors[1].shift < 62);
}

static bool accepts_arithmetic(const dnn_op *op)
{
    const dnn_arithmetic *rule = dnn_arithmetic_of(op);
    return dnn_op_is_quantized(op) && rule->function != DNN_BINARY_DIV && has_vector_terms(rule);
}

static bool accepts_rescale(const dnn_op *op)
{
    return dnn_type_is_quantized(op->inputs[0]->type) &&
           dnn_type_is_quantized(op->outputs[0]->type);
}

static int64_t largest_level(const dnn_op *op, int input)
{
    return dnn_largest_distance(op->inputs[input]->type, op->formats[input].zero_point);
}

static int64_t largest_result(const dnn_op *op)
{
    if (op->input_count < 2)
        return largest_level(op, 0);
    if (dnn_arithmetic_of(op)->function == DNN_BINARY_MUL)
        return largest_level(op, 0) * largest_level(op, 1);
    return llabs(dnn_arithmetic_term(dnn_arithmetic_of(op), 0, largest_level(op, 0))) +
           llabs(dnn_arithmetic_term(dnn_arithmetic_of(op), 1, largest_level(op, 1))) + 2;
}

/* A sum that is only shifted, and far, needs no more of its low bits than whether any is set. */
static bool can_split(const dnn_op *op)
{
    const dnn_scaler *scaler = op->epilogue.requant.scalers;
    const int32_t *weights = dnn_arithmetic_of(op)->weights;
    return is_byte(op->inputs[0]->type) && is_byte(op->inputs[1]->type) &&
           llabs(weights[0]) < 1 << 30 && llabs(weights[1]) < 1 << 30 &&
           op->epilogue.requant.rounding != DNN_ROUND_TWICE && scaler->positive.multiplier == 1 &&
           scaler->negative.multiplier == 1 && scaler->positive.shift > LOW_BITS &&
           scaler->negative.shift > LOW_BITS && has_uniform_scalers(op);
}

static formula formula_of(const dnn_op *op)
{
    bool is_long = largest_result(op) > INT32_MAX;
    if (op->input_count < 2)
        return FORMULA_FIRST;
    if (dnn_arithmetic_of(op)->function == DNN_BINARY_MUL)
        return is_long ? FORMULA_LONG_PRODUCT : FORMULA_PRODUCT;
    if (dnn_arithmetic_of(op)->function == DNN_BINARY_MAX ||
        dnn_arithmetic_of(op)->function == DNN_BINARY_MIN)
        return FORMULA_LONG_CHOICE;
    if (dnn_arithmetic_of(op)->term_shift != 0)
        return FORMULA_ROUNDED_TERMS;
    if (!is_long)
        return FORMULA_SUM;
    return can_split(op) ? FORMULA_SPLIT_SUM : FORMULA_LONG_SUM;
}

/* One block holds this, so that a step of one row need not work it out. */
typedef struct recipe {
    formula kind;
    bool is_uniform;
    lane_scalers lanes[]; /* one if uniform, else one per vector of channels */
} recipe;

static int lanes_count(const dnn_op *op)
{
    return has_uniform_scalers(op) ? 1 : (int)dnn_divide_up(op->outputs[0]->channels, LANES);
}

static dnn_blocking blocking(const dnn_op *op)
{
    size_t bytes = sizeof(recipe) + lanes_count(op) * sizeof(lane_scalers);
    return (dnn_blocking){1, op->outputs[0]->channels, dnn_round_up(bytes, DNN_CACHE_LINE), 0};
}

static bool pack(const dnn_op *op, int block, void *packed, void *staging, dnn_error *error)
{
    (void)block, (void)staging, (void)error;
    recipe *self = packed;
    self->kind = formula_of(op);
    self->is_uniform = has_uniform_scalers(op);
    int64_t largest = self->kind >= FORMULA_LONG_SUM ? INT64_MAX : largest_result(op);
    dnn_requant requant = op->epilogue.requant;
    dnn_scaler split = requant.scalers[0];
    if (self->kind == FORMULA_SPLIT_SUM) {
        split.positive.shift -= LOW_BITS - 1;
        split.negative.shift -= LOW_BITS - 1;
        requant.scalers = &split;
        largest = (largest >> (LOW_BITS - 1)) + 3;
    }
    if (self->is_uniform)
        prepare_uniform_lanes(self->lanes, &requant, largest);
    for (int c = 0; !self->is_uniform && c < op->outputs[0]->channels; c += LANES) {
        dnn_requant rest = requant_from(&requant, c);
        lane_sums sums = sums_up_to(largest, dnn_min(LANES, op->outputs[0]->channels - c));
        prepare_lanes(&self->lanes[c / LANES], &rest, &sums);
    }
    return true;
}

/* Evenly spaced vectors of an operand, which may repeat along any axis. */
typedef struct operand_run {
    dnn_type type;
    const uint8_t *first;
    size_t step;
    int32_t zero_point;
    bool has_one_channel;
} operand_run;

DNN_INLINE vint operand_at(const operand_run *run, int index, int lanes)
{
    const uint8_t *levels = run->first + index * run->step;
    return (run->has_one_channel ? splat_int(dnn_level_at(run->type, levels, 0))
                                 : load_levels(run->type, levels, lanes)) -
           run->zero_point;
}

DNN_INLINE vint pair_of(vint low, vint high)
{
    return (low & 0xffff) | (vint)((vuint)high << 16);
}

DNN_INLINE vint rounded_term(const dnn_arithmetic *sum, int input, vint levels)
{
    dnn_factor factor = sum->term_factors[input];
    vint high =
        multiply_high((vint)((vuint)levels << sum->term_shift), splat_int(factor.multiplier), true);
    return shift_away(high, splat_int(factor.shift - 31)) * sum->weights[input];
}

DNN_INLINE vint combine(const dnn_arithmetic *rule, vint a, vint b, const formula kind)
{
    const int32_t low_mask = (1 << LOW_BITS) - 1;
    vint first = splat_int(rule->weights[0]);
    vint second = splat_int(rule->weights[1]);
    if (kind == FORMULA_SPLIT_SUM) {
        vint low = (vint)add_pair_products((vuint){0}, pair_of(a, b),
                                           pair_of(first & low_mask, second & low_mask));
        vint high = (vint)add_pair_products((vuint)(low >> LOW_BITS), pair_of(a, b),
                                            pair_of(first >> LOW_BITS, second >> LOW_BITS));
        return high + high + smaller_int(low & low_mask, splat_int(1));
    }
    if (kind == FORMULA_ROUNDED_TERMS)
        return rounded_term(rule, 0, a) + rounded_term(rule, 1, b);
    if (kind == FORMULA_SUM)
        return a * first + b * second;
    if (kind == FORMULA_PRODUCT)
        return a * b;
    return a;
}

DNN_INLINE void choose(const dnn_arithmetic *rule, vint a, vint b, vlong *chosen)
{
    vlong first = __builtin_convertvector(a, vlong) * SPLAT_LONG(rule->weights[0]);
    vlong second = __builtin_convertvector(b, vlong) * SPLAT_LONG(rule->weights[1]);
    vlong shortfall = (first - second) & ((first - second) >> 63);
    *chosen = rule->function == DNN_BINARY_MAX ? first - shortfall : second + shortfall;
}

DNN_INLINE void compute_by(const dnn_op *op, const lane_scalers *lanes, const operand_run in[2],
                           const level_run *out, const formula kind)
{
    const dnn_arithmetic rule =
        kind == FORMULA_FIRST ? (dnn_arithmetic){0} : *dnn_arithmetic_of(op);
    const operand_run first = in[0];
    const operand_run second = in[1];
    vuint sums[SPAN];
    vlong long_sums[SPAN];
    for (int i = 0, count = out->count, width = out->lanes; i < count; i++) {
        vint a = operand_at(&first, i, width);
        vint b = kind == FORMULA_FIRST ? a : operand_at(&second, i, width);
        vlong long_a = __builtin_convertvector(a, vlong);
        vlong long_b = __builtin_convertvector(b, vlong);
        if (kind == FORMULA_LONG_SUM)
            long_sums[i] =
                long_a * SPLAT_LONG(rule.weights[0]) + long_b * SPLAT_LONG(rule.weights[1]);
        else if (kind == FORMULA_LONG_PRODUCT)
            long_sums[i] = long_a * long_b;
        else if (kind == FORMULA_LONG_CHOICE)
            choose(&rule, a, b, &long_sums[i]);
        else
            sums[i] = (vuint)combine(&rule, a, b, kind);
    }
    if (kind >= FORMULA_LONG_SUM)
        store_long_sums(&op->epilogue.requant, lanes, long_sums, 1, out);
    else
        store_sums(&op->epilogue.requant, lanes, sums, 1, out);
}

static void compute(const dnn_op *op, formula kind, const lane_scalers *lanes,
                    const operand_run in[2], const level_run *out)
{
    if (kind == FORMULA_FIRST)
        compute_by(op, lanes, in, out, FORMULA_FIRST);
    else if (kind == FORMULA_SUM)
        compute_by(op, lanes, in, out, FORMULA_SUM);
    else if (kind == FORMULA_SPLIT_SUM)
        compute_by(op, lanes, in, out, FORMULA_SPLIT_SUM);
    else if (kind == FORMULA_ROUNDED_TERMS)
        compute_by(op, lanes, in, out, FORMULA_ROUNDED_TERMS);
    else if (kind == FORMULA_PRODUCT)
        compute_by(op, lanes, in, out, FORMULA_PRODUCT);
    else if (kind == FORMULA_LONG_SUM)
        compute_by(op, lanes, in, out, FORMULA_LONG_SUM);
    else if (kind == FORMULA_LONG_CHOICE)
        compute_by(op, lanes, in, out, FORMULA_LONG_CHOICE);
    else
        compute_by(op, lanes, in, out, FORMULA_LONG_PRODUCT);
}

/* `count` vectors of `lanes` elements of row `y`, from an element of a pixel on. They are a pixel
 * apart, or else adjacent. */
typedef struct piece {
    int y, x, channel, count, lanes;
    bool is_adjacent;
} piece;

static void run_piece(const dnn_op *op, const dnn_call *call, piece at)
{
    const recipe *self = call->packed;
    operand_run in[2] = {0};
    for (int i = 0; i < op->input_count; i++) {
        const dnn_tensor *tensor = op->inputs[i];
        size_t size = level_size(tensor->type);
        bool has_one_channel = tensor->channels < op->outputs[0]->channels;
        const uint8_t *pixel = dnn_pixel(&call->inputs[i], tensor->rows == 1 ? 0 : at.y,
                                         tensor->width == 1 ? 0 : at.x);
        size_t pixel_step = tensor->width == 1 ? 0 : call->inputs[i].pixel_bytes;
        in[i] = (operand_run){tensor->type, pixel + (has_one_channel ? 0 : at.channel * size),
                              at.is_adjacent ? LANES * size : pixel_step, op->formats[i].zero_point,
                              has_one_channel};
    }
    size_t size = level_size(op->outputs[0]->type);
    level_run out = {op->outputs[0]->type,
                     (uint8_t *)dnn_pixel(&call->outputs[0], at.y, at.x) + at.channel * size,
                     at.is_adjacent ? LANES * size : call->outputs[0].pixel_bytes, at.count,
                     at.lanes};
    compute(op, self->kind, &self->lanes[self->is_uniform ? 0 : at.channel / LANES], in, &out);
}

static void run(const dnn_op *op, const dnn_call *call)
{
    int width = op->outputs[0]->width;
    int channels = op->outputs[0]->channels;
    bool is_flat = ((const recipe *)call->packed)->is_uniform && has_flat_rows(op, call);
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int done = 0; is_flat && done < width * channels;) {
            int left = width * channels - done;
            piece at = {y,   0, done, (int)dnn_clamp(left / LANES, 1, SPAN), dnn_min(LANES, left),
                        true};
            run_piece(op, call, at);
            done += at.count * at.lanes;
        }
        for (int x = 0; !is_flat && x < width; x += SPAN) {
            for (int c = 0; c < channels; c += LANES)
                run_piece(op, call,
                          (piece){y, x, c, dnn_min(SPAN, width - x), dnn_min(LANES, channels - c),
                                  false});
        }
    }
}

const dnn_kernel DNN_PER_ISA(dnn_arithmetic_integer) = {
    .name = "arithmetic_integer",
    .family = &dnn_arithmetic_family,
    .accepts = accepts_arithmetic,
    .run = run,
    .blocking = blocking,
    .pack = pack,
};

const dnn_kernel DNN_PER_ISA(dnn_rescale_integer) = {
    .name = "rescale_integer",
    .family = &dnn_convert_family,
    .accepts = accepts_rescale,
    .run = run,
    .blocking = blocking,
    .pack = pack,
};
