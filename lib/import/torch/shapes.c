/* Modules that reshape, pick, pad, resize and reduce. */
#include <string.h>

#include "graph/operator.h"
#include "import/torch/torch.h"

static int required(dnn_torch_module *module, const char *name)
{
    return dnn_torch_int(module, name, DNN_TORCH_REQUIRED);
}

static dnn_value *reshape(dnn_torch_module *module, dnn_shape sizes, bool has_batch, int64_t batch)
{
    if (has_batch) {
        memmove(sizes.dims + 1, sizes.dims, (size_t)sizes.rank++ * sizeof sizes.dims[0]);
        sizes.dims[0] = batch;
    }
    return dnn_build_reshape(module->builder, module->name, module->input, sizes);
}

/* Torch drops the batch axis of a batch of one. It stays here, as it does for any other batch,
 * unless the sizes themselves start with it. */
static dnn_value *read_view(dnn_torch_module *module)
{
    const dnn_shape *input = &module->input->shape;
    dnn_shape sizes = dnn_torch_sizes(module, "size");
    int leading = input->rank - dnn_torch_int(module, "numInputDims", input->rank);
    if (dnn_shape_is_open(&sizes)) {
        int64_t batch =
            leading > 1 && leading <= input->rank ? dnn_shape_product(input, 0, leading) : 0;
        return reshape(module, sizes, leading > 0, batch);
    }
    int64_t count = dnn_shape_count(input);
    bool is_one_sample = count == dnn_shape_count(&sizes);
    bool is_batch = input->rank % 2 == 0 && (input->dims[0] == 1 || !is_one_sample);
    if (leading <= 0 && is_one_sample && sizes.rank % 2 == 0 && sizes.dims[0] == 1)
        is_batch = false;
    return reshape(module, sizes, leading > 0 || is_batch || !is_one_sample, -1);
}

static dnn_value *read_reshape(dnn_torch_module *module)
{
    const dnn_shape *input = &module->input->shape;
    dnn_shape sizes = dnn_torch_sizes(module, "size");
    /* Unless batchMode says so, the input is a batch if that can be. */
    int64_t sample_count = dnn_shape_product(input, 1, input->rank);
    bool is_batch = input->dims[0] == 1 || dnn_sizes_agree(sample_count, dnn_shape_count(&sizes));
    return reshape(module, sizes, dnn_torch_int(module, "batchMode", is_batch), 0);
}

static dnn_value *read_squeeze(dnn_torch_module *module)
{
    dnn_value *value = module->input;
    const dnn_shape shape = value->shape;
    int first = shape.rank == dnn_torch_int(module, "numInputDims", shape.rank) + 1 ||
                shape.dims[0] == DNN_OPEN;
    int last = shape.rank - 1;
    if (dnn_torch_has(module, "dim"))
        first = last = dnn_torch_axis(module, value, "dim", "numInputDims");
    for (int axis = last; axis >= first && value && value->shape.rank > 1; axis--) {
        if (shape.dims[axis] == 1 || (shape.dims[axis] == DNN_OPEN && first == last))
            value = dnn_compose_along(module->builder, "Squeeze", module->name, value, axis);
        else if (shape.dims[axis] == DNN_OPEN)
            dnn_build_fail_as(module->builder, DNN_ERROR_OPEN_SHAPE, "needs the input's size");
    }
    return value;
}

static int batch_axes(dnn_torch_module *module)
{
    int rank = module->input->shape.rank;
    return rank - dnn_torch_int(module, "numInputDims", rank);
}

static dnn_value *read_unsqueeze(dnn_torch_module *module)
{
    return dnn_compose_along(module->builder, "Unsqueeze", module->name, module->input,
                             required(module, "pos") - 1 + batch_axes(module));
}

/* A list of pairs of dimensions to swap. */
static dnn_value *read_transpose(dnn_torch_module *module)
{
    dnn_shape order = {.rank = module->input->shape.rank};
    for (int axis = 0; axis < order.rank; axis++)
        order.dims[axis] = axis;
    const dnn_lua_table *pairs = dnn_lua_as_table(dnn_lua_field(module->fields, "permutations"));
    for (int i = 1; pairs && i <= pairs->count; i++) {
        int axes[2] = {0};
        for (int j = 0; j < 2; j++) {
            dnn_lua_value item = dnn_lua_item(dnn_lua_as_table(dnn_lua_item(pairs, i)), j + 1);
            double axis = item.kind == DNN_LUA_NUMBER ? item.number - 1 + batch_axes(module) : -1;
            if (axis >= 0 && axis < order.rank)
                axes[j] = (int)axis;
            else
                dnn_build_fail(module->builder, "swaps a dimension that its input lacks");
        }
        int64_t first = order.dims[axes[0]];
        order.dims[axes[0]] = order.dims[axes[1]];
        order.dims[axes[1]] = first;
    }
    return dnn_compose_transpose(module->builder, module->name, module->input, &order);
}

dnn_value *dnn_torch_select(dnn_torch_module *module, int axis, int64_t index)
{
    dnn_builder *builder = module->builder;
    dnn_value *slice = dnn_build_slice(builder, dnn_torch_part(module, "slice"), module->input,
                                       axis, index, index == -1 ? INT64_MAX : index + 1, 1);
    return dnn_compose_along(builder, "Squeeze", dnn_torch_part(module, "item"), slice, axis);
}

static dnn_value *read_select(dnn_torch_module *module)
{
    int index = required(module, "index");
    return dnn_torch_select(module, dnn_torch_axis(module, module->input, "dimension", NULL),
                            index < 0 ? index : index - 1);
}

/* A negative length counts from the end. */
static dnn_value *read_narrow(dnn_torch_module *module)
{
    int axis = dnn_torch_axis(module, module->input, "dimension", NULL);
    int64_t size = module->input->shape.dims[axis];
    int first = required(module, "index") - 1;
    int length = dnn_torch_int(module, "length", 1);
    int64_t end = length >= 0 ? first + length : length + 1;
    if (first < 0 || (size != DNN_OPEN && end > size))
        dnn_build_fail(module->builder, "its index or length is out of range");
    return dnn_build_slice(module->builder, module->name, module->input, axis, first,
                           length == -1 ? INT64_MAX : end, 1);
}

static dnn_value *read_reduction(dnn_torch_module *module)
{
    dnn_builder *builder = module->builder;
    int axis = dnn_torch_axis(module, module->input, "dimension", "nInputDims");
    const char *kind = dnn_torch_int(module, "sizeAverage", 0) ? "ReduceMean" : module->kind;
    dnn_value *value = dnn_compose_along(builder, kind, module->name, module->input, axis);
    if (module->input->shape.rank == 1 || !dnn_torch_int(module, "squeeze", 1))
        return value;
    return dnn_compose_along(builder, "Squeeze", dnn_torch_part(module, "squeezed"), value, axis);
}

/* A negative amount pads before the data, a positive one after it. */
static dnn_value *read_padding(dnn_torch_module *module)
{
    int axis = dnn_torch_axis(module, module->input, "dim", "nInputDim");
    int amount = required(module, "pad");
    if (dnn_torch_int(module, "index", 1) != 1)
        dnn_build_fail(module->builder, "padding inside the data is not supported");
    dnn_margins margins = {.fill = dnn_torch_real(module, "value", 0)};
    if (amount < 0)
        margins.before[axis] = -amount;
    else
        margins.after[axis] = amount;
    return dnn_compose_pad(module->builder, module->name, module->input, &margins);
}

static dnn_value *read_spatial_padding(dnn_torch_module *module)
{
    dnn_margins margins = {
        .before = {0, 0, required(module, "pad_t"), required(module, "pad_l")},
        .after = {0, 0, required(module, "pad_b"), required(module, "pad_r")},
        .mode = module->kind,
    };
    return dnn_compose_pad(module->builder, module->name, module->input, &margins);
}

/* From the style transfer networks. */
static dnn_value *read_shave(dnn_torch_module *module)
{
    int size = required(module, "size");
    dnn_margins margins = {.before = {0, 0, -size, -size}, .after = {0, 0, -size, -size}};
    return dnn_compose_pad(module->builder, module->name, module->input, &margins);
}

static dnn_value *read_upsampling(dnn_torch_module *module)
{
    bool is_bilinear = module->kind != NULL;
    if (is_bilinear && !dnn_torch_has(module, "scale_factor"))
        return dnn_compose_resize(module->builder, module->name, module->input,
                                  required(module, "oheight"), required(module, "owidth"));
    return dnn_compose_enlarge(module->builder, module->name, module->input,
                               required(module, "scale_factor"), is_bilinear);
}

static dnn_value *read_pixel_shuffle(dnn_torch_module *module)
{
    dnn_builder *builder = module->builder;
    dnn_node *node = dnn_build_node(builder, "DepthToSpace", module->name, module->input);
    dnn_build_int(builder, node, "blocksize", required(module, "upscaleFactor"));
    dnn_build_string(builder, node, "mode", "CRD");
    return dnn_build_finish(builder, node);
}

const dnn_torch_class dnn_torch_shapes[] = {
    {"Max", read_reduction, .kind = "ReduceMax"},
    {"Mean", read_reduction, .kind = "ReduceMean"},
    {"Narrow", .on_tensor = read_narrow},
    {"Padding", .on_tensor = read_padding},
    {"PixelShuffle", read_pixel_shuffle, .batch_rank = 4},
    {"Reshape", .on_tensor = read_reshape},
    {"Select", .on_tensor = read_select},
    {"ShaveImage", read_shave, .batch_rank = 4},
    {"SpatialReflectionPadding", read_spatial_padding, "reflect", .batch_rank = 4},
    {"SpatialReplicationPadding", read_spatial_padding, "edge", .batch_rank = 4},
    {"SpatialUpSamplingBilinear", read_upsampling, "bilinear", .batch_rank = 4},
    {"SpatialUpSamplingNearest", read_upsampling, .batch_rank = 4},
    {"SpatialZeroPadding", read_spatial_padding, .batch_rank = 4},
    {"Squeeze", .on_tensor = read_squeeze},
    {"Sum", read_reduction, .kind = "ReduceSum"},
    {"Transpose", .on_tensor = read_transpose},
    {"Unsqueeze", .on_tensor = read_unsqueeze},
    {"View", .on_tensor = read_view},
    {0},
};
