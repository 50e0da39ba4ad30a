#include "plan/placer.h"

#include <stdlib.h>
#include <string.h>

static bool continues(const dnn_row_block *previous, const dnn_lifetime *lives, int slot)
{
    const dnn_lifetime *life = &lives[slot];
    return previous->first_slot + previous->slot_count == slot &&
           lives[slot - 1].tensor == life->tensor &&
           (life->is_port ||
            (previous->period.first == life->first && previous->period.last == life->last));
}

static int collect_blocks(const dnn_lifetime *lives, int slot_count, dnn_row_block *blocks)
{
    int count = 0;
    for (int slot = 0; slot < slot_count; slot++) {
        const dnn_lifetime *life = &lives[slot];
        if (life->home != slot)
            continue;
        if (count == 0 || !continues(&blocks[count - 1], lives, slot))
            blocks[count++] = (dnn_row_block){
                slot, 0, {life->first, life->last}, life->bytes, .is_port = life->is_port};
        dnn_row_block *last = &blocks[count - 1];
        last->slot_count++;
        last->period.first = dnn_min(last->period.first, life->first);
        last->period.last = dnn_max(last->period.last, life->last);
    }
    return count;
}

/* A 32-bit target aligns less than its widest elements need. */
static size_t at_least_an_element(const dnn_placer *self, const dnn_row_block *rows,
                                  size_t alignment)
{
    const dnn_tensor *root = self->program->tensors[self->lives[rows->first_slot].tensor];
    return dnn_max_size(alignment, dnn_type_size(root->type));
}

static bool place_port(dnn_placer *self, dnn_row_block *port)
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

static bool place_rows(dnn_placer *self, dnn_row_block *rows)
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
    const dnn_row_block *a = left;
    const dnn_row_block *b = right;
    if (a->goes_first != b->goes_first)
        return a->goes_first ? -1 : 1;
    if (a->turn != b->turn)
        return a->turn < b->turn ? -1 : 1;
    return a->first_slot - b->first_slot;
}

bool dnn_place_in_turn(dnn_placer *self, size_t ceiling, size_t *arena_bytes)
{
    qsort(self->blocks, self->block_count, sizeof *self->blocks, by_turn);
    dnn_occupancy_clear(&self->occupancy);
    for (int i = 0; i < self->wall_count; i++) {
        if (!dnn_occupancy_take(&self->occupancy, self->steps, self->walls[i], self->error))
            return false;
    }
    *arena_bytes = 0;
    for (int i = 0; i < self->block_count && *arena_bytes <= ceiling; i++) {
        dnn_row_block *next = &self->blocks[i];
        if (!(next->is_port ? place_port(self, next) : place_rows(self, next)))
            return false;
        *arena_bytes = dnn_max_size(*arena_bytes, next->top);
    }
    return true;
}

static int64_t turn_by_rule(const dnn_row_block *rows, dnn_turn_rule chosen)
{
    int64_t width = (int64_t)dnn_min_size(rows->row_bytes, INT32_MAX) << 31;
    int64_t first = rows->period.first;
    int64_t last = rows->period.last;
    switch (chosen) {
    case DNN_WIDEST_THEN_EARLIEST:
        return first - width;
    case DNN_LONGEST_LIVED:
        return first - last;
    case DNN_LAST_TO_DIE:
        return first - (last << 31);
    case DNN_EARLIEST:
        return (first << 31) - last;
    default:
        return -last - width;
    }
}

void dnn_placer_follow_rule(dnn_placer *self, dnn_turn_rule rule)
{
    for (dnn_row_block *rows = self->blocks; rows < self->blocks + self->block_count; rows++) {
        rows->goes_first = rows->is_port;
        rows->turn = turn_by_rule(rows, rule);
    }
}

void dnn_placer_keep_order(dnn_placer *self)
{
    memcpy(self->best_blocks, self->blocks, (size_t)self->block_count * sizeof *self->blocks);
}

void dnn_placer_vary_turns(dnn_placer *self, size_t threshold, uint64_t seed)
{
    for (int i = 0; i < self->block_count; i++) {
        dnn_row_block *rows = &self->blocks[i];
        *rows = self->best_blocks[i];
        rows->turn = i;
        if (rows->top > threshold)
            rows->turn -= (int64_t)(dnn_scramble(seed + (uint64_t)i) % (uint64_t)(i + 1)) + 1;
    }
}

bool dnn_placer_start(dnn_placer *self, const dnn_program *program, const dnn_plan *plan,
                      dnn_error *error)
{
    int slots = program->slot_count;
    *self = (dnn_placer){program, dnn_plan_lifetimes(program, plan, error), .error = error};
    self->steps = (dnn_period){0, plan->step_count - 1};
    self->blocks = dnn_alloc(slots, sizeof *self->blocks, error);
    self->offsets = dnn_alloc(slots, sizeof *self->offsets, error);
    if (!self->lives || !self->blocks || !self->offsets ||
        !dnn_occupancy_start(&self->occupancy, plan->step_count, error))
        return false;
    self->block_count = collect_blocks(self->lives, slots, self->blocks);
    self->best_blocks = dnn_alloc(self->block_count, sizeof *self->best_blocks, error);
    return self->best_blocks != NULL;
}

size_t dnn_placer_work_bytes(const dnn_placer *self)
{
    return dnn_heap_bytes(&self->occupancy.heap) +
           (size_t)self->block_count * 2 * sizeof(dnn_row_block) +
           (size_t)self->program->slot_count * (sizeof *self->lives + 2 * sizeof(size_t));
}

void dnn_placer_release(dnn_placer *self)
{
    dnn_occupancy_release(&self->occupancy);
    free(self->best_blocks);
    free(self->offsets);
    free(self->blocks);
    free(self->lives);
}
