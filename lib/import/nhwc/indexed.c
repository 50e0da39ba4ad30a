/* Operators that take or give indices, and those that work along an axis by position. */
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

static dnn_value *with_axis_added(dnn_nhwc_layer *layer, dnn_value *value)
{
    return dnn_nhwc_with_list(layer->builder, "Unsqueeze", dnn_nhwc_part(layer, "list"), value,
                              &(dnn_int_list){1, {-1}});
}

static dnn_node *start_pair(dnn_nhwc_layer *layer, const char *kind, dnn_value *a, dnn_value *b)
{
    dnn_node *node = dnn_build_node(layer->builder, kind, layer->name, a);
    dnn_build_input(layer->builder, node, b);
    return node;
}

static dnn_nhwc finish_plain(dnn_nhwc_layer *layer, dnn_node *node)
{
    return (dnn_nhwc){dnn_build_finish(layer->builder, node), false};
}

/* Moves `count` axes from `from` on to the earlier place `to`. */
static dnn_value *move_axes(dnn_nhwc_layer *layer, dnn_value *value, int from, int count, int to)
{
    if (layer->builder->failed || from == to || count == 0)
        return value;
    dnn_order order = dnn_order_plain();
    for (int i = to; i < from + count; i++)
        order.axes[i] = i < to + count ? from + i - to : i - count;
    return dnn_nhwc_permute(layer->builder, dnn_nhwc_part(layer, "moved"), value, order);
}

/* GatherND has batches too, but indexes the axis right after them. */
static dnn_nhwc gather_in_batches(dnn_nhwc_layer *layer)
{
    dnn_builder *builder = layer->builder;
    dnn_nhwc input = {plain_input(layer, 0), false};
    int axis = dnn_nhwc_axis(builder, input, layer->settings.axis);
    int index_rank = dnn_nhwc_shape(layer->inputs[1]).rank;
    int64_t shared = layer->settings.batch_axes + (layer->settings.batch_axes < 0 ? index_rank : 0);
    if (shared < 0 || shared > axis || shared > index_rank) {
        dnn_build_fail(builder, "batch_dims does not fit its axis and indices");
        return (dnn_nhwc){0};
    }
    dnn_value *data = move_axes(layer, input.value, axis, 1, (int)shared);
    dnn_value *indices = with_axis_added(layer, as_int64(layer, 1, "indices"));
    dnn_node *node = start_pair(layer, "GatherND", data, indices);
    dnn_build_int(builder, node, "batch_dims", shared);
    dnn_value *result = dnn_build_finish(builder, node);
    return (dnn_nhwc){move_axes(layer, result, index_rank, axis - (int)shared, (int)shared), false};
}

dnn_nhwc dnn_nhwc_gather(dnn_nhwc_layer *layer)
{
    if (layer->settings.batch_axes != 0)
        return gather_in_batches(layer);
    dnn_builder *builder = layer->builder;
    dnn_nhwc input = layer->inputs[0];
    if (dnn_nhwc_shape(layer->inputs[1]).rank != 1)
        input = (dnn_nhwc){plain_input(layer, 0), false};
    dnn_node *node = start_pair(layer, "Gather", input.value, plain_input(layer, 1));
    dnn_build_int(builder, node, "axis", dnn_nhwc_axis(builder, input, layer->settings.axis));
    return (dnn_nhwc){dnn_build_finish(builder, node), input.is_planar};
}

dnn_nhwc dnn_nhwc_gather_slices(dnn_nhwc_layer *layer)
{
    dnn_value *data = plain_input(layer, 0);
    return finish_plain(layer, start_pair(layer, "GatherND", data, as_int64(layer, 1, "indices")));
}

/* The kind is ONNX's reduction. */
dnn_nhwc dnn_nhwc_scatter(dnn_nhwc_layer *layer)
{
    dnn_value *data = plain_input(layer, 0);
    dnn_value *indices = as_int64(layer, 1, "indices");
    dnn_value *updates = plain_input(layer, 2);
    dnn_node *node = start_pair(layer, "ScatterND", data, indices);
    dnn_build_input(layer->builder, node, updates);
    dnn_build_string(layer->builder, node, "reduction", layer->kind);
    return finish_plain(layer, node);
}

static dnn_nhwc zeros(dnn_nhwc_layer *layer, const dnn_value *like, dnn_value *shape)
{
    dnn_value *zero = dnn_nhwc_number(layer, like, 0);
    return (dnn_nhwc){
        dnn_build_simple(layer->builder, "Expand", dnn_nhwc_part(layer, "zeros"), zero, shape),
        false};
}

/* The inputs are the indices, the updates and the result's shape. */
dnn_nhwc dnn_nhwc_scatter_into_zeros(dnn_nhwc_layer *layer)
{
    dnn_nhwc data = zeros(layer, layer->inputs[1].value, as_int64(layer, 2, "shape"));
    layer->inputs[2] = layer->inputs[1];
    layer->inputs[1] = layer->inputs[0];
    layer->inputs[0] = data;
    layer->kind = "add";
    return dnn_nhwc_scatter(layer);
}

dnn_nhwc dnn_nhwc_zeros_like(dnn_nhwc_layer *layer)
{
    dnn_value *input = plain_input(layer, 0);
    return zeros(
        layer, input,
        dnn_build_simple(layer->builder, "Shape", dnn_nhwc_part(layer, "shape"), input, NULL));
}

/* The inputs are the indices, the depth, and the values for on and off. A negative index turns
 * nothing on, where ONNX would count it from the end. */
dnn_nhwc dnn_nhwc_one_hot(dnn_nhwc_layer *layer)
{
    dnn_builder *builder = layer->builder;
    dnn_value *indices = as_int64(layer, 0, "indices");
    dnn_value *depth = as_int64(layer, 1, "depth");
    dnn_value *is_negative = dnn_build_simple(builder, "Less", dnn_nhwc_part(layer, "negative"),
                                              indices, dnn_nhwc_number(layer, indices, 0));
    dnn_node *choice =
        dnn_build_node(builder, "Where", dnn_nhwc_part(layer, "places"), is_negative);
    dnn_build_input(builder, choice, depth);
    dnn_build_input(builder, choice, indices);
    indices = dnn_build_finish(builder, choice);

    dnn_value *off = with_axis_added(layer, plain_input(layer, 3));
    dnn_value *on = with_axis_added(layer, plain_input(layer, 2));
    dnn_node *join = dnn_build_node(builder, "Concat", dnn_nhwc_part(layer, "values"), off);
    dnn_build_input(builder, join, on);
    dnn_build_int(builder, join, "axis", 0);
    dnn_value *values = dnn_build_finish(builder, join);

    dnn_node *node = start_pair(layer, "OneHot", indices, depth);
    dnn_build_input(builder, node, values);
    dnn_build_int(builder, node, "axis", layer->settings.axis);
    return finish_plain(layer, node);
}

/* The type in the settings is that of the indices. */
dnn_nhwc dnn_nhwc_top_k(dnn_nhwc_layer *layer)
{
    dnn_builder *builder = layer->builder;
    dnn_nhwc input = layer->inputs[0];
    dnn_int_list k = dnn_nhwc_list(layer, 1);
    dnn_node *node =
        start_pair(layer, "TopK", input.value,
                   dnn_build_int64s(builder, dnn_nhwc_part(layer, "k"), k.items, k.count));
    dnn_build_int(builder, node, "axis", dnn_nhwc_axis(builder, input, -1));
    dnn_build_output(builder, node, dnn_build_value(builder, layer->name));
    dnn_value *indices = dnn_build_value(builder, dnn_nhwc_part(layer, "indices"));
    dnn_build_output(builder, node, indices);
    dnn_value *values = dnn_build_finish(builder, node);
    layer->outputs[1] = (dnn_nhwc){
        dnn_nhwc_cast(builder, dnn_nhwc_part(layer, "cast"), indices, layer->settings.type),
        input.is_planar};
    return (dnn_nhwc){values, input.is_planar};
}

dnn_nhwc dnn_nhwc_running_sum(dnn_nhwc_layer *layer)
{
    dnn_builder *builder = layer->builder;
    dnn_nhwc input = layer->inputs[0];
    int64_t axis = dnn_nhwc_axis(builder, input, dnn_nhwc_list(layer, 1).items[0]);
    dnn_node *node = start_pair(
        layer, "CumSum", input.value,
        dnn_build_array(builder, dnn_nhwc_part(layer, "axis"), DNN_INT64, (dnn_shape){0}, &axis));
    dnn_build_int(builder, node, "exclusive", layer->settings.is_exclusive);
    dnn_build_int(builder, node, "reverse", layer->settings.is_reversed);
    return (dnn_nhwc){dnn_build_finish(builder, node), input.is_planar};
}

dnn_nhwc dnn_nhwc_reverse(dnn_nhwc_layer *layer)
{
    dnn_builder *builder = layer->builder;
    dnn_nhwc tensor = layer->inputs[0];
    dnn_int_list axes = dnn_nhwc_list(layer, 1);
    for (int i = 0; i < axes.count; i++)
        tensor.value =
            dnn_build_slice(builder, dnn_nhwc_part(layer, "reversed"), tensor.value,
                            dnn_nhwc_axis(builder, tensor, axes.items[i]), -1, INT64_MIN, -1);
    return tensor;
}

/* The inputs are matrices, and how many diagonals stay below and above; all, if negative. */
dnn_nhwc dnn_nhwc_band(dnn_nhwc_layer *layer)
{
    dnn_builder *builder = layer->builder;
    dnn_nhwc result = {plain_input(layer, 0), false};
    for (int side = 0; side < 2; side++) {
        bool is_below = side == 0;
        int64_t count = dnn_nhwc_list(layer, 1 + side).items[0];
        if (count < 0)
            continue;
        int64_t k = is_below ? -count : count;
        dnn_node *node = start_pair(
            layer, "Trilu", result.value,
            dnn_build_array(builder, dnn_nhwc_part(layer, "k"), DNN_INT64, (dnn_shape){0}, &k));
        dnn_build_int(builder, node, "upper", is_below);
        result = finish_plain(layer, node);
    }
    return result;
}
