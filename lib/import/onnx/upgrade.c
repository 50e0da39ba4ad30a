/* Older opsets, and operators that are spelled with others here. Shapes are not known yet. */
#include <float.h>
#include <string.h>

#include "base/text.h"
#include "graph/operator.h"
#include "import/onnx/onnx.h"
#include "import/onnx/spell.h"

enum { ANY_OPSET = 1000 };

/* The attribute as a constant; NULL if it is absent or no number. */
static dnn_value *as_constant(dnn_builder *builder, const dnn_node *node, const char *name)
{
    const dnn_attribute *attribute = dnn_node_attribute(node, name);
    if (!attribute)
        return NULL;
    const char *value_name = dnn_build_name(builder, node->name, name);
    bool is_list = attribute->kind == DNN_ATTRIBUTE_INTS || attribute->kind == DNN_ATTRIBUTE_FLOATS;
    dnn_shape shape = {is_list, {(int64_t)attribute->count}};
    switch (attribute->kind) {
    case DNN_ATTRIBUTE_INT:
    case DNN_ATTRIBUTE_INTS:
        return dnn_build_array(builder, value_name, DNN_INT64, shape, attribute->ints);
    case DNN_ATTRIBUTE_FLOAT:
    case DNN_ATTRIBUTE_FLOATS:
        return dnn_build_array(builder, value_name, DNN_FLOAT32, shape, attribute->floats);
    case DNN_ATTRIBUTE_TENSOR:
        return dnn_build_constant(builder, value_name, attribute->tensor->shape,
                                  attribute->tensor->constant);
    default:
        return NULL;
    }
}

static void move_to_input(dnn_builder *builder, dnn_node *node, const char *name, int index)
{
    dnn_value *constant = as_constant(builder, node, name);
    if (constant) {
        dnn_onnx_set_input(builder, node, index, constant);
        dnn_node_drop_attribute(node, name);
    }
}

static dnn_value *scalar_for(dnn_builder *builder, const dnn_node *node, const char *role,
                             float number)
{
    return dnn_build_scalar(builder, dnn_build_name(builder, node->name, role), number);
}

static dnn_value *list_for(dnn_builder *builder, const dnn_node *node, const int64_t *items,
                           int count)
{
    return dnn_build_int64s(builder, dnn_build_name(builder, node->name, "list"), items, count);
}

static void upgrade_constant(dnn_builder *builder, dnn_node *node)
{
    if (node->attribute_count != 1 || node->output_count != 1)
        return;
    const dnn_value *constant = as_constant(builder, node, node->attributes[0].name);
    if (constant) {
        dnn_value *output = node->outputs[0];
        output->type = constant->type;
        output->shape = constant->shape;
        output->constant = constant->constant;
        output->producer = NULL;
    }
}

static void upgrade_constant_of_shape(dnn_builder *builder, dnn_node *node)
{
    dnn_value *fill = as_constant(builder, node, "value");
    if (fill && fill->constant->count != 1)
        return;
    if (fill)
        fill->shape.rank = 0;
    else
        fill = scalar_for(builder, node, "value", 0);
    dnn_onnx_set_input(builder, node, 1, dnn_node_input(node, 0));
    dnn_onnx_set_input(builder, node, 0, fill);
    dnn_node_drop_attribute(node, "value");
    dnn_onnx_set_kind(node, "Expand");
}

static bool is_used(const dnn_value *value)
{
    return value->reader_count > 0 || value->is_output;
}

/* Stays unsupported if its mask is used or it may be training. */
static void upgrade_dropout(dnn_builder *builder, dnn_node *node)
{
    (void)builder;
    float is_training = 0;
    dnn_error ignored = {0};
    if (node->input_count == 0 || node->output_count == 0 ||
        (node->output_count > 1 && is_used(node->outputs[1])) ||
        !dnn_node_scalar(node, 2, &is_training, &ignored) || is_training != 0)
        return;
    node->input_count = node->output_count = 1;
    node->attribute_count = 0;
    dnn_onnx_set_kind(node, "Identity");
}

/* Sum, Mean, Max and Min take any number of inputs; here they are chains of two. */
static void upgrade_variadic(dnn_builder *builder, dnn_node *node)
{
    bool averages = dnn_node_is(node, "Mean");
    const char *kind = averages || dnn_node_is(node, "Sum") ? "Add" : node->kind;
    int count = node->input_count;
    if (count == 0 || node->output_count != 1)
        return;
    for (int i = 1; i < count - 1; i++)
        node->inputs[0] = dnn_onnx_step(builder, node, kind, node->inputs[0], node->inputs[i]);
    if (count > 2) {
        node->inputs[1] = node->inputs[count - 1];
        node->input_count = 2;
    }
    dnn_onnx_set_kind(node, count == 1 ? "Identity" : kind);
    if (averages) {
        dnn_node *divide = dnn_onnx_follow(builder, node, 0, "Div");
        dnn_build_input(builder, divide, scalar_for(builder, node, "count", (float)count));
    }
}

static bool only_shrinks(const dnn_value *scales)
{
    float numbers[DNN_MAX_RANK];
    dnn_error ignored = {0};
    const dnn_data *data = scales ? scales->constant : NULL;
    bool shrinks = data && data->count <= DNN_MAX_RANK &&
                   dnn_data_read(data, 0, data->count, DNN_FLOAT32, numbers, &ignored);
    for (size_t i = 0; shrinks && i < data->count; i++)
        shrinks = numbers[i] <= 1;
    return shrinks;
}

/* The old rule rounded down when enlarging and up when shrinking. */
static void upgrade_resize(dnn_builder *builder, dnn_node *node)
{
    dnn_value *scales = dnn_node_input(node, 1);
    dnn_onnx_set_input(builder, node, 1, NULL);
    dnn_onnx_set_input(builder, node, 2, scales);
    move_to_input(builder, node, "scales", 2);
    dnn_build_string(builder, node, "coordinate_transformation_mode", "asymmetric");
    dnn_build_string(builder, node, "nearest_mode", only_shrinks(scales) ? "ceil" : "floor");
    dnn_onnx_set_kind(node, "Resize");
}

/* TensorFlow's rule for nearest neighbours lies half a pixel after half_pixel. */
static void upgrade_tf_half_pixel(dnn_builder *builder, dnn_node *node)
{
    const char *rule = dnn_node_string(node, "coordinate_transformation_mode", "");
    if (strcmp(rule, "tf_half_pixel_for_nn") != 0 ||
        strcmp(dnn_node_string(node, "mode", "nearest"), "nearest") != 0)
        return;
    const char *rounding = dnn_node_string(node, "nearest_mode", "round_prefer_floor");
    if (!dnn_text_lists("floor round_prefer_floor", rounding))
        return;
    dnn_build_string(builder, node, "nearest_mode",
                     strcmp(rounding, "floor") == 0 ? "round_prefer_ceil" : "ceil");
    dnn_build_string(builder, node, "coordinate_transformation_mode", "half_pixel");
}

static void upgrade_split(dnn_builder *builder, dnn_node *node)
{
    if (!dnn_node_input(node, 1))
        dnn_build_int(builder, node, "num_outputs", node->output_count);
}

/* Has `node` work on `view`, a reshaping of its input, and gives its result the input's shape. */
static void work_on_view(dnn_builder *builder, dnn_node *node, dnn_value *view)
{
    dnn_value *shape = dnn_onnx_step(builder, node, "Shape", node->inputs[0], NULL);
    dnn_build_input(builder, dnn_onnx_follow(builder, node, 0, "Reshape"), shape);
    node->inputs[0] = view;
}

/* It flattened everything from `axis` on. Folding undoes this where it changes nothing. */
static void upgrade_softmax(dnn_builder *builder, dnn_node *node)
{
    int64_t axis = dnn_node_int(node, "axis", 1);
    if (axis == -1 || node->input_count != 1 || node->output_count != 1)
        return;
    dnn_value *rows = dnn_onnx_step(builder, node, "Flatten", node->inputs[0], NULL);
    dnn_build_int(builder, dnn_onnx_producer(rows), "axis", axis);
    dnn_build_int(builder, node, "axis", 1);
    work_on_view(builder, node, rows);
}

/* `operand` with axes of 1 around it, so that its first lines up with `axis` of `other`. NumPy's
 * rule can only add axes in front, so those at the end are added to its transpose. */
static dnn_value *line_up(dnn_builder *builder, const dnn_node *node, dnn_value *operand,
                          dnn_value *other, int axis)
{
    static const int64_t leading[DNN_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    dnn_value *sizes = dnn_onnx_step(builder, node, "Shape", other, NULL);
    dnn_value *rank = dnn_onnx_step(builder, node, "Shape", sizes, NULL);
    dnn_value *ones =
        dnn_onnx_step(builder, node, "Expand", list_for(builder, node, &leading[1], 1), rank);
    if (axis > 0)
        operand = dnn_onnx_step(builder, node, "Unsqueeze", operand,
                                list_for(builder, node, leading, axis));
    operand = dnn_onnx_step(builder, node, "Transpose", operand, NULL);
    operand = dnn_onnx_step(builder, node, "Expand", operand, ones);
    return dnn_onnx_step(builder, node, "Transpose", operand, NULL);
}

static void upgrade_broadcast(dnn_builder *builder, dnn_node *node)
{
    int64_t axis = dnn_node_int(node, "axis", -1);
    if (axis >= 0 && axis < DNN_MAX_RANK && node->input_count == 2) {
        if (dnn_node_int(node, "broadcast", 0))
            node->inputs[1] = line_up(builder, node, node->inputs[1], node->inputs[0], (int)axis);
        dnn_node_drop_attribute(node, "axis");
    }
    dnn_node_drop_attribute(node, "broadcast");
}

/* An instance norm of the groups. Its scales and biases were per group before opset 21. */
static void normalize_groups(dnn_builder *builder, dnn_node *node)
{
    int64_t groups = dnn_node_int(node, "num_groups", 0);
    if (node->input_count != 3 || node->output_count != 1 || groups < 1)
        return;
    dnn_value *shape = list_for(builder, node, (int64_t[]){0, groups, -1}, 3);
    work_on_view(builder, node, dnn_onnx_step(builder, node, "Reshape", node->inputs[0], shape));
    dnn_node_drop_attribute(node, "num_groups");
    dnn_node_drop_attribute(node, "stash_type");
    dnn_onnx_set_kind(node, "InstanceNormalization");
}

static void upgrade_group_norm(dnn_builder *builder, dnn_node *node)
{
    int64_t groups = dnn_node_int(node, "num_groups", 0);
    if (node->input_count != 3 || node->output_count != 1 || groups < 1)
        return;
    dnn_value *count = list_for(builder, node, &groups, 1);
    for (int i = 2; i > 0; i--) {
        dnn_value *parameter = line_up(builder, node, node->inputs[i], node->inputs[0], 1);
        dnn_build_input(builder, dnn_onnx_follow(builder, node, 0, i == 1 ? "Mul" : "Add"),
                        parameter);
        dnn_value *neutral = scalar_for(builder, node, "neutral", i == 1 ? 1 : 0);
        node->inputs[i] = dnn_onnx_step(builder, node, "Expand", neutral, count);
    }
    normalize_groups(builder, node);
}

/* A norm of 0 gives 0. */
static void upgrade_lp_norm(dnn_builder *builder, dnn_node *node)
{
    int64_t power = dnn_node_int(node, "p", 2);
    int64_t axis = dnn_node_int(node, "axis", -1);
    if (node->input_count != 1 || (power != 1 && power != 2))
        return;
    dnn_value *norm = dnn_onnx_step(builder, node, power == 1 ? "ReduceL1" : "ReduceL2",
                                    node->inputs[0], list_for(builder, node, &axis, 1));
    dnn_value *least = scalar_for(builder, node, "least", FLT_MIN);
    dnn_build_input(builder, node, dnn_onnx_step(builder, node, "Max", norm, least));
    dnn_node_drop_attribute(node, "axis");
    dnn_node_drop_attribute(node, "p");
    dnn_onnx_set_kind(node, "Div");
}

/* Ours has no alpha. */
static void upgrade_swish(dnn_builder *builder, dnn_node *node)
{
    float alpha = dnn_node_float(node, "alpha", 1);
    dnn_node_drop_attribute(node, "alpha");
    if (alpha == 1 || node->input_count != 1)
        return;
    dnn_value *scaled = dnn_onnx_step(builder, node, "Mul", node->inputs[0],
                                      scalar_for(builder, node, "alpha", alpha));
    dnn_build_input(builder, node, dnn_onnx_step(builder, node, "Sigmoid", scaled, NULL));
    dnn_onnx_set_kind(node, "Mul");
}

static void drop_domain(dnn_builder *builder, dnn_node *node)
{
    (void)builder;
    dnn_onnx_set_kind(node, strchr(node->kind, '/') + 1);
}

/* Later attributes, where they choose what opset 21 does anyway or concern only other types. */
static void drop_later_attributes(dnn_builder *builder, dnn_node *node)
{
    (void)builder;
    const char *type_choice = dnn_node_is(node, "QuantizeLinear") ? "precision" : "output_dtype";
    int64_t type = dnn_node_int(node, type_choice, 0);
    if (type == 0 || type == DNN_FLOAT32 || type == DNN_FLOAT16)
        dnn_node_drop_attribute(node, type_choice);
    if (strcmp(dnn_node_string(node, "mode", ""), "DCR") == 0)
        dnn_node_drop_attribute(node, "mode");
    dnn_node_drop_attribute(node, "round_mode");
    dnn_node_drop_attribute(node, "stash_type");
}

/* Further outputs are statistics, and mean training mode. */
static void upgrade_batch_norm(dnn_builder *builder, dnn_node *node)
{
    if (node->output_count > 1)
        dnn_build_int(builder, node, "training_mode", 1);
    while (node->output_count > 1 && !is_used(node->outputs[node->output_count - 1]))
        node->outputs[--node->output_count]->producer = NULL;
    dnn_node_drop_attribute(node, "is_test");
    if (dnn_node_int(node, "spatial", 1) == 1)
        dnn_node_drop_attribute(node, "spatial");
}

/* Its slopes were per channel whatever their shape; NumPy's rule would line them up with W. */
static void upgrade_prelu(dnn_builder *builder, dnn_node *node)
{
    dnn_value *slopes = dnn_node_input(node, 1);
    if (slopes && slopes->shape.rank == 1 && slopes->shape.dims[0] != 1)
        node->inputs[1] = line_up(builder, node, slopes, node->inputs[0], 1);
}

/* It only said whether the first output may be left out. */
static void drop_output_sequence(dnn_builder *builder, dnn_node *node)
{
    (void)builder;
    dnn_node_drop_attribute(node, "output_sequence");
}

static void upgrade_grid_mode(dnn_builder *builder, dnn_node *node)
{
    const char *mode = dnn_node_string(node, "mode", "");
    if (dnn_text_lists("bilinear bicubic", mode))
        dnn_build_string(builder, node, "mode", mode + strlen("bi"));
}

static void upgrade_top_k(dnn_builder *builder, dnn_node *node)
{
    int64_t k = dnn_node_int(node, "k", -1);
    dnn_node_drop_attribute(node, "k");
    dnn_onnx_set_input(builder, node, 1,
                       dnn_build_int64s(builder, dnn_build_name(builder, node->name, "k"), &k, 1));
}

static void upgrade_scatter(dnn_builder *builder, dnn_node *node)
{
    (void)builder;
    dnn_onnx_set_kind(node, "ScatterElements");
}

/* The first of the largest is the one with no other before it. */
static void upgrade_hardmax(dnn_builder *builder, dnn_node *node)
{
    int64_t axis = dnn_node_int(node, "axis", -1);
    if (node->input_count != 1)
        return;
    dnn_value *x = node->inputs[0];
    dnn_value *largest =
        dnn_onnx_step(builder, node, "ReduceMax", x, list_for(builder, node, &axis, 1));
    dnn_value *is_largest = dnn_onnx_step(builder, node, "Equal", x, largest);
    dnn_value *ones = dnn_onnx_step(builder, node, "Cast", is_largest, NULL);
    dnn_build_int(builder, dnn_onnx_producer(ones), "to", DNN_INT32);
    dnn_value *along = dnn_build_array(builder, dnn_build_name(builder, node->name, "axis"),
                                       DNN_INT64, (dnn_shape){0}, &axis);
    dnn_value *earlier = dnn_onnx_step(builder, node, "CumSum", ones, along);
    dnn_build_int(builder, dnn_onnx_producer(earlier), "exclusive", 1);
    node->inputs[0] = dnn_onnx_step(builder, node, "Greater", ones, earlier);
    dnn_build_input(builder, node, x);
    dnn_node_drop_attribute(node, "axis");
    dnn_onnx_set_kind(node, "CastLike");
}

static const struct {
    const char *kinds, *attribute;
    int before_opset, input;
} MOVED_ATTRIBUTES[] = {
    {"Clip", "min", 11, 1},
    {"Clip", "max", 11, 2},
    {"Pad", "pads", 11, 1},
    {"Pad", "value", 11, 2},
    {"ReduceL1 ReduceL2 ReduceLogSum ReduceMax ReduceMean", "axes", 18, 1},
    {"ReduceLogSumExp ReduceMin ReduceProd ReduceSumSquare", "axes", 18, 1},
    {"ReduceSum Squeeze Unsqueeze", "axes", 13, 1},
    {"Slice", "starts", 10, 1},
    {"Slice", "ends", 10, 2},
    {"Slice", "axes", 10, 3},
    {"Split", "split", 13, 1},
};

static const struct {
    const char *kinds;
    int before_opset;
    void (*upgrade)(dnn_builder *builder, dnn_node *node);
} REWRITES[] = {
    {"com.microsoft/DequantizeLinear com.microsoft/Gelu com.microsoft/QuantizeLinear", ANY_OPSET,
     drop_domain},
    {"Add And Div Equal Gemm Greater Less Mul Or Pow Sub Xor", 7, upgrade_broadcast},
    {"BatchNormalization", ANY_OPSET, upgrade_batch_norm},
    {"Cast CastLike DequantizeLinear QuantizeLinear Range SpaceToDepth", ANY_OPSET,
     drop_later_attributes},
    {"Constant", ANY_OPSET, upgrade_constant},
    {"ConstantOfShape", ANY_OPSET, upgrade_constant_of_shape},
    {"Dropout", ANY_OPSET, upgrade_dropout},
    {"GRU LSTM RNN", 7, drop_output_sequence},
    {"GridSample", 20, upgrade_grid_mode},
    {"GroupNormalization", 21, normalize_groups},
    {"GroupNormalization", ANY_OPSET, upgrade_group_norm},
    {"Hardmax LogSoftmax Softmax", 13, upgrade_softmax},
    {"Hardmax", ANY_OPSET, upgrade_hardmax},
    {"LpNormalization", ANY_OPSET, upgrade_lp_norm},
    {"Max Mean Min Sum", ANY_OPSET, upgrade_variadic},
    {"PRelu", 7, upgrade_prelu},
    {"Resize Upsample", 11, upgrade_resize},
    {"Resize", 13, upgrade_tf_half_pixel},
    {"Scatter", ANY_OPSET, upgrade_scatter},
    {"Split", 18, upgrade_split},
    {"Swish", ANY_OPSET, upgrade_swish},
    {"TopK", 10, upgrade_top_k},
};

const char *dnn_onnx_upgraded_kinds(int index)
{
    return index < DNN_COUNT(REWRITES) ? REWRITES[index].kinds
                                       : dnn_onnx_qlinear_kind(index - DNN_COUNT(REWRITES));
}

static void count_readers(const dnn_graph *graph)
{
    for (int i = 0; i < graph->node_count; i++) {
        for (int j = 0; j < graph->nodes[i]->input_count; j++) {
            if (graph->nodes[i]->inputs[j])
                graph->nodes[i]->inputs[j]->reader_count++;
        }
    }
}

bool dnn_onnx_upgrade(dnn_builder *builder, int opset)
{
    if (!dnn_onnx_restore_cell_clips(builder))
        return false;
    count_readers(builder->graph);
    int count = builder->graph->node_count;
    for (int n = 0; n < count && !builder->failed; n++) {
        dnn_node *node = builder->graph->nodes[n];
        dnn_onnx_spell_qlinear(builder, node);
        if (dnn_node_is(node, "Softmax") &&
            (dnn_node_int(node, "opset", opset) < 13) == (opset < 13))
            dnn_node_drop_attribute(node, "opset"); /* QLinearSoftmax's own */
        for (int i = 0; i < DNN_COUNT(MOVED_ATTRIBUTES); i++) {
            if (opset < MOVED_ATTRIBUTES[i].before_opset &&
                dnn_text_lists(MOVED_ATTRIBUTES[i].kinds, node->kind))
                move_to_input(builder, node, MOVED_ATTRIBUTES[i].attribute,
                              MOVED_ATTRIBUTES[i].input);
        }
        for (int i = 0; i < DNN_COUNT(REWRITES); i++) {
            if (opset < REWRITES[i].before_opset && dnn_text_lists(REWRITES[i].kinds, node->kind))
                REWRITES[i].upgrade(builder, node);
        }
    }
    dnn_onnx_spell(builder, opset);
    return !builder->failed;
}
