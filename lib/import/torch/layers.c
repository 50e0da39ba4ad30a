/* Modules with weights or windows. */
#include <string.h>

#include "import/torch/torch.h"

static dnn_node *start(dnn_torch_module *module, const char *kind)
{
    return dnn_build_node(module->builder, kind, module->name, module->input);
}

static int required(dnn_torch_module *module, const char *name)
{
    return dnn_torch_int(module, name, DNN_TORCH_REQUIRED);
}

/* Old modules have one `padding`, and the oldest no strides. */
static dnn_window read_window(dnn_torch_module *module)
{
    dnn_window window = dnn_window_of_size(required(module, "kH"), required(module, "kW"));
    int padding = dnn_torch_int(module, "padding", 0);
    window.y.stride = dnn_torch_int(module, "dH", 1);
    window.x.stride = dnn_torch_int(module, "dW", 1);
    window.y.dilation = dnn_torch_int(module, "dilationH", 1);
    window.x.dilation = dnn_torch_int(module, "dilationW", 1);
    window.y.pad_before = window.y.pad_after = dnn_torch_int(module, "padH", padding);
    window.x.pad_before = window.x.pad_after = dnn_torch_int(module, "padW", padding);
    return window;
}

static dnn_value *finish_with_bias(dnn_torch_module *module, dnn_node *node, int64_t outputs)
{
    if (dnn_lua_field(module->fields, "bias").kind != DNN_LUA_NIL)
        dnn_build_input(module->builder, node,
                        dnn_torch_weights(module, "bias", (dnn_shape){1, {outputs}}));
    return dnn_build_finish(module->builder, node);
}

static dnn_value *read_convolution(dnn_torch_module *module)
{
    dnn_builder *builder = module->builder;
    dnn_window window = read_window(module);
    int inputs = required(module, "nInputPlane");
    int outputs = required(module, "nOutputPlane");
    int groups = dnn_torch_int(module, "groups", 1);
    if (groups < 1) {
        dnn_build_fail(builder, "its groups must be positive");
        return NULL;
    }
    dnn_node *node = start(module, module->kind);
    dnn_shape shape = {4, {outputs, inputs / groups, window.y.size, window.x.size}};
    if (strcmp(module->kind, "ConvTranspose") == 0) {
        shape = (dnn_shape){4, {inputs, outputs / groups, window.y.size, window.x.size}};
        int64_t extra[] = {dnn_torch_int(module, "adjH", 0), dnn_torch_int(module, "adjW", 0)};
        dnn_build_ints(builder, node, "output_padding", extra, DNN_COUNT(extra));
    }
    dnn_build_input(builder, node, dnn_torch_weights(module, "weight", shape));
    dnn_build_window(builder, node, &window);
    dnn_build_int(builder, node, "group", groups);
    return finish_with_bias(module, node, outputs);
}

static float *load(dnn_torch_module *module, const char *name, dnn_shape shape)
{
    dnn_builder *builder = module->builder;
    const dnn_value *value = dnn_torch_weights(module, name, shape);
    float *elements =
        value ? dnn_data_load(value->constant, DNN_FLOAT32, &builder->graph->heap, builder->error)
              : NULL;
    return dnn_build_check(builder, elements != NULL) ? elements : NULL;
}

/* One kernel per row of a table of (input, output) planes; here the other kernels are zero. */
static dnn_value *read_convolution_map(dnn_torch_module *module)
{
    enum { MAX_DENSE = 1 << 26 };
    dnn_builder *builder = module->builder;
    dnn_window window = read_window(module);
    dnn_shape shape = {4,
                       {required(module, "nOutputPlane"), required(module, "nInputPlane"),
                        window.y.size, window.x.size}};
    int64_t links = dnn_torch_shape_of(module->fields, "connTable").dims[0];
    if (!dnn_build_check(builder, builder->failed || dnn_shape_check(&shape, builder->error)))
        return NULL;
    int64_t taps = dnn_shape_product(&shape, 2, 4);
    if (dnn_shape_count(&shape) < 1 || dnn_shape_count(&shape) > MAX_DENSE || links > MAX_DENSE)
        dnn_build_fail(builder, "its sizes are out of range");
    const float *planes = load(module, "connTable", (dnn_shape){2, {links, 2}});
    const float *kernels = load(module, "weight", (dnn_shape){2, {links, taps}});
    float *dense = dnn_build_alloc(builder, (size_t)dnn_shape_count(&shape), sizeof *dense);
    for (int64_t link = 0; planes && kernels && dense && link < links; link++) {
        double from = planes[2 * link] - 1;
        double to = planes[2 * link + 1] - 1;
        if (!(from >= 0 && from < (double)shape.dims[1] && to >= 0 && to < (double)shape.dims[0])) {
            dnn_build_fail(builder, "its connTable names a plane that does not exist");
            break;
        }
        float *kernel = dense + ((int64_t)to * shape.dims[1] + (int64_t)from) * taps;
        for (int64_t tap = 0; tap < taps; tap++)
            kernel[tap] += kernels[link * taps + tap];
    }
    if (builder->failed)
        return NULL;
    dnn_node *node = start(module, "Conv");
    dnn_build_input(
        builder, node,
        dnn_build_array(builder, dnn_torch_part(module, "dense"), DNN_FLOAT32, shape, dense));
    dnn_build_window(builder, node, &window);
    return finish_with_bias(module, node, shape.dims[0]);
}

static dnn_value *read_linear(dnn_torch_module *module)
{
    dnn_shape shape = dnn_torch_shape_of(module->fields, "weight");
    dnn_node *node = start(module, "Gemm");
    dnn_build_input(module->builder, node, dnn_torch_weights(module, "weight", shape));
    dnn_build_int(module->builder, node, "transB", 1);
    return finish_with_bias(module, node, shape.dims[0]);
}

static dnn_value *weights_or_fill(dnn_torch_module *module, const char *name, dnn_shape shape,
                                  float fill)
{
    if (dnn_lua_field(module->fields, name).kind != DNN_LUA_NIL)
        return dnn_torch_weights(module, name, shape);
    return dnn_compose_filled(module->builder, dnn_torch_part(module, name), shape, fill);
}

/* Before version 2, batch norm stored 1 / sqrt(variance + eps) under the name running_std. */
static dnn_value *old_variance(dnn_torch_module *module, dnn_shape shape)
{
    float *values = load(module, "running_std", shape);
    if (!values)
        return NULL;
    for (int64_t c = 0; c < shape.dims[0]; c++)
        values[c] = (float)(1 / ((double)values[c] * values[c]));
    return dnn_build_array(module->builder, dnn_torch_part(module, "running_var"), DNN_FLOAT32,
                           shape, values);
}

static dnn_value *read_batch_norm(dnn_torch_module *module)
{
    dnn_builder *builder = module->builder;
    dnn_shape shape = {1, {dnn_torch_shape_of(module->fields, "running_mean").dims[0]}};
    bool is_old = !dnn_torch_has(module, "running_var") && dnn_torch_has(module, "running_std");
    dnn_value *mean = dnn_torch_weights(module, "running_mean", shape);
    dnn_node *node = start(module, "BatchNormalization");
    dnn_build_input(builder, node, weights_or_fill(module, "weight", shape, 1));
    dnn_build_input(builder, node, weights_or_fill(module, "bias", shape, 0));
    dnn_build_input(builder, node, mean);
    dnn_build_input(builder, node,
                    is_old ? old_variance(module, shape)
                           : dnn_torch_weights(module, "running_var", shape));
    dnn_build_float(builder, node, "epsilon",
                    is_old ? 0 : (float)dnn_torch_real(module, "eps", 1e-5));
    return dnn_build_finish(builder, node);
}

/* From the style transfer networks. */
static dnn_value *read_instance_norm(dnn_torch_module *module)
{
    dnn_builder *builder = module->builder;
    dnn_shape shape = {1, {required(module, "nOutput")}};
    dnn_node *node = start(module, "InstanceNormalization");
    dnn_build_input(builder, node, dnn_torch_weights(module, "weight", shape));
    dnn_build_input(builder, node, dnn_torch_weights(module, "bias", shape));
    dnn_build_float(builder, node, "epsilon", (float)dnn_torch_real(module, "eps", 1e-5));
    return dnn_build_finish(builder, node);
}

static dnn_value *read_lrn(dnn_torch_module *module)
{
    dnn_builder *builder = module->builder;
    int size = required(module, "size");
    if (size % 2 == 0)
        dnn_build_fail(builder, "an even size is not supported");
    dnn_node *node = start(module, "LRN");
    dnn_build_int(builder, node, "size", size);
    dnn_build_float(builder, node, "alpha", (float)dnn_torch_real(module, "alpha", 1e-4));
    dnn_build_float(builder, node, "beta", (float)dnn_torch_real(module, "beta", 0.75));
    dnn_build_float(builder, node, "bias", (float)dnn_torch_real(module, "k", 1));
    return dnn_build_finish(builder, node);
}

static dnn_value *pool(dnn_torch_module *module, bool is_max)
{
    dnn_pooling_rule rule = {
        .window = read_window(module),
        .is_max = is_max,
        .rounds_up = dnn_torch_int(module, "ceil_mode", 0),
        .counts_padding = dnn_torch_int(module, "count_include_pad", 1),
    };
    return dnn_compose_pool(module->builder, module->name, module->input, rule);
}

static dnn_value *read_max_pooling(dnn_torch_module *module)
{
    dnn_value *result = pool(module, true);
    module->fields->result = result ? result->producer : NULL;
    return result;
}

static double window_area(dnn_torch_module *module)
{
    return (double)required(module, "kH") * required(module, "kW");
}

/* nn's module sums unless `divide` is set; cudnn's always averages. */
static dnn_value *read_average_pooling(dnn_torch_module *module)
{
    bool is_cudnn = strncmp(module->fields->class_name, "cudnn.", 6) == 0;
    double factor = is_cudnn || dnn_torch_int(module, "divide", 0) ? 1 : window_area(module);
    return dnn_compose_number(module->builder, "Mul", dnn_torch_part(module, "sum"),
                              pool(module, false), factor);
}

/* The sum of each window, times a weight and plus a bias per plane. */
static dnn_value *read_subsampling(dnn_torch_module *module)
{
    dnn_builder *builder = module->builder;
    dnn_shape shape = {3, {required(module, "nInputPlane"), 1, 1}};
    dnn_value *value = dnn_compose_number(builder, "Mul", dnn_torch_part(module, "sum"),
                                          pool(module, false), window_area(module));
    value = dnn_build_simple(builder, "Mul", dnn_torch_part(module, "scaled"), value,
                             dnn_torch_weights(module, "weight", shape));
    return dnn_build_simple(builder, "Add", dnn_torch_part(module, "shifted"), value,
                            dnn_torch_weights(module, "bias", shape));
}

static dnn_value *read_adaptive_pooling(dnn_torch_module *module)
{
    dnn_builder *builder = module->builder;
    int height = required(module, "H");
    int width = required(module, "W");
    if (height == 1 && width == 1)
        return dnn_build_finish(builder, start(module, module->kind));
    const int64_t *size = module->input->shape.dims;
    if (height < 1 || width < 1 || size[2] < 1 || size[3] < 1 || size[2] % height != 0 ||
        size[3] % width != 0) {
        dnn_build_fail(builder, "needs an input that %dx%d equal windows cover, but gets %s",
                       height, width, dnn_shape_format(&module->input->shape).text);
        return NULL;
    }
    dnn_pooling_rule rule = {
        .window = dnn_window_of_size((int)(size[2] / height), (int)(size[3] / width)),
        .is_max = strcmp(module->kind, "GlobalMaxPool") == 0,
    };
    rule.window.y.stride = rule.window.y.size;
    rule.window.x.stride = rule.window.x.size;
    return dnn_compose_pool(builder, module->name, module->input, rule);
}

static dnn_value *read_unpooling(dnn_torch_module *module)
{
    dnn_builder *builder = module->builder;
    const dnn_lua_table *pooling = dnn_lua_as_table(dnn_lua_field(module->fields, "pooling"));
    if (!pooling || !pooling->class_name || !pooling->result) {
        dnn_build_fail(builder, "its pooling module does not come before it");
        return NULL;
    }
    return dnn_compose_unpool(builder, module->name, module->input,
                              dnn_compose_pool_indices(builder, pooling->result));
}

const dnn_torch_class dnn_torch_layers[] = {
    {"BatchNormalization", read_batch_norm, .batch_rank = 2},
    {"InstanceNormalization", read_instance_norm, .batch_rank = 4},
    {"Linear", read_linear, .batch_rank = 2},
    {"SpatialAdaptiveAveragePooling", read_adaptive_pooling, "GlobalAveragePool", .batch_rank = 4},
    {"SpatialAdaptiveMaxPooling", read_adaptive_pooling, "GlobalMaxPool", .batch_rank = 4},
    {"SpatialAveragePooling", read_average_pooling, .batch_rank = 4},
    {"SpatialBatchNormalization", read_batch_norm, .batch_rank = 4},
    {"SpatialConvolution SpatialConvolutionMM SpatialDilatedConvolution", read_convolution, "Conv",
     .batch_rank = 4},
    {"SpatialConvolutionMap", read_convolution_map, .batch_rank = 4},
    {"SpatialCrossMapLRN", read_lrn, .batch_rank = 4},
    {"SpatialFullConvolution", read_convolution, "ConvTranspose", .batch_rank = 4},
    {"SpatialMaxPooling SpatialDilatedMaxPooling", read_max_pooling, .batch_rank = 4},
    {"SpatialMaxUnpooling", read_unpooling, .batch_rank = 4},
    {"SpatialSubSampling", read_subsampling, .batch_rank = 4},
    {0},
};
