#include "program/program.h"

#include <stdlib.h>

#include "base/numbers.h"

/* Planning takes time and memory for each row that is stored, and for each that is computed. */
enum { MAX_ROWS = 1 << 21 };

void dnn_program_release(dnn_program *program)
{
    dnn_heap_release(&program->heap);
    *program = (dnn_program){0};
}

bool dnn_program_is_quantized(const dnn_program *program)
{
    for (int i = 0; i < program->op_count; i++) {
        if (program->ops[i]->requant.scalers || program->ops[i]->family == &dnn_convert_family)
            return true;
    }
    return false;
}

static dnn_tensor *root_of(dnn_tensor *tensor)
{
    while (tensor->parent)
        tensor = tensor->parent;
    return tensor;
}

static void mark_used(bool *is_used, const dnn_tensor *tensor)
{
    for (; tensor && !is_used[tensor->index]; tensor = tensor->parent)
        is_used[tensor->index] = true;
}

static void drop_unused(dnn_program *program, bool *is_used)
{
    for (int i = program->op_count - 1; i >= 0; i--) {
        dnn_op *op = program->ops[i];
        if (op->output && op->family != &dnn_load_family && !is_used[root_of(op->output)->index]) {
            program->ops[i] = NULL;
            continue;
        }
        mark_used(is_used, op->output);
        for (int j = 0; j < DNN_MAX_OP_INPUTS; j++)
            mark_used(is_used, op->inputs[j]);
    }
    int kept = 0;
    for (int i = 0; i < program->tensor_count; i++) {
        if (is_used[i]) {
            program->tensors[kept] = program->tensors[i];
            program->tensors[kept]->index = kept;
            kept++;
        }
    }
    program->tensor_count = kept;
}

/* A copy is needless if its source can simply be its destination. */
static bool absorb_copy(const dnn_op *op)
{
    dnn_tensor *source = op->inputs[0];
    if (op->family != &dnn_copy_family || source->parent || source->constant ||
        source->must_stay_root)
        return false;
    source->parent = op->output;
    return true;
}

/* Its parent, if it has one, is resolved. The regrouping nearest to the root sets the stride. */
static void resolve(dnn_tensor *tensor, bool *lies_in_regrouped)
{
    const dnn_tensor *parent = tensor->parent;
    tensor->root = parent ? parent->root : tensor;
    tensor->pixel_stride = tensor->channels;
    if (!parent)
        return;
    tensor->root_row = parent->root_row + tensor->parent_row;
    tensor->row_offset = parent->row_offset + tensor->parent_channel;
    if (!tensor->is_regrouped || lies_in_regrouped[parent->index])
        tensor->pixel_stride = parent->pixel_stride;
    lies_in_regrouped[tensor->index] = tensor->is_regrouped || lies_in_regrouped[parent->index];
}

/* Each tensor once, since concatenations may nest as deep as the model is long. */
static bool resolve_views(dnn_program *program, dnn_error *error)
{
    dnn_tensor **waiting = dnn_alloc(program->tensor_count, sizeof(dnn_tensor *), error);
    bool *lies_in_regrouped = dnn_alloc(program->tensor_count, sizeof(bool), error);
    bool ok = waiting && lies_in_regrouped;
    for (int i = 0; ok && i < program->tensor_count; i++) {
        int count = 0;
        for (dnn_tensor *at = program->tensors[i]; at && !at->root; at = at->parent)
            waiting[count++] = at;
        while (count > 0)
            resolve(waiting[--count], lies_in_regrouped);
    }
    free(waiting);
    free(lies_in_regrouped);
    return ok;
}

static bool check_rows(const dnn_program *program, dnn_error *error)
{
    size_t stored = 0;
    size_t computed = 0;
    for (int i = 0; i < program->tensor_count; i++) {
        const dnn_tensor *tensor = program->tensors[i];
        stored += tensor->parent || tensor->constant ? 0 : (size_t)tensor->rows;
    }
    for (int i = 0; i < program->op_count; i++)
        computed += (size_t)dnn_op_rows(program->ops[i]);
    size_t rows = dnn_max_size(stored, computed);
    return rows <= MAX_ROWS ||
           dnn_fail_as(error, DNN_ERROR_TOO_MANY_ROWS,
                       "the layers have %zu rows in all, where %d is the limit", rows, MAX_ROWS);
}

bool dnn_program_finish(dnn_program *program, dnn_error *error)
{
    bool *is_used = dnn_alloc(program->tensor_count, sizeof *is_used, error);
    if (!is_used)
        return false;
    drop_unused(program, is_used);
    free(is_used);

    int kept = 0;
    for (int i = 0; i < program->op_count; i++) {
        if (program->ops[i] && !absorb_copy(program->ops[i]))
            program->ops[kept++] = program->ops[i];
    }
    program->op_count = kept;

    if (!check_rows(program, error) || !resolve_views(program, error))
        return false;
    for (int i = 0; i < program->tensor_count; i++) {
        dnn_tensor *tensor = program->tensors[i];
        if (tensor->parent || tensor->constant)
            continue;
        tensor->first_slot = program->slot_count;
        program->slot_count += tensor->rows;
    }
    for (int i = 0; i < program->tensor_count; i++) {
        dnn_tensor *tensor = program->tensors[i];
        tensor->first_slot = tensor->root->first_slot + tensor->root_row;
    }
    return true;
}
