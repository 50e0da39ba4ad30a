#include "graph/composite/composite.h"

#include "graph/operator.h"

bool dnn_node_is_composite(const dnn_node *node)
{
    return node->op->recipe && node->inputs[0]->shape.rank >= node->op->recipe_from_rank;
}

bool dnn_infer_composite(const dnn_node *node, dnn_error *error)
{
    dnn_graph trial = {0};
    dnn_builder builder = {.graph = &trial, .error = error};
    dnn_recipe recipe = {.builder = &builder, .node = node};
    node->op->recipe(&recipe);
    for (int i = 0; i < node->output_count && !builder.failed; i++) {
        node->outputs[i]->type = recipe.results[i]->type;
        node->outputs[i]->shape = recipe.results[i]->shape;
    }
    dnn_graph_release(&trial);
    return !builder.failed;
}

/* The node becomes the last of its parts, so that the layer and its result keep their names. */
static void expand(dnn_builder *builder, dnn_node *node)
{
    dnn_recipe recipe = {.builder = builder, .node = node};
    node->op->recipe(&recipe);
    for (int i = 1; i < node->output_count; i++)
        dnn_build_output(builder, dnn_recipe_start(&recipe, "Identity", recipe.results[i]),
                         node->outputs[i]);
    const dnn_node *last = builder->failed ? NULL : recipe.results[0]->producer;
    if (recipe.results[0] == node->inputs[0])
        last = dnn_recipe_start(&recipe, "Identity", node->inputs[0]);
    if (builder->failed || !last)
        return;
    node->kind = last->kind;
    node->op = last->op;
    node->inputs = last->inputs;
    node->input_count = last->input_count;
    node->attributes = last->attributes;
    node->attribute_count = last->attribute_count;
    node->output_count = 1;
}

bool dnn_expand_composites(dnn_graph *graph, dnn_error *error)
{
    dnn_builder builder = {.graph = graph, .error = error};
    int count = graph->node_count;
    bool has_changed = false;
    for (int i = 0; i < count && !builder.failed; i++) {
        if (dnn_node_is_composite(graph->nodes[i])) {
            expand(&builder, graph->nodes[i]);
            has_changed = true;
        }
    }
    return !has_changed ||
           (!builder.failed && dnn_graph_tidy(graph, error) && dnn_graph_infer(graph, error));
}

bool dnn_recipe_need_sizes(dnn_recipe *self, int first_axis)
{
    for (int i = 0; i < self->node->input_count; i++) {
        const dnn_value *input = self->node->inputs[i];
        for (int axis = first_axis; input && axis < input->shape.rank; axis++) {
            if (input->shape.dims[axis] == DNN_OPEN)
                dnn_build_fail_as(self->builder, DNN_ERROR_OPEN_SHAPE, "'%s' has the open shape %s",
                                  input->name, dnn_shape_format(&input->shape).text);
        }
        if (input && dnn_shape_count(&input->shape) == 0)
            dnn_build_fail(self->builder, "'%s' is empty, which is not supported", input->name);
    }
    return !self->builder->failed;
}

static const char *part_name(dnn_recipe *self, const char *part)
{
    return dnn_build_name(self->builder, self->node->name, part);
}

dnn_node *dnn_recipe_start(dnn_recipe *self, const char *kind, dnn_value *input)
{
    return dnn_build_node(self->builder, kind, part_name(self, kind), input);
}

dnn_value *dnn_recipe_step(dnn_recipe *self, const char *kind, dnn_value *first, dnn_value *second)
{
    return dnn_build_simple(self->builder, kind, part_name(self, kind), first, second);
}

dnn_value *dnn_recipe_number(dnn_recipe *self, float number)
{
    return dnn_build_scalar(self->builder, part_name(self, "number"), number);
}

dnn_value *dnn_recipe_integers(dnn_recipe *self, dnn_shape shape, const int64_t *items)
{
    return dnn_build_array(self->builder, part_name(self, "integers"), DNN_INT64, shape, items);
}

dnn_value *dnn_recipe_reshape(dnn_recipe *self, dnn_value *input, dnn_shape shape)
{
    if (self->builder->failed)
        return NULL;
    if (dnn_shape_equal(&input->shape, &shape))
        return input;
    return dnn_build_reshape(self->builder, part_name(self, "Reshape"), input, shape);
}

dnn_value *dnn_recipe_transpose(dnn_recipe *self, dnn_value *input, dnn_order order)
{
    if (self->builder->failed)
        return NULL;
    int64_t axes[DNN_MAX_RANK];
    bool moves = false;
    for (int i = 0; i < input->shape.rank; i++) {
        axes[i] = order.axes[i];
        moves |= axes[i] != i;
    }
    if (!moves)
        return input;
    dnn_node *node = dnn_recipe_start(self, "Transpose", input);
    dnn_build_ints(self->builder, node, "perm", axes, input->shape.rank);
    return dnn_build_finish(self->builder, node);
}

dnn_value *dnn_recipe_reduce(dnn_recipe *self, const char *kind, dnn_value *input, int first_axis)
{
    if (self->builder->failed)
        return NULL;
    int64_t axes[DNN_MAX_RANK];
    int count = 0;
    for (int axis = first_axis; axis < input->shape.rank; axis++)
        axes[count++] = axis;
    if (count == 0)
        return input;
    return dnn_recipe_step(self, kind, input,
                           dnn_recipe_integers(self, (dnn_shape){1, {count}}, axes));
}
