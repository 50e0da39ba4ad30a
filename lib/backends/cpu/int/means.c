/* Sums over windows and over whole images, and the means of those. */
#include "backends/cpu/int/integers.h"
#include "backends/cpu/int/region.h"
#include "ops/pool.h"

/* Integer sums stay within 32 bits. */
enum { MAX_SUMMED_TAPS = 1 << 14 };

/* The sum of this many bytes fits a word. */
enum { MOST_WORD_TERMS = 256 };

/* Adds the words' sums to the quad's, in the order of the bytes that were dealt to them. */
DNN_INLINE void carry_words(vword words[2], vuint sums[QUAD])
{
    DNN_UNROLL
    for (int i = 0; i < QUAD; i++)
        sums[i] += (vuint)interleave_words(words[i / 2], (vword){0}, i % 2);
    words[0] = words[1] = (vword){0};
}

DNN_INLINE void sum_bytes(const region *area, size_t channel, size_t count, uint8_t flip,
                          vuint sums[QUAD])
{
    const size_t pixel_bytes = area->input.pixel_bytes;
    vword words[2] = {0};
    int terms = 0;
    for (int y = area->rows.begin; y < area->rows.end; y += area->rows.step) {
        const uint8_t *row = (const uint8_t *)dnn_pixel(&area->input, y, 0) + channel;
        for (int x = area->columns.begin; x < area->columns.end; x += area->columns.step) {
            vbyte levels = deal_lanes(load_part(row + x * pixel_bytes, count) ^ flip);
            words[0] += (vword)interleave_bytes(levels, (vbyte){0}, false);
            words[1] += (vword)interleave_bytes(levels, (vbyte){0}, true);
            if (++terms % MOST_WORD_TERMS == 0)
                carry_words(words, sums);
        }
    }
    carry_words(words, sums);
}

static vuint sum_words(const region *area, dnn_type type, size_t channel, int count)
{
    vuint sums = {0};
    for (int y = area->rows.begin; y < area->rows.end; y += area->rows.step) {
        const uint16_t *row = (const uint16_t *)dnn_pixel(&area->input, y, 0) + channel;
        for (int x = area->columns.begin; x < area->columns.end; x += area->columns.step)
            sums += (vuint)load_levels(type, row + x * area->input.pixel_bytes / 2, count);
    }
    return sums;
}

/* Of up to a quad of channels, less the zero point. */
static void sum_region(const dnn_op *op, const region *area, int channel, vint result[QUAD])
{
    dnn_type type = op->inputs[0]->type;
    int count = dnn_min(QUAD * LANES, op->inputs[0]->channels - channel);
    uint8_t flip = type == DNN_INT8 ? 0x80 : 0;
    uint32_t terms = (uint32_t)count_of(area->rows) * (uint32_t)count_of(area->columns);
    vuint sums[QUAD] = {0};
    if (is_byte(type))
        sum_bytes(area, channel, count, flip, sums);
    for (int v = 0; !is_byte(type) && v * LANES < count; v++)
        sums[v] = sum_words(area, type, channel + v * LANES, dnn_min(LANES, count - v * LANES));
    for (int v = 0; v < QUAD; v++)
        result[v] = (vint)(sums[v] - terms * (uint32_t)(op->formats[0].zero_point + flip));
}

/* What sums are multiplied by, for an estimate of their means. */
typedef struct divider {
    const dnn_requant *requant;
    int64_t divisor;
    bool is_uniform; /* without which there is no estimate */
    float factors[2];
    bool is_exact; /* they are powers of two, and results are rounded to the nearest */
} divider;

static divider divider_for(const dnn_op *op)
{
    return (divider){.requant = &op->epilogue.requant,
                     .is_uniform = has_uniform_scalers(op) &&
                                   op->epilogue.requant.rounding != DNN_ROUND_TWICE};
}

static bool is_power_of_two(int64_t value)
{
    return value > 0 && (value & (value - 1)) == 0;
}

static void set_divisor(divider *self, int64_t divisor)
{
    if (divisor == self->divisor)
        return;
    const dnn_scaler *scaler = self->requant->scalers;
    self->divisor = divisor;
    self->is_exact = self->is_uniform && self->requant->rounding != DNN_ROUND_FLOOR;
    for (int sign = 0; sign < 2; sign++) {
        dnn_factor factor = sign ? scaler->negative : scaler->positive;
        self->factors[sign] = (float)(ldexp(factor.multiplier, -factor.shift) / (double)divisor);
        self->is_exact =
            self->is_exact && is_power_of_two(factor.multiplier) && is_power_of_two(divisor);
    }
}

/* What turns levels that were rounded to even into those of another way of breaking ties. */
DNN_INLINE vint break_ties(dnn_rounding rounding, vfloat means, vfloat rests)
{
    vint went_down = rests == 0.5F;
    vint went_up = rests == -0.5F;
    if (rounding == DNN_ROUND_AWAY)
        return (went_up & (means < 0)) - (went_down & (means > 0));
    return rounding == DNN_ROUND_UP ? -went_down : splat_int(0);
}

/* A float settles all but the means that lie next to a step, which are left to the definition. Its
 * three roundings are each within 2^-24 of the mean. Powers of two give many ties, but need no
 * rounding. */
static vint divide(const divider *self, int channel, int count, vint sums)
{
    const float far = 1 << 18; /* past every quantized type, whatever the zero point */
    const int32_t exact_sums = 1 << 24;
    const dnn_requant *requant = self->requant;
    vint factors =
        select_int(sums >> 31, (vint)splat(self->factors[1]), (vint)splat(self->factors[0]));
    vfloat means = __builtin_convertvector(sums, vfloat) * (vfloat)factors;
    means = smaller(larger(means, splat(-far)), splat(far));
    means -= requant->rounding == DNN_ROUND_FLOOR ? 0.5F : 0;
    vint levels = round_to_int(means);
    vfloat rests = means - __builtin_convertvector(levels, vfloat);
    vfloat errors = (larger(means, -means) + 1) * 0x1p-21F;
    vint is_settled = (larger(rests, -rests) + errors < 0.5F) & -self->is_uniform;
    if (self->is_exact) {
        is_settled = (sums > -exact_sums) & (sums < exact_sums);
        levels += break_ties(requant->rounding, means, rests);
    }
    levels = larger_int(levels + requant->zero_point, splat_int(requant->low));
    levels = smaller_int(levels, splat_int(requant->high));
    for (int lane = 0; lane < count && has_lane_below(-is_settled, splat_int(1)); lane++) {
        if (!is_settled[lane])
            levels[lane] = dnn_requantize_mean(requant, channel + lane, sums[lane], self->divisor);
    }
    return levels;
}

static bool accepts_mean_pool(const dnn_op *op)
{
    const dnn_pooling *pooling = dnn_pooling_of(op);
    const dnn_window *window = &pooling->window;
    return dnn_op_is_quantized(op) &&
           (pooling->kind == DNN_POOL_MEAN || pooling->kind == DNN_POOL_SUM) &&
           (int64_t)window->y.size * window->x.size <= MAX_SUMMED_TAPS;
}

static void pool_pixel(const dnn_op *op, const region *area, const divider *by, uint8_t *out)
{
    dnn_type type = op->outputs[0]->type;
    vint sums[QUAD];
    for (int c = 0, channels = op->outputs[0]->channels; c < channels; c += LANES) {
        if (c % (QUAD * LANES) == 0)
            sum_region(op, area, c, sums);
        int count = dnn_min(LANES, channels - c);
        store_levels(type, out + c * level_size(type), count,
                     divide(by, c, count, sums[c / LANES % QUAD]));
    }
}

static void run_mean_pool(const dnn_op *op, const dnn_call *call)
{
    divider by = divider_for(op);
    region area = {.input = call->inputs[0]};
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        area.rows = inside(&dnn_pooling_of(op)->window.y, y, op->inputs[0]->rows);
        for (int x = 0; x < op->outputs[0]->width; x++) {
            area.columns = inside(&dnn_pooling_of(op)->window.x, x, op->inputs[0]->width);
            set_divisor(&by, dnn_pool_divisor(op, y, x));
            pool_pixel(op, &area, &by, dnn_pixel(&call->outputs[0], y, x));
        }
    }
}

static bool accepts_sum(const dnn_op *op)
{
    return dnn_type_is_quantized(op->inputs[0]->type) && dnn_pooling_of(op)->kind != DNN_POOL_MAX;
}

static void run_sum(const dnn_op *op, const dnn_call *call)
{
    const dnn_tensor *input = op->inputs[0];
    region area = {call->inputs[0], {call->rows.begin, call->rows.end, 1}, {0, input->width, 1}};
    int32_t *totals = dnn_pixel(&call->outputs[0], 0, 0);
    vint sums[QUAD];
    for (int c = 0; c < input->channels; c += LANES) {
        if (c % (QUAD * LANES) == 0)
            sum_region(op, &area, c, sums);
        size_t bytes = dnn_min(LANES, input->channels - c) * sizeof(int32_t);
        vint before = call->rows.begin > 0 ? (vint)load_bytes(totals + c, bytes) : splat_int(0);
        store_bytes(totals + c, bytes, (vbyte)(before + sums[c / LANES % QUAD]));
    }
}

static void run_mean(const dnn_op *op, const dnn_call *call)
{
    dnn_type type = op->outputs[0]->type;
    const int32_t *sums = dnn_pixel(&call->inputs[0], 0, 0);
    uint8_t *means = dnn_pixel(&call->outputs[0], 0, 0);
    divider by = divider_for(op);
    set_divisor(&by, dnn_mean_of(op)->count);
    for (int c = 0, channels = op->outputs[0]->channels; c < channels; c += LANES) {
        int count = dnn_min(LANES, channels - c);
        vint some = (vint)load_bytes(sums + c, count * sizeof(int32_t));
        store_levels(type, means + c * level_size(type), count, divide(&by, c, count, some));
    }
}

const dnn_kernel DNN_PER_ISA(dnn_mean_pool_integer) = {
    .name = "mean_pool_integer",
    .family = &dnn_pool_family,
    .accepts = accepts_mean_pool,
    .run = run_mean_pool,
};

const dnn_kernel DNN_PER_ISA(dnn_accumulate_integer) = {
    .name = "accumulate_integer",
    .family = &dnn_accumulate_family,
    .accepts = accepts_sum,
    .run = run_sum,
};

const dnn_kernel DNN_PER_ISA(dnn_mean_integer) = {
    .name = "mean_integer",
    .family = &dnn_mean_family,
    .accepts = dnn_op_is_quantized,
    .run = run_mean,
};
