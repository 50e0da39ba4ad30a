/* Sums and products of two tensors that have the same channels. */
#include "cpu/floats/floats.h"

static bool accepts(const dnn_op *op)
{
    dnn_binary function = op->arithmetic.function;
    return op->family == &dnn_arithmetic_family &&
           (function == DNN_BINARY_ADD || function == DNN_BINARY_MUL) &&
           op->inputs[0]->channels == op->inputs[1]->channels;
}

static bool accepts_float(const dnn_op *op)
{
    return accepts(op) && dnn_op_is_float(op);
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

static void run_float(const dnn_op *op, const dnn_call *call)
{
    int channels = op->output->channels;
    bool is_sum = op->arithmetic.function == DNN_BINARY_ADD;
    vfloat low = splat(op->activation.low);
    vfloat high = splat(op->activation.high);
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        operand_row a = row_of(op, call, 0, y, 0);
        operand_row b = row_of(op, call, 1, y, 0);
        for (int x = 0; x < op->output->width; x++) {
            float *out = dnn_pixel(&call->output, y, x);
            for (int c = 0; c < channels; c += LANES) {
                int count = dnn_min(LANES, channels - c);
                vfloat first = load_floats((const float *)(a.first + x * a.step) + c, count);
                vfloat second = load_floats((const float *)(b.first + x * b.step) + c, count);
                vfloat result = is_sum ? first + second : first * second;
                store_floats(out + c, count,
                             activate(result, slopes_of(&op->activation, c, count), low, high));
            }
        }
    }
}

const dnn_kernel DNN_PER_ISA(dnn_arithmetic_float) = {"arithmetic_float", accepts_float,
                                                      .run = run_float};
