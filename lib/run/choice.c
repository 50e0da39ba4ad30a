#include "run/choice.h"

#include "backends/compile.h"
#include "backends/cpu/cpu.h"
#include "base/system.h"
#include "graph/metadata.h"
#include "io/inputs.h"
#include "report/units.h"
#include "run/footprint.h"

/* `stored` is the text of the plan to restore, if any. */
static bool lower_and_plan(dnn_engine *engine, dnn_lower_options lowering, const char *stored,
                           bool is_quiet, dnn_error *error)
{
    dnn_plan_release(&engine->plan);
    dnn_program_release(&engine->program);
    dnn_error quiet = {0};
    return dnn_compile(engine->graph, lowering, stored, &engine->program, &engine->plan,
                       is_quiet ? &quiet : error) ||
           (is_quiet && dnn_fail_like(error, &quiet));
}

/* A plan, with as many resident weights as there is room for. */
typedef struct mix {
    dnn_lower_options lowering;
    dnn_room room;
    uint64_t resident_limit;
    dnn_cpu_needs needs;
    uint64_t excess_bytes; /* by how much it misses the room */
} mix;

static bool measure(const dnn_engine *engine, uint64_t limit, dnn_cpu_needs *needs,
                    dnn_error *error)
{
    return dnn_cpu_needs_of(&engine->program, &engine->plan, &engine->options, limit, needs, error);
}

/* Weights that become resident leave the buffer of streamed ones, so more may fit in a next round.
 */
static bool fill_room(const dnn_engine *engine, uint64_t room, mix *self, dnn_error *error)
{
    enum { ROUNDS = 3 };
    for (int round = 0; round < ROUNDS && self->needs.bytes < room; round++) {
        uint64_t limit = self->needs.resident_bytes + (room - self->needs.bytes);
        dnn_cpu_needs needs;
        if (!measure(engine, limit, &needs, error))
            return false;
        if (needs.bytes > room)
            break;
        self->resident_limit = limit;
        self->needs = needs;
    }
    return true;
}

/* For the plan that the engine has. */
static bool weigh(const dnn_engine *engine, dnn_room room, bool may_hold, mix *self,
                  dnn_error *error)
{
    *self = (mix){.lowering = self->lowering,
                  .room = room,
                  .resident_limit = may_hold ? DNN_ALL_RESIDENT : 0};
    if (room.at_most == DNN_NO_LIMIT)
        return true;
    if (may_hold && !measure(engine, DNN_ALL_RESIDENT, &self->needs, error))
        return false;
    if (may_hold && self->needs.bytes <= room.for_all)
        return true;
    self->resident_limit = 0;
    if (!measure(engine, 0, &self->needs, error))
        return false;
    self->excess_bytes = dnn_left_of(self->needs.bytes, room.at_most);
    return !may_hold || fill_room(engine, room.for_some, self, error);
}

typedef struct search {
    dnn_engine *engine;
    mix best, last; /* the engine has the last one's plan */
    bool is_last_best;
    bool may_hold;
} search;

static bool try_plan(search *self, dnn_lower_options lowering, dnn_error *error)
{
    mix *last = &self->last;
    last->lowering = lowering;
    if (!lower_and_plan(self->engine, lowering, NULL, true, error) ||
        !weigh(self->engine, dnn_room_for(self->engine), self->may_hold, last, error))
        return false;
    self->is_last_best = last->excess_bytes != self->best.excess_bytes
                             ? last->excess_bytes < self->best.excess_bytes
                             : last->needs.cost < self->best.needs.cost;
    if (self->is_last_best)
        self->best = *last;
    return true;
}

static bool uses_winograd(const dnn_program *program)
{
    for (int i = 0; i < program->op_count; i++) {
        if (dnn_op_uses_winograd(program->ops[i]))
            return true;
    }
    return false;
}

/* Winograd's method gains the most for its larger weights where they serve many pixels. So it is
 * kept for ever larger images, and at last the plan is one for streaming. */
static bool try_leaner_kernels(search *self, dnn_error *error)
{
    static const int LEAST_PIXELS[] = {16 * 16, 32 * 32, 64 * 64};
    dnn_lower_options lowering = self->best.lowering;
    bool has_room = self->best.room.for_some > self->engine->plan.arena_bytes;
    for (int i = 0;
         i < DNN_COUNT(LEAST_PIXELS) && has_room && uses_winograd(&self->engine->program); i++) {
        lowering.least_winograd_pixels = LEAST_PIXELS[i];
        if (!try_plan(self, lowering, error))
            return false;
    }
    lowering.plan.weight_mode = DNN_WEIGHTS_DEFAULT;
    lowering.streams_for_room = true;
    return try_plan(self, lowering, error);
}

/* A smaller arena may hold more weights at once, so the budget falls for as long as that helps. */
static bool try_smaller_arenas(search *self, dnn_lower_options lowering, dnn_error *error)
{
    enum { ROUNDS = 3 };
    const dnn_engine *engine = self->engine;
    for (int round = 0; round < ROUNDS && self->best.excess_bytes > 0; round++) {
        uint64_t planned = engine->plan.arena_bytes + dnn_program_scratch_bytes(&engine->program);
        if (lowering.plan.budget && planned > lowering.plan.budget)
            break; /* it is the smallest already */
        lowering.plan.budget = dnn_max_size(dnn_left_of(planned, self->last.excess_bytes), 1);
        if (!try_plan(self, lowering, error))
            return false;
    }
    return true;
}

/* Searching for small plans takes several times the memory that the first one took to make, and
 * could spoil a run that would just fit. So the miss must be beyond doubt, and the arena worth it.
 */
static bool needs_smaller_plan(const search *self)
{
    enum { SEARCH_WORK_FACTOR = 3 };
    const dnn_plan *plan = &self->engine->plan;
    return self->best.excess_bytes > self->best.room.doubt_bytes &&
           plan->arena_bytes > SEARCH_WORK_FACTOR * plan->work_bytes;
}

/* First in the arena alone, and then with inputs and outputs that are never whole. */
static bool try_smaller_plans(search *self, dnn_error *error)
{
    dnn_lower_options lowering = self->last.lowering;
    if (lowering.plan.schedule != DNN_SCHEDULE_DEFAULT || lowering.plan.budget || lowering.observe)
        return true;
    if (!try_smaller_arenas(self, lowering, error))
        return false;
    if (self->best.excess_bytes == 0 || lowering.plan.stream_rows)
        return true;
    lowering.plan.stream_rows = true;
    return try_plan(self, lowering, error) && try_smaller_arenas(self, lowering, error);
}

/* The engine has the plan that would be best without a limit. */
static bool search_plans(search *self, dnn_error *error)
{
    uint64_t given_budget = self->best.lowering.plan.budget;
    if ((self->may_hold && !try_leaner_kernels(self, error)) ||
        (needs_smaller_plan(self) && !try_smaller_plans(self, error)) ||
        (!self->is_last_best &&
         !lower_and_plan(self->engine, self->best.lowering, NULL, true, error)))
        return false;
    self->engine->plan.options.budget = given_budget; /* only that one can be missed */
    return true;
}

static void note_system_limit(const mix *chosen, const dnn_error *error)
{
    if (chosen->room.is_set_by_system && chosen->resident_limit != DNN_ALL_RESIDENT)
        dnn_note(error,
                 "a ulimit or a cgroup limits the memory, so only %s of the weights stay in it, "
                 "and the rest are streamed",
                 dnn_format_bytes(chosen->needs.resident_bytes).text);
}

static bool fit_in_memory(dnn_engine *engine, dnn_lower_options lowering, bool may_hold,
                          bool may_plan, dnn_error *error)
{
    search self = {
        .engine = engine, .best.lowering = lowering, .is_last_best = true, .may_hold = may_hold};
    if (!weigh(engine, dnn_room_for(engine), may_hold, &self.best, error))
        return false;
    self.last = self.best;
    if (may_plan && self.best.resident_limit != DNN_ALL_RESIDENT && !search_plans(&self, error))
        return false;
    if (may_hold)
        note_system_limit(&self.best, error);
    engine->resident_limit = self.best.resident_limit;
    engine->room = self.best.room;
    engine->may_stream_later = may_hold;
    return true;
}

bool dnn_choose_resident_limit(const dnn_engine *engine, uint64_t *limit, dnn_error *error)
{
    mix chosen = {0};
    dnn_room room = engine->room;
    room.for_all = dnn_left_of(room.for_all, engine->reserved_bytes);
    room.for_some = dnn_left_of(room.for_some, engine->reserved_bytes);
    if (!weigh(engine, room, true, &chosen, error))
        return false;
    if (chosen.resident_limit != engine->resident_limit)
        note_system_limit(&chosen, error);
    *limit = chosen.resident_limit;
    return true;
}

/* Whether the inputs may hold one sample only. Reads no further than the start of the first. */
static bool expects_one_sample(const dnn_graph *graph, dnn_inputs *inputs, bool *is_one,
                               dnn_error *error)
{
    const dnn_item *item;
    if (!dnn_inputs_peek(inputs, 0, &item, error))
        return false;
    *is_one = dnn_inputs_known_count(inputs) <= (size_t)dnn_given_count(graph);
    if (item && dnn_given_count(graph) > 0) {
        const dnn_shape *wanted = &graph->inputs[0]->shape;
        if (item->shape.rank == wanted->rank && wanted->rank > 0)
            *is_one = *is_one && item->shape.dims[0] <= wanted->dims[0];
    }
    return true;
}

/* OpenCL runs only plans for a device. Another stored plan lends its schedule and budget. */
static bool aim_at_device(dnn_plan_options *plan, const char **stored, dnn_error *error)
{
    if (plan->target == DNN_TARGET_DEVICE)
        return true;
    if (*stored) {
        dnn_note(error, "the stored plan is not for `target` device: planning again");
        *plan = dnn_portable_plan_options(plan);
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
    bool streams_rows = plan->stream_rows;
    *plan = dnn_portable_plan_options(plan);
    plan->stream_rows = streams_rows;
    *stored = NULL;
    return true;
}

static bool choose_precision(const dnn_run_options *options, dnn_lower_options *lowering,
                             dnn_error *error)
{
    if (options->precision == DNN_PRECISION_F32)
        return true;
    if (options->precision != DNN_PRECISION_BF16)
        return dnn_fail(error, "the precision is unknown");
    if (options->backend == DNN_BACKEND_OPENCL)
        return dnn_fail_as(error, DNN_ERROR_OPTIONS,
                           "`precision` bf16 is not for `backend` opencl");
    if (lowering->plan.target != DNN_TARGET_HOST)
        return dnn_fail_as(error, DNN_ERROR_OPTIONS,
                           "`precision` bf16 needs a plan for `target` host");
    lowering->multiplies_in_bf16 = true;
    return dnn_cpu_note_slow_bf16(options, error);
}

/* A stored plan serves either weight mode. */
bool dnn_choose_plan(dnn_engine *engine, dnn_lower_options lowering, const dnn_plan_options *given,
                     dnn_error *error)
{
    const dnn_run_options *options = &engine->options;
    const char *stored =
        given || lowering.observe ? NULL : dnn_graph_property(engine->graph, DNN_KEY_PLAN);
    if (given)
        lowering.plan = *given;
    if (stored && !dnn_plan_stored_options(stored, &lowering.plan, error))
        return false;
    if (options->backend == DNN_BACKEND_OPENCL && !aim_at_device(&lowering.plan, &stored, error))
        return false;
    if (!lowering.raw && !leave_core(&lowering.plan, &stored, error))
        return false;
    if (!choose_precision(options, &lowering, error))
        return false;
    dnn_weight_mode mode = lowering.plan.weight_mode;
    bool is_cpu = options->backend == DNN_BACKEND_CPU || options->backend == DNN_BACKEND_REFERENCE;
    if (is_cpu && mode == DNN_WEIGHTS_DEFAULT && options->inputs && options->repeat <= 1 &&
        !expects_one_sample(engine->graph, options->inputs, &engine->may_hold_later, error))
        return false;
    bool may_hold = mode != DNN_WEIGHTS_STREAM && !engine->may_hold_later;
    bool may_plan = is_cpu && !stored && lowering.plan.target == DNN_TARGET_HOST;
    if (may_plan && may_hold)
        lowering.plan.weight_mode = DNN_WEIGHTS_RESIDENT;
    /* A raw program is another one than was stored: planning again is no news. */
    if (!lower_and_plan(engine, lowering, stored, stored && lowering.raw, error))
        return false;
    engine->resident_limit = DNN_ALL_RESIDENT;
    bool must_hold = !is_cpu || (mode == DNN_WEIGHTS_RESIDENT && !stored);
    return must_hold || fit_in_memory(engine, lowering, may_hold, may_plan, error);
}
