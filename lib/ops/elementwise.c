/* Functions of one element, arithmetic on two, and changes of format. */
#include "program/kernel.h"

typedef void pixel_function(const dnn_op *op, const void *in, void *out);

static void map_pixels(const dnn_op *op, const dnn_call *call, pixel_function *function)
{
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->output->width; x++)
            function(op, dnn_pixel(&call->inputs[0], y, x), dnn_pixel(&call->output, y, x));
    }
}

static void unary_pixel(const dnn_op *op, const void *in, void *out)
{
    for (int c = 0; c < op->output->channels; c++) {
        float value = ((const float *)in)[c];
        if (op->unary.kind != DNN_UNARY_NONE)
            value = (float)dnn_unary_apply(&op->unary, value);
        ((float *)out)[c] = dnn_activate(&op->activation, c, value);
    }
}

static void run_unary(const dnn_op *op, const dnn_call *call)
{
    map_pixels(op, call, unary_pixel);
}

static void convert_pixel(const dnn_op *op, const void *in, void *out)
{
    dnn_type from = op->inputs[0]->type;
    dnn_type to = op->output->type;
    for (int c = 0; c < op->output->channels; c++) {
        if (from == DNN_FLOAT32) {
            dnn_level_set(to, out, c,
                          dnn_quantize_value(((const float *)in)[c], op->quantized_format, to,
                                             op->requant.rounding));
        } else if (to == DNN_FLOAT32) {
            ((float *)out)[c] = dnn_dequantize_value(dnn_level_at(from, in, c), op->formats[0]);
        } else {
            int32_t centred = dnn_level_at(from, in, c) - op->formats[0].zero_point;
            dnn_level_set(to, out, c, dnn_requantize(&op->requant, c, centred));
        }
    }
}

static void run_convert(const dnn_op *op, const dnn_call *call)
{
    map_pixels(op, call, convert_pixel);
}

static void lookup_pixel(const dnn_op *op, const void *in, void *out)
{
    dnn_type from = op->inputs[0]->type;
    dnn_type to = op->output->type;
    int64_t lowest = dnn_type_min(from);
    for (int c = 0; c < op->output->channels; c++)
        dnn_level_set(to, out, c, dnn_level_at(to, op->table, dnn_level_at(from, in, c) - lowest));
}

static void run_lookup(const dnn_op *op, const dnn_call *call)
{
    map_pixels(op, call, lookup_pixel);
}

static size_t table_bytes(const dnn_op *op)
{
    return dnn_type_size(op->output->type) << (8 * dnn_type_size(op->inputs[0]->type));
}

static const void *operand_pixel(const dnn_op *op, const dnn_call *call, int input, int y, int x)
{
    const dnn_tensor *tensor = op->inputs[input];
    return dnn_pixel(&call->inputs[input], tensor->rows == 1 ? 0 : y, tensor->width == 1 ? 0 : x);
}

static void combine_floats(const dnn_op *op, const float *a, const float *b, float *out)
{
    size_t a_step = op->inputs[0]->channels > 1;
    size_t b_step = op->inputs[1]->channels > 1;
    for (int c = 0; c < op->output->channels; c++) {
        double result = dnn_binary_apply(op->arithmetic.function, a[c * a_step], b[c * b_step]);
        out[c] = dnn_activate(&op->activation, c, (float)result);
    }
}

/* Integers are multiplied, or added with weights. */
static void combine_integers(const dnn_op *op, const void *a, const void *b, void *out)
{
    const dnn_tensor *const *in = (const dnn_tensor *const *)op->inputs;
    for (int c = 0; c < op->output->channels; c++) {
        int64_t first = dnn_level_at(in[0]->type, a, in[0]->channels > 1 ? c : 0);
        int64_t second = dnn_level_at(in[1]->type, b, in[1]->channels > 1 ? c : 0);
        first -= op->formats[0].zero_point;
        second -= op->formats[1].zero_point;
        int64_t result = op->arithmetic.function == DNN_BINARY_MUL
                             ? first * second
                             : dnn_arithmetic_term(&op->arithmetic, 0, first) +
                                   dnn_arithmetic_term(&op->arithmetic, 1, second);
        dnn_level_set(op->output->type, out, c, dnn_requantize(&op->requant, c, result));
    }
}

static void run_arithmetic(const dnn_op *op, const dnn_call *call)
{
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->output->width; x++) {
            const void *a = operand_pixel(op, call, 0, y, x);
            const void *b = operand_pixel(op, call, 1, y, x);
            if (dnn_op_is_float(op))
                combine_floats(op, a, b, dnn_pixel(&call->output, y, x));
            else
                combine_integers(op, a, b, dnn_pixel(&call->output, y, x));
        }
    }
}

static const dnn_kernel unary_reference = {"unary_reference", .run = run_unary};
static const dnn_kernel convert_reference = {"convert_reference", .run = run_convert};
static const dnn_kernel lookup_reference = {"lookup_reference", .run = run_lookup};
static const dnn_kernel arithmetic_reference = {"arithmetic_reference", .run = run_arithmetic};

const dnn_family dnn_unary_family = {"unary", &unary_reference, dnn_same_rows,
                                     .pointwise_inputs = 1};
const dnn_family dnn_convert_family = {"convert", &convert_reference, dnn_same_rows,
                                       .pointwise_inputs = 1};
const dnn_family dnn_lookup_family = {"lookup", &lookup_reference, dnn_same_rows,
                                      .weight_bytes = table_bytes, .pointwise_inputs = 1};
const dnn_family dnn_arithmetic_family = {"arithmetic", &arithmetic_reference, dnn_same_rows,
                                          .pointwise_inputs = 3};
