#include "ops/elementwise.h"

#include <string.h>

typedef void pixel_function(const dnn_op *op, const void *in, void *out);

static void map_pixels(const dnn_op *op, const dnn_call *call, pixel_function *function)
{
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++)
            function(op, dnn_pixel(&call->inputs[0], y, x), dnn_pixel(&call->outputs[0], y, x));
    }
}

static void unary_pixel(const dnn_op *op, const void *in, void *out)
{
    for (int c = 0; c < op->outputs[0]->channels; c++) {
        float value = ((const float *)in)[c];
        if (dnn_unary_of(op)->kind != DNN_UNARY_NONE)
            value = (float)dnn_unary_apply(dnn_unary_of(op), value);
        ((float *)out)[c] = dnn_activate(&op->epilogue.activation, c, value);
    }
}

static void run_unary(const dnn_op *op, const dnn_call *call)
{
    map_pixels(op, call, unary_pixel);
}

static void convert_pixel(const dnn_op *op, const void *in, void *out)
{
    dnn_type from = op->inputs[0]->type;
    dnn_type to = op->outputs[0]->type;
    for (int c = 0; c < op->outputs[0]->channels; c++) {
        if (from == DNN_FLOAT32) {
            dnn_level_set(to, out, c,
                          dnn_quantize_value(((const float *)in)[c],
                                             dnn_conversion_of(op)->result_format, to,
                                             op->epilogue.requant.rounding));
        } else if (to == DNN_FLOAT32) {
            ((float *)out)[c] = dnn_dequantize_value(dnn_level_at(from, in, c), op->formats[0]);
        } else {
            int32_t centred = dnn_level_at(from, in, c) - op->formats[0].zero_point;
            dnn_level_set(to, out, c, dnn_requantize(&op->epilogue.requant, c, centred));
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
    size_t size = dnn_type_size(op->outputs[0]->type);
    const char *table = (const char *)dnn_lookup_of(op)->table;
    int64_t lowest = dnn_type_min(from);
    const uint8_t *choices = dnn_lookup_of(op)->choices;
    for (int c = 0; c < op->outputs[0]->channels; c++) {
        int64_t place = (choices ? choices[c] << 8 : 0) + dnn_level_at(from, in, c) - lowest;
        memcpy((char *)out + c * size, table + (size_t)place * size, size);
    }
}

static void run_lookup(const dnn_op *op, const dnn_call *call)
{
    map_pixels(op, call, lookup_pixel);
}

static size_t table_bytes(const dnn_op *op)
{
    size_t choice_bytes = dnn_lookup_of(op)->choices ? (size_t)op->outputs[0]->channels : 0;
    return dnn_lookup_size(op) * dnn_type_size(op->outputs[0]->type) + choice_bytes;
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
    for (int c = 0; c < op->outputs[0]->channels; c++) {
        double result =
            dnn_binary_apply(dnn_arithmetic_of(op)->function, a[c * a_step], b[c * b_step]);
        out[c] = dnn_activate(&op->epilogue.activation, c, (float)result);
    }
}

static int64_t divide_levels(int64_t a, int64_t b)
{
    if (b == 0)
        return ((a > 0) - (a < 0)) * (INT64_C(1) << (17 + DNN_QUOTIENT_BITS));
    int64_t dividend = a * (1 << (DNN_QUOTIENT_BITS - 1));
    int64_t rest = dividend % b * b;
    return dividend / b * 2 + (rest > 0) - (rest < 0);
}

/* Of levels less their zero points. */
static int64_t combine_levels(const dnn_arithmetic *arithmetic, int64_t a, int64_t b)
{
    if (arithmetic->function == DNN_BINARY_MUL)
        return a * b;
    if (arithmetic->function == DNN_BINARY_DIV)
        return divide_levels(a, b);
    a = dnn_arithmetic_term(arithmetic, 0, a);
    b = dnn_arithmetic_term(arithmetic, 1, b);
    if (arithmetic->function == DNN_BINARY_MAX)
        return a > b ? a : b;
    if (arithmetic->function == DNN_BINARY_MIN)
        return a < b ? a : b;
    return a + b;
}

static void combine_integers(const dnn_op *op, const void *a, const void *b, void *out)
{
    const dnn_tensor *const *in = (const dnn_tensor *const *)op->inputs;
    for (int c = 0; c < op->outputs[0]->channels; c++) {
        int64_t first = dnn_level_at(in[0]->type, a, in[0]->channels > 1 ? c : 0);
        int64_t second = dnn_level_at(in[1]->type, b, in[1]->channels > 1 ? c : 0);
        first -= op->formats[0].zero_point;
        second -= op->formats[1].zero_point;
        int64_t result = combine_levels(dnn_arithmetic_of(op), first, second);
        dnn_level_set(op->outputs[0]->type, out, c,
                      dnn_requantize(&op->epilogue.requant, c, result));
    }
}

static void run_arithmetic(const dnn_op *op, const dnn_call *call)
{
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++) {
            const void *a = operand_pixel(op, call, 0, y, x);
            const void *b = operand_pixel(op, call, 1, y, x);
            if (dnn_op_is_float(op))
                combine_floats(op, (const float *)a, (const float *)b,
                               dnn_pixel(&call->outputs[0], y, x));
            else
                combine_integers(op, a, b, dnn_pixel(&call->outputs[0], y, x));
        }
    }
}

static const dnn_kernel unary_reference = {.name = "reference", .run = run_unary};
static const dnn_kernel convert_reference = {.name = "reference", .run = run_convert};
static const dnn_kernel lookup_reference = {.name = "reference", .run = run_lookup};
static const dnn_kernel arithmetic_reference = {.name = "reference", .run = run_arithmetic};

const dnn_family dnn_unary_family = {
    .name = "unary",
    .input_count = 1,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_unary),
    .reference = &unary_reference,
    .rows_read = dnn_same_rows,
    .pointwise_inputs = 1,
};

const dnn_family dnn_convert_family = {
    .name = "convert",
    .input_count = 1,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_conversion),
    .reference = &convert_reference,
    .rows_read = dnn_same_rows,
    .pointwise_inputs = 1,
};

const dnn_family dnn_lookup_family = {
    .name = "lookup",
    .input_count = 1,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_lookup),
    .reference = &lookup_reference,
    .rows_read = dnn_same_rows,
    .table_bytes = table_bytes,
    .pointwise_inputs = 1,
};

const dnn_family dnn_arithmetic_family = {
    .name = "arithmetic",
    .input_count = 2,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_arithmetic),
    .reference = &arithmetic_reference,
    .rows_read = dnn_same_rows,
    .pointwise_inputs = 3,
};
