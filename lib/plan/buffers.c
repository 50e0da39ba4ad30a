/* Placement of whole tensors in whole buffers, for plans by whole layers. */
#include <stdlib.h>

#include "plan/lifetime.h"
#include "plan/occupancy.h"

/* A root, with all those that take its rows over. */
typedef struct tenant {
    const dnn_tensor *root;
    dnn_period period;
    size_t bytes;
} tenant;

static int collect_tenants(const dnn_program *program, const dnn_lifetime *lives, tenant *tenants)
{
    int count = 0;
    for (int i = 0; i < program->tensor_count; i++) {
        const dnn_tensor *root = program->tensors[i];
        if (root->parent || root->constant || lives[root->first_slot].home != root->first_slot)
            continue;
        dnn_period period = {INT32_MAX, 0};
        for (int slot = root->first_slot; slot < root->first_slot + root->rows; slot++)
            period = (dnn_period){dnn_min(period.first, lives[slot].first),
                                  dnn_max(period.last, lives[slot].last)};
        size_t bytes = (size_t)root->rows * dnn_row_bytes(root);
        tenants[count++] = (tenant){root, period, dnn_round_up(bytes, program->target->alignment)};
    }
    return count;
}

static int largest_first(const void *left, const void *right)
{
    const tenant *a = left;
    const tenant *b = right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return a->root->index - b->root->index;
}

/* Tenants come largest first, so any buffer will do. Each takes a buffer whole, so the lowest free
 * byte is the start of a free buffer, or the arena's end. */
static bool house(const tenant *next, dnn_occupancy *occupancy, dnn_plan *plan, dnn_error *error)
{
    size_t start = dnn_occupancy_find(occupancy, next->period, 1, 1).begin;
    if (start == plan->arena_bytes) {
        plan->buffer_starts[plan->buffer_count++] = start;
        plan->arena_bytes += next->bytes;
    }
    int buffer = dnn_plan_buffer_at(plan, start);
    size_t end =
        buffer + 1 < plan->buffer_count ? plan->buffer_starts[buffer + 1] : plan->arena_bytes;
    for (int row = 0; row < next->root->rows; row++)
        plan->offsets[next->root->first_slot + row] = start + row * dnn_row_bytes(next->root);
    return dnn_occupancy_take(occupancy, next->period, (dnn_extent){start, end}, error);
}

bool dnn_plan_place_in_buffers(const dnn_program *program, dnn_plan *plan, dnn_error *error)
{
    dnn_occupancy occupancy = {0};
    dnn_lifetime *lives = dnn_plan_lifetimes(program, plan, error);
    tenant *tenants = dnn_alloc(program->tensor_count, sizeof *tenants, error);
    plan->offsets = dnn_alloc(program->slot_count, sizeof *plan->offsets, error);
    plan->buffer_starts = dnn_alloc(program->tensor_count, sizeof *plan->buffer_starts, error);
    bool ok = lives && tenants && plan->offsets && plan->buffer_starts &&
              dnn_occupancy_start(&occupancy, plan->step_count, error);
    int count = ok ? collect_tenants(program, lives, tenants) : 0;
    if (ok)
        qsort(tenants, count, sizeof *tenants, largest_first);
    for (int i = 0; ok && i < count; i++)
        ok = house(&tenants[i], &occupancy, plan, error);
    for (int slot = 0; ok && slot < program->slot_count; slot++)
        plan->offsets[slot] = plan->offsets[lives[slot].home];
    dnn_occupancy_release(&occupancy);
    free(tenants);
    free(lives);
    return ok;
}
