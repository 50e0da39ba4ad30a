/* Placement in several memories. They are laid end to end with walls between them, so first fit
 * fills the fastest first, and the busiest blocks get the first turns.
 *
 * Until a layout fits, nothing here depends on the size of the last memory. So the size that a miss
 * reports for it is one that fits. */
#include <stdlib.h>

#include "plan/memories.h"
#include "plan/placer.h"

enum { LEAST_VARIATIONS = 2, MOST_VARIATIONS = 100, MOST_TURNS = 50000 };

/* Less is better, in this order. */
typedef struct score {
    uint64_t overflow, over_budget;
    double slow_accesses; /* each counts as often as there are faster memories */
} score;

static const score WORST = {UINT64_MAX};

typedef struct spreader {
    dnn_placer placer;
    const dnn_plan_options *options;
    int last;           /* memory; it has no end */
    size_t *one_arena;  /* the offsets that the plan came with */
    uint64_t *accesses; /* by slot, with those of the rows that take its place over */
    size_t *live;       /* the bytes, by step */
    dnn_memory_map map; /* of the placer's offsets, with gaps between the memories */
    size_t rooms[DNN_MAX_MEMORIES];
    dnn_plan *plan; /* has the best layout so far */
    score best;
} spreader;

static bool is_better(score a, score b)
{
    if (a.overflow != b.overflow)
        return a.overflow < b.overflow;
    if (a.over_budget != b.over_budget)
        return a.over_budget < b.over_budget;
    return a.slow_accesses < b.slow_accesses;
}

static bool fits(score result)
{
    return result.overflow == 0 && result.over_budget == 0;
}

static size_t round_down(const spreader *self, size_t bytes)
{
    return bytes - bytes % self->placer.program->target->alignment;
}

/* False if a memory cannot hold the scratch or state that it is given. */
static bool build_walls(spreader *self, int scratch_home, int state_home)
{
    const dnn_program *program = self->placer.program;
    self->map = (dnn_memory_map){.scratch_home = scratch_home, .state_home = state_home};
    for (int i = 0; i < self->last; i++) {
        size_t size =
            dnn_min_size(self->options->memories[i].bytes, SIZE_MAX / 2 / DNN_MAX_MEMORIES);
        size_t fixed = dnn_fixed_bytes_in(program, &self->map, i);
        if (fixed > size)
            return false;
        self->rooms[i] = round_down(self, size - fixed);
        size_t end = self->map.starts[i] + self->rooms[i];
        self->map.starts[i + 1] = end + program->target->alignment;
        self->placer.walls[i] = (dnn_extent){end, self->map.starts[i + 1]};
    }
    self->rooms[self->last] = SIZE_MAX;
    self->placer.wall_count = self->last;
    return true;
}

static int memory_at(const spreader *self, size_t offset)
{
    int memory = self->last;
    while (offset < self->map.starts[memory])
        memory--;
    return memory;
}

/* Gives the plan the placer's offsets, without the gaps between the memories. */
static void adopt(spreader *self, const size_t *used)
{
    const dnn_placer *placer = &self->placer;
    dnn_plan *plan = self->plan;
    plan->map = self->map;
    plan->arena_bytes = 0;
    for (int i = 0; i <= self->last; i++) {
        plan->map.starts[i] = plan->arena_bytes;
        plan->arena_bytes += used[i];
    }
    for (int slot = 0; slot < placer->program->slot_count; slot++) {
        size_t offset = placer->offsets[placer->lives[slot].home];
        int memory = memory_at(self, offset);
        plan->offsets[slot] = offset - self->map.starts[memory] + plan->map.starts[memory];
    }
}

static uint64_t excess_over(uint64_t bytes, uint64_t limit)
{
    return bytes > limit ? bytes - limit : 0;
}

/* Scores the placer's offsets, and keeps them if they are the best so far. */
static score weigh(spreader *self)
{
    const dnn_placer *placer = &self->placer;
    const dnn_program *program = placer->program;
    size_t state_bytes = dnn_program_fixed_bytes(program) - dnn_program_scratch_bytes(program);
    score result = {.slow_accesses = 2.0 * (double)state_bytes * self->map.state_home};
    size_t used[DNN_MAX_MEMORIES] = {0};
    for (int slot = 0; slot < program->slot_count; slot++) {
        if (placer->lives[slot].home != slot)
            continue;
        int memory = memory_at(self, placer->offsets[slot]);
        size_t top = placer->offsets[slot] + placer->lives[slot].bytes - self->map.starts[memory];
        used[memory] = dnn_max_size(used[memory], dnn_round_up(top, program->target->alignment));
        result.slow_accesses += (double)self->accesses[slot] * memory;
    }
    size_t total = dnn_program_fixed_bytes(program);
    for (int i = 0; i <= self->last; i++)
        total += used[i];
    result.overflow =
        excess_over(used[self->last] + dnn_fixed_bytes_in(program, &self->map, self->last),
                    self->options->memories[self->last].bytes);
    result.over_budget = self->options->budget ? excess_over(total, self->options->budget) : 0;
    if (is_better(result, self->best)) {
        self->best = result;
        adopt(self, used);
    }
    return result;
}

/* Gives a memory the lowest stretch of the one arena that has no place yet. */
static void cut_off(spreader *self, int memory)
{
    dnn_placer *placer = &self->placer;
    size_t base = SIZE_MAX;
    for (int slot = 0; slot < placer->program->slot_count; slot++) {
        if (placer->lives[slot].home == slot && placer->offsets[slot] == SIZE_MAX)
            base = dnn_min_size(base, round_down(self, self->one_arena[slot]));
    }
    for (const dnn_row_block *rows = placer->blocks; rows < placer->blocks + placer->block_count;
         rows++) {
        int end = rows->first_slot + rows->slot_count;
        for (int slot = rows->first_slot; slot < end; slot++) {
            size_t top = self->one_arena[rows->is_port ? end - 1 : slot] + rows->row_bytes;
            if (placer->offsets[slot] == SIZE_MAX && top - base <= self->rooms[memory])
                placer->offsets[slot] = self->one_arena[slot] - base + self->map.starts[memory];
        }
    }
}

/* The layout in one arena is tight, and cutting it wastes less than a row or a port at each cut. */
static void try_cutting(spreader *self)
{
    for (int slot = 0; slot < self->placer.program->slot_count; slot++)
        self->placer.offsets[slot] = SIZE_MAX;
    for (int memory = 0; memory <= self->last; memory++)
        cut_off(self, memory);
    weigh(self);
}

/* Blocks go by the accesses to each of their bytes. Where the arena is fullest, there may be no
 * room for that order, and a tight one comes first. */
static const struct busy_rule {
    bool counts_time;   /* it is the accesses in each step for which a byte is taken */
    double tight_above; /* this share of the peak */
} BUSY_RULES[] = {{false, 1}, {true, 1}, {false, 0.9}, {true, 0.9}, {false, 0.7}, {true, 0.7}};

static bool lives_to_see(const spreader *self, dnn_period period, double live_bytes)
{
    for (int step = period.first; step <= period.last; step++) {
        if ((double)self->live[step] > live_bytes)
            return true;
    }
    return false;
}

static void follow_busy_rule(spreader *self, int index)
{
    const struct busy_rule *rule = &BUSY_RULES[index];
    dnn_placer *placer = &self->placer;
    double peak = (double)self->live[dnn_fullest_step(self->plan, self->live)];
    dnn_placer_follow_rule(placer, DNN_LAST_TO_DIE); /* whose turns are below 2^31 */
    for (dnn_row_block *rows = placer->blocks; rows < placer->blocks + placer->block_count;
         rows++) {
        if (rule->tight_above < 1 && lives_to_see(self, rows->period, rule->tight_above * peak))
            continue;
        double accesses = 0;
        for (int i = 0; i < rows->slot_count; i++)
            accesses += (double)self->accesses[rows->first_slot + i];
        double taken = (double)rows->row_bytes * rows->slot_count;
        if (rule->counts_time)
            taken *= rows->period.last - rows->period.first + 1;
        rows->goes_first = false;
        rows->turn = INT64_MAX - (int64_t)fmin(accesses / taken * 0x1p24, 0x1p62);
    }
}

static void follow_tight_rule(spreader *self, int rule)
{
    dnn_placer_follow_rule(&self->placer, (dnn_turn_rule)rule);
}

/* Tries each rule, and varies the best of their orders until it fits. */
static bool try_orders(spreader *self, void (*follow)(spreader *self, int rule), int rule_count)
{
    dnn_placer *placer = &self->placer;
    int64_t variations =
        dnn_clamp(MOST_TURNS / dnn_max(placer->block_count, 1), LEAST_VARIATIONS, MOST_VARIATIONS);
    score kept = WORST;
    size_t kept_top = 0;
    for (int attempt = 0; attempt < rule_count + (fits(kept) ? 0 : variations); attempt++) {
        uint64_t seed = dnn_scramble((uint64_t)attempt);
        size_t in_last = excess_over(kept_top, self->map.starts[self->last]);
        if (attempt < rule_count)
            follow(self, attempt);
        else
            dnn_placer_vary_turns(placer, kept_top - 1 - in_last * (seed % 4) / 32, seed);
        size_t top;
        if (!dnn_place_in_turn(placer, SIZE_MAX, &top))
            return false;
        score result = weigh(self);
        if (is_better(kept, result))
            continue;
        kept = result;
        kept_top = top;
        dnn_placer_keep_order(placer);
    }
    return true;
}

static bool is_perfect(const spreader *self)
{
    return fits(self->best) && self->best.slow_accesses == 0;
}

static bool try_layouts(spreader *self)
{
    try_cutting(self);
    if (!is_perfect(self) && !try_orders(self, follow_busy_rule, DNN_COUNT(BUSY_RULES)))
        return false;
    return is_perfect(self) || try_orders(self, follow_tight_rule, DNN_TURN_RULE_COUNT);
}

/* Scratch is busier than any row, so it goes in the fastest memory with which all fits. */
static bool try_homes(spreader *self)
{
    const dnn_program *program = self->placer.program;
    size_t scratch_bytes = dnn_program_scratch_bytes(program);
    int last_for_scratch = scratch_bytes > 0 ? self->last : 0;
    int last_for_state = dnn_program_fixed_bytes(program) > scratch_bytes ? self->last : 0;
    for (int scratch = 0; scratch <= last_for_scratch && !fits(self->best); scratch++) {
        for (int state = 0; state <= last_for_state && !is_perfect(self); state++) {
            if (build_walls(self, scratch, state) && !try_layouts(self))
                return false;
        }
    }
    return true;
}

bool dnn_plan_spread(const dnn_program *program, dnn_plan *plan, dnn_error *error)
{
    spreader self = {
        .options = &plan->options,
        .last = plan->options.memory_count - 1,
        .one_arena = plan->offsets,
        .accesses = dnn_row_accesses(program, error),
        .live = dnn_plan_live_bytes(program, plan, error),
        .plan = plan,
        .best = WORST,
    };
    plan->offsets = dnn_alloc(program->slot_count, sizeof *plan->offsets, error);
    bool ok = dnn_placer_start(&self.placer, program, plan, error) && self.accesses && self.live &&
              plan->offsets;
    for (int slot = 0; ok && slot < program->slot_count; slot++) {
        if (self.placer.lives[slot].home != slot)
            self.accesses[self.placer.lives[slot].home] += self.accesses[slot];
    }
    ok = ok && try_homes(&self);
    plan->work_bytes = dnn_max_size(plan->work_bytes, dnn_placer_work_bytes(&self.placer));
    dnn_placer_release(&self.placer);
    free(self.live);
    free(self.accesses);
    free(self.one_arena);
    return ok &&
           (dnn_plan_check(program, plan, error) || dnn_fail_at(error, "internal error: bad plan"));
}
