/* For a given peak, the best grouping is a shortest path through the cuts between stages. Sweeps
 * are the expensive part, so one is made only where a bound on its overhead says that it may help.
 */
#include "plan/groups.h"

#include <string.h>

/* Deep models get shorter groups, which keeps their planning time in bounds. */
enum { GROUP_STAGES_IN_ALL = 160000, LEAST_GROUP_LIMIT = 4, MOST_GROUP_LIMIT = 256 };
enum { NARROW_CUT = 4 };

/* The best way that is known to reach a cut. */
typedef struct route {
    bool exists;
    dnn_demands demands;
    dnn_group last_group;
    int64_t step_count;
    /* The narrowest other end of a group from this cut, and to it, that has not helped. */
    size_t failed_end_bytes, failed_begin_bytes;
} route;

/* No sweep at this level needs less than the difference of two of these sums. */
typedef struct bound {
    uint64_t overhead;
    size_t held_bytes;
} bound;

struct dnn_grouper {
    dnn_flow *flow;
    int group_limit;
    int first_level, level_count; /* the lowest gives one row a band, the highest whole layers */
    bound *bounds;                /* by cut, then level */
    route *routes, *found;        /* by cut */
};

/* Three levels double the size. */
static size_t level_bytes(int level)
{
    return (size_t)(3 + level % 3) << (level / 3);
}

static void choose_levels(dnn_grouper *self)
{
    const dnn_flow *flow = self->flow;
    size_t least = SIZE_MAX;
    size_t most = 0;
    for (const dnn_stage *stage = flow->stages; stage < flow->stages + flow->stage_count; stage++) {
        most = dnn_max_size(most, stage->row_load * (size_t)stage->rows);
        if (stage->rows > 1)
            least = dnn_min_size(least, stage->row_load);
    }
    while (level_bytes(self->first_level + 1) <= dnn_min_size(least, most))
        self->first_level++;
    self->level_count = 1;
    while (level_bytes(self->first_level + self->level_count - 1) < most)
        self->level_count++;
}

static bound *bounds_at(const dnn_grouper *self, int cut)
{
    return self->bounds + (size_t)cut * (size_t)self->level_count;
}

dnn_grouper *dnn_grouper_create(dnn_flow *flow, dnn_error *error)
{
    dnn_grouper *self = dnn_heap_alloc(&flow->heap, 1, sizeof *self, error);
    if (!self)
        return NULL;
    size_t cuts = (size_t)flow->stage_count + 1;
    self->flow = flow;
    self->group_limit =
        (int)dnn_clamp(GROUP_STAGES_IN_ALL / cuts, LEAST_GROUP_LIMIT, MOST_GROUP_LIMIT);
    choose_levels(self);
    self->bounds = dnn_heap_alloc(&flow->heap, cuts * self->level_count, sizeof(bound), error);
    self->routes = dnn_heap_alloc(&flow->heap, cuts, sizeof(route), error);
    self->found = dnn_heap_alloc(&flow->heap, cuts, sizeof(route), error);
    if (!self->bounds || !self->routes || !self->found)
        return NULL;
    for (int s = 0; s < flow->stage_count; s++) {
        const dnn_stage *stage = &flow->stages[s];
        for (int level = 0; level < self->level_count; level++) {
            int band = dnn_band_rows(stage, level_bytes(self->first_level + level));
            bound sum = bounds_at(self, s)[level];
            sum.overhead += (uint64_t)((stage->rows - 1) / band) * stage->step_cost;
            sum.held_bytes += band < stage->rows ? stage->weight_bytes : 0;
            bounds_at(self, s + 1)[level] = sum;
        }
    }
    return self;
}

/* The lowest level at which the group might stay within the limits. The highest always might. */
static int lowest_useful_level(const dnn_grouper *self, int begin, int end, dnn_demands limits)
{
    const bound *before = bounds_at(self, begin);
    const bound *after = bounds_at(self, end);
    int low = 0;
    for (int high = self->level_count - 1; low < high;) {
        int middle = (low + high) / 2;
        if (after[middle].overhead - before[middle].overhead > limits.overhead ||
            after[middle].held_bytes - before[middle].held_bytes > limits.held_bytes)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Records the route to the group's end if it is the best so far. False if the bands are too tall.
 */
static bool try_level(dnn_grouper *self, int begin, int end, int level, dnn_demands limits)
{
    dnn_group group = {begin, end, level_bytes(self->first_level + level)};
    dnn_sweep_result sweep;
    if (!dnn_sweep(self->flow, group, limits, NULL, &sweep))
        return sweep.demands.peak_bytes <= limits.peak_bytes;
    const route *from = &self->routes[begin];
    route *to = &self->routes[end];
    dnn_demands all = {dnn_max_size(from->demands.peak_bytes, sweep.demands.peak_bytes),
                       dnn_max_size(from->demands.held_bytes, sweep.demands.held_bytes),
                       from->demands.overhead + sweep.demands.overhead};
    if (!to->exists || all.overhead < to->demands.overhead) {
        to->exists = true;
        to->demands = all;
        to->last_group = group;
        to->step_count = from->step_count + sweep.step_count;
    }
    return true;
}

static void find_tallest_bands(dnn_grouper *self, int begin, int end, dnn_demands limits)
{
    int high = self->level_count - 1;
    if (end == begin + 1 && try_level(self, begin, end, high, limits))
        return;
    int low = lowest_useful_level(self, begin, end, limits);
    if (!try_level(self, begin, end, low, limits))
        return;
    while (low < high) {
        int middle = (low + high + 1) / 2;
        if (try_level(self, begin, end, middle, limits))
            low = middle;
        else
            high = middle - 1;
    }
}

/* Where a group has not helped, a longer one is tried only if it ends, or begins, at a narrower
 * cut. */
static void try_group(dnn_grouper *self, int begin, int end, dnn_demands limits)
{
    const size_t *cut_bytes = self->flow->cut_bytes;
    route *from = &self->routes[begin];
    route *to = &self->routes[end];
    if (!from->exists || (to->exists && to->demands.overhead <= from->demands.overhead) ||
        cut_bytes[end] >= from->failed_end_bytes || cut_bytes[begin] >= to->failed_begin_bytes)
        return;
    limits.overhead = to->exists ? to->demands.overhead - 1 : limits.overhead;
    limits.overhead -= from->demands.overhead;
    find_tallest_bands(self, begin, end, limits);
    if (!to->exists || to->last_group.begin != begin) {
        from->failed_end_bytes = cut_bytes[end];
        to->failed_begin_bytes = cut_bytes[begin];
    }
}

/* Little is gained by fusing across a cut that is narrow beside the peak. */
static void reach(dnn_grouper *self, int end, dnn_demands limits)
{
    const dnn_flow *flow = self->flow;
    for (int begin = end - 1; begin >= flow->begin && begin >= end - self->group_limit; begin--) {
        try_group(self, begin, end, limits);
        if (self->routes[begin].exists && self->routes[end].exists &&
            flow->cut_bytes[begin] < limits.peak_bytes / NARROW_CUT)
            return;
    }
}

static void reach_from_afar(dnn_grouper *self, int begin, int end, dnn_demands limits)
{
    if (!self->routes[end].exists && end - begin > self->group_limit &&
        end - begin <= DNN_MAX_GROUP)
        try_group(self, begin, end, limits);
}

bool dnn_find_fastest(dnn_grouper *self, dnn_demands limits, dnn_demands *found)
{
    const dnn_flow *flow = self->flow;
    size_t bytes = ((size_t)flow->stage_count + 1) * sizeof(route);
    for (int cut = flow->begin; cut <= flow->end; cut++)
        self->routes[cut] = (route){.failed_end_bytes = SIZE_MAX, .failed_begin_bytes = SIZE_MAX};
    self->routes[flow->begin].exists = flow->cut_bytes[flow->begin] <= limits.peak_bytes;
    self->routes[flow->begin].demands.peak_bytes = flow->cut_bytes[flow->begin];
    /* Groups past the limit start only at these two of the cuts that have been reached. */
    int last = flow->begin;
    int narrowest = flow->begin;
    for (int end = flow->begin + 1; end <= flow->end; end++) {
        if (flow->cut_bytes[end] > limits.peak_bytes)
            continue;
        reach(self, end, limits);
        reach_from_afar(self, last, end, limits);
        reach_from_afar(self, narrowest, end, limits);
        if (!self->routes[end].exists)
            continue;
        last = end;
        narrowest = flow->cut_bytes[end] <= flow->cut_bytes[narrowest] ? end : narrowest;
    }
    if (!self->routes[flow->end].exists)
        return false;
    memcpy(self->found, self->routes, bytes);
    *found = self->found[flow->end].demands;
    return true;
}

bool dnn_find_smallest(dnn_grouper *self, dnn_demands *limits, int precision, dnn_demands *found)
{
    const dnn_flow *flow = self->flow;
    if (!dnn_find_fastest(self, *limits, found))
        return false;
    size_t low = dnn_max_size(flow->cut_bytes[flow->begin], flow->cut_bytes[flow->end]);
    while (low + low / (size_t)precision < found->peak_bytes) {
        dnn_demands lower = *limits;
        lower.peak_bytes = low + (found->peak_bytes - low) / 2;
        if (dnn_find_fastest(self, lower, found))
            *limits = lower;
        else
            low = lower.peak_bytes + 1;
    }
    return true;
}

/* The tallest bands that need no more than `peak_bytes` or, failing that, the least. */
static dnn_sweep_result shorten_bands(dnn_grouper *self, dnn_group *group, size_t peak_bytes)
{
    dnn_sweep_result best;
    dnn_sweep(self->flow, *group, DNN_NO_LIMITS, NULL, &best);
    for (int level = self->level_count - 1; level >= 0 && best.demands.peak_bytes > peak_bytes;
         level--) {
        dnn_group shorter = {group->begin, group->end, level_bytes(self->first_level + level)};
        dnn_demands limits = DNN_NO_LIMITS;
        limits.peak_bytes = best.demands.peak_bytes - 1;
        dnn_sweep_result sweep;
        if (shorter.band_bytes < group->band_bytes &&
            dnn_sweep(self->flow, shorter, limits, NULL, &sweep)) {
            *group = shorter;
            best = sweep;
        }
    }
    return best;
}

bool dnn_loosen_groups(dnn_grouper *self, size_t peak_bytes, bool must_reach)
{
    const dnn_flow *flow = self->flow;
    int64_t later_steps = 0;
    bool has_changed = false;
    for (int cut = flow->end; cut > flow->begin; cut = self->found[cut].last_group.begin) {
        route *to = &self->found[cut];
        dnn_group shorter = to->last_group;
        int64_t steps = to->step_count - self->found[shorter.begin].step_count;
        dnn_sweep_result sweep = shorten_bands(self, &shorter, peak_bytes);
        if (!must_reach || sweep.demands.peak_bytes <= peak_bytes) {
            has_changed |= shorter.band_bytes != to->last_group.band_bytes;
            to->last_group = shorter;
            steps = sweep.step_count;
        }
        to->step_count = -later_steps;
        later_steps += steps;
    }
    for (int cut = flow->end; cut > flow->begin; cut = self->found[cut].last_group.begin)
        self->found[cut].step_count += later_steps;
    return has_changed;
}

bool dnn_list_steps(dnn_grouper *self, dnn_plan *plan, dnn_error *error)
{
    dnn_flow *flow = self->flow;
    int64_t count = flow->begin + self->found[flow->end].step_count + flow->stage_count - flow->end;
    if (count > INT32_MAX)
        return dnn_fail(error, "the plan has too many steps");
    plan->steps = dnn_alloc((size_t)count, sizeof *plan->steps, error);
    if (!plan->steps)
        return false;
    plan->step_count = (int)count;
    for (int s = 0; s < flow->stage_count; s++) {
        dnn_step whole = {flow->stages[s].index, {0, flow->stages[s].rows}};
        if (s < flow->begin || s >= flow->end)
            plan->steps[s < flow->begin ? s : count - flow->stage_count + s] = whole;
    }
    for (int cut = flow->end; cut > flow->begin;) {
        dnn_group group = self->found[cut].last_group;
        dnn_sweep_result sweep;
        cut = group.begin;
        dnn_sweep(flow, group, DNN_NO_LIMITS,
                  plan->steps + flow->begin + self->found[cut].step_count, &sweep);
    }
    return true;
}
