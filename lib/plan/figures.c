/* What a plan adds up to. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/characters.h"
#include "plan/memories.h"

enum { NAMED_TENSORS = 4, LONGEST_NAME = 64 };

dnn_period *dnn_plan_op_periods(const dnn_program *program, const dnn_plan *plan, dnn_error *error)
{
    dnn_period *periods = dnn_alloc(program->op_count, sizeof *periods, error);
    for (int s = 0; periods && s < plan->step_count; s++) {
        if (plan->steps[s].rows.begin == 0)
            periods[plan->steps[s].op].first = s;
        periods[plan->steps[s].op].last = s;
    }
    return periods;
}

const char **dnn_root_names(const dnn_program *program, dnn_error *error)
{
    const char **names = dnn_alloc(program->tensor_count, sizeof *names, error);
    for (int i = 0; names && i < program->op_count; i++) {
        const dnn_op *op = program->ops[i];
        for (int j = 0; j < op->output_count; j++) {
            const dnn_tensor *root = op->outputs[j]->root;
            bool takes_layers_name = j == 0 && !names[root->index] && *op->name;
            names[root->index] = takes_layers_name ? op->name : root->name;
        }
    }
    return names;
}

static uint64_t held_weight_bytes(const dnn_program *program, const dnn_plan *plan)
{
    uint64_t most = 0;
    uint64_t held = 0;
    for (int s = 0; s < plan->step_count; s++) {
        const dnn_op *op = program->ops[plan->steps[s].op];
        bool is_first = plan->steps[s].rows.begin == 0;
        bool is_last = plan->steps[s].rows.end == dnn_op_rows(op);
        if (is_first && !is_last)
            held += dnn_op_weight_bytes(op);
        most = dnn_max_size(most, held);
        if (is_last && !is_first)
            held -= dnn_op_weight_bytes(op);
    }
    return most;
}

/* A place that rows hand on to each other counts for the one that has it after the step. */
static size_t *bytes_by_root(const dnn_program *program, const dnn_lifetime *lives, int step,
                             dnn_error *error)
{
    size_t *bytes = dnn_alloc(program->tensor_count, sizeof *bytes, error);
    const dnn_lifetime **holders = dnn_alloc(program->slot_count, sizeof(dnn_lifetime *), error);
    for (int slot = 0; holders && slot < program->slot_count; slot++) {
        const dnn_lifetime *life = &lives[slot];
        if (life->first <= step && step <= life->last &&
            (!holders[life->home] || holders[life->home]->first < life->first))
            holders[life->home] = life;
    }
    for (int slot = 0; bytes && holders && slot < program->slot_count; slot++) {
        if (holders[slot])
            bytes[holders[slot]->tensor] += holders[slot]->bytes;
    }
    if (!holders) {
        free(bytes);
        bytes = NULL;
    }
    free(holders);
    return bytes;
}

/* Lists the largest shares, which it takes out of `bytes`. */
static void list_shares(size_t *bytes, const char **names, int count, char *text, size_t size)
{
    size_t length = 0;
    for (int named = 0; named < NAMED_TENSORS && count > 0 && length < size; named++) {
        int largest = 0;
        for (int i = 1; i < count; i++)
            largest = bytes[i] > bytes[largest] ? i : largest;
        if (bytes[largest] == 0)
            break;
        length +=
            (size_t)snprintf(text + length, size - length, "%s%.*s%s (%zu bytes)",
                             named > 0 ? ", " : "", LONGEST_NAME, names[largest],
                             strlen(names[largest]) > LONGEST_NAME ? "..." : "", bytes[largest]);
        bytes[largest] = 0;
    }
    size_t rest = 0;
    for (int i = 0; i < count; i++)
        rest += bytes[i];
    if (rest > 0 && length < size)
        snprintf(text + length, size - length, " and %zu bytes of others", rest);
    dnn_make_printable(text, '?');
}

static bool add_peak(const dnn_program *program, const dnn_plan *plan, dnn_plan_figures *figures,
                     dnn_error *error)
{
    dnn_lifetime *lives = dnn_plan_lifetimes(program, plan, error);
    size_t *live = lives ? dnn_live_bytes(program, plan, lives, error) : NULL;
    int step = live ? dnn_fullest_step(plan, live) : 0;
    size_t *bytes = live ? bytes_by_root(program, lives, step, error) : NULL;
    const char **names = bytes ? dnn_root_names(program, error) : NULL;
    bool ok = names != NULL;
    if (ok) {
        figures->lower_bound_bytes = live[step];
        list_shares(bytes, names, program->tensor_count, figures->peak_layers,
                    sizeof figures->peak_layers);
    }
    free(names);
    free(bytes);
    free(live);
    free(lives);
    return ok;
}

void dnn_add_program_figures(const dnn_program *program, dnn_plan_figures *figures)
{
    figures->macs += dnn_program_macs(program);
    for (int i = 0; i < program->op_count; i++)
        figures->weight_bytes +=
            program->ops[i]->strip == 0 ? dnn_op_table_bytes(program->ops[i]) : 0;
    for (int i = 0; i < program->tensor_count; i++) {
        const dnn_tensor *tensor = program->tensors[i];
        if (tensor->storage == DNN_CONSTANT) {
            figures->weight_bytes += dnn_tensor_bytes(tensor);
        } else if (!tensor->parent) {
            figures->unshared_bytes += dnn_tensor_bytes(tensor);
            figures->tensors++;
        }
    }
    figures->state_bytes = dnn_program_state_bytes(program);
}

bool dnn_plan_figures_of(const dnn_program *program, const dnn_plan *plan,
                         dnn_plan_figures *figures, dnn_error *error)
{
    *figures = (dnn_plan_figures){.arena_bytes = plan->arena_bytes,
                                  .scratch_bytes = dnn_program_scratch_bytes(program),
                                  .held_weight_bytes = held_weight_bytes(program, plan),
                                  .steps = (uint64_t)plan->step_count,
                                  .buffers = (uint64_t)dnn_max(plan->buffer_count, 1)};
    figures->excess_bytes = dnn_plan_excess(program, plan);
    dnn_add_program_figures(program, figures);
    return dnn_add_memory_figures(program, plan, figures, error) &&
           add_peak(program, plan, figures, error);
}
