#include "quant/series.h"

#include "quant/samples.h"

enum { MOST_FRAMES = 4096, USUAL_BYTES = 64 << 20 };

bool dnn_series_start(dnn_series *series, const dnn_graph *graph, int fewest, dnn_heap *heap,
                      dnn_error *error)
{
    *series = (dnn_series){.given_count = dnn_given_count(graph)};
    if (graph->state_count == 0)
        return true;
    size_t bytes = 1;
    for (int i = 0; i < dnn_given_count(graph); i++)
        bytes += dnn_value_bytes(graph->inputs[i]);
    series->capacity = (int)dnn_clamp((int64_t)(USUAL_BYTES / bytes), fewest, MOST_FRAMES);
    series->frames = dnn_heap_alloc(heap, series->capacity, sizeof(dnn_frame), error);
    return series->frames != NULL;
}

bool dnn_series_add(dnn_series *series, const dnn_engine *engine, bool resets, dnn_heap *heap,
                    dnn_error *error)
{
    if (series->count == series->capacity)
        return true;
    const dnn_graph *graph = engine->graph;
    dnn_memory_data *given = dnn_heap_alloc(heap, dnn_given_count(graph), sizeof *given, error);
    for (int i = 0; given && i < dnn_given_count(graph); i++) {
        const dnn_value *input = graph->inputs[i];
        size_t count = (size_t)dnn_shape_count(&input->shape);
        void *elements = dnn_heap_alloc(heap, dnn_value_bytes(input), 1, error);
        if (!elements || !dnn_data_read(engine->inputs[i].data, engine->inputs[i].first, count,
                                        input->type, elements, error))
            return false;
        given[i] = dnn_data_borrow(input->type, count, elements);
    }
    series->frames[series->count++] = (dnn_frame){given, resets};
    return given != NULL;
}

void dnn_series_choose_checks(dnn_series *series, int most)
{
    int unfitted = 0;
    for (int i = 0; i < series->count; i++)
        unfitted += !series->frames[i].is_fitted;
    int wanted = dnn_min(unfitted, most);
    for (int i = 0, seen = 0; i < series->count; i++) {
        dnn_frame *frame = &series->frames[i];
        if (frame->is_fitted)
            continue;
        seen++;
        frame->is_checked = seen * wanted / unfitted > series->checked_count;
        series->checked_count += frame->is_checked;
    }
    if (series->count > 0 && series->checked_count == 0) {
        series->frames[series->count - 1].is_checked = true;
        series->checked_count = 1;
    }
}

bool dnn_series_run_next(const dnn_series *series, int *next, dnn_history *history,
                         dnn_engine *engine, dnn_error *error)
{
    const dnn_frame *frame;
    do {
        frame = &series->frames[(*next)++];
        for (int i = 0; i < series->given_count; i++)
            engine->inputs[i] = (dnn_input_binding){&frame->given[i].data, 0};
        if (!dnn_history_bind(history, frame->resets, engine->inputs, error))
            return false;
    } while (!frame->is_checked);
    return dnn_engine_pass(engine, error);
}
