/* A plan has the tallest bands that fit under its peak, which a whole input often sets. With
 * several memories, inputs and outputs can wait in a slow one. So the bands are chosen again as if
 * those were streamed, to fit the fastest memory. */
#include <stdlib.h>

#include "plan/groups.h"
#include "plan/memories.h"

enum { PRECISION = 16 };

/* What steps may cost for each byte that they could keep out of a slow memory. */
enum { SLOW_BYTE_COST = 2 };

static bool list_streamed_steps(const dnn_program *program, size_t room, dnn_plan *plan,
                                dnn_error *error)
{
    dnn_plan_options streamed = plan->options;
    streamed.stream_rows = true;
    dnn_flow flow;
    dnn_grouper *grouper =
        dnn_flow_make(program, &streamed, &flow, error) ? dnn_grouper_create(&flow, error) : NULL;
    bool ok = grouper != NULL;
    if (ok) {
        dnn_demands limits = {room - room / PRECISION, SIZE_MAX, 0}; /* placement wastes a little */
        for (const dnn_stage *at = flow.stages; at < flow.stages + flow.stage_count; at++)
            limits.overhead += SLOW_BYTE_COST * at->row_load * (uint64_t)at->rows;
        dnn_demands found;
        if (!dnn_find_fastest(grouper, limits, &found)) {
            limits.peak_bytes = SIZE_MAX;
            dnn_find_smallest(grouper, &limits, PRECISION, &found);
        }
        ok = dnn_list_steps(grouper, plan, error);
    }
    dnn_flow_release(&flow);
    return ok;
}

static dnn_step whole_step(const dnn_program *program, int op)
{
    return (dnn_step){op, {0, dnn_op_rows(program->ops[op])}};
}

/* The program starts with its loads and ends with its stores, and so will the plan. */
static bool make_ports_whole(const dnn_program *program, dnn_plan *plan, dnn_error *error)
{
    dnn_step *steps = dnn_alloc(plan->step_count, sizeof *steps, error);
    if (!steps)
        return false;
    int count = 0;
    for (int op = 0; op < program->input_count; op++)
        steps[count++] = whole_step(program, op);
    for (int s = 0; s < plan->step_count; s++) {
        if (!dnn_op_is_port(program->ops[plan->steps[s].op]))
            steps[count++] = plan->steps[s];
    }
    for (int op = program->op_count - program->model_output_count; op < program->op_count; op++)
        steps[count++] = whole_step(program, op);
    free(plan->steps);
    plan->steps = steps;
    plan->step_count = count;
    return true;
}

static double slow_accesses(const dnn_plan *plan, const uint64_t *accesses, int slot_count)
{
    double sum = 0;
    for (int slot = 0; slot < slot_count; slot++)
        sum += (double)accesses[slot] * dnn_plan_memory_at(plan, plan->offsets[slot]);
    return sum;
}

static bool keep_the_better(const dnn_program *program, dnn_plan *plan, dnn_plan *other,
                            dnn_error *error)
{
    uint64_t *accesses = dnn_row_accesses(program, error);
    if (!accesses)
        return false;
    if (dnn_plan_excess(program, other) == 0 &&
        slow_accesses(other, accesses, program->slot_count) <
            slow_accesses(plan, accesses, program->slot_count)) {
        dnn_plan worse = *plan;
        *plan = *other;
        *other = worse;
    }
    free(accesses);
    return true;
}

bool dnn_plan_shorten_bands(const dnn_program *program, dnn_plan *plan, dnn_error *error)
{
    static const dnn_placement_effort QUICK = {.attempts = 4, .turns = 3000};
    size_t room = plan->options.memories[0].bytes - dnn_fixed_bytes_in(program, &plan->map, 0);
    dnn_plan other = {.options = plan->options};
    bool ok = list_streamed_steps(program, room, &other, error) &&
              (plan->options.stream_rows || make_ports_whole(program, &other, error)) &&
              dnn_plan_place(program, &other, QUICK, error) &&
              dnn_plan_spread(program, &other, error) &&
              keep_the_better(program, plan, &other, error);
    dnn_plan_release(&other);
    return ok;
}
