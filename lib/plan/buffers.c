/* Placement of whole tensors in whole buffers, for plans by whole layers. */
#include <stdlib.h>

#include "plan/lifetime.h"
#include "plan/occupancy.h"

/* A root, with all those that take its rows over. */
typedef struct tenant {
    const dnn_tensor *root;
    dnn_period period;
    size_t bytes;
    int buffer;
    size_t priority;
} tenant;

/* Further orders are tried within these limits. */
enum { MOST_VARIATIONS = 64, MOST_TURNS = 8000 };

static int collect_tenants(const dnn_program *program, const dnn_lifetime *lives, tenant *tenants)
{
    int count = 0;
    for (int i = 0; i < program->tensor_count; i++) {
        const dnn_tensor *root = program->tensors[i];
        if (!dnn_tensor_has_slots(root) || lives[root->first_slot].home != root->first_slot)
            continue;
        dnn_period period = {INT32_MAX, 0};
        for (int slot = root->first_slot; slot < root->first_slot + root->rows; slot++)
            period = (dnn_period){dnn_min(period.first, lives[slot].first),
                                  dnn_max(period.last, lives[slot].last)};
        size_t bytes = dnn_round_up(dnn_tensor_bytes(root), program->target->alignment);
        tenants[count++] = (tenant){root, period, bytes, .priority = bytes};
    }
    return count;
}

static int largest_first(const void *left, const void *right)
{
    const tenant *a = left;
    const tenant *b = right;
    if (a->priority != b->priority)
        return a->priority > b->priority ? -1 : 1;
    return a->root->index - b->root->index;
}

static int earliest_first(const void *left, const void *right)
{
    const tenant *a = left;
    const tenant *b = right;
    return a->period.first != b->period.first ? a->period.first - b->period.first
                                              : largest_first(left, right);
}

typedef struct housing {
    tenant *tenants;
    int tenant_count;
    size_t *sizes; /* by buffer */
    int buffer_count;
    dnn_occupancy occupancy; /* buffer i is byte i */
} housing;

/* A buffer that is large enough beats one that must grow; among either, the nearest in size wins.
 */
static bool suits_better(size_t size, size_t other_size, size_t bytes)
{
    return other_size >= bytes ? size >= bytes && size < other_size : size > other_size;
}

static int choose_buffer(const housing *self, const tenant *next)
{
    int best = self->buffer_count;
    for (dnn_extent gap = {0, 0}; gap.end < (size_t)self->buffer_count;) {
        gap = dnn_occupancy_find(&self->occupancy, next->period, gap.end, 1, 1);
        for (size_t i = gap.begin; i < gap.end && i < (size_t)self->buffer_count; i++) {
            if (best == self->buffer_count ||
                suits_better(self->sizes[i], self->sizes[best], next->bytes))
                best = (int)i;
        }
    }
    return best;
}

static bool house_in_turn(housing *self, size_t *total, dnn_error *error)
{
    dnn_occupancy_clear(&self->occupancy);
    self->buffer_count = 0;
    *total = 0;
    for (tenant *next = self->tenants; next < self->tenants + self->tenant_count; next++) {
        next->buffer = choose_buffer(self, next);
        size_t buffer = (size_t)next->buffer;
        if (next->buffer == self->buffer_count)
            self->sizes[self->buffer_count++] = 0;
        size_t growth = next->bytes - dnn_min_size(next->bytes, self->sizes[buffer]);
        self->sizes[buffer] += growth;
        *total += growth;
        if (!dnn_occupancy_take(&self->occupancy, next->period, (dnn_extent){buffer, buffer + 1},
                                error))
            return false;
    }
    return true;
}

static void record(const housing *self, dnn_plan *plan)
{
    plan->buffer_count = self->buffer_count;
    plan->arena_bytes = 0;
    for (int i = 0; i < self->buffer_count; i++) {
        plan->buffer_starts[i] = plan->arena_bytes;
        plan->arena_bytes += self->sizes[i];
    }
    for (const tenant *next = self->tenants; next < self->tenants + self->tenant_count; next++) {
        for (int row = 0; row < next->root->rows; row++)
            plan->offsets[next->root->first_slot + row] =
                plan->buffer_starts[next->buffer] + (size_t)row * dnn_row_bytes(next->root);
    }
}

/* Each tenant counts as between half of its size and all of it. */
static void vary_priorities(housing *self, int attempt)
{
    for (tenant *next = self->tenants; next < self->tenants + self->tenant_count; next++) {
        uint64_t seed = dnn_scramble((uint64_t)attempt << 32 | (uint64_t)next->root->index);
        next->priority = next->bytes - seed % (next->bytes / 2 + 1);
    }
}

/* Largest first suits branches, and earliest first chains. Variations of the first follow. */
static bool house(housing *self, dnn_plan *plan, dnn_error *error)
{
    int variations = dnn_min(MOST_TURNS / dnn_max(self->tenant_count, 1), MOST_VARIATIONS);
    for (int i = 0; i < 2 + variations; i++) {
        size_t total;
        if (i >= 2)
            vary_priorities(self, i);
        qsort(self->tenants, self->tenant_count, sizeof *self->tenants,
              i == 1 ? earliest_first : largest_first);
        if (!house_in_turn(self, &total, error))
            return false;
        if (i == 0 || total < plan->arena_bytes)
            record(self, plan);
    }
    return true;
}

bool dnn_plan_place_in_buffers(const dnn_program *program, dnn_plan *plan, dnn_error *error)
{
    dnn_lifetime *lives = dnn_plan_lifetimes(program, plan, error);
    housing self = {.tenants = dnn_alloc(program->tensor_count, sizeof *self.tenants, error),
                    .sizes = dnn_alloc(program->tensor_count, sizeof *self.sizes, error)};
    plan->offsets = dnn_alloc(program->slot_count, sizeof *plan->offsets, error);
    plan->buffer_starts = dnn_alloc(program->tensor_count, sizeof *plan->buffer_starts, error);
    bool ok = lives && self.tenants && self.sizes && plan->offsets && plan->buffer_starts &&
              dnn_occupancy_start(&self.occupancy, plan->step_count, error);
    self.tenant_count = ok ? collect_tenants(program, lives, self.tenants) : 0;
    ok = ok && house(&self, plan, error);
    for (int slot = 0; ok && slot < program->slot_count; slot++)
        plan->offsets[slot] = plan->offsets[lives[slot].home];
    dnn_occupancy_release(&self.occupancy);
    free(self.sizes);
    free(self.tenants);
    free(lives);
    return ok;
}
