/* What each kind of plan asks of the scheduler and of placement. */
#include "plan/groups.h"

/* The share of a pass by whole layers, in thousandths, that bands may add by the target's costs. */
enum { FREE_OVERHEAD = 3 };

enum { ROUGH_PRECISION = 32, FINE_PRECISION = 512 };
enum { FIRST_HELD_LIMIT = 128 * 1024, BUDGET_ROUNDS = 6 };

static const dnn_placement_effort QUICK = {.attempts = 4, .turns = 3000};
static const dnn_placement_effort THOROUGH = {.attempts = 200, .turns = 100000};

typedef struct loosening {
    size_t bearable_waste; /* one part in so many of the peak */
    size_t room;           /* to leave below the peak, as a multiple of the waste */
    bool must_reach;
} loosening;

static const loosening FIRM = {.bearable_waste = 50, .room = 2};
static const loosening GENTLE = {.bearable_waste = 100, .room = 1, .must_reach = true};

typedef struct planner {
    const dnn_program *program;
    dnn_flow flow;
    dnn_grouper *grouper;
    dnn_demands limits;   /* those of the target itself */
    size_t useless_bytes; /* the caller has no use for an arena this large */
    dnn_plan *plan;
    size_t work_bytes; /* the most that any placement took */
    dnn_error *error;
} planner;

static dnn_demands target_limits(const dnn_program *program)
{
    const dnn_target *target = program->target;
    dnn_demands limits = DNN_NO_LIMITS;
    if (target->step_limit > 0)
        limits.overhead =
            target->step_cost *
            (uint64_t)dnn_max(target->step_limit - program->op_count, program->op_count / 4);
    return limits;
}

/* Places the grouping that was found last, and keeps it if its arena is below `to_beat`. */
static bool adopt(planner *self, dnn_placement_effort effort, size_t to_beat, size_t *arena_bytes)
{
    dnn_plan next = {.options = self->plan->options};
    bool ok = dnn_list_steps(self->grouper, &next, self->error) &&
              (next.options.separate_buffers
                   ? dnn_plan_place_in_buffers(self->program, &next, self->error)
                   : dnn_plan_place(self->program, &next, effort, self->error));
    self->work_bytes = dnn_max_size(self->work_bytes, next.work_bytes);
    if (arena_bytes)
        *arena_bytes = next.arena_bytes;
    if (ok && next.arena_bytes < to_beat) {
        dnn_plan_release(self->plan);
        *self->plan = next;
    } else {
        dnn_plan_release(&next);
    }
    return ok;
}

static bool plan_whole_layers(planner *self)
{
    dnn_demands found;
    dnn_find_fastest(self->grouper, self->limits, &found);
    return adopt(self, QUICK, SIZE_MAX, NULL);
}

/* A group holds all its weights at once, so where weights stream, the sum is what counts. Returns
 * the limits that give the least sum. */
static dnn_demands least_with_weights(planner *self, dnn_demands limits)
{
    dnn_demands best;
    dnn_demands best_limits = limits;
    dnn_find_fastest(self->grouper, limits, &best);
    for (size_t held = FIRST_HELD_LIMIT; held / 2 < best.peak_bytes + best.held_bytes; held *= 2) {
        size_t sum = best.peak_bytes + best.held_bytes;
        dnn_demands found;
        limits.held_bytes = held;
        limits.peak_bytes = dnn_min_size(best.peak_bytes, sum - held / 2);
        limits.peak_bytes -= limits.peak_bytes / ROUGH_PRECISION;
        if (dnn_find_smallest(self->grouper, &limits, ROUGH_PRECISION, &found) &&
            found.peak_bytes + found.held_bytes < sum) {
            best = found;
            best_limits = limits;
        }
    }
    return best_limits;
}

static bool plan_default(planner *self, size_t to_beat)
{
    const dnn_target *target = self->program->target;
    dnn_demands limits = self->limits;
    dnn_demands found;
    limits.overhead = dnn_min_size(limits.overhead, self->flow.cost / 1000 * FREE_OVERHEAD);
    if (dnn_target_has(target, DNN_STREAMS_WEIGHTS))
        dnn_find_fastest(self->grouper, least_with_weights(self, limits), &found);
    else
        dnn_find_smallest(self->grouper, &limits, ROUGH_PRECISION, &found);
    /* A run waits for its plan, but firmware does not. */
    if (dnn_target_has(target, DNN_CONTIGUOUS_PORTS))
        return adopt(self, THOROUGH, to_beat, NULL);
    if (!adopt(self, QUICK, to_beat, NULL))
        return false;
    if (!self->plan->options.stream_rows)
        return true;
    /* Rows are streamed to save memory, and the rough search may stop a few percent short. A second
     * quick placement costs little. */
    limits.peak_bytes = found.peak_bytes - dnn_min_size(found.peak_bytes, 1);
    if (dnn_target_has(target, DNN_STREAMS_WEIGHTS))
        limits.held_bytes = found.held_bytes;
    return !dnn_find_smallest(self->grouper, &limits, FINE_PRECISION, &found) ||
           adopt(self, QUICK, self->plan->arena_bytes, NULL);
}

/* Every group fills the arena to the peak, so a gap in any of them makes it larger. Where much is
 * lost so, the groups that can make do with less are asked to. */
static bool loosen(planner *self, dnn_demands tightest, size_t peak_bytes, loosening how)
{
    size_t waste = self->plan->arena_bytes - dnn_min_size(self->plan->arena_bytes, peak_bytes);
    size_t goal = peak_bytes - dnn_min_size(peak_bytes, how.room * waste);
    dnn_demands found;
    if (waste < peak_bytes / how.bearable_waste || self->program->target->step_limit > 0 ||
        !dnn_find_fastest(self->grouper, tightest, &found) ||
        !dnn_loosen_groups(self->grouper, goal, how.must_reach))
        return true;
    return adopt(self, THOROUGH, self->plan->arena_bytes, NULL);
}

/* The lowest peak may not place best. So faster plans follow it, unless their peak alone is more
 * than its arena, and they win a tie. */
static bool plan_smallest(planner *self)
{
    static const size_t extra_percents[] = {0, 2, 5};
    if (!plan_whole_layers(self) || !plan_default(self, self->plan->arena_bytes))
        return false;
    dnn_demands least;
    dnn_demands last = {0};
    dnn_demands tightest = self->limits;
    dnn_find_smallest(self->grouper, &tightest, FINE_PRECISION, &least);
    if (least.peak_bytes >= self->useless_bytes)
        return true;
    size_t default_bytes = self->plan->arena_bytes;
    for (int i = 0; i < DNN_COUNT(extra_percents); i++) {
        dnn_demands limits = tightest;
        dnn_demands found;
        if (extra_percents[i] > 0)
            limits.peak_bytes = least.peak_bytes + least.peak_bytes * extra_percents[i] / 100;
        size_t to_beat = dnn_min_size(default_bytes, self->plan->arena_bytes + 1);
        if (!dnn_find_fastest(self->grouper, limits, &found) || found.peak_bytes >= to_beat ||
            (found.peak_bytes == last.peak_bytes && found.overhead >= last.overhead))
            continue;
        last = found;
        if (!adopt(self, THOROUGH, to_beat, NULL))
            return false;
    }
    return loosen(self, tightest, least.peak_bytes, FIRM) &&
           loosen(self, tightest, least.peak_bytes, GENTLE);
}

/* Placement wastes a little, so the peak that is asked for falls until the arena fits. */
static bool plan_within_budget(planner *self)
{
    size_t fixed = dnn_program_fixed_bytes(self->program);
    size_t room = self->plan->options.budget - dnn_min_size(self->plan->options.budget, fixed);
    if (!plan_default(self, SIZE_MAX))
        return false;
    dnn_placement_effort effort = {THOROUGH.attempts / 4, THOROUGH.turns / 4,
                                   room - room % self->program->target->alignment};
    dnn_demands limits = self->limits;
    limits.peak_bytes = room;
    for (int round = 0; round < BUDGET_ROUNDS && self->plan->arena_bytes > room; round++) {
        dnn_demands found;
        size_t arena;
        if (!dnn_find_fastest(self->grouper, limits, &found))
            break;
        if (!adopt(self, effort, room + 1, &arena))
            return false;
        size_t excess = arena > room ? arena - room : 0;
        limits.peak_bytes =
            found.peak_bytes - dnn_min_size(found.peak_bytes / 2, dnn_max_size(excess, room / 100));
    }
    return self->plan->arena_bytes <= room || plan_smallest(self);
}

/* For plans that are there to be looked into. */
static bool plan_in_program_order(const dnn_program *program, dnn_plan *plan, dnn_error *error)
{
    plan->steps = dnn_alloc(program->op_count, sizeof *plan->steps, error);
    if (!plan->steps)
        return false;
    for (int i = 0; i < program->op_count; i++)
        plan->steps[plan->step_count++] = (dnn_step){i, {0, dnn_op_rows(program->ops[i])}};
    return plan->options.separate_buffers ? dnn_plan_place_in_buffers(program, plan, error)
                                          : dnn_plan_place(program, plan, QUICK, error);
}

static bool choose(planner *self)
{
    const dnn_program *program = self->program;
    const dnn_plan_options *options = &self->plan->options;
    if (options->schedule == DNN_SCHEDULE_NO_REUSE ||
        program->output_count > program->model_output_count)
        return plan_in_program_order(program, self->plan, self->error);
    if (!dnn_flow_make(program, options, &self->flow, self->error))
        return false;
    self->grouper = dnn_grouper_create(&self->flow, self->error);
    if (!self->grouper)
        return false;
    if (options->schedule == DNN_SCHEDULE_WHOLE_LAYERS || options->separate_buffers)
        return plan_whole_layers(self);
    if (program->op_count > DNN_MAX_GROUP &&
        (options->schedule == DNN_SCHEDULE_SMALLEST || options->budget))
        dnn_note(self->error,
                 "at most %d of the %d operations can run interleaved, so a tensor between them "
                 "may be held whole",
                 DNN_MAX_GROUP, program->op_count);
    if (options->schedule == DNN_SCHEDULE_SMALLEST)
        return plan_smallest(self);
    return options->budget ? plan_within_budget(self) : plan_default(self, SIZE_MAX);
}

bool dnn_plan_make_rival(const dnn_program *program, const dnn_plan_options *options,
                         size_t useless_bytes, dnn_plan *plan, dnn_error *error)
{
    *plan = (dnn_plan){.options = *options};
    planner self = {program, .limits = target_limits(program), .useless_bytes = useless_bytes,
                    .plan = plan, .error = error};
    bool ok = choose(&self);
    plan->work_bytes =
        dnn_max_size(plan->work_bytes, self.work_bytes) + dnn_heap_bytes(&self.flow.heap);
    dnn_flow_release(&self.flow);
    return ok &&
           (dnn_plan_check(program, plan, error) || dnn_fail_at(error, "internal error: bad plan"));
}

bool dnn_plan_make(const dnn_program *program, const dnn_plan_options *options, dnn_plan *plan,
                   dnn_error *error)
{
    return dnn_plan_make_rival(program, options, SIZE_MAX, plan, error);
}
