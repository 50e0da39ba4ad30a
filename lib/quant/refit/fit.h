/* Fitting one layer to its rounded inputs. */
#ifndef DNN_QUANT_REFIT_FIT_H
#define DNN_QUANT_REFIT_FIT_H

#include "quant/refit/patches.h"

/* A layer's input, with an array per sample. */
typedef struct dnn_layer_inputs {
    const dnn_samples *samples;
    void *const *exact;   /* in the float model */
    void *const *rounded; /* after the layers that are quantized so far */
} dnn_layer_inputs;

/* The patches that it takes to fit filters of that depth. */
size_t dnn_patches_wanted(size_t depth);

/* The integer layer, allocated in `heap`, that best turns the rounded inputs into what the float
 * layer makes of the exact ones. */
bool dnn_fit_layer(const dnn_algebra *algebra, const dnn_node *node, const dnn_layer_terms *terms,
                   const dnn_layer_inputs *inputs, dnn_heap *heap, dnn_integer_layer *layer,
                   dnn_error *error);

#endif
