/* The checker replays a plan's steps over who owns each byte of the arena. */
#include <string.h>

#include "plan/plan.h"

typedef struct extent {
    size_t begin, end;
    int slot;
} extent;

typedef struct row_state {
    enum { UNWRITTEN, PRESENT, LOST } presence;
    int read_in_step; /* the last step that read it, counted from 1 */
    int writer_count; /* the operations that have yet to write their part of it */
} row_state;

typedef struct checker {
    const dnn_program *program;
    const dnn_plan *plan;
    dnn_error *error;
    row_state *rows; /* by slot */
    extent *owners;  /* the present rows, by offset */
    int owner_count;
    bool **is_done; /* by operation and row */
    /* The operations that write to each root, as lists: heads by tensor, links by operation. */
    int *first_writer, *next_writer;
    int step;
} checker;

static bool shares_channels(const dnn_tensor *a, const dnn_tensor *b)
{
    if (a->pixel_stride != b->pixel_stride)
        return true;
    return a->row_offset < b->row_offset + b->channels &&
           b->row_offset < a->row_offset + a->channels;
}

/* Whether every operation that makes a part of this row of `tensor` has run. */
static bool is_complete(const checker *self, const dnn_tensor *tensor, int row)
{
    int slot = tensor->first_slot + row;
    if (self->rows[slot].writer_count == 0)
        return true;
    for (int i = self->first_writer[tensor->root->index]; i >= 0; i = self->next_writer[i]) {
        const dnn_tensor *part = self->program->ops[i]->output;
        int part_row = slot - part->first_slot;
        if (part_row >= 0 && part_row < part->rows && shares_channels(part, tensor) &&
            !self->is_done[i][part_row])
            return false;
    }
    return true;
}

static bool read_rows(checker *self, const dnn_tensor *tensor, dnn_rows rows)
{
    for (int row = rows.begin; row < rows.end; row++) {
        row_state *state = &self->rows[tensor->first_slot + row];
        if (state->presence == LOST)
            return dnn_fail(self->error, "row %d of '%s' has been overwritten", row, tensor->name);
        if (state->presence == UNWRITTEN || !is_complete(self, tensor, row))
            return dnn_fail(self->error, "row %d of '%s' has not been computed", row, tensor->name);
        state->read_in_step = self->step + 1;
    }
    return true;
}

/* Whether all that this step reads of `slot` is replaced, element by element, by output `row`. */
static bool is_exact_alias(const checker *self, const dnn_op *op, int row, int slot)
{
    const dnn_tensor *out = op->output;
    const size_t *offsets = self->plan->offsets;
    for (int i = 0; i < DNN_MAX_OP_INPUTS; i++) {
        const dnn_tensor *in = op->inputs[i];
        if (!dnn_tensor_is_in_arena(in) || slot < in->first_slot ||
            slot >= in->first_slot + in->rows)
            continue;
        if (!dnn_op_may_overwrite(op, i) || in->first_slot + row != slot ||
            offsets[slot] != offsets[out->first_slot + row] || in->row_offset != out->row_offset ||
            in->pixel_stride != out->pixel_stride)
            return false;
    }
    return true;
}

static int first_owner_after(const checker *self, size_t offset)
{
    int low = 0;
    for (int high = self->owner_count; low < high;) {
        int middle = (low + high) / 2;
        if (self->owners[middle].end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The first write to a row takes its bytes from whatever rows had them. */
static bool claim(checker *self, const dnn_op *op, int row)
{
    const dnn_tensor *tensor = op->output;
    int slot = tensor->first_slot + row;
    size_t bytes = dnn_row_bytes(tensor->root);
    extent mine = {self->plan->offsets[slot], self->plan->offsets[slot] + bytes, slot};
    if (mine.begin > self->plan->arena_bytes || bytes > self->plan->arena_bytes - mine.begin)
        return dnn_fail(self->error, "row %d of '%s' lies outside the arena", row, tensor->name);
    if (mine.begin % dnn_type_size(tensor->type) != 0)
        return dnn_fail(self->error, "row %d of '%s' is not aligned", row, tensor->name);
    int first = first_owner_after(self, mine.begin);
    int end = first;
    for (; end < self->owner_count && self->owners[end].begin < mine.end; end++) {
        int victim = self->owners[end].slot;
        if (self->rows[victim].read_in_step == self->step + 1 &&
            !is_exact_alias(self, op, row, victim))
            return dnn_fail(self->error, "row %d of '%s' overwrites a row that this step uses", row,
                            tensor->name);
        self->rows[victim].presence = LOST;
    }
    memmove(&self->owners[first + 1], &self->owners[end],
            (size_t)(self->owner_count - end) * sizeof mine);
    self->owners[first] = mine;
    self->owner_count += 1 - (end - first);
    self->rows[slot].presence = PRESENT;
    return true;
}

static bool write_rows(checker *self, const dnn_op *op, dnn_rows rows)
{
    for (int row = rows.begin; row < rows.end; row++) {
        row_state *state = &self->rows[op->output->first_slot + row];
        if (state->presence == UNWRITTEN && !claim(self, op, row))
            return false;
        state->writer_count--;
    }
    for (int row = rows.begin; row < rows.end; row++) {
        if (self->rows[op->output->first_slot + row].presence == LOST)
            return dnn_fail(self->error, "row %d of '%s' is overwritten before it is complete", row,
                            op->output->name);
    }
    return true;
}

static bool replay(checker *self, const dnn_step *step)
{
    const dnn_op *op = self->program->ops[step->op];
    dnn_rows rows = step->rows;
    if (rows.begin < 0 || rows.begin >= rows.end || rows.end > dnn_op_rows(op))
        return dnn_fail(self->error, "there are no rows %d to %d", rows.begin, rows.end);
    for (int i = 0; i < DNN_MAX_OP_INPUTS; i++) {
        if (dnn_tensor_is_in_arena(op->inputs[i]) &&
            !read_rows(self, op->inputs[i], dnn_op_rows_read(op, i, rows)))
            return false;
    }
    for (int row = rows.begin; row < rows.end; row++) {
        if (self->is_done[step->op][row])
            return dnn_fail(self->error, "row %d is computed twice", row);
        self->is_done[step->op][row] = true;
    }
    return !op->output || write_rows(self, op, rows);
}

static bool prepare(checker *self, dnn_pool *pool)
{
    const dnn_program *program = self->program;
    dnn_error *error = self->error;
    self->rows = dnn_pool_alloc(pool, program->slot_count, sizeof *self->rows, error);
    self->owners =
        dnn_pool_alloc(pool, (size_t)program->slot_count + 1, sizeof *self->owners, error);
    self->is_done = dnn_pool_alloc(pool, program->op_count, sizeof *self->is_done, error);
    self->first_writer = dnn_pool_alloc(pool, program->tensor_count, sizeof(int), error);
    self->next_writer = dnn_pool_alloc(pool, program->op_count, sizeof(int), error);
    if (!self->rows || !self->owners || !self->is_done || !self->first_writer || !self->next_writer)
        return false;
    for (int i = 0; i < program->tensor_count; i++)
        self->first_writer[i] = -1;
    for (int i = 0; i < program->op_count; i++) {
        const dnn_tensor *output = program->ops[i]->output;
        self->is_done[i] = dnn_pool_alloc(pool, dnn_op_rows(program->ops[i]), sizeof(bool), error);
        if (!self->is_done[i])
            return false;
        if (!output)
            continue;
        self->next_writer[i] = self->first_writer[output->root->index];
        self->first_writer[output->root->index] = i;
        for (int row = 0; row < output->rows; row++)
            self->rows[output->first_slot + row].writer_count++;
    }
    return true;
}

static bool replay_all(checker *self)
{
    const dnn_program *program = self->program;
    for (; self->step < self->plan->step_count; self->step++) {
        const dnn_step *step = &self->plan->steps[self->step];
        if (step->op < 0 || step->op >= program->op_count)
            return dnn_fail(self->error, "step %d: there is no operation %d", self->step, step->op);
        if (!replay(self, step))
            return dnn_fail_at(self->error, "step %d (%s)", self->step,
                               program->ops[step->op]->name);
    }
    for (int i = 0; i < program->op_count; i++) {
        const dnn_op *op = program->ops[i];
        for (int row = 0; row < dnn_op_rows(op) && !op->output; row++) {
            if (!self->is_done[i][row])
                return dnn_fail(self->error, "row %d of output '%s' is never stored", row,
                                op->name);
        }
    }
    return true;
}

bool dnn_plan_check(const dnn_program *program, const dnn_plan *plan, dnn_error *error)
{
    checker self = {.program = program, .plan = plan, .error = error};
    dnn_pool pool = {0};
    bool ok = prepare(&self, &pool) && replay_all(&self);
    dnn_pool_release(&pool);
    return ok;
}
