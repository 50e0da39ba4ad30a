/* Dense layers, normalizations and reductions. */
#include "graph/operator.h"

static bool mismatch(const dnn_node *node, dnn_error *error)
{
    return dnn_fail(error, "cannot multiply shapes %s and %s",
                    dnn_shape_format(&node->inputs[0]->shape).text,
                    dnn_shape_format(&node->inputs[1]->shape).text);
}

static bool infer_gemm(const dnn_node *node, dnn_error *error)
{
    const dnn_shape *a = &node->inputs[0]->shape;
    const dnn_shape *b = &node->inputs[1]->shape;
    bool flip_a = dnn_node_int(node, "transA", 0) != 0;
    bool flip_b = dnn_node_int(node, "transB", 0) != 0;
    if (a->rank != 2 || b->rank != 2 || !dnn_sizes_agree(a->dims[!flip_a], b->dims[flip_b]))
        return mismatch(node, error);
    dnn_shape *output = &node->outputs[0]->shape;
    *output = (dnn_shape){2, {a->dims[flip_a], b->dims[!flip_b]}};

    const dnn_value *bias = dnn_node_input(node, 2);
    dnn_shape widened = *output;
    if (bias && !dnn_broadcast(&widened, &bias->shape, error))
        return false;
    return dnn_shape_is_open(output) || dnn_shape_equal(&widened, output) ||
           dnn_fail(error, "the bias is larger than the product");
}

static bool gemm_mixes_samples(const dnn_node *node)
{
    const dnn_value *bias = dnn_node_input(node, 2);
    return dnn_node_int(node, "transA", 0) || !node->inputs[1]->constant ||
           (bias && bias->shape.rank == 2 && bias->shape.dims[0] != 1);
}

static bool infer_matmul(const dnn_node *node, dnn_error *error)
{
    const dnn_shape *a = &node->inputs[0]->shape;
    const dnn_shape *b = &node->inputs[1]->shape;
    if (a->rank < 1 || b->rank != 2)
        return dnn_fail(error, "only a product with one matrix on the right is supported");
    if (!dnn_sizes_agree(a->dims[a->rank - 1], b->dims[0]))
        return mismatch(node, error);
    node->outputs[0]->shape.dims[a->rank - 1] = b->dims[1];
    return true;
}

static bool matmul_mixes_samples(const dnn_node *node)
{
    return node->inputs[0]->shape.rank < 2 || !node->inputs[1]->constant;
}

static bool expect_channels(const dnn_node *node, dnn_error *error)
{
    return node->inputs[0]->shape.rank >= 2 || dnn_fail(error, "the input has no channel axis");
}

static bool infer_batch_norm(const dnn_node *node, dnn_error *error)
{
    if (dnn_node_int(node, "training_mode", 0))
        return dnn_fail(error, "training mode is not supported");
    if (!expect_channels(node, error))
        return false;
    for (int i = 1; i < node->input_count; i++) {
        const dnn_value *parameter = node->inputs[i];
        if (parameter->shape.rank != 1 ||
            !dnn_shape_equal(&parameter->shape, &node->inputs[1]->shape) ||
            !dnn_sizes_agree(parameter->shape.dims[0], node->inputs[0]->shape.dims[1]))
            return dnn_fail(error, "'%s' of shape %s does not fit an input of %s", parameter->name,
                            dnn_shape_format(&parameter->shape).text,
                            dnn_shape_format(&node->inputs[0]->shape).text);
    }
    return true;
}

static bool infer_lrn(const dnn_node *node, dnn_error *error)
{
    int64_t size = dnn_node_int(node, "size", 0);
    if (size < 1 || size > INT16_MAX)
        return dnn_fail(error, "size is missing or out of range");
    return expect_channels(node, error);
}

static bool infer_softmax(const dnn_node *node, dnn_error *error)
{
    int axis;
    return dnn_resolve_axis(dnn_node_int(node, "axis", -1), node->inputs[0]->shape.rank, &axis,
                            error);
}

static bool softmax_mixes_samples(const dnn_node *node)
{
    return dnn_node_axis(node, -1) == 0;
}

bool dnn_node_reduced_axes(const dnn_node *node, bool reduced[DNN_MAX_RANK], dnn_error *error)
{
    dnn_int_list axes;
    if (!dnn_node_int_list(node, 1, &axes, error))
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

static bool infer_reduce(const dnn_node *node, dnn_error *error)
{
    bool reduced[DNN_MAX_RANK];
    if (!dnn_node_reduced_axes(node, reduced, error))
        return false;
    const dnn_shape *input = &node->inputs[0]->shape;
    dnn_shape *output = &node->outputs[0]->shape;
    output->rank = 0;
    for (int axis = 0; axis < input->rank; axis++) {
        if (!reduced[axis] || dnn_node_int(node, "keepdims", 1))
            output->dims[output->rank++] = reduced[axis] ? 1 : input->dims[axis];
    }
    return true;
}

static bool reduce_mixes_samples(const dnn_node *node)
{
    bool reduced[DNN_MAX_RANK];
    dnn_error ignored = {0};
    return !dnn_node_reduced_axes(node, reduced, &ignored) || reduced[0];
}

#define REDUCE "keepdims:i noop_with_empty_axes:i"

const dnn_operator dnn_layer_operators[] = {
    {"BatchNormalization", 5, 5, "epsilon:f momentum:f training_mode:i", .infer = infer_batch_norm},
    {"Gemm", 2, 3, "alpha:f beta:f transA:i transB:i", infer_gemm,
     .mixes_samples = gemm_mixes_samples},
    {"LRN", 1, 1, "alpha:f beta:f bias:f size:i", .infer = infer_lrn},
    {"LogSoftmax", 1, 1, "axis:i", infer_softmax, .mixes_samples = softmax_mixes_samples},
    {"MatMul", 2, 2, NULL, infer_matmul, .mixes_samples = matmul_mixes_samples},
    {"ReduceMax", 1, 2, REDUCE, infer_reduce, .mixes_samples = reduce_mixes_samples},
    {"ReduceMean", 1, 2, REDUCE, infer_reduce, .mixes_samples = reduce_mixes_samples},
    {"ReduceSum", 1, 2, REDUCE, infer_reduce, .mixes_samples = reduce_mixes_samples},
    {"Softmax", 1, 1, "axis:i", infer_softmax, .mixes_samples = softmax_mixes_samples},
    {0},
};
