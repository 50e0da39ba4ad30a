/* The front of memory against time. The plans that have names give its ends, and budgets fill its
 * widest gaps. Every point is made from its options alone, so those make it again. */
#include <stdlib.h>

#include "backends/compile.h"
#include "backends/cpu/cpu.h"
#include "export/export.h"
#include "trade/trade.h"

enum { MOST_BUDGETS = 10 };

/* Points that are closer than this in memory, or in time, have nothing worth finding between them.
 */
static const double WIDE_IN_BYTES = 1.1, WIDE_IN_TIME = 1.003;

typedef struct search {
    const dnn_graph *graph;
    dnn_trade *front;
    bool counts_cycles;
    /* Of the two points around each budget that has been tried. */
    struct {
        uint64_t larger, smaller;
    } tried[MOST_BUDGETS];
    int tried_count;
    dnn_trade *all; /* whose times are in multiplications */
    dnn_error *error;
} search;

static bool estimate_time(search *self, dnn_program *program, const dnn_plan *plan,
                          dnn_trade_point *point, dnn_error *error)
{
    point->relative_time = (double)dnn_plan_cost(program, plan);
    if (program->target->backend == DNN_RUNS_ON_CPU) {
        bool is_resident = plan->options.weight_mode == DNN_WEIGHTS_RESIDENT;
        dnn_cpu_needs needs;
        if (!dnn_cpu_needs_of(program, plan, NULL, is_resident ? DNN_ALL_RESIDENT : 0, &needs,
                              error))
            return false;
        /* What streaming the weights adds, and what Winograd's method saves. */
        point->relative_time += needs.cost - (double)point->macs;
    }
    if (self->counts_cycles &&
        !dnn_count_firmware_cycles(self->graph, program, plan, &point->estimated_cycles, error))
        return false;
    self->counts_cycles = point->estimated_cycles > 0;
    return true;
}

static bool measure(search *self, dnn_trade_point *point, dnn_error *error)
{
    dnn_program program = {0};
    dnn_plan plan = {0};
    dnn_plan_figures figures;
    bool ok = dnn_compile(self->graph, (dnn_lower_options){.plan = point->options}, NULL, &program,
                          &plan, error) &&
              dnn_plan_figures_of(&program, &plan, &figures, error);
    if (ok) {
        point->bytes = plan.arena_bytes + dnn_program_fixed_bytes(&program);
        point->arena_bytes = figures.arena_bytes;
        point->scratch_bytes = figures.scratch_bytes;
        point->macs = figures.macs;
        point->steps = figures.steps;
        ok = estimate_time(self, &program, &plan, point, error);
    }
    dnn_plan_release(&plan);
    dnn_program_release(&program);
    return ok;
}

/* Only the first plan makes notes. One that misses its budget is left out. */
static bool try_options(search *self, dnn_plan_options options)
{
    dnn_trade *all = self->all;
    dnn_trade_point point = {.options = options};
    dnn_error quiet = {0};
    if (all->point_count == 0) {
        quiet.on_note = self->error->on_note;
        quiet.context = self->error->context;
    }
    if (!measure(self, &point, &quiet))
        return dnn_fail_like(self->error, &quiet);
    if (options.budget == 0 || point.bytes <= options.budget)
        all->points[all->point_count++] = point;
    return true;
}

static double time_of(const search *self, const dnn_trade_point *point)
{
    return self->counts_cycles ? (double)point->estimated_cycles : point->relative_time;
}

/* Of equal plans, the first has the simplest options. */
static const dnn_trade_point *fastest_below(const search *self, uint64_t bytes)
{
    const dnn_trade_point *best = NULL;
    for (int i = 0; i < self->all->point_count; i++) {
        const dnn_trade_point *point = &self->all->points[i];
        if (point->bytes < bytes &&
            (!best || time_of(self, point) < time_of(self, best) ||
             (time_of(self, point) == time_of(self, best) && point->bytes < best->bytes)))
            best = point;
    }
    return best;
}

static void draw_front(search *self)
{
    const dnn_trade_point *fastest = fastest_below(self, UINT64_MAX);
    self->front->point_count = 0;
    for (const dnn_trade_point *next = fastest; next; next = fastest_below(self, next->bytes)) {
        dnn_trade_point *point = &self->front->points[self->front->point_count++];
        *point = *next;
        point->relative_time = fmax(time_of(self, next), 1) / fmax(time_of(self, fastest), 1);
        point->estimated_cycles = self->counts_cycles ? next->estimated_cycles : 0;
    }
}

static bool try_both_ends(search *self, dnn_plan_options options)
{
    dnn_plan_options smallest = options;
    smallest.schedule = DNN_SCHEDULE_SMALLEST;
    return try_options(self, options) && try_options(self, smallest);
}

static bool try_named_plans(search *self, const dnn_plan_options *allowed)
{
    dnn_plan_options plain = *allowed;
    plain.stream_rows = false;
    plain.recompute = 0;
    dnn_plan_options whole = plain;
    whole.schedule = DNN_SCHEDULE_WHOLE_LAYERS;
    dnn_plan_options streamed = plain;
    streamed.stream_rows = true;
    /* The estimate knows no caches, with which whole layers are no faster than the default plan. */
    bool has_caches = allowed->target == DNN_TARGET_HOST;
    return try_both_ends(self, plain) && (has_caches || try_options(self, whole)) &&
           (!allowed->stream_rows || try_both_ends(self, streamed)) &&
           (allowed->recompute == 0 || try_both_ends(self, *allowed));
}

/* A budget that found nothing between these points would find nothing again. */
static bool was_tried(const search *self, uint64_t larger, uint64_t smaller)
{
    for (int i = 0; i < self->tried_count; i++) {
        if (self->tried[i].larger == larger && self->tried[i].smaller == smaller)
            return true;
    }
    return false;
}

/* The index of the point after the gap that leaves the most to gain, or 0. */
static int widest_gap(const search *self)
{
    int widest = 0;
    double most_area = 0;
    for (int i = 1; i < self->front->point_count; i++) {
        const dnn_trade_point *larger = &self->front->points[i - 1];
        const dnn_trade_point *smaller = &self->front->points[i];
        double bytes = (double)larger->bytes / fmax((double)smaller->bytes, 1);
        double time = smaller->relative_time / larger->relative_time;
        if (bytes < WIDE_IN_BYTES || time < WIDE_IN_TIME || log(bytes) * log(time) <= most_area ||
            was_tried(self, larger->bytes, smaller->bytes))
            continue;
        widest = i;
        most_area = log(bytes) * log(time);
    }
    return widest;
}

static uint64_t three_digits(uint64_t number)
{
    uint64_t unit = 1;
    while (number / unit >= 1000)
        unit *= 10;
    return number - number % unit;
}

/* The budget lies midway, and may use whatever the smaller plan does. */
static bool fill_gap(search *self, int after)
{
    const dnn_trade_point *larger = &self->front->points[after - 1];
    const dnn_trade_point *smaller = &self->front->points[after];
    self->tried[self->tried_count].larger = larger->bytes;
    self->tried[self->tried_count++].smaller = smaller->bytes;
    dnn_plan_options options = smaller->options;
    options.schedule = DNN_SCHEDULE_DEFAULT;
    options.budget = three_digits((uint64_t)sqrt((double)larger->bytes * (double)smaller->bytes));
    return try_options(self, options);
}

static bool check_allowed(const dnn_plan_options *options, dnn_error *error)
{
    if (options->schedule != DNN_SCHEDULE_DEFAULT || options->budget || options->memory_count ||
        options->separate_buffers)
        return dnn_fail_as(error, DNN_ERROR_OPTIONS,
                           "a trade makes its own choice of plans, so it takes no `schedule`, "
                           "`budget`, `memories` or `separate_buffers`");
    return dnn_check_plan_options(options, error);
}

bool dnn_find_trade(const dnn_graph *graph, const dnn_plan_options *allowed, dnn_trade *trade,
                    dnn_error *error)
{
    if (!check_allowed(allowed, error))
        return false;
    search self = {
        .graph = graph,
        .front = trade,
        .counts_cycles = dnn_target_has(dnn_target_for(allowed), DNN_HAS_TIMING_TABLE),
        .all = dnn_alloc(1, sizeof *self.all, error),
        .error = error,
    };
    bool ok = self.all && try_named_plans(&self, allowed);
    while (ok) {
        draw_front(&self);
        int gap = self.tried_count < MOST_BUDGETS ? widest_gap(&self) : 0;
        if (gap == 0)
            break;
        ok = fill_gap(&self, gap);
    }
    free(self.all);
    return ok;
}
