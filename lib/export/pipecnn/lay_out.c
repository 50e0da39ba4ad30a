/* A wide bias becomes the weights of input channels that hold constants. The layer before makes
 * those from bias bytes alone, and ReLU and pooling leave them as they are. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "export/pipecnn/pipecnn.h"

/* The most that a bias byte can give, with one fractional bit more than the output. */
enum { LARGE_CONSTANT = 64 };

enum { MOST_CHANNELS = UINT16_MAX };

/* The taps along one axis that never fall into the padding. */
typedef struct tap_range {
    int first, count;
} tap_range;

static tap_range safe_taps(const dnn_pipecnn_layer *layer, int kernel, int input, int output)
{
    int end = dnn_min(kernel, input + layer->padding - (output - 1) * layer->stride);
    return (tap_range){layer->padding, dnn_max(end - layer->padding, 0)};
}

static tap_range safe_rows(const dnn_pipecnn_layer *layer)
{
    return safe_taps(layer, layer->kernel_height, layer->input.height, layer->convolved.height);
}

static tap_range safe_columns(const dnn_pipecnn_layer *layer)
{
    return safe_taps(layer, layer->kernel_width, layer->input.width, layer->convolved.width);
}

static bool count_constants(const dnn_pipecnn_layer *layer, int *count, dnn_error *error)
{
    int64_t largest = 0;
    for (int c = 0; layer->wide_bias && c < layer->convolved.channels; c++)
        largest = llabs(layer->wide_bias[c]) > largest ? llabs(layer->wide_bias[c]) : largest;
    int64_t taps = (int64_t)safe_rows(layer).count * safe_columns(layer).count;
    if (largest > 0 && taps == 0)
        return dnn_fail(error, "layer '%s': a wide bias needs a tap that never reads padding",
                        layer->name);
    *count = largest ? 1 + (int)dnn_divide_up(largest / LARGE_CONSTANT, INT8_MAX * taps) : 0;
    return true;
}

static bool plan_map(const dnn_pipecnn_network *network, int number, dnn_pipecnn_channels *plan,
                     dnn_error *error)
{
    bool is_made = number > 0;
    bool is_read = number < network->layer_count;
    const dnn_pipecnn_layer *named = &network->layers[is_made ? number - 1 : 0];
    *plan = (dnn_pipecnn_channels){
        dnn_max(named->groups, is_read ? network->layers[number].groups : 1)};
    plan->real = (is_made ? named->output : named->input).channels / plan->parts;
    if (is_read && !count_constants(&network->layers[number], &plan->constants, error))
        return false;
    size_t size =
        dnn_round_up((size_t)plan->real + (size_t)plan->constants, is_made ? network->multiple : 1);
    plan->size = (int)size;
    return size * plan->parts <= MOST_CHANNELS ||
           dnn_fail(error, "layer '%s': PipeCNN has at most %d channels", named->name,
                    MOST_CHANNELS);
}

static int place_of(const dnn_pipecnn_channels *plan, int channel)
{
    return channel / plan->real * plan->size + channel % plan->real;
}

int dnn_pipecnn_constant(const dnn_pipecnn_channels *channels, int index)
{
    return index + 1 < channels->constants ? LARGE_CONSTANT : 1;
}

static void store_bias(const dnn_pipecnn_layer *layer, const dnn_pipecnn_channels *input,
                       int64_t bias, int8_t *filter)
{
    tap_range rows = safe_rows(layer);
    tap_range columns = safe_columns(layer);
    for (int index = 0; index < input->constants; index++) {
        int8_t *kernel = filter + (input->real + index) * dnn_pipecnn_taps(layer);
        int constant = dnn_pipecnn_constant(input, index);
        for (int y = rows.first; y < rows.first + rows.count; y++) {
            for (int x = columns.first; x < columns.first + columns.count; x++) {
                int64_t weight = dnn_clamp(bias / constant, -INT8_MAX, INT8_MAX);
                kernel[y * layer->kernel_width + x] = (int8_t)weight;
                bias -= weight * constant;
            }
        }
    }
}

static void fill_layer(const dnn_pipecnn_layer *old, const dnn_pipecnn_channels *input,
                       const dnn_pipecnn_channels *output, dnn_pipecnn_layer *layer)
{
    size_t taps = dnn_pipecnn_taps(old);
    int old_shift = old->frac_bias - old->frac_dout;
    for (int c = 0; c < old->convolved.channels; c++) {
        int place = place_of(output, c);
        int8_t *filter = layer->filters + place * dnn_pipecnn_depth(layer);
        for (int i = 0; i < old->input.channels / old->groups; i++)
            memcpy(filter + place_of(input, i) * taps,
                   old->filters + c * dnn_pipecnn_depth(old) + i * taps, taps);
        if (old->wide_bias)
            store_bias(old, input, old->wide_bias[c], filter);
        layer->bias[place] = old->bias[c];
        if (output->constants)
            layer->bias[place] =
                (int8_t)dnn_min(2 * (int)dnn_pipecnn_round(old->bias[c], old_shift), INT8_MAX);
    }
    for (int part = 0; part < output->parts; part++) {
        for (int index = 0; index < output->constants; index++)
            layer->bias[part * output->size + output->real + index] =
                (int8_t)dnn_min(2 * dnn_pipecnn_constant(output, index), INT8_MAX);
    }
}

static bool lay_out_layer(dnn_pipecnn_layer *layer, const dnn_pipecnn_channels *input,
                          const dnn_pipecnn_channels *output, dnn_heap *heap, dnn_error *error)
{
    const dnn_pipecnn_layer old = *layer;
    layer->input.channels = input->parts * input->size;
    layer->convolved.channels = layer->output.channels = output->parts * output->size;
    layer->channels = *output;
    layer->wide_bias = NULL;
    if (output->constants)
        layer->frac_bias = layer->frac_dout + 1;
    layer->filters = dnn_heap_alloc(heap, layer->output.channels, dnn_pipecnn_depth(layer), error);
    layer->bias = dnn_heap_alloc(heap, layer->output.channels, 1, error);
    if (layer->filters && layer->bias)
        fill_layer(&old, input, output, layer);
    return layer->filters && layer->bias;
}

static bool extend_image(const dnn_pipecnn_channels *plan, dnn_pipecnn_map map, int8_t **image,
                         dnn_heap *heap, dnn_error *error)
{
    size_t pixels = (size_t)map.height * (size_t)map.width;
    int8_t *extended = dnn_heap_alloc(heap, plan->size, pixels, error);
    if (!extended)
        return false;
    memcpy(extended, *image, plan->real * pixels);
    for (int index = 0; index < plan->constants; index++)
        memset(extended + (plan->real + index) * pixels, dnn_pipecnn_constant(plan, index), pixels);
    *image = extended;
    return true;
}

bool dnn_pipecnn_lay_out(dnn_pipecnn_network *network, int8_t **image, dnn_heap *heap,
                         dnn_error *error)
{
    dnn_pipecnn_channels *plans =
        dnn_heap_alloc(heap, network->layer_count + 1, sizeof *plans, error);
    bool ok = plans != NULL;
    for (int i = 0; ok && i <= network->layer_count; i++)
        ok = plan_map(network, i, &plans[i], error);
    ok = ok && extend_image(&plans[0], network->layers[0].input, image, heap, error);
    for (int i = 0; ok && i < network->layer_count; i++)
        ok = lay_out_layer(&network->layers[i], &plans[i], &plans[i + 1], heap, error);
    return ok;
}
