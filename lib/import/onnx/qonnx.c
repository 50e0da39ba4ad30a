/* QONNX's quantizers, as Brevitas and FINN write them. They give floats that lie on a grid. */
#include <math.h>
#include <string.h>

#include "import/onnx/spell.h"

enum { INPUT, SCALE, ZERO_POINT, WIDTH, INPUTS };
enum { MAX_WIDTH = 64, MAX_INTEGER_WIDTH = 16 };

typedef struct rounding {
    const char *mode;
    const char *kind;
    bool is_symmetric; /* it rounds the magnitude */
    float offset;      /* added first */
} rounding;

static const rounding ROUNDINGS[] = {
    {.mode = "ROUND", .kind = "Round"},
    {.mode = "HALF_EVEN", .kind = "Round"},
    {.mode = "CEIL", .kind = "Ceil"},
    {.mode = "FLOOR", .kind = "Floor"},
    {.mode = "UP", .kind = "Ceil", .is_symmetric = true},
    {.mode = "DOWN", .kind = "Floor", .is_symmetric = true},
    {.mode = "HALF_UP", .kind = "Floor", .is_symmetric = true, .offset = 0.5F},
    {.mode = "HALF_DOWN", .kind = "Ceil", .is_symmetric = true, .offset = -0.5F},
};

typedef struct grid {
    const rounding *rounding;
    float width, low, high;
    bool is_signed;
} grid;

static const rounding *rounding_named(const char *mode)
{
    char capitals[16] = "";
    for (size_t i = 0; mode[i] && i + 1 < sizeof capitals; i++)
        capitals[i] = (char)(mode[i] >= 'a' && mode[i] <= 'z' ? mode[i] - 'a' + 'A' : mode[i]);
    for (int i = 0; i < DNN_COUNT(ROUNDINGS); i++) {
        if (strcmp(ROUNDINGS[i].mode, capitals) == 0)
            return &ROUNDINGS[i];
    }
    return NULL;
}

static bool read_grid(const dnn_node *node, grid *result)
{
    result->rounding = rounding_named(dnn_node_string(node, "rounding_mode", "ROUND"));
    result->is_signed = dnn_node_int(node, "signed", 1) != 0;
    if (!result->rounding || !dnn_onnx_read_number(node->inputs[WIDTH], &result->width) ||
        !(result->width >= 1 && result->width <= MAX_WIDTH) ||
        result->width != floorf(result->width))
        return false;
    float unused = dnn_node_int(node, "narrow", 0) ? 1 : 0;
    float count = ldexpf(1, (int)result->width);
    result->low = result->is_signed ? unused - count / 2 : 0;
    result->high = result->is_signed ? count / 2 - 1 : count - 1 - unused;
    return true;
}

/* -1 below zero, and otherwise 1. */
static dnn_value *polarity(dnn_builder *builder, const dnn_node *node, dnn_value *input)
{
    dnn_value *sign = dnn_onnx_step(builder, node, "Sign", input, NULL);
    sign = dnn_onnx_step_by(builder, node, "Add", sign, 0.5F);
    return dnn_onnx_step(builder, node, "Sign", sign, NULL);
}

static dnn_value *levels_in_floats(dnn_builder *builder, const dnn_node *node, const grid *form)
{
    dnn_value *steps =
        dnn_onnx_step(builder, node, "Div", node->inputs[INPUT], node->inputs[SCALE]);
    steps = dnn_onnx_step(builder, node, "Add", steps, node->inputs[ZERO_POINT]);
    if (form->width == 1 && form->is_signed)
        return polarity(builder, node, steps);
    steps = dnn_onnx_clip(builder, node, steps, form->low, form->high);
    if (!form->rounding->is_symmetric)
        return dnn_onnx_step(builder, node, form->rounding->kind, steps, NULL);
    dnn_value *size = dnn_onnx_step(builder, node, "Abs", steps, NULL);
    size = dnn_onnx_step_by(builder, node, "Add", size, form->rounding->offset);
    size = dnn_onnx_step(builder, node, form->rounding->kind, size, NULL);
    return dnn_onnx_step(builder, node, "Mul", dnn_onnx_step(builder, node, "Sign", steps, NULL),
                         size);
}

/* The one axis of a constant input along which its scales vary; -1 if there is no such axis. */
static int scale_axis(const dnn_value *input, const dnn_value *scale)
{
    if (!input->constant || !scale->constant || scale->shape.rank > input->shape.rank)
        return -1;
    for (int i = 0; i < scale->shape.rank; i++) {
        int axis = input->shape.rank - scale->shape.rank + i;
        int64_t count = (int64_t)scale->constant->count;
        if (scale->shape.dims[i] == count && input->shape.dims[axis] == count)
            return axis;
    }
    return -1;
}

static dnn_value *reshaped_constant(dnn_builder *builder, const dnn_value *value, dnn_shape shape)
{
    return dnn_build_constant(builder, value->name, shape, value->constant);
}

/* As QuantizeLinear and DequantizeLinear; NULL if those cannot say it. QONNX rounds after adding
 * the zero point, and they round before, which is the same only for an even one. */
static dnn_value *through_integers(dnn_builder *builder, const dnn_node *node, const grid *form)
{
    dnn_value *input = node->inputs[INPUT];
    dnn_type narrow = form->is_signed ? DNN_INT8 : DNN_UINT8;
    dnn_type wide = form->is_signed ? DNN_INT16 : DNN_UINT16;
    dnn_type type = form->width <= 8 ? narrow : wide;
    float scale = 0;
    float zero;
    if (form->width > MAX_INTEGER_WIDTH || !dnn_onnx_read_number(node->inputs[ZERO_POINT], &zero))
        return NULL;
    bool has_one_scale = dnn_onnx_read_number(node->inputs[SCALE], &scale) && scale > 0;
    int axis = scale_axis(input, node->inputs[SCALE]);
    if (input->constant && zero == 0 && (has_one_scale || axis >= 0)) {
        dnn_shape list = {!has_one_scale, {(int64_t)node->inputs[SCALE]->constant->count}};
        dnn_value *scales = reshaped_constant(builder, node->inputs[SCALE], list);
        dnn_value *levels =
            dnn_onnx_cast(builder, node, levels_in_floats(builder, node, form), type);
        dnn_value *real = dnn_onnx_step(builder, node, "DequantizeLinear", levels, scales);
        if (!has_one_scale)
            dnn_build_int(builder, dnn_onnx_producer(real), "axis", axis);
        return real;
    }
    if (!has_one_scale || strcmp(form->rounding->kind, "Round") != 0 ||
        (form->width == 1 && form->is_signed) || fmodf(zero, 2) != 0 || zero < form->low ||
        zero > form->high)
        return NULL;
    uint64_t element[1] = {0};
    dnn_element_set_real(type, element, 0, zero);
    dnn_value *inputs[] = {
        input,
        dnn_onnx_number(builder, node, scale),
        dnn_build_array(builder, node->inputs[ZERO_POINT]->name, type, (dnn_shape){0}, element),
    };
    if (builder->failed)
        return NULL;
    const dnn_node quantize = {.name = node->name, .inputs = inputs, .input_count = 3};
    dnn_value *levels = dnn_onnx_limit_levels(builder, &quantize, type, form->low, form->high);
    return dnn_onnx_convert(builder, node, "DequantizeLinear", levels, inputs[1], inputs[2]);
}

static void spell_quant(dnn_builder *builder, dnn_node *node)
{
    grid form;
    if (!read_grid(node, &form))
        return;
    dnn_value *result = through_integers(builder, node, &form);
    if (!result) {
        result = levels_in_floats(builder, node, &form);
        result = dnn_onnx_step(builder, node, "Sub", result, node->inputs[ZERO_POINT]);
        result = dnn_onnx_step(builder, node, "Mul", result, node->inputs[SCALE]);
    }
    dnn_onnx_become(builder, node, result);
}

static void spell_bipolar(dnn_builder *builder, dnn_node *node)
{
    dnn_value *signs = polarity(builder, node, node->inputs[INPUT]);
    dnn_onnx_become(builder, node, dnn_onnx_step(builder, node, "Mul", signs, node->inputs[SCALE]));
}

const dnn_spelling dnn_qonnx_spellings[] = {
    {"finn.custom_op.general/Quant onnx.brevitas/Quant qonnx.custom_op.general/IntQuant "
     "qonnx.custom_op.general/Quant",
     INPUTS, INPUTS, 1, spell_quant},
    {"finn.custom_op.general/BipolarQuant onnx.brevitas/BipolarQuant "
     "qonnx.custom_op.general/BipolarQuant",
     2, 2, 1, spell_bipolar},
    {0},
};
