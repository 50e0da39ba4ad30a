#include "run/history.h"

#include <stdlib.h>

struct dnn_history {
    dnn_engine engine;
    dnn_state state;
    dnn_memory_data *copies; /* by input */
};

static bool allocate_copies(dnn_history *self, dnn_error *error)
{
    const dnn_graph *graph = self->engine.graph;
    dnn_heap *heap = &self->engine.program.heap;
    self->copies = dnn_heap_alloc(heap, graph->input_count, sizeof *self->copies, error);
    for (int i = 0; self->copies && i < graph->input_count; i++) {
        const dnn_value *input = graph->inputs[i];
        size_t count = (size_t)dnn_shape_count(&input->shape);
        void *elements = dnn_heap_alloc(heap, count, dnn_type_size(input->type), error);
        if (!elements)
            return false;
        self->copies[i] = dnn_data_borrow(input->type, count, elements);
    }
    return self->copies != NULL;
}

dnn_history *dnn_history_create(const dnn_graph *graph, dnn_error *error)
{
    dnn_history *self = dnn_alloc(1, sizeof *self, error);
    dnn_run_options options = {.plan = &(dnn_plan_options){0}, .threads = 1};
    if (self && dnn_engine_start(&self->engine, graph, (dnn_lower_options){0}, &options, error) &&
        dnn_state_create(&self->state, &self->engine, error) && allocate_copies(self, error))
        return self;
    dnn_history_destroy(self);
    return NULL;
}

void dnn_history_destroy(dnn_history *history)
{
    if (history)
        dnn_engine_release(&history->engine);
    free(history);
}

bool dnn_history_bind(dnn_history *history, bool resets, dnn_input_binding *bindings,
                      dnn_error *error)
{
    const dnn_graph *graph = history->engine.graph;
    if (resets)
        dnn_state_reset(&history->state);
    for (int i = 0; i < graph->input_count; i++) {
        const dnn_memory_data *copy = &history->copies[i];
        if (i >= dnn_given_count(graph))
            bindings[i] = (dnn_input_binding){
                dnn_state_value(&history->state, i - dnn_given_count(graph)), 0};
        if (!dnn_data_read(bindings[i].data, bindings[i].first, copy->data.count, copy->data.type,
                           (void *)copy->elements, error))
            return false;
        history->engine.inputs[i] = bindings[i] = (dnn_input_binding){&copy->data, 0};
    }
    return dnn_state_pass(&history->state, &history->engine, true, error);
}

void *dnn_history_copy(const dnn_history *history, int input)
{
    return (void *)history->copies[input].elements;
}
