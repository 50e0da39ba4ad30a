/* The inputs that a layer's filters see, at a spread of positions in the samples. */
#ifndef DNN_QUANT_REFIT_PATCHES_H
#define DNN_QUANT_REFIT_PATCHES_H

#include "quant/layer.h"
#include "quant/refit/matrix.h"
#include "quant/samples.h"

/* Tuning keeps images as NHWC, as the kernels do, and all else in ONNX's order. */
static inline bool dnn_is_kept_as_pixels(const dnn_value *value)
{
    return value->shape.rank == 4 && !value->is_input;
}

typedef struct dnn_patches {
    size_t count;
    size_t fitting_count; /* the first so many come from the samples for fitting */
    size_t taps, channel_stride;
    int *samples;     /* per patch */
    int32_t *offsets; /* per patch and tap: channel 0 in its sample, or -1 in the padding */
} dnn_patches;

/* Takes all positions, if they are no more than `wanted` for fitting. */
bool dnn_choose_patches(const dnn_node *node, const dnn_samples *samples, size_t wanted,
                        dnn_heap *heap, dnn_patches *patches, dnn_error *error);

/* A row per patch. Its columns start at `first`, counted by input channel and then tap. */
void dnn_gather_patches(const dnn_patches *patches, void *const *tensors, size_t first,
                        dnn_matrix rows);

/* The same for `count` channels from `first` on, each with rows of its own, and a column per tap.
 */
void dnn_gather_channels(const dnn_patches *patches, void *const *tensors, size_t first,
                         size_t count, dnn_matrix rows);

#endif
