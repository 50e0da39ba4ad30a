/* Spelling a graph in an older opset, and in the forms that the most runtimes load. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "graph/operator.h"
#include "import/onnx/onnx.h"
#include "import/onnx/rewrite.h"

/* Why a node cannot be spelled in an older opset, as the subject of "needs"; NULL if it can. */
typedef const char *obstacle_test(const dnn_node *node);

typedef void respelling(dnn_builder *builder, dnn_node *node);

static bool has_string(const dnn_node *node, const char *name, const char *text)
{
    return strcmp(dnn_node_string(node, name, ""), text) == 0;
}

static const char *wide_levels(const dnn_node *node)
{
    const dnn_value *levels =
        dnn_has_role(node, DNN_ROLE_QUANTIZE) ? node->outputs[0] : node->inputs[0];
    return dnn_type_size(levels->type) == 2 ? "a type of 16 bits" : NULL;
}

static const char *narrow_integers(const dnn_node *node)
{
    dnn_type type = node->outputs[0]->type;
    return dnn_type_is_quantized(type) ? "arithmetic on 8 or 16 bits" : NULL;
}

static const char *any_integers(const dnn_node *node)
{
    return dnn_type_is_float(node->outputs[0]->type) ? NULL : "an input of integers";
}

static const char *booleans(const dnn_node *node)
{
    return node->outputs[0]->type == DNN_BOOL ? "an input of booleans" : NULL;
}

static const char *dilations(const dnn_node *node)
{
    const dnn_attribute *list = dnn_node_attribute(node, "dilations");
    for (size_t i = 0; list && i < list->count; i++) {
        if (list->ints[i] != 1)
            return "a dilated window";
    }
    return NULL;
}

static const char *batch_first(const dnn_node *node)
{
    return dnn_node_int(node, "layout", 0) != 0 ? "a layout with the batch first" : NULL;
}

static const char *training(const dnn_node *node)
{
    return dnn_node_int(node, "training_mode", 0) ? "training mode" : NULL;
}

static const char *statistics(const dnn_node *node)
{
    return node->output_count > 1 ? "an output of statistics" : NULL;
}

static const char *wrapping(const dnn_node *node)
{
    return has_string(node, "mode", "wrap") ? "mode 'wrap'" : NULL;
}

static const char *computed_pads(const dnn_node *node)
{
    return dnn_node_input(node, 3) && !node->inputs[1]->constant ? "computing the pads of some axes"
                                                                 : NULL;
}

static const char *no_axes(const dnn_node *node)
{
    const dnn_value *axes = dnn_node_input(node, 1);
    bool is_empty = !axes || dnn_shape_count(&axes->shape) == 0;
    return is_empty && dnn_node_int(node, "noop_with_empty_axes", 0) ? "reducing no axis" : NULL;
}

static const char *empty_result(const dnn_node *node)
{
    bool is_empty = dnn_shape_count(&node->inputs[0]->shape) == 0;
    return is_empty && dnn_node_int(node, "allowzero", 0) ? "an empty result" : NULL;
}

static const char *symmetric_pixels(const dnn_node *node)
{
    bool is_symmetric = has_string(node, "coordinate_transformation_mode", "half_pixel_symmetric");
    return is_symmetric ? "the rule 'half_pixel_symmetric'" : NULL;
}

static const char *newer_resizing(const dnn_node *node)
{
    if (dnn_node_int(node, "antialias", 0))
        return "antialiasing";
    bool is_open = dnn_shape_is_open(&node->outputs[0]->shape);
    return is_open && dnn_node_attribute(node, "axes") ? "resizing some axes of an open shape"
                                                       : NULL;
}

static const char *part_of_shape(const dnn_node *node)
{
    bool is_part = node->outputs[0]->shape.dims[0] != node->inputs[0]->shape.rank;
    return is_part ? "a part of a shape" : NULL;
}

static const char *the_operator(const dnn_node *node)
{
    (void)node;
    return "the operator";
}

static const char *any_reduction(const dnn_node *node)
{
    return strcmp(dnn_node_string(node, "reduction", "none"), "none") != 0 ? "a reduction" : NULL;
}

static const char *extreme_reduction(const dnn_node *node)
{
    bool is_extreme = has_string(node, "reduction", "max") || has_string(node, "reduction", "min");
    return is_extreme ? "a reduction by max or min" : NULL;
}

static dnn_value *number(dnn_builder *builder, const dnn_node *node, double value)
{
    return dnn_build_scalar(builder, dnn_build_name(builder, node->name, "number"), (float)value);
}

static dnn_value *integers(dnn_builder *builder, const dnn_node *node, const char *part,
                           const int64_t *items, int count)
{
    return dnn_build_int64s(builder, dnn_build_name(builder, node->name, part), items, count);
}

static dnn_value *step_by(dnn_builder *builder, const dnn_node *node, const char *kind,
                          dnn_value *value, double operand)
{
    return dnn_onnx_step(builder, node, kind, value, number(builder, node, operand));
}

static void become(dnn_builder *builder, dnn_node *node, const char *kind, dnn_value *first,
                   dnn_value *second)
{
    dnn_onnx_set_kind(node, kind);
    node->attribute_count = node->input_count = 0;
    dnn_build_input(builder, node, first);
    dnn_build_input(builder, node, second);
}

static void spell_swish(dnn_builder *builder, dnn_node *node)
{
    dnn_value *x = node->inputs[0];
    become(builder, node, "Mul", x, dnn_onnx_step(builder, node, "Sigmoid", x, NULL));
}

static void spell_hard_swish(dnn_builder *builder, dnn_node *node)
{
    dnn_value *x = node->inputs[0];
    dnn_value *gate = dnn_onnx_step(builder, node, "HardSigmoid", x, NULL);
    dnn_build_float(builder, dnn_onnx_producer(gate), "alpha", 1.0F / 6);
    dnn_build_float(builder, dnn_onnx_producer(gate), "beta", 0.5F);
    become(builder, node, "Mul", x, gate);
}

static void spell_mish(dnn_builder *builder, dnn_node *node)
{
    dnn_value *x = node->inputs[0];
    dnn_value *softplus = dnn_onnx_step(builder, node, "Softplus", x, NULL);
    become(builder, node, "Mul", x, dnn_onnx_step(builder, node, "Tanh", softplus, NULL));
}

static void spell_gelu(dnn_builder *builder, dnn_node *node)
{
    dnn_value *x = node->inputs[0];
    dnn_value *curve;
    if (has_string(node, "approximate", "tanh")) {
        dnn_value *cubic =
            step_by(builder, node, "Mul", step_by(builder, node, "Pow", x, 3), DNN_GELU_CUBIC);
        dnn_value *sum = dnn_onnx_step(builder, node, "Add", x, cubic);
        curve = dnn_onnx_step(builder, node, "Tanh",
                              step_by(builder, node, "Mul", sum, DNN_GELU_SLOPE), NULL);
    } else {
        curve =
            dnn_onnx_step(builder, node, "Erf", step_by(builder, node, "Div", x, M_SQRT2), NULL);
    }
    dnn_value *twice =
        dnn_onnx_step(builder, node, "Mul", x, step_by(builder, node, "Add", curve, 1));
    become(builder, node, "Mul", twice, number(builder, node, 0.5));
}

/* The older form of ReduceMean, since a layer norm is spelled out only before opset 17. */
static dnn_value *normalized_mean(dnn_builder *builder, const dnn_node *norm, dnn_value *value)
{
    int64_t axes[DNN_MAX_RANK];
    int count = 0;
    for (int axis = dnn_node_axis(norm, -1); axis < norm->inputs[0]->shape.rank; axis++)
        axes[count++] = axis;
    dnn_value *mean = dnn_onnx_step(builder, norm, "ReduceMean", value, NULL);
    dnn_build_ints(builder, dnn_onnx_producer(mean), "axes", axes, count);
    return mean;
}

static void spell_layer_norm(dnn_builder *builder, dnn_node *node)
{
    dnn_value *x = node->inputs[0];
    dnn_value *scale = node->inputs[1];
    dnn_value *shift = dnn_node_input(node, 2);
    dnn_value *centred = dnn_onnx_step(builder, node, "Sub", x, normalized_mean(builder, node, x));
    dnn_value *variance = normalized_mean(builder, node, step_by(builder, node, "Pow", centred, 2));
    variance = step_by(builder, node, "Add", variance, dnn_node_float(node, "epsilon", 1e-5F));
    dnn_value *deviation = dnn_onnx_step(builder, node, "Sqrt", variance, NULL);
    dnn_value *unit = dnn_onnx_step(builder, node, "Div", centred, deviation);
    if (shift)
        become(builder, node, "Add", dnn_onnx_step(builder, node, "Mul", unit, scale), shift);
    else
        become(builder, node, "Mul", unit, scale);
}

/* The zero point then tells the result's type. */
static void add_zero_point(dnn_builder *builder, dnn_node *node)
{
    if (dnn_node_input(node, 2) || !dnn_node_attribute(node, "output_dtype"))
        return;
    const dnn_shape *shape = &node->inputs[1]->shape;
    const void *zeros = dnn_build_alloc(builder, (size_t)dnn_shape_count(shape), 1);
    dnn_onnx_set_input(builder, node, 2,
                       dnn_build_array(builder, dnn_build_name(builder, node->name, "zero_point"),
                                       node->outputs[0]->type, *shape, zeros));
}

static void pad_all_axes(dnn_builder *builder, dnn_node *node)
{
    dnn_int_list pads = {0}, axes = {0};
    if (dnn_node_input(node, 3) &&
        dnn_build_check(builder, dnn_node_int_list(node, 1, &pads, builder->error) &&
                                     dnn_node_int_list(node, 3, &axes, builder->error)) &&
        axes.count > 0) {
        int rank = node->inputs[0]->shape.rank;
        int64_t all[2 * DNN_MAX_RANK] = {0};
        for (int i = 0; i < axes.count; i++) {
            int64_t axis = (axes.items[i] + rank) % rank;
            all[axis] = pads.items[i];
            all[rank + axis] = pads.items[axes.count + i];
        }
        node->inputs[1] = integers(builder, node, "pads", all, 2 * rank);
    }
    if (node->input_count > 3)
        node->input_count = node->inputs[2] ? 3 : 2;
}

static void list_reduced_axes(dnn_builder *builder, dnn_node *node)
{
    dnn_int_list axes;
    if (dnn_build_check(builder, dnn_node_int_list(node, 1, &axes, builder->error)) &&
        axes.count > 0)
        dnn_build_ints(builder, node, "axes", axes.items, axes.count);
    node->input_count = 1;
}

static void resize_all_axes(dnn_builder *builder, dnn_node *node)
{
    const dnn_shape *result = &node->outputs[0]->shape;
    const dnn_value *sizes = dnn_node_input(node, 3);
    float scales[DNN_MAX_RANK];
    if (!dnn_node_attribute(node, "axes"))
        return;
    if (sizes && dnn_shape_count(&sizes->shape) != 0)
        node->inputs[3] = integers(builder, node, "sizes", result->dims, result->rank);
    else if (dnn_build_check(builder, dnn_node_resize_scales(node, scales, builder->error)))
        node->inputs[2] = dnn_build_array(builder, dnn_build_name(builder, node->name, "scales"),
                                          DNN_FLOAT32, (dnn_shape){1, {result->rank}}, scales);
    node->inputs[1] = NULL; /* no supported rule reads the region of interest */
}

/* OpenCV has no default for it. */
static void state_mode(dnn_builder *builder, dnn_node *node)
{
    dnn_build_string(builder, node, "mode", dnn_node_string(node, "mode", "nearest"));
}

static void name_older_mode(dnn_builder *builder, dnn_node *node)
{
    if (has_string(node, "mode", "linear") || has_string(node, "mode", "cubic"))
        dnn_build_string(builder, node, "mode",
                         has_string(node, "mode", "linear") ? "bilinear" : "bicubic");
}

/* OpenCV takes the pads of an unpooling in another form. */
static void drop_zero_pads(dnn_builder *builder, dnn_node *node)
{
    (void)builder;
    const dnn_attribute *pads = dnn_node_attribute(node, "pads");
    for (size_t i = 0; pads && i < pads->count; i++) {
        if (pads->ints[i] != 0)
            return;
    }
    dnn_node_drop_attribute(node, "pads");
}

/* Without sizes, the older Split makes only equal parts. */
static void list_sizes(dnn_builder *builder, dnn_node *node)
{
    int axis = dnn_node_axis(node, 0);
    int64_t size = node->inputs[0]->shape.dims[axis];
    if (dnn_node_input(node, 1) || size == DNN_OPEN || size % node->output_count == 0)
        return;
    int64_t *sizes = dnn_build_alloc(builder, node->output_count, sizeof *sizes);
    for (int i = 0; sizes && i < node->output_count; i++)
        sizes[i] = node->outputs[i]->shape.dims[axis];
    dnn_onnx_set_input(builder, node, 1,
                       integers(builder, node, "sizes", sizes, node->output_count));
}

enum { EVERY_OPSET = DNN_ONNX_LAST_OPSET + 1 };

/* What each opset after 13 brought, newest first. Before it, a node that has the obstacle cannot
 * be written; any other is respelled, and loses the attributes. */
typedef struct change {
    int opset;
    const char *kinds;
    obstacle_test *obstacle;
    respelling *respell;
    const char *attributes;
} change;

static const change CHANGES[] = {
    {EVERY_OPSET, "LSTM", .respell = dnn_onnx_store_cell_clip},
    {EVERY_OPSET, "MaxUnpool", .respell = drop_zero_pads},
    {EVERY_OPSET, "Resize", .respell = state_mode},
    {EVERY_OPSET, "Swish", .respell = spell_swish},
    {21, "DequantizeLinear QuantizeLinear", .obstacle = wide_levels, .respell = add_zero_point,
     .attributes = "block_size output_dtype"},
    {20, "Gelu", .respell = spell_gelu},
    {20, "GridSample", .respell = name_older_mode},
    {20, "ReduceMax ReduceMin", .obstacle = booleans},
    {19, "AveragePool", .obstacle = dilations, .attributes = "dilations"},
    {19, "Cast QuantizeLinear", .attributes = "saturate"},
    {19, "Pad", .obstacle = wrapping},
    {19, "Resize", .obstacle = symmetric_pixels},
    {18, "BitwiseAnd BitwiseNot BitwiseOr BitwiseXor", .obstacle = the_operator},
    {18, "Mish", .respell = spell_mish},
    {18, "Pad", .obstacle = computed_pads, .respell = pad_all_axes},
    {18,
     "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
     "ReduceSumSquare",
     .obstacle = no_axes, .respell = list_reduced_axes, .attributes = "noop_with_empty_axes"},
    {18, "Resize", .obstacle = newer_resizing, .respell = resize_all_axes,
     .attributes = "antialias axes keep_aspect_ratio_policy"},
    {18, "ScatterElements ScatterND", .obstacle = extreme_reduction},
    {18, "Split", .respell = list_sizes, .attributes = "num_outputs"},
    {17, "LayerNormalization", .obstacle = statistics, .respell = spell_layer_norm},
    {16, "GridSample", .obstacle = the_operator},
    {16, "ScatterElements ScatterND", .obstacle = any_reduction, .attributes = "reduction"},
    {15, "Shape", .obstacle = part_of_shape, .attributes = "end start"},
    {14, "Add Div Mul Sub", .obstacle = narrow_integers},
    {14, "BatchNormalization", .obstacle = training, .attributes = "training_mode"},
    {14, "GRU LSTM RNN", .obstacle = batch_first, .attributes = "layout"},
    {14, "HardSwish", .respell = spell_hard_swish},
    {14, "Relu", .obstacle = any_integers},
    {14, "Reshape", .obstacle = empty_result, .attributes = "allowzero"},
    {14, "Trilu", .obstacle = the_operator},
};

static bool applies(const change *entry, const dnn_node *node, int opset)
{
    return opset < entry->opset && dnn_text_lists(entry->kinds, node->kind);
}

/* The least opset from `opset` on that can hold the graph, and a node that makes it higher. */
typedef struct requirement {
    int opset;
    const dnn_node *node;
    const char *obstacle;
} requirement;

static requirement find_requirement(const dnn_graph *graph, int opset)
{
    requirement found = {.opset = opset};
    for (int i = 0; i < graph->node_count; i++) {
        const dnn_node *node = graph->nodes[i];
        for (const change *entry = CHANGES; entry < CHANGES + DNN_COUNT(CHANGES); entry++) {
            const char *obstacle =
                entry->obstacle && applies(entry, node, found.opset) ? entry->obstacle(node) : NULL;
            if (obstacle)
                found = (requirement){entry->opset, node, obstacle};
        }
    }
    return found;
}

int dnn_onnx_default_opset(const dnn_graph *graph)
{
    enum { USUAL_OPSET = 19, GELU_OPSET = 20 };
    int opset = USUAL_OPSET;
    /* Folding does not recognise GELU's tanh form once it is spelled out. */
    for (int i = 0; i < graph->node_count; i++) {
        if (dnn_is_unary(graph->nodes[i], DNN_UNARY_GELU))
            opset = GELU_OPSET;
    }
    if (dnn_onnx_has_int4_weights(graph))
        opset = DNN_ONNX_INT4_OPSET;
    return find_requirement(graph, opset).opset;
}

static void apply(dnn_builder *builder, const change *entry, dnn_node *node)
{
    if (entry->respell)
        entry->respell(builder, node);
    for (int i = node->attribute_count - 1; entry->attributes && i >= 0; i--) {
        if (dnn_text_lists(entry->attributes, node->attributes[i].name))
            dnn_node_drop_attribute(node, node->attributes[i].name);
    }
}

bool dnn_onnx_downgrade(dnn_graph *graph, int opset, dnn_error *error)
{
    requirement least = find_requirement(graph, opset);
    if (least.node) {
        dnn_error_set_as(error, DNN_ERROR_OPTIONS, "%s needs `opset` %d or more", least.obstacle,
                         least.opset);
        return dnn_node_failed(least.node, error);
    }
    dnn_builder builder = {.graph = graph, .error = error};
    int count = graph->node_count;
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < DNN_COUNT(CHANGES) && !builder.failed; j++) {
            if (applies(&CHANGES[j], graph->nodes[i], opset))
                apply(&builder, &CHANGES[j], graph->nodes[i]);
        }
    }
    return !builder.failed && dnn_graph_tidy(graph, error);
}
