#include <stdlib.h>
#include <string.h>

#include "base/threads.h"
#include "profile/study.h"

/* After one pass to warm up, passes go on for this long; each operation's best time counts. */
enum { LEAST_PASSES = 3, MOST_PASSES = 200, ENOUGH_MS = 250 };

static dnn_layer_cost *cost_of(const dnn_study *study, const dnn_op *op)
{
    bool is_port = op->family == &dnn_load_family || op->family == &dnn_store_family;
    const dnn_node *node = is_port ? NULL : dnn_map_get(&study->graph->node_names, op->name);
    const dnn_value *value =
        node ? node->outputs[0]
             : dnn_map_get(&study->graph->values, is_port ? dnn_port_of(op)->name : op->name);
    dnn_profile_entry *entry = value ? dnn_entry_near(study->profile, value) : NULL;
    return entry ? &entry->cost : NULL;
}

bool dnn_study_costs(dnn_study *study, dnn_error *error)
{
    dnn_engine *engine = &study->timed;
    const dnn_program *program = &engine->program;
    bool ok = dnn_engine_start(engine, study->graph, (dnn_lower_options){0}, &study->run, error);
    for (int i = 0; ok && i < study->graph->input_count; i++)
        ok = dnn_bind_array(engine, i, study->graph->inputs[i], study->samples[i], error);
    size_t *live_bytes = ok ? dnn_plan_live_bytes(program, &engine->plan, error) : NULL;
    if (!live_bytes)
        return false;
    for (int i = 0; i < study->subject_count; i++)
        study->subjects[i].entry->cost = (dnn_layer_cost){0};
    for (int i = 0; i < program->op_count; i++) {
        dnn_layer_cost *cost = cost_of(study, program->ops[i]);
        if (cost) {
            cost->macs += dnn_op_macs(program->ops[i]);
            cost->weight_bytes += dnn_op_weight_bytes(program->ops[i]);
        }
    }
    for (int i = 0; i < engine->plan.step_count; i++) {
        dnn_layer_cost *cost = cost_of(study, program->ops[engine->plan.steps[i].op]);
        if (cost)
            cost->live_bytes = dnn_max_size(cost->live_bytes, live_bytes[i]);
    }
    free(live_bytes);
    study->profile->has_costs = true;
    return true;
}

bool dnn_time_sample(dnn_study *study, dnn_error *error)
{
    dnn_engine *engine = &study->timed;
    int count = engine->program.op_count;
    double *times = dnn_heap_alloc(&study->heap, count, sizeof *times, error);
    double *best = dnn_heap_alloc(&study->heap, count, sizeof *best, error);
    if (!times || !best || !dnn_engine_pass(engine, error))
        return false;
    engine->backend->op_ms = times;
    double end = dnn_clock_ms() + ENOUGH_MS;
    for (int pass = 0; pass < LEAST_PASSES || (pass < MOST_PASSES && dnn_clock_ms() < end);
         pass++) {
        memset(times, 0, count * sizeof *times);
        if (!dnn_engine_pass(engine, error))
            return false;
        for (int i = 0; i < count; i++)
            best[i] = pass == 0 ? times[i] : fmin(best[i], times[i]);
    }
    for (int i = 0; i < count; i++) {
        dnn_layer_cost *cost = cost_of(study, engine->program.ops[i]);
        if (cost)
            cost->ms += best[i];
    }
    dnn_engine_release(engine);
    return true;
}
