/* A convolution applies the function that follows it while its results are at hand, and a function
 * of dequantized bytes becomes a table. The bits stay the same. A tensor that is dumped has a
 * second reader, so it is never fused away. */
#include <stdlib.h>

#include "lower/passes/passes.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/move.h"

/* A convolution works on whole vectors of channels, which have up to this many lanes. */
enum { WIDEST_VECTOR = 16 };

enum { BYTE_LEVELS = UINT8_MAX + 1 };

/* By the index of a root. */
typedef struct uses {
    dnn_op *maker; /* of all of it */
    int readers;
    bool is_joined; /* it may become a part of a concatenation */
} uses;

static void count_uses(const dnn_program *program, uses *roots)
{
    for (int i = 0; i < program->op_count; i++) {
        dnn_op *op = program->ops[i];
        if (op->family == &dnn_copy_family)
            roots[op->inputs[0]->index].is_joined = true;
        for (int j = 0; j < op->input_count; j++) {
            if (op->inputs[j])
                roots[dnn_root_of(op->inputs[j])->index].readers++;
        }
        if (op->output_count == 1 && !op->outputs[0]->parent)
            roots[op->outputs[0]->index].maker = op;
    }
}

static bool is_activation_function(const dnn_op *op)
{
    static const dnn_unary_kind kinds[] = {
        DNN_UNARY_ELU,          DNN_UNARY_GELU,       DNN_UNARY_GELU_TANH,
        DNN_UNARY_HARD_SIGMOID, DNN_UNARY_HARD_SWISH, DNN_UNARY_MISH,
        DNN_UNARY_SIGMOID,      DNN_UNARY_SWISH,      DNN_UNARY_TANH,
    };
    if (op->family != &dnn_unary_family || op->is_exact ||
        dnn_activation_changes_values(&op->epilogue.activation))
        return false;
    for (int i = 0; i < DNN_COUNT(kinds); i++) {
        if (dnn_unary_of(op)->kind == kinds[i])
            return true;
    }
    return false;
}

/* On its own, a function runs along the row and fills every lane. */
static bool fills_vectors(const dnn_tensor *tensor)
{
    size_t channels = (size_t)tensor->channels;
    return dnn_round_up(channels, WIDEST_VECTOR) <= channels + channels / 8;
}

/* The convolution that can take the operation over, or NULL. */
static dnn_op *host_of(const dnn_op *op, const uses *roots)
{
    if (!is_activation_function(op))
        return NULL;
    const uses *between = &roots[op->inputs[0]->index];
    dnn_op *conv = between->maker;
    if (!conv || between->readers != 1 || conv->family != &dnn_conv_family ||
        conv->epilogue.function.kind != DNN_UNARY_NONE || !fills_vectors(op->inputs[0]))
        return NULL;
    /* A concatenation is held from its first writer on. The convolution's image would then be held
     * beside it, in place of the tensor in between. */
    bool may_join = op->outputs[0]->parent || roots[op->outputs[0]->index].is_joined;
    bool shrinks = dnn_tensor_bytes(dnn_root_of(conv->inputs[DNN_CONV_IMAGE])) >
                   dnn_tensor_bytes(op->inputs[0]);
    return may_join && (shrinks || conv->inputs[DNN_CONV_ADDEND]) ? NULL : conv;
}

/* The conversion from bytes that only this function reads, if a table of its results pays. */
static const dnn_op *dequantizer_of(const dnn_op *op, const uses *roots)
{
    if (op->family != &dnn_unary_family || !op->is_exact || op->epilogue.activation.slopes ||
        dnn_tensor_bytes(op->outputs[0]) < 2 * BYTE_LEVELS * sizeof(float))
        return NULL;
    const uses *between = &roots[op->inputs[0]->index];
    const dnn_op *maker = between->maker;
    bool takes_bytes =
        maker && maker->family == &dnn_convert_family && dnn_type_size(maker->inputs[0]->type) == 1;
    return takes_bytes && between->readers == 1 ? maker : NULL;
}

/* The conversion is left unused. */
static bool tabulate(dnn_lowering *self, dnn_op *op, const dnn_op *conversion)
{
    dnn_heap *heap = &self->program->heap;
    float *table = dnn_heap_alloc(heap, BYTE_LEVELS, sizeof *table, self->error);
    dnn_lookup *lookup = table ? dnn_heap_alloc(heap, 1, sizeof *lookup, self->error) : NULL;
    if (!lookup)
        return false;
    int32_t lowest = (int32_t)dnn_type_min(conversion->inputs[0]->type);
    for (int i = 0; i < BYTE_LEVELS; i++) {
        float value = dnn_dequantize_value(lowest + i, conversion->formats[0]);
        if (dnn_unary_of(op)->kind != DNN_UNARY_NONE)
            value = (float)dnn_unary_apply(dnn_unary_of(op), value);
        table[i] = dnn_activate(&op->epilogue.activation, 0, value);
    }
    *lookup = (dnn_lookup){.table = table};
    op->family = &dnn_lookup_family;
    op->parameters = lookup;
    op->inputs[0] = conversion->inputs[0];
    op->formats[0] = conversion->formats[0];
    op->epilogue.activation = DNN_NO_ACTIVATION;
    return true;
}

bool dnn_fuse_functions(dnn_lowering *self)
{
    dnn_program *program = self->program;
    if (!dnn_target_has(program->target, DNN_FUSES_FUNCTIONS) || self->options.variant.is_unfused)
        return true;
    uses *roots = dnn_alloc(program->tensor_count, sizeof *roots, self->error);
    if (!roots)
        return false;
    count_uses(program, roots);
    int kept = 0;
    bool ok = true;
    for (int i = 0; i < program->op_count; i++) {
        dnn_op *op = program->ops[i];
        const dnn_op *conversion = dequantizer_of(op, roots);
        ok = ok && (!conversion || tabulate(self, op, conversion));
        dnn_op *conv = host_of(op, roots);
        program->has_fusions |= conversion || conv;
        if (!conv) {
            program->ops[kept++] = op;
            continue;
        }
        conv->epilogue.function = *dnn_unary_of(op);
        conv->outputs[0] = op->outputs[0];
    }
    program->op_count = kept;
    free(roots);
    return ok;
}
