#include "graph/builder.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "graph/operator.h"

void dnn_build_fail_as(dnn_builder *builder, dnn_error_code code, const char *format, ...)
{
    if (builder->failed)
        return;
    char message[sizeof builder->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    dnn_error_set_as(builder->error, code, "%s", message);
    builder->failed = true;
}

bool dnn_build_check(dnn_builder *builder, bool ok)
{
    builder->failed = builder->failed || !ok;
    return !builder->failed;
}

static void *checked(dnn_builder *builder, void *result)
{
    return dnn_build_check(builder, result != NULL) ? result : NULL;
}

void *dnn_build_alloc(dnn_builder *builder, size_t count, size_t size)
{
    if (builder->failed)
        return NULL;
    return checked(builder, dnn_heap_alloc(&builder->graph->heap, count, size, builder->error));
}

static void *copy_of(dnn_builder *builder, const void *items, size_t count, size_t size)
{
    void *copy = dnn_build_alloc(builder, count, size);
    if (copy && count > 0)
        memcpy(copy, items, count * size);
    return copy;
}

static char *copy_text(dnn_builder *builder, const char *text)
{
    return copy_of(builder, text, strlen(text) + 1, 1);
}

static void *extended(dnn_builder *builder, void *items, int count, size_t size)
{
    if (builder->failed)
        return NULL;
    dnn_heap *heap = &builder->graph->heap;
    return checked(builder, dnn_heap_extend(heap, items, count, size, builder->error));
}

static void push_value(dnn_builder *builder, dnn_value ***list, int *count, dnn_value *value)
{
    dnn_value **longer = extended(builder, *list, *count, sizeof(dnn_value *));
    if (longer) {
        longer[(*count)++] = value;
        *list = longer;
    }
}

const char *dnn_build_name(dnn_builder *builder, const char *base, const char *part)
{
    if (builder->failed)
        return "";
    dnn_heap *heap = &builder->graph->heap;
    const char *name = checked(builder, dnn_heap_printf(heap, builder->error, "%s/%s", base, part));
    return name ? name : "";
}

/* Enters `item` under `name`, or the like of it, and returns the name used. */
static const char *claim_name(dnn_builder *builder, dnn_map *names, const char *name, void *item)
{
    dnn_heap *heap = &builder->graph->heap;
    char *unique = copy_text(builder, name);
    for (size_t suffix = names->count; unique && dnn_map_get(names, unique); suffix++)
        unique = checked(builder, dnn_heap_printf(heap, builder->error, "%s_%zu", name, suffix));
    if (unique)
        dnn_build_check(builder, dnn_map_put(names, heap, unique, item, builder->error));
    return unique ? unique : "";
}

dnn_value *dnn_build_value(dnn_builder *builder, const char *name)
{
    dnn_value *value = dnn_build_alloc(builder, 1, sizeof *value);
    if (!value)
        return NULL;
    value->name = claim_name(builder, &builder->graph->values, name, value);
    value->index = builder->graph->value_count++;
    return checked(builder, value);
}

void dnn_build_rename(dnn_builder *builder, dnn_value *value, const char *name)
{
    dnn_graph *graph = builder->graph;
    if (!builder->failed &&
        dnn_build_check(
            builder, dnn_map_put(&graph->values, &graph->heap, value->name, NULL, builder->error)))
        value->name = claim_name(builder, &graph->values, name, value);
}

void dnn_build_mark_input(dnn_builder *builder, dnn_value *value)
{
    if (builder->failed)
        return;
    value->is_input = true;
    push_value(builder, &builder->graph->inputs, &builder->graph->input_count, value);
}

void dnn_build_mark_output(dnn_builder *builder, dnn_value *value)
{
    if (builder->failed)
        return;
    value->is_output = true;
    push_value(builder, &builder->graph->outputs, &builder->graph->output_count, value);
}

dnn_value *dnn_build_constant(dnn_builder *builder, const char *name, dnn_shape shape,
                              const dnn_data *data)
{
    if (!dnn_build_check(builder, data != NULL) || !data)
        return NULL;
    dnn_value *value = dnn_build_value(builder, name);
    if (value) {
        value->type = data->type;
        value->shape = shape;
        value->constant = data;
    }
    return value;
}

dnn_value *dnn_build_array(dnn_builder *builder, const char *name, dnn_type type, dnn_shape shape,
                           const void *elements)
{
    size_t count = (size_t)dnn_shape_count(&shape);
    const void *copy = copy_of(builder, elements, count, dnn_type_size(type));
    const dnn_data *data =
        dnn_data_in_memory(&builder->graph->heap, type, count, copy, builder->error);
    return dnn_build_constant(builder, name, shape, data);
}

dnn_value *dnn_build_int64s(dnn_builder *builder, const char *name, const int64_t *items, int count)
{
    return dnn_build_array(builder, name, DNN_INT64, (dnn_shape){1, {count}}, items);
}

dnn_value *dnn_build_scalar(dnn_builder *builder, const char *name, float number)
{
    return dnn_build_array(builder, name, DNN_FLOAT32, (dnn_shape){0}, &number);
}

void dnn_build_append(dnn_builder *builder, dnn_node *node)
{
    dnn_graph *graph = builder->graph;
    if (graph->node_count == DNN_MAX_NODES)
        dnn_build_fail(builder, "more than %d nodes, which is the limit", DNN_MAX_NODES);
    dnn_node **nodes = extended(builder, graph->nodes, graph->node_count, sizeof(dnn_node *));
    if (nodes) {
        nodes[graph->node_count++] = node;
        graph->nodes = nodes;
    }
}

dnn_node *dnn_build_node(dnn_builder *builder, const char *kind, const char *name, dnn_value *input)
{
    dnn_node *node = dnn_build_alloc(builder, 1, sizeof *node);
    if (!node)
        return NULL;
    node->op = dnn_operator_named(kind);
    node->kind = node->op ? node->op->name : copy_text(builder, kind);
    node->name = claim_name(builder, &builder->graph->node_names, name, node);
    if (input)
        dnn_build_input(builder, node, input);
    dnn_build_append(builder, node);
    return checked(builder, node);
}

void dnn_build_input(dnn_builder *builder, dnn_node *node, dnn_value *input)
{
    enum { MAX_INPUTS = 1 << 12 }; /* planning a concatenation is quadratic in them */
    if (!builder->failed && node->input_count == MAX_INPUTS)
        dnn_build_fail(builder, "a node has more than %d inputs, which is the limit", MAX_INPUTS);
    if (!builder->failed)
        push_value(builder, &node->inputs, &node->input_count, input);
}

void dnn_build_output(dnn_builder *builder, dnn_node *node, dnn_value *output)
{
    if (builder->failed)
        return;
    output->producer = node;
    push_value(builder, &node->outputs, &node->output_count, output);
}

void dnn_build_attribute(dnn_builder *builder, dnn_node *node, dnn_attribute attribute)
{
    attribute.name = copy_text(builder, attribute.name);
    if (attribute.ints)
        attribute.ints = copy_of(builder, attribute.ints, attribute.count, sizeof(int64_t));
    if (attribute.floats)
        attribute.floats = copy_of(builder, attribute.floats, attribute.count, sizeof(float));
    if (attribute.string)
        attribute.string = copy_text(builder, attribute.string);
    if (builder->failed)
        return;
    dnn_node_drop_attribute(node, attribute.name);
    dnn_attribute *attributes =
        extended(builder, node->attributes, node->attribute_count, sizeof attribute);
    if (attributes) {
        attributes[node->attribute_count++] = attribute;
        node->attributes = attributes;
    }
}

void dnn_build_int(dnn_builder *builder, dnn_node *node, const char *name, int64_t number)
{
    dnn_attribute attribute = {name, DNN_ATTRIBUTE_INT, 1, .ints = &number};
    dnn_build_attribute(builder, node, attribute);
}

void dnn_build_ints(dnn_builder *builder, dnn_node *node, const char *name, const int64_t *items,
                    int count)
{
    dnn_attribute attribute = {name, DNN_ATTRIBUTE_INTS, (size_t)count, .ints = items};
    dnn_build_attribute(builder, node, attribute);
}

void dnn_build_float(dnn_builder *builder, dnn_node *node, const char *name, float number)
{
    dnn_attribute attribute = {name, DNN_ATTRIBUTE_FLOAT, 1, .floats = &number};
    dnn_build_attribute(builder, node, attribute);
}

void dnn_build_string(dnn_builder *builder, dnn_node *node, const char *name, const char *text)
{
    dnn_attribute attribute = {name, DNN_ATTRIBUTE_STRING, .string = text};
    dnn_build_attribute(builder, node, attribute);
}

void dnn_build_window(dnn_builder *builder, dnn_node *node, const dnn_window *window)
{
    const dnn_window_axis *y = &window->y;
    const dnn_window_axis *x = &window->x;
    dnn_build_ints(builder, node, "kernel_shape", (int64_t[]){y->size, x->size}, 2);
    dnn_build_ints(builder, node, "strides", (int64_t[]){y->stride, x->stride}, 2);
    int64_t pads[] = {y->pad_before, x->pad_before, y->pad_after, x->pad_after};
    dnn_build_ints(builder, node, "pads", pads, DNN_COUNT(pads));
    if (y->dilation != 1 || x->dilation != 1)
        dnn_build_ints(builder, node, "dilations", (int64_t[]){y->dilation, x->dilation}, 2);
}

dnn_value *dnn_build_finish(dnn_builder *builder, dnn_node *node)
{
    if (!builder->failed && node->output_count == 0)
        dnn_build_output(builder, node, dnn_build_value(builder, node->name));
    if (builder->failed)
        return NULL;
    bool ok = dnn_node_infer(builder->graph, node, builder->error);
    return dnn_build_check(builder, ok) ? node->outputs[0] : NULL;
}

dnn_value *dnn_build_simple(dnn_builder *builder, const char *kind, const char *name,
                            dnn_value *first, dnn_value *second)
{
    dnn_node *node = dnn_build_node(builder, kind, name, first);
    if (second)
        dnn_build_input(builder, node, second);
    return dnn_build_finish(builder, node);
}

dnn_value *dnn_build_reshape(dnn_builder *builder, const char *name, dnn_value *input,
                             dnn_shape shape)
{
    const char *target_name = dnn_build_name(builder, name, "shape");
    dnn_value *target = dnn_build_int64s(builder, target_name, shape.dims, shape.rank);
    return dnn_build_simple(builder, "Reshape", name, input, target);
}

dnn_value *dnn_build_slice(dnn_builder *builder, const char *name, dnn_value *input, int axis,
                           int64_t start, int64_t end, int64_t step)
{
    const char *const roles[] = {"starts", "ends", "axes", "steps"};
    const int64_t numbers[] = {start, end, axis, step};
    dnn_node *node = dnn_build_node(builder, "Slice", name, input);
    for (int i = 0; i < DNN_COUNT(roles); i++) {
        const char *role = dnn_build_name(builder, name, roles[i]);
        dnn_build_input(builder, node, dnn_build_int64s(builder, role, &numbers[i], 1));
    }
    return dnn_build_finish(builder, node);
}
