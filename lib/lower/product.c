/* Convolutions and matrix products whose weights are computed, or are a stack of matrices. */
#include "lower/compose.h"

/* An input of the node, taken as an array of `own` shape that is broadcast to `full`. */
typedef struct factor {
    dnn_shape own, full;
    dnn_arrangement arrangement;
} factor;

typedef struct product {
    dnn_op op;
    factor factors[2]; /* the image and the filters */
    dnn_shape shape;   /* of the result, with the axes that its arrangement counts */
    dnn_arrangement arrangement;
    dnn_value bias; /* broadcasts to `shape`; has no type if there is none */
    float alpha, beta;
    int channels;
    int64_t images;
} product;

static dnn_tensor *fetch_factor(dnn_lowering *self, const dnn_value *value, const factor *taken)
{
    dnn_value view = dnn_reshaped(value, taken->own);
    if (dnn_shape_equal(&taken->own, &taken->full))
        return dnn_fetch(self, &view, taken->arrangement);
    if (dnn_shape_count(&taken->full) > INT32_MAX) {
        dnn_error_set(self->error, "'%s' is repeated to more than 2^31 - 1 elements", value->name);
        return NULL;
    }
    if (!value->constant && !dnn_settle_layout(self, &view))
        return NULL;
    dnn_operand *operand = dnn_operand_of(self, value);
    const dnn_operand original = *operand;
    dnn_layout layout = value->constant ? dnn_layout_plain(&taken->own) : operand->layout;
    operand->layout = dnn_layout_broadcast(&layout, &taken->full);
    view.shape = taken->full;
    view.constant =
        dnn_data_strided(&self->program->heap, value->constant, &operand->layout, self->error);
    dnn_tensor *tensor =
        view.constant || !value->constant ? dnn_fetch(self, &view, taken->arrangement) : NULL;
    *operand = original;
    return tensor;
}

/* Whether the operation itself can add the bias. */
static bool is_one_operation(const product *layer)
{
    const dnn_value *bias = &layer->bias;
    return layer->alpha == 1 && (!bias->type || (bias->constant && layer->beta == 1 &&
                                                 dnn_is_per_channel(&bias->shape, &layer->shape)));
}

static bool try_integers(dnn_lowering *self, const dnn_node *node, const dnn_tail *tail,
                         product *layer, const dnn_value *operands[2])
{
    dnn_op *op = &layer->op;
    const dnn_value *levels[2];
    dnn_quant_params formats[2];
    if (!dnn_find_levels(self, node->inputs[0], &levels[0], &formats[0]) ||
        !dnn_find_levels(self, node->inputs[1], &levels[1], &formats[1]))
        return false;
    if (!levels[0] || !levels[1] || !tail->quantize_node)
        return true;
    double unit = (double)formats[0].scale * formats[1].scale;
    dnn_sum_format sums = {&unit, 1, 0};
    int64_t *bias = dnn_lower_alloc(self, layer->channels, sizeof *bias);
    bool is_usable;
    if (!bias || !dnn_read_integer_bias(self, dnn_node_input(node, 2), &sums, tail, layer->channels,
                                        bias, &is_usable))
        return false;
    int64_t depth = dnn_shape_count(&layer->factors[1].full) / layer->channels;
    double largest = (double)depth;
    for (int i = 0; i < 2; i++) {
        const dnn_tensor *tensor = dnn_operand_of(self, levels[i])->tensor;
        largest *= (double)dnn_largest_distance(tensor ? tensor->type : levels[i]->type,
                                                formats[i].zero_point);
    }
    for (int c = 0; c < layer->channels; c++)
        sums.bits = dnn_max(sums.bits, ilogb(largest + fabs((double)bias[c])) + 2);
    if (is_usable && !dnn_plan_requant(self, tail, sums, layer->channels, op))
        return false;
    for (int i = 0; i < 2 && op->requant.scalers; i++) {
        operands[i] = levels[i];
        op->formats[i] = formats[i];
        op->conv.integer_bias = bias;
        op->conv.sum_bits = sums.bits;
    }
    return true;
}

static bool read_float_bias(dnn_lowering *self, product *layer)
{
    const dnn_data *given = is_one_operation(layer) ? layer->bias.constant : NULL;
    float *bias = dnn_lower_alloc(self, layer->channels, sizeof *bias);
    if (!bias || (given && !dnn_data_read(given, 0, given->count, DNN_FLOAT32, bias, self->error)))
        return false;
    for (int c = 0; given && c < layer->channels; c++)
        bias[c] = bias[(size_t)c % given->count];
    layer->op.conv.bias = bias;
    return true;
}

static dnn_tensor *emit_scaled(dnn_lowering *self, dnn_tensor *input, float number)
{
    return number == 1
               ? input
               : dnn_emit_binary(self, DNN_BINARY_MUL, input, dnn_float_scalar(self, number));
}

/* Every image gets the whole of the filters. */
static bool emit_images(dnn_lowering *self, product *layer, dnn_tensor *filters)
{
    dnn_program *program = self->program;
    int first = program->op_count;
    if (!dnn_append_per_image(self, &layer->op, layer->images))
        return false;
    for (int i = first; i < program->op_count; i++)
        program->ops[i]->inputs[1] = filters;
    return true;
}

static bool emit_product(dnn_lowering *self, const dnn_node *node, product *layer)
{
    dnn_op *op = &layer->op;
    const dnn_value *operands[2] = {node->inputs[0], node->inputs[1]};
    dnn_tail tail = {.real = node->outputs[0], .activation = DNN_NO_ACTIVATION};
    if (is_one_operation(layer) && (!dnn_match_tail(self, tail.real, DNN_FUSE_UNIFORM, &tail) ||
                                    !try_integers(self, node, &tail, layer, operands)))
        return false;
    dnn_tensor *tensors[2];
    for (int i = 0; i < 2; i++) {
        tensors[i] = fetch_factor(self, operands[i], &layer->factors[i]);
        tensors[i] =
            op->requant.scalers ? tensors[i] : dnn_as_floats(self, operands[i], tensors[i]);
        if (!tensors[i])
            return false;
    }
    op->inputs[0] = tensors[0];
    if ((!op->requant.scalers && !read_float_bias(self, layer)) ||
        !dnn_finish_op_as(self, op, &tail, &layer->shape, layer->arrangement) ||
        !emit_images(self, layer, tensors[1]))
        return false;
    if (is_one_operation(layer))
        return true;
    dnn_tensor *result = emit_scaled(self, op->output, layer->alpha);
    if (result && layer->bias.type) {
        dnn_tensor *bias =
            dnn_fetch_broadcast(self, &layer->bias, &layer->shape, layer->arrangement, true);
        result =
            dnn_emit_binary(self, DNN_BINARY_ADD, result, emit_scaled(self, bias, layer->beta));
    }
    dnn_bind(self, node->outputs[0], result, &layer->shape, layer->arrangement.order);
    return result != NULL;
}

bool dnn_lower_correlation(dnn_lowering *self, const dnn_node *node)
{
    const dnn_shape *input = &node->inputs[0]->shape;
    const dnn_shape *output = &node->outputs[0]->shape;
    const int64_t *weights = node->inputs[1]->shape.dims;
    product layer = {
        .op = dnn_op_start(self, &dnn_correlate_family),
        .factors = {{*input, *input, dnn_arrange_image(input->rank)}},
        .shape = *output,
        .arrangement = dnn_arrange_image(output->rank),
        .alpha = 1,
        .beta = 1,
        .channels = (int)output->dims[1],
        .images = output->dims[0],
    };
    dnn_conv *conv = &layer.op.conv;
    conv->groups = (int)dnn_node_int(node, "group", 1);
    conv->is_transposed = dnn_node_is(node, "ConvTranspose");
    if (!dnn_node_window(node, &conv->window, self->error))
        return false;
    /* After the group come outputs and inputs, or for a transposed one inputs and outputs. */
    dnn_shape grouped = {5,
                         {conv->groups, weights[0] / conv->groups, weights[1], conv->window.y.size,
                          conv->window.x.size}};
    dnn_order order = {{3, 4, conv->is_transposed ? 1 : 2, 0, conv->is_transposed ? 2 : 1}};
    layer.factors[1] = (factor){grouped, grouped, {order, 1, 3}};
    if (dnn_node_input(node, 2))
        layer.bias = dnn_along_channels(node->inputs[2], output->rank);
    return emit_product(self, node, &layer);
}

/* The last axis but one, then the stack and the last axis as the channels; or those two swapped. */
static dnn_arrangement arrange_stack(int rank, bool is_flipped, int first_width_axis)
{
    dnn_arrangement arrangement = {{{rank - 2 + is_flipped}}, first_width_axis, 1};
    for (int i = 1; i < rank; i++)
        arrangement.order.axes[i] = i < rank - 1 ? i - 1 : rank - 1 - is_flipped;
    return arrangement;
}

/* `stack` followed by the last two axes of `matrices`. */
static dnn_shape stacked(dnn_shape stack, const dnn_shape *matrices)
{
    for (int back = 2; back > 0; back--)
        stack.dims[stack.rank++] = matrices->dims[matrices->rank - back];
    return stack;
}

/* Each pair of matrices is one group of a 1x1 convolution. */
bool dnn_lower_matrices(dnn_lowering *self, const dnn_node *node)
{
    dnn_shape a = node->inputs[0]->shape;
    dnn_shape b = node->inputs[1]->shape;
    dnn_shape stack = node->outputs[0]->shape;
    stack.rank -= (a.rank > 1) + (b.rank > 1);
    if (a.rank == 1)
        a = (dnn_shape){2, {1, a.dims[0]}};
    if (b.rank == 1)
        b = (dnn_shape){2, {b.dims[0], 1}};
    bool flips_a = dnn_node_int(node, "transA", 0) != 0;
    bool flips_b = dnn_node_int(node, "transB", 0) != 0;
    dnn_shape matrix = {2, {a.dims[a.rank - 2 + flips_a], b.dims[b.rank - 1 - flips_b]}};
    int rank = stack.rank + 2;
    product layer = {
        .op = dnn_op_start(self, &dnn_correlate_family),
        .factors = {{a, stacked(stack, &a), arrange_stack(rank, flips_a, 1)},
                    {b, stacked(stack, &b), arrange_stack(rank, flips_b, 0)}},
        .shape = stacked(stack, &matrix),
        .arrangement = arrange_stack(rank, false, 1),
        .bias = dnn_node_input(node, 2) ? *node->inputs[2] : (dnn_value){0},
        .alpha = dnn_node_float(node, "alpha", 1),
        .beta = dnn_node_float(node, "beta", 1),
        .channels = (int)(dnn_shape_count(&stack) * matrix.dims[1]),
        .images = 1,
    };
    layer.op.conv.groups = (int)dnn_shape_count(&stack);
    layer.op.conv.window = dnn_window_of_size(1, 1);
    return emit_product(self, node, &layer);
}
