/* A plan for several memories is made as for one, and then spread. If it does not fit, smaller ones
 * are made: for falling budgets, and at last the smallest. */
#include "plan/memories.h"
#include "backends/compile.h"

enum { BUDGET_ROUNDS = 3 };

typedef struct fitting {
    const dnn_graph *graph;
    dnn_lower_options options;
    dnn_program *program;
    dnn_plan *plan;
    uint64_t unspread_bytes; /* that the last plan took in one memory */
    bool met_budget;         /* it did so within the budget that it was made for */
} fitting;

/* The plan keeps the budget of the search's options, whichever it was made for. */
static bool try_budget(fitting *self, uint64_t budget, dnn_error *error)
{
    dnn_lower_options options = self->options;
    options.plan.memory_count = 0;
    options.plan.budget = budget;
    dnn_plan_release(self->plan);
    dnn_program_release(self->program);
    if (!dnn_compile(self->graph, options, NULL, self->program, self->plan, error))
        return false;
    self->unspread_bytes = self->plan->arena_bytes + dnn_program_fixed_bytes(self->program);
    self->met_budget = budget == 0 || self->unspread_bytes <= budget;
    self->plan->options.memory_count = self->options.plan.memory_count;
    self->plan->options.budget = self->options.plan.budget;
    return dnn_plan_spread(self->program, self->plan, error);
}

static uint64_t excess_of(const fitting *self)
{
    return dnn_plan_excess(self->program, self->plan);
}

static uint64_t room_of(const dnn_plan_options *options)
{
    uint64_t room = 0;
    for (int i = 0; i < options->memory_count; i++)
        room += dnn_min_size(options->memories[i].bytes, SIZE_MAX / DNN_MAX_MEMORIES);
    return options->budget ? dnn_min_size(options->budget, room) : room;
}

static bool try_smaller_plans(fitting *self, dnn_error *error)
{
    uint64_t given_budget = self->options.plan.budget;
    uint64_t room = room_of(&self->options.plan);
    /* A budget bears on the choice of kernels, so a stored plan must say that it had one. */
    self->options.plan.budget = room;
    for (int round = 0; round < BUDGET_ROUNDS && self->met_budget; round++) {
        uint64_t bytes = self->unspread_bytes;
        uint64_t budget = bytes > room ? room : bytes - dnn_min_size(excess_of(self), bytes / 2);
        if (!try_budget(self, budget, error))
            return false;
        if (excess_of(self) == 0)
            return true;
    }
    self->options.plan.budget = given_budget;
    self->options.plan.schedule = DNN_SCHEDULE_SMALLEST;
    return try_budget(self, given_budget, error);
}

static bool fits_the_fastest(const fitting *self)
{
    return excess_of(self) == 0 && dnn_plan_memory_end(self->plan, 0) == self->plan->arena_bytes;
}

static bool adapt(fitting *self, double recompute, dnn_error *error)
{
    dnn_plan_options *options = &self->options.plan;
    if (!fits_the_fastest(self) && options->recompute < recompute) {
        options->recompute = recompute;
        if (!try_budget(self, options->budget, error))
            return false;
    }
    if (excess_of(self) > 0 && self->met_budget && !try_smaller_plans(self, error))
        return false;
    /* Only emitted code really has a slow memory. */
    if (excess_of(self) > 0 || fits_the_fastest(self) ||
        self->program->target->backend != DNN_RUNS_AS_C)
        return true;
    return dnn_plan_shorten_bands(self->program, self->plan, error);
}

bool dnn_compile_for_memories(const dnn_graph *graph, dnn_lower_options options,
                              dnn_program *program, dnn_plan *plan, dnn_error *error)
{
    fitting self = {.graph = graph, .options = options, .program = program, .plan = plan};
    bool may_adapt = options.plan.schedule == DNN_SCHEDULE_DEFAULT && !options.observe;
    if (may_adapt && !options.plan.budget)
        self.options.plan.recompute = 0; /* which gains nothing if all fits the fastest memory */
    if (!dnn_check_plan_options(&options.plan, error) ||
        !try_budget(&self, options.plan.budget, error))
        return false;
    dnn_error quiet = {0}; /* the notes have been made once */
    return !may_adapt || adapt(&self, options.plan.recompute, &quiet) ||
           dnn_fail_like(error, &quiet);
}
