#include "plan/order.h"

/* An operation that waits for the writers of its inputs, of which these are the next to visit. */
typedef struct visit {
    int op;
    int writers[DNN_MAX_OP_INPUTS];
} visit;

typedef struct walker {
    dnn_op *const *ops;
    dnn_writers writers;
    visit *stack;
    bool *is_seen;
    int *order;
    int place, end;
} walker;

static visit start_visit(walker *self, int op)
{
    visit next = {.op = op};
    self->is_seen[op] = true;
    for (int i = 0; i < DNN_MAX_OP_INPUTS; i++) {
        const dnn_tensor *input = self->ops[op]->inputs[i];
        next.writers[i] =
            dnn_tensor_is_in_arena(input) ? self->writers.first[input->root->index] : -1;
    }
    return next;
}

/* Of two inputs, the one that the model makes later has the longer way, and goes first. */
static void walk_from(walker *self, int op)
{
    self->stack[0] = start_visit(self, op);
    for (int depth = 0; depth >= 0;) {
        visit *top = &self->stack[depth];
        int input = top->writers[1] > top->writers[0];
        int writer = top->writers[input];
        if (writer < 0) {
            if (top->op < self->end)
                self->order[self->place++] = top->op;
            depth--;
            continue;
        }
        top->writers[input] = self->writers.next[writer];
        if (!self->is_seen[writer] &&
            dnn_tensors_overlap(self->ops[writer]->output, self->ops[top->op]->inputs[input]))
            self->stack[++depth] = start_visit(self, writer);
    }
}

bool dnn_order_depth_first(const dnn_program *program, int begin, int end, int *order,
                           dnn_error *error)
{
    dnn_heap heap = {0};
    int count = program->op_count;
    walker self = {program->ops,
                   .stack = dnn_heap_alloc(&heap, count, sizeof(visit), error),
                   .is_seen = dnn_heap_alloc(&heap, count, sizeof(bool), error),
                   .order = order,
                   .place = begin,
                   .end = end};
    bool ok = self.stack && self.is_seen && dnn_list_writers(program, &heap, &self.writers, error);
    for (int op = 0; ok && op < count; op++) {
        if (op < begin)
            self.is_seen[op] = true;
        else if (!program->ops[op]->output)
            walk_from(&self, op);
    }
    /* What no output needs. */
    for (int op = begin; ok && op < count; op++) {
        if (!self.is_seen[op])
            walk_from(&self, op);
    }
    dnn_heap_release(&heap);
    return ok;
}
