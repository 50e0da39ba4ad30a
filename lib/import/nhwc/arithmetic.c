/* Element-wise operators, which keep the form of their inputs; reductions; matrix products. */
#include "import/nhwc/nhwc.h"

static dnn_nhwc like_input(const dnn_nhwc_layer *layer, dnn_value *value)
{
    return (dnn_nhwc){value, layer->inputs[0].is_planar};
}

dnn_nhwc dnn_nhwc_unary(dnn_nhwc_layer *layer)
{
    return like_input(layer, dnn_build_simple(layer->builder, layer->kind, layer->name,
                                              layer->inputs[0].value, NULL));
}

dnn_nhwc dnn_nhwc_leaky_relu(dnn_nhwc_layer *layer)
{
    dnn_node *node =
        dnn_build_node(layer->builder, "LeakyRelu", layer->name, layer->inputs[0].value);
    dnn_build_float(layer->builder, node, "alpha", layer->settings.alpha);
    return like_input(layer, dnn_build_finish(layer->builder, node));
}

dnn_nhwc dnn_nhwc_relu6(dnn_nhwc_layer *layer)
{
    return like_input(layer,
                      dnn_nhwc_clip(layer->builder, layer->name, layer->inputs[0].value, 0, 6));
}

dnn_nhwc dnn_nhwc_rsqrt(dnn_nhwc_layer *layer)
{
    dnn_value *root = dnn_build_simple(layer->builder, "Sqrt", dnn_nhwc_part(layer, "root"),
                                       layer->inputs[0].value, NULL);
    return like_input(layer,
                      dnn_build_simple(layer->builder, "Reciprocal", layer->name, root, NULL));
}

dnn_nhwc dnn_nhwc_square(dnn_nhwc_layer *layer)
{
    dnn_value *input = layer->inputs[0].value;
    return like_input(layer, dnn_build_simple(layer->builder, "Mul", layer->name, input, input));
}

dnn_nhwc dnn_nhwc_convert(dnn_nhwc_layer *layer)
{
    return like_input(layer, dnn_nhwc_cast(layer->builder, layer->name, layer->inputs[0].value,
                                           layer->settings.type));
}

/* Any number of inputs, from the first to the last. */
dnn_nhwc dnn_nhwc_combine(dnn_nhwc_layer *layer)
{
    dnn_nhwc_align(layer->builder, layer->inputs, layer->input_count);
    dnn_nhwc result = layer->inputs[0];
    for (int i = 1; i < layer->input_count; i++) {
        const char *name =
            i + 1 < layer->input_count ? dnn_nhwc_part(layer, "so_far") : layer->name;
        result.value = dnn_build_simple(layer->builder, layer->kind, name, result.value,
                                        layer->inputs[i].value);
        result.is_planar = result.is_planar || layer->inputs[i].is_planar;
    }
    return result;
}

dnn_nhwc dnn_nhwc_squared_difference(dnn_nhwc_layer *layer)
{
    dnn_nhwc_layer difference = *layer;
    difference.name = dnn_nhwc_part(layer, "difference");
    difference.kind = "Sub";
    layer->inputs[0] = dnn_nhwc_combine(&difference);
    return dnn_nhwc_square(layer);
}

dnn_nhwc dnn_nhwc_softmax(dnn_nhwc_layer *layer)
{
    dnn_node *node =
        dnn_build_node(layer->builder, layer->kind, layer->name, layer->inputs[0].value);
    dnn_build_int(layer->builder, node, "axis",
                  dnn_nhwc_axis(layer->builder, layer->inputs[0], -1));
    return like_input(layer, dnn_build_finish(layer->builder, node));
}

/* Turns the origin's axes into those of the value that is returned. That is planar if the axes
 * that are left come out in the origin's order. */
static dnn_nhwc prepare_reduction(dnn_nhwc_layer *layer, dnn_int_list *axes)
{
    dnn_builder *builder = layer->builder;
    dnn_nhwc input = {dnn_nhwc_plain(builder, layer->inputs[0]), false};
    bool is_reduced[DNN_MAX_RANK] = {false};
    for (int i = 0; i < axes->count; i++)
        is_reduced[dnn_nhwc_axis(builder, input, axes->items[i])] = true;
    int rank = dnn_nhwc_shape(input).rank;
    if (rank == 4 &&
        (layer->settings.keeps_dims || is_reduced[3] || (is_reduced[1] && is_reduced[2])))
        input = (dnn_nhwc){dnn_nhwc_planar(builder, layer->inputs[0]), true};
    axes->count = 0;
    for (int axis = 0; axis < rank; axis++) {
        if (is_reduced[axis])
            axes->items[axes->count++] = dnn_nhwc_axis(builder, input, axis);
    }
    return input;
}

dnn_nhwc dnn_nhwc_reduce(dnn_nhwc_layer *layer)
{
    dnn_builder *builder = layer->builder;
    dnn_int_list axes = dnn_nhwc_list(layer, 1);
    if (axes.count == 0)
        return layer->inputs[0];
    dnn_nhwc input = prepare_reduction(layer, &axes);
    dnn_node *node = dnn_build_node(builder, layer->kind, layer->name, input.value);
    dnn_build_input(
        builder, node,
        dnn_build_int64s(builder, dnn_nhwc_part(layer, "axes"), axes.items, axes.count));
    dnn_build_int(builder, node, "keepdims", layer->settings.keeps_dims);
    return (dnn_nhwc){dnn_build_finish(builder, node),
                      input.is_planar && layer->settings.keeps_dims};
}

dnn_nhwc dnn_nhwc_arg_extreme(dnn_nhwc_layer *layer)
{
    dnn_builder *builder = layer->builder;
    dnn_int_list axes = dnn_nhwc_list(layer, 1);
    if (axes.count != 1)
        dnn_build_fail(builder, "needs one axis");
    dnn_node *node =
        dnn_build_node(builder, layer->kind, layer->name, prepare_reduction(layer, &axes).value);
    dnn_build_int(builder, node, "axis", axes.items[0]);
    dnn_build_int(builder, node, "keepdims", 0);
    dnn_value *indices = dnn_build_finish(builder, node);
    if (layer->settings.type != DNN_INT64)
        indices =
            dnn_nhwc_cast(builder, dnn_nhwc_part(layer, "cast"), indices, layer->settings.type);
    return (dnn_nhwc){indices, false};
}

dnn_nhwc dnn_nhwc_matmul(dnn_nhwc_layer *layer)
{
    dnn_builder *builder = layer->builder;
    dnn_value *factors[2];
    for (int i = 0; i < 2; i++) {
        int rank = dnn_nhwc_shape(layer->inputs[i]).rank;
        factors[i] = dnn_nhwc_plain(builder, layer->inputs[i]);
        if (rank >= 2 && layer->settings.flips[i])
            factors[i] = dnn_nhwc_permute(builder, dnn_nhwc_part(layer, "adjoint"), factors[i],
                                          dnn_order_with_last(dnn_order_plain(), rank, rank - 2));
    }
    return (dnn_nhwc){dnn_build_simple(builder, "MatMul", layer->name, factors[0], factors[1]),
                      false};
}
