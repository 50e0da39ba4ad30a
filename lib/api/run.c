#include <stdlib.h>

#include "api/model.h"
#include "base/c_locale.h"
#include "base/threads.h"
#include "graph/takers.h"
#include "run/stats.h"
#include "run/stream.h"

struct dnn_runner {
    dnn_engine engine;
    dnn_state state;
    dnn_run_options options;
    double load_ms;
    dnn_whole_photo largest_whole_photo;
    /* The caller's arrays, as the engine sees them. */
    dnn_memory_data *inputs;
    dnn_memory_sink *outputs;
};

dnn_runner *dnn_runner_create(const dnn_model *model, const dnn_run_options *options,
                              dnn_error *error)
{
    DNN_USE_C_LOCALE;
    const dnn_item *first; /* waiting for it is no part of loading */
    if (dnn_given_count(&model->graph) == 0) {
        dnn_model_locate(model, dnn_fail(error, "the model has no inputs"), error);
        return NULL;
    }
    if (options && options->inputs &&
        (!dnn_graph_expect_inputs(&model->graph, options->inputs, error) ||
         !dnn_inputs_peek(options->inputs, 0, &first, error)))
        return NULL;
    double start = dnn_clock_ms();
    const dnn_graph *graph = &model->graph;
    dnn_runner *runner = dnn_alloc(1, sizeof *runner, error);
    if (!runner)
        return NULL;
    runner->options = options ? *options : (dnn_run_options){0};
    runner->inputs = dnn_alloc(graph->input_count, sizeof *runner->inputs, error);
    runner->outputs = dnn_alloc(graph->output_count, sizeof *runner->outputs, error);
    dnn_lower_options lowering = {.observe = runner->options.dump != NULL,
                                  .raw = runner->options.raw,
                                  .observes_integer_ports = true};
    bool ok = runner->inputs && runner->outputs &&
              dnn_engine_start(&runner->engine, graph, lowering, &runner->options, error) &&
              dnn_state_create(&runner->state, &runner->engine, error);
    if (!dnn_model_locate(model, ok, error)) {
        dnn_runner_destroy(runner);
        return NULL;
    }
    runner->options.plan = NULL; /* the caller's, and no longer needed */
    runner->load_ms = model->load_ms + dnn_clock_ms() - start;
    return runner;
}

void dnn_runner_destroy(dnn_runner *runner)
{
    if (!runner)
        return;
    dnn_engine_release(&runner->engine);
    free(runner->inputs);
    free(runner->outputs);
    free(runner);
}

bool dnn_runner_run(dnn_runner *runner, const void *const *inputs, void *const *outputs,
                    dnn_error *error)
{
    dnn_engine *engine = &runner->engine;
    for (int i = 0; i < dnn_given_count(engine->graph); i++) {
        const dnn_port *port = engine->program.inputs[i];
        runner->inputs[i] =
            dnn_data_borrow(port->type, (size_t)dnn_shape_count(&port->shape), inputs[i]);
        engine->inputs[i] = (dnn_input_binding){&runner->inputs[i].data, 0};
    }
    for (int i = 0; i < dnn_result_count(engine->graph); i++) {
        runner->outputs[i] = dnn_sink_to_memory(engine->program.outputs[i]->type, outputs[i]);
        engine->outputs[i] = (dnn_output_binding){&runner->outputs[i].sink, 0};
    }
    return dnn_state_pass(&runner->state, engine, true, error);
}

dnn_shape dnn_runner_output_shape(const dnn_runner *runner, int index)
{
    return dnn_stored_shape(runner->engine.program.outputs[index], &runner->outputs[index].sink);
}

void dnn_runner_reset(dnn_runner *runner)
{
    dnn_state_reset(&runner->state);
}

bool dnn_runner_run_inputs(dnn_runner *runner, dnn_inputs *inputs, dnn_output *output,
                           dnn_error *error)
{
    DNN_USE_C_LOCALE;
    return dnn_run_stream(&runner->engine, &runner->state, inputs, &runner->options, output,
                          &runner->largest_whole_photo, error);
}

bool dnn_runner_figures(const dnn_runner *runner, dnn_plan_figures *figures, dnn_error *error)
{
    return dnn_plan_figures_of(&runner->engine.program, &runner->engine.plan, figures, error);
}

dnn_run_stats dnn_runner_stats(const dnn_runner *runner)
{
    dnn_run_stats stats = dnn_engine_stats(&runner->engine);
    stats.whole_photo_bytes = runner->largest_whole_photo.bytes;
    stats.whole_photo = runner->largest_whole_photo.description;
    stats.load_ms = runner->load_ms;
    stats.state_bytes = runner->state.bytes;
    return stats;
}

bool dnn_run_report(const dnn_run_stats *stats, dnn_output *output, dnn_error *error)
{
    DNN_USE_C_LOCALE;
    return dnn_write_run_stats(stats, output, error);
}
