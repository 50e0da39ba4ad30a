/* Arithmetic on two tensors, either of which may repeat along any axis. */
#include "backends/cpu/f32/floats.h"
#include "ops/elementwise.h"

static bool accepts(const dnn_op *op)
{
    dnn_binary function = dnn_arithmetic_of(op)->function;
    return dnn_op_is_float(op) && (function == DNN_BINARY_ADD || function == DNN_BINARY_SUB ||
                                   function == DNN_BINARY_MUL || function == DNN_BINARY_DIV);
}

static const float *operand_pixel(const dnn_op *op, const dnn_call *call, int input, int y, int x)
{
    const dnn_tensor *tensor = op->inputs[input];
    return float_pixel(&call->inputs[input], tensor->rows == 1 ? 0 : y, tensor->width == 1 ? 0 : x);
}

/* Whether an operand has one value for a whole run. */
static bool repeats(const dnn_op *op, int input)
{
    const dnn_tensor *tensor = op->inputs[input];
    return tensor->channels == 1 && (op->outputs[0]->channels > 1 || tensor->width == 1);
}

DNN_INLINE vfloat combine(dnn_binary function, vfloat a, vfloat b)
{
    if (function == DNN_BINARY_ADD)
        return a + b;
    if (function == DNN_BINARY_MUL)
        return a * b;
    if (function == DNN_BINARY_SUB)
        return a - b;
    return a / b;
}

DNN_INLINE void run_as(const dnn_op *op, const dnn_call *call, const dnn_binary function)
{
    dnn_activation activation = op->epilogue.activation;
    pixel_runs runs = runs_of_pointwise(op, call);
    bool repeats_a = repeats(op, 0);
    bool repeats_b = repeats(op, 1);
    bool is_plain = !repeats_a && !repeats_b && !dnn_activation_changes_values(&activation);
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < runs.count; x++) {
            const float *a = operand_pixel(op, call, 0, y, x);
            const float *b = operand_pixel(op, call, 1, y, x);
            float *out = float_pixel(&call->outputs[0], y, x);
            int c = 0;
            for (; is_plain && c + LANES <= runs.length; c += LANES)
                store_floats(
                    out + c, LANES,
                    combine(function, load_floats(a + c, LANES), load_floats(b + c, LANES)));
            for (; c < runs.length; c += LANES) {
                int count = dnn_min(LANES, runs.length - c);
                lane_activation lanes = activation_for(&activation, c, count);
                vfloat result = combine(function, repeats_a ? splat(*a) : load_floats(a + c, count),
                                        repeats_b ? splat(*b) : load_floats(b + c, count));
                store_floats(out + c, count, activate_lanes(&lanes, result));
            }
        }
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    dnn_binary function = dnn_arithmetic_of(op)->function;
    if (function == DNN_BINARY_ADD)
        run_as(op, call, DNN_BINARY_ADD);
    else if (function == DNN_BINARY_MUL)
        run_as(op, call, DNN_BINARY_MUL);
    else
        run_as(op, call, function);
}

const dnn_kernel DNN_PER_ISA(dnn_arithmetic_float) = {
    .name = "arithmetic_float",
    .family = &dnn_arithmetic_family,
    .accepts = accepts,
    .run = run,
    .is_exact = true,
};
