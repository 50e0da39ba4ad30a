/* Comparisons, choices, and the arithmetic that ONNX spells with them. */
#include <math.h>

#include "import/nhwc/nhwc.h"

static dnn_value *step(dnn_nhwc_layer *layer, const char *kind, dnn_value *a, dnn_value *b)
{
    return dnn_build_simple(layer->builder, kind, dnn_nhwc_part(layer, kind), a, b);
}

static dnn_value *choose(dnn_nhwc_layer *layer, dnn_value *condition, dnn_value *if_true,
                         dnn_value *if_false)
{
    dnn_node *node =
        dnn_build_node(layer->builder, "Where", dnn_nhwc_part(layer, "choice"), condition);
    dnn_build_input(layer->builder, node, if_true);
    dnn_build_input(layer->builder, node, if_false);
    return dnn_build_finish(layer->builder, node);
}

static dnn_value *number(dnn_nhwc_layer *layer, double real)
{
    return dnn_nhwc_number(layer, layer->inputs[0].value, real);
}

/* Aligns the inputs, and says whether a result of them all is planar. */
static bool align(dnn_nhwc_layer *layer)
{
    dnn_nhwc_align(layer->builder, layer->inputs, layer->input_count);
    bool is_planar = false;
    for (int i = 0; i < layer->input_count; i++)
        is_planar = is_planar || layer->inputs[i].is_planar;
    return is_planar;
}

dnn_nhwc dnn_nhwc_not_equal(dnn_nhwc_layer *layer)
{
    bool is_planar = align(layer);
    dnn_value *equal = step(layer, "Equal", layer->inputs[0].value, layer->inputs[1].value);
    return (dnn_nhwc){dnn_build_simple(layer->builder, "Not", layer->name, equal, NULL), is_planar};
}

dnn_nhwc dnn_nhwc_is_finite(dnn_nhwc_layer *layer)
{
    dnn_value *magnitude = step(layer, "Abs", layer->inputs[0].value, NULL);
    return (dnn_nhwc){step(layer, "Less", magnitude, number(layer, INFINITY)),
                      layer->inputs[0].is_planar};
}

dnn_nhwc dnn_nhwc_select(dnn_nhwc_layer *layer)
{
    bool is_planar = align(layer);
    const dnn_nhwc *inputs = layer->inputs;
    return (dnn_nhwc){choose(layer, inputs[0].value, inputs[1].value, inputs[2].value), is_planar};
}

/* In the first Select, a list of conditions goes with the leading axis. */
dnn_nhwc dnn_nhwc_select_rows(dnn_nhwc_layer *layer)
{
    dnn_int_list added = {dnn_nhwc_shape(layer->inputs[1]).rank - 1, {1, 2, 3, 4, 5, 6, 7}};
    if (dnn_nhwc_shape(layer->inputs[0]).rank == 1 && added.count > 0)
        layer->inputs[0].value =
            dnn_nhwc_with_list(layer->builder, "Unsqueeze", dnn_nhwc_part(layer, "rows"),
                               layer->inputs[0].value, &added);
    return dnn_nhwc_select(layer);
}

/* Any and All, as the largest and the smallest of integers. */
dnn_nhwc dnn_nhwc_reduce_bools(dnn_nhwc_layer *layer)
{
    dnn_builder *builder = layer->builder;
    layer->inputs[0].value =
        dnn_nhwc_cast(builder, dnn_nhwc_part(layer, "integers"), layer->inputs[0].value, DNN_INT32);
    dnn_nhwc result = dnn_nhwc_reduce(layer);
    result.value = dnn_nhwc_cast(builder, dnn_nhwc_part(layer, "bools"), result.value, DNN_BOOL);
    return result;
}

dnn_nhwc dnn_nhwc_floor_divide(dnn_nhwc_layer *layer)
{
    bool is_planar = align(layer);
    dnn_value *a = layer->inputs[0].value;
    dnn_value *b = layer->inputs[1].value;
    if (a && dnn_type_is_float(a->type))
        return (dnn_nhwc){step(layer, "Floor", step(layer, "Div", a, b), NULL), is_planar};
    dnn_value *multiple = step(layer, "Sub", a, step(layer, "Mod", a, b));
    return (dnn_nhwc){step(layer, "Div", multiple, b), is_planar};
}

dnn_nhwc dnn_nhwc_truncated_rest(dnn_nhwc_layer *layer)
{
    bool is_planar = align(layer);
    dnn_node *node = dnn_build_node(layer->builder, "Mod", layer->name, layer->inputs[0].value);
    dnn_build_input(layer->builder, node, layer->inputs[1].value);
    dnn_build_int(layer->builder, node, "fmod", 1);
    return (dnn_nhwc){dnn_build_finish(layer->builder, node), is_planar};
}

/* ONNX has it for integers only. */
dnn_nhwc dnn_nhwc_floored_rest(dnn_nhwc_layer *layer)
{
    if (!dnn_type_is_float(layer->inputs[0].value->type))
        return dnn_nhwc_combine(layer);
    dnn_nhwc rest = dnn_nhwc_truncated_rest(layer);
    dnn_value *divisor = layer->inputs[1].value;
    dnn_value *relative = step(layer, "Mul", rest.value, step(layer, "Sign", divisor, NULL));
    dnn_value *signs_differ = step(layer, "Less", relative, number(layer, 0));
    dnn_value *moved = step(layer, "Add", rest.value, divisor);
    return (dnn_nhwc){choose(layer, signs_differ, moved, rest.value), rest.is_planar};
}

/* True for -0 too, whose reciprocal is negative. */
static dnn_value *has_minus_sign(dnn_nhwc_layer *layer, dnn_value *x)
{
    dnn_value *same_sign = step(layer, "Add", x, step(layer, "Reciprocal", x, NULL));
    return step(layer, "Less", same_sign, number(layer, 0));
}

/* Two zeros or two infinities have no quotient, but their signs have a product. */
dnn_nhwc dnn_nhwc_atan2(dnn_nhwc_layer *layer)
{
    bool is_planar = align(layer);
    dnn_value *y = layer->inputs[0].value;
    dnn_value *x = layer->inputs[1].value;
    dnn_value *height = step(layer, "Abs", y, NULL);
    dnn_value *is_diagonal = step(layer, "Equal", height, step(layer, "Abs", x, NULL));
    dnn_value *y_sign = step(layer, "Sign", y, NULL);
    dnn_value *signs = step(layer, "Mul", y_sign, step(layer, "Sign", x, NULL));
    dnn_value *slope = choose(layer, is_diagonal, signs, step(layer, "Div", y, x));
    dnn_value *angle = step(layer, "Atan", slope, NULL);
    dnn_value *pi = number(layer, M_PI);
    dnn_value *minus_pi = number(layer, -M_PI);
    dnn_value *half_turn = choose(layer, has_minus_sign(layer, y), minus_pi, pi);
    dnn_value *turned = step(layer, "Add", angle, half_turn);
    return (dnn_nhwc){choose(layer, has_minus_sign(layer, x), turned, angle), is_planar};
}
