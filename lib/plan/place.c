/* Placement in one arena: several orders of turns are tried, and the lowest is kept. */
#include <stdlib.h>

#include "plan/placer.h"

static bool try_orders(dnn_placer *self, dnn_plan *plan, size_t bound, dnn_placement_effort effort)
{
    size_t enough = dnn_max_size(bound, effort.enough_bytes);
    int64_t attempts = dnn_clamp(effort.turns / dnn_max(self->block_count, 1), 2, effort.attempts);
    plan->arena_bytes = SIZE_MAX;
    for (int attempt = 0; attempt < attempts && plan->arena_bytes > enough; attempt++) {
        uint64_t seed = dnn_scramble((uint64_t)attempt);
        size_t best = plan->arena_bytes;
        if (attempt < DNN_TURN_RULE_COUNT)
            dnn_placer_follow_rule(self, (dnn_turn_rule)attempt);
        else
            dnn_placer_vary_turns(self, best - 1 - (best - bound) * (seed % 4) / 8, seed);
        size_t bytes;
        if (!dnn_place_in_turn(self, best, &bytes))
            return false;
        if (bytes > best)
            continue;
        plan->arena_bytes = bytes;
        dnn_placer_keep_order(self);
        for (int slot = 0; slot < self->program->slot_count; slot++)
            plan->offsets[slot] = self->offsets[self->lives[slot].home];
    }
    plan->arena_bytes = dnn_round_up(plan->arena_bytes, self->program->target->alignment);
    return true;
}

bool dnn_plan_place(const dnn_program *program, dnn_plan *plan, dnn_placement_effort effort,
                    dnn_error *error)
{
    dnn_placer self;
    bool ok = dnn_placer_start(&self, program, plan, error);
    size_t *live = ok ? dnn_live_bytes(program, plan, self.lives, error) : NULL;
    plan->offsets = dnn_alloc(program->slot_count, sizeof *plan->offsets, error);
    ok = live && plan->offsets &&
         try_orders(&self, plan, live[dnn_fullest_step(plan, live)], effort);
    plan->work_bytes = dnn_placer_work_bytes(&self);
    dnn_placer_release(&self);
    free(live);
    return ok;
}
