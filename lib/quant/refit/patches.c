#include "quant/refit/patches.h"

#include <string.h>

#include "graph/operator.h"
#include "ops/window.h"
#include "program/op.h"

enum { FITTING_PER_CHECKING = 4, PREFETCH_DISTANCE = 12 };

/* Any layer's input, seen as images. A dense layer has a window of one pixel. */
typedef struct geometry {
    int images, height, width, channels;
    int output_height, output_width;
    bool is_planar, is_transposed;
    dnn_window window;
} geometry;

static geometry dense_geometry(const dnn_node *node)
{
    const dnn_value *input = node->inputs[0];
    int channels = dnn_filter_shape_of(node).inputs;
    int rows = (int)(dnn_shape_count(&input->shape) / channels);
    int adjacent_rows = 1;
    if (dnn_node_int(node, "transA", 0))
        adjacent_rows = rows;
    else if (dnn_is_kept_as_pixels(input))
        adjacent_rows = (int)input->shape.dims[1];
    return (geometry){
        .images = rows / adjacent_rows,
        .height = 1,
        .width = adjacent_rows,
        .channels = channels,
        .output_height = 1,
        .output_width = adjacent_rows,
        .is_planar = true,
        .window = dnn_window_of_size(1, 1),
    };
}

static bool find_geometry(const dnn_node *node, geometry *self, dnn_error *error)
{
    const dnn_shape *input = &node->inputs[0]->shape;
    const dnn_shape *output = &node->outputs[0]->shape;
    if (node->inputs[1]->shape.rank == 2) {
        *self = dense_geometry(node);
        return true;
    }
    *self = (geometry){
        .images = (int)input->dims[0],
        .height = (int)dnn_shape_product(input, 2, input->rank - 1),
        .width = (int)input->dims[input->rank - 1],
        .channels = (int)input->dims[1],
        .output_height = (int)dnn_shape_product(output, 2, output->rank - 1),
        .output_width = (int)output->dims[output->rank - 1],
        .is_planar = !dnn_is_kept_as_pixels(node->inputs[0]),
        .is_transposed = dnn_has_trait(node, DNN_IS_TRANSPOSED),
    };
    return dnn_node_window(node, &self->window, error);
}

static size_t positions_of(const geometry *self)
{
    return (size_t)self->images * (size_t)self->output_height * (size_t)self->output_width;
}

static void locate_taps(const geometry *self, size_t position, int32_t *offsets)
{
    int x = (int)(position % self->output_width);
    int y = (int)(position / self->output_width % self->output_height);
    int image = (int)(position / self->output_width / self->output_height);
    int32_t start = image * self->height * self->width * self->channels;
    for (int tap_y = 0; tap_y < self->window.y.size; tap_y++) {
        int row = dnn_tap_source(&self->window.y, self->is_transposed, y, tap_y, self->height);
        for (int tap_x = 0; tap_x < self->window.x.size; tap_x++) {
            int column =
                dnn_tap_source(&self->window.x, self->is_transposed, x, tap_x, self->width);
            int pixel = row * self->width + column;
            *offsets++ =
                row < 0 || column < 0 ? -1 : start + pixel * (self->is_planar ? 1 : self->channels);
        }
    }
}

/* Cuts the positions of some samples into equal stretches, and takes one from each. */
static void spread(const geometry *shape, int first_sample, int end_sample, dnn_patches *patches,
                   size_t first, size_t end)
{
    uint64_t available = positions_of(shape) * (uint64_t)(end_sample - first_sample);
    for (size_t i = 0; i < end - first; i++) {
        uint64_t low = available * i / (end - first);
        uint64_t high = available * (i + 1) / (end - first);
        uint64_t chosen = low + dnn_scramble(i) % (high - low);
        patches->samples[first + i] = first_sample + (int)(chosen / positions_of(shape));
        locate_taps(shape, chosen % positions_of(shape),
                    patches->offsets + (first + i) * patches->taps);
    }
}

bool dnn_choose_patches(const dnn_node *node, const dnn_samples *samples, size_t wanted,
                        dnn_heap *heap, dnn_patches *patches, dnn_error *error)
{
    geometry shape;
    if (!find_geometry(node, &shape, error))
        return false;
    size_t checking_samples = (size_t)(samples->count - samples->fitting_count);
    size_t fitting = dnn_min_size(wanted, positions_of(&shape) * samples->fitting_count);
    size_t checking =
        dnn_min_size(wanted / FITTING_PER_CHECKING, positions_of(&shape) * checking_samples);
    *patches = (dnn_patches){
        .count = fitting + checking,
        .fitting_count = fitting,
        .taps = (size_t)shape.window.y.size * (size_t)shape.window.x.size,
        .channel_stride = shape.is_planar ? (size_t)shape.height * (size_t)shape.width : 1,
    };
    patches->samples = dnn_heap_alloc(heap, patches->count, sizeof(int), error);
    patches->offsets = dnn_heap_alloc(heap, patches->count, patches->taps * sizeof(int32_t), error);
    if (!patches->samples || !patches->offsets)
        return false;
    spread(&shape, 0, samples->fitting_count, patches, 0, fitting);
    spread(&shape, samples->fitting_count, samples->count, patches, fitting, patches->count);
    return true;
}

static const float *first_channel(const dnn_patches *patches, void *const *tensors, size_t patch,
                                  size_t first)
{
    const float *tensor = tensors[patches->samples[patch]];
    return tensor + first / patches->taps * patches->channel_stride;
}

/* Patches lie far apart, so each would otherwise wait for memory. */
static void prefetch_later(const dnn_patches *patches, void *const *tensors, size_t patch,
                           size_t first)
{
    size_t later = dnn_min_size(patch + PREFETCH_DISTANCE, patches->count - 1);
    const float *channel = first_channel(patches, tensors, later, first);
    for (size_t tap = 0; tap < patches->taps; tap++)
        __builtin_prefetch(channel + dnn_max(patches->offsets[later * patches->taps + tap], 0));
}

void dnn_gather_patches(const dnn_patches *patches, void *const *tensors, size_t first,
                        dnn_matrix rows)
{
    size_t taps = patches->taps;
    for (size_t patch = 0; patch < patches->count; patch++) {
        prefetch_later(patches, tensors, patch, first);
        const float *channel = first_channel(patches, tensors, patch, first);
        const int32_t *offsets = patches->offsets + patch * taps;
        float *row = dnn_matrix_row(rows, patch);
        if (taps == 1 && patches->channel_stride == 1 && offsets[0] >= 0) {
            memcpy(row, channel + offsets[0], rows.columns * sizeof *row);
            continue;
        }
        size_t tap = first % taps;
        for (size_t column = 0; column < rows.columns; column++) {
            row[column] = offsets[tap] < 0 ? 0 : channel[offsets[tap]];
            if (++tap == taps) {
                tap = 0;
                channel += patches->channel_stride;
            }
        }
    }
}

void dnn_gather_channels(const dnn_patches *patches, void *const *tensors, size_t first,
                         size_t count, dnn_matrix rows)
{
    size_t taps = patches->taps;
    for (size_t patch = 0; patch < patches->count; patch++) {
        prefetch_later(patches, tensors, patch, first * taps);
        const float *channel = first_channel(patches, tensors, patch, first * taps);
        const int32_t *offsets = patches->offsets + patch * taps;
        for (size_t c = 0; c < count; c++, channel += patches->channel_stride) {
            float *row = dnn_matrix_row(rows, c * patches->count + patch);
            for (size_t tap = 0; tap < taps; tap++)
                row[tap] = offsets[tap] < 0 ? 0 : channel[offsets[tap]];
        }
    }
}
