/* Fitting a network to a version of the design: its buffers, its reader and its limits. */
#include <string.h>

#include "base/numbers.h"
#include "export/pipecnn/pipecnn.h"

enum { DATA_BUFFER = 0, OUTPUT_BUFFER = 1 };

/* The host counts layers in a byte. */
enum { MOST_LAYERS = UINT8_MAX };

/* Doubles each value, and shifts that bit out again. */
static bool make_pass_through(const dnn_pipecnn_layer *before, dnn_heap *heap,
                              dnn_pipecnn_layer *layer, dnn_error *error)
{
    size_t channels = (size_t)before->output.channels;
    *layer = (dnn_pipecnn_layer){
        .name = dnn_heap_printf(heap, error, "%s/pass_through", before->name),
        .result = before->result,
        .is_added = true,
        .input = before->output,
        .convolved = before->output,
        .output = before->output,
        .kernel_height = 1,
        .kernel_width = 1,
        .stride = 1,
        .groups = 1,
        .frac_w = 1,
        .frac_din = before->frac_dout,
        .frac_dout = before->frac_dout,
        .frac_bias = before->frac_dout + 1,
        .filters = dnn_heap_alloc(heap, channels, channels, error),
        .bias = dnn_heap_alloc(heap, channels, 1, error),
    };
    for (size_t c = 0; layer->filters && c < channels; c++)
        layer->filters[c * channels + c] = 2;
    return layer->name && layer->filters && layer->bias;
}

/* Where all pools write one buffer, a pooled layer would overwrite a pooled input. */
static bool separate_pools(dnn_pipecnn_network *network, dnn_heap *heap, dnn_error *error)
{
    const dnn_pipecnn_layer *old = network->layers;
    int old_count = network->layer_count;
    network->layers = dnn_heap_alloc(heap, 2 * (size_t)old_count, sizeof *old, error);
    network->layer_count = 0;
    for (int i = 0; network->layers && i < old_count; i++) {
        if (i > 0 && old[i - 1].pool_size && old[i].pool_size &&
            !make_pass_through(&old[i - 1], heap, &network->layers[network->layer_count++], error))
            return false;
        network->layers[network->layer_count++] = old[i];
    }
    return network->layers != NULL;
}

/* For a layer with one output pixel, which no reader gives the second group's inputs in time. */
static bool join_groups(dnn_pipecnn_layer *layer, dnn_heap *heap, dnn_error *error)
{
    size_t depth = dnn_pipecnn_depth(layer);
    size_t channels = (size_t)layer->convolved.channels;
    int8_t *filters = dnn_heap_alloc(heap, channels, 2 * depth, error);
    for (size_t c = 0; filters && c < channels; c++)
        memcpy(filters + (2 * c + (c >= channels / 2)) * depth, layer->filters + c * depth, depth);
    layer->filters = filters;
    layer->groups = 1;
    return filters != NULL;
}

static void assign_buffers(dnn_pipecnn_network *network)
{
    int source = DATA_BUFFER;
    for (int i = 0; i < network->layer_count; i++) {
        dnn_pipecnn_layer *layer = &network->layers[i];
        int pool_buffer = layer->pool_size ? network->variant->pool_buffer : 0;
        layer->source = source;
        layer->target = source == OUTPUT_BUFFER ? DATA_BUFFER : OUTPUT_BUFFER;
        source = layer->result_buffer = pool_buffer ? pool_buffer : layer->target;
    }
}

static bool check_layer(const dnn_pipecnn_variant *variant, const dnn_pipecnn_layer *layer,
                        dnn_error *error)
{
    if (dnn_max(layer->output.width, layer->output.height) > UINT8_MAX)
        return dnn_fail(error, "layer '%s': PipeCNN writes no map wider or higher than %d",
                        layer->name, UINT8_MAX);
    /* Runs of one output suit every layer that any runs suit. */
    return dnn_pipecnn_reads_right(variant, layer, 1) ||
           dnn_fail(error, "layer '%s': the reader of %s cannot make a map that is one pixel wide",
                    layer->name, variant->name);
}

bool dnn_pipecnn_fit(dnn_pipecnn_network *network, dnn_heap *heap, dnn_error *error)
{
    if (network->variant->pool_buffer && !separate_pools(network, heap, error))
        return false;
    for (int i = 0; i < network->layer_count; i++) {
        dnn_pipecnn_layer *layer = &network->layers[i];
        bool is_one_pixel = layer->convolved.width == 1 && layer->convolved.height == 1;
        if ((layer->groups == 2 && is_one_pixel && !join_groups(layer, heap, error)) ||
            !check_layer(network->variant, layer, error))
            return false;
    }
    assign_buffers(network);
    return network->layer_count <= MOST_LAYERS ||
           dnn_fail(error, "PipeCNN runs at most %d layers, and not %d", MOST_LAYERS,
                    network->layer_count);
}

static void raise_to(size_t *need, size_t size)
{
    *need = dnn_max_size(*need, size);
}

static size_t *bytes_of_buffer(dnn_pipecnn_needs *needs, int buffer)
{
    if (buffer == DATA_BUFFER)
        return &needs->data_bytes;
    return buffer == OUTPUT_BUFFER ? &needs->output_bytes : &needs->pool_bytes;
}

static void add_needs(const dnn_pipecnn_layer *layer, int multiple, dnn_pipecnn_needs *needs)
{
    size_t inputs = dnn_round_up(layer->input.channels / layer->groups, multiple);
    size_t window = (size_t)dnn_pipecnn_window_width(layer, needs->run_width);
    raise_to(&needs->filter_bytes, inputs * dnn_pipecnn_taps(layer));
    raise_to(&needs->window_bytes, inputs * layer->kernel_height * window);
    raise_to(bytes_of_buffer(needs, layer->source),
             inputs * layer->groups * layer->input.height * layer->input.width);
    raise_to(bytes_of_buffer(needs, layer->result_buffer), dnn_pipecnn_size(layer->output));
    if (layer->result_buffer != layer->target) {
        raise_to(bytes_of_buffer(needs, layer->target), dnn_pipecnn_size(layer->convolved));
        /* The pool counts its rows of lanes in 16 bits. */
        int64_t rows = (int64_t)layer->output.channels * layer->output.height;
        raise_to(&needs->lanes, (size_t)dnn_divide_up(rows, UINT16_MAX));
    }
    /* The reader has 16 bits for the distance from one vector of a pixel to the next. */
    if ((size_t)layer->input.height * (size_t)layer->input.width > UINT16_MAX)
        raise_to(&needs->vec_size, (size_t)layer->input.channels);
    needs->weights_file_bytes += layer->convolved.channels * (dnn_pipecnn_depth(layer) + 1);
}

/* The first multiple of `step`, from `least` on, that divides `number`. 0 and 1 ask for nothing. */
static size_t least_divisor(size_t least, size_t step, size_t number)
{
    size_t divisor = least > 1 ? dnn_round_up(least, step) : 1;
    while (divisor < number && number % divisor != 0)
        divisor += step;
    return divisor;
}

bool dnn_pipecnn_measure(const dnn_pipecnn_network *network, dnn_pipecnn_needs *needs,
                         dnn_error *error)
{
    *needs = (dnn_pipecnn_needs){.run_width = DNN_PIPECNN_RUN_WIDTH};
    while (needs->run_width > 1 && dnn_pipecnn_misread(network, needs->run_width))
        needs->run_width--;
    for (int i = 0; i < network->layer_count; i++)
        add_needs(&network->layers[i], network->multiple, needs);
    size_t least = dnn_max_size(needs->vec_size, needs->lanes);
    if (least > (size_t)network->multiple)
        return dnn_fail_as(error, DNN_ERROR_OPTIONS,
                           "maps of this size need %s of at least %zu: give `channel_multiple` %zu",
                           least == needs->vec_size ? "a VEC_SIZE" : "a LANE_NUM", least,
                           dnn_round_up(least, 16));
    needs->vec_size = least_divisor(needs->vec_size, 4, (size_t)network->multiple);
    needs->lanes = least_divisor(needs->lanes, 1, (size_t)network->multiple);
    return needs->weights_file_bytes <= INT32_MAX ||
           dnn_fail(error, "PipeCNN's host reads at most 2 GiB of weights");
}
