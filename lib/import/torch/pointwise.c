/* Modules that keep their input's shape. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "import/torch/torch.h"

static double required(dnn_torch_module *module, const char *name)
{
    return dnn_torch_real(module, name, DNN_TORCH_REQUIRED);
}

static dnn_value *with_number(dnn_torch_module *module, const char *kind, dnn_value *value,
                              double number)
{
    return dnn_compose_number(module->builder, kind, module->name, value, number);
}

static dnn_value *apply(dnn_torch_module *module, const char *kind, dnn_value *first,
                        dnn_value *second)
{
    return dnn_build_simple(module->builder, kind, module->name, first, second);
}

static dnn_value *read_function(dnn_torch_module *module)
{
    return apply(module, module->kind, module->input, NULL);
}

/* Threshold's default of 1e-6 is how ReLU was first spelled. */
static dnn_value *read_threshold(dnn_torch_module *module)
{
    double threshold = required(module, "threshold");
    double below = required(module, "val");
    if (below == 0 && threshold >= 0 && threshold <= 1e-6)
        return apply(module, "Relu", module->input, NULL);
    if (threshold != below)
        dnn_build_fail(module->builder, "a jump from %g to %g is not supported", below, threshold);
    return dnn_compose_clip(module->builder, module->name, module->input, below, INFINITY);
}

static dnn_value *read_hard_tanh(dnn_torch_module *module)
{
    return dnn_compose_clip(module->builder, module->name, module->input,
                            dnn_torch_real(module, "min_val", -1),
                            dnn_torch_real(module, "max_val", 1));
}

static dnn_value *read_clipped_relu(dnn_torch_module *module)
{
    return dnn_compose_clip(module->builder, module->name, module->input, 0,
                            dnn_torch_real(module, "ceiling", 6));
}

static dnn_value *read_leaky_relu(dnn_torch_module *module)
{
    double slope = module->kind ? (required(module, "lower") + required(module, "upper")) / 2
                                : required(module, "negval");
    return dnn_compose_with_alpha(module->builder, "LeakyRelu", module->name, module->input, slope);
}

static dnn_value *read_elu(dnn_torch_module *module)
{
    return dnn_compose_with_alpha(module->builder, "Elu", module->name, module->input,
                                  dnn_torch_real(module, "alpha", 1));
}

/* The axis of the planes: an odd rank is a lone sample, an even one a batch. */
static int plane_axis(const dnn_torch_module *module)
{
    return module->input->shape.rank % 2 == 0;
}

static dnn_value *read_prelu(dnn_torch_module *module)
{
    int64_t count = dnn_torch_shape_of(module->fields, "weight").dims[0];
    dnn_shape shape = {module->input->shape.rank - plane_axis(module), {count}};
    for (int axis = 1; axis < shape.rank; axis++)
        shape.dims[axis] = 1;
    return apply(module, "PRelu", module->input, dnn_torch_weights(module, "weight", shape));
}

static dnn_value *read_softmax(dnn_torch_module *module)
{
    const dnn_shape *shape = &module->input->shape;
    /* cudnn's plain classes take a whole sample, where nn's take the planes of each pixel. */
    if (dnn_text_lists("cudnn.SoftMax cudnn.LogSoftMax", module->fields->class_name) &&
        dnn_shape_product(shape, plane_axis(module) + 1, shape->rank) != 1)
        dnn_build_fail(module->builder, "an input of %s is not supported",
                       dnn_shape_format(shape).text);
    return dnn_compose_with_axis(module->builder, module->kind, module->name, module->input,
                                 plane_axis(module));
}

static dnn_value *read_soft_plus(dnn_torch_module *module)
{
    double beta = dnn_torch_real(module, "beta", 1);
    dnn_value *value =
        apply(module, "Softplus", with_number(module, "Mul", module->input, beta), NULL);
    return with_number(module, "Mul", value, 1 / beta);
}

static dnn_value *read_soft_sign(dnn_torch_module *module)
{
    dnn_value *size = with_number(module, "Add", apply(module, "Abs", module->input, NULL), 1);
    return apply(module, "Div", module->input, size);
}

static dnn_value *read_square(dnn_torch_module *module)
{
    return apply(module, "Mul", module->input, module->input);
}

static dnn_value *read_power(dnn_torch_module *module)
{
    return with_number(module, "Pow", module->input, required(module, "pow"));
}

static dnn_value *read_constant(dnn_torch_module *module)
{
    if (dnn_lua_field(module->fields, "constant_scalar").kind != DNN_LUA_TENSOR)
        return with_number(module, module->kind, module->input,
                           required(module, "constant_scalar"));
    dnn_shape shape = dnn_torch_shape_of(module->fields, "constant_scalar");
    return apply(module, module->kind, module->input,
                 dnn_torch_weights(module, "constant_scalar", shape));
}

/* Unless it has the input's rank, the operand lists the elements of one sample. */
static dnn_value *read_learned(dnn_torch_module *module)
{
    const char *name = strcmp(module->kind, "Mul") == 0 ? "weight" : "bias";
    const dnn_shape *input = &module->input->shape;
    dnn_shape shape = dnn_torch_shape_of(module->fields, name);
    if (shape.rank < input->rank - 1 && dnn_shape_count(&shape) > 1) {
        shape = *input;
        shape.dims[0] = 1;
    }
    return apply(module, module->kind, module->input, dnn_torch_weights(module, name, shape));
}

/* Only Dropout's second version scales while training; the others scale now. */
static dnn_value *read_dropout(dnn_torch_module *module)
{
    if (dnn_torch_int(module, "stochastic_inference", 0))
        dnn_build_fail(module->builder, "stochastic_inference is not supported");
    if (!module->kind && dnn_torch_int(module, "v2", 0))
        return module->input;
    return with_number(module, "Mul", module->input, 1 - required(module, "p"));
}

static dnn_value *read_normalize(dnn_torch_module *module)
{
    dnn_builder *builder = module->builder;
    double power = required(module, "p");
    bool is_max = isinf(power);
    dnn_value *norm = apply(module, "Abs", module->input, NULL);
    norm = with_number(module, "Pow", norm, is_max ? 1 : power);
    norm = dnn_compose_along(builder, is_max ? "ReduceMax" : "ReduceSum", module->name, norm, 1);
    norm = with_number(module, "Add", norm, dnn_torch_real(module, "eps", 1e-10));
    return apply(module, "Div", module->input,
                 with_number(module, "Pow", norm, is_max ? 1 : 1 / power));
}

const dnn_torch_class dnn_torch_pointwise[] = {
    {"Abs", read_function, .kind = "Abs"},
    {"Add CAdd", read_learned, .kind = "Add"},
    {"AddConstant", read_constant, .kind = "Add"},
    {"Dropout", .on_tensor = read_dropout},
    {"ELU", .on_tensor = read_elu},
    {"Exp", read_function, .kind = "Exp"},
    {"HardTanh Clamp", .on_tensor = read_hard_tanh},
    {"LeakyReLU", .on_tensor = read_leaky_relu},
    {"Log", read_function, .kind = "Log"},
    {"LogSoftMax SpatialLogSoftMax", read_softmax, .kind = "LogSoftmax"},
    {"Mul CMul", read_learned, .kind = "Mul"},
    {"MulConstant", read_constant, .kind = "Mul"},
    {"Normalize", read_normalize, .batch_rank = 2},
    {"PReLU", .on_tensor = read_prelu},
    {"Power", .on_tensor = read_power},
    {"RReLU", read_leaky_relu, .kind = "random"},
    {"ReLU", read_function, .kind = "Relu"},
    {"ReLU6 ClippedReLU", .on_tensor = read_clipped_relu},
    {"Sigmoid", read_function, .kind = "Sigmoid"},
    {"SoftMax SpatialSoftMax", read_softmax, .kind = "Softmax"},
    {"SoftPlus", .on_tensor = read_soft_plus},
    {"SoftSign", .on_tensor = read_soft_sign},
    {"SpatialDropout", read_dropout, .kind = "spatial"},
    {"Sqrt", read_function, .kind = "Sqrt"},
    {"Square", .on_tensor = read_square},
    {"Tanh", read_function, .kind = "Tanh"},
    {"Threshold", .on_tensor = read_threshold},
    {0},
};
