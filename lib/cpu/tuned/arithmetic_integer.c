/* Sums and products of two tensors that have the same channels. */
#include "cpu/tuned/tuned.h"

static bool accepts(const dnn_op *op)
{
    dnn_binary function = op->arithmetic.function;
    return op->family == &dnn_arithmetic_family &&
           (function == DNN_BINARY_ADD || function == DNN_BINARY_MUL) &&
           op->inputs[0]->channels == op->inputs[1]->channels;
}

static bool accepts_integer(const dnn_op *op)
{
    return accepts(op) && !dnn_op_is_float(op);
}

/* One row of an operand, which may repeat along the rows or the width. */
typedef struct operand_row {
    const char *first;
    size_t step;
} operand_row;

static operand_row row_of(const dnn_op *op, const dnn_call *call, int input, int y, int channel)
{
    const dnn_tensor *tensor = op->inputs[input];
    const char *pixel = dnn_pixel(&call->inputs[input], tensor->rows == 1 ? 0 : y, 0);
    return (operand_row){pixel + channel * dnn_type_size(tensor->type),
                         tensor->width == 1 ? 0 : call->inputs[input].pixel_bytes};
}

static int64_t largest_result(const dnn_op *op)
{
    int64_t a = dnn_largest_distance(op->inputs[0]->type, op->formats[0].zero_point);
    int64_t b = dnn_largest_distance(op->inputs[1]->type, op->formats[1].zero_point);
    const int32_t *weights = op->arithmetic.weights;
    return op->arithmetic.function == DNN_BINARY_MUL ? a * b : a * weights[0] + b * weights[1];
}

DNN_INLINE vint combine(const dnn_op *op, const lane_scalers *lanes, vint a, vint b, bool is_long)
{
    bool is_sum = op->arithmetic.function == DNN_BINARY_ADD;
    const int32_t *weights = op->arithmetic.weights;
    if (!is_long)
        return requantize(&op->requant, lanes, is_sum ? a * weights[0] + b * weights[1] : a * b);
    vlong first = __builtin_convertvector(a, vlong);
    vlong second = __builtin_convertvector(b, vlong);
    vlong results =
        is_sum ? first * (int64_t)weights[0] + second * (int64_t)weights[1] : first * second;
    return requantize_long(&op->requant, lanes, &results);
}

static void run_integer(const dnn_op *op, const dnn_call *call)
{
    int64_t largest = largest_result(op);
    for (int channel = 0; channel < op->output->channels; channel += LANES) {
        int count = dnn_min(LANES, op->output->channels - channel);
        size_t offset = channel * dnn_type_size(op->output->type);
        lane_scalers lanes = empty_lanes();
        for (int lane = 0; lane < count; lane++)
            set_lane(&lanes, lane, &op->requant.scalers[channel + lane], 0, largest);
        for (int y = call->rows.begin; y < call->rows.end; y++) {
            operand_row a = row_of(op, call, 0, y, channel);
            operand_row b = row_of(op, call, 1, y, channel);
            for (int x = 0; x < op->output->width; x++) {
                vint first = load_levels(op->inputs[0]->type, a.first + x * a.step, count);
                vint second = load_levels(op->inputs[1]->type, b.first + x * b.step, count);
                vint levels = combine(op, &lanes, first - op->formats[0].zero_point,
                                      second - op->formats[1].zero_point, largest > INT32_MAX);
                store_levels(op->output->type, (char *)dnn_pixel(&call->output, y, x) + offset,
                             count, levels);
            }
        }
    }
}

const dnn_kernel DNN_PER_ISA(dnn_arithmetic_integer) = {"arithmetic_integer", accepts_integer,
                                                        .run = run_integer};
