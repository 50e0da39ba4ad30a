/* Reductions along some axes. */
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
    node->outputs[0]->type = DNN_INT64;
    return infer_reduce(node, error);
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
    const char *terms = dnn_load_constant(input, &runs, input->type, &work, error);
    size_t count = (size_t)dnn_shape_count(&result->shape);
    bool takes_last = dnn_node_int(node, "select_last_index", 0) != 0;
    bool ok = terms != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        size_t length = input->constant->count / count;
        const char *run = terms + i * length * dnn_type_size(input->type);
        const dnn_reduction *reduction = &node->op->reduction;
        if (finds_position(node))
            ((int64_t *)elements)[i] =
                dnn_find_extreme(reduction->combine, takes_last, input->type, run, length);
        else
            dnn_reduce_elements(reduction, input->type, run, length,
                                (char *)elements + i * dnn_type_size(input->type));
    }
    dnn_heap_release(&work);
    return ok ? dnn_data_in_memory(heap, result->type, count, elements, error) : NULL;
}

bool dnn_node_running_sum(const dnn_node *node, int *axis, dnn_running_sum *form, dnn_error *error)
{
    *form = (dnn_running_sum){.is_exclusive = dnn_node_int(node, "exclusive", 0) != 0,
                              .is_reversed = dnn_node_int(node, "reverse", 0) != 0};
    dnn_int_list axes;
    return dnn_node_int_list(node, 1, &axes, error) &&
           (axes.count == 1 || dnn_fail(error, "needs one axis")) &&
           dnn_resolve_axis(axes.items[0], node->inputs[0]->shape.rank, axis, error);
}

static bool infer_running_sum(const dnn_node *node, dnn_error *error)
{
    int axis;
    dnn_running_sum form;
    return dnn_node_running_sum(node, &axis, &form, error);
}

static const dnn_data *evaluate_running_sum(const dnn_node *node, int output, dnn_heap *heap,
                                            dnn_error *error)
{
    const dnn_value *result = node->outputs[output];
    int axis;
    dnn_running_sum form;
    if (!dnn_node_running_sum(node, &axis, &form, error))
        return NULL;
    dnn_order order = dnn_order_with_last(dnn_order_plain(), result->shape.rank, axis);
    dnn_layout plain = dnn_layout_plain(&result->shape);
    dnn_layout runs = dnn_layout_transposed(&plain, order);
    char *elements = dnn_load_constant(node->inputs[0], &runs, result->type, heap, error);
    size_t count = node->inputs[0]->constant->count;
    size_t length = (size_t)result->shape.dims[axis];
    for (size_t first = 0; elements && first < count; first += length) {
        char *run = elements + first * dnn_type_size(result->type);
        dnn_sum_running(form, result->type, run, length, run);
    }
    dnn_layout back = dnn_layout_ordered(&result->shape, order);
    return dnn_data_strided(heap, dnn_data_in_memory(heap, result->type, count, elements, error),
                            &back, error);
}

static bool sums_samples(const dnn_node *node)
{
    int axis;
    dnn_running_sum form;
    return !dnn_node_running_sum(node, &axis, &form, &(dnn_error){0}) || axis == 0;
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
    .evaluate = evaluate, .mixes_samples = mixes_samples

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
        .mixes_samples = sums_samples,
    },
    {REDUCE("ReduceL1"), .traits = DNN_NEVER_NEGATIVE,
     .reduction = {.combine = DNN_BINARY_ADD, .power = 1}},
    {REDUCE("ReduceL2"), .traits = DNN_NEVER_NEGATIVE,
     .reduction = {.combine = DNN_BINARY_ADD, .power = 2, .finish = DNN_UNARY_SQRT}},
    {REDUCE("ReduceLogSum"), .reduction = {.combine = DNN_BINARY_ADD, .finish = DNN_UNARY_LOG}},
    {REDUCE("ReduceLogSumExp"), .reduction = {.combine = DNN_BINARY_LOG_ADD_EXP}},
    {REDUCE("ReduceMax"), .traits = DNN_MOVES_VALUES | DNN_KEEPS_SIGN,
     .reduction = {.combine = DNN_BINARY_MAX}},
    {REDUCE("ReduceMean"), .traits = DNN_AVERAGES | DNN_KEEPS_SIGN, .more_traits = mean_traits,
     .reduction = {.combine = DNN_BINARY_ADD, .averages = true}},
    {REDUCE("ReduceMin"), .traits = DNN_MOVES_VALUES | DNN_KEEPS_SIGN,
     .reduction = {.combine = DNN_BINARY_MIN}},
    {REDUCE("ReduceProd"), .reduction = {.combine = DNN_BINARY_MUL}},
    {REDUCE("ReduceSum"), .traits = DNN_AVERAGES | DNN_KEEPS_SIGN,
     .reduction = {.combine = DNN_BINARY_ADD}},
    {REDUCE("ReduceSumSquare"), .traits = DNN_NEVER_NEGATIVE,
     .reduction = {.combine = DNN_BINARY_ADD, .power = 2}},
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
