/* The scratch holds a sum per output channel, and then the input's levels less their zero point, as
 * int16. The weights are read in the order in which they lie. */
#include "backends/cpu/f32/dynamic_product.h"

enum { DEPTH = 4 }; /* the quads whose terms are added between a load and a store of the sums */

dnn_quant_params format_for_rows(const dnn_view *view, dnn_rows rows, int width, int count)
{
    vfloat lowest = splat(0);
    vfloat highest = splat(0);
    for (int y = rows.begin; y < rows.end; y++) {
        for (int x = 0; x < width; x++) {
            const float *pixel = float_pixel(view, y, x);
            for (int c = 0; c < count; c += LANES) {
                vfloat values = load_floats(pixel + c, dnn_min(LANES, count - c));
                lowest = smaller(values, lowest);
                highest = larger(values, highest);
            }
        }
    }
    return dnn_format_for_range((dnn_float_range){.low = -largest_of_lanes(-lowest)[0],
                                                  .high = largest_of_lanes(highest)[0]});
}

/* Zeros follow the levels to the end of a vector. Returns their sum. Adding 1.5 * 2^23 rounds. */
static float round_values(const dnn_dynamic_factors *factors, int16_t *levels)
{
    float zero_point = (float)factors->format.zero_point;
    vfloat total = splat(0);
    for (int i = 0; i < factors->depth; i += LANES) {
        vfloat steps = load_floats(factors->values + i, dnn_min(LANES, factors->depth - i));
        steps /= factors->format.scale;
        steps = select_floats(steps == steps, steps, splat(0)); /* NOLINT: for NaN */
        steps = clamp_floats(steps, splat(-zero_point), splat(UINT8_MAX - zero_point));
        steps = steps + 0x1.8p23F - 0x1.8p23F;
        total += steps;
        store_levels(DNN_INT16, levels + i, LANES, __builtin_convertvector(steps, vint));
    }
    return sum_of_lanes(total);
}

/* Each weight is multiplied as the upper byte of an int16, so the terms are 256 times too large. */
DNN_INLINE vint quad_terms(const vint *pairs, const int8_t *weights, size_t stride, const int depth,
                           const int count)
{
    vuint terms = {0};
    DNN_UNROLL
    for (int i = 0; i < depth; i++) {
        vword quads = (vword)load_bytes(weights + i * stride, (size_t)count * DNN_QUAD);
        terms = add_pair_products(terms, (vint)(quads << 8), pairs[2 * (size_t)i]);
        terms = add_pair_products(terms, (vint)(quads & 0xff00), pairs[2 * (size_t)i + 1]);
    }
    return (vint)terms >> 8;
}

DNN_INLINE void add_quads(const dnn_view *view, const int16_t *levels, int quad, int channels,
                          vint *sums, const int depth)
{
    vint pairs[2 * DEPTH];
    DNN_UNROLL
    for (int i = 0; i < 2 * depth; i++) {
        int32_t pair;
        memcpy(&pair, levels + (size_t)quad * DNN_QUAD + 2 * (size_t)i, sizeof pair);
        pairs[i] = splat_int(pair);
    }
    const int8_t *weights = dnn_pixel(view, 0, quad);
    size_t stride = view->pixel_bytes;
    for (; channels >= LANES; channels -= LANES, weights += sizeof(vbyte))
        *sums++ += quad_terms(pairs, weights, stride, depth, LANES);
    if (channels > 0)
        *sums += quad_terms(pairs, weights, stride, depth, channels);
}

void multiply_dynamically(const dnn_dynamic_factors *factors, int channels, const float *bias,
                          float *results, void *scratch)
{
    vint *sums = scratch;
    size_t vectors = dnn_divide_up(channels, LANES);
    int16_t *levels = (int16_t *)(sums + vectors);
    float total = round_values(factors, levels);
    memset(sums, 0, vectors * sizeof *sums);
    int quads = (int)dnn_divide_up(factors->depth, DNN_QUAD);
    int quad = 0;
    for (; quad + DEPTH <= quads; quad += DEPTH)
        add_quads(factors->weights, levels, quad, channels, sums, DEPTH);
    for (; quad < quads; quad++)
        add_quads(factors->weights, levels, quad, channels, sums, 1);
    const dnn_weight_formats *formats = factors->weight_formats;
    for (int c = 0; c < channels; c += LANES) {
        int count = dnn_min(LANES, channels - c);
        vfloat values = __builtin_convertvector(sums[c / LANES], vfloat);
        values -= total * load_floats(formats->zero_points + c, count);
        values *= factors->format.scale * load_floats(formats->scales + c, count);
        if (bias)
            values += load_floats(bias + c, count);
        store_floats(results + c, count, values);
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    const dnn_tensor *input = op->inputs[DNN_DYNAMIC_FLOATS];
    const dnn_view *floats = &call->inputs[DNN_DYNAMIC_FLOATS];
    dnn_dynamic_factors factors = {
        .depth = input->channels,
        .format =
            format_for_rows(floats, (dnn_rows){0, input->rows}, input->width, input->channels),
        .weights = &call->inputs[DNN_DYNAMIC_WEIGHTS],
        .weight_formats = dnn_weight_formats_of(op),
    };
    const float *bias =
        op->inputs[DNN_DYNAMIC_BIAS] ? float_pixel(&call->inputs[DNN_DYNAMIC_BIAS], 0, 0) : NULL;
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < input->width; x++) {
            factors.values = float_pixel(floats, y, x);
            multiply_dynamically(&factors, op->outputs[0]->channels, bias,
                                 float_pixel(&call->outputs[0], y, x), call->scratch);
        }
    }
}

static size_t scratch_bytes(const dnn_op *op)
{
    return dnn_dynamic_scratch_bytes(op->inputs[DNN_DYNAMIC_FLOATS]->channels,
                                     op->outputs[0]->channels);
}

const dnn_kernel DNN_PER_ISA(dnn_dynamic_product_float) = {
    .name = "dynamic_product_float",
    .family = &dnn_dynamic_product_family,
    .run = run,
    .scratch_bytes = scratch_bytes,
};
