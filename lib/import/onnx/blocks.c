/* Weights with a scale for each block. They become floats, which are worked out as they are read.
 */
#include "import/onnx/spell.h"
#include "tensor/packed.h"

static float *load_floats(dnn_builder *builder, const dnn_data *data)
{
    float *floats =
        data ? dnn_data_load(data, DNN_FLOAT32, &builder->graph->heap, builder->error) : NULL;
    return dnn_build_check(builder, floats != NULL) ? floats : NULL;
}

static bool are_stored(const dnn_node *node, int first, int end)
{
    for (int i = first; i < end; i++) {
        if (dnn_node_input(node, i) && !node->inputs[i]->constant)
            return false;
    }
    return true;
}

static void spell_dequantize(dnn_builder *builder, dnn_node *node)
{
    const dnn_value *levels = node->inputs[0];
    const dnn_value *scales = node->inputs[1];
    const dnn_value *zero_points = dnn_node_input(node, 2);
    int64_t size = dnn_node_int(node, "block_size", 0);
    int axis;
    dnn_error ignored = {0};
    if (size < 1 || size > INT32_MAX || !are_stored(node, 0, 3) ||
        !dnn_type_is_quantized(levels->type) || dnn_node_attribute(node, "output_dtype") ||
        !dnn_resolve_axis(dnn_node_int(node, "axis", 1), levels->shape.rank, &axis, &ignored))
        return;
    dnn_shape per_block = levels->shape;
    per_block.dims[axis] = (per_block.dims[axis] + size - 1) / size;
    if (!dnn_shape_equal(&scales->shape, &per_block) ||
        (zero_points && !dnn_shape_equal(&zero_points->shape, &per_block))) {
        dnn_build_fail(builder, "layer '%s' (%s): its scales and zero points need the shape %s",
                       node->name, node->kind, dnn_shape_format(&per_block).text);
        return;
    }
    dnn_block_scales blocks = {
        .length = (size_t)levels->shape.dims[axis],
        .inner = (size_t)dnn_shape_product(&levels->shape, axis + 1, levels->shape.rank),
        .size = (size_t)size,
        .scales = load_floats(builder, scales->constant),
        .zero_points = zero_points
                           ? load_floats(builder, zero_points->constant)
                           : dnn_build_alloc(builder, scales->constant->count, sizeof(float)),
    };
    const dnn_data *data =
        dnn_data_block_scaled(&builder->graph->heap, levels->constant, blocks, builder->error);
    dnn_onnx_become(builder, node,
                    dnn_build_constant(builder, dnn_build_name(builder, levels->name, "real"),
                                       levels->shape, data));
}

enum { LEFT, LEVELS, SCALES, ZERO_POINTS, GROUPS, BIAS, PRODUCT_INPUTS };

/* Each of `outputs` rows of the weights is padded to `blocks` whole blocks. */
typedef struct packing {
    int64_t inputs, outputs, bits, block_size, blocks;
} packing;

static const dnn_data *unpacked(dnn_builder *builder, const dnn_value *value, const packing *form)
{
    const dnn_data *data = value->constant;
    if (form->bits == 8 || value->type != DNN_UINT8)
        return data;
    return dnn_data_nibbles(&builder->graph->heap, data, 2 * data->count, builder->error);
}

/* Packed ones start a new byte for each row. The default is the middle of the range. */
static const float *read_zero_points(dnn_builder *builder, const dnn_value *given,
                                     const packing *form)
{
    int64_t count = form->outputs * form->blocks;
    float *zero_points = dnn_build_alloc(builder, (size_t)count, sizeof *zero_points);
    const float *stored = given ? load_floats(builder, unpacked(builder, given, form)) : NULL;
    bool is_packed = given && form->bits == 4 && given->type == DNN_UINT8;
    int64_t row = form->blocks + (is_packed ? form->blocks % 2 : 0);
    if (given && (int64_t)given->constant->count * (is_packed ? 2 : 1) != form->outputs * row)
        dnn_build_fail(builder, "the zero points '%s' do not fit their blocks", given->name);
    for (int64_t i = 0; !builder->failed && zero_points && i < count; i++)
        zero_points[i] = stored ? stored[i / form->blocks * row + i % form->blocks]
                                : (float)(1 << (form->bits - 1));
    return zero_points;
}

static bool read_packing(const dnn_node *node, packing *form)
{
    enum { MAX_SIZE = 1 << 24 };
    *form = (packing){
        .inputs = dnn_node_int(node, "K", 0),
        .outputs = dnn_node_int(node, "N", 0),
        .bits = dnn_node_int(node, "bits", 4),
        .block_size = dnn_node_int(node, "block_size", 0),
    };
    if (form->inputs < 1 || form->inputs > MAX_SIZE || form->outputs < 1 ||
        form->outputs > MAX_SIZE || form->block_size < 2 || form->block_size > MAX_SIZE ||
        form->block_size % 2 != 0 || (form->bits != 4 && form->bits != 8) ||
        dnn_node_int(node, "weight_prepacked", 0) != 0 || dnn_node_input(node, GROUPS) ||
        !are_stored(node, LEVELS, GROUPS) || node->inputs[LEVELS]->type != DNN_UINT8)
        return false;
    form->blocks = (form->inputs + form->block_size - 1) / form->block_size;
    int64_t count = form->outputs * form->blocks;
    return (int64_t)node->inputs[SCALES]->constant->count == count &&
           (int64_t)node->inputs[LEVELS]->constant->count ==
               count * form->block_size * form->bits / 8;
}

static void spell_product(dnn_builder *builder, dnn_node *node)
{
    packing form;
    if (!read_packing(node, &form))
        return;
    dnn_heap *heap = &builder->graph->heap;
    int64_t length = form.blocks * form.block_size;
    dnn_block_scales blocks = {
        .length = (size_t)length,
        .inner = 1,
        .size = (size_t)form.block_size,
        .scales = load_floats(builder, node->inputs[SCALES]->constant),
        .zero_points = read_zero_points(builder, dnn_node_input(node, ZERO_POINTS), &form),
    };
    if (builder->failed)
        return;
    const dnn_data *rows = dnn_data_block_scaled(
        heap, unpacked(builder, node->inputs[LEVELS], &form), blocks, builder->error);
    dnn_layout columns = {.shape = {2, {form.inputs, form.outputs}}, .strides = {1, length}};
    dnn_value *weights =
        dnn_build_constant(builder, dnn_build_name(builder, node->inputs[LEVELS]->name, "real"),
                           columns.shape, dnn_data_strided(heap, rows, &columns, builder->error));
    dnn_value *result = dnn_onnx_step(builder, node, "MatMul", node->inputs[LEFT], weights);
    if (dnn_node_input(node, BIAS))
        result = dnn_onnx_step(builder, node, "Add", result, node->inputs[BIAS]);
    dnn_onnx_become(builder, node, result);
}

const dnn_spelling dnn_block_spellings[] = {
    {"DequantizeLinear", 2, 3, 1, spell_dequantize},
    {"com.microsoft/MatMulNBits", 3, PRODUCT_INPUTS, 1, spell_product},
    {0},
};
