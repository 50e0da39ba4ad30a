/* Convolutions and matrix products whose weights are computed, or are a stack of matrices. */
#include "ops/matmul.h"
#include "lower/rules/rules.h"

/* An input of the node, taken as an array of `own` shape that is broadcast to `full`. */
typedef struct factor {
    dnn_shape own, full;
    dnn_arrangement arrangement;
} factor;

typedef struct product {
    dnn_op *op;
    factor factors[2]; /* the image and the filters */
    dnn_shape shape;   /* of the result, with the axes that its arrangement counts */
    dnn_arrangement arrangement;
    dnn_value bias; /* broadcasts to `shape`; has no type if there is none */
    float alpha, beta;
    int channels;
    int64_t images;
    bool swaps_sides; /* the result is made as its transpose, so the factors change places */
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

static bool try_integers(dnn_lowering *self, const dnn_node *node,
                         const dnn_epilogue_nodes *epilogue, product *layer,
                         const dnn_value *operands[2])
{
    dnn_op *op = layer->op;
    const dnn_value *levels[2];
    dnn_quant_params formats[2];
    if (!dnn_find_levels(self, node->inputs[0], &levels[0], &formats[0]) ||
        !dnn_find_levels(self, node->inputs[1], &levels[1], &formats[1]))
        return false;
    if (!levels[0] || !levels[1] || !epilogue->quantize_node)
        return true;
    double unit = (double)formats[0].scale * formats[1].scale;
    dnn_sum_format sums = {&unit, 1, 0};
    int64_t *bias = dnn_lower_alloc(self, layer->channels, sizeof *bias);
    bool is_usable;
    if (!bias || !dnn_read_integer_bias(self, dnn_node_input(node, 2), &sums, epilogue,
                                        layer->channels, bias, &is_usable))
        return false;
    int64_t depth = dnn_shape_count(&layer->factors[!layer->swaps_sides].full) / layer->channels /
                    dnn_matmul_batch(op);
    double largest = (double)depth;
    for (int i = 0; i < 2; i++) {
        const dnn_tensor *tensor = dnn_operand_of(self, levels[i])->tensor;
        largest *= (double)dnn_largest_distance(tensor ? tensor->type : levels[i]->type,
                                                formats[i].zero_point);
    }
    for (int c = 0; c < layer->channels; c++)
        sums.bits = dnn_max(sums.bits, ilogb(largest + fabs((double)bias[c])) + 2);
    if (is_usable && !dnn_plan_requant(self, epilogue, sums, layer->channels, op))
        return false;
    for (int i = 0; i < 2 && op->epilogue.requant.scalers; i++) {
        operands[i] = levels[i];
        op->formats[i] = formats[i];
        dnn_conv_of(op)->integer_bias = bias;
        dnn_conv_of(op)->sum_bits = sums.bits;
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
    dnn_conv_of(layer->op)->bias = bias;
    return true;
}

static dnn_tensor *append_scaled(dnn_lowering *self, dnn_tensor *input, float number)
{
    return number == 1
               ? input
               : dnn_append_binary(self, DNN_BINARY_MUL, input, dnn_float_scalar(self, number));
}

/* Whether the right side is a constant that a convolution can take as its filters. */
static bool can_pack_ahead(const dnn_lowering *self, const dnn_op *op)
{
    const dnn_tensor *right = op->inputs[DNN_MATMUL_RIGHT];
    int32_t zero_point = op->formats[DNN_MATMUL_RIGHT].zero_point;
    if (right->storage != DNN_CONSTANT ||
        dnn_target_has(self->program->target, DNN_CONSTANTS_IN_PLACE))
        return false;
    if (dnn_type_size(right->type) == 1)
        return zero_point >= dnn_type_min(right->type) && zero_point <= dnn_type_max(right->type);
    return right->type != DNN_UINT16 && zero_point == 0;
}

/* The same product, whose right side is packed at load time or streamed like any weights. */
static dnn_op *as_convolution(dnn_lowering *self, const dnn_op *matmul, const dnn_value *value)
{
    const dnn_tensor *right = matmul->inputs[DNN_MATMUL_RIGHT];
    dnn_op *op = dnn_new_op(self, &dnn_conv_family);
    int32_t *zero_points = dnn_lower_alloc(self, right->channels, sizeof *zero_points);
    if (!op || !zero_points)
        return NULL;
    for (int c = 0; c < right->channels; c++)
        zero_points[c] = matmul->formats[DNN_MATMUL_RIGHT].zero_point;
    *dnn_conv_of(op) = *dnn_conv_of(matmul);
    dnn_conv_of(op)->filter_zero_points = zero_points;
    op->epilogue = matmul->epilogue;
    op->formats[DNN_CONV_IMAGE] = matmul->formats[DNN_MATMUL_LEFT];
    op->inputs[DNN_CONV_IMAGE] = matmul->inputs[DNN_MATMUL_LEFT];
    op->outputs[0] = matmul->outputs[0];

    dnn_value weights = *value;
    weights.constant = right->constant;
    dnn_shape by_tap = {3,
                        {(int64_t)dnn_conv_taps(op), dnn_conv_group_inputs(op), right->channels}};
    dnn_layout stored = dnn_layout_plain(&by_tap);
    dnn_layout filters = dnn_layout_transposed(&stored, (dnn_order){{2, 1, 0}});
    op->inputs[DNN_CONV_FILTERS] = dnn_fetch_weights(self, &weights, &filters, right->channels);
    return op->inputs[DNN_CONV_FILTERS] ? op : NULL;
}

/* Every image gets the whole of the right side. */
static bool append_images(dnn_lowering *self, const product *layer, const dnn_value *right)
{
    if (!can_pack_ahead(self, layer->op))
        return dnn_append_per_image(self, layer->op, layer->images, 1U << DNN_MATMUL_RIGHT);
    const dnn_op *conv = as_convolution(self, layer->op, right);
    return conv && dnn_append_per_image(self, conv, layer->images, 1U << DNN_CONV_FILTERS);
}

static bool append_product(dnn_lowering *self, const dnn_node *node, product *layer)
{
    dnn_op *op = layer->op;
    const dnn_value *operands[2] = {node->inputs[0], node->inputs[1]};
    dnn_epilogue_nodes epilogue = {.real = node->outputs[0], .activation = DNN_NO_ACTIVATION};
    if (is_one_operation(layer) &&
        (!dnn_match_epilogue(self, epilogue.real, DNN_FUSE_UNIFORM, &epilogue) ||
         !try_integers(self, node, &epilogue, layer, operands)))
        return false;
    if (layer->swaps_sides) {
        dnn_quant_params format = op->formats[0];
        op->formats[0] = op->formats[1];
        op->formats[1] = format;
    }
    dnn_tensor *tensors[2];
    for (int i = 0; i < 2; i++) {
        tensors[i] = fetch_factor(self, operands[i], &layer->factors[i]);
        tensors[i] = op->epilogue.requant.scalers ? tensors[i]
                                                  : dnn_as_floats(self, operands[i], tensors[i]);
        if (!tensors[i])
            return false;
    }
    op->inputs[DNN_MATMUL_LEFT] = tensors[layer->swaps_sides];
    op->inputs[DNN_MATMUL_RIGHT] = tensors[!layer->swaps_sides];
    if ((!op->epilogue.requant.scalers && !read_float_bias(self, layer)) ||
        !dnn_add_output_as(self, op, &epilogue, &layer->shape, layer->arrangement) ||
        !append_images(self, layer, operands[1]))
        return false;
    if (is_one_operation(layer))
        return true;
    dnn_tensor *result = append_scaled(self, op->outputs[0], layer->alpha);
    if (result && layer->bias.type) {
        dnn_tensor *bias =
            dnn_fetch_broadcast(self, &layer->bias, &layer->shape, layer->arrangement, true);
        result =
            dnn_append_binary(self, DNN_BINARY_ADD, result, append_scaled(self, bias, layer->beta));
    }
    dnn_bind(self, node->outputs[0], result, &layer->shape, layer->arrangement.order);
    return result != NULL;
}

static dnn_match lower_computed_conv(dnn_lowering *self, const dnn_node *node)
{
    const dnn_shape *input = &node->inputs[0]->shape;
    const dnn_shape *output = &node->outputs[0]->shape;
    const int64_t *weights = node->inputs[1]->shape.dims;
    product layer = {
        .op = dnn_new_op(self, &dnn_matmul_family),

        .shape = *output,

        .alpha = 1,
        .beta = 1,
        .channels = (int)output->dims[1],
        .images = output->dims[0],
    };
    if (!layer.op)
        return DNN_FAILED;
    dnn_conv *conv = dnn_conv_of(layer.op);
    conv->groups = (int)dnn_node_int(node, "group", 1);
    conv->is_transposed = dnn_has_trait(node, DNN_IS_TRANSPOSED);
    if (!dnn_node_window(node, &conv->window, self->error))
        return DNN_FAILED;
    layer.arrangement = dnn_arrange_windows(self, input, output, &conv->window);
    layer.factors[0] = (factor){*input, *input, layer.arrangement};
    /* After the group come outputs and inputs, or for a transposed one inputs and outputs. */
    dnn_shape grouped = {5,
                         {conv->groups, weights[0] / conv->groups, weights[1], conv->window.y.size,
                          conv->window.x.size}};
    dnn_order order = {{3, 4, conv->is_transposed ? 1 : 2, 0, conv->is_transposed ? 2 : 1}};
    layer.factors[1] = (factor){grouped, grouped, {order, 1, 3}};
    if (dnn_node_input(node, 2))
        layer.bias = dnn_along_channels(node->inputs[2], output->rank);
    return dnn_done_if(append_product(self, node, &layer));
}

/* The pixels are the stack's `outer` axes and the last axis but one; the channels are the rest of
 * the stack and the last axis. Flipping swaps those two axes. Each pixel is a row, or all are one.
 */
static dnn_arrangement arrange_stack(int rank, int outer, bool is_flipped, bool is_one_row)
{
    dnn_arrangement arrangement = {dnn_order_plain(), is_one_row ? 0 : outer + 1, outer + 1};
    arrangement.order.axes[outer] = rank - 2 + is_flipped;
    for (int i = outer + 1; i < rank; i++)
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

/* How the matrices of a factor lie, as far as that is known. */
typedef struct matrix_storage {
    bool is_by_columns; /* the last axis but one is the innermost */
    int outer; /* this many of the stack's first axes are further out than the matrices' own */
} matrix_storage;

static matrix_storage storage_of(const dnn_lowering *self, const dnn_value *value,
                                 const factor *taken)
{
    dnn_value view = dnn_reshaped(value, taken->own);
    int rank = taken->own.rank;
    dnn_order stored;
    if (!dnn_shape_equal(&taken->own, &taken->full) || !dnn_find_stored_order(self, &view, &stored))
        return (matrix_storage){0};
    matrix_storage found = {.is_by_columns =
                                stored.axes[rank - 1] == rank - 2 && view.shape.dims[rank - 1] > 1};
    bool is_outer[DNN_MAX_RANK] = {0};
    for (int i = 0; i < rank && (stored.axes[i] < rank - 2 || view.shape.dims[stored.axes[i]] == 1);
         i++)
        is_outer[stored.axes[i]] = true;
    while (found.outer < rank - 2 && is_outer[found.outer])
        found.outer++;
    return found;
}

/* The rows must not cross from one of `batch` matrices to the next. */
static dnn_arrangement keep_factor_rows(const dnn_lowering *self, const dnn_value *value,
                                        const factor *taken, int batch)
{
    dnn_value view = dnn_reshaped(value, taken->own);
    bool may_keep = dnn_shape_equal(&taken->own, &taken->full) &&
                    dnn_rows_to_keep(self, &view, taken->arrangement) % batch == 0;
    return may_keep ? dnn_keep_rows(self, &view, taken->arrangement) : taken->arrangement;
}

/* Spares the copies that it can. Attention's keys lie by tokens, and are read flipped. If both
 * sides lie by columns, they change places. Windows and samples stay apart, as runs of rows. */
static void take_factors_as_they_lie(const dnn_lowering *self, const dnn_node *node, product *layer)
{
    self->program->variant.keeps_rows = true;
    int rank = layer->shape.rank;
    matrix_storage a = storage_of(self, node->inputs[0], &layer->factors[0]);
    matrix_storage b = storage_of(self, node->inputs[1], &layer->factors[1]);
    int outer = dnn_min(a.outer, b.outer);
    bool swaps = layer->swaps_sides = a.is_by_columns && b.is_by_columns;
    dnn_conv *conv = dnn_conv_of(layer->op);
    conv->has_flipped_right = b.is_by_columns && !swaps;
    conv->batch = (int)dnn_shape_product(&layer->shape, 0, outer);
    conv->groups = (int)dnn_shape_product(&layer->shape, outer, rank - 2);
    layer->channels = conv->groups * (int)layer->shape.dims[rank - 1 - swaps];
    layer->factors[0].arrangement = arrange_stack(rank, outer, swaps, swaps);
    layer->factors[1].arrangement = arrange_stack(rank, outer, b.is_by_columns, !swaps);
    for (int i = 0; i < 2; i++)
        layer->factors[i].arrangement = keep_factor_rows(self, node->inputs[i], &layer->factors[i],
                                                         i == swaps ? conv->batch : 1);
    const factor *left = &layer->factors[swaps];
    layer->arrangement = dnn_cut_into_rows(arrange_stack(rank, outer, swaps, false), &layer->shape,
                                           dnn_arranged_rows(&left->full, left->arrangement));
}

/* Each pair of matrices is one group of a 1x1 convolution. */
static dnn_match lower_matrices(dnn_lowering *self, const dnn_node *node)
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
        .op = dnn_new_op(self, &dnn_matmul_family),
        .factors = {{a, stacked(stack, &a), arrange_stack(rank, 0, flips_a, false)},
                    {b, stacked(stack, &b), arrange_stack(rank, 0, flips_b, true)}},
        .shape = stacked(stack, &matrix),
        .arrangement = arrange_stack(rank, 0, false, false),
        .bias = dnn_node_input(node, 2) ? *node->inputs[2] : (dnn_value){0},
        .alpha = dnn_node_float(node, "alpha", 1),
        .beta = dnn_node_float(node, "beta", 1),
        .channels = (int)(dnn_shape_count(&stack) * matrix.dims[1]),
        .images = 1,
    };
    if (!layer.op)
        return DNN_FAILED;
    dnn_conv_of(layer.op)->groups = (int)dnn_shape_count(&stack);
    dnn_conv_of(layer.op)->window = dnn_window_of_size(1, 1);
    if (self->options.variant.keeps_rows && !flips_a && !flips_b && !layer.bias.type)
        take_factors_as_they_lie(self, node, &layer);
    return dnn_done_if(append_product(self, node, &layer));
}

const dnn_rule dnn_matmul_rules[] = {
    {"Conv ConvTranspose", lower_computed_conv},
    {"Gemm MatMul", lower_matrices},
    {0},
};
