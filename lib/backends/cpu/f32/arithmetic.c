/* Arithmetic on two tensors, either of which may repeat along any axis. */
#include "backends/cpu/f32/floats.h"
#include "ops/elementwise.h"

static bool accepts(const dnn_op *op)
{
    dnn_binary function = dnn_arithmetic_of(op)->function;
    return dnn_op_is_float(op) && (function == DNN_BINARY_ADD || function == DNN_BINARY_SUB ||
                                   function == DNN_BINARY_MUL || function == DNN_BINARY_DIV);
}

static const float *operand_row(const dnn_op *op, const dnn_call *call, int input, int y)
{
    return float_pixel(&call->inputs[input], op->inputs[input]->rows == 1 ? 0 : y, 0);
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

/* From pixel to pixel, in floats. */
static size_t operand_step(const dnn_op *op, const dnn_call *call, int input)
{
    return op->inputs[input]->width == 1 ? 0 : call->inputs[input].pixel_bytes / sizeof(float);
}

DNN_INLINE void run_as(const dnn_op *op, const dnn_call *call, const dnn_binary function,
                       const bool is_plain)
{
    dnn_activation activation = op->epilogue.activation;
    pixel_runs runs = runs_of_pointwise(op, call);
    bool repeats_a = !is_plain && repeats(op, 0);
    bool repeats_b = !is_plain && repeats(op, 1);
    size_t a_step = operand_step(op, call, 0);
    size_t b_step = operand_step(op, call, 1);
    size_t out_step = call->outputs[0].pixel_bytes / sizeof(float);
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        const float *a_row = operand_row(op, call, 0, y);
        const float *b_row = operand_row(op, call, 1, y);
        float *out_row = float_pixel(&call->outputs[0], y, 0);
        for (int x = 0; x < runs.count; x++) {
            const float *a = a_row + x * a_step;
            const float *b = b_row + x * b_step;
            float *out = out_row + x * out_step;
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
                store_floats(out + c, count, is_plain ? result : activate_lanes(&lanes, result));
            }
        }
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    dnn_binary function = dnn_arithmetic_of(op)->function;
    bool is_plain = !repeats(op, 0) && !repeats(op, 1) &&
                    !dnn_activation_changes_values(&op->epilogue.activation);
    if (function == DNN_BINARY_ADD && is_plain)
        run_as(op, call, DNN_BINARY_ADD, true);
    else if (function == DNN_BINARY_MUL && is_plain)
        run_as(op, call, DNN_BINARY_MUL, true);
    else
        run_as(op, call, function, false);
}

const dnn_kernel DNN_PER_ISA(dnn_arithmetic_float) = {
    .name = "arithmetic_float",
    .family = &dnn_arithmetic_family,
    .accepts = accepts,
    .run = run,
    .is_exact = true,
};
