/* Placement in one arena. Rows of a tensor that live and die together form a block. Blocks take
 * turns, and each row goes to the lowest gap that it fits. Several orders of turns are tried. */
#include <stdlib.h>
#include <string.h>

#include "plan/lifetime.h"
#include "plan/occupancy.h"

typedef struct block {
    int first_slot, slot_count;
    dnn_period period;
    size_t row_bytes;
    bool is_port; /* one piece, whose rows have lifetimes of their own */
    int64_t turn; /* the lowest goes first */
    size_t top;   /* of its highest row, when it was last placed */
} block;

typedef struct placer {
    const dnn_program *program;
    const dnn_lifetime *lives;
    dnn_error *error;
    block *blocks, *best_blocks;
    int block_count;
    size_t *offsets;
    dnn_occupancy occupancy;
} placer;

static bool continues(const block *previous, const dnn_lifetime *lives, int slot)
{
    const dnn_lifetime *life = &lives[slot];
    return previous->first_slot + previous->slot_count == slot &&
           lives[slot - 1].tensor == life->tensor &&
           (life->is_port ||
            (previous->period.first == life->first && previous->period.last == life->last));
}

static int collect_blocks(const dnn_lifetime *lives, int slot_count, block *blocks)
{
    int count = 0;
    for (int slot = 0; slot < slot_count; slot++) {
        const dnn_lifetime *life = &lives[slot];
        if (life->home != slot)
            continue;
        if (count == 0 || !continues(&blocks[count - 1], lives, slot))
            blocks[count++] =
                (block){slot, 0, {life->first, life->last}, life->bytes, .is_port = life->is_port};
        block *last = &blocks[count - 1];
        last->slot_count++;
        last->period.first = dnn_min(last->period.first, life->first);
        last->period.last = dnn_max(last->period.last, life->last);
    }
    return count;
}

/* A 32-bit target aligns less than its widest elements need. */
static size_t at_least_an_element(const placer *self, const block *rows, size_t alignment)
{
    const dnn_tensor *root = self->program->tensors[self->lives[rows->first_slot].tensor];
    return dnn_max_size(alignment, dnn_type_size(root->type));
}

static bool place_port(placer *self, block *port)
{
    size_t bytes = port->row_bytes * (size_t)port->slot_count;
    size_t alignment = at_least_an_element(self, port, self->program->target->alignment);
    port->top = dnn_occupancy_find(&self->occupancy, port->period, 0, bytes, alignment).begin;
    for (int slot = port->first_slot; slot < port->first_slot + port->slot_count; slot++) {
        dnn_period period = {self->lives[slot].first, self->lives[slot].last};
        dnn_extent extent = {port->top, port->top + port->row_bytes};
        if (!dnn_occupancy_take(&self->occupancy, period, extent, self->error))
            return false;
        self->offsets[slot] = extent.begin;
        port->top = extent.end;
    }
    return true;
}

static bool place_rows(placer *self, block *rows)
{
    size_t alignment =
        at_least_an_element(self, rows, dnn_row_alignment(self->program->target, rows->row_bytes));
    int end = rows->first_slot + rows->slot_count;
    rows->top = 0;
    for (int slot = rows->first_slot; slot < end;) {
        dnn_extent gap = dnn_occupancy_find(&self->occupancy, rows->period, rows->top,
                                            rows->row_bytes, alignment);
        for (rows->top = gap.begin; slot < end && gap.end - rows->top >= rows->row_bytes; slot++) {
            self->offsets[slot] = rows->top;
            rows->top += rows->row_bytes;
        }
        gap.end = rows->top;
        if (!dnn_occupancy_take(&self->occupancy, rows->period, gap, self->error))
            return false;
    }
    return true;
}

static int by_turn(const void *left, const void *right)
{
    const block *a = left;
    const block *b = right;
    if (a->is_port != b->is_port)
        return a->is_port ? -1 : 1;
    if (a->turn != b->turn)
        return a->turn < b->turn ? -1 : 1;
    return a->first_slot - b->first_slot;
}

static bool place_in_turn(placer *self, size_t *arena_bytes)
{
    qsort(self->blocks, self->block_count, sizeof *self->blocks, by_turn);
    dnn_occupancy_clear(&self->occupancy);
    *arena_bytes = 0;
    for (block *next = self->blocks; next < self->blocks + self->block_count; next++) {
        if (!(next->is_port ? place_port(self, next) : place_rows(self, next)))
            return false;
        *arena_bytes = dnn_max_size(*arena_bytes, next->top);
    }
    return true;
}

typedef enum rule {
    LAST_TO_DIE,
    WIDEST_THEN_LAST_TO_DIE,
    EARLIEST,
    WIDEST_THEN_EARLIEST,
    LONGEST_LIVED,
    RULE_COUNT,
} rule;

static int64_t turn_by_rule(const block *rows, rule chosen)
{
    int64_t width = (int64_t)dnn_min_size(rows->row_bytes, INT32_MAX) << 31;
    int64_t first = rows->period.first;
    int64_t last = rows->period.last;
    switch (chosen) {
    case WIDEST_THEN_EARLIEST:
        return first - width;
    case LONGEST_LIVED:
        return first - last;
    case LAST_TO_DIE:
        return first - (last << 31);
    case EARLIEST:
        return (first << 31) - last;
    default:
        return -last - width;
    }
}

/* Starts from the best order so far. Blocks that ended near the top move forward by chance. */
static void vary_turns(placer *self, size_t bound, size_t best, int attempt)
{
    uint64_t seed = dnn_scramble((uint64_t)attempt);
    size_t threshold = best - 1 - (best - bound) * (seed % 4) / 8;
    for (int i = 0; i < self->block_count; i++) {
        block *rows = &self->blocks[i];
        *rows = self->best_blocks[i];
        rows->turn = i;
        if (rows->top > threshold)
            rows->turn -= (int64_t)(dnn_scramble(seed + (uint64_t)i) % (uint64_t)(i + 1)) + 1;
    }
}

static bool try_orders(placer *self, dnn_plan *plan, int slot_count, size_t bound,
                       dnn_placement_effort effort)
{
    size_t enough = dnn_max_size(bound, effort.enough_bytes);
    int64_t attempts = dnn_clamp(effort.turns / dnn_max(self->block_count, 1), 2, effort.attempts);
    plan->arena_bytes = SIZE_MAX;
    for (int attempt = 0; attempt < attempts && plan->arena_bytes > enough; attempt++) {
        for (int i = 0; i < self->block_count && attempt < RULE_COUNT; i++)
            self->blocks[i].turn = turn_by_rule(&self->blocks[i], (rule)attempt);
        if (attempt >= RULE_COUNT)
            vary_turns(self, bound, plan->arena_bytes, attempt);
        size_t bytes;
        if (!place_in_turn(self, &bytes))
            return false;
        if (bytes > plan->arena_bytes)
            continue;
        plan->arena_bytes = bytes;
        memcpy(self->best_blocks, self->blocks, (size_t)self->block_count * sizeof *self->blocks);
        for (int slot = 0; slot < slot_count; slot++)
            plan->offsets[slot] = self->offsets[self->lives[slot].home];
    }
    plan->arena_bytes = dnn_round_up(plan->arena_bytes, self->program->target->alignment);
    return true;
}

bool dnn_plan_place(const dnn_program *program, dnn_plan *plan, dnn_placement_effort effort,
                    dnn_error *error)
{
    int slots = program->slot_count;
    dnn_lifetime *lives = dnn_plan_lifetimes(program, plan, error);
    size_t *live = lives ? dnn_live_bytes(program, plan, lives, error) : NULL;
    placer self = {program, lives, .error = error};
    self.blocks = dnn_alloc(slots, sizeof *self.blocks, error);
    self.offsets = dnn_alloc(slots, sizeof *self.offsets, error);
    plan->offsets = dnn_alloc(slots, sizeof *plan->offsets, error);
    bool ok = live && self.blocks && self.offsets && plan->offsets &&
              dnn_occupancy_start(&self.occupancy, plan->step_count, error);
    if (ok) {
        self.block_count = collect_blocks(lives, slots, self.blocks);
        self.best_blocks = dnn_alloc(self.block_count, sizeof *self.best_blocks, error);
        ok = self.best_blocks &&
             try_orders(&self, plan, slots, live[dnn_fullest_step(plan, live)], effort);
    }
    plan->work_bytes = dnn_heap_bytes(&self.occupancy.heap) +
                       (size_t)self.block_count * 2 * sizeof(block) +
                       (size_t)slots * (sizeof *lives + 2 * sizeof(size_t));
    dnn_occupancy_release(&self.occupancy);
    free(self.best_blocks);
    free(self.offsets);
    free(self.blocks);
    free(live);
    free(lives);
    return ok;
}
