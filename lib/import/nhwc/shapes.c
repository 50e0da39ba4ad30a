/* Operators that join, split and reshape tensors. */
#include "import/nhwc/nhwc.h"

static dnn_value *plain_input(dnn_nhwc_layer *layer, int index)
{
    return dnn_nhwc_plain(layer->builder, layer->inputs[index]);
}

static dnn_value *as_int64(dnn_nhwc_layer *layer, int index, const char *role)
{
    return dnn_nhwc_cast(layer->builder, dnn_nhwc_part(layer, role), plain_input(layer, index),
                         DNN_INT64);
}

dnn_nhwc dnn_nhwc_concat(dnn_nhwc_layer *layer)
{
    dnn_builder *builder = layer->builder;
    for (int i = 1; i < layer->input_count; i++) {
        if (dnn_nhwc_shape(layer->inputs[i]).rank != dnn_nhwc_shape(layer->inputs[0]).rank)
            dnn_build_fail(builder, "its inputs differ in their numbers of axes");
    }
    dnn_nhwc_align(builder, layer->inputs, layer->input_count);
    dnn_node *node = dnn_build_node(builder, "Concat", layer->name, NULL);
    int axis = dnn_nhwc_axis(builder, layer->inputs[0], layer->settings.axis);
    for (int i = 0; i < layer->input_count && !builder->failed; i++) {
        /* A loop that sets the first or the last item of a list joins an empty part. */
        bool is_last_chance = i == layer->input_count - 1 && node->input_count == 0;
        if (layer->inputs[i].value->shape.dims[axis] != 0 || is_last_chance)
            dnn_build_input(builder, node, layer->inputs[i].value);
    }
    dnn_build_int(builder, node, "axis", axis);
    return (dnn_nhwc){dnn_build_finish(builder, node), layer->inputs[0].is_planar};
}

dnn_nhwc dnn_nhwc_pack(dnn_nhwc_layer *layer)
{
    dnn_int_list axis = {1, {layer->settings.axis}};
    for (int i = 0; i < layer->input_count; i++) {
        dnn_value *part =
            dnn_nhwc_with_list(layer->builder, "Unsqueeze", dnn_nhwc_part(layer, "part"),
                               plain_input(layer, i), &axis);
        layer->inputs[i] = (dnn_nhwc){part, false};
    }
    return dnn_nhwc_concat(layer);
}

/* Without `sizes`, into equal parts. One size may be -1, for what the others leave. */
static dnn_nhwc split(dnn_nhwc_layer *layer, dnn_nhwc input, int64_t origin_axis,
                      const dnn_int_list *sizes)
{
    dnn_builder *builder = layer->builder;
    int axis = dnn_nhwc_axis(builder, input, origin_axis);
    if (builder->failed)
        return (dnn_nhwc){0};
    int64_t length = input.value->shape.dims[axis];
    int64_t rest = length;
    for (int i = 0; sizes && i < sizes->count; i++)
        rest -= sizes->items[i] < 0 ? 0 : sizes->items[i];
    if (length == DNN_OPEN)
        dnn_build_fail_as(builder, DNN_ERROR_OPEN_SHAPE, "the axis that it splits is open");
    int64_t start = 0;
    for (int i = 0; i < layer->output_count && (!sizes || i < sizes->count); i++) {
        int64_t size = sizes ? sizes->items[i] : length / layer->output_count;
        int64_t end = start + (size < 0 ? rest : size);
        layer->outputs[i] =
            (dnn_nhwc){dnn_build_slice(builder, layer->name, input.value, axis, start, end, 1),
                       input.is_planar};
        start = end;
    }
    if (start != length || rest < 0 || (sizes && sizes->count != layer->output_count))
        dnn_build_fail(builder, "its %d parts do not make up an axis of %lld", layer->output_count,
                       (long long)length);
    return layer->outputs[0];
}

dnn_nhwc dnn_nhwc_split(dnn_nhwc_layer *layer)
{
    return split(layer, layer->inputs[1], dnn_nhwc_list(layer, 0).items[0], NULL);
}

dnn_nhwc dnn_nhwc_split_sizes(dnn_nhwc_layer *layer)
{
    dnn_int_list sizes = dnn_nhwc_list(layer, 1);
    return split(layer, layer->inputs[0], dnn_nhwc_list(layer, 2).items[0], &sizes);
}

dnn_nhwc dnn_nhwc_unpack(dnn_nhwc_layer *layer)
{
    dnn_int_list axis = {1, {layer->settings.axis}};
    split(layer, (dnn_nhwc){plain_input(layer, 0), false}, axis.items[0], NULL);
    for (int i = 0; i < layer->output_count; i++)
        layer->outputs[i].value =
            dnn_nhwc_with_list(layer->builder, "Squeeze", dnn_nhwc_part(layer, "part"),
                               layer->outputs[i].value, &axis);
    return layer->outputs[0];
}

dnn_nhwc dnn_nhwc_reshape(dnn_nhwc_layer *layer)
{
    dnn_value *input = plain_input(layer, 0);
    dnn_value *shape = as_int64(layer, 1, "shape");
    return (dnn_nhwc){dnn_build_simple(layer->builder, "Reshape", layer->name, input, shape),
                      false};
}

/* Without a list of axes, the result's rank must not depend on an open batch size. */
dnn_nhwc dnn_nhwc_squeeze(dnn_nhwc_layer *layer)
{
    dnn_shape shape = dnn_nhwc_shape(layer->inputs[0]);
    dnn_int_list axes = layer->settings.dims;
    if (axes.count == 0 && dnn_nhwc_need_size(layer, &shape)) {
        for (int axis = 0; axis < shape.rank; axis++) {
            if (shape.dims[axis] == 1 || shape.dims[axis] == DNN_OPEN)
                axes.items[axes.count++] = axis;
        }
    }
    if (axes.count == 0)
        return layer->inputs[0];
    return (dnn_nhwc){
        dnn_nhwc_with_list(layer->builder, "Squeeze", layer->name, plain_input(layer, 0), &axes),
        false};
}

dnn_nhwc dnn_nhwc_expand_dims(dnn_nhwc_layer *layer)
{
    dnn_int_list axis = dnn_nhwc_list(layer, 1);
    return (dnn_nhwc){
        dnn_nhwc_with_list(layer->builder, "Unsqueeze", layer->name, plain_input(layer, 0), &axis),
        false};
}

dnn_nhwc dnn_nhwc_transpose(dnn_nhwc_layer *layer)
{
    dnn_nhwc input = layer->inputs[0];
    dnn_int_list axes = dnn_nhwc_list(layer, 1);
    dnn_order order = {{0}};
    if (axes.count != dnn_nhwc_shape(input).rank)
        dnn_build_fail(layer->builder, "its permutation does not fit its input");
    for (int i = 0; i < axes.count && !layer->builder->failed; i++)
        order.axes[i] = dnn_nhwc_axis(layer->builder, input, axes.items[i]);
    return (dnn_nhwc){dnn_nhwc_permute(layer->builder, layer->name, input.value, order), false};
}

dnn_nhwc dnn_nhwc_measure(dnn_nhwc_layer *layer)
{
    dnn_value *shape = dnn_build_simple(layer->builder, layer->kind, dnn_nhwc_part(layer, "int64"),
                                        plain_input(layer, 0), NULL);
    return (dnn_nhwc){dnn_nhwc_cast(layer->builder, layer->name, shape, layer->settings.type),
                      false};
}

dnn_nhwc dnn_nhwc_tile(dnn_nhwc_layer *layer)
{
    dnn_value *input = plain_input(layer, 0);
    dnn_value *repeats = as_int64(layer, 1, "repeats");
    return (dnn_nhwc){dnn_build_simple(layer->builder, "Tile", layer->name, input, repeats), false};
}

dnn_nhwc dnn_nhwc_fill(dnn_nhwc_layer *layer)
{
    dnn_value *shape = as_int64(layer, 0, "shape");
    dnn_value *filling = plain_input(layer, 1);
    return (dnn_nhwc){dnn_build_simple(layer->builder, "Expand", layer->name, filling, shape),
                      false};
}

dnn_nhwc dnn_nhwc_broadcast(dnn_nhwc_layer *layer)
{
    dnn_value *input = plain_input(layer, 0);
    dnn_value *shape = as_int64(layer, 1, "shape");
    return (dnn_nhwc){dnn_build_simple(layer->builder, "Expand", layer->name, input, shape), false};
}

dnn_nhwc dnn_nhwc_range(dnn_nhwc_layer *layer)
{
    dnn_node *node = dnn_build_node(layer->builder, "Range", layer->name, NULL);
    for (int i = 0; i < layer->input_count; i++)
        dnn_build_input(layer->builder, node, layer->inputs[i].value);
    return (dnn_nhwc){dnn_build_finish(layer->builder, node), false};
}

dnn_nhwc dnn_nhwc_rank(dnn_nhwc_layer *layer)
{
    int32_t rank = dnn_nhwc_shape(layer->inputs[0]).rank;
    return (dnn_nhwc){
        dnn_build_array(layer->builder, layer->name, DNN_INT32, (dnn_shape){0}, &rank), false};
}
