/* The checker replays a plan's steps over who owns each byte of the arena. */
#include <string.h>

#include "base/numbers.h"
#include "plan/memories.h"

typedef struct extent {
    size_t begin, end;
    int slot;
} extent;

typedef struct row_state {
    enum { UNWRITTEN, PRESENT, LOST } presence;
    int read_in_step; /* the last step that read it, counted from 1 */
    int writer_count; /* the operations that have yet to write their part of it */
} row_state;

/* One of the outputs that lie in a root. */
typedef struct part {
    int op;
    const dnn_tensor *tensor;
    const struct part *next;
} part;

typedef struct checker {
    const dnn_program *program;
    const dnn_plan *plan;
    dnn_error *error;
    row_state *rows; /* by slot */
    extent *owners;  /* the present rows, by offset, with all the spare entries at `gap` */
    int owner_count, gap;
    int *rows_done;     /* by operation */
    const part **parts; /* by root */
    int step;
} checker;

static bool shares_channels(const dnn_tensor *a, const dnn_tensor *b)
{
    if (a->pixel_stride != b->pixel_stride)
        return true;
    return dnn_first_channel(a) < dnn_first_channel(b) + b->channels &&
           dnn_first_channel(b) < dnn_first_channel(a) + a->channels;
}

/* Whether every operation that makes a part of this row of `tensor` has run. */
static bool is_complete(const checker *self, const dnn_tensor *tensor, int row)
{
    int slot = tensor->first_slot + row;
    if (self->rows[slot].writer_count == 0)
        return true;
    for (const part *at = self->parts[tensor->root->index]; at; at = at->next) {
        const dnn_op *op = self->program->ops[at->op];
        int part_row = slot - at->tensor->first_slot;
        int last_share = op->family->accumulates ? dnn_op_rows(op) - 1 : part_row;
        if (part_row >= 0 && part_row < at->tensor->rows && shares_channels(at->tensor, tensor) &&
            self->rows_done[at->op] <= last_share)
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
    const dnn_tensor *out = op->outputs[0];
    const size_t *offsets = self->plan->offsets;
    for (int i = 0; i < op->input_count; i++) {
        const dnn_tensor *in = op->inputs[i];
        if (!dnn_tensor_is_in_arena(in) || slot < in->first_slot ||
            slot >= in->first_slot + in->rows)
            continue;
        if (!dnn_op_may_overwrite(op, i) || in->first_slot + row != slot ||
            offsets[slot] != offsets[out->first_slot + row] || in->row_offset != out->row_offset ||
            in->pixel_stride != out->pixel_stride)
            return false;
    }
    return !op->family->recurs; /* what is no input is then its own row before */
}

static extent *owner_at(const checker *self, int index)
{
    int spare = self->program->slot_count - self->owner_count;
    return &self->owners[index < self->gap ? index : index + spare];
}

/* The gap follows the changes, so that a tall tensor's rows do not each move all the others. */
static void replace_owners(checker *self, int first, int end, extent owner)
{
    if (end != first + 1) {
        int spare = self->program->slot_count - self->owner_count;
        extent *low = &self->owners[dnn_min(end, self->gap)];
        if (end < self->gap)
            memmove(low + spare, low, (size_t)(self->gap - end) * sizeof owner);
        else
            memmove(low, low + spare, (size_t)(end - self->gap) * sizeof owner);
        self->gap = first + 1;
        self->owner_count += 1 - (end - first);
    }
    *owner_at(self, first) = owner;
}

static int first_owner_after(const checker *self, size_t offset)
{
    int low = 0;
    for (int high = self->owner_count; low < high;) {
        int middle = (low + high) / 2;
        if (owner_at(self, middle)->end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The first write to a row takes its bytes from whatever rows had them. */
static bool claim(checker *self, const dnn_op *op, const dnn_tensor *tensor, int row)
{
    int slot = tensor->first_slot + row;
    size_t bytes = dnn_row_bytes(tensor->root);
    extent mine = {self->plan->offsets[slot], self->plan->offsets[slot] + bytes, slot};
    if (mine.begin > self->plan->arena_bytes || bytes > self->plan->arena_bytes - mine.begin)
        return dnn_fail(self->error, "row %d of '%s' lies outside the arena", row, tensor->name);
    if (mine.begin % dnn_type_size(tensor->type) != 0 ||
        mine.begin % dnn_row_alignment(self->program->target, bytes) != 0)
        return dnn_fail(self->error, "row %d of '%s' is not aligned", row, tensor->name);
    int first = first_owner_after(self, mine.begin);
    int end = first;
    for (; end < self->owner_count && owner_at(self, end)->begin < mine.end; end++) {
        int victim = owner_at(self, end)->slot;
        if (self->rows[victim].read_in_step == self->step + 1 &&
            !is_exact_alias(self, op, row, victim))
            return dnn_fail(self->error, "row %d of '%s' overwrites a row that this step uses", row,
                            tensor->name);
        self->rows[victim].presence = LOST;
    }
    replace_owners(self, first, end, mine);
    self->rows[slot].presence = PRESENT;
    return true;
}

static bool write_rows(checker *self, const dnn_op *op, const dnn_tensor *output, dnn_rows step)
{
    dnn_rows rows = dnn_op_rows_written(op, step);
    for (int row = rows.begin; row < rows.end; row++) {
        row_state *state = &self->rows[output->first_slot + row];
        if (state->presence == UNWRITTEN && !claim(self, op, output, row))
            return false;
        state->writer_count -= !op->family->accumulates || step.end == dnn_op_rows(op);
    }
    for (int row = rows.begin; row < rows.end; row++) {
        if (self->rows[output->first_slot + row].presence == LOST)
            return dnn_fail(self->error, "row %d of '%s' is overwritten before it is complete", row,
                            output->name);
    }
    return true;
}

static bool replay(checker *self, const dnn_step *step)
{
    const dnn_op *op = self->program->ops[step->op];
    dnn_rows rows = step->rows;
    if (rows.begin < 0 || rows.begin >= rows.end || rows.end > dnn_op_rows(op))
        return dnn_fail(self->error, "there are no rows %d to %d", rows.begin, rows.end);
    int next_row = self->rows_done[step->op];
    if (rows.begin < next_row)
        return dnn_fail(self->error, "row %d is computed twice", rows.begin);
    if (rows.begin > next_row)
        return dnn_fail(self->error, "row %d is skipped", next_row);
    if (rows.begin % op->kernel.band_multiple != 0)
        return dnn_fail(self->error, "no band may begin at row %d", rows.begin);
    for (int i = 0; i < op->input_count; i++) {
        if (dnn_tensor_is_in_arena(op->inputs[i]) &&
            !read_rows(self, op->inputs[i], dnn_op_rows_read(op, i, rows)))
            return false;
    }
    if (!read_rows(self, dnn_op_result(op), dnn_op_rows_reread(op, rows)))
        return false;
    self->rows_done[step->op] = rows.end;
    for (int i = 0; i < op->output_count; i++) {
        if (!write_rows(self, op, op->outputs[i], rows))
            return false;
    }
    return true;
}

static bool prepare(checker *self, dnn_heap *heap)
{
    const dnn_program *program = self->program;
    dnn_error *error = self->error;
    self->rows = dnn_heap_alloc(heap, program->slot_count, sizeof *self->rows, error);
    self->owners = dnn_heap_alloc(heap, program->slot_count, sizeof *self->owners, error);
    self->rows_done = dnn_heap_alloc(heap, program->op_count, sizeof *self->rows_done, error);
    self->parts = dnn_heap_alloc(heap, program->tensor_count, sizeof(part *), error);
    if (!self->rows || !self->owners || !self->rows_done || !self->parts)
        return false;
    for (int index = 0; index < program->op_count; index++) {
        for (int i = 0; i < program->ops[index]->output_count; i++) {
            const dnn_tensor *output = program->ops[index]->outputs[i];
            const part **list = &self->parts[output->root->index];
            *list = dnn_heap_copy(heap, &(part){index, output, *list}, 1, sizeof(part), error);
            if (!*list)
                return false;
            for (int row = 0; row < output->rows; row++)
                self->rows[output->first_slot + row].writer_count++;
        }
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
        if (self->rows_done[i] < dnn_op_rows(op))
            return dnn_fail(self->error, "row %d of '%s' is never %s", self->rows_done[i], op->name,
                            op->output_count > 0 ? "computed" : "stored");
    }
    return true;
}

static bool is_gapless(const dnn_plan *plan, const dnn_tensor *tensor)
{
    const size_t *offsets = plan->offsets + tensor->first_slot;
    for (int row = 1; row < tensor->rows; row++) {
        if (offsets[row] != offsets[row - 1] + dnn_row_bytes(tensor))
            return false;
    }
    return true;
}

/* Unless rows are streamed, all inputs are there at the start and all outputs at the end. */
static bool check_ports(const dnn_program *program, const dnn_plan *plan, dnn_error *error)
{
    for (int s = 0; s < plan->step_count && !plan->options.stream_rows; s++) {
        const dnn_op *op = program->ops[plan->steps[s].op];
        if (!dnn_op_is_port(op))
            continue;
        dnn_rows rows = plan->steps[s].rows;
        if (rows.end - rows.begin != dnn_op_rows(op))
            return dnn_fail(error, "'%s' is moved in parts, though rows are not streamed",
                            op->name);
        int index = dnn_port_of(op)->index;
        bool is_load = op->family == &dnn_load_family;
        int place = is_load ? index : plan->step_count - program->model_output_count + index;
        if (s != place && (is_load || index < program->model_output_count))
            return dnn_fail(error, "'%s' is moved out of turn", op->name);
        if (dnn_target_has(program->target, DNN_CONTIGUOUS_PORTS) &&
            !is_gapless(plan, dnn_op_result(op)))
            return dnn_fail(error, "'%s' is not contiguous", op->name);
    }
    return true;
}

/* Emitted code has one copy of its state. */
static bool check_state(const dnn_program *program, const dnn_plan *plan, dnn_error *error)
{
    bool is_replaced = false;
    for (int s = 0; s < plan->step_count; s++) {
        const dnn_op *op = program->ops[plan->steps[s].op];
        if (op->family == &dnn_store_family)
            is_replaced |=
                dnn_port_of(op)->index >= program->model_output_count - program->state_count &&
                dnn_port_of(op)->index < program->model_output_count;
        if (op->family == &dnn_load_family && is_replaced &&
            dnn_target_has(program->target, DNN_CONTIGUOUS_PORTS))
            return dnn_fail(error, "'%s' is loaded after state is stored", op->name);
    }
    return true;
}

static bool lies_in_one_buffer(const dnn_plan *plan, const dnn_tensor *root)
{
    const size_t *offsets = plan->offsets + root->first_slot;
    int buffer = dnn_plan_buffer_at(plan, offsets[0]);
    for (int row = 0; row < root->rows; row++) {
        if (dnn_plan_buffer_at(plan, offsets[row]) != buffer ||
            dnn_plan_buffer_at(plan, offsets[row] + dnn_row_bytes(root) - 1) != buffer)
            return false;
    }
    return true;
}

static bool check_buffers(const dnn_program *program, const dnn_plan *plan, dnn_error *error)
{
    if ((plan->buffer_count > 0) != (plan->options.separate_buffers && plan->arena_bytes > 0))
        return dnn_fail(error, "the buffers do not match the options");
    for (int i = 0; i < plan->buffer_count; i++) {
        size_t start = plan->buffer_starts[i];
        if ((i == 0 ? start != 0 : start <= plan->buffer_starts[i - 1]) ||
            start >= plan->arena_bytes || start % program->target->alignment != 0)
            return dnn_fail(error, "buffer %d starts in the wrong place", i);
    }
    for (int i = 0; i < program->tensor_count && plan->buffer_count > 0; i++) {
        const dnn_tensor *root = program->tensors[i];
        if (dnn_tensor_has_slots(root) && !lies_in_one_buffer(plan, root))
            return dnn_fail(error, "'%s' lies in more than one buffer", root->name);
    }
    return true;
}

static bool lies_in_one_memory(const dnn_plan *plan, size_t offset, size_t bytes)
{
    return offset + bytes <= dnn_plan_memory_end(plan, dnn_plan_memory_at(plan, offset));
}

static bool check_memory_rows(const dnn_program *program, const dnn_plan *plan, dnn_error *error)
{
    for (int i = 0; i < program->tensor_count; i++) {
        const dnn_tensor *root = program->tensors[i];
        for (int row = 0; dnn_tensor_has_slots(root) && row < root->rows; row++) {
            if (!lies_in_one_memory(plan, plan->offsets[root->first_slot + row],
                                    dnn_row_bytes(root)))
                return dnn_fail(error, "row %d of '%s' lies in two memories", row, root->name);
        }
    }
    bool has_whole_ports =
        dnn_target_has(program->target, DNN_CONTIGUOUS_PORTS) && !plan->options.stream_rows;
    for (int i = 0; has_whole_ports && i < program->op_count; i++) {
        const dnn_op *op = program->ops[i];
        const dnn_tensor *port = dnn_op_result(op);
        if (dnn_op_is_port(op) && !lies_in_one_memory(plan, plan->offsets[port->first_slot],
                                                      (size_t)port->rows * dnn_row_bytes(port)))
            return dnn_fail(error, "'%s' lies in two memories", op->name);
    }
    return true;
}

/* The last memory may be overfilled, which the figures report. */
static bool check_memories(const dnn_program *program, const dnn_plan *plan, dnn_error *error)
{
    int count = plan->options.memory_count;
    if (count == 0)
        return true;
    if (plan->map.scratch_home >= count || plan->map.state_home >= count)
        return dnn_fail(error, "the scratch or the state is in no memory");
    for (int i = 0; i < count; i++) {
        size_t start = plan->map.starts[i];
        if ((i == 0 && start != 0) || start > dnn_plan_memory_end(plan, i) ||
            dnn_plan_memory_end(plan, i) % program->target->alignment != 0)
            return dnn_fail(error, "memory %d starts or ends in the wrong place", i);
        if (i + 1 < count &&
            dnn_plan_memory_bytes(program, plan, i) > plan->options.memories[i].bytes)
            return dnn_fail(error, "memory '%s' is overfilled", plan->options.memories[i].name);
    }
    return check_memory_rows(program, plan, error);
}

bool dnn_plan_check(const dnn_program *program, const dnn_plan *plan, dnn_error *error)
{
    checker self = {.program = program, .plan = plan, .error = error};
    dnn_heap heap = {0};
    bool ok = prepare(&self, &heap) && replay_all(&self) && check_ports(program, plan, error) &&
              check_state(program, plan, error) && check_buffers(program, plan, error) &&
              check_memories(program, plan, error);
    dnn_heap_release(&heap);
    return ok;
}
