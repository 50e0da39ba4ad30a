/* A quantized model gives the same results on every machine, so what it computes in floats between
 * its integers must be exact. The need spreads from each rounding in both directions, as far as an
 * operation that cannot meet it. */
#include <stdlib.h>

#include "lower/passes/passes.h"
#include "ops/elementwise.h"

/* By the index of a root. */
typedef struct marks {
    bool follows_rounding, feeds_rounding;
} marks;

static bool rounds(const dnn_op *op)
{
    if (op->family == &dnn_load_family)
        return dnn_port_of(op)->format.scale != 0;
    return op->epilogue.requant.scalers ||
           (op->family == &dnn_convert_family && dnn_op_is_quantized(op));
}

static void mark_forwards(dnn_op *op, marks *roots)
{
    bool follows = rounds(op);
    for (int i = 0; i < op->input_count; i++)
        follows |= op->inputs[i] && roots[dnn_root_of(op->inputs[i])->index].follows_rounding;
    op->is_exact = follows && !op->sums_freely;
    for (int i = 0; i < op->output_count; i++)
        roots[dnn_root_of(op->outputs[i])->index].follows_rounding |= op->is_exact;
}

static void mark_backwards(dnn_op *op, marks *roots)
{
    bool feeds = rounds(op);
    for (int i = 0; i < op->output_count; i++)
        feeds |= roots[dnn_root_of(op->outputs[i])->index].feeds_rounding;
    if (!feeds || op->sums_freely)
        return;
    op->is_exact = true;
    for (int i = 0; i < op->input_count; i++) {
        if (op->inputs[i])
            roots[dnn_root_of(op->inputs[i])->index].feeds_rounding = true;
    }
}

bool dnn_mark_exact_ops(dnn_program *program, dnn_error *error)
{
    marks *roots = dnn_alloc(program->tensor_count, sizeof *roots, error);
    if (!roots)
        return false;
    for (int i = 0; i < program->op_count; i++)
        mark_forwards(program->ops[i], roots);
    for (int i = program->op_count - 1; i >= 0; i--)
        mark_backwards(program->ops[i], roots);
    free(roots);
    return true;
}
