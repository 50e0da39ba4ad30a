/* SpaceToBatchND and BatchToSpaceND. Around a convolution, they become its dilation. */
#include <string.h>

#include "base/text.h"
#include "graph/operator.h"
#include "import/nhwc/nhwc.h"

enum { MAX_BLOCK_AXES = 2, MAX_BLOCK = 1 << 12, MAX_CHAIN = 16 };

typedef struct dnn_nhwc_spread {
    dnn_nhwc source;
    const dnn_value *result;
    dnn_int_list block, pads;
    struct dnn_nhwc_spread *next;
} spread;

/* The block's size along the axes after the first, and a pair of paddings or crops for each. */
static bool read_block(dnn_nhwc_layer *layer, dnn_int_list *block, dnn_int_list *pairs)
{
    dnn_shape shape = dnn_nhwc_shape(layer->inputs[0]);
    *block = dnn_nhwc_list(layer, 1);
    *pairs = dnn_nhwc_list(layer, 2);
    bool fits = block->count >= 1 && block->count <= MAX_BLOCK_AXES &&
                shape.rank == block->count + 2 && pairs->count == 2 * block->count;
    for (int i = 0; fits && i < pairs->count; i++)
        fits = block->items[i / 2] >= 1 && block->items[i / 2] <= MAX_BLOCK && pairs->items[i] >= 0;
    if (!fits)
        dnn_build_fail(layer->builder,
                       "only blocks on the one or two axes before the channels are supported");
    return dnn_nhwc_need_size(layer, &shape);
}

static dnn_value *regroup(dnn_nhwc_layer *layer, dnn_value *input, dnn_shape split, dnn_order order,
                          dnn_shape joined)
{
    dnn_builder *builder = layer->builder;
    input = dnn_build_reshape(builder, dnn_nhwc_part(layer, "split"), input, split);
    input = dnn_nhwc_permute(builder, dnn_nhwc_part(layer, "ordered"), input, order);
    return dnn_build_reshape(builder, dnn_nhwc_part(layer, "joined"), input, joined);
}

/* Pads the block's axes by `pairs`, or crops them if `sign` is -1. */
static dnn_value *move_ends(dnn_nhwc_layer *layer, dnn_value *input, const dnn_int_list *pairs,
                            int sign)
{
    int rank = pairs->count / 2 + 2;
    dnn_int_list pads = {2 * rank, {0}};
    for (int i = 0; i < pairs->count; i++)
        pads.items[i % 2 * rank + 1 + i / 2] = sign * pairs->items[i];
    return dnn_nhwc_with_list(layer->builder, "Pad", dnn_nhwc_part(layer, "ends"), input, &pads);
}

/* Blocks along one axis are those along two, of which the second has size 1. */
static dnn_shape as_image(dnn_shape shape, dnn_int_list *block)
{
    if (block->count == MAX_BLOCK_AXES)
        return shape;
    block->items[1] = 1;
    return (dnn_shape){4, {shape.dims[0], shape.dims[1], 1, shape.dims[2]}};
}

static dnn_shape batch_of(int rank, int64_t height, int64_t width, int64_t channels)
{
    return rank == 4 ? (dnn_shape){4, {-1, height, width, channels}}
                     : (dnn_shape){3, {-1, height, channels}};
}

dnn_nhwc dnn_nhwc_space_to_batch(dnn_nhwc_layer *layer)
{
    dnn_builder *builder = layer->builder;
    spread *record = dnn_build_alloc(builder, 1, sizeof *record);
    if (!record || !read_block(layer, &record->block, &record->pads))
        return (dnn_nhwc){0};
    dnn_value *padded =
        move_ends(layer, dnn_nhwc_plain(builder, layer->inputs[0]), &record->pads, 1);
    if (!padded)
        return (dnn_nhwc){0};
    dnn_shape image = as_image(padded->shape, &record->block);
    const int64_t *block = record->block.items;
    int64_t height = image.dims[1] / block[0];
    int64_t width = image.dims[2] / block[1];
    if (image.dims[1] % block[0] != 0 || image.dims[2] % block[1] != 0)
        dnn_build_fail(builder, "the padded input is no multiple of the block");
    dnn_value *result = regroup(
        layer, padded, (dnn_shape){6, {-1, height, block[0], width, block[1], image.dims[3]}},
        (dnn_order){{2, 4, 0, 1, 3, 5}},
        batch_of(padded->shape.rank, height, width, image.dims[3]));
    record->source = layer->inputs[0];
    record->result = result;
    record->next = layer->spreads;
    layer->spreads = record;
    return (dnn_nhwc){result, false};
}

/* Whether the node treats all pixels alike. */
static bool is_pointwise(const dnn_node *node)
{
    if (dnn_text_lists("Clip DequantizeLinear Identity QuantizeLinear Relu", node->kind))
        return true;
    return dnn_node_is(node, "Add") && node->inputs[1]->constant &&
           dnn_is_per_channel(&node->inputs[1]->shape, &node->inputs[0]->shape);
}

static bool is_dilatable(const dnn_node *node)
{
    dnn_window window;
    dnn_error ignored = {0};
    if (!dnn_node_is(node, "Conv") || !dnn_node_window(node, &window, &ignored))
        return false;
    dnn_window unpadded = dnn_window_of_size(window.y.size, window.x.size);
    return memcmp(&window, &unpadded, sizeof window) == 0;
}

/* The nodes from the last back to a spread, if they are one convolution and what does not mind
 * the arrangement of pixels. Before the convolution, that must keep the padding at zero. */
static const spread *trace(const dnn_nhwc_layer *layer, const dnn_node **chain, int *length)
{
    bool is_planar = layer->inputs[0].is_planar;
    bool has_conv = false;
    const dnn_value *value = layer->inputs[0].value;
    for (int steps = 0; steps < MAX_CHAIN && value->producer; steps++) {
        for (const spread *record = layer->spreads; record; record = record->next) {
            if (record->result == value)
                return has_conv && !is_planar ? record : NULL;
        }
        const dnn_node *node = value->producer;
        value = node->inputs[0];
        if (has_conv && is_planar && dnn_node_is(node, "Transpose")) {
            const dnn_attribute *order = dnn_node_attribute(node, "perm");
            if (memcmp(order->ints, (int64_t[]){0, 3, 1, 2}, sizeof(int64_t[4])) != 0)
                return NULL;
            is_planar = false;
            continue;
        }
        if (!has_conv && is_planar && is_dilatable(node))
            has_conv = true;
        else if (has_conv ? !dnn_text_lists("DequantizeLinear Identity QuantizeLinear", node->kind)
                          : !is_pointwise(node))
            return NULL;
        chain[(*length)++] = node;
    }
    return NULL;
}

/* The chain again, on the spread's source. */
static dnn_value *dilate(dnn_nhwc_layer *layer, const spread *record, const int64_t pads[4],
                         const dnn_node *const *chain, int length)
{
    dnn_builder *builder = layer->builder;
    dnn_value *value = dnn_nhwc_planar(builder, record->source);
    for (int i = length - 1; i >= 0; i--) {
        const dnn_node *model = chain[i];
        dnn_node *node = dnn_build_node(builder, model->kind,
                                        dnn_build_name(builder, model->name, "dilated"), value);
        for (int j = 1; j < model->input_count; j++)
            dnn_build_input(builder, node, model->inputs[j]);
        for (int j = 0; j < model->attribute_count; j++)
            dnn_build_attribute(builder, node, model->attributes[j]);
        if (dnn_node_is(model, "Conv") && !builder->failed) {
            dnn_node_drop_attribute(node, "auto_pad");
            dnn_build_ints(builder, node, "dilations", record->block.items, 2);
            dnn_build_ints(builder, node, "pads", pads, 4);
        }
        value = dnn_build_finish(builder, node);
    }
    return value;
}

dnn_nhwc dnn_nhwc_batch_to_space(dnn_nhwc_layer *layer)
{
    dnn_int_list block;
    dnn_int_list crops;
    if (!read_block(layer, &block, &crops))
        return (dnn_nhwc){0};
    const dnn_node *chain[MAX_CHAIN];
    int length = 0;
    const spread *record = block.count == 2 ? trace(layer, chain, &length) : NULL;
    int64_t pads[4];
    for (int i = 0; record && i < 4; i++) {
        int64_t left = record->pads.items[i] - crops.items[i];
        pads[i % 2 * 2 + i / 2] = left;
        if (left < 0 || record->block.items[i / 2] != block.items[i / 2])
            record = NULL;
    }
    if (record)
        return (dnn_nhwc){dilate(layer, record, pads, chain, length), true};

    dnn_shape shape = dnn_nhwc_shape(layer->inputs[0]);
    dnn_shape image = as_image(shape, &block);
    const int64_t *dims = image.dims;
    dnn_value *joined =
        regroup(layer, dnn_nhwc_plain(layer->builder, layer->inputs[0]),
                (dnn_shape){6, {block.items[0], block.items[1], -1, dims[1], dims[2], dims[3]}},
                (dnn_order){{2, 3, 0, 4, 1, 5}},
                batch_of(shape.rank, dims[1] * block.items[0], dims[2] * block.items[1], dims[3]));
    return (dnn_nhwc){move_ends(layer, joined, &crops, -1), false};
}
