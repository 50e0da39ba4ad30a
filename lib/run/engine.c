#include "run/engine.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/threads.h"
#include "cpu/cpu.h"
#include "graph/metadata.h"

static bool choose_plan(dnn_engine *engine, dnn_lower_options lowering,
                        const dnn_plan_options *options, dnn_error *error)
{
    const char *stored = dnn_graph_property(engine->graph, DNN_KEY_PLAN);
    if (stored && !options && !lowering.observe) {
        dnn_error quiet = {0}; /* a raw program is another one: planning again is no news */
        bool ok = dnn_plan_restore(&engine->program, stored, &engine->plan,
                                   lowering.raw ? &quiet : error);
        return ok || (lowering.raw && dnn_fail(error, "%s", quiet.message));
    }
    return dnn_plan_make(&engine->program, &lowering.plan, &engine->plan, error);
}

bool dnn_engine_start(dnn_engine *engine, const dnn_graph *graph, dnn_lower_options lowering,
                      const dnn_run_options *options, dnn_error *error)
{
    dnn_program *program = &engine->program;
    engine->graph = graph;
    const char *stored = dnn_graph_property(graph, DNN_KEY_PLAN);
    if (options->plan)
        lowering.plan = *options->plan;
    else if (stored && !lowering.observe && !dnn_plan_stored_options(stored, &lowering.plan, error))
        return false;
    if (!dnn_lower(graph, lowering, program, error) ||
        !choose_plan(engine, lowering, options->plan, error))
        return false;
    engine->inputs =
        dnn_pool_alloc(&program->pool, program->input_count, sizeof *engine->inputs, error);
    engine->outputs =
        dnn_pool_alloc(&program->pool, program->output_count, sizeof *engine->outputs, error);
    if (engine->inputs && engine->outputs)
        engine->backend = dnn_cpu_create(program, &engine->plan, options, error);
    return engine->backend != NULL;
}

void dnn_engine_release(dnn_engine *engine)
{
    if (engine->backend)
        engine->backend->destroy(engine->backend);
    dnn_plan_release(&engine->plan);
    dnn_program_release(&engine->program);
    *engine = (dnn_engine){0};
}

bool dnn_engine_pass(dnn_engine *engine, dnn_error *error)
{
    double start = dnn_clock_ms();
    if (!engine->backend->run(engine->backend, engine->inputs, engine->outputs, error))
        return false;
    double elapsed = dnn_clock_ms() - start;
    uint64_t pass = engine->passes++;
    engine->min_ms = pass == 0 || elapsed < engine->min_ms ? elapsed : engine->min_ms;
    engine->max_ms = elapsed > engine->max_ms ? elapsed : engine->max_ms;
    uint64_t place = pass < DNN_KEPT_LATENCIES ? pass : dnn_scramble(pass) % engine->passes;
    if (place < DNN_KEPT_LATENCIES)
        engine->latencies[place] = (float)elapsed;
    return true;
}

static int compare_floats(const void *left, const void *right)
{
    float a = *(const float *)left;
    float b = *(const float *)right;
    return (a > b) - (a < b);
}

/* VmHWM, since ru_maxrss inherits the peak of a large parent. 0 where there is no /proc. */
static uint64_t peak_rss_bytes(void)
{
    static const char key[] = "VmHWM:";
    FILE *status = fopen("/proc/self/status", "re");
    uint64_t kibibytes = 0;
    char line[256];
    while (status && fgets(line, sizeof line, status)) {
        if (strncmp(line, key, sizeof key - 1) == 0)
            kibibytes = strtoull(line + sizeof key - 1, NULL, 10);
    }
    if (status)
        fclose(status);
    return kibibytes * 1024;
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
    stats.peak_rss_bytes = peak_rss_bytes();
    return stats;
}
