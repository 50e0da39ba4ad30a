/* Making masks of float32 or int32, turning them into floats, and choosing by them. The loops are
 * left to the compiler to vectorize. */
#include "backends/cpu/f32/floats.h"
#include "ops/typed.h"
#include "ops/where.h"

typedef struct operand {
    const void *first;
    bool repeats;
} operand;

static operand operand_at(const dnn_op *op, const dnn_call *call, int input, int y, int x)
{
    const dnn_tensor *tensor = op->inputs[input];
    return (operand){
        .first =
            dnn_pixel(&call->inputs[input], tensor->rows == 1 ? 0 : y, tensor->width == 1 ? 0 : x),
        .repeats = tensor->channels < op->outputs[0]->channels,
    };
}

/* Every comparison is one of these, perhaps of swapped operands. */
typedef enum relation { EQUAL, LESS, LESS_OR_EQUAL } relation;

DNN_INLINE bool holds(const relation test, const bool is_float, const void *a, int i, const void *b,
                      int j)
{
    if (is_float) {
        float x = ((const float *)a)[i];
        float y = ((const float *)b)[j];
        return test == EQUAL ? x == y : (test == LESS ? x < y : x <= y);
    }
    int32_t x = ((const int32_t *)a)[i];
    int32_t y = ((const int32_t *)b)[j];
    return test == EQUAL ? x == y : (test == LESS ? x < y : x <= y);
}

DNN_INLINE void compare_run(const relation test, const bool is_float, operand a, operand b,
                            uint8_t *restrict out, int count)
{
    if (a.repeats) {
        for (int c = 0; c < count; c++)
            out[c] = holds(test, is_float, a.first, 0, b.first, c);
    } else if (b.repeats) {
        for (int c = 0; c < count; c++)
            out[c] = holds(test, is_float, a.first, c, b.first, 0);
    } else {
        for (int c = 0; c < count; c++)
            out[c] = holds(test, is_float, a.first, c, b.first, c);
    }
}

DNN_INLINE void compare_rows(const dnn_op *op, const dnn_call *call, const bool is_float)
{
    dnn_binary function = dnn_function_of(op)->binary;
    bool swaps = function == DNN_BINARY_GREATER || function == DNN_BINARY_GREATER_OR_EQUAL;
    int count = op->outputs[0]->channels;
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++) {
            operand a = operand_at(op, call, swaps, y, x);
            operand b = operand_at(op, call, !swaps, y, x);
            uint8_t *out = dnn_pixel(&call->outputs[0], y, x);
            if (function == DNN_BINARY_EQUAL)
                compare_run(EQUAL, is_float, a, b, out, count);
            else if (function == DNN_BINARY_LESS || function == DNN_BINARY_GREATER)
                compare_run(LESS, is_float, a, b, out, count);
            else
                compare_run(LESS_OR_EQUAL, is_float, a, b, out, count);
        }
    }
}

static void run_compare(const dnn_op *op, const dnn_call *call)
{
    if (op->inputs[0]->type == DNN_FLOAT32)
        compare_rows(op, call, true);
    else
        compare_rows(op, call, false);
}

static bool accepts_compare(const dnn_op *op)
{
    dnn_type type = op->inputs[0]->type;
    switch (dnn_function_of(op)->binary) {
    case DNN_BINARY_EQUAL:
    case DNN_BINARY_GREATER:
    case DNN_BINARY_GREATER_OR_EQUAL:
    case DNN_BINARY_LESS:
    case DNN_BINARY_LESS_OR_EQUAL:
        return (type == DNN_FLOAT32 || type == DNN_INT32) && op->inputs[1]->type == type &&
               op->outputs[0]->type == DNN_BOOL;
    default:
        return false;
    }
}

static void run_mask_to_floats(const dnn_op *op, const dnn_call *call)
{
    int count = op->outputs[0]->channels;
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++) {
            const uint8_t *restrict mask = dnn_pixel(&call->inputs[0], y, x);
            float *out = dnn_pixel(&call->outputs[0], y, x);
            for (int c = 0; c < count; c++)
                out[c] = (float)dnn_min(mask[c], 1);
        }
    }
}

static bool accepts_mask_to_floats(const dnn_op *op)
{
    const dnn_function *function = dnn_function_of(op);
    return !function->binary && !function->unary.kind && op->inputs[0]->type == DNN_BOOL &&
           dnn_op_is_float(op);
}

/* Both values are loaded, so that no branch depends on the mask. */
static void choose_run(operand mask, operand if_true, operand if_false, float *out, int count)
{
    for (int c = 0; c < count; c++) {
        float values[2] = {((const float *)if_false.first)[if_false.repeats ? 0 : c],
                           ((const float *)if_true.first)[if_true.repeats ? 0 : c]};
        out[c] = values[((const uint8_t *)mask.first)[mask.repeats ? 0 : c] != 0];
    }
}

static void run_where(const dnn_op *op, const dnn_call *call)
{
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++)
            choose_run(operand_at(op, call, DNN_WHERE_CONDITION, y, x),
                       operand_at(op, call, DNN_WHERE_IF_TRUE, y, x),
                       operand_at(op, call, DNN_WHERE_IF_FALSE, y, x),
                       dnn_pixel(&call->outputs[0], y, x), op->outputs[0]->channels);
    }
}

const dnn_kernel DNN_PER_ISA(dnn_compare_words) = {
    .name = "compare",
    .family = &dnn_function_family,
    .accepts = accepts_compare,
    .run = run_compare,
    .is_exact = true,
};

const dnn_kernel DNN_PER_ISA(dnn_mask_to_float) = {
    .name = "mask_to_float",
    .family = &dnn_function_family,
    .accepts = accepts_mask_to_floats,
    .run = run_mask_to_floats,
    .is_exact = true,
};

const dnn_kernel DNN_PER_ISA(dnn_where_float) = {
    .name = "where_float",
    .family = &dnn_where_family,
    .accepts = dnn_op_is_float,
    .run = run_where,
    .is_exact = true,
};
