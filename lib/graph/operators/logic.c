/* Comparisons, logic, choices and counting. */
#include <math.h>

#include <math.h>

#include "base/text.h"
#include "graph/operator.h"

static bool infer_pair(const dnn_node *node, dnn_error *error)
{
    return dnn_expect_same_type(node->inputs[0], node->inputs[1], error) &&
           dnn_broadcast(&node->outputs[0]->shape, &node->inputs[1]->shape, error);
}

static bool infer_test(const dnn_node *node, dnn_error *error)
{
    node->outputs[0]->type = DNN_BOOL;
    return node->input_count == 1 || infer_pair(node, error);
}

static bool infer_logic(const dnn_node *node, dnn_error *error)
{
    if (node->inputs[0]->type != DNN_BOOL)
        return dnn_fail(error, "needs bools, not %s", dnn_type_name(node->inputs[0]->type));
    return infer_test(node, error);
}

static bool infer_bits(const dnn_node *node, dnn_error *error)
{
    if (dnn_type_is_float(node->inputs[0]->type))
        return dnn_fail(error, "needs integers, not %s", dnn_type_name(node->inputs[0]->type));
    return node->input_count == 1 || infer_pair(node, error);
}

static bool infer_shift(const dnn_node *node, dnn_error *error)
{
    const char *direction = dnn_node_string(node, "direction", "");
    if (!dnn_text_lists("LEFT RIGHT", direction))
        return dnn_fail(error, "direction '%s' is not supported", direction);
    if (dnn_type_min(node->inputs[0]->type) < 0)
        return dnn_fail(error, "shifting signed integers is not supported");
    return infer_bits(node, error);
}

/* No format holds the NaN that stands for a branch which cannot run. */
static unsigned where_traits(const dnn_node *node)
{
    for (int i = 1; i < node->input_count; i++) {
        const dnn_data *constant = node->inputs[i]->constant;
        float first = 0;
        dnn_error unread = {0};
        if (constant && constant->count > 0 &&
            (!dnn_data_read(constant, 0, 1, DNN_FLOAT32, &first, &unread) || isnan(first)))
            return 0;
    }
    return DNN_MOVES_VALUES | DNN_KEEPS_SIGN;
}

static bool infer_where(const dnn_node *node, dnn_error *error)
{
    dnn_value *result = node->outputs[0];
    result->type = node->inputs[1]->type;
    return dnn_expect_same_type(node->inputs[1], node->inputs[2], error) &&
           dnn_broadcast(&result->shape, &node->inputs[1]->shape, error) &&
           dnn_broadcast(&result->shape, &node->inputs[2]->shape, error);
}

static const dnn_data *evaluate_where(const dnn_node *node, int output, dnn_heap *heap,
                                      dnn_error *error)
{
    const dnn_value *result = node->outputs[output];
    dnn_type type = result->type;
    size_t size = dnn_type_size(type);
    char *elements = dnn_alloc_constant(result, heap, error);
    dnn_heap work = {0};
    const uint8_t *flags = elements ? dnn_load_operand(node, 0, DNN_BOOL, &work, error) : NULL;
    const char *chosen = flags ? dnn_load_operand(node, 1, type, &work, error) : NULL;
    const char *other = chosen ? dnn_load_operand(node, 2, type, &work, error) : NULL;
    size_t count = (size_t)dnn_shape_count(&result->shape);
    bool ok = other != NULL;
    for (size_t i = 0; ok && i < count; i++)
        dnn_convert(type, (flags[i] ? chosen : other) + i * size, type, elements + i * size, 1);
    dnn_heap_release(&work);
    return ok ? dnn_data_in_memory(heap, type, count, elements, error) : NULL;
}

enum { START, LIMIT, STEP, RANGE_INPUTS };

static bool read_range(const dnn_node *node, double range[RANGE_INPUTS], dnn_error *error)
{
    for (int i = 0; i < RANGE_INPUTS; i++) {
        if (!dnn_data_read(node->inputs[i]->constant, 0, 1, DNN_FLOAT64, &range[i], error))
            return false;
    }
    return true;
}

static bool infer_range(const dnn_node *node, dnn_error *error)
{
    node->outputs[0]->shape = (dnn_shape){1, {DNN_OPEN}};
    for (int i = 0; i < RANGE_INPUTS; i++) {
        if (!node->inputs[i]->constant)
            return true;
    }
    double range[RANGE_INPUTS];
    if (!read_range(node, range, error))
        return false;
    double count = ceil((range[LIMIT] - range[START]) / range[STEP]);
    if (range[STEP] == 0 || !(count <= INT32_MAX))
        return dnn_fail(error, "the range is too long, or its step is 0");
    node->outputs[0]->shape.dims[0] = (int64_t)fmax(count, 0);
    return true;
}

static const dnn_data *evaluate_range(const dnn_node *node, int output, dnn_heap *heap,
                                      dnn_error *error)
{
    const dnn_value *result = node->outputs[output];
    void *elements = dnn_alloc_constant(result, heap, error);
    size_t count = (size_t)result->shape.dims[0];
    double range[RANGE_INPUTS];
    bool ok = elements && read_range(node, range, error);
    for (size_t i = 0; ok && i < count; i++)
        ok = dnn_store_constant(result->type, elements, i, range[START] + (double)i * range[STEP],
                                error);
    return ok ? dnn_data_in_memory(heap, result->type, count, elements, error) : NULL;
}

static bool infer_size(const dnn_node *node, dnn_error *error)
{
    (void)error;
    node->outputs[0]->type = DNN_INT64;
    node->outputs[0]->shape = (dnn_shape){0};
    return true;
}

static const dnn_data *evaluate_size(const dnn_node *node, int output, dnn_heap *heap,
                                     dnn_error *error)
{
    (void)output;
    int64_t count = dnn_shape_count(&node->inputs[0]->shape);
    const void *copy = dnn_heap_copy(heap, &count, 1, sizeof count, error);
    return dnn_data_in_memory(heap, DNN_INT64, 1, copy, error);
}

#define FUNCTION(name_, inputs, infer_)                                                 \
    .name = (name_), .min_inputs = (inputs), .max_inputs = (inputs), .infer = (infer_), \
    .evaluate = dnn_evaluate_function, .mixes_samples = dnn_broadcast_mixes_samples

const dnn_operator dnn_logic_operators[] = {
    {FUNCTION("And", 2, infer_logic), .binary = DNN_BINARY_AND},
    {FUNCTION("BitShift", 2, infer_shift), .attributes = "direction:s",
     .binary = DNN_BINARY_SHIFT_LEFT},
    {FUNCTION("BitwiseAnd", 2, infer_bits), .binary = DNN_BINARY_AND},
    {FUNCTION("BitwiseNot", 1, infer_bits), .unary = {DNN_UNARY_NOT}},
    {FUNCTION("BitwiseOr", 2, infer_bits), .binary = DNN_BINARY_OR},
    {FUNCTION("BitwiseXor", 2, infer_bits), .binary = DNN_BINARY_XOR},
    {FUNCTION("Equal", 2, infer_test), .binary = DNN_BINARY_EQUAL},
    {FUNCTION("Greater", 2, infer_test), .binary = DNN_BINARY_GREATER},
    {FUNCTION("GreaterOrEqual", 2, infer_test), .binary = DNN_BINARY_GREATER_OR_EQUAL},
    {FUNCTION("IsInf", 1, infer_test), .attributes = "detect_negative:i detect_positive:i",
     .unary = {DNN_UNARY_IS_INF}},
    {FUNCTION("IsNaN", 1, infer_test), .unary = {DNN_UNARY_IS_NAN}},
    {FUNCTION("Less", 2, infer_test), .binary = DNN_BINARY_LESS},
    {FUNCTION("LessOrEqual", 2, infer_test), .binary = DNN_BINARY_LESS_OR_EQUAL},
    {FUNCTION("Mod", 2, infer_pair), .attributes = "fmod:i", .binary = DNN_BINARY_MOD},
    {FUNCTION("Not", 1, infer_logic), .unary = {DNN_UNARY_NOT}},
    {FUNCTION("Or", 2, infer_logic), .binary = DNN_BINARY_OR},
    {FUNCTION("Xor", 2, infer_logic), .binary = DNN_BINARY_XOR},
    {
        .name = "Range",
        .min_inputs = 3,
        .max_inputs = 3,
        .infer = infer_range,
        .evaluate = evaluate_range,
        .needs_constants = true,
    },
    {
        .name = "Size",
        .min_inputs = 1,
        .max_inputs = 1,
        .infer = infer_size,
        .evaluate = evaluate_size,
        .reads_shape_only = true,
    },
    {
        .name = "Where",
        .min_inputs = 3,
        .max_inputs = 3,
        .infer = infer_where,
        .evaluate = evaluate_where,
        .more_traits = where_traits,
        .mixes_samples = dnn_broadcast_mixes_samples,
    },
    {0},
};
