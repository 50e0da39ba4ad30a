#include "run/state.h"

#include "graph/state.h"

typedef struct dnn_state_part {
    double start;
    void *now, *next; /* one and the same, unless a pass may write before it has read all */
    dnn_memory_data data;
    dnn_memory_sink sink;
} part;

static bool create_part(dnn_state *state, dnn_engine *engine, int index, dnn_error *error)
{
    const dnn_value *input = engine->graph->inputs[dnn_given_count(engine->graph) + index];
    dnn_heap *heap = &engine->program.heap;
    size_t count = (size_t)dnn_shape_count(&input->shape);
    size_t size = dnn_type_size(input->type);
    part *self = &state->parts[index];
    self->now = self->next = dnn_heap_alloc(heap, count, size, error);
    if (engine->plan.options.stream_rows)
        self->next = dnn_heap_alloc(heap, count, size, error);
    self->data = dnn_data_borrow(input->type, count, self->now);
    state->bytes += count * size;
    return self->now && self->next && dnn_state_start(engine->graph, index, &self->start, error);
}

bool dnn_state_create(dnn_state *state, dnn_engine *engine, dnn_error *error)
{
    int count = engine->graph->state_count;
    *state = (dnn_state){dnn_heap_alloc(&engine->program.heap, count, sizeof(part), error), count};
    bool ok = state->parts != NULL;
    for (int i = 0; ok && i < count; i++)
        ok = create_part(state, engine, i, error);
    if (ok)
        dnn_state_reset(state);
    return ok;
}

void dnn_state_reset(dnn_state *state)
{
    for (part *at = state->parts; at < state->parts + state->count; at++) {
        for (size_t i = 0; i < at->data.data.count; i++)
            dnn_element_set_real(at->data.data.type, at->now, i, at->start);
    }
}

const dnn_data *dnn_state_value(const dnn_state *state, int index)
{
    return &state->parts[index].data.data;
}

bool dnn_state_pass(dnn_state *state, dnn_engine *engine, bool advances, dnn_error *error)
{
    dnn_input_binding *inputs = engine->inputs + dnn_given_count(engine->graph);
    dnn_output_binding *outputs = engine->outputs + dnn_result_count(engine->graph);
    for (int i = 0; i < state->count; i++) {
        part *self = &state->parts[i];
        self->sink = dnn_sink_to_memory(self->data.data.type, self->next);
        inputs[i] = (dnn_input_binding){&self->data.data, 0};
        outputs[i] = (dnn_output_binding){advances ? &self->sink.sink : NULL, 0};
    }
    if (!dnn_engine_pass(engine, error))
        return false;
    for (int i = 0; advances && i < state->count; i++) {
        part *self = &state->parts[i];
        void *spare = self->now;
        self->data.elements = self->now = self->next;
        self->next = spare;
    }
    return true;
}
