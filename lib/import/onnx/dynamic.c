/* Dynamic quantization, whose formats follow from each pass's data. The levels are rounded as the
 * operators define, but they are held, multiplied and summed as floats. */
#include "import/compose.h"
#include "import/onnx/spell.h"

/* Marks the casts to integers that are made here. Whoever wants floats takes what they read. */
static const char INTEGER_CAST[] = "Cast";

static dnn_value *as_integers(dnn_builder *builder, const dnn_node *owner, dnn_value *whole,
                              dnn_type type)
{
    dnn_value *integers = dnn_onnx_cast(builder, owner, whole, type);
    if (integers)
        dnn_onnx_set_kind(integers->producer, INTEGER_CAST);
    return integers;
}

static bool is_held_as_floats(const dnn_value *value)
{
    return value->producer && value->producer->kind == INTEGER_CAST;
}

static dnn_value *as_floats(dnn_builder *builder, const dnn_node *owner, dnn_value *integers)
{
    return is_held_as_floats(integers) ? integers->producer->inputs[0]
                                       : dnn_onnx_cast(builder, owner, integers, DNN_FLOAT32);
}

static void spell_cast(dnn_builder *builder, dnn_node *node)
{
    if (dnn_node_int(node, "to", 0) == DNN_FLOAT32 && is_held_as_floats(node->inputs[0]))
        dnn_onnx_become(builder, node,
                        dnn_onnx_step(builder, node, "Identity",
                                      as_floats(builder, node, node->inputs[0]), NULL));
}

typedef struct measured {
    dnn_value *levels, *scale, *zero_point;
} measured;

/* The least or the greatest of the elements and 0. */
static dnn_value *extreme(dnn_builder *builder, const dnn_node *owner, dnn_value *input,
                          bool is_greatest)
{
    dnn_value *found =
        dnn_onnx_step(builder, owner, is_greatest ? "ReduceMax" : "ReduceMin", input, NULL);
    dnn_build_int(builder, dnn_onnx_producer(found), "keepdims", 0);
    return dnn_onnx_step_by(builder, owner, is_greatest ? "Max" : "Min", found, 0);
}

static measured measure(dnn_builder *builder, const dnn_node *owner, dnn_value *input)
{
    dnn_value *least = extreme(builder, owner, input, false);
    dnn_value *range =
        dnn_onnx_step(builder, owner, "Sub", extreme(builder, owner, input, true), least);
    dnn_value *step = dnn_onnx_step_by(builder, owner, "Div", range, UINT8_MAX);
    /* An input of zeros gets the scale 1. */
    dnn_value *is_flat = dnn_onnx_step(builder, owner, "Sub", dnn_onnx_number(builder, owner, 1),
                                       dnn_onnx_step(builder, owner, "Sign", step, NULL));
    measured result = {.scale = dnn_onnx_step(builder, owner, "Add", step, is_flat)};

    dnn_value *zero = dnn_onnx_step(builder, owner, "Neg", least, NULL);
    zero = dnn_onnx_step(builder, owner, "Div", zero, result.scale);
    zero = dnn_onnx_clip(builder, owner, zero, 0, UINT8_MAX);
    result.zero_point = dnn_onnx_step(builder, owner, "Round", zero, NULL);

    dnn_value *levels = dnn_onnx_step(builder, owner, "Div", input, result.scale);
    levels = dnn_onnx_step(builder, owner, "Round", levels, NULL);
    levels = dnn_onnx_step(builder, owner, "Add", levels, result.zero_point);
    result.levels = dnn_onnx_clip(builder, owner, levels, 0, UINT8_MAX);
    return result;
}

static void spell_quantize(dnn_builder *builder, dnn_node *node)
{
    measured found = measure(builder, node, node->inputs[0]);
    dnn_onnx_replace_output(node, 0, as_integers(builder, node, found.levels, DNN_UINT8));
    dnn_onnx_replace_output(node, 1, dnn_onnx_step(builder, node, "Identity", found.scale, NULL));
    dnn_onnx_replace_output(node, 2, as_integers(builder, node, found.zero_point, DNN_UINT8));
}

static void spell_dequantize(dnn_builder *builder, dnn_node *node)
{
    dnn_value *zero_point = dnn_node_input(node, 2);
    if (!zero_point || !is_held_as_floats(zero_point))
        return;
    dnn_value *centred =
        dnn_onnx_step(builder, node, "Sub", as_floats(builder, node, node->inputs[0]),
                      as_floats(builder, node, zero_point));
    dnn_onnx_become(builder, node, dnn_onnx_step(builder, node, "Mul", centred, node->inputs[1]));
}

/* Levels less their zero points, of which a list lies along the last axis or along the first. */
static dnn_value *centre(dnn_builder *builder, const dnn_node *owner, dnn_value *levels,
                         dnn_value *zero_points, bool is_along_first)
{
    bool is_plain = !zero_points || (zero_points->constant && zero_points->shape.rank <= 1);
    if (levels->constant && is_plain) { /* so that the weights stay integers in a written model */
        dnn_value *ones = dnn_compose_filled(builder, dnn_build_name(builder, owner->name, "unit"),
                                             zero_points ? zero_points->shape : (dnn_shape){0}, 1);
        dnn_value *centred =
            dnn_onnx_convert(builder, owner, "DequantizeLinear", levels, ones, zero_points);
        dnn_build_int(builder, dnn_onnx_producer(centred), "axis", is_along_first ? 0 : -1);
        return centred;
    }
    dnn_value *floats = as_floats(builder, owner, levels);
    if (!zero_points)
        return floats;
    if (is_along_first)
        floats = dnn_onnx_step(builder, owner, "Transpose", floats, NULL);
    floats = dnn_onnx_step(builder, owner, "Sub", floats, as_floats(builder, owner, zero_points));
    return is_along_first ? dnn_onnx_step(builder, owner, "Transpose", floats, NULL) : floats;
}

/* A list of zero points for the left side has one for each row. */
static dnn_value *centre_left(dnn_builder *builder, const dnn_node *owner, dnn_value *levels,
                              dnn_value *zero_points)
{
    if (zero_points && zero_points->shape.rank == 1 && zero_points->shape.dims[0] != 1) {
        const char *name = dnn_build_name(builder, owner->name, "column");
        zero_points = dnn_onnx_step(builder, owner, "Reshape", zero_points,
                                    dnn_build_int64s(builder, name, (int64_t[]){-1, 1}, 2));
    }
    return centre(builder, owner, levels, zero_points, false);
}

static void spell_integer_product(dnn_builder *builder, dnn_node *node)
{
    bool is_conv = dnn_node_is(node, "ConvInteger");
    dnn_value *left = centre_left(builder, node, node->inputs[0], dnn_node_input(node, 2));
    dnn_value *right = centre(builder, node, node->inputs[1], dnn_node_input(node, 3), is_conv);
    dnn_value *sums = dnn_onnx_step(builder, node, is_conv ? "Conv" : "MatMul", left, right);
    for (int i = 0; i < node->attribute_count; i++)
        dnn_build_attribute(builder, dnn_onnx_producer(sums), node->attributes[i]);
    if (is_conv) /* its fastest kernels do not keep whole numbers whole */
        sums = dnn_onnx_step(builder, node, "Round", sums, NULL);
    dnn_onnx_become(builder, node, as_integers(builder, node, sums, DNN_INT32));
}

static void finish_scaled(dnn_builder *builder, dnn_node *node, dnn_value *sums,
                          dnn_value *left_scale, dnn_value *right_scale, dnn_value *bias)
{
    dnn_value *unit = dnn_onnx_step(builder, node, "Mul", left_scale, right_scale);
    dnn_value *result = dnn_onnx_step(builder, node, "Mul", sums, unit);
    if (bias)
        result = dnn_onnx_step(builder, node, "Add", result, bias);
    dnn_onnx_become(builder, node, result);
}

static void spell_measured_product(dnn_builder *builder, dnn_node *node)
{
    enum { LEFT, RIGHT, SCALE, ZERO_POINT, BIAS };
    measured found = measure(builder, node, node->inputs[LEFT]);
    dnn_value *left = dnn_onnx_step(builder, node, "Sub", found.levels, found.zero_point);
    dnn_value *right =
        centre(builder, node, node->inputs[RIGHT], dnn_node_input(node, ZERO_POINT), false);
    finish_scaled(builder, node, dnn_onnx_step(builder, node, "MatMul", left, right), found.scale,
                  node->inputs[SCALE], dnn_node_input(node, BIAS));
}

static void spell_scaled_product(dnn_builder *builder, dnn_node *node)
{
    enum { LEFT, RIGHT, LEFT_SCALE, RIGHT_SCALE, LEFT_ZERO, RIGHT_ZERO, BIAS };
    dnn_value *left =
        centre_left(builder, node, node->inputs[LEFT], dnn_node_input(node, LEFT_ZERO));
    dnn_value *right =
        centre(builder, node, node->inputs[RIGHT], dnn_node_input(node, RIGHT_ZERO), false);
    finish_scaled(builder, node, dnn_onnx_step(builder, node, "MatMul", left, right),
                  node->inputs[LEFT_SCALE], node->inputs[RIGHT_SCALE], dnn_node_input(node, BIAS));
}

const dnn_spelling dnn_dynamic_spellings[] = {
    {"Cast", 1, 1, 1, spell_cast},
    {"ConvInteger MatMulInteger", 2, 4, 1, spell_integer_product},
    {"DequantizeLinear", 2, 3, 1, spell_dequantize},
    {"DynamicQuantizeLinear", 1, 1, 3, spell_quantize},
    {"com.microsoft/DynamicQuantizeMatMul", 3, 5, 1, spell_measured_product},
    {"com.microsoft/MatMulIntegerToFloat", 4, 7, 1, spell_scaled_product},
    {0},
};
