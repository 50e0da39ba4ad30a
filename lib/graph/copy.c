#include "graph/copy.h"

#include <string.h>

typedef struct copier {
    dnn_graph *graph;
    dnn_value *values; /* by index; without a name until copied */
    dnn_error *error;
    bool failed;
} copier;

/* With the capacity that dnn_heap_extend expects. */
static void *copy_list(copier *self, const void *items, int count, size_t size)
{
    size_t capacity = 1;
    while (capacity < (size_t)count)
        capacity *= 2;
    void *list = dnn_heap_alloc(&self->graph->heap, capacity, size, self->error);
    self->failed = self->failed || !list;
    if (list && count > 0)
        memcpy(list, items, count * size);
    return list;
}

static dnn_value **copy_values(copier *self, dnn_value *const *originals, int count)
{
    dnn_graph *graph = self->graph;
    dnn_value **list = copy_list(self, originals, count, sizeof(dnn_value *));
    for (int i = 0; list && i < count; i++) {
        if (!originals[i])
            continue;
        list[i] = &self->values[originals[i]->index];
        if (list[i]->name)
            continue;
        *list[i] = *originals[i];
        list[i]->producer = NULL;
        if (!dnn_map_put(&graph->values, &graph->heap, list[i]->name, list[i], self->error))
            self->failed = true;
    }
    return list;
}

static dnn_node *copy_node(copier *self, const dnn_node *original)
{
    dnn_graph *graph = self->graph;
    dnn_node *node = copy_list(self, original, 1, sizeof *node);
    if (!node)
        return NULL;
    node->inputs = copy_values(self, original->inputs, node->input_count);
    node->outputs = copy_values(self, original->outputs, node->output_count);
    node->attributes =
        copy_list(self, original->attributes, node->attribute_count, sizeof(dnn_attribute));
    for (int i = 0; !self->failed && i < node->output_count; i++)
        node->outputs[i]->producer = node;
    if (!dnn_map_put(&graph->node_names, &graph->heap, node->name, node, self->error))
        self->failed = true;
    return node;
}

bool dnn_graph_copy(const dnn_graph *original, dnn_graph *copy, dnn_error *error)
{
    *copy = (dnn_graph){
        .node_count = original->node_count,
        .input_count = original->input_count,
        .output_count = original->output_count,
        .property_count = original->property_count,
        .value_count = original->value_count,
    };
    copier self = {copy, dnn_heap_alloc(&copy->heap, copy->value_count, sizeof(dnn_value), error),
                   error, false};
    if (!self.values)
        return false;
    copy->properties =
        copy_list(&self, original->properties, copy->property_count, sizeof(dnn_property));
    copy->inputs = copy_values(&self, original->inputs, copy->input_count);
    copy->outputs = copy_values(&self, original->outputs, copy->output_count);
    copy->nodes = copy_list(&self, original->nodes, copy->node_count, sizeof(dnn_node *));
    for (int i = 0; !self.failed && i < copy->node_count; i++)
        copy->nodes[i] = copy_node(&self, original->nodes[i]);
    for (int i = 0; !self.failed && i < copy->value_count; i++) {
        if (self.values[i].last_reader)
            self.values[i].last_reader = copy->nodes[self.values[i].last_reader->index];
    }
    return !self.failed;
}
