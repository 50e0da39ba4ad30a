#include "run/engine.h"

#include <stdlib.h>
#include <string.h>

#include "backends/compile.h"
#include "backends/cpu/cpu.h"
#include "backends/opencl/opencl.h"
#include "base/threads.h"
#include "graph/metadata.h"
#include "run/footprint.h"

/* What a run touches beside the backend's memory: code, stacks, buffers, a decoded photo. */
enum { RUNNING_BYTES = 3 << 20 };

/* `stored` is the text of the plan to restore, if any. */
static bool lower_and_plan(dnn_engine *engine, dnn_lower_options lowering, const char *stored,
                           dnn_error *error)
{
    dnn_plan_release(&engine->plan);
    dnn_program_release(&engine->program);
    dnn_error quiet = {0}; /* a raw program is another one: planning again is no news */
    bool is_quiet = stored && lowering.raw;
    return dnn_compile(engine->graph, lowering, stored, &engine->program, &engine->plan,
                       is_quiet ? &quiet : error) ||
           (is_quiet && dnn_fail_like(error, &quiet));
}

static bool can_hold_weights(const dnn_engine *engine)
{
    const dnn_run_options *options = &engine->options;
    if (options->max_rss == 0)
        return true;
    uint64_t needed = dnn_cpu_resident_bytes(&engine->program, &engine->plan, options);
    return dnn_rss_bytes() + RUNNING_BYTES + needed <= options->max_rss;
}

/* OpenCL runs only plans for a device. Another stored plan lends its schedule and budget. */
static bool aim_at_device(dnn_plan_options *plan, const char **stored, dnn_error *error)
{
    if (plan->target == DNN_TARGET_DEVICE)
        return true;
    if (*stored) {
        dnn_note(error, "the stored plan is not for `target` device: planning again");
        *plan = (dnn_plan_options){.schedule = plan->schedule, .budget = plan->budget};
        *stored = NULL;
    }
    if (plan->target != DNN_TARGET_HOST)
        return dnn_fail_as(error, DNN_ERROR_OPTIONS,
                           "`backend` opencl runs plans for `target` device only");
    plan->target = DNN_TARGET_DEVICE;
    return true;
}

/* A core's program ends before the floats, so it can serve only where raw results are wanted. */
static bool leave_core(dnn_plan_options *plan, const char **stored, dnn_error *error)
{
    if (!dnn_check_plan_options(plan, error))
        return false;
    const dnn_target *target = dnn_target_for(plan);
    if (!dnn_target_has(target, DNN_CONTIGUOUS_PORTS))
        return true;
    dnn_note(error, "a plan for %s gives raw results only: planning for the host", target->name);
    *plan = (dnn_plan_options){.schedule = plan->schedule, .budget = plan->budget};
    *stored = NULL;
    return true;
}

/* Makes the program and the plan, and decides on the weights. A stored plan serves either mode. */
static bool choose_plan(dnn_engine *engine, dnn_lower_options lowering,
                        const dnn_run_options *options, dnn_error *error)
{
    const char *stored =
        options->plan || lowering.observe ? NULL : dnn_graph_property(engine->graph, DNN_KEY_PLAN);
    if (options->plan)
        lowering.plan = *options->plan;
    if (stored && !dnn_plan_stored_options(stored, &lowering.plan, error))
        return false;
    if (options->backend == DNN_BACKEND_OPENCL && !aim_at_device(&lowering.plan, &stored, error))
        return false;
    if (!lowering.raw && !leave_core(&lowering.plan, &stored, error))
        return false;
    dnn_weight_mode given = lowering.plan.weight_mode;
    bool is_cpu = options->backend == DNN_BACKEND_CPU || options->backend == DNN_BACKEND_REFERENCE;
    bool is_free = is_cpu && given == DNN_WEIGHTS_DEFAULT;
    if (is_free && options->inputs && options->repeat <= 1 &&
        !dnn_expects_one_sample(engine->graph, options->inputs, &engine->may_hold_later, error))
        return false;
    engine->streams_weights = given == DNN_WEIGHTS_STREAM || engine->may_hold_later;
    bool plans_for_mode = is_free && !stored && lowering.plan.target == DNN_TARGET_HOST;
    if (plans_for_mode && !engine->streams_weights)
        lowering.plan.weight_mode = DNN_WEIGHTS_RESIDENT;
    if (!lower_and_plan(engine, lowering, stored, error))
        return false;
    if (!is_cpu || engine->streams_weights || !(is_free || stored) || can_hold_weights(engine))
        return true;
    engine->streams_weights = true;
    lowering.plan.weight_mode = given;
    return !plans_for_mode || lower_and_plan(engine, lowering, stored, error);
}

static bool create_backend(dnn_engine *engine, dnn_error *error)
{
    if (engine->options.backend == DNN_BACKEND_OPENCL)
        engine->backend =
            dnn_opencl_create(&engine->program, &engine->plan, &engine->options, error);
    else
        engine->backend = dnn_cpu_create(&engine->program, &engine->plan, &engine->options,
                                         engine->streams_weights, error);
    return engine->backend != NULL;
}

bool dnn_engine_start(dnn_engine *engine, const dnn_graph *graph, dnn_lower_options lowering,
                      const dnn_run_options *options, dnn_error *error)
{
    dnn_program *program = &engine->program;
    engine->graph = graph;
    engine->options = *options;
    engine->options.plan = NULL; /* the caller's, and needed only here */
    if (!choose_plan(engine, lowering, options, error))
        return false;
    engine->inputs =
        dnn_heap_alloc(&program->heap, program->input_count, sizeof *engine->inputs, error);
    engine->outputs =
        dnn_heap_alloc(&program->heap, program->output_count, sizeof *engine->outputs, error);
    engine->relays = dnn_relays_create(program, &engine->plan, error);
    return engine->inputs && engine->outputs && engine->relays && create_backend(engine, error);
}

bool dnn_engine_expect_more(dnn_engine *engine, dnn_error *error)
{
    bool switches = engine->may_hold_later && can_hold_weights(engine);
    engine->may_hold_later = false;
    if (!switches)
        return true;
    dnn_backend *streaming = engine->backend;
    engine->streams_weights = false;
    if (!create_backend(engine, error)) {
        engine->backend = streaming;
        engine->streams_weights = true;
        return false;
    }
    streaming->destroy(streaming);
    return true;
}

void dnn_engine_release(dnn_engine *engine)
{
    if (engine->backend)
        engine->backend->destroy(engine->backend);
    dnn_relays_close(engine->relays, &engine->program);
    dnn_plan_release(&engine->plan);
    dnn_program_release(&engine->program);
    *engine = (dnn_engine){0};
}

void dnn_engine_expect_samples(dnn_engine *engine, int64_t count, const dnn_inputs *inputs)
{
    uint64_t batches =
        1 + dnn_inputs_known_count(inputs) / (size_t)dnn_max(dnn_given_count(engine->graph), 1);
    engine->expected_passes =
        engine->passes + batches * (uint64_t)count * (uint64_t)dnn_max(engine->options.repeat, 1);
}

bool dnn_engine_pass(dnn_engine *engine, dnn_error *error)
{
    const dnn_program *program = &engine->program;
    double start = dnn_clock_ms();
    bool ok = dnn_relays_enter(engine->relays, program, engine->inputs, engine->outputs, error) &&
              engine->backend->run(engine->backend, engine->inputs, engine->outputs, error);
    if (!dnn_relays_leave(engine->relays, program, engine->outputs, ok, error))
        return false;
    double elapsed = dnn_clock_ms() - start;
    uint64_t pass = engine->passes++;
    engine->min_ms = pass == 0 || elapsed < engine->min_ms ? elapsed : engine->min_ms;
    engine->max_ms = elapsed > engine->max_ms ? elapsed : engine->max_ms;
    uint64_t place = pass < DNN_KEPT_LATENCIES ? pass : dnn_scramble(pass) % engine->passes;
    if (place < DNN_KEPT_LATENCIES)
        engine->latencies[place] = (float)elapsed;
    if (engine->options.on_progress)
        engine->options.on_progress(engine->options.context, engine->passes,
                                    engine->expected_passes);
    return true;
}

static int compare_floats(const void *left, const void *right)
{
    float a = *(const float *)left;
    float b = *(const float *)right;
    return (a > b) - (a < b);
}

dnn_run_stats dnn_engine_stats(const dnn_engine *engine)
{
    float sorted[DNN_KEPT_LATENCIES];
    size_t count = dnn_min_size(engine->passes, DNN_KEPT_LATENCIES);
    memcpy(sorted, engine->latencies, sizeof sorted);
    qsort(sorted, count, sizeof *sorted, compare_floats);
    dnn_run_stats stats = engine->backend->facts;
    stats.passes = engine->passes;
    stats.min_latency_ms = engine->min_ms;
    stats.max_latency_ms = engine->max_ms;
    if (count > 0) {
        double median = (sorted[(count - 1) / 2] + sorted[count / 2]) / 2.0;
        stats.median_latency_ms = fmax(engine->min_ms, fmin(median, engine->max_ms));
    }
    stats.peak_rss_bytes = dnn_peak_rss_bytes();
    return stats;
}
