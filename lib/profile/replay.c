#include "profile/replay.h"

#include "graph/builder.h"
#include "graph/copy.h"

bool dnn_bind_array(dnn_engine *engine, int input, const dnn_value *value, const void *elements,
                    dnn_error *error)
{
    size_t count = (size_t)dnn_shape_count(&value->shape);
    engine->inputs[input].data =
        dnn_data_in_memory(&engine->program.heap, value->type, count, elements, error);
    return engine->inputs[input].data != NULL;
}

typedef struct editor {
    dnn_builder builder;
    const dnn_replay_role *roles;
    dnn_value **stand_ins; /* by the index of the value that each replaces */
    const void **arrays;   /* by the index of an input, old or new */
} editor;

static void take_roles(editor *self, dnn_value *const *values, int count)
{
    dnn_builder *builder = &self->builder;
    for (int i = 0; i < count; i++) {
        dnn_value *value = values[i];
        const dnn_replay_role *role = &self->roles[value->index];
        value->is_output = false;
        if (role->watcher)
            dnn_build_mark_output(builder, value);
        dnn_value *input =
            role->given ? dnn_build_value(builder, dnn_build_name(builder, value->name, "given"))
                        : NULL;
        if (!input)
            continue;
        input->type = DNN_FLOAT32;
        input->shape = value->shape;
        dnn_build_mark_input(builder, input);
        self->stand_ins[value->index] = input;
        self->arrays[input->index] = role->given;
    }
}

static bool edit(editor *self, const dnn_graph *original)
{
    dnn_graph *graph = self->builder.graph;
    graph->output_count = 0;
    take_roles(self, graph->inputs, original->input_count);
    for (int i = 0; i < graph->node_count; i++) {
        dnn_node *node = graph->nodes[i];
        for (int j = 0; j < node->input_count; j++) {
            if (node->inputs[j] && self->stand_ins[node->inputs[j]->index])
                node->inputs[j] = self->stand_ins[node->inputs[j]->index];
        }
        take_roles(self, node->outputs, node->output_count);
    }
    if (self->builder.failed || !dnn_graph_tidy(graph, self->builder.error))
        return false;
    int kept = 0;
    for (int i = 0; i < graph->input_count; i++) {
        if (graph->inputs[i]->reader_count > 0 || graph->inputs[i]->is_output)
            graph->inputs[kept++] = graph->inputs[i];
    }
    graph->input_count = kept;
    return true;
}

bool dnn_replay_start(dnn_replay *replay, const dnn_graph *graph, const dnn_replay_role *roles,
                      void *const *samples, int threads, dnn_error *error)
{
    dnn_graph *copy = &replay->graph;
    if (!dnn_graph_copy(graph, copy, error))
        return false;
    editor self = {{copy, error}, roles};
    size_t count = (size_t)graph->value_count;
    self.stand_ins = dnn_build_alloc(&self.builder, count, sizeof(dnn_value *));
    self.arrays = dnn_build_alloc(&self.builder, 2 * count, sizeof(void *));
    if (!self.stand_ins || !self.arrays || !edit(&self, graph))
        return false;
    if (copy->output_count == 0)
        return true;
    for (int i = 0; i < graph->input_count; i++)
        self.arrays[graph->inputs[i]->index] = samples[i];
    /* Direct sums of whole numbers are exact in floats; Winograd's are not. */
    dnn_plan_options plan = {.schedule = DNN_SCHEDULE_WHOLE_LAYERS, .direct_convolution = true};
    dnn_run_options options = {.plan = &plan, .threads = threads};
    bool ok = dnn_engine_start(&replay->engine, copy, (dnn_lower_options){0}, &options, error);
    for (int i = 0; ok && i < copy->input_count; i++)
        ok = dnn_bind_array(&replay->engine, i, copy->inputs[i],
                            self.arrays[copy->inputs[i]->index], error);
    for (int i = 0; ok && i < copy->output_count; i++)
        replay->engine.outputs[i].sink = roles[copy->outputs[i]->index].watcher;
    return ok;
}

bool dnn_replay_pass(dnn_replay *replay, dnn_error *error)
{
    return !replay->engine.backend || dnn_engine_pass(&replay->engine, error);
}

void dnn_replay_release(dnn_replay *replay)
{
    dnn_engine_release(&replay->engine);
    dnn_graph_release(&replay->graph);
}
