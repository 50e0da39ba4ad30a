#include "run/engine.h"

#include <stdlib.h>
#include <string.h>

#include "backends/cpu/cpu.h"
#include "backends/opencl/opencl.h"
#include "base/system.h"
#include "base/threads.h"
#include "io/inputs.h"
#include "run/choice.h"
#include "run/footprint.h"

static bool create_backend(dnn_engine *engine, dnn_error *error)
{
    if (engine->options.backend == DNN_BACKEND_OPENCL)
        engine->backend =
            dnn_opencl_create(&engine->program, &engine->plan, &engine->options, error);
    else
        engine->backend = dnn_cpu_create(&engine->program, &engine->plan, &engine->options,
                                         engine->resident_limit, error);
    return engine->backend != NULL;
}

bool dnn_engine_start(dnn_engine *engine, const dnn_graph *graph, dnn_lower_options lowering,
                      const dnn_run_options *options, dnn_error *error)
{
    dnn_program *program = &engine->program;
    engine->graph = graph;
    engine->options = *options;
    engine->options.plan = NULL; /* the caller's, and needed only here */
    if (options->threads <= 0)
        engine->options.threads = dnn_affordable_threads();
    if (!dnn_choose_plan(engine, lowering, options->plan, error))
        return false;
    engine->inputs =
        dnn_heap_alloc(&program->heap, program->input_count, sizeof *engine->inputs, error);
    engine->outputs =
        dnn_heap_alloc(&program->heap, program->output_count, sizeof *engine->outputs, error);
    engine->relays = dnn_relays_create(program, &engine->plan, error);
    return engine->inputs && engine->outputs && engine->relays && create_backend(engine, error);
}

/* The old backend goes first, so that the two never take memory together. */
static bool choose_residents_again(dnn_engine *engine, dnn_error *error)
{
    uint64_t limit;
    if (!dnn_choose_resident_limit(engine, &limit, error))
        return false;
    if (limit == engine->resident_limit)
        return true;
    engine->resident_limit = limit;
    engine->backend->destroy(engine->backend);
    return create_backend(engine, error);
}

bool dnn_engine_expect_more(dnn_engine *engine, dnn_error *error)
{
    bool may_hold = engine->may_hold_later;
    engine->may_hold_later = false;
    engine->may_stream_later |= may_hold;
    return !may_hold || choose_residents_again(engine, error);
}

bool dnn_engine_reserve(dnn_engine *engine, uint64_t bytes, dnn_error *error)
{
    /* The room's margin covers the usual photo. Whole steps keep photos that grow little by little
     * from loading the weights again and again. */
    enum { STEP = 2 << 20 };
    bytes -= bytes % STEP;
    if (bytes <= engine->reserved_bytes)
        return true;
    engine->reserved_bytes = bytes;
    return !engine->may_stream_later || choose_residents_again(engine, error);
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
    if (!engine->backend)
        return dnn_fail(error, "cannot run after failing to load the weights anew");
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
    dnn_run_stats stats = engine->backend ? engine->backend->facts : (dnn_run_stats){0};
    stats.passes = engine->passes;
    stats.min_latency_ms = engine->min_ms;
    stats.max_latency_ms = engine->max_ms;
    if (count > 0) {
        double median = (sorted[(count - 1) / 2] + sorted[count / 2]) / 2.0;
        stats.median_latency_ms = fmax(engine->min_ms, fmin(median, engine->max_ms));
    }
    stats.peak_rss_bytes = dnn_peak_rss_bytes();
    stats.spooled_bytes = dnn_spooled_bytes(engine->graph);
    return stats;
}
