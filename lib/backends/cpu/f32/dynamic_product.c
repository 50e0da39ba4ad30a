/* The scratch holds the levels of a few pixels, which share each load of weights: bytes where the
 * CPU has exact dot products, else int16. */
#include "backends/cpu/f32/dynamic_product.h"

enum { TILE = DNN_DYNAMIC_TILE_PIXELS, MOST_VECTORS = ACCUMULATORS / 3 };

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

/* Some pixels, rounded. */
typedef struct tile {
    const dnn_dynamic_factors *factors;
    const float *bias;
    uint8_t *levels;
    size_t level_bytes; /* of each pixel */
    float totals[TILE]; /* of the levels less their zero point */
    float *results[TILE];
} tile;

#ifdef BYTE_INPUT
enum { LEVEL_TYPE = BYTE_INPUT, CENTRE = BYTE_INPUT == DNN_INT8 ? 128 : 0 };
#else
enum { LEVEL_TYPE = DNN_INT16, CENTRE = 0 };
#endif
enum { TAKES_BYTES = LEVEL_TYPE != (int)DNN_INT16 };

/* Bytes keep their zero point, and int16 lose it. Adding 1.5 * 2^23 rounds. */
static void round_pixel(tile *self, int pixel, const float *values)
{
    const dnn_type type = (dnn_type)LEVEL_TYPE;
    dnn_quant_params format = self->factors->format;
    int depth = self->factors->depth;
    uint8_t *levels = self->levels + pixel * self->level_bytes;
    float zero_point = (float)format.zero_point;
    vfloat total = splat(0);
    for (int i = 0; i < depth; i += LANES) {
        vfloat steps = load_floats(values + i, dnn_min(LANES, depth - i)) / format.scale;
        steps = select_floats(steps == steps, steps, splat(0)); /* NOLINT: for NaN */
        steps = clamp_floats(steps, splat(-zero_point), splat(UINT8_MAX - zero_point));
        steps = steps + 0x1.8p23F - 0x1.8p23F;
        total += steps;
        vint rounded = __builtin_convertvector(steps, vint);
        store_levels(type, levels + i * level_size(type), LANES,
                     rounded + (TAKES_BYTES ? format.zero_point - CENTRE : 0));
    }
    self->totals[pixel] = sum_of_lanes(total);
    for (int i = 0; TAKES_BYTES && i < depth; i += DNN_QUAD) {
        uint8_t second = levels[i + 1];
        levels[i + 1] = levels[i + dnn_quad_place(1)];
        levels[i + dnn_quad_place(1)] = second;
    }
}

DNN_INLINE vuint add_quad_products(vuint sums, const uint8_t *levels, vbyte weights)
{
    int32_t words[2];
    memcpy(words, levels, DNN_QUAD * level_size((dnn_type)LEVEL_TYPE));
#ifdef BYTE_INPUT
    return add_byte_products(sums, splat_int(words[0]), (vint)weights);
#else
    vshort lower = (vshort)((vword)weights << 8) >> 8;
    sums = add_pair_products(sums, (vint)lower, splat_int(words[0]));
    return add_pair_products(sums, (vint)((vshort)weights >> 8), splat_int(words[1]));
#endif
}

DNN_INLINE void store_results(const tile *self, int pixel, int channel, int count, vuint sums)
{
    const dnn_weight_formats *formats = self->factors->weight_formats;
    vfloat values = __builtin_convertvector((vint)sums, vfloat);
    values -= self->totals[pixel] * load_floats(formats->zero_points + channel, count);
    values *= self->factors->format.scale * load_floats(formats->scales + channel, count);
    if (self->bias)
        values += load_floats(self->bias + channel, count);
    store_floats(self->results[pixel] + channel, count, values);
}

/* For bytes, `offsets` are the sums of a pixel that is all zero point. */
DNN_INLINE void multiply_vectors(const tile *self, int channel, const int pixels, const int vectors,
                                 const int count)
{
    vuint sums[TILE][MOST_VECTORS] = {0};
    vuint offsets[MOST_VECTORS] = {0};
    uint8_t zero_points[2 * DNN_QUAD];
    memset(zero_points, self->factors->format.zero_point - CENTRE, sizeof zero_points);
    const dnn_view *view = self->factors->weights;
    const uint8_t *weights = (const uint8_t *)dnn_pixel(view, 0, 0) + (size_t)channel * DNN_QUAD;
    for (int i = 0; i < self->factors->depth; i += DNN_QUAD, weights += view->pixel_bytes) {
        const uint8_t *levels = self->levels + i * level_size((dnn_type)LEVEL_TYPE);
        DNN_UNROLL
        for (int v = 0; v < vectors; v++) {
            vbyte quads = load_bytes(weights + v * sizeof(vbyte), (size_t)count * DNN_QUAD);
            if (TAKES_BYTES)
                offsets[v] = add_quad_products(offsets[v], zero_points, quads);
            DNN_UNROLL
            for (int p = 0; p < pixels; p++)
                sums[p][v] = add_quad_products(sums[p][v], levels + p * self->level_bytes, quads);
        }
    }
    DNN_UNROLL_FULLY
    for (int s = 0; s < pixels * vectors; s++)
        store_results(self, s / vectors, channel + s % vectors * LANES, count,
                      sums[s / vectors][s % vectors] - offsets[s % vectors]);
}

DNN_INLINE void multiply_tile(const tile *self, int channels, const int pixels, const int vectors)
{
    int c = 0;
    for (; c + vectors * LANES <= channels; c += vectors * LANES)
        multiply_vectors(self, c, pixels, vectors, LANES);
    for (; c < channels; c += LANES)
        multiply_vectors(self, c, pixels, 1, dnn_min(LANES, channels - c));
}

static tile start_tile(const dnn_dynamic_factors *factors, const float *bias, void *scratch)
{
    return (tile){.factors = factors,
                  .bias = bias,
                  .levels = scratch,
                  .level_bytes = dnn_dynamic_level_bytes(factors->depth)};
}

void multiply_dynamically(const dnn_dynamic_factors *factors, int channels, const float *bias,
                          float *results, void *scratch)
{
    tile self = start_tile(factors, bias, scratch);
    self.results[0] = results;
    round_pixel(&self, 0, factors->values);
    multiply_tile(&self, channels, 1, MOST_VECTORS);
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
    int channels = op->outputs[0]->channels;
    int width = input->width;
    int end = call->rows.end * width;
    int pixel = call->rows.begin * width;
    tile self = start_tile(&factors, bias, call->scratch);
    for (; pixel + TILE <= end; pixel += TILE) {
        for (int p = 0; p < TILE; p++) {
            int y = (pixel + p) / width;
            int x = (pixel + p) % width;
            round_pixel(&self, p, float_pixel(floats, y, x));
            self.results[p] = float_pixel(&call->outputs[0], y, x);
        }
        multiply_tile(&self, channels, TILE, ACCUMULATORS / (TILE + 2));
    }
    for (; pixel < end; pixel++) {
        factors.values = float_pixel(floats, pixel / width, pixel % width);
        multiply_dynamically(&factors, channels, bias,
                             float_pixel(&call->outputs[0], pixel / width, pixel % width),
                             call->scratch);
    }
}

static size_t scratch_bytes(const dnn_op *op)
{
    return TILE * dnn_dynamic_level_bytes(op->inputs[DNN_DYNAMIC_FLOATS]->channels);
}

const dnn_kernel DNN_PER_VARIANT(dnn_dynamic_product_float) = {
    .name = "dynamic_product_float",
    .family = &dnn_dynamic_product_family,
    .run = run,
    .scratch_bytes = scratch_bytes,
};
