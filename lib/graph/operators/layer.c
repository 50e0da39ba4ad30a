/* Dense layers and normalizations. */
#include <math.h>

#include "base/numbers.h"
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
           (bias && dnn_crosses_samples(bias, 2));
}

/* As NumPy's: a vector counts as a matrix, whose added axis the result lacks. */
static bool infer_matmul(const dnn_node *node, dnn_error *error)
{
    const dnn_shape *a = &node->inputs[0]->shape;
    const dnn_shape *b = &node->inputs[1]->shape;
    if (a->rank < 1 || b->rank < 1 ||
        !dnn_sizes_agree(a->dims[a->rank - 1], b->dims[dnn_max(b->rank - 2, 0)]))
        return mismatch(node, error);
    dnn_shape *output = &node->outputs[0]->shape;
    dnn_shape stack = *b;
    output->rank = dnn_max(a->rank - 2, 0);
    stack.rank = dnn_max(b->rank - 2, 0);
    if (!dnn_broadcast(output, &stack, error))
        return mismatch(node, error);
    if (a->rank > 1)
        output->dims[output->rank++] = a->dims[a->rank - 2];
    if (b->rank > 1)
        output->dims[output->rank++] = b->dims[b->rank - 1];
    return true;
}

static bool matmul_mixes_samples(const dnn_node *node)
{
    const dnn_value *a = node->inputs[0];
    const dnn_value *b = node->inputs[1];
    int rank = dnn_max(a->shape.rank, b->shape.rank);
    if (rank <= 2)
        return a->shape.rank < 2 || !b->constant;
    return dnn_crosses_samples(a, rank) || dnn_crosses_samples(b, rank);
}

bool dnn_node_has_fixed_filters(const dnn_node *node)
{
    bool is_dense = dnn_has_role(node, DNN_ROLE_MATMUL);
    if (!is_dense && !dnn_has_role(node, DNN_ROLE_CONVOLUTION))
        return false;
    const dnn_value *weights = node->inputs[1];
    const dnn_value *bias = dnn_node_input(node, 2);
    if (!weights->constant || (bias && !bias->constant))
        return false;
    return !is_dense || (weights->shape.rank == 2 &&
                         (!bias || dnn_is_per_channel(&bias->shape, &node->outputs[0]->shape)));
}

const dnn_node *dnn_bias_sum(const dnn_node *layer)
{
    if (!dnn_node_has_fixed_filters(layer) || dnn_has_trait(layer, DNN_TAKES_BIAS))
        return NULL;
    const dnn_value *product = layer->outputs[0];
    const dnn_node *sum = dnn_value_sole_reader(product);
    if (!dnn_is_binary(sum, DNN_BINARY_ADD))
        return NULL;
    const dnn_value *bias = sum->inputs[sum->inputs[0] == product];
    int64_t channels = layer->inputs[1]->shape.dims[1];
    bool is_per_output = bias->constant && bias->shape.rank > 0 &&
                         bias->shape.rank <= product->shape.rank &&
                         bias->shape.dims[bias->shape.rank - 1] == channels &&
                         dnn_shape_count(&bias->shape) == channels;
    return is_per_output ? sum : NULL;
}

dnn_value *dnn_node_bias(const dnn_node *layer)
{
    const dnn_node *sum = dnn_bias_sum(layer);
    return sum ? sum->inputs[sum->inputs[0] == layer->outputs[0]] : dnn_node_input(layer, 2);
}

static bool expect_channels(const dnn_node *node, dnn_error *error)
{
    return node->inputs[0]->shape.rank >= 2 || dnn_fail(error, "the input has no channel axis");
}

static bool infer_channel_norm(const dnn_node *node, dnn_error *error)
{
    for (int i = 0; i < node->input_count && dnn_node_int(node, "training_mode", 0); i++) {
        if (!node->inputs[i]->constant)
            return dnn_fail(error, "training mode is supported on constants only");
    }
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

enum { INPUT, GAMMA, BETA, MEAN, VARIANCE, BATCH_NORM_INPUTS };

static void measure_channels(const dnn_value *input, double *const numbers[BATCH_NORM_INPUTS])
{
    size_t channels = (size_t)input->shape.dims[1];
    size_t run = (size_t)dnn_shape_product(&input->shape, 2, input->shape.rank);
    size_t count = input->constant->count;
    if (channels == 0 || run == 0)
        return;
    double share = (double)channels / (double)count;
    for (size_t c = 0; c < channels; c++)
        numbers[MEAN][c] = numbers[VARIANCE][c] = 0;
    for (size_t i = 0; i < count; i++)
        numbers[MEAN][i / run % channels] += numbers[INPUT][i] * share;
    for (size_t i = 0; i < count; i++) {
        double distance = numbers[INPUT][i] - numbers[MEAN][i / run % channels];
        numbers[VARIANCE][i / run % channels] += distance * distance * share;
    }
}

/* Exporters standardize a layer's weights with a batch norm in training mode. */
static const dnn_data *evaluate_batch_norm(const dnn_node *node, int output, dnn_heap *heap,
                                           dnn_error *error)
{
    const dnn_value *result = node->outputs[output];
    void *elements = dnn_alloc_constant(result, heap, error);
    dnn_heap work = {0};
    double *numbers[BATCH_NORM_INPUTS];
    bool ok = elements != NULL;
    for (int i = 0; ok && i < BATCH_NORM_INPUTS; i++) {
        numbers[i] = dnn_data_load(node->inputs[i]->constant, DNN_FLOAT64, &work, error);
        ok = numbers[i] != NULL;
    }
    size_t count = node->inputs[INPUT]->constant->count;
    if (ok && dnn_node_int(node, "training_mode", 0))
        measure_channels(node->inputs[INPUT], numbers);
    size_t run = (size_t)dnn_shape_product(&result->shape, 2, result->shape.rank);
    double epsilon = dnn_node_float(node, "epsilon", 1e-5F);
    for (size_t i = 0; ok && i < count; i++) {
        size_t c = i / run % (size_t)result->shape.dims[1];
        double unit = (numbers[INPUT][i] - numbers[MEAN][c]) / sqrt(numbers[VARIANCE][c] + epsilon);
        dnn_element_set_real(result->type, elements, i,
                             unit * numbers[GAMMA][c] + numbers[BETA][c]);
    }
    dnn_heap_release(&work);
    return ok ? dnn_data_in_memory(heap, result->type, count, elements, error) : NULL;
}

static bool infer_layer_norm(const dnn_node *node, dnn_error *error)
{
    const dnn_shape *input = &node->inputs[0]->shape;
    int first;
    if (!dnn_resolve_axis(dnn_node_int(node, "axis", -1), input->rank, &first, error))
        return false;
    for (int i = 1; i < node->input_count; i++) {
        dnn_shape widened = *input;
        if (!node->inputs[i])
            continue;
        if (!dnn_broadcast(&widened, &node->inputs[i]->shape, error))
            return false;
        if (!dnn_shape_is_open(input) && !dnn_shape_equal(&widened, input))
            return dnn_fail(error, "'%s' is larger than the input", node->inputs[i]->name);
    }
    for (int i = 1; i < node->output_count; i++) {
        for (int axis = first; axis < input->rank; axis++)
            node->outputs[i]->shape.dims[axis] = 1;
    }
    return true;
}

static bool layer_norm_mixes_samples(const dnn_node *node)
{
    bool mixes = dnn_node_axis(node, -1) == 0;
    for (int i = 1; i < node->input_count; i++)
        mixes = mixes || (node->inputs[i] &&
                          dnn_crosses_samples(node->inputs[i], node->inputs[0]->shape.rank));
    return mixes;
}

static int follow_layer_norm(const dnn_node *node, int input, int axis, int output)
{
    (void)output;
    return input == 0 && axis < dnn_node_axis(node, -1) ? axis : -1;
}

static bool infer_lrn(const dnn_node *node, dnn_error *error)
{
    int64_t size = dnn_node_int(node, "size", 0);
    if (size < 1 || size > INT16_MAX)
        return dnn_fail(error, "size is missing or out of range");
    return expect_channels(node, error);
}

static unsigned lrn_traits(const dnn_node *node)
{
    bool is_divisor_positive =
        dnn_node_float(node, "alpha", 0) >= 0 && dnn_node_float(node, "bias", 1) >= 0;
    return is_divisor_positive ? DNN_KEEPS_SIGN : 0;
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

static int follow_softmax(const dnn_node *node, int input, int axis, int output)
{
    (void)input, (void)output;
    return axis != dnn_node_axis(node, -1) ? axis : -1;
}

const dnn_operator dnn_layer_operators[] = {
    {
        .name = "BatchNormalization",
        .min_inputs = 5,
        .max_inputs = 5,
        .attributes = "epsilon:f momentum:f training_mode:i",
        .infer = infer_channel_norm,
        .evaluate = evaluate_batch_norm,
        .mixes_samples = dnn_has_varying_weights,
        .role = DNN_ROLE_BATCH_NORM,
    },
    {
        .name = "Gemm",
        .min_inputs = 2,
        .max_inputs = 3,
        .attributes = "alpha:f beta:f transA:i transB:i",
        .infer = infer_gemm,
        .mixes_samples = gemm_mixes_samples,
        .role = DNN_ROLE_MATMUL,
        .traits = DNN_TAKES_BIAS,
    },
    {
        .name = "InstanceNormalization",
        .min_inputs = 3,
        .max_inputs = 3,
        .attributes = "epsilon:f",
        .infer = infer_channel_norm,
        .mixes_samples = dnn_has_varying_weights,
        .traits = DNN_HAS_ONE_OPERAND | DNN_MAGNIFIES_ERRORS,
    },
    {
        .name = "LayerNormalization",
        .min_inputs = 2,
        .max_inputs = 3,
        .attributes = "axis:i epsilon:f stash_type:i",
        .infer = infer_layer_norm,
        .mixes_samples = layer_norm_mixes_samples,
        .follow_axis = follow_layer_norm,
        .role = DNN_ROLE_LAYER_NORM,
        .traits = DNN_HAS_ONE_OPERAND | DNN_MAGNIFIES_ERRORS,
        .extra_outputs = 2,
    },
    {
        .name = "LRN",
        .min_inputs = 1,
        .max_inputs = 1,
        .attributes = "alpha:f beta:f bias:f size:i",
        .infer = infer_lrn,
        .traits = DNN_KEEPS_SAMPLES_APART,
        .more_traits = lrn_traits,
    },
    {
        .name = "LogSoftmax",
        .min_inputs = 1,
        .max_inputs = 1,
        .attributes = "axis:i",
        .infer = infer_softmax,
        .mixes_samples = softmax_mixes_samples,
        .follow_axis = follow_softmax,
        .role = DNN_ROLE_SOFTMAX,
        .traits = DNN_IS_LOGARITHMIC | DNN_MAGNIFIES_ERRORS,
    },
    {
        .name = "MatMul",
        .min_inputs = 2,
        .max_inputs = 2,
        .infer = infer_matmul,
        .mixes_samples = matmul_mixes_samples,
        .role = DNN_ROLE_MATMUL,
    },
    {
        .name = "Softmax",
        .min_inputs = 1,
        .max_inputs = 1,
        .attributes = "axis:i",
        .infer = infer_softmax,
        .mixes_samples = softmax_mixes_samples,
        .follow_axis = follow_softmax,
        .role = DNN_ROLE_SOFTMAX,
        .traits = DNN_NEVER_NEGATIVE | DNN_MAGNIFIES_ERRORS,
    },
    {0},
};
