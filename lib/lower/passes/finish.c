/* What is left to do once all operations are there. */
#include <stdlib.h>

#include "lower/passes/passes.h"
#include "ops/move.h"

/* Planning takes time and memory for each row that is stored, and for each that is computed. */
enum { MAX_ROWS = 1 << 21 };

typedef enum usage { UNUSED, BY_ROWS, PACKED } usage;

static void mark_used(usage *uses, const dnn_tensor *tensor, usage use)
{
    for (; tensor && uses[tensor->index] == UNUSED; tensor = tensor->parent)
        uses[tensor->index] = use;
}

static bool is_needed(const dnn_op *op, const usage *uses)
{
    bool is_read = false;
    for (int i = 0; i < op->output_count; i++)
        is_read |= uses[dnn_root_of(op->outputs[i])->index] != UNUSED;
    return is_read || dnn_op_is_port(op);
}

/* Packed weights come last, so that the numbers in emitted code count the tensors that it has. */
static bool keep_used_tensors(dnn_program *program, const usage *uses, dnn_error *error)
{
    dnn_tensor **kept =
        dnn_heap_alloc(&program->heap, program->tensor_count, sizeof(dnn_tensor *), error);
    if (!kept)
        return false;
    int count = 0;
    for (usage use = BY_ROWS; use <= PACKED; use++) {
        for (int i = 0; i < program->tensor_count; i++) {
            if (uses[i] == use) {
                kept[count] = program->tensors[i];
                kept[count]->index = count;
                count++;
            }
        }
    }
    program->tensors = kept;
    program->tensor_count = count;
    return true;
}

/* Leaves NULL in the place of an operation. */
static bool drop_unused(dnn_program *program, dnn_error *error)
{
    usage *uses = dnn_alloc(program->tensor_count, sizeof *uses, error);
    if (!uses)
        return false;
    for (int i = program->op_count - 1; i >= 0; i--) {
        const dnn_op *op = program->ops[i];
        if (!is_needed(op, uses)) {
            program->ops[i] = NULL;
            continue;
        }
        for (int j = 0; j < op->output_count; j++)
            mark_used(uses, op->outputs[j], BY_ROWS);
        for (int j = 0; j < op->input_count; j++)
            mark_used(uses, op->inputs[j], dnn_op_packs(op, j) ? PACKED : BY_ROWS);
    }
    bool ok = keep_used_tensors(program, uses, error);
    free(uses);
    return ok;
}

/* A copy is needless if its source can simply be its destination. */
static bool absorb_copy(const dnn_op *op)
{
    if (op->family != &dnn_copy_family)
        return false;
    dnn_tensor *source = op->inputs[0];
    if (source->parent || source->storage != DNN_IN_ARENA || source->must_stay_root)
        return false;
    source->parent = op->outputs[0];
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
    int skipped = tensor->parent_column * parent->pixel_stride;
    tensor->column_offset = parent->column_offset + skipped;
    tensor->row_offset = parent->row_offset + skipped + tensor->parent_channel;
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
        stored += dnn_tensor_has_slots(tensor) ? (size_t)tensor->rows : 0;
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
    if (!drop_unused(program, error))
        return false;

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
        if (!dnn_tensor_has_slots(tensor))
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
