#include "api/model.h"
#include "api/trial.h"
#include "base/c_locale.h"
#include "export/pipecnn/pipecnn.h"
#include "graph/metadata.h"
#include "lower/lowering.h"
#include "report/table.h"
#include "run/feed.h"

static bool is_emitted(dnn_target_kind target)
{
    return target >= DNN_TARGET_GENERIC;
}

/* Clears `*stored` unless that plan is for the chosen core. */
static bool choose_options(const dnn_emit_options *options, const char **stored,
                           dnn_plan_options *chosen, dnn_error *error)
{
    dnn_plan_options recorded = {0};
    if (*stored && !dnn_plan_stored_options(*stored, &recorded, error))
        return false;
    *chosen = options->plan
                  ? *options->plan
                  : (dnn_plan_options){.schedule = recorded.schedule, .budget = recorded.budget};
    if (options->cpu != DNN_TARGET_HOST)
        chosen->target = options->cpu;
    if (chosen->target == DNN_TARGET_HOST)
        chosen->target = is_emitted(recorded.target) ? recorded.target : DNN_TARGET_GENERIC;
    if (options->plan || chosen->target != recorded.target)
        *stored = NULL;
    return is_emitted(chosen->target) || dnn_fail(error, "no C is emitted for --target device");
}

static void note_what_is_left_out(const dnn_graph *graph, const dnn_program *program,
                                  dnn_error *error)
{
    bool has_float_ends = false;
    for (int i = 0; i < program->input_count; i++)
        has_float_ends |= program->inputs[i]->format.scale > 0;
    for (int i = 0; i < graph->output_count; i++)
        has_float_ends |= dnn_type_is_float(graph->outputs[i]->type);
    if (has_float_ends)
        dnn_note(error, "the conversions from and to floats are left out: the header has each "
                        "input's and output's scale and zero point");
    for (int i = 0; i < graph->node_count; i++) {
        if (dnn_is_trailing_softmax(graph->nodes[i]))
            dnn_note(error, "the trailing softmax '%s' is left out: the output is what enters it",
                     graph->nodes[i]->name);
    }
}

static bool lower_and_plan(const dnn_graph *graph, const dnn_emit_options *options,
                           dnn_program *program, dnn_plan *plan, dnn_error *error)
{
    const char *stored = dnn_graph_property(graph, DNN_KEY_PLAN);
    dnn_lower_options lowering = {0};
    return choose_options(options, &stored, &lowering.plan, error) &&
           dnn_lower(graph, lowering, program, error) && dnn_check_emittable(program, error) &&
           (stored ? dnn_plan_restore(program, stored, plan, error)
                   : dnn_plan_make(program, &lowering.plan, plan, error));
}

bool dnn_model_emit(const dnn_model *model, const dnn_emit_options *options, const char *folder,
                    dnn_emit_figures *figures, dnn_error *error)
{
    DNN_USE_C_LOCALE;
    const dnn_graph *graph = &model->graph;
    dnn_emit_options given = options ? *options : (dnn_emit_options){0};
    dnn_program program = {0};
    dnn_plan plan = {0};
    dnn_trial trial;
    dnn_c_job job = {&program, &plan, folder, given.name ? given.name : "net",
                     given.has_self_test ? &trial : NULL};
    *figures = (dnn_emit_figures){0};
    if (!dnn_check_emitted_name(job.name, error))
        return false;
    bool ok = lower_and_plan(graph, &given, &program, &plan, error) &&
              dnn_plan_figures_of(&program, &plan, &figures->plan, error);
    if (dnn_model_locate(model, ok, error) && figures->plan.excess_bytes == 0) {
        ok = (!job.trial || dnn_run_trial(graph, &program, &plan, given.inputs, &trial, error)) &&
             dnn_emit_c(&job, &figures->constant_bytes, error);
        if (ok)
            note_what_is_left_out(graph, &program, error);
    }
    dnn_plan_release(&plan);
    dnn_program_release(&program);
    return ok;
}

static const float *read_first_sample(const dnn_graph *graph, dnn_inputs *inputs, dnn_heap *heap,
                                      dnn_error *error)
{
    size_t count = (size_t)dnn_shape_count(&graph->inputs[0]->shape);
    float *sample = dnn_heap_alloc(heap, count, sizeof *sample, error);
    dnn_feed feed = {0};
    dnn_input_binding binding;
    bool ok = sample && dnn_feed_start(&feed, graph, inputs, error) &&
              dnn_feed_next_batch(&feed, error) && dnn_feed_bind(&feed, 0, &binding, error) &&
              dnn_data_read(binding.data, binding.first, count, DNN_FLOAT32, sample, error);
    dnn_feed_release(&feed);
    return ok ? sample : NULL;
}

bool dnn_model_emit_pipecnn(const dnn_model *model, const dnn_pipecnn_options *options,
                            const char *folder, dnn_error *error)
{
    DNN_USE_C_LOCALE;
    const dnn_graph *graph = &model->graph;
    dnn_pipecnn_options given = options ? *options : (dnn_pipecnn_options){0};
    dnn_heap heap = {0};
    dnn_pipecnn_network network;
    const float *sample = NULL;
    bool ok = dnn_pipecnn_check(graph, error) && dnn_pipecnn_read(graph, &heap, &network, error);
    if (dnn_model_locate(model, ok, error) && given.inputs) {
        sample = read_first_sample(graph, given.inputs, &heap, error);
        ok = sample != NULL;
    }
    ok = ok && dnn_emit_pipecnn(&network, sample,
                                given.channel_multiple > 0 ? given.channel_multiple : 16, folder,
                                &heap, error);
    if (ok && !sample)
        dnn_note(error, "no input was given, so image.dat holds noise");
    dnn_heap_release(&heap);
    return ok;
}

bool dnn_emit_report(const dnn_emit_figures *figures, bool as_json, dnn_output *output,
                     dnn_error *error)
{
    DNN_USE_C_LOCALE;
    const dnn_plan_figures *plan = &figures->plan;
    uint64_t ram_bytes = plan->arena_bytes + plan->scratch_bytes;
    json_t *row =
        json_pack("{sIsIsIsIsIsI}", "ram_bytes", (json_int_t)ram_bytes, "arena_bytes",
                  (json_int_t)plan->arena_bytes, "scratch_bytes", (json_int_t)plan->scratch_bytes,
                  "flash_data_bytes", (json_int_t)figures->constant_bytes, "weight_bytes",
                  (json_int_t)plan->weight_bytes, "macs", (json_int_t)plan->macs);
    if (as_json)
        return dnn_json_write(row, output, error);
    dnn_table table = {0};
    dnn_table_add(&table, row);
    bool ok = dnn_table_write(&table, false, output, error);
    dnn_table_release(&table);
    return ok;
}
