/* Placement: rows that live and die together form blocks, placed largest first, each in the
 * lowest gap that it fits. */
#include <stdlib.h>
#include <string.h>

#include "plan/lifetime.h"

typedef struct block {
    int first_slot, slot_count;
    int first, last; /* steps */
    size_t bytes, offset;
} block;

static int collect_blocks(const dnn_program *program, const dnn_lifetime *lives, bool keeps_all,
                          block *blocks)
{
    int count = 0;
    for (int slot = 0; slot < program->slot_count; slot++) {
        const dnn_lifetime *life = &lives[slot];
        if (life->home != slot)
            continue;
        block next = {slot,        1, keeps_all ? 0 : life->first, keeps_all ? 0 : life->last,
                      life->bytes, 0};
        block *previous = count > 0 ? &blocks[count - 1] : NULL;
        if (previous && previous->first_slot + previous->slot_count == slot &&
            lives[slot - 1].tensor == life->tensor && previous->first == next.first &&
            previous->last == next.last) {
            previous->slot_count++;
            previous->bytes += life->bytes;
        } else {
            blocks[count++] = next;
        }
    }
    return count;
}

static int largest_first(const void *left, const void *right)
{
    const block *a = left;
    const block *b = right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return a->first != b->first ? a->first - b->first : a->first_slot - b->first_slot;
}

/* The blocks before `index` are placed, and sorted by offset; this one joins them. */
static size_t place_block(block *blocks, int index)
{
    block next = blocks[index];
    size_t bytes = dnn_round_up(next.bytes, DNN_CACHE_LINE);
    for (int i = 0; i < index; i++) {
        const block *other = &blocks[i];
        if (other->offset >= next.offset + bytes)
            break;
        if (other->first <= next.last && next.first <= other->last)
            next.offset = dnn_max_size(next.offset,
                                       dnn_round_up(other->offset + other->bytes, DNN_CACHE_LINE));
    }
    int position = index;
    while (position > 0 && blocks[position - 1].offset > next.offset)
        position--;
    memmove(&blocks[position + 1], &blocks[position], (size_t)(index - position) * sizeof next);
    blocks[position] = next;
    return next.offset + bytes;
}

bool dnn_plan_place(const dnn_program *program, dnn_plan *plan, dnn_error *error)
{
    dnn_lifetime *lives = dnn_plan_lifetimes(program, plan, error);
    block *blocks = dnn_alloc(program->slot_count, sizeof *blocks, error);
    plan->offsets = dnn_alloc(program->slot_count, sizeof *plan->offsets, error);
    bool ok = lives && blocks && plan->offsets;
    if (ok) {
        int count =
            collect_blocks(program, lives, plan->options.schedule == DNN_SCHEDULE_NO_REUSE, blocks);
        qsort(blocks, count, sizeof *blocks, largest_first);
        for (int i = 0; i < count; i++)
            plan->arena_bytes = dnn_max_size(plan->arena_bytes, place_block(blocks, i));
        for (int i = 0; i < count; i++) {
            for (int row = 0; row < blocks[i].slot_count; row++) {
                int slot = blocks[i].first_slot + row;
                plan->offsets[slot] = blocks[i].offset + (size_t)row * lives[slot].bytes;
            }
        }
        for (int slot = 0; slot < program->slot_count; slot++)
            plan->offsets[slot] = plan->offsets[lives[slot].home];
    }
    free(blocks);
    free(lives);
    return ok;
}
