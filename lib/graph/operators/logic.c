/* Comparisons, choices and counting, which exporters use on shapes. */
#include <math.h>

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

/* A test is the set of outcomes for which it holds. */
enum { BELOW = 1, SAME = 2, ABOVE = 4 };

static bool holds(const dnn_node *node, double a, double b)
{
    static const struct {
        const char *kind;
        int outcomes;
    } comparisons[] = {
        {"Equal", SAME},
        {"Greater", ABOVE},
        {"GreaterOrEqual", ABOVE | SAME},
        {"Less", BELOW},
        {"LessOrEqual", BELOW | SAME},
        {"Xor", BELOW | ABOVE},
    };
    int outcome = (a < b ? BELOW : 0) | (a == b ? SAME : 0) | (a > b ? ABOVE : 0);
    for (int i = 0; i < DNN_COUNT(comparisons); i++) {
        if (dnn_node_is(node, comparisons[i].kind))
            return (comparisons[i].outcomes & outcome) != 0;
    }
    if (dnn_node_is(node, "Not"))
        return a == 0;
    return dnn_node_is(node, "And") ? a != 0 && b != 0 : a != 0 || b != 0;
}

static double truth(const dnn_node *node, double a, double b)
{
    return holds(node, a, b);
}

static const dnn_data *evaluate_test(const dnn_node *node, int output, dnn_heap *heap,
                                     dnn_error *error)
{
    (void)output;
    return dnn_evaluate_pairs(node, truth, heap, error);
}

/* Has the sign of the divisor, or with fmod that of the dividend. */
static double remainder_of(const dnn_node *node, double a, double b)
{
    double rest = fmod(a, b);
    return !dnn_node_int(node, "fmod", 0) && rest * b < 0 ? rest + b : rest;
}

static const dnn_data *evaluate_mod(const dnn_node *node, int output, dnn_heap *heap,
                                    dnn_error *error)
{
    (void)output;
    return dnn_evaluate_pairs(node, remainder_of, heap, error);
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

#define TEST(name_, inputs)                                                               \
    .name = (name_), .min_inputs = (inputs), .max_inputs = (inputs), .infer = infer_test, \
    .evaluate = evaluate_test, .mixes_samples = dnn_broadcast_mixes_samples

const dnn_operator dnn_logic_operators[] = {
    {TEST("And", 2), .needs_constants = true},
    {TEST("Equal", 2), .needs_constants = true},
    {TEST("Greater", 2), .needs_constants = true},
    {TEST("GreaterOrEqual", 2), .needs_constants = true},
    {TEST("Less", 2), .needs_constants = true},
    {TEST("LessOrEqual", 2), .needs_constants = true},
    {TEST("Not", 1), .needs_constants = true},
    {TEST("Or", 2), .needs_constants = true},
    {TEST("Xor", 2), .needs_constants = true},
    {
        .name = "Mod",
        .min_inputs = 2,
        .max_inputs = 2,
        .attributes = "fmod:i",
        .infer = infer_pair,
        .evaluate = evaluate_mod,
        .mixes_samples = dnn_broadcast_mixes_samples,
        .needs_constants = true,
    },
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
        .mixes_samples = dnn_broadcast_mixes_samples,
    },
    {0},
};
