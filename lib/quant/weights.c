/* Choosing the steps of a layer's weights, and rounding to the nearest level. */
#include <stdlib.h>

#include "base/numbers.h"
#include "quant/layer.h"

/* Steps are tried from the one that clips nothing down. */
enum { POWER_OF_TWO_TRIALS = 4, AFFINE_TRIALS = 16 };

/* A bias is held to this many bits. With 8-bit data that keeps sums exact in a float, and costs
 * nothing: such a bias is at least 2^14 times the weights' step in the output. */
enum { NARROW_BIAS_BITS = 22, WIDE_BIAS_BITS = 46 };

/* PipeCNN needs an input channel for every 2^13 of it. */
enum { PIPECNN_BIAS_BITS = 18 };

/* Beside wide sums, 64 bits leave room for only a short multiplier. */
enum { SHORT_MULTIPLIER_BITS = 4 };

enum { LANES = 8 };

/* The filters that share a step: `first`, and every step_count-th after it. */
typedef struct step_search {
    const dnn_float_layer *floats;
    const dnn_layer_terms *terms;
    const float *importance;
    const dnn_integer_layer *layer;
    int first;
} step_search;

static float squared_miss(float steps, float top)
{
    float miss = steps - dnn_nearest_level(steps, -top, top);
    return miss * miss;
}

/* In squared steps. Partial sums in a fixed order let the compiler use vectors. */
static double filter_error(const float *filter, const float *importance, size_t depth,
                           float per_step, float top)
{
    float sums[LANES] = {0};
    size_t whole = depth / LANES * LANES;
    for (size_t i = 0; i < whole; i += LANES) {
        for (size_t lane = 0; lane < LANES; lane++)
            sums[lane] += squared_miss(filter[i + lane] * per_step, top) * importance[i + lane];
    }
    double total = 0;
    for (size_t i = whole; i < depth; i++)
        total += squared_miss(filter[i] * per_step, top) * importance[i];
    for (size_t lane = 0; lane < LANES; lane++)
        total += sums[lane];
    return total;
}

static double error_of(const step_search *self, float step)
{
    const dnn_filter_shape *shape = &self->floats->shape;
    double total = 0;
    for (int c = self->first; c < shape->channels; c += self->layer->step_count) {
        int group = c / (shape->channels / shape->groups);
        total += filter_error(self->floats->filters + c * shape->depth,
                              self->importance + group * shape->depth, shape->depth, 1 / step,
                              dnn_top_weight(self->layer->bits));
    }
    return total * step * step;
}

static float largest_magnitude(const step_search *self, const float *numbers, size_t per_channel)
{
    float largest = 0;
    for (int c = self->first; c < self->floats->shape.channels; c += self->layer->step_count) {
        for (size_t i = c * per_channel; i < (c + 1) * per_channel; i++)
            largest = fabsf(numbers[i]) > largest ? fabsf(numbers[i]) : largest;
    }
    return largest;
}

/* A dead channel has tiny weights and an ordinary bias, which must still fit. */
static double finest_step(const step_search *self, float largest)
{
    const dnn_layer_terms *terms = self->terms;
    bool is_wide = terms->input.bits > 8 || self->layer->bits > 8;
    int bias_bits = is_wide && largest > 0 ? WIDE_BIAS_BITS : NARROW_BIAS_BITS;
    if (terms->options->scheme == DNN_SCHEME_PIPECNN)
        bias_bits = PIPECNN_BIAS_BITS;
    double for_bias =
        ldexp(largest_magnitude(self, self->floats->bias, 1) / terms->input.step, -bias_bits);
    /* A sum that is worth less than this of the output's step could never show in it. */
    double for_output = ldexp((double)terms->output.step / terms->input.step, is_wide ? -40 : -24);
    return fmax(fmax(for_bias, for_output), dnn_step_of(DNN_MAX_FRACTION_BITS));
}

/* Those of the sums and of the bias. */
static int with_legal_shifts(const dnn_layer_terms *terms, int fraction)
{
    int input = dnn_fraction_bits(terms->input.step);
    int output = dnn_fraction_bits(terms->output.step);
    return (int)dnn_clamp(fraction, output + 1 - dnn_min(input, 0),
                          output + DNN_PIPECNN_MOST_SHIFT - dnn_max(input, 0));
}

static float best_power_of_two(const step_search *self, float largest)
{
    const dnn_pin *pin = &self->terms->pin;
    int first = dnn_covering_fraction((dnn_quant_format){self->layer->bits}, 0, largest);
    int best = first;
    double least = INFINITY;
    for (int fraction = first; fraction < first + POWER_OF_TWO_TRIALS; fraction++) {
        double error = error_of(self, dnn_step_of(fraction));
        if (!(error < least))
            break;
        least = error;
        best = fraction;
    }
    best = dnn_min(best, -ilogb(finest_step(self, largest)) - 1);
    if (self->terms->options->scheme == DNN_SCHEME_PIPECNN)
        best = with_legal_shifts(self->terms, best);
    if (pin->has_fractions)
        best = (int)dnn_clamp(best, pin->least_fraction, pin->most_fraction);
    return dnn_step_of(best);
}

/* Rounds a step up, so that the factor from sums to the output has few bits. */
static double with_short_multiplier(const dnn_layer_terms *terms, double step)
{
    double per_step = (double)terms->input.step / terms->output.step;
    int shift = SHORT_MULTIPLIER_BITS - 1 - ilogb(step * per_step);
    return ldexp(ceil(ldexp(step * per_step, shift)), -shift) / per_step;
}

static float best_affine(const step_search *self, float largest)
{
    const dnn_layer_terms *terms = self->terms;
    float top = dnn_top_weight(self->layer->bits);
    double finest = finest_step(self, largest);
    /* Narrow formats gain from clipping more. */
    double ratio = exp2(-fmax(0.25 / top, 0.004) * (self->floats->shape.depth > 64 ? 3 : 1));
    float best = 0;
    double least = INFINITY;
    for (int trial = 0; trial < AFFINE_TRIALS; trial++) {
        double step = fmax(largest / top * pow(ratio, trial), finest);
        if (terms->output.bits > 8)
            step = with_short_multiplier(terms, step);
        double error = error_of(self, (float)step);
        if (error < least || trial == 0) {
            least = error;
            best = (float)step;
        }
    }
    return best;
}

static bool allocate(const dnn_filter_shape *shape, const dnn_layer_terms *terms, dnn_heap *heap,
                     dnn_integer_layer *layer, dnn_error *error)
{
    int axis_size = shape->axis == 0 ? shape->channels : shape->channels / shape->groups;
    *layer = (dnn_integer_layer){
        .shape = *shape,
        .bits = terms->pin.bits ? terms->pin.bits : terms->options->weight_bits,
        .step_count = dnn_has_channel_steps(terms->options->scheme) ? axis_size : 1,
        .input_step = terms->input.step,
    };
    layer->steps = dnn_heap_alloc(heap, layer->step_count, sizeof(float), error);
    layer->filters = dnn_heap_alloc(heap, shape->channels * shape->depth, sizeof(int16_t), error);
    layer->bias = dnn_heap_alloc(heap, shape->channels, sizeof(int64_t), error);
    return layer->steps && layer->filters && layer->bias;
}

static bool choose_bias(const dnn_float_layer *floats, const dnn_layer_terms *terms,
                        dnn_integer_layer *layer, dnn_error *error)
{
    float low = 0;
    float high = 0;
    for (int c = 0; c < layer->shape.channels; c++) {
        low = fminf(low, floats->bias[c]);
        high = fmaxf(high, floats->bias[c]);
    }
    if (terms->pin.bias == DNN_BIAS_WIDE || low == high)
        return true;
    int most = dnn_covering_fraction((dnn_quant_format){8}, low, high);
    layer->has_byte_bias = dnn_fraction_bits(layer->steps[0]) <= most;
    return layer->has_byte_bias || terms->pin.bias == DNN_BIAS_BYTE_IF_IT_FITS ||
           dnn_fail(error, "its bias does not fit a byte: make frac_w %d or less, or the bias wide",
                    most);
}

bool dnn_choose_steps(const dnn_float_layer *floats, const dnn_layer_terms *terms,
                      const float *importance, dnn_heap *heap, dnn_integer_layer *layer,
                      dnn_error *error)
{
    const dnn_filter_shape *shape = &floats->shape;
    size_t equal_count = importance ? 0 : shape->groups * shape->depth;
    float *equal = dnn_alloc(equal_count, sizeof *equal, error);
    bool ok = equal && allocate(shape, terms, heap, layer, error);
    for (size_t i = 0; ok && i < equal_count; i++)
        equal[i] = 1;
    step_search search = {floats, terms, importance ? importance : equal, layer, 0};
    for (; ok && search.first < layer->step_count; search.first++) {
        float largest = largest_magnitude(&search, floats->filters, shape->depth);
        layer->steps[search.first] = terms->options->scheme == DNN_SCHEME_AFFINE
                                         ? best_affine(&search, largest)
                                         : best_power_of_two(&search, largest);
    }
    free(equal);
    return ok && choose_bias(floats, terms, layer, error);
}

void dnn_round_filters(const float *filters, dnn_integer_layer *layer)
{
    size_t depth = layer->shape.depth;
    float top = dnn_top_weight(layer->bits);
    for (int c = 0; c < layer->shape.channels; c++) {
        float step = layer->steps[c % layer->step_count];
        for (size_t i = c * depth; i < (c + 1) * depth; i++)
            layer->filters[i] = (int16_t)dnn_nearest_level(filters[i] / step, -top, top);
    }
}

static double as_byte_bias(float bias, float weight_step, float output_step)
{
    double byte = dnn_nearest_level(bias / weight_step, INT8_MIN, INT8_MAX);
    return floor(byte * weight_step / output_step + 0.5) * output_step;
}

void dnn_round_bias(const float *bias, const dnn_layer_terms *terms, dnn_integer_layer *layer)
{
    dnn_quant_format input = terms->input;
    const double limit = ldexp(1, WIDE_BIAS_BITS + 1);
    size_t depth = layer->shape.depth;
    uint64_t largest_input = (uint64_t)dnn_max(dnn_highest_level(input) - input.zero_point,
                                               input.zero_point - dnn_lowest_level(input));
    layer->sum_bits = 1;
    for (int c = 0; c < layer->shape.channels; c++) {
        double unit = (double)input.step * layer->steps[c % layer->step_count];
        double real = layer->has_byte_bias
                          ? as_byte_bias(bias[c], layer->steps[0], terms->output.step)
                          : bias[c];
        layer->bias[c] = llrint(fmax(-limit, fmin(real / unit, limit)));
        uint64_t total = 0;
        for (size_t i = c * depth; i < (c + 1) * depth; i++)
            total += (uint64_t)abs(layer->filters[i]);
        uint64_t bound = total * largest_input + (uint64_t)llabs(layer->bias[c]);
        layer->sum_bits = dnn_max(layer->sum_bits, 1 + dnn_bit_length(bound));
    }
}

bool dnn_round_layer(const dnn_node *node, const dnn_layer_terms *terms, dnn_heap *heap,
                     dnn_integer_layer *layer, dnn_error *error)
{
    dnn_heap work = {0};
    dnn_float_layer floats;
    bool ok = dnn_load_layer(node, &work, &floats, error) &&
              dnn_choose_steps(&floats, terms, NULL, heap, layer, error);
    if (ok) {
        dnn_round_filters(floats.filters, layer);
        dnn_round_bias(floats.bias, terms, layer);
    }
    dnn_heap_release(&work);
    return ok;
}
