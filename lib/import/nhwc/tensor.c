/* The two forms of a tensor, its name, and small things that the rules share. */
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "import/nhwc/nhwc.h"
#include "import/open_shapes.h"
#include "import/settle.h"
#include "import/unsupported.h"

static const dnn_order TO_PLANAR = {{0, 3, 1, 2}};
static const dnn_order TO_PLAIN = {{0, 2, 3, 1}};

dnn_shape dnn_nhwc_shape(dnn_nhwc tensor)
{
    if (!tensor.value)
        return (dnn_shape){0};
    const int64_t *dims = tensor.value->shape.dims;
    return tensor.is_planar ? (dnn_shape){4, {dims[0], dims[2], dims[3], dims[1]}}
                            : tensor.value->shape;
}

dnn_value *dnn_nhwc_permute(dnn_builder *builder, const char *name, dnn_value *input,
                            dnn_order order)
{
    int64_t axes[DNN_MAX_RANK];
    for (int i = 0; i < DNN_MAX_RANK; i++)
        axes[i] = order.axes[i];
    dnn_node *node = dnn_build_node(builder, "Transpose", name, input);
    dnn_build_ints(builder, node, "perm", axes, input ? input->shape.rank : 0);
    return dnn_build_finish(builder, node);
}

/* Undoes the opposite change, if that is where the value comes from. */
static dnn_value *change_form(dnn_builder *builder, dnn_value *value, dnn_order order,
                              const char *form)
{
    if (!builder->failed && value->shape.rank != 4)
        dnn_build_fail(builder, "'%s' has the shape %s, where four axes are needed", value->name,
                       dnn_shape_format(&value->shape).text);
    if (builder->failed)
        return NULL;
    bool undoes = dnn_node_is(value->producer, "Transpose");
    for (int i = 0; undoes && i < 4; i++)
        undoes = dnn_node_attribute(value->producer, "perm")->ints[order.axes[i]] == i;
    if (undoes)
        return value->producer->inputs[0];
    return dnn_nhwc_permute(builder, dnn_build_name(builder, value->name, form), value, order);
}

dnn_value *dnn_nhwc_plain(dnn_builder *builder, dnn_nhwc tensor)
{
    return tensor.is_planar ? change_form(builder, tensor.value, TO_PLAIN, "nhwc") : tensor.value;
}

dnn_value *dnn_nhwc_planar(dnn_builder *builder, dnn_nhwc tensor)
{
    return tensor.is_planar ? tensor.value : change_form(builder, tensor.value, TO_PLANAR, "nchw");
}

int dnn_nhwc_axis(dnn_builder *builder, dnn_nhwc tensor, int64_t axis)
{
    int resolved = 0;
    if (builder->failed ||
        !dnn_build_check(
            builder, dnn_resolve_axis(axis, tensor.value->shape.rank, &resolved, builder->error)))
        return 0;
    return tensor.is_planar ? TO_PLAIN.axes[resolved] : resolved;
}

dnn_value *dnn_nhwc_with_list(dnn_builder *builder, const char *kind, const char *name,
                              dnn_value *input, const dnn_int_list *list)
{
    const char *list_name = dnn_build_name(builder, name, "list");
    dnn_value *items = dnn_build_int64s(builder, list_name, list->items, list->count);
    return dnn_build_simple(builder, kind, name, input, items);
}

static dnn_nhwc broadcast_to_planar(dnn_builder *builder, dnn_nhwc tensor)
{
    dnn_value *value = tensor.value;
    if (builder->failed || value->shape.rank == 0)
        return tensor;
    dnn_int_list leading = {4 - value->shape.rank, {0, 1, 2}};
    if (leading.count > 0)
        tensor.value = dnn_nhwc_with_list(
            builder, "Unsqueeze", dnn_build_name(builder, value->name, "image"), value, &leading);
    return (dnn_nhwc){dnn_nhwc_planar(builder, tensor), true};
}

void dnn_nhwc_align(dnn_builder *builder, dnn_nhwc *tensors, int count)
{
    bool is_planar = false;
    int rank = 0;
    for (int i = 0; i < count; i++) {
        is_planar = is_planar || tensors[i].is_planar;
        rank = dnn_max(rank, dnn_nhwc_shape(tensors[i]).rank);
    }
    for (int i = 0; i < count; i++) {
        tensors[i] = is_planar && rank == 4
                         ? broadcast_to_planar(builder, tensors[i])
                         : (dnn_nhwc){dnn_nhwc_plain(builder, tensors[i]), false};
    }
}

dnn_value *dnn_nhwc_cast(dnn_builder *builder, const char *name, dnn_value *input, dnn_type type)
{
    dnn_node *node = dnn_build_node(builder, "Cast", name, input);
    dnn_build_int(builder, node, "to", type);
    return dnn_build_finish(builder, node);
}

dnn_value *dnn_nhwc_clip(dnn_builder *builder, const char *name, dnn_value *input, float low,
                         float high)
{
    if (low == 0 && isinf(high))
        return dnn_build_simple(builder, "Relu", name, input, NULL);
    dnn_node *node = dnn_build_node(builder, "Clip", name, input);
    const char *low_name = dnn_build_name(builder, name, "low");
    dnn_build_input(builder, node, isinf(low) ? NULL : dnn_build_scalar(builder, low_name, low));
    if (!isinf(high))
        dnn_build_input(builder, node,
                        dnn_build_scalar(builder, dnn_build_name(builder, name, "high"), high));
    return dnn_build_finish(builder, node);
}

static int position_of(const char *name, const char *const *names, int count)
{
    for (int i = 0; i < count; i++) {
        if (strcmp(names[i], name) == 0)
            return i;
    }
    return -1;
}

bool dnn_nhwc_is_cut_from(const dnn_import *import, const char *name)
{
    return position_of(name, import->options->from, import->options->from_count) >= 0;
}

bool dnn_nhwc_is_cut_to(const dnn_import *import, const char *name)
{
    return position_of(name, import->options->to, import->options->to_count) >= 0;
}

void dnn_nhwc_rename(dnn_builder *builder, dnn_value *value, const char *name)
{
    dnn_value *holder = dnn_map_get(&builder->graph->values, name);
    if (builder->failed || holder == value)
        return;
    if (holder && !holder->is_input && !holder->is_output)
        dnn_build_rename(builder, holder, dnn_build_name(builder, name, "inner"));
    dnn_build_rename(builder, value, name);
}

dnn_nhwc dnn_nhwc_input(dnn_import *import, const char *name, dnn_type type, dnn_shape declared,
                        int index)
{
    dnn_builder *builder = &import->builder;
    const dnn_model_options *options = import->options;
    if (options->from_count > 0)
        index = position_of(name, options->from, options->from_count);
    const dnn_shape *given = dnn_given_shape(options, name, index >= 0);
    dnn_value *input = dnn_build_value(builder, name);
    dnn_nhwc_rename(builder, input, name);
    if (builder->failed)
        return (dnn_nhwc){0};
    input->type = type;
    input->shape = given ? *given : declared;
    if (index >= 0)
        dnn_build_check(builder,
                        dnn_fill_open_shape(input, options->inputs, index, 1, builder->error));
    /* Without any word on its shape, an input is taken for images. */
    if (input->shape.rank == DNN_UNKNOWN_RANK)
        input->shape = (dnn_shape){4, {DNN_OPEN, DNN_OPEN, DNN_OPEN, DNN_OPEN}};
    if (!builder->failed)
        dnn_build_check(builder, dnn_shape_check(&input->shape, builder->error));
    dnn_build_mark_input(builder, input);
    dnn_nhwc tensor = {builder->failed ? NULL : input, false};
    return input->shape.rank == 4 ? (dnn_nhwc){dnn_nhwc_planar(builder, tensor), true} : tensor;
}

dnn_value *dnn_nhwc_expose(dnn_builder *builder, dnn_nhwc tensor, const char *name)
{
    dnn_value *value = dnn_nhwc_plain(builder, tensor);
    if (!builder->failed && strcmp(value->name, name) != 0) {
        value = dnn_build_simple(builder, "Identity", dnn_build_name(builder, name, "output"),
                                 value, NULL);
        dnn_nhwc_rename(builder, value, name);
    }
    return builder->failed ? NULL : value;
}

bool dnn_nhwc_start(dnn_nhwc_layer *layer, const char *name, int input_count, int output_count,
                    dnn_heap *work)
{
    dnn_builder *builder = layer->builder;
    if (builder->failed)
        return false;
    int slots = dnn_max(input_count, 4);
    dnn_nhwc *tensors =
        dnn_heap_alloc(work, (size_t)slots + output_count + 1, sizeof *tensors, builder->error);
    if (!dnn_build_check(builder, tensors != NULL) || !tensors)
        return false;
    *layer = (dnn_nhwc_layer){builder,      name,
                              NULL,         tensors,
                              input_count,  tensors + slots,
                              output_count, .spreads = layer->spreads};
    layer->settings.window = dnn_window_of_size(1, 1);
    return true;
}

const char *dnn_nhwc_part(const dnn_nhwc_layer *layer, const char *part)
{
    return dnn_build_name(layer->builder, layer->name, part);
}

dnn_value *dnn_nhwc_number(const dnn_nhwc_layer *layer, const dnn_value *like, double number)
{
    if (layer->builder->failed)
        return NULL;
    void *element = dnn_build_alloc(layer->builder, 1, dnn_type_size(like->type));
    if (!element)
        return NULL;
    dnn_element_set_real(like->type, element, 0, number);
    return dnn_build_array(layer->builder, dnn_nhwc_part(layer, "number"), like->type,
                           (dnn_shape){0}, element);
}

dnn_int_list dnn_nhwc_list(const dnn_nhwc_layer *layer, int input)
{
    dnn_builder *builder = layer->builder;
    const dnn_value *value = dnn_nhwc_plain(builder, layer->inputs[input]);
    dnn_int_list list = {0};
    if (builder->failed)
        return list;
    if (!value->constant)
        dnn_build_fail_as(builder,
                          dnn_type_is_float(value->type) ? DNN_ERROR_OTHER : DNN_ERROR_NOT_CONSTANT,
                          "'%s' must be a constant", value->name);
    else if (value->constant->count > (size_t)DNN_COUNT(list.items))
        dnn_build_fail(builder, "'%s' has too many numbers", value->name);
    else if (dnn_build_check(builder, dnn_data_read(value->constant, 0, value->constant->count,
                                                    DNN_INT64, list.items, builder->error)))
        list.count = (int)value->constant->count;
    /* Sums and products of two items cannot overflow. */
    for (int i = 0; i < list.count; i++)
        list.items[i] = dnn_clamp(list.items[i], INT32_MIN, INT32_MAX);
    return list;
}

bool dnn_nhwc_need_size(const dnn_nhwc_layer *layer, const dnn_shape *shape)
{
    if (shape->rank > 0 && dnn_shape_product(shape, 1, shape->rank) == DNN_OPEN)
        dnn_build_fail_as(layer->builder, DNN_ERROR_OPEN_SHAPE, "its input has the open shape %s",
                          dnn_shape_format(shape).text);
    return !layer->builder->failed;
}

dnn_nhwc dnn_nhwc_fresh(const dnn_nhwc_layer *layer, dnn_nhwc result, int first_new_value)
{
    if (result.value && result.value->index < first_new_value)
        result.value =
            dnn_build_simple(layer->builder, "Identity", layer->name, result.value, NULL);
    return result;
}

bool dnn_nhwc_reads_unknown(const dnn_nhwc_layer *layer)
{
    for (int i = 0; i < layer->input_count; i++) {
        if (dnn_value_is_unknown(layer->inputs[i].value))
            return true;
    }
    return false;
}

void dnn_nhwc_stand_in(dnn_nhwc_layer *layer, const char *kind)
{
    dnn_builder *builder = layer->builder;
    dnn_node *node = dnn_build_stand_in(builder, kind, layer->name);
    for (int i = 0; i < layer->input_count; i++)
        dnn_build_input(builder, node, layer->inputs[i].value);
    for (int i = 0; i < layer->output_count; i++)
        layer->outputs[i] = (dnn_nhwc){dnn_build_unknown(builder, node, layer->name), false};
}

dnn_value *dnn_nhwc_pick(dnn_nhwc_layer *layer, dnn_value *input, int axis, const int64_t *sources,
                         int64_t count)
{
    dnn_builder *builder = layer->builder;
    dnn_node *node = dnn_build_node(builder, "Gather", dnn_nhwc_part(layer, "along"), input);
    dnn_build_input(
        builder, node,
        dnn_build_int64s(builder, dnn_nhwc_part(layer, "sources"), sources, (int)count));
    dnn_build_int(builder, node, "axis", axis);
    return dnn_build_finish(builder, node);
}
