/* What keeps a plan from being smaller. */
#include <stdlib.h>

#include "plan/lifetime.h"

/* A tensor matters from this share of the peak on, and a step within this share of the peak. */
enum { LEAST_SHARE = 8, NEAR_PEAK_SHARE = 4 };

/* The steps during which all the rows of a root are alive. It is empty if there are none. */
static dnn_period whole_period(const dnn_tensor *root, const dnn_lifetime *lives)
{
    dnn_period whole = {.first = 0, .last = INT32_MAX};
    for (const dnn_lifetime *life = lives + root->first_slot;
         life < lives + root->first_slot + root->rows; life++) {
        whole.first = dnn_max(whole.first, life->first);
        whole.last = dnn_min(whole.last, life->last);
    }
    return whole;
}

/* For each step, the first from it on with at least that many bytes alive. Release with free(). */
static int *find_next_full(const dnn_plan *plan, const size_t *live, size_t bytes, dnn_error *error)
{
    int *steps = dnn_alloc(plan->step_count, sizeof *steps, error);
    for (int step = plan->step_count - 1, next = plan->step_count; steps && step >= 0; step--) {
        next = live[step] >= bytes ? step : next;
        steps[step] = next;
    }
    return steps;
}

static size_t bytes_alive(const dnn_tensor *root, const dnn_lifetime *lives, int step)
{
    size_t rows = 0;
    for (int slot = root->first_slot; slot < root->first_slot + root->rows; slot++)
        rows += lives[slot].first <= step && step <= lives[slot].last;
    return rows * dnn_row_bytes(root);
}

static bool is_joined(const dnn_program *program, const dnn_tensor *root)
{
    int writers = 0;
    for (int i = 0; i < program->op_count; i++) {
        for (int j = 0; j < program->ops[i]->output_count; j++)
            writers += program->ops[i]->outputs[j]->root == root;
    }
    return writers > 1;
}

static void add_burden(dnn_burdens *found, const dnn_tensor *root, size_t bytes)
{
    dnn_burden burden = {.serial = root->serial, .bytes = bytes};
    int at = found->count;
    for (; at > 0 && found->tensors[at - 1].bytes < burden.bytes; at--) {
        if (at < DNN_COUNT(found->tensors))
            found->tensors[at] = found->tensors[at - 1];
    }
    if (at < DNN_COUNT(found->tensors))
        found->tensors[at] = burden;
    found->count = dnn_min(found->count + 1, DNN_COUNT(found->tensors));
}

bool dnn_plan_burdens(const dnn_program *program, const dnn_plan *plan, dnn_burdens *found,
                      dnn_error *error)
{
    *found = (dnn_burdens){0};
    dnn_lifetime *lives = dnn_plan_lifetimes(program, plan, error);
    size_t *live = lives ? dnn_live_bytes(program, plan, lives, error) : NULL;
    int fullest = live ? dnn_fullest_step(plan, live) : 0;
    size_t peak = live ? live[fullest] : 0;
    int *next_peaks = live ? find_next_full(plan, live, peak, error) : NULL;
    int *next_near =
        next_peaks ? find_next_full(plan, live, peak - peak / NEAR_PEAK_SHARE, error) : NULL;
    for (int i = 0; next_near && i < program->tensor_count; i++) {
        const dnn_tensor *tensor = program->tensors[i];
        if (!dnn_tensor_is_in_arena(tensor))
            continue;
        dnn_period whole = whole_period(tensor, lives);
        if (tensor->rows == 1 && tensor->width > 1)
            found->has_one_row |= next_peaks[whole.first] <= whole.last;
        if (tensor->rows <= 1 || tensor->parent)
            continue;
        bool is_whole = next_near[whole.first] <= whole.last;
        size_t bytes = is_whole ? dnn_tensor_bytes(tensor) : bytes_alive(tensor, lives, fullest);
        if (bytes >= peak / LEAST_SHARE && (is_whole || is_joined(program, tensor)))
            add_burden(found, tensor, bytes);
    }
    bool ok = next_near != NULL;
    free(next_near);
    free(next_peaks);
    free(live);
    free(lives);
    return ok;
}
