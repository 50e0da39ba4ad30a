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

/* Pixels of few channels leave lanes idle, and in place each would wait for the store of the one
 * before. An operand that is one such pixel is written out LANES times, so that runs of that many
 * pixels fill their vectors. */
enum { FEW_CHANNELS = 4 * LANES };

static bool is_dense(const dnn_tensor *tensor, const dnn_view *view, const dnn_tensor *like)
{
    return tensor->width == like->width && tensor->channels == like->channels &&
           view->pixel_bytes == like->channels * sizeof(float);
}

/* That operand, or -1. */
static int operand_to_tile(const dnn_op *op, const dnn_call *call)
{
    const dnn_tensor *output = op->outputs[0];
    if (output->channels == 1 || output->channels > FEW_CHANNELS || output->channels % LANES == 0 ||
        output->width < 2 * LANES || op->epilogue.activation.slopes ||
        !is_dense(output, &call->outputs[0], output))
        return -1;
    for (int i = 0; i < 2; i++) {
        if (op->inputs[i]->width == 1 && op->inputs[i]->channels == output->channels &&
            is_dense(op->inputs[!i], &call->inputs[!i], output))
            return i;
    }
    return -1;
}

static const float *tile_pixel(const float *pixel, int channels, float *tiled)
{
    for (int x = 0; x < LANES; x++) {
        for (int c = 0; c < channels; c += LANES)
            store_floats(tiled + x * channels + c, LANES,
                         load_floats(pixel + c, dnn_min(LANES, channels - c)));
    }
    return tiled;
}

typedef struct operand {
    const float *values;
    bool repeats;
} operand;

DNN_INLINE void combine_run(const dnn_activation *activation, operand a, operand b, float *out,
                            int length, const dnn_binary function, const bool is_plain)
{
    int c = 0;
    for (; is_plain && c + LANES <= length; c += LANES)
        store_floats(
            out + c, LANES,
            combine(function, load_floats(a.values + c, LANES), load_floats(b.values + c, LANES)));
    for (; c < length; c += LANES) {
        int count = dnn_min(LANES, length - c);
        lane_activation lanes = activation_for(activation, c, count);
        vfloat result =
            combine(function, a.repeats ? splat(*a.values) : load_floats(a.values + c, count),
                    b.repeats ? splat(*b.values) : load_floats(b.values + c, count));
        store_floats(out + c, count, is_plain ? result : activate_lanes(&lanes, result));
    }
}

DNN_INLINE void run_as(const dnn_op *op, const dnn_call *call, const dnn_binary function,
                       const bool is_plain)
{
    dnn_activation activation = op->epilogue.activation;
    pixel_runs runs = runs_of_pointwise(op, call);
    int tiled = operand_to_tile(op, call);
    int pixels = tiled < 0 ? 1 : LANES;
    bool repeats_a = !is_plain && repeats(op, 0);
    bool repeats_b = !is_plain && repeats(op, 1);
    size_t a_step = operand_step(op, call, 0);
    size_t b_step = operand_step(op, call, 1);
    size_t out_step = call->outputs[0].pixel_bytes / sizeof(float);
    vfloat copies[FEW_CHANNELS + 1];
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        const float *rows[2] = {operand_row(op, call, 0, y), operand_row(op, call, 1, y)};
        if (tiled >= 0)
            rows[tiled] = tile_pixel(rows[tiled], runs.length, (float *)copies);
        float *out_row = float_pixel(&call->outputs[0], y, 0);
        for (int x = 0; x < runs.count; x += pixels)
            combine_run(&activation, (operand){rows[0] + x * a_step, repeats_a},
                        (operand){rows[1] + x * b_step, repeats_b}, out_row + x * out_step,
                        dnn_min(pixels, runs.count - x) * runs.length, function, is_plain);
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
