/* The manual's formula for a layer with weights, on the numbers that its files will hold. */
#include <inttypes.h>

#include "export/rtl/rtl.h"

typedef struct plane {
    int height, width;
} plane;

static plane plane_of(const dnn_rtl_filters *filters, const dnn_rtl_tensor *tensor)
{
    const dnn_shape *shape = &tensor->value->shape;
    if (filters->is_dense)
        return (plane){.height = 1, .width = 1};
    return (plane){.height = shape->rank == 4 ? (int)shape->dims[2] : 1,
                   .width = (int)shape->dims[shape->rank - 1]};
}

static size_t pixels_of(plane size)
{
    return (size_t)size.height * (size_t)size.width;
}

typedef struct convolution {
    const dnn_rtl_filters *filters;
    plane input, output;
    int32_t zero_point; /* the input's */
    int64_t *sums;
} convolution;

/* Each pixel of the output has a window on the input; in a transposed layer, the reverse. */
static void add_tap(const convolution *self, const int32_t *levels, int tap, int64_t weight)
{
    const dnn_window *window = &self->filters->window;
    bool is_transposed = self->filters->is_transposed;
    plane owners = is_transposed ? self->input : self->output;
    plane covered = is_transposed ? self->output : self->input;
    for (int y = 0; y < owners.height; y++) {
        int row = dnn_window_position(&window->y, y, tap / window->x.size);
        for (int x = 0; row >= 0 && row < covered.height && x < owners.width; x++) {
            int column = dnn_window_position(&window->x, x, tap % window->x.size);
            if (column < 0 || column >= covered.width)
                continue;
            size_t owner = (size_t)y * owners.width + x;
            size_t place = (size_t)row * covered.width + column;
            self->sums[is_transposed ? place : owner] +=
                weight * (levels[is_transposed ? owner : place] - self->zero_point);
        }
    }
}

static void convolve(const convolution *self, const int32_t *levels, int channel)
{
    const dnn_rtl_filters *filters = self->filters;
    size_t depth = (size_t)dnn_shape_product(&filters->shape, 1, filters->shape.rank);
    size_t taps = (size_t)filters->window.y.size * (size_t)filters->window.x.size;
    size_t first = (size_t)(channel / (filters->channels / filters->groups)) * (depth / taps);
    for (size_t i = 0; i < pixels_of(self->output); i++)
        self->sums[i] = filters->biases[channel];
    for (size_t i = 0; i < depth; i++) {
        int64_t weight = filters->weights[channel * depth + i] - filters->zero_points[channel];
        if (weight != 0)
            add_tap(self, levels + (first + i / taps) * pixels_of(self->input), (int)(i % taps),
                    weight);
    }
}

bool dnn_rtl_check_filters(const dnn_rtl_layer *layer, const dnn_rtl_filters *filters,
                           dnn_heap *heap, dnn_error *error)
{
    convolution self = {
        .filters = filters,
        .input = plane_of(filters, layer->inputs->tensor),
        .output = plane_of(filters, layer->output),
        .zero_point = layer->inputs->format.zero_point,
    };
    size_t pixels = pixels_of(self.output);
    self.sums = dnn_heap_alloc(heap, pixels, sizeof *self.sums, error);
    for (int c = 0; self.sums && c < filters->channels; c++) {
        const int32_t *golden = layer->output->golden + c * pixels;
        convolve(&self, layer->inputs->tensor->golden, c);
        for (size_t i = 0; i < pixels; i++) {
            int32_t level = dnn_requantize(&filters->requant, c, self.sums[i]);
            if (level != golden[i])
                return dnn_fail(error,
                                "a multiplier and a shift do not give its result: %" PRId32
                                " in channel %d, and not %" PRId32,
                                level, c, golden[i]);
        }
    }
    return self.sums != NULL;
}
