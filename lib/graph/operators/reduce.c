/* Reductions along some axes. */
#include <math.h>

#include "graph/operator.h"

static bool finds_position(const dnn_node *node)
{
    return dnn_node_is(node, "ArgMax") || dnn_node_is(node, "ArgMin");
}

bool dnn_node_reduced_axes(const dnn_node *node, bool reduced[DNN_MAX_RANK], dnn_error *error)
{
    dnn_int_list axes = {1, {dnn_node_int(node, "axis", 0)}};
    if (!finds_position(node) && !dnn_node_int_list(node, 1, &axes, error))
        return false;
    for (int axis = 0; axis < DNN_MAX_RANK; axis++)
        reduced[axis] = axes.count == 0 && !dnn_node_int(node, "noop_with_empty_axes", 0);
    for (int i = 0; i < axes.count; i++) {
        int axis;
        if (!dnn_resolve_axis(axes.items[i], node->inputs[0]->shape.rank, &axis, error))
            return false;
        reduced[axis] = true;
    }
    return true;
}

dnn_shape dnn_shape_reduced(const dnn_shape *shape, const bool reduced[DNN_MAX_RANK])
{
    dnn_shape kept = *shape;
    for (int axis = 0; axis < shape->rank; axis++)
        kept.dims[axis] = reduced[axis] ? 1 : shape->dims[axis];
    return kept;
}

static bool infer_reduce(const dnn_node *node, dnn_error *error)
{
    bool reduced[DNN_MAX_RANK];
    if (!dnn_node_reduced_axes(node, reduced, error))
        return false;
    const dnn_shape *input = &node->inputs[0]->shape;
    dnn_shape *output = &node->outputs[0]->shape;
    output->rank = 0;
    for (int axis = 0; axis < input->rank; axis++) {
        if (reduced[axis] && input->dims[axis] == 0)
            return dnn_fail(error, "an empty axis is not supported");
        if (!reduced[axis] || dnn_node_int(node, "keepdims", 1))
            output->dims[output->rank++] = reduced[axis] ? 1 : input->dims[axis];
    }
    return true;
}

static bool infer_position(const dnn_node *node, dnn_error *error)
{
    if (dnn_node_int(node, "select_last_index", 0))
        return dnn_fail(error, "select_last_index is not supported");
    node->outputs[0]->type = DNN_INT64;
    return infer_reduce(node, error);
}

static double reduce_run(const dnn_reduction *reduction, const double *terms, size_t count)
{
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        double term = reduction->power == 0 ? terms[i] : pow(fabs(terms[i]), reduction->power);
        total = i == 0 ? term : dnn_binary_apply(reduction->combine, total, term);
    }
    if (reduction->averages)
        total /= (double)count;
    return dnn_unary_apply(&(dnn_unary){.kind = reduction->finish}, total);
}

static const dnn_data *evaluate(const dnn_node *node, int output, dnn_heap *heap, dnn_error *error)
{
    const dnn_value *input = node->inputs[0];
    const dnn_value *result = node->outputs[output];
    bool reduced[DNN_MAX_RANK];
    void *elements = dnn_alloc_constant(result, heap, error);
    if (!elements || !dnn_node_reduced_axes(node, reduced, error))
        return NULL;
    dnn_order order = dnn_order_plain();
    for (int axis = 0; axis < input->shape.rank; axis++)
        order = reduced[axis] ? dnn_order_with_last(order, input->shape.rank, axis) : order;
    dnn_layout plain = dnn_layout_plain(&input->shape);
    dnn_layout runs = dnn_layout_transposed(&plain, order);
    dnn_heap work = {0};
    const double *terms = dnn_load_constant(input, &runs, DNN_FLOAT64, &work, error);
    size_t count = (size_t)dnn_shape_count(&result->shape);
    bool ok = terms != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        size_t length = input->constant->count / count;
        double total = reduce_run(&node->op->reduction, terms + i * length, length);
        ok = dnn_store_constant(result->type, elements, i, total, error);
    }
    dnn_heap_release(&work);
    return ok ? dnn_data_in_memory(heap, result->type, count, elements, error) : NULL;
}

static bool read_sum_axis(const dnn_node *node, int *axis, dnn_error *error)
{
    dnn_int_list axes;
    return dnn_node_int_list(node, 1, &axes, error) &&
           (axes.count == 1 || dnn_fail(error, "needs one axis")) &&
           dnn_resolve_axis(axes.items[0], node->inputs[0]->shape.rank, axis, error);
}

static bool infer_running_sum(const dnn_node *node, dnn_error *error)
{
    int axis;
    return read_sum_axis(node, &axis, error);
}

static const dnn_data *evaluate_running_sum(const dnn_node *node, int output, dnn_heap *heap,
                                            dnn_error *error)
{
    const dnn_value *result = node->outputs[output];
    int axis;
    void *elements = dnn_alloc_constant(result, heap, error);
    if (!elements || !read_sum_axis(node, &axis, error))
        return NULL;
    dnn_layout plain = dnn_layout_plain(&result->shape);
    size_t count = node->inputs[0]->constant->count;
    int64_t length = result->shape.dims[axis];
    int64_t step = plain.strides[axis];
    bool is_reversed = dnn_node_int(node, "reverse", 0) != 0;
    bool is_exclusive = dnn_node_int(node, "exclusive", 0) != 0;
    dnn_heap work = {0};
    const double *terms = dnn_load_operand(node, 0, DNN_FLOAT64, &work, error);
    bool ok = terms != NULL;
    double total = 0;
    for (int64_t i = 0; ok && i < (int64_t)count; i++) {
        int64_t run = i / length;
        int64_t place = is_reversed ? length - 1 - i % length : i % length;
        size_t at = (size_t)((run / step * length + place) * step + run % step);
        double before = i % length == 0 ? 0 : total;
        total = before + terms[at];
        ok = dnn_store_constant(result->type, elements, at, is_exclusive ? before : total, error);
    }
    dnn_heap_release(&work);
    return ok ? dnn_data_in_memory(heap, result->type, count, elements, error) : NULL;
}

static bool mixes_samples(const dnn_node *node)
{
    bool reduced[DNN_MAX_RANK];
    dnn_error ignored = {0};
    return !dnn_node_reduced_axes(node, reduced, &ignored) || reduced[0];
}

static unsigned mean_traits(const dnn_node *node)
{
    bool reduced[DNN_MAX_RANK];
    dnn_error ignored = {0};
    bool is_spatial = dnn_node_reduced_axes(node, reduced, &ignored) && !reduced[0] && !reduced[1];
    return is_spatial ? DNN_PASSES_GAINS : 0;
}

#define REDUCE(name_)                                                         \
    .name = (name_), .min_inputs = 1, .max_inputs = 2,                        \
    .attributes = "keepdims:i noop_with_empty_axes:i", .infer = infer_reduce, \
    .evaluate = evaluate, .mixes_samples = mixes_samples
#define POSITION(name_)                                                             \
    .name = (name_), .min_inputs = 1, .max_inputs = 1,                              \
    .attributes = "axis:i keepdims:i select_last_index:i", .infer = infer_position, \
    .mixes_samples = mixes_samples

static bool infer_top_k(const dnn_node *node, dnn_error *error)
{
    dnn_shape shape = node->inputs[0]->shape;
    int axis;
    if (!dnn_resolve_axis(dnn_node_int(node, "axis", -1), shape.rank, &axis, error))
        return false;
    dnn_int_list k = {1, {DNN_OPEN}};
    if (node->inputs[1]->constant) {
        if (!dnn_node_int_list(node, 1, &k, error))
            return false;
        bool is_too_many = shape.dims[axis] != DNN_OPEN && k.items[0] > shape.dims[axis];
        if (k.count != 1 || k.items[0] < 0 || is_too_many)
            return dnn_fail(error, "K must be one number, from 0 to the length of axis %d of %s",
                            axis, dnn_shape_format(&shape).text);
    }
    shape.dims[axis] = k.items[0];
    node->outputs[0]->shape = shape;
    if (node->output_count > 1) {
        node->outputs[1]->shape = shape;
        node->outputs[1]->type = DNN_INT64;
    }
    return true;
}

static bool ranks_samples(const dnn_node *node)
{
    return dnn_node_axis(node, -1) == 0;
}

const dnn_operator dnn_reduce_operators[] = {
    {POSITION("ArgMax"), .reduction = {.combine = DNN_BINARY_MAX}},
    {POSITION("ArgMin"), .reduction = {.combine = DNN_BINARY_MIN}},
    {
        .name = "CumSum",
        .min_inputs = 2,
        .max_inputs = 2,
        .attributes = "exclusive:i reverse:i",
        .infer = infer_running_sum,
        .evaluate = evaluate_running_sum,
        .needs_constants = true,
    },
    {REDUCE("ReduceL1"), .reduction = {.combine = DNN_BINARY_ADD, .power = 1}},
    {REDUCE("ReduceL2"),
     .reduction = {.combine = DNN_BINARY_ADD, .power = 2, .finish = DNN_UNARY_SQRT}},
    {REDUCE("ReduceLogSum"), .reduction = {.combine = DNN_BINARY_ADD, .finish = DNN_UNARY_LOG}},
    {REDUCE("ReduceMax"), .traits = DNN_MOVES_VALUES | DNN_KEEPS_SIGN,
     .reduction = {.combine = DNN_BINARY_MAX}},
    {REDUCE("ReduceMean"), .traits = DNN_AVERAGES | DNN_KEEPS_SIGN, .more_traits = mean_traits,
     .reduction = {.combine = DNN_BINARY_ADD, .averages = true}},
    {REDUCE("ReduceMin"), .reduction = {.combine = DNN_BINARY_MIN}},
    {REDUCE("ReduceProd"), .needs_constants = true, .reduction = {.combine = DNN_BINARY_MUL}},
    {REDUCE("ReduceSum"), .traits = DNN_AVERAGES | DNN_KEEPS_SIGN,
     .reduction = {.combine = DNN_BINARY_ADD}},
    {REDUCE("ReduceSumSquare"), .reduction = {.combine = DNN_BINARY_ADD, .power = 2}},
    {
        .name = "TopK",
        .min_inputs = 2,
        .max_inputs = 2,
        .attributes = "axis:i largest:i sorted:i",
        .infer = infer_top_k,
        .mixes_samples = ranks_samples,
        .extra_outputs = 1,
        .traits = DNN_MOVES_VALUES | DNN_KEEPS_SIGN,
    },
    {0},
};
