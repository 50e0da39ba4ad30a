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

/* No other input may see these rows change under it. */
bool dnn_can_run_in_place(const dnn_op *op, int input)
{
    const dnn_tensor *source = op->inputs[input];
    if (!dnn_op_may_overwrite(op, input) || !fills_its_rows(source) ||
        !fills_its_rows(op->outputs[0]))
        return false;
    for (int i = 0; i < op->input_count; i++) {
        const dnn_tensor *other = op->inputs[i];
        if (other && other->root == source->root &&
            (other != source || !dnn_op_may_overwrite(op, i)))
            return false;
    }
    return true;
}

/* The slot whose place an output row could take over in this step, or -1. */
static int place_to_inherit(const dnn_lifetime *lives, const dnn_op *op, int input, int row,
                            int step)
{
    int slot = op->outputs[0]->first_slot + row;
    int home = lives[op->inputs[input]->first_slot + row].home;
    bool is_free = lives[slot].home == slot && lives[slot].first == step && !lives[slot].is_port;
    return is_free && lives[home].last == step ? home : -1;
}

/* Separate buffers hold whole tensors, so there a root inherits from one root or not at all. */
static bool inherits_whole_root(const dnn_lifetime *lives, const dnn_op *op, int input, int step)
{
    bool is_whole = op->outputs[0]->rows == op->outputs[0]->root->rows;
    for (int row = 0; is_whole && row < op->outputs[0]->rows; row++)
        is_whole = place_to_inherit(lives, op, input, row, step) >= 0;
    return is_whole;
}

/* Lets each row that a step makes take the place of the input row that dies in that step. */
static void overwrite_in_place(const dnn_program *program, const dnn_plan *plan,
                               dnn_lifetime *lives, int step, int input)
{
    const dnn_op *op = program->ops[plan->steps[step].op];
    if (!dnn_can_run_in_place(op, input) ||
        (plan->options.separate_buffers && !inherits_whole_root(lives, op, input, step)))
        return;
    for (int row = plan->steps[step].rows.begin; row < plan->steps[step].rows.end; row++) {
        dnn_lifetime *life = &lives[op->outputs[0]->first_slot + row];
        int home = place_to_inherit(lives, op, input, row, step);
        if (home >= 0) {
            life->home = home;
            lives[home].last = life->last;
        }
    }
}

static void start_lives(const dnn_program *program, const dnn_plan *plan, dnn_lifetime *lives)
{
    bool keeps_all = plan->options.schedule == DNN_SCHEDULE_NO_REUSE;
    for (int i = 0; i < program->tensor_count; i++) {
        const dnn_tensor *root = program->tensors[i];
        dnn_lifetime life = {.first = keeps_all ? 0 : plan->step_count - 1,
                             .last = keeps_all ? plan->step_count - 1 : 0,
                             .tensor = i,
                             .bytes = dnn_row_bytes(root)};
        for (int row = 0; row < root->rows && dnn_tensor_has_slots(root); row++) {
            life.home = root->first_slot + row;
            lives[life.home] = life;
        }
    }
    bool has_whole_ports =
        dnn_target_has(program->target, DNN_CONTIGUOUS_PORTS) && !plan->options.stream_rows;
    for (int i = 0; has_whole_ports && i < program->op_count; i++) {
        const dnn_op *op = program->ops[i];
        const dnn_tensor *root = dnn_op_is_port(op) ? dnn_op_result(op)->root : NULL;
        for (int row = 0; root && row < root->rows; row++)
            lives[root->first_slot + row].is_port = true;
    }
}

dnn_lifetime *dnn_plan_lifetimes(const dnn_program *program, const dnn_plan *plan, dnn_error *error)
{
    dnn_lifetime *lives = dnn_alloc(program->slot_count, sizeof *lives, error);
    if (!lives)
        return NULL;
    start_lives(program, plan, lives);
    if (plan->options.schedule == DNN_SCHEDULE_NO_REUSE)
        return lives;
    for (int s = 0; s < plan->step_count; s++) {
        const dnn_op *op = program->ops[plan->steps[s].op];
        for (int i = 0; i < op->output_count; i++)
            touch(lives, op->outputs[i], dnn_op_rows_written(op, plan->steps[s].rows), s);
        touch(lives, dnn_op_result(op), dnn_op_rows_reread(op, plan->steps[s].rows), s);
        for (int i = 0; i < op->input_count; i++) {
            if (dnn_tensor_is_in_arena(op->inputs[i]))
                touch(lives, op->inputs[i], dnn_op_rows_read(op, i, plan->steps[s].rows), s);
        }
    }
    for (int s = 0; s < plan->step_count; s++) {
        for (int i = 0; i < program->ops[plan->steps[s].op]->input_count; i++)
            overwrite_in_place(program, plan, lives, s, i);
    }
    return lives;
}

size_t *dnn_live_bytes(const dnn_program *program, const dnn_plan *plan, const dnn_lifetime *lives,
                       dnn_error *error)
{
    size_t *live = dnn_alloc((size_t)plan->step_count + 1, sizeof *live, error);
    for (int slot = 0; live && slot < program->slot_count; slot++) {
        if (lives[slot].home == slot) {
            live[lives[slot].first] += lives[slot].bytes;
            live[lives[slot].last + 1] -= lives[slot].bytes;
        }
    }
    for (int s = 1; live && s < plan->step_count; s++)
        live[s] += live[s - 1];
    return live;
}

int dnn_fullest_step(const dnn_plan *plan, const size_t *live_bytes)
{
    int fullest = 0;
    for (int s = 1; s < plan->step_count; s++)
        fullest = live_bytes[s] > live_bytes[fullest] ? s : fullest;
    return fullest;
}

size_t *dnn_plan_live_bytes(const dnn_program *program, const dnn_plan *plan, dnn_error *error)
{
    dnn_lifetime *lives = dnn_plan_lifetimes(program, plan, error);
    size_t *live = lives ? dnn_live_bytes(program, plan, lives, error) : NULL;
    free(lives);
    return live;
}
