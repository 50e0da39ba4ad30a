#include "quant/layer.h"

#include <string.h>

#include "graph/operator.h"

bool dnn_is_weighted(const dnn_node *node)
{
    return dnn_node_has_fixed_filters(node) && !node->inputs[0]->constant;
}

dnn_filter_shape dnn_filter_shape_of(const dnn_node *node)
{
    const dnn_shape *stored = &node->inputs[1]->shape;
    bool leads_with_outputs = dnn_has_role(node, DNN_ROLE_CONVOLUTION)
                                  ? !dnn_has_trait(node, DNN_IS_TRANSPOSED)
                                  : dnn_node_int(node, "transB", 0) != 0;
    dnn_filter_shape shape = {
        .groups = (int)dnn_node_int(node, "group", 1),
        .taps = (int)dnn_shape_product(stored, 2, stored->rank),
        .axis = leads_with_outputs ? 0 : 1,
    };
    shape.channels = (int)(shape.axis == 0 ? stored->dims[0] : stored->dims[1] * shape.groups);
    shape.inputs = (int)(shape.axis == 0 ? stored->dims[1] : stored->dims[0] / shape.groups);
    shape.depth = (size_t)shape.inputs * (size_t)shape.taps;
    return shape;
}

void dnn_reorder_filters(const dnn_filter_shape *shape, bool to_stored, const void *from, void *to,
                         size_t size)
{
    if (shape->axis == 0) {
        memcpy(to, from, shape->channels * shape->depth * size);
        return;
    }
    size_t outputs = (size_t)(shape->channels / shape->groups);
    size_t inputs = (size_t)shape->inputs;
    size_t run = shape->taps * size;
    for (size_t c = 0; c < (size_t)shape->channels; c++) {
        for (size_t i = 0; i < inputs; i++) {
            size_t stored = ((c / outputs * inputs + i) * outputs + c % outputs) * run;
            size_t filter = (c * inputs + i) * run;
            memcpy((char *)to + (to_stored ? stored : filter),
                   (const char *)from + (to_stored ? filter : stored), run);
        }
    }
}

static bool scale_finite(float *numbers, size_t count, float factor)
{
    bool is_finite = true;
    for (size_t i = 0; i < count; i++) {
        numbers[i] *= factor;
        is_finite &= isfinite(numbers[i]) != 0;
    }
    return is_finite;
}

static bool load_bias(const dnn_node *node, dnn_float_layer *layer, dnn_error *error)
{
    const dnn_value *bias = dnn_node_bias(node);
    size_t channels = (size_t)layer->shape.channels;
    if (!bias)
        return true;
    size_t count = bias->constant->count;
    if (count != 1 && count != channels)
        return dnn_fail(error, "a bias that differs from row to row is not supported");
    if (!dnn_data_read(bias->constant, 0, count, DNN_FLOAT32, layer->bias, error))
        return false;
    for (size_t c = count; c < channels; c++)
        layer->bias[c] = layer->bias[0];
    return scale_finite(layer->bias, channels, dnn_node_float(node, "beta", 1)) ||
           dnn_fail(error, "a bias is NaN or infinite");
}

bool dnn_load_layer(const dnn_node *node, dnn_heap *heap, dnn_float_layer *layer, dnn_error *error)
{
    const dnn_data *weights = node->inputs[1]->constant;
    layer->shape = dnn_filter_shape_of(node);
    if (weights->count == 0)
        return dnn_fail(error, "it has no weights");
    float *stored = dnn_data_load(weights, DNN_FLOAT32, heap, error);
    layer->filters = layer->shape.axis == 0
                         ? stored
                         : dnn_heap_alloc(heap, weights->count, sizeof(float), error);
    layer->bias = dnn_heap_alloc(heap, layer->shape.channels, sizeof(float), error);
    if (!stored || !layer->filters || !layer->bias)
        return false;
    if (layer->filters != stored)
        dnn_reorder_filters(&layer->shape, false, stored, layer->filters, sizeof(float));
    if (!scale_finite(layer->filters, weights->count, dnn_node_float(node, "alpha", 1)))
        return dnn_fail(error, "a weight is NaN or infinite");
    return load_bias(node, layer, error);
}
