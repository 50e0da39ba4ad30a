#include "export/floats.h"

#include <inttypes.h>

#include "ops/elementwise.h"
#include "ops/interpolate.h"
#include "ops/typed.h"

static bool any_is_float(dnn_tensor *const *tensors, int count)
{
    for (int i = 0; i < count; i++) {
        if (tensors[i] && dnn_type_is_float(tensors[i]->type))
            return true;
    }
    return false;
}

/* Some kernels go from integers to integers by way of floats. */
static bool needs_floats(const dnn_op *op)
{
    if (any_is_float(op->inputs, op->input_count) || any_is_float(op->outputs, op->output_count))
        return true;
    if (op->family == &dnn_function_family)
        return !dnn_maps_integers(dnn_function_of(op)->unary.kind);
    if (op->family == &dnn_reduce_family)
        return dnn_reduces_in_reals(&dnn_reducing_of(op)->reduction);
    return op->family == &dnn_float_blend_family || op->family == &dnn_truncated_blend_family;
}

static uint64_t result_count(const dnn_op *op)
{
    return dnn_tensor_bytes(op->outputs[0]) / dnn_type_size(op->outputs[0]->type);
}

/* The one with the most work. A port or a conversion is only ever the edge of those to blame. */
static const dnn_op *main_float_layer(const dnn_program *program)
{
    const dnn_op *found = NULL;
    uint64_t most = 0;
    for (int i = 0; i < program->op_count; i++) {
        const dnn_op *op = program->ops[i];
        uint64_t work = 1;
        if (!dnn_op_is_port(op))
            work = op->family == &dnn_convert_family ? 2 : 2 + dnn_op_macs(op) + result_count(op);
        if (needs_floats(op) && work > most) {
            found = op;
            most = work;
        }
    }
    return found;
}

bool dnn_check_integers_only(const dnn_program *program, dnn_error *error)
{
    const dnn_op *op = main_float_layer(program);
    return !op || dnn_fail_as(error, DNN_ERROR_NOT_QUANTIZED,
                              "'%s' (%s) works on floats, which `integer_only` forbids", op->name,
                              op->family->name);
}

void dnn_note_float_layers(const dnn_program *program, const dnn_error *error)
{
    int layers = 0, float_layers = 0;
    uint64_t macs = 0, float_macs = 0, results = 0;
    for (int i = 0; i < program->op_count; i++) {
        const dnn_op *op = program->ops[i];
        if (dnn_op_is_port(op))
            continue;
        layers++;
        macs += dnn_op_macs(op);
        if (!needs_floats(op))
            continue;
        float_layers++;
        float_macs += dnn_op_macs(op);
        results += result_count(op);
    }
    const dnn_op *op = main_float_layer(program);
    if (float_layers > 0)
        dnn_note(error,
                 "%d of %d layers need floats, above all '%s' (%s): they give %" PRIu64
                 " values and do %" PRIu64 " of the %" PRIu64 " multiplications by weights",
                 float_layers, layers, op->name, op->family->name, results, float_macs, macs);
}
