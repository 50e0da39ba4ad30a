/* Spares the arena a large tensor that would be held whole. The parts of a concatenation are copied
 * in when it is read, and any other tensor is computed again for its last reader. */
#include "lower/passes/passes.h"
#include "ops/move.h"

/* The most operations that are run twice for one tensor. */
enum { MOST_REPEATED = 8 };

static bool writes(const dnn_op *op, const dnn_tensor *root)
{
    for (int i = 0; i < op->output_count; i++) {
        if (dnn_root_of(op->outputs[i]) == root)
            return true;
    }
    return false;
}

static bool reads(const dnn_op *op, const dnn_tensor *root)
{
    for (int i = 0; i < op->input_count; i++) {
        if (op->inputs[i] && dnn_root_of(op->inputs[i]) == root)
            return true;
    }
    return false;
}

/* The last operation before `end` that passes the test, or -1. */
static int find_last(const dnn_program *program, int end, const dnn_tensor *root,
                     bool (*test)(const dnn_op *, const dnn_tensor *))
{
    while (--end >= 0 && !test(program->ops[end], root))
        continue;
    return end;
}

/* The part that is made last can still go straight to its place. Returns whether any other waits.
 */
static bool copy_parts_late(const dnn_program *program, const dnn_tensor *joined)
{
    int newest = -1;
    bool has_changed = false;
    for (int round = 0; round < 2; round++) {
        for (int i = program->op_count; (i = find_last(program, i, joined, writes)) >= 0;) {
            if (program->ops[i]->family != &dnn_copy_family)
                continue;
            dnn_tensor *part = program->ops[i]->inputs[0];
            int maker = find_last(program, i, dnn_root_of(part), writes);
            newest = dnn_max(newest, maker);
            if (round == 1 && maker < newest && !part->parent && !part->must_stay_root)
                has_changed = part->must_stay_root = true;
        }
    }
    return has_changed;
}

/* Its one input that is not a constant, if it makes all of `result` from that alone; or -1. */
static int sole_source(const dnn_op *op, const dnn_tensor *result)
{
    if (op->output_count != 1 || op->outputs[0] != result || op->family->accumulates ||
        op->family->recurs)
        return -1;
    int source = -1;
    for (int i = 0; i < op->input_count; i++) {
        if (!op->inputs[i] || dnn_root_of(op->inputs[i])->storage == DNN_CONSTANT)
            continue;
        if (source >= 0)
            return -1;
        source = i;
    }
    return source;
}

/* The operations that make a tensor from a smaller one, last first. */
typedef struct chain {
    const dnn_op *ops[MOST_REPEATED];
    int sources[MOST_REPEATED];
    int count;
    uint64_t macs;
} chain;

static bool find_chain(const dnn_program *program, const dnn_tensor *result, int end, chain *found)
{
    for (const dnn_tensor *at = result; found->count < MOST_REPEATED; found->count++) {
        if (dnn_tensor_bytes(at) < dnn_tensor_bytes(result))
            return true;
        end = find_last(program, end, at, writes);
        int source = end < 0 ? -1 : sole_source(program->ops[end], at);
        if (source < 0)
            return false;
        found->ops[found->count] = program->ops[end];
        found->sources[found->count] = source;
        found->macs += dnn_op_macs(program->ops[end]);
        at = program->ops[end]->inputs[source];
    }
    return false;
}

/* Returns the second result. */
static dnn_tensor *append_again(dnn_lowering *self, const chain *makers)
{
    dnn_tensor *made = NULL;
    for (int i = makers->count - 1; i >= 0; i--) {
        dnn_op *op = dnn_op_copy(&self->program->heap, makers->ops[i], self->error);
        if (!op)
            return NULL;
        if (made)
            op->inputs[makers->sources[i]] = made;
        made = op->outputs[0] = dnn_new_tensor_like(self, op->outputs[0], op->outputs[0]->type);
        if (!made || !dnn_append_op(self, op))
            return NULL;
    }
    return made;
}

static dnn_match compute_again(dnn_lowering *self, const dnn_tensor *tensor, uint64_t *spare_macs)
{
    dnn_program *program = self->program;
    int count = program->op_count;
    int last = find_last(program, count, tensor, reads);
    chain makers = {0};
    if (last < 0 || find_last(program, last, tensor, reads) < 0 ||
        dnn_op_is_port(program->ops[last]) || !find_chain(program, tensor, last, &makers) ||
        makers.macs > *spare_macs)
        return DNN_DECLINED;
    dnn_op **ops = program->ops;
    dnn_op *reader = ops[last];
    for (int i = 0; i < reader->input_count; i++) {
        if (reader->inputs[i] && reader->inputs[i]->parent &&
            dnn_root_of(reader->inputs[i]) == tensor)
            return DNN_DECLINED;
    }
    *spare_macs -= makers.macs;
    program->ops = NULL;
    program->op_count = 0;
    for (int i = 0; i < count; i++) {
        dnn_tensor *again = i == last ? append_again(self, &makers) : NULL;
        if ((i == last && !again) || !dnn_append_op(self, ops[i]))
            return DNN_FAILED;
        for (int j = 0; again && j < reader->input_count; j++)
            reader->inputs[j] = reader->inputs[j] == tensor ? again : reader->inputs[j];
    }
    return DNN_DONE;
}

bool dnn_relieve_tensors(dnn_lowering *self)
{
    dnn_program *program = self->program;
    const dnn_variant *wanted = &self->options.variant;
    double macs = 0;
    for (int i = 0; i < program->op_count; i++)
        macs += (double)dnn_op_macs(program->ops[i]);
    double allowed = macs * self->options.plan.recompute / 100;
    uint64_t spare_macs = (uint64_t)fmin(allowed, 0x1p63);
    for (int i = 0; i < wanted->relieved_count; i++) {
        int serial = wanted->relieved[i];
        if (serial >= program->tensor_count || program->tensors[serial]->parent)
            continue;
        const dnn_tensor *tensor = program->tensors[serial];
        dnn_match match = copy_parts_late(program, tensor) ? DNN_DONE : DNN_DECLINED;
        if (match == DNN_DECLINED && self->options.plan.recompute > 0)
            match = compute_again(self, tensor, &spare_macs);
        if (match == DNN_FAILED)
            return false;
        if (match == DNN_DONE)
            program->variant.relieved[program->variant.relieved_count++] = serial;
    }
    return true;
}
