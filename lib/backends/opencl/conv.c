#include "backends/opencl/conv.h"

#include <stdlib.h>
#include <string.h>

#include "backends/opencl/blocks.h"
#include "ops/matmul.h"

enum {
    TILE_VECTORS = 2, /* of channels, in a tile of kernels/conv.cl and a panel of blocks.cl */
    QUAD = 4,
    CPU_CACHED_WEIGHT_BYTES = 128 << 10,
    UPLOAD_BYTES = 256 << 10,
    LONGEST_DOTS = INT32_MAX / (128 * 128), /* products of two bytes whose sum surely fits */
    GPU_DEPTHWISE_ITEMS = 1 << 16,          /* an item takes several pixels only beyond this */
};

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
    int outputs = dnn_conv_group_outputs(self->op);
    describe_groups_and_bias(self);
    self->variant.work.turns += (int64_t)dnn_conv_depth(self->op) * (self->variant.lanes + 1) *
                                (1 + self->variant.lanes / outputs);
    dnn_cl_conv_of(self)->has_flipped_right = dnn_conv_of(self->op)->has_flipped_right;
    dnn_cl_conv_of(self)->run_rows = dnn_matmul_run_rows(self->op);
    dnn_cl_conv_of(self)->run_pixels = dnn_right_start(self->op, dnn_matmul_run_rows(self->op));
}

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

/* As kernels/sums.cl takes them. */
static void add_types(dnn_cl_description *self, bool can_sum_in_parts)
{
    const dnn_cl_sums *sums = &self->sums;
    dnn_cl_add_options(&self->variant, "-DIS_TRANSPOSED=%d", dnn_conv_of(self->op)->is_transposed);
    if (dnn_op_is_float(self->op)) {
        const dnn_unary *function = &self->op->epilogue.function;
        dnn_cl_conv_of(self)->alpha = function->alpha;
        dnn_cl_conv_of(self)->beta = function->beta;
        dnn_cl_add_options(&self->variant,
                           "-DELEMENT=float -DWEIGHT=float -DSUM=float -DFUNCTION=%d",
                           function->kind);
        return;
    }
    const char *weight = sums->weight_type == DNN_INT16 ? "short" : "int";
    dnn_cl_add_options(&self->variant, "-DINTEGERS -DELEMENT=%s -DWEIGHT=%s -DSUM=%s",
                       self->layer.inputs[0].element_bytes == 1 ? "uchar" : "ushort",
                       sums->weight_type == DNN_INT8 ? "char" : weight,
                       sums->is_wide ? "long" : "int");
    if (can_sum_in_parts && sums->is_wide && sums->weight_type == DNN_INT8)
        dnn_cl_add_options(&self->variant, "-DSUMS_IN_PARTS");
}

static void add_padding(dnn_cl_description *self, size_t count)
{
    dnn_type type = self->op->inputs[0]->type;
    void *padding = dnn_cl_tables_add(&self->tables, count, dnn_type_size(type),
                                      &dnn_cl_conv_of(self)->padding);
    for (size_t i = 0; padding && dnn_op_is_quantized(self->op) && i < count; i++)
        dnn_level_set(type, padding, i, self->op->formats[0].zero_point);
}

static int64_t depthwise_turns(const dnn_cl_description *self)
{
    return (int64_t)dnn_conv_taps(self->op) * self->device->tuning.tile_pixels *
           dnn_cl_load_turns(self, self->layer.output.channels);
}

static void describe_depthwise(dnn_cl_description *self)
{
    dnn_cl_layer *layer = &self->layer;
    dnn_cl_conv *conv = dnn_cl_conv_of(self);
    int64_t vectors = (int64_t)layer->output.rows * layer->output.width * layer->pixel_items;
    int pixels = self->device->tuning.tile_pixels / (self->sums.is_wide ? 2 : 1);
    if (self->device->tuning.is_gpu && vectors / pixels < GPU_DEPTHWISE_ITEMS)
        pixels = 1;
    add_types(self, false);
    dnn_cl_add_options(&self->variant, "-DTILE_PIXELS=%d", pixels);
    self->variant.work.turns += depthwise_turns(self);
    layer->row_items = (int)dnn_divide_up(layer->output.width, pixels);
    conv->group_outputs = layer->output.channels;
    conv->group_panels = 1;
    conv->panel_channels = layer->pixel_items * self->variant.lanes;
}

static int64_t tile_turns(const dnn_cl_description *self)
{
    const dnn_cl_tuning *tuning = &self->device->tuning;
    int64_t finishing = (int64_t)tuning->tile_pixels * TILE_VECTORS * 2 * (tuning->lanes + 1);
    return (int64_t)(dnn_conv_depth(self->op) + 4 * dnn_conv_taps(self->op)) + finishing;
}

/* A layer with few pixels is cut finer, so that every core has work. */
static int near_tiles(const dnn_cl_description *self, int tiles)
{
    const dnn_cl_layer *layer = &self->layer;
    size_t weight_bytes =
        dnn_conv_depth(self->op) * layer->output.channels * dnn_type_size(self->sums.weight_type);
    int64_t pixel_tiles = dnn_divide_up((int64_t)layer->output.rows * layer->output.width,
                                        self->variant.work.tile_pixels);
    int64_t for_cores = dnn_divide_up(self->device->tuning.least_items, pixel_tiles);
    int64_t for_cache = dnn_divide_up((int64_t)weight_bytes, CPU_CACHED_WEIGHT_BYTES);
    int64_t near = dnn_divide_up(tiles, for_cores > for_cache ? for_cores : for_cache);
    int64_t most = self->device->tuning.is_gpu ? 1 : DNN_CL_MOST_TURNS / tile_turns(self);
    return (int)dnn_clamp(most, 1, near);
}

static void describe_tiles(dnn_cl_description *self)
{
    const dnn_tensor *input = self->op->inputs[0];
    dnn_cl_conv *conv = dnn_cl_conv_of(self);
    dnn_cl_work *work = &self->variant.work;
    bool has_wide_tile = self->sums.is_wide && self->sums.weight_type != DNN_INT8;
    work->spread = DNN_CL_TILES;
    work->turns = tile_turns(self);
    work->tile_pixels = self->device->tuning.tile_pixels / (has_wide_tile ? 2 : 1);
    add_types(self, true);
    dnn_cl_add_options(&self->variant, "-DTILE_PIXELS=%d -DTILE_VECTORS=%d", work->tile_pixels,
                       TILE_VECTORS);
    conv->panel_channels = TILE_VECTORS * self->variant.lanes;
    conv->group_panels = (int)dnn_divide_up(conv->group_outputs, conv->panel_channels);
    conv->joins_rows = !conv->is_transposed && conv->x.dilation == 1 && conv->x.size > 1 &&
                       conv->x.size <= input->width && input->pixel_stride == conv->group_inputs;
    add_padding(self, (size_t)(conv->joins_rows ? conv->x.size : 1) * conv->group_inputs);
    int tiles = conv->group_panels * dnn_conv_of(self->op)->groups;
    conv->near_tiles = near_tiles(self, tiles);
    work->channel_tiles = (int)dnn_divide_up(tiles, conv->near_tiles);
}

/* blocks.c adds the shape of the blocks. */
static void describe_blocks(dnn_cl_description *self)
{
    static const char *const QUAD_TYPES[] = {[1] = "uint", [2] = "uint2", [4] = "float4"};
    dnn_cl_conv *conv = dnn_cl_conv_of(self);
    dnn_cl_sums *sums = &self->sums;
    int element_bytes = self->layer.inputs[0].element_bytes;
    self->variant.source = "blocks";
    self->variant.lanes = QUAD;
    self->variant.work.spread = DNN_CL_BLOCKS;
    conv->tap_inputs = (int)dnn_round_up(conv->group_inputs, QUAD);
    conv->panel_channels = TILE_VECTORS * QUAD;
    conv->group_panels = (int)dnn_divide_up(conv->group_outputs, conv->panel_channels);
    sums->has_dots = element_bytes == 1 && sums->weight_type == DNN_INT8 && !sums->is_wide &&
                     dnn_conv_taps(self->op) * conv->tap_inputs <= LONGEST_DOTS;
    add_types(self, true);
    dnn_cl_add_options(&self->variant, "-DSTORED_QUAD=%s", QUAD_TYPES[element_bytes]);
    if (sums->has_dots)
        dnn_cl_add_options(&self->variant, "-DDOTS%s", self->device->has_dp4a ? " -DHAS_DP4A" : "");
    self->variant.needs_version_3 = sums->has_dots && self->device->has_dot_extension;
    add_padding(self, QUAD);
    self->variant.work.turns = dnn_cl_least_block_turns(self);
}

/* Weights are packed in panels of channels. The last of each group is filled up with zeros. */
static int panel_count(const dnn_cl_description *self)
{
    const dnn_cl_conv *conv = dnn_cl_conv_of(self);
    return self->layer.output.channels / conv->group_outputs * conv->group_panels;
}

static size_t panel_bytes(const dnn_cl_description *self)
{
    const dnn_cl_conv *conv = dnn_cl_conv_of(self);
    return dnn_conv_taps(self->op) * conv->tap_inputs * conv->panel_channels *
           dnn_type_size(self->sums.weight_type);
}

void dnn_cl_describe_conv(dnn_cl_description *self)
{
    const dnn_op *op = self->op;
    describe_groups_and_bias(self);
    self->sums =
        (dnn_cl_sums){weight_type(op), dnn_op_is_quantized(op) && dnn_conv_of(op)->sum_bits > 32};
    dnn_cl_conv_of(self)->tap_inputs = dnn_conv_group_inputs(op);
    bool has_blocks = dnn_cl_runs_blocks(self->device);
    if (dnn_conv_is_depthwise(op) && (!has_blocks || depthwise_turns(self) < DNN_CL_MOST_TURNS / 2))
        describe_depthwise(self);
    else if (has_blocks && (self->device->tuning.is_gpu || dnn_conv_is_depthwise(op) ||
                            tile_turns(self) > DNN_CL_MOST_TURNS))
        describe_blocks(self);
    else
        describe_tiles(self);
    self->weight_bytes = panel_count(self) * panel_bytes(self);
}

/* `filters` holds the bits of floats or of int32. */
static void pack_panel(const dnn_cl_description *self, const uint32_t *filters, int count,
                       void *packed)
{
    const dnn_cl_conv *conv = dnn_cl_conv_of(self);
    size_t taps = dnn_conv_taps(self->op);
    size_t depth = dnn_conv_depth(self->op);
    size_t together = self->sums.has_dots ? QUAD : 1; /* weights of one channel */
    dnn_type type = self->sums.weight_type;
    bool is_narrow = dnn_type_is_quantized(type);
    if (count < conv->panel_channels || conv->tap_inputs > conv->group_inputs)
        memset(packed, 0, panel_bytes(self));
    for (size_t input = 0; input < (size_t)conv->group_inputs; input++) {
        size_t within = input % together;
        for (size_t tap = 0; tap < taps; tap++) {
            const uint32_t *from = filters + input * taps + tap;
            size_t to = (tap * conv->tap_inputs + input - within) * conv->panel_channels + within;
            for (int c = 0; c < count && is_narrow; c++)
                dnn_level_set(type, packed, to + c * together, (int32_t)from[c * depth]);
            for (int c = 0; c < count && !is_narrow; c++)
                ((uint32_t *)packed)[to + c] = from[c * depth];
        }
    }
}

bool dnn_cl_upload_weights(const dnn_cl_description *self, cl_mem buffer, dnn_error *error)
{
    const dnn_cl_conv *conv = dnn_cl_conv_of(self);
    size_t bytes = panel_bytes(self);
    int batch = (int)dnn_clamp(UPLOAD_BYTES / (int64_t)bytes, 1, panel_count(self));
    uint32_t *filters =
        dnn_alloc(dnn_conv_depth(self->op) * conv->panel_channels, sizeof *filters, error);
    char *packed = dnn_alloc_aligned(batch * bytes, error);
    bool ok = filters && packed;
    for (int panel = 0; ok && panel < panel_count(self); panel++) {
        int start = panel % conv->group_panels * conv->panel_channels;
        int count = dnn_min(conv->panel_channels, conv->group_outputs - start);
        int first = panel / conv->group_panels * conv->group_outputs + start;
        int waiting = panel % batch;
        ok = dnn_conv_read_filters(self->op, first, count, filters, error);
        if (ok)
            pack_panel(self, filters, count, packed + waiting * bytes);
        if (ok && (waiting + 1 == batch || panel + 1 == panel_count(self)))
            ok = dnn_cl_upload(self->device, buffer, conv->weights + (panel - waiting) * bytes,
                               (waiting + 1) * bytes, packed, error);
    }
    free(packed);
    free(filters);
    return ok;
}
