#include "plan/order.h"

/* An operation that waits for the writers of its inputs. */
typedef struct visit {
    int op;
    const dnn_access **writes; /* by input: the next to visit */
} visit;

typedef struct walker {
    dnn_op *const *ops;
    const dnn_access **writes;
    visit *stack;
    const dnn_access **spare; /* room for the `writes` of the visits to come */
    bool *is_seen;
    int *order;
    int place, end;
} walker;

static visit start_visit(walker *self, int index)
{
    const dnn_op *op = self->ops[index];
    visit next = {index, self->spare};
    self->spare += op->input_count;
    self->is_seen[index] = true;
    for (int i = 0; i < op->input_count; i++) {
        if (dnn_tensor_is_in_arena(op->inputs[i]))
            next.writes[i] = self->writes[op->inputs[i]->root->index];
    }
    return next;
}

/* The input that the model makes latest has the longest way, and goes first. -1 if none is left. */
static int next_input(const walker *self, const visit *at)
{
    int latest = -1;
    for (int i = 0; i < self->ops[at->op]->input_count; i++) {
        if (at->writes[i] && (latest < 0 || at->writes[i]->op > at->writes[latest]->op))
            latest = i;
    }
    return latest;
}

static void walk_from(walker *self, int op)
{
    self->stack[0] = start_visit(self, op);
    for (int depth = 0; depth >= 0;) {
        visit *top = &self->stack[depth];
        int input = next_input(self, top);
        if (input < 0) {
            if (top->op < self->end)
                self->order[self->place++] = top->op;
            depth--;
            continue;
        }
        const dnn_access *write = top->writes[input];
        top->writes[input] = write->next;
        if (!self->is_seen[write->op] &&
            dnn_tensors_overlap(write->tensor, self->ops[top->op]->inputs[input]))
            self->stack[++depth] = start_visit(self, write->op);
    }
}

bool dnn_order_depth_first(const dnn_program *program, int begin, int end, int *order,
                           dnn_error *error)
{
    dnn_heap heap = {0};
    int count = program->op_count;
    size_t inputs = 0;
    for (int op = 0; op < count; op++)
        inputs += (size_t)program->ops[op]->input_count;
    walker self = {
        .ops = program->ops,
        .writes = dnn_list_writes(program, &heap, error),
        .stack = dnn_heap_alloc(&heap, count, sizeof(visit), error),
        .spare = dnn_heap_alloc(&heap, inputs, sizeof(dnn_access *), error),
        .is_seen = dnn_heap_alloc(&heap, count, sizeof(bool), error),
        .order = order,
        .place = begin,
        .end = end,
    };
    bool ok = self.writes && self.stack && self.spare && self.is_seen;
    for (int op = 0; ok && op < count; op++) {
        if (op < begin)
            self.is_seen[op] = true;
        else if (program->ops[op]->output_count == 0)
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
