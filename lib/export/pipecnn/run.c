/* The design's arithmetic, on the bytes that it is given. */
#include <string.h>

#include "base/numbers.h"
#include "export/pipecnn/pipecnn.h"

/* Sums wrap at 32 bits. */
static void add_tap(const dnn_pipecnn_layer *layer, const int8_t *plane, int tap_y, int tap_x,
                    int weight, uint32_t *sums)
{
    const dnn_pipecnn_map *input = &layer->input;
    for (int y = 0; y < layer->convolved.height; y++) {
        int row = y * layer->stride + tap_y - layer->padding;
        for (int x = 0; row >= 0 && row < input->height && x < layer->convolved.width; x++) {
            int column = x * layer->stride + tap_x - layer->padding;
            if (column >= 0 && column < input->width)
                sums[y * layer->convolved.width + x] +=
                    (uint32_t)(weight * plane[row * input->width + column]);
        }
    }
}

static void convolve(const dnn_pipecnn_layer *layer, const int8_t *input, int channel,
                     uint32_t *sums)
{
    int inputs = layer->input.channels / layer->groups;
    int first = channel / (layer->convolved.channels / layer->groups) * inputs;
    const int8_t *weight = layer->filters + channel * dnn_pipecnn_depth(layer);
    for (int i = first; i < first + inputs; i++) {
        const int8_t *plane = input + (size_t)i * layer->input.height * layer->input.width;
        for (int tap_y = 0; tap_y < layer->kernel_height; tap_y++) {
            for (int tap_x = 0; tap_x < layer->kernel_width; tap_x++, weight++)
                add_tap(layer, plane, tap_y, tap_x, *weight, sums);
        }
    }
}

static int finish(const dnn_pipecnn_layer *layer, int channel, uint32_t sum)
{
    int64_t rounded = dnn_pipecnn_round((int32_t)sum, dnn_pipecnn_shift(layer));
    int64_t bias = dnn_pipecnn_round(layer->bias[channel], layer->frac_bias - layer->frac_dout);
    int64_t result = dnn_clamp(rounded, INT8_MIN, INT8_MAX);
    if (result == rounded)
        result = ((rounded + bias + 128) & 255) - 128;
    return layer->has_relu && result < 0 ? 0 : (int)result;
}

static void finish_channel(const dnn_pipecnn_layer *layer, int channel, const uint32_t *sums,
                           int8_t *out)
{
    int size = layer->pool_size ? layer->pool_size : 1;
    int stride = layer->pool_size ? 2 : 1;
    for (int y = 0; y < layer->output.height; y++) {
        for (int x = 0; x < layer->output.width; x++) {
            const uint32_t *corner = sums + (y * layer->convolved.width + x) * stride;
            int largest = INT8_MIN;
            for (int tap = 0; tap < size * size; tap++) {
                uint32_t sum = corner[tap / size * layer->convolved.width + tap % size];
                largest = dnn_max(largest, finish(layer, channel, sum));
            }
            *out++ = (int8_t)largest;
        }
    }
}

int8_t *dnn_pipecnn_run(const dnn_pipecnn_layer *layer, const int8_t *input, dnn_heap *heap,
                        dnn_error *error)
{
    size_t pixels = (size_t)layer->convolved.height * (size_t)layer->convolved.width;
    uint32_t *sums = dnn_heap_alloc(heap, pixels, sizeof *sums, error);
    int8_t *output = dnn_heap_alloc(heap, dnn_pipecnn_size(layer->output), 1, error);
    if (!sums || !output)
        return NULL;
    for (int c = 0; c < layer->output.channels; c++) {
        memset(sums, 0, pixels * sizeof *sums);
        convolve(layer, input, c, sums);
        finish_channel(layer, c, sums,
                       output + (size_t)c * layer->output.height * layer->output.width);
    }
    return output;
}
