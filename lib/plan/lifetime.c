#include "plan/lifetime.h"

#include <stdlib.h>

static void touch(dnn_lifetime *lives, const dnn_tensor *tensor, dnn_rows rows, int step)
{
    for (int row = rows.begin; row < rows.end; row++) {
        dnn_lifetime *life = &lives[tensor->first_slot + row];
        life->first = dnn_min(life->first, step);
        life->last = step;
    }
}

static bool fills_its_rows(const dnn_tensor *tensor)
{
    return dnn_tensor_is_in_arena(tensor) && dnn_row_bytes(tensor) == dnn_row_bytes(tensor->root);
}

/* The other input must not see these rows change under it. */
static bool can_run_in_place(const dnn_op *op, int input)
{
    const dnn_tensor *source = op->inputs[input];
    const dnn_tensor *other = op->inputs[1 - input];
    return op->output && dnn_op_may_overwrite(op, input) && fills_its_rows(source) &&
           fills_its_rows(op->output) &&
           (!other || other->root != source->root ||
            (other == source && dnn_op_may_overwrite(op, 1 - input)));
}

/* Lets each row that a step makes take the place of the input row that dies in that step. */
static void overwrite_in_place(dnn_lifetime *lives, const dnn_op *op, int input, dnn_rows rows,
                               int step)
{
    for (int row = rows.begin; row < rows.end; row++) {
        int slot = op->output->first_slot + row;
        int home = lives[op->inputs[input]->first_slot + row].home;
        if (lives[slot].home == slot && lives[slot].first == step && lives[home].last == step) {
            lives[slot].home = home;
            lives[home].last = lives[slot].last;
        }
    }
}

dnn_lifetime *dnn_plan_lifetimes(const dnn_program *program, const dnn_plan *plan, dnn_error *error)
{
    dnn_lifetime *lives = dnn_alloc(program->slot_count, sizeof *lives, error);
    if (!lives)
        return NULL;
    for (int i = 0; i < program->tensor_count; i++) {
        const dnn_tensor *root = program->tensors[i];
        for (int row = 0; row < root->rows && !root->parent && !root->constant; row++) {
            int slot = root->first_slot + row;
            lives[slot] = (dnn_lifetime){plan->step_count, 0, slot, i, dnn_row_bytes(root)};
        }
    }
    for (int s = 0; s < plan->step_count; s++) {
        const dnn_op *op = program->ops[plan->steps[s].op];
        if (op->output)
            touch(lives, op->output, plan->steps[s].rows, s);
        for (int i = 0; i < DNN_MAX_OP_INPUTS; i++) {
            if (dnn_tensor_is_in_arena(op->inputs[i]))
                touch(lives, op->inputs[i], dnn_op_rows_read(op, i, plan->steps[s].rows), s);
        }
    }
    for (int s = 0; s < plan->step_count && plan->options.schedule != DNN_SCHEDULE_NO_REUSE; s++) {
        const dnn_op *op = program->ops[plan->steps[s].op];
        for (int i = 0; i < DNN_MAX_OP_INPUTS; i++) {
            if (can_run_in_place(op, i))
                overwrite_in_place(lives, op, i, plan->steps[s].rows, s);
        }
    }
    return lives;
}

size_t *dnn_plan_live_bytes(const dnn_program *program, const dnn_plan *plan, dnn_error *error)
{
    dnn_lifetime *lives = dnn_plan_lifetimes(program, plan, error);
    size_t *live = lives ? dnn_alloc((size_t)plan->step_count + 1, sizeof *live, error) : NULL;
    for (int slot = 0; live && slot < program->slot_count; slot++) {
        if (lives[slot].home == slot) {
            live[lives[slot].first] += lives[slot].bytes;
            live[lives[slot].last + 1] -= lives[slot].bytes;
        }
    }
    for (int s = 1; live && s < plan->step_count; s++)
        live[s] += live[s - 1];
    free(lives);
    return live;
}
