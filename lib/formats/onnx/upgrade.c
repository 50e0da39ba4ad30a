/* Older opsets, and operators that are spelled with others here. Shapes are not known yet. */
#include <string.h>

#include "base/text.h"
#include "formats/onnx/onnx.h"
#include "graph/operator.h"

enum { ANY_OPSET = 1000 };

static void set_kind(dnn_node *node, const char *kind)
{
    node->op = dnn_operator_named(kind);
    node->kind = kind;
}

static void set_input(dnn_builder *builder, dnn_node *node, int index, dnn_value *value)
{
    while (!builder->failed && node->input_count <= index)
        dnn_build_input(builder, node, NULL);
    if (!builder->failed)
        node->inputs[index] = value;
}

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
        set_input(builder, node, index, constant);
        dnn_node_drop_attribute(node, name);
    }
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
        fill = dnn_build_scalar(builder, dnn_build_name(builder, node->name, "value"), 0);
    set_input(builder, node, 1, dnn_node_input(node, 0));
    set_input(builder, node, 0, fill);
    dnn_node_drop_attribute(node, "value");
    set_kind(node, "Expand");
}

static bool is_used(const dnn_graph *graph, const dnn_value *value)
{
    for (int i = 0; i < graph->node_count; i++) {
        for (int j = 0; j < graph->nodes[i]->input_count; j++) {
            if (graph->nodes[i]->inputs[j] == value)
                return true;
        }
    }
    return value->is_output;
}

/* Stays unsupported if its mask is used or it may be training. */
static void upgrade_dropout(dnn_builder *builder, dnn_node *node)
{
    float is_training = 0;
    dnn_error ignored = {0};
    if (node->input_count == 0 || node->output_count == 0 ||
        (node->output_count > 1 && is_used(builder->graph, node->outputs[1])) ||
        !dnn_node_scalar(node, 2, &is_training, &ignored) || is_training != 0)
        return;
    node->input_count = node->output_count = 1;
    node->attribute_count = 0;
    set_kind(node, "Identity");
}

/* Sum, Max and Min take any number of inputs; here they are chains of two. */
static void upgrade_variadic(dnn_builder *builder, dnn_node *node)
{
    const char *kind = dnn_node_is(node, "Sum") ? "Add" : node->kind;
    if (node->input_count == 0)
        return;
    for (int i = 1; i < node->input_count - 1; i++) {
        const char *name = dnn_build_name(builder, node->name, "partial");
        dnn_node *partial = dnn_build_node(builder, kind, name, NULL);
        dnn_build_input(builder, partial, node->inputs[0]);
        dnn_build_input(builder, partial, node->inputs[i]);
        node->inputs[0] = dnn_build_value(builder, name);
        dnn_build_output(builder, partial, node->inputs[0]);
    }
    if (node->input_count > 2) {
        node->inputs[1] = node->inputs[node->input_count - 1];
        node->input_count = 2;
    }
    set_kind(node, node->input_count == 1 ? "Identity" : kind);
}

static void upgrade_resize(dnn_builder *builder, dnn_node *node)
{
    dnn_value *scales = dnn_node_input(node, 1);
    set_input(builder, node, 1, NULL);
    set_input(builder, node, 2, scales);
    move_to_input(builder, node, "scales", 2);
    dnn_build_string(builder, node, "coordinate_transformation_mode", "asymmetric");
    dnn_build_string(builder, node, "nearest_mode", "floor");
    set_kind(node, "Resize");
}

static void upgrade_split(dnn_builder *builder, dnn_node *node)
{
    if (!dnn_node_input(node, 1))
        dnn_build_int(builder, node, "num_outputs", node->output_count);
}

static dnn_node *add_step(dnn_builder *builder, const dnn_node *owner, const char *kind,
                          dnn_value *input)
{
    const char *name = dnn_build_name(builder, owner->name, kind);
    dnn_node *step = dnn_build_node(builder, kind, name, input);
    dnn_build_output(builder, step, dnn_build_value(builder, name));
    return step;
}

/* It flattened everything from `axis` on. Folding undoes this where it changes nothing. */
static void upgrade_softmax(dnn_builder *builder, dnn_node *node)
{
    int64_t axis = dnn_node_int(node, "axis", 1);
    if (axis == -1 || node->input_count != 1 || node->output_count != 1)
        return;
    dnn_node *shape = add_step(builder, node, "Shape", node->inputs[0]);
    dnn_node *flatten = add_step(builder, node, "Flatten", node->inputs[0]);
    dnn_build_int(builder, flatten, "axis", axis);
    dnn_build_int(builder, node, "axis", 1);
    dnn_value *rows = dnn_build_value(builder, dnn_build_name(builder, node->name, "rows"));
    dnn_node *restore =
        dnn_build_node(builder, "Reshape", dnn_build_name(builder, node->name, "Reshape"), rows);
    if (builder->failed)
        return;
    dnn_build_input(builder, restore, shape->outputs[0]);
    dnn_build_output(builder, restore, node->outputs[0]);
    node->inputs[0] = flatten->outputs[0];
    node->outputs[0] = rows;
    rows->producer = node;
}

/* With an axis the operands line up otherwise than in NumPy; that attribute stays, to be refused.
 */
static void upgrade_broadcast(dnn_builder *builder, dnn_node *node)
{
    (void)builder;
    dnn_node_drop_attribute(node, "broadcast");
}

static void upgrade_batch_norm(dnn_builder *builder, dnn_node *node)
{
    (void)builder;
    dnn_node_drop_attribute(node, "is_test");
    if (dnn_node_int(node, "spatial", 1) == 1)
        dnn_node_drop_attribute(node, "spatial");
}

/* Its slopes were per channel whatever their shape; NumPy's rule would line them up with W. */
static void upgrade_prelu(dnn_builder *builder, dnn_node *node)
{
    const dnn_value *slopes = dnn_node_input(node, 1);
    if (slopes && (!slopes->constant || slopes->constant->count != 1))
        dnn_build_int(builder, node, "slopes per channel before opset 7", 1);
}

static const struct {
    const char *kinds, *attribute;
    int before_opset, input;
} MOVED_ATTRIBUTES[] = {
    {"Clip", "min", 11, 1},
    {"Clip", "max", 11, 2},
    {"Pad", "pads", 11, 1},
    {"Pad", "value", 11, 2},
    {"ReduceMax ReduceMean", "axes", 18, 1},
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
    {"Add Div Gemm Mul Pow Sub", 7, upgrade_broadcast},
    {"BatchNormalization", 9, upgrade_batch_norm},
    {"Constant", ANY_OPSET, upgrade_constant},
    {"ConstantOfShape", ANY_OPSET, upgrade_constant_of_shape},
    {"Dropout", ANY_OPSET, upgrade_dropout},
    {"LogSoftmax Softmax", 13, upgrade_softmax},
    {"Max Min Sum", ANY_OPSET, upgrade_variadic},
    {"PRelu", 7, upgrade_prelu},
    {"Resize Upsample", 11, upgrade_resize},
    {"Split", 18, upgrade_split},
};

bool dnn_onnx_upgrade(dnn_builder *builder, int opset)
{
    int count = builder->graph->node_count;
    for (int n = 0; n < count && !builder->failed; n++) {
        dnn_node *node = builder->graph->nodes[n];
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
    return !builder->failed;
}
