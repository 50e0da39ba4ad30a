/* From a graph to C for a microcontroller: the choice of a plan, and the self-test. */
#include <inttypes.h>

#include "backends/compile.h"
#include "decode/interpret.h"
#include "export/detector.h"
#include "export/export.h"
#include "export/floats.h"
#include "export/photo_inputs.h"
#include "export/trial.h"
#include "graph/gains.h"
#include "graph/metadata.h"
#include "graph/state.h"
#include "lower/lowering.h"

static bool is_emitted(dnn_target_kind target)
{
    return dnn_target_at(target) && dnn_target_at(target)->backend == DNN_RUNS_AS_C;
}

/* Clears `*stored` unless that plan is for the chosen core. */
static bool choose_options(const dnn_emit_options *options, const char **stored,
                           dnn_plan_options *chosen, dnn_error *error)
{
    dnn_plan_options recorded = {0};
    if (*stored && !dnn_plan_stored_options(*stored, &recorded, error))
        return false;
    *chosen = options->plan ? *options->plan : dnn_portable_plan_options(&recorded);
    /* It changes the interface, so a plan for another kind of machine does not lend it. */
    if (!options->plan && is_emitted(recorded.target))
        chosen->stream_rows = recorded.stream_rows;
    if ((recorded.budget || recorded.memory_count) && !chosen->budget && !chosen->memory_count)
        dnn_note(error, "the plan options replace all those of the stored plan, so its `budget` or "
                        "`memory` no longer holds");
    if (options->cpu != DNN_TARGET_HOST)
        chosen->target = options->cpu;
    if (chosen->target == DNN_TARGET_HOST)
        chosen->target = is_emitted(recorded.target) ? recorded.target : DNN_TARGET_GENERIC;
    if (options->plan || chosen->target != recorded.target)
        *stored = NULL;
    return is_emitted(chosen->target) ||
           dnn_fail(error, "no C is emitted for `target` device, which is for OpenCL: leave it "
                           "out, and give `cpu`");
}

static void note_what_is_left_out(const dnn_graph *graph, const dnn_program *program,
                                  dnn_error *error)
{
    bool has_float_ends = false;
    for (int i = 0; i < dnn_given_count(graph); i++)
        has_float_ends |= program->inputs[i]->format.scale > 0;
    for (int i = 0; i < dnn_result_count(graph); i++)
        has_float_ends |=
            dnn_type_is_float(graph->outputs[i]->type) && program->outputs[i]->meaning.scale > 0;
    if (has_float_ends)
        dnn_note(error, "the conversions from and to floats are left out: the header has each "
                        "input's and output's scale and zero point");
    if (dnn_has_port_in_strips(program, &dnn_load_family))
        dnn_note(error,
                 "the input is read in strips of columns, so the firmware must be able to give "
                 "each row again: without `recompute`, each is read once");
    for (int i = 0; i < graph->node_count; i++) {
        if (dnn_is_trailing_softmax(graph->nodes[i]))
            dnn_note(error, "the trailing softmax '%s' is left out: the output is what enters it",
                     graph->nodes[i]->name);
    }
}

static void note_untimed_layers(const dnn_target *target, const dnn_emit_figures *figures,
                                dnn_error *error)
{
    if (dnn_target_has(target, DNN_HAS_TIMING_TABLE) && figures->untimed_layers > 0 &&
        figures->estimated_cycles > 0)
        dnn_note(
            error,
            "there is no estimate of the cycles of %d of the %d layers; the others take %" PRIu64,
            figures->untimed_layers, figures->layer_count, figures->estimated_cycles);
}

static bool lower_and_plan(const dnn_graph *graph, const dnn_emit_options *options,
                           dnn_plan_options *chosen, dnn_program *program, dnn_plan *plan,
                           dnn_error *error)
{
    const char *stored = dnn_graph_property(graph, DNN_KEY_PLAN);
    return choose_options(options, &stored, chosen, error) &&
           dnn_compile(graph, (dnn_lower_options){.plan = *chosen}, stored, program, plan, error) &&
           (!options->integer_only || dnn_check_integers_only(program, error));
}

/* A dump takes the gains of equalisation out of floats, which then are not the firmware's. */
static bool hide_floats_with_gains(const dnn_graph *graph, dnn_program *program, dnn_error *error)
{
    const dnn_gains *gains = dnn_metadata_gains(graph, &program->heap, error);
    for (int i = 0; gains && i < program->shown_count; i++) {
        dnn_shown_tensor *shown = &program->shown[i];
        const dnn_value *value = dnn_map_get(&graph->values, shown->name);
        if (value && gains[value->index].factors && shown->format.scale == 0)
            shown->tensor = NULL;
    }
    return gains != NULL;
}

/* The firmware takes an output in its tensor's order, where a store would transpose it. */
static void leave_outputs_transposed(dnn_program *program)
{
    for (int i = 0; i < program->op_count; i++) {
        const dnn_op *op = dnn_public_port_at(program, i);
        if (!op || op->family != &dnn_store_family || !dnn_port_of(op)->is_planar)
            continue;
        dnn_port *port = dnn_port_of(op);
        dnn_layout plain = dnn_layout_plain(&port->shape);
        port->shape = dnn_layout_transposed(&plain, dnn_order_image(port->shape.rank)).shape;
        port->is_planar = false;
        port->has_moved_channels = true;
    }
}

/* Labels that do not match a list of scores would name the wrong class, so they are left out. */
static bool choose_labels(const dnn_graph *graph, const char **labels, dnn_error *error)
{
    *labels = dnn_graph_property(graph, DNN_KEY_LABELS);
    const dnn_value *output = graph->outputs[0];
    int64_t count = dnn_shape_count(&output->shape);
    if (!*labels || count == 1 || output->type == DNN_INT32 || output->type == DNN_INT64)
        return true;
    dnn_error cause = {0};
    dnn_decode_options defaults = {0};
    dnn_interpreter interpreter;
    if (dnn_interpreter_start(&interpreter, graph, &defaults, &cause)) {
        interpreter.question.results[0].shape = output->shape;
        dnn_answer answer = {.labels = interpreter.labels};
        if (dnn_expected_answer(&interpreter) == DNN_ANSWER_CLASSES &&
            !dnn_set_class_count(&answer, count, &cause)) {
            dnn_note(error, "the labels are left out: %s", cause.message);
            *labels = NULL;
        }
    }
    dnn_interpreter_release(&interpreter);
    return cause.code != DNN_ERROR_OUT_OF_MEMORY || dnn_fail_like(error, &cause);
}

/* Adds what the graph knows and the program does not. */
static bool complete_job(const dnn_graph *graph, const dnn_emit_options *options,
                         dnn_program *program, dnn_c_job *job, dnn_error *error)
{
    double *starts = dnn_heap_alloc(&program->heap, graph->state_count, sizeof *starts, error);
    bool ok = starts && hide_floats_with_gains(graph, program, error);
    for (int i = 0; ok && i < graph->state_count; i++)
        ok = dnn_state_start(graph, i, &starts[i], error);
    job->state_starts = starts;
    ok = ok && choose_labels(graph, &job->labels, error);
    job->photos = ok ? dnn_find_photo_inputs(graph, program, error) : NULL;
    if (!job->photos || !dnn_describe_detector(graph, program, &job->detector, &job->labels, error))
        return false;
    leave_outputs_transposed(program);
    if (job->detector.scan && options->integer_only) {
        dnn_note(error, "no C is written for the detector's boxes: it would need floats");
        job->detector.scan = NULL;
    }
    return true;
}

bool dnn_export_firmware(const dnn_graph *graph, const dnn_emit_options *options,
                         const char *folder, dnn_emit_figures *figures, dnn_error *error)
{
    dnn_program program = {0};
    dnn_plan plan = {0};
    dnn_trial trial;
    dnn_c_job job = {
        .program = &program,
        .plan = &plan,
        .folder = folder,
        .name = options->name ? options->name : "net",
        .trial = options->has_self_test ? &trial : NULL,
    };
    *figures = (dnn_emit_figures){0};
    if (!dnn_check_emitted_name(job.name, error))
        return false;
    bool ok = lower_and_plan(graph, options, &figures->plan_options, &program, &plan, error) &&
              dnn_plan_figures_of(&program, &plan, &figures->plan, error);
    if (dnn_export_locate(graph, ok, error) && figures->plan.excess_bytes == 0) {
        ok = complete_job(graph, options, &program, &job, error) &&
             (!job.trial || dnn_run_trial(graph, &program, &plan, options->inputs, job.state_starts,
                                          &trial, error)) &&
             dnn_emit_c(&job, options, figures, error);
        if (ok && figures->excess_flash_bytes == 0) {
            note_what_is_left_out(graph, &program, error);
            dnn_note_float_layers(&program, error);
            note_untimed_layers(program.target, figures, error);
        }
    }
    dnn_plan_release(&plan);
    dnn_program_release(&program);
    return ok;
}

bool dnn_count_firmware_cycles(const dnn_graph *graph, dnn_program *program, const dnn_plan *plan,
                               uint64_t *cycles, dnn_error *error)
{
    dnn_emit_options options = {0};
    dnn_emit_figures figures = {0};
    dnn_c_job job = {.program = program, .plan = plan, .name = "net"};
    dnn_error quiet = {0}; /* the notes are about files */
    bool ok = dnn_plan_figures_of(program, plan, &figures.plan, &quiet) &&
              complete_job(graph, &options, program, &job, &quiet) &&
              dnn_emit_c(&job, &options, &figures, &quiet);
    *cycles = figures.untimed_layers == 0 ? figures.estimated_cycles : 0;
    return ok || dnn_fail_like(error, &quiet);
}
