/* The table of operators, and their attributes. */
#include <string.h>

#include "base/numbers.h"
#include "base/text.h"
#include "graph/operator.h"
#include "import/tensorflow/tensorflow.h"

static dnn_int_list read_list(dnn_tf *self, const char *name)
{
    const DnnTf__Value *value = dnn_tf_attribute(self->node, name);
    size_t count = value && value->list ? value->list->n_i : 0;
    dnn_int_list list = {0};
    if (count > DNN_MAX_RANK)
        dnn_build_fail(self->layer.builder, "%s has too many values", name);
    for (size_t i = 0; i < count && i < DNN_MAX_RANK; i++)
        list.items[list.count++] = dnn_clamp(value->list->i[i], INT32_MIN, INT32_MAX);
    return list;
}

static int height_axis(const dnn_tf *self)
{
    return strcmp(dnn_tf_string(self->node, "data_format", "NHWC"), "NCHW") == 0 ? 2 : 1;
}

/* An attribute with `width` values per axis, which must be `idle` for samples and channels.
 * Returns the height's and the width's. */
static dnn_int_list read_spatial(dnn_tf *self, const char *name, int width, int idle)
{
    dnn_int_list all = read_list(self, name);
    dnn_int_list spatial = {0, {idle, idle, idle, idle}};
    bool fits = all.count == 0 || all.count == 4 * width;
    for (int i = 0; fits && i < all.count; i++) {
        int axis = i / width - height_axis(self);
        if (axis == 0 || axis == 1)
            spatial.items[spatial.count++] = all.items[i];
        else
            fits = all.items[i] == idle;
    }
    if (!fits)
        dnn_build_fail(self->layer.builder, "%s is supported on height and width only", name);
    return spatial;
}

static void window(dnn_tf *self)
{
    dnn_nhwc_settings *settings = &self->layer.settings;
    const char *padding = dnn_tf_string(self->node, "padding", "");
    if (!dnn_text_lists("SAME VALID EXPLICIT", padding))
        dnn_build_fail(self->layer.builder, "the padding '%s' is not supported", padding);
    settings->pads_same = strcmp(padding, "SAME") == 0;
    dnn_int_list sizes = read_spatial(self, "ksize", 1, 1);
    dnn_int_list strides = read_spatial(self, "strides", 1, 1);
    dnn_int_list dilations = read_spatial(self, "dilations", 1, 1);
    dnn_int_list pads = read_spatial(self, "explicit_paddings", 2, 0);
    for (size_t i = 0; i < 2; i++)
        *(i ? &settings->window.x : &settings->window.y) =
            (dnn_window_axis){(int)sizes.items[i], (int)strides.items[i], (int)dilations.items[i],
                              (int)pads.items[2 * i], (int)pads.items[2 * i + 1]};
}

/* Filters are height, width, input, output. */
static void conv(dnn_tf *self)
{
    dnn_nhwc_layer *layer = &self->layer;
    dnn_builder *builder = layer->builder;
    window(self);
    dnn_value *filters = dnn_nhwc_plain(builder, layer->inputs[1]);
    if (dnn_nhwc_shape(layer->inputs[1]).rank != 4)
        dnn_build_fail(builder, "its filters need 4 axes");
    layer->inputs[1] = (dnn_nhwc){dnn_nhwc_permute(builder, dnn_nhwc_part(layer, "filters"),
                                                   filters, (dnn_order){{3, 2, 0, 1}}),
                                  false};
}

/* Filters are height, width, input, multiplier; an input's outputs lie next to each other. */
static void depthwise(dnn_tf *self)
{
    dnn_nhwc_layer *layer = &self->layer;
    dnn_shape shape = dnn_nhwc_shape(layer->inputs[1]);
    layer->settings.groups = shape.dims[2];
    dnn_value *filters = dnn_nhwc_plain(layer->builder, layer->inputs[1]);
    if (shape.rank == 4)
        filters = dnn_build_reshape(layer->builder, dnn_nhwc_part(layer, "grouped"), filters,
                                    (dnn_shape){4, {shape.dims[0], shape.dims[1], 1, -1}});
    layer->inputs[1] = (dnn_nhwc){filters, false};
    conv(self);
}

/* The inputs are the output's shape, the filters of the convolution that leads back, and the image.
 */
static void backprop(dnn_tf *self)
{
    dnn_nhwc_layer *layer = &self->layer;
    dnn_int_list shape = dnn_nhwc_list(layer, 0);
    const int64_t *sizes = shape.items + (shape.count == 2 ? 0 : height_axis(self));
    int64_t channels = shape.items[height_axis(self) == 1 ? 3 : 1];
    dnn_shape filters = dnn_nhwc_shape(layer->inputs[1]);
    if (shape.count == 4 && filters.rank == 4 && channels != filters.dims[2])
        dnn_build_fail(layer->builder, "its result and its filters differ in channels: "
                                       "groups are not supported");
    layer->settings.dims = (dnn_int_list){4, {1, sizes[0], sizes[1], 1}};
    layer->inputs[0] = layer->inputs[2];
    layer->inputs[2] = (dnn_nhwc){0};
    conv(self);
}

static void lrn(dnn_tf *self)
{
    dnn_nhwc_settings *settings = &self->layer.settings;
    settings->radius = dnn_tf_int(self->node, "depth_radius", 5);
    settings->bias = dnn_tf_float(self->node, "bias", 1);
    settings->alpha = dnn_tf_float(self->node, "alpha", 1);
    settings->beta = dnn_tf_float(self->node, "beta", 0.5F);
}

/* The attributes that mean the same in every operator that has them. */
static void common(dnn_tf *self)
{
    const dnn_tf_node *node = self->node;
    dnn_nhwc_settings *settings = &self->layer.settings;
    settings->axis = dnn_tf_int(node, "axis", 0);
    settings->block = dnn_tf_int(node, "block_size", 0);
    settings->dims = read_list(self, "squeeze_dims");
    settings->keeps_dims = dnn_tf_flag(node, "keep_dims", false);
    settings->aligns_corners = dnn_tf_flag(node, "align_corners", false);
    settings->has_half_pixels = dnn_tf_flag(node, "half_pixel_centers", false);
    settings->repeats_edge = strcmp(dnn_tf_string(node, "mode", ""), "SYMMETRIC") == 0;
    settings->alpha = dnn_tf_float(node, "alpha", 0.2F);
    settings->flips[0] =
        dnn_tf_flag(node, "transpose_a", false) || dnn_tf_flag(node, "adj_x", false);
    settings->flips[1] =
        dnn_tf_flag(node, "transpose_b", false) || dnn_tf_flag(node, "adj_y", false);
}

static void masks(dnn_tf *self)
{
    dnn_nhwc_settings *settings = &self->layer.settings;
    settings->begin_mask = dnn_tf_int(self->node, "begin_mask", 0);
    settings->end_mask = dnn_tf_int(self->node, "end_mask", 0);
    settings->ellipsis_mask = dnn_tf_int(self->node, "ellipsis_mask", 0);
    settings->new_axis_mask = dnn_tf_int(self->node, "new_axis_mask", 0);
    settings->shrink_axis_mask = dnn_tf_int(self->node, "shrink_axis_mask", 0);
}

static void cast(dnn_tf *self)
{
    self->layer.settings.type = dnn_tf_type(self->node, "DstT", DNN_NO_TYPE);
}

static void shape_type(dnn_tf *self)
{
    self->layer.settings.type = dnn_tf_type(self->node, "out_type", DNN_INT32);
}

static void index_type(dnn_tf *self)
{
    self->layer.settings.type = dnn_tf_type(self->node, "output_type", DNN_INT64);
}

static void axis_first(dnn_tf *self)
{
    dnn_nhwc_layer *layer = &self->layer;
    layer->settings.axis = dnn_nhwc_list(layer, 0).items[0];
    layer->inputs++;
    layer->input_count--;
}

static void axis_last(dnn_tf *self)
{
    dnn_nhwc_layer *layer = &self->layer;
    layer->settings.axis = dnn_nhwc_list(layer, --layer->input_count).items[0];
    layer->settings.batch_axes = dnn_tf_int(self->node, "batch_dims", 0);
}

static void one_hot(dnn_tf *self)
{
    self->layer.settings.axis = dnn_tf_int(self->node, "axis", -1);
}

static void running_sum(dnn_tf *self)
{
    self->layer.settings.is_exclusive = dnn_tf_flag(self->node, "exclusive", false);
    self->layer.settings.is_reversed = dnn_tf_flag(self->node, "reverse", false);
}

static void top_k(dnn_tf *self)
{
    self->layer.settings.type = dnn_tf_type(self->node, "index_type", DNN_INT32);
}

/* The first SpaceToBatch and BatchToSpace have one block size, as an attribute. */
static void square_block(dnn_tf *self)
{
    dnn_nhwc_layer *layer = &self->layer;
    int64_t size = dnn_tf_int(self->node, "block_size", 0);
    layer->inputs[2] = layer->inputs[1];
    layer->inputs[1] = (dnn_nhwc){
        dnn_build_int64s(layer->builder, dnn_nhwc_part(layer, "block"), (int64_t[]){size, size}, 2),
        false};
}

static const dnn_tf_operator OPERATORS[] = {
    {"Abs Ceil Cos Elu Erf Exp Floor Log Neg Reciprocal Relu Round Selu Sigmoid Sign Sin Softplus "
     "Softsign Sqrt Tanh",
     1, 1, dnn_nhwc_unary},
    {"Acos Acosh Asin Asinh Atan Atanh Cosh IsInf Sinh Tan", 1, 1, dnn_nhwc_unary},
    {"Add AddV2 BiasAdd BiasAddV1", 2, 2, dnn_nhwc_combine, "Add"},
    {"AddN", 1, DNN_MANY, dnn_nhwc_combine, "Add"},
    {"All", 2, 2, dnn_nhwc_reduce_bools, "ReduceMin", common},
    {"Any", 2, 2, dnn_nhwc_reduce_bools, "ReduceMax", common},
    {"ArgMax ArgMin", 2, 2, dnn_nhwc_arg_extreme, NULL, index_type},
    {"Atan2", 2, 2, dnn_nhwc_atan2},
    {"AvgPool", 1, 1, dnn_nhwc_pool, "AveragePool", window},
    {"BatchMatMul BatchMatMulV2 BatchMatMulV3 MatMul", 2, 2, dnn_nhwc_matmul, NULL, common},
    {"BatchNormWithGlobalNormalization", 5, 5, dnn_tf_old_batch_norm},
    {"BatchToSpace", 2, 2, dnn_nhwc_batch_to_space, NULL, square_block},
    {"BatchToSpaceND", 3, 3, dnn_nhwc_batch_to_space},
    {"BitwiseAnd BitwiseOr BitwiseXor", 2, 2, dnn_nhwc_combine},
    {"BroadcastTo", 2, 2, dnn_nhwc_broadcast},
    {"Cast", 1, 1, dnn_nhwc_convert, NULL, cast},
    {"CheckNumerics EnsureShape Identity PlaceholderWithDefault PreventGradient ReadVariableOp "
     "Snapshot StopGradient",
     1, 1, dnn_tf_identity},
    {"ClipByValue", 3, 3, dnn_tf_clip},
    {"Concat", 2, DNN_MANY, dnn_nhwc_concat, NULL, axis_first},
    {"ConcatV2", 2, DNN_MANY, dnn_nhwc_concat, NULL, axis_last},
    {"Const", 0, 0, dnn_tf_constant},
    {"Conv2D", 2, 2, dnn_nhwc_conv, NULL, conv},
    {"Conv2DBackpropInput", 3, 3, dnn_nhwc_transposed_conv, NULL, backprop},
    {"Cumsum", 2, 2, dnn_nhwc_running_sum, NULL, running_sum},
    {"DepthToSpace SpaceToDepth", 1, 1, dnn_nhwc_blocks, NULL, common},
    {"DepthwiseConv2dNative", 2, 2, dnn_nhwc_conv, NULL, depthwise},
    {"Dequantize", 3, 3, dnn_tf_dequantize},
    {"Div RealDiv", 2, 2, dnn_nhwc_combine, "Div"},
    {"Equal Greater Less Mul Pow Sub", 2, 2, dnn_nhwc_combine},
    {"ExpandDims", 2, 2, dnn_nhwc_expand_dims},
    {"FakeQuantWithMinMaxArgs", 1, 1, dnn_tf_fake_quantize},
    {"FakeQuantWithMinMaxVars", 3, 3, dnn_tf_fake_quantize},
    {"Fill", 2, 2, dnn_nhwc_fill},
    {"FloorDiv", 2, 2, dnn_nhwc_floor_divide},
    {"FloorMod", 2, 2, dnn_nhwc_floored_rest, "Mod"},
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", 5, 5, dnn_tf_batch_norm},
    {"Gather", 2, 2, dnn_nhwc_gather},
    {"GatherNd", 2, 2, dnn_nhwc_gather_slices},
    {"GatherV2", 3, 3, dnn_nhwc_gather, NULL, axis_last},
    {"GreaterEqual", 2, 2, dnn_nhwc_combine, "GreaterOrEqual"},
    {"IdentityN", 1, DNN_MANY, dnn_tf_identity},
    {"IsFinite", 1, 1, dnn_nhwc_is_finite},
    {"IsNan", 1, 1, dnn_nhwc_unary, "IsNaN"},
    {"LRN", 1, 1, dnn_nhwc_lrn, NULL, lrn},
    {"LeakyRelu", 1, 1, dnn_nhwc_leaky_relu, NULL, common},
    {"LessEqual", 2, 2, dnn_nhwc_combine, "LessOrEqual"},
    {"LogSoftmax Softmax", 1, 1, dnn_nhwc_softmax},
    {"LogicalAnd", 2, 2, dnn_nhwc_combine, "And"},
    {"LogicalNot", 1, 1, dnn_nhwc_unary, "Not"},
    {"LogicalOr", 2, 2, dnn_nhwc_combine, "Or"},
    {"MatrixBandPart", 3, 3, dnn_nhwc_band},
    {"Max", 2, 2, dnn_nhwc_reduce, "ReduceMax", common},
    {"MaxPool", 1, 1, dnn_nhwc_pool, NULL, window},
    {"Maximum", 2, 2, dnn_nhwc_combine, "Max"},
    {"Mean", 2, 2, dnn_nhwc_reduce, "ReduceMean", common},
    {"Min", 2, 2, dnn_nhwc_reduce, "ReduceMin", common},
    {"Minimum", 2, 2, dnn_nhwc_combine, "Min"},
    {"MirrorPad", 2, 2, dnn_nhwc_mirror_pad, NULL, common},
    {"Mod TruncateMod", 2, 2, dnn_nhwc_truncated_rest},
    {"NotEqual", 2, 2, dnn_nhwc_not_equal},
    {"OneHot", 4, 4, dnn_nhwc_one_hot, NULL, one_hot},
    {"Pack", 1, DNN_MANY, dnn_nhwc_pack, NULL, common},
    {"Pad PadV2", 2, 3, dnn_nhwc_pad},
    {"Prod", 2, 2, dnn_nhwc_reduce, "ReduceProd", common},
    {"Range", 3, 3, dnn_nhwc_range},
    {"Rank", 1, 1, dnn_nhwc_rank},
    {"Relu6", 1, 1, dnn_nhwc_relu6},
    {"Reshape", 2, 2, dnn_nhwc_reshape},
    {"ResizeBilinear", 2, 2, dnn_nhwc_resize_linear, NULL, common},
    {"ResizeNearestNeighbor", 2, 2, dnn_nhwc_resize_nearest, NULL, common},
    {"ReverseV2", 2, 2, dnn_nhwc_reverse},
    {"Rsqrt", 1, 1, dnn_nhwc_rsqrt},
    {"ScatterNd", 3, 3, dnn_nhwc_scatter_into_zeros},
    {"Select", 3, 3, dnn_nhwc_select_rows},
    {"SelectV2", 3, 3, dnn_nhwc_select},
    {"Shape Size", 1, 1, dnn_nhwc_measure, NULL, shape_type},
    {"Slice", 3, 3, dnn_nhwc_slice},
    {"SpaceToBatch", 2, 2, dnn_nhwc_space_to_batch, NULL, square_block},
    {"SpaceToBatchND", 3, 3, dnn_nhwc_space_to_batch},
    {"Split", 2, 2, dnn_nhwc_split},
    {"SplitV", 3, 3, dnn_nhwc_split_sizes},
    {"Square", 1, 1, dnn_nhwc_square},
    {"SquaredDifference", 2, 2, dnn_nhwc_squared_difference},
    {"Squeeze", 1, 1, dnn_nhwc_squeeze, NULL, common},
    {"StridedSlice", 4, 4, dnn_nhwc_strided_slice, NULL, masks},
    {"Sum", 2, 2, dnn_nhwc_reduce, "ReduceSum", common},
    {"TensorScatterAdd", 3, 3, dnn_nhwc_scatter, "add"},
    {"TensorScatterMax", 3, 3, dnn_nhwc_scatter, "max"},
    {"TensorScatterMin", 3, 3, dnn_nhwc_scatter, "min"},
    {"TensorScatterUpdate", 3, 3, dnn_nhwc_scatter, "none"},
    {"Tile", 2, 2, dnn_nhwc_tile},
    {"TopKV2", 2, 2, dnn_nhwc_top_k, NULL, top_k},
    {"Transpose", 2, 2, dnn_nhwc_transpose},
    {"Unpack", 1, 1, dnn_nhwc_unpack, NULL, common},
    {"ZerosLike", 1, 1, dnn_nhwc_zeros_like},
};

const dnn_tf_operator *dnn_tf_operator_named(const char *name)
{
    for (int i = 0; i < DNN_COUNT(OPERATORS); i++) {
        if (dnn_text_lists(OPERATORS[i].names, name))
            return &OPERATORS[i];
    }
    return NULL;
}

void dnn_tf_list_operators(dnn_kind_list *list)
{
    dnn_list_kinds(list, "Merge Placeholder Switch");
    for (int i = 0; i < DNN_COUNT(OPERATORS); i++)
        dnn_list_kinds(list, OPERATORS[i].names);
}
