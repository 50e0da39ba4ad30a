#include "backends/opencl/conv.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ops/conv.h"

/* On a GPU, the tiles whose weights are interleaved: 256 adjacent bytes of floats. */
enum { GPU_PANEL_TILES = 8 };
enum { CPU_CACHED_WEIGHT_BYTES = 128 << 10 };

static void describe_groups_and_bias(dnn_cl_description *self)
{
    const dnn_op *op = self->op;
    dnn_cl_conv *conv = dnn_cl_conv_of(self);
    int channels = op->outputs[0]->channels;
    conv->y = dnn_cl_axis_of(&dnn_conv_of(op)->window.y);
    conv->x = dnn_cl_axis_of(&dnn_conv_of(op)->window.x);
    conv->is_transposed = dnn_conv_of(op)->is_transposed;
    conv->group_inputs = dnn_conv_group_inputs(op);
    conv->group_outputs = dnn_conv_group_outputs(op);
    conv->bias =
        dnn_op_is_float(op)
            ? dnn_cl_tables_copy(&self->tables, dnn_conv_of(op)->bias, channels, sizeof(float))
            : dnn_cl_tables_copy(&self->tables, dnn_conv_of(op)->integer_bias, channels,
                                 sizeof(int64_t));
}

void dnn_cl_describe_matmul(dnn_cl_description *self)
{
    describe_groups_and_bias(self);
}

/* The narrowest type that holds any weight less its zero point. */
static dnn_type weight_type(const dnn_op *op)
{
    if (dnn_op_is_float(op))
        return DNN_FLOAT32;
    dnn_type stored = dnn_conv_filters(op)->type;
    int64_t reach = 0;
    for (int c = 0; c < op->outputs[0]->channels; c++) {
        int64_t below = dnn_conv_of(op)->filter_zero_points[c] - dnn_type_min(stored) - 1;
        int64_t above = dnn_type_max(stored) - dnn_conv_of(op)->filter_zero_points[c];
        reach |= llabs(below) | llabs(above);
    }
    if (reach <= INT8_MAX)
        return DNN_INT8;
    return reach <= INT16_MAX ? DNN_INT16 : DNN_INT32;
}

static void choose_variant(dnn_cl_description *self)
{
    const dnn_op *op = self->op;
    const char *element = "float";
    const char *weight = "float";
    const char *sum = "float";
    bool sums_in_parts = false;
    self->tile_pixels = self->device->tuning.tile_pixels;
    if (dnn_op_is_quantized(op)) {
        bool has_bytes = self->layer.inputs[0].element_bytes == 1;
        bool is_wide = dnn_conv_of(op)->sum_bits > 32;
        dnn_type type = weight_type(op);
        element = has_bytes ? "uchar" : "ushort";
        weight = type == DNN_INT8 ? "char" : type == DNN_INT16 ? "short" : "int";
        sum = is_wide ? "long" : "int";
        sums_in_parts = is_wide && type == DNN_INT8 && !dnn_conv_is_depthwise(op);
        self->tile_pixels /= is_wide && !sums_in_parts ? 2 : 1;
    }

    snprintf(self->variant.options, sizeof self->variant.options,
             "-DELEMENT=%s -DWEIGHT=%s -DSUM=%s -DTILE_PIXELS=%d -DTILE_VECTORS=%d "
             "-DIS_TRANSPOSED=%d%s%s",
             element, weight, sum, self->tile_pixels, DNN_CL_TILE_VECTORS,
             dnn_conv_of(op)->is_transposed, dnn_op_is_float(op) ? "" : " -DINTEGERS",
             sums_in_parts ? " -DSUMS_IN_PARTS" : "");
}

/* A group's channels are cut into panels, and the last is filled up with zeros. */
typedef struct panels {
    int groups, group_channels;
    int per_group, channels;
    dnn_type type;
    size_t bytes;
} panels;

static panels panels_of(const dnn_cl_description *self)
{
    const dnn_op *op = self->op;
    const dnn_cl_conv *conv = dnn_cl_conv_of(self);
    bool is_depthwise = dnn_conv_is_depthwise(op);
    panels result = {
        .groups = is_depthwise ? 1 : dnn_conv_of(op)->groups,
        .group_channels = is_depthwise ? op->outputs[0]->channels : conv->group_outputs,
        .per_group = conv->group_tiles / conv->panel_tiles,
        .channels = conv->panel_tiles * self->device->tuning.lanes *
                    (is_depthwise ? 1 : DNN_CL_TILE_VECTORS),
        .type = weight_type(op),
    };
    result.bytes = dnn_conv_depth(op) * result.channels * dnn_type_size(result.type);
    return result;
}

static void describe_depthwise(dnn_cl_description *self)
{
    dnn_cl_layer *layer = &self->layer;
    choose_variant(self);
    layer->row_items = (int)dnn_divide_up(layer->output.width, self->tile_pixels);
    dnn_cl_conv_of(self)->group_tiles = layer->pixel_items;
    dnn_cl_conv_of(self)->panel_tiles = layer->pixel_items;
}

static void describe_tiled(dnn_cl_description *self)
{
    const dnn_cl_tuning *tuning = &self->device->tuning;
    const dnn_tensor *input = self->op->inputs[0];
    const dnn_cl_axis *x = &dnn_cl_conv_of(self)->x;
    dnn_cl_conv *conv = dnn_cl_conv_of(self);
    choose_variant(self);
    int tiles = (int)dnn_divide_up(conv->group_outputs, tuning->lanes * DNN_CL_TILE_VECTORS);
    conv->panel_tiles = 1;
    while (tuning->is_gpu && conv->panel_tiles < dnn_min(tiles, GPU_PANEL_TILES))
        conv->panel_tiles *= 2;
    conv->group_tiles = (int)dnn_round_up(tiles, conv->panel_tiles);
    conv->joins_rows = !conv->is_transposed && x->dilation == 1 && x->size > 1 &&
                       x->size <= input->width && input->pixel_stride == conv->group_inputs;

    size_t count = (size_t)(conv->joins_rows ? x->size : 1) * conv->group_inputs;
    void *padding =
        dnn_cl_tables_add(&self->tables, count, dnn_type_size(input->type), &conv->padding);
    for (size_t i = 0; padding && dnn_op_is_quantized(self->op) && i < count; i++)
        dnn_level_set(input->type, padding, i, self->op->formats[0].zero_point);
}

/* On a CPU, a layer with few pixels is cut finer, so that every core has work. */
static int near_tiles(const dnn_cl_description *self)
{
    const dnn_cl_layer *layer = &self->layer;
    if (self->device->tuning.is_gpu)
        return dnn_cl_conv_of(self)->panel_tiles;
    int64_t pixel_tiles =
        dnn_divide_up((int64_t)layer->output.rows * layer->output.width, self->tile_pixels);
    int64_t for_cores = dnn_divide_up(self->device->tuning.least_items, pixel_tiles);
    int64_t for_cache = dnn_divide_up((int64_t)self->weight_bytes, CPU_CACHED_WEIGHT_BYTES);
    int tiles = dnn_cl_conv_of(self)->group_tiles * dnn_conv_of(self->op)->groups;
    return (int)dnn_divide_up(tiles, for_cores > for_cache ? for_cores : for_cache);
}

void dnn_cl_describe_conv(dnn_cl_description *self)
{
    describe_groups_and_bias(self);
    if (dnn_conv_is_depthwise(self->op))
        describe_depthwise(self);
    else
        describe_tiled(self);
    panels layout = panels_of(self);
    self->weight_bytes = (size_t)layout.groups * layout.per_group * layout.bytes;
    dnn_cl_conv_of(self)->near_tiles = near_tiles(self);
}

/* `filters` holds the bits of floats or of int32. */
static void pack_panel(const dnn_op *op, const panels *layout, const uint32_t *filters, int count,
                       void *packed)
{
    size_t taps = dnn_conv_taps(op);
    size_t depth = dnn_conv_depth(op);
    size_t inputs = dnn_conv_group_inputs(op);
    bool is_narrow = dnn_type_is_quantized(layout->type);
    if (count < layout->channels)
        memset(packed, 0, layout->bytes);
    for (size_t input = 0; input < inputs; input++) {
        for (size_t tap = 0; tap < taps; tap++) {
            const uint32_t *from = filters + input * taps + tap;
            size_t to = (tap * inputs + input) * layout->channels;
            for (int c = 0; c < count && is_narrow; c++)
                dnn_level_set(layout->type, packed, to + c, (int32_t)from[c * depth]);
            for (int c = 0; c < count && !is_narrow; c++)
                ((uint32_t *)packed)[to + c] = from[c * depth];
        }
    }
}

bool dnn_cl_upload_weights(const dnn_cl_description *self, cl_mem buffer, dnn_error *error)
{
    const dnn_op *op = self->op;
    panels layout = panels_of(self);
    uint32_t *filters = dnn_alloc(dnn_conv_depth(op) * layout.channels, sizeof *filters, error);
    void *packed = dnn_alloc_aligned(layout.bytes, error);
    bool ok = filters && packed;
    for (int panel = 0; ok && panel < layout.groups * layout.per_group; panel++) {
        int start = panel % layout.per_group * layout.channels;
        int count = dnn_min(layout.channels, layout.group_channels - start);
        int first = panel / layout.per_group * layout.group_channels + start;
        if (!dnn_conv_read_filters(op, first, count, filters, error)) {
            ok = false;
            break;
        }
        pack_panel(op, &layout, filters, count, packed);
        ok = dnn_cl_upload(self->device, buffer,
                           dnn_cl_conv_of(self)->weights + panel * layout.bytes, layout.bytes,
                           packed, error);
    }
    free(packed);
    free(filters);
    return ok;
}
