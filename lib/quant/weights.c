/* Rounding a layer's weights and bias. */
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "quant/quantize.h"

/* Formats up to this many bits finer than the one that clips nothing are tried. */
enum { CANDIDATES = 4 };

/* A bias is held to this many bits. With 8-bit data that keeps sums exact in a float, and costs
 * nothing: such a bias is at least 2^14 times the weights' step in the output. */
enum { NARROW_BIAS_BITS = 22, WIDE_BIAS_BITS = 46 };

/* Weights that share a format. */
typedef struct weight_group {
    double largest, largest_bias;
    int coarsest;
    double errors[CANDIDATES];
} weight_group;

typedef struct float_layer {
    const dnn_shape *shape;
    float *weights, *bias;
    size_t count, run; /* weight i lies at (i / run) % size along the channel axis */
    double top_level;
} float_layer;

static bool load_layer(const dnn_node *node, const dnn_integer_layer *layer, dnn_pool *pool,
                       float_layer *floats, dnn_error *error)
{
    const dnn_value *bias = dnn_node_input(node, 2);
    floats->weights = dnn_data_load(node->inputs[1]->constant, DNN_FLOAT32, pool, error);
    floats->bias = dnn_pool_alloc(pool, layer->channels, sizeof(float), error);
    if (!floats->weights || !floats->bias)
        return false;
    float alpha = dnn_node_float(node, "alpha", 1);
    for (size_t i = 0; i < floats->count; i++) {
        floats->weights[i] *= alpha;
        if (!isfinite(floats->weights[i]))
            return dnn_fail(error, "a weight is NaN or infinite");
    }
    if (bias && bias->constant->count != 1 && bias->constant->count != (size_t)layer->channels)
        return dnn_fail(error, "a bias that differs from row to row is not supported");
    if (bias &&
        !dnn_data_read(bias->constant, 0, bias->constant->count, DNN_FLOAT32, floats->bias, error))
        return false;
    for (int c = layer->channels - 1; bias && c >= 0; c--) {
        floats->bias[c] =
            floats->bias[(size_t)c % bias->constant->count] * dnn_node_float(node, "beta", 1);
        if (!isfinite(floats->bias[c]))
            return dnn_fail(error, "a bias is NaN or infinite");
    }
    return true;
}

/* Symmetric, so that no product of two 16-bit levels, doubled, overflows 32 bits. */
static double nearest_level(const float_layer *floats, double steps)
{
    double level = rint(steps);
    if (level > floats->top_level)
        return floats->top_level;
    return level < -floats->top_level ? -floats->top_level : level;
}

static void measure_groups(const float_layer *floats, int bits, weight_group *groups, size_t count)
{
    for (size_t start = 0; start < floats->count; start += floats->run) {
        weight_group *group = &groups[start / floats->run % count];
        for (size_t i = start; i < start + floats->run; i++)
            group->largest = fabsf(floats->weights[i]) > group->largest ? fabsf(floats->weights[i])
                                                                        : group->largest;
    }
    for (size_t g = 0; g < count; g++)
        groups[g].coarsest =
            dnn_covering_fraction((dnn_qformat){.bits = bits}, 0, groups[g].largest);
    for (size_t start = 0; start < floats->count; start += floats->run) {
        weight_group *group = &groups[start / floats->run % count];
        double per_unit = ldexp(1, group->coarsest);
        for (int k = 0; k < CANDIDATES; k++) {
            double total = 0;
            for (size_t i = start; i < start + floats->run; i++) {
                double steps = floats->weights[i] * per_unit * (1 << k);
                double miss = steps - nearest_level(floats, steps);
                total += miss * miss;
            }
            group->errors[k] += total / (1 << 2 * k);
        }
    }
}

static int choose_fraction(const weight_group *group, int input_fraction, int bias_bits)
{
    int best = 0;
    for (int k = 1; k < CANDIDATES; k++)
        best = group->errors[k] < group->errors[best] ? k : best;
    int fraction = group->coarsest + best;
    /* A dead channel has tiny weights and an ordinary bias. */
    if (group->largest_bias > 0)
        fraction = dnn_min(fraction, bias_bits - 1 - ilogb(group->largest_bias) - input_fraction);
    return fraction;
}

static int worst_case_bits(const dnn_integer_layer *layer, dnn_qformat input, const int64_t *totals)
{
    int bits = 1;
    for (int c = 0; c < layer->channels; c++) {
        uint64_t largest_input = UINT64_C(1) << (input.bits - !input.is_unsigned);
        uint64_t bias = layer->bias ? (uint64_t)llabs(layer->bias[c]) : 0;
        bits = dnn_max(
            bits,
            1 + dnn_bit_length((uint64_t)totals[c] * (largest_input - input.is_unsigned) + bias));
    }
    return bits;
}

static void round_values(const dnn_node *node, const float_layer *floats, dnn_qformat input,
                         int64_t *totals, dnn_integer_layer *layer)
{
    /* Along a grouped transposed layer's channel axis, each group has channels of its own. */
    size_t axis_size = (size_t)floats->shape->dims[layer->axis];
    size_t per_group = dnn_node_is(node, "ConvTranspose")
                           ? floats->count / ((size_t)layer->channels / axis_size)
                           : floats->count;
    for (size_t start = 0; start < floats->count; start += floats->run) {
        size_t channel = start / per_group * axis_size + start / floats->run % axis_size;
        double per_unit = ldexp(1, layer->fractions[channel % (size_t)layer->fraction_count]);
        for (size_t i = start; i < start + floats->run; i++) {
            layer->weights[i] = (int16_t)nearest_level(floats, floats->weights[i] * per_unit);
            totals[channel] += abs(layer->weights[i]);
        }
    }
    for (int c = 0; layer->bias && c < layer->channels; c++)
        layer->bias[c] = llrint(ldexp(
            floats->bias[c], input.fraction_bits + layer->fractions[c % layer->fraction_count]));
    layer->sum_bits = worst_case_bits(layer, input, totals);
}

bool dnn_round_layer(const dnn_node *node, dnn_qformat input, const dnn_quantize_options *options,
                     dnn_pool *pool, dnn_integer_layer *layer, dnn_error *error)
{
    const dnn_shape *shape = &node->inputs[1]->shape;
    bool is_transposed = dnn_node_is(node, "ConvTranspose");
    int axis = dnn_node_is(node, "Conv") || dnn_node_int(node, "transB", 0) ? 0 : 1;
    *layer = (dnn_integer_layer){
        .channels = (int)(shape->dims[axis] * (is_transposed ? dnn_node_int(node, "group", 1) : 1)),
        .axis = axis,
        .fraction_count = options->scheme == DNN_SCHEME_SHIFT ? (int)shape->dims[axis] : 1,
    };
    float_layer floats = {
        .shape = shape,
        .count = (size_t)dnn_shape_count(shape),
        .run = (size_t)dnn_shape_product(shape, axis + 1, shape->rank),
        .top_level = ldexp(1, options->weight_bits - 1) - 1,
    };
    bool has_bias = dnn_node_input(node, 2) != NULL;
    weight_group *groups = dnn_pool_alloc(pool, layer->fraction_count, sizeof *groups, error);
    int64_t *totals = dnn_pool_alloc(pool, layer->channels, sizeof *totals, error);
    layer->fractions = dnn_pool_alloc(pool, layer->fraction_count, sizeof(int), error);
    layer->weights = dnn_pool_alloc(pool, floats.count, sizeof(int16_t), error);
    layer->bias = has_bias ? dnn_pool_alloc(pool, layer->channels, sizeof(int64_t), error) : NULL;
    if (!groups || !totals || !layer->fractions || !layer->weights || (has_bias && !layer->bias) ||
        !load_layer(node, layer, pool, &floats, error))
        return false;

    measure_groups(&floats, options->weight_bits, groups, (size_t)layer->fraction_count);
    for (int c = 0; c < layer->channels; c++) {
        weight_group *group = &groups[c % layer->fraction_count];
        group->largest_bias = fmax(group->largest_bias, fabsf(floats.bias[c]));
    }
    int bias_bits = input.bits > 8 || options->weight_bits > 8 ? WIDE_BIAS_BITS : NARROW_BIAS_BITS;
    for (int g = 0; g < layer->fraction_count; g++)
        layer->fractions[g] = choose_fraction(&groups[g], input.fraction_bits, bias_bits);
    round_values(node, &floats, input, totals, layer);
    return true;
}
