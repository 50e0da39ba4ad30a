#include "backends/opencl/blocks.h"

#include "backends/opencl/conv.h"
#include "ops/conv.h"

enum {
    GROUP_ITEMS = 256,
    LEAST_LOCAL_BYTES = 32 << 10, /* what OpenCL 1.2 promises */
    FILLING_ITEMS = 16384,        /* fewer leave most of a GPU idle */
    STAGE_TURNS = 4,              /* allows for a compiler that does not unroll every loop */
};

/* As kernels/blocks.cl names them. The splits take the rest of a group's items. */
typedef struct block_shape {
    int tile_pixels, pixel_items, channel_items, split_quads;
} block_shape;

/* From large blocks, which load the least, to small ones, which split the depth the most. */
static const block_shape SHAPES[] = {
    {8, 16, 16, 4}, {4, 16, 16, 8}, {4, 32, 8, 4}, {4, 64, 4, 4}, {8, 8, 8, 4},
    {4, 16, 8, 4},  {4, 16, 4, 2},  {4, 8, 8, 4},  {8, 4, 8, 4},  {4, 8, 4, 4},
    {4, 16, 2, 2},  {4, 4, 4, 4},   {4, 4, 4, 2},  {4, 4, 2, 2},  {1, 1, 2, 1},
};

static int splits_of(const block_shape *shape)
{
    return GROUP_ITEMS / shape->pixel_items / shape->channel_items;
}

/* The size of block_memory. */
static size_t local_bytes(const block_shape *shape, const dnn_cl_sums *sums)
{
    size_t quads = (size_t)splits_of(shape) * shape->split_quads;
    size_t rows = sums->has_dots ? quads : 4 * quads;
    size_t weights = shape->channel_items * (rows + 1) * sizeof(cl_int4);
    size_t inputs = (quads + 1) * shape->pixel_items * shape->tile_pixels *
                    (sums->has_dots ? sizeof(cl_uint) : sizeof(cl_int4));
    size_t shares =
        (sums->is_wide ? sizeof(cl_long4) : sizeof(cl_int4)) * GROUP_ITEMS * shape->tile_pixels;
    return dnn_max_size(weights + inputs, shares);
}

static int64_t depth_quads(const dnn_cl_description *description)
{
    return (int64_t)dnn_conv_taps(description->op) * dnn_cl_conv_of(description)->tap_inputs / 4;
}

static dnn_cl_variant variant_of(const dnn_cl_description *description, const block_shape *shape)
{
    dnn_cl_variant variant = description->variant;
    dnn_cl_add_options(&variant,
                       "-DTILE_PIXELS=%d -DPIXEL_ITEMS=%d -DCHANNEL_ITEMS=%d -DSPLITS=%d "
                       "-DSPLIT_QUADS=%d",
                       shape->tile_pixels, shape->pixel_items, shape->channel_items,
                       splits_of(shape), shape->split_quads);
    dnn_cl_work *work = &variant.work;
    work->group_items = GROUP_ITEMS;
    work->tile_pixels = shape->pixel_items * shape->tile_pixels;
    work->channel_tiles = (int)dnn_divide_up(dnn_conv_group_outputs(description->op),
                                             (int64_t)shape->channel_items * variant.lanes);
    work->groups = dnn_conv_of(description->op)->groups;
    work->turns = STAGE_TURNS * dnn_divide_up(depth_quads(description),
                                              (int64_t)splits_of(shape) * shape->split_quads);
    variant.stage_quads = splits_of(shape) * shape->split_quads;
    variant.block_channels = shape->channel_items * variant.lanes;
    return variant;
}

bool dnn_cl_runs_blocks(const dnn_cl_device *device)
{
    return device->group_limit >= GROUP_ITEMS && device->local_bytes >= LEAST_LOCAL_BYTES;
}

int64_t dnn_cl_least_block_turns(const dnn_cl_description *description)
{
    return variant_of(description, &SHAPES[DNN_COUNT(SHAPES) - 1]).work.turns;
}

int dnn_cl_list_variants(const dnn_cl_description *description,
                         dnn_cl_variant variants[DNN_CL_MOST_VARIANTS])
{
    if (description->variant.work.spread != DNN_CL_BLOCKS) {
        variants[0] = description->variant;
        return 1;
    }
    int count = 0;
    for (int i = 0; i < DNN_COUNT(SHAPES); i++) {
        variants[count] = variant_of(description, &SHAPES[i]);
        bool is_last = i + 1 == DNN_COUNT(SHAPES); /* it has the least memory and turns */
        count += is_last ||
                 (local_bytes(&SHAPES[i], &description->sums) <= description->device->local_bytes &&
                  variants[count].work.turns <= DNN_CL_MOST_TURNS);
    }
    return count;
}

static double groups_of(const dnn_cl_work *work, int rows)
{
    return (double)dnn_divide_up((int64_t)rows * work->row_items, work->tile_pixels) *
           work->channel_tiles * work->groups;
}

/* The quads that all groups load, padding included, which is most of their work. */
static double loads_of(const dnn_cl_description *description, const dnn_cl_variant *variant,
                       int rows)
{
    double quads = (double)dnn_round_up(depth_quads(description), variant->stage_quads);
    return groups_of(&variant->work, rows) * quads *
           (variant->work.tile_pixels + variant->block_channels);
}

int dnn_cl_keep_likely(const dnn_cl_description *description, int rows, dnn_cl_variant *variants,
                       int count)
{
    if (count == 1)
        return count;
    /* A variant is judged by its loads, as if it had at least enough groups to fill a GPU. */
    double costs[DNN_CL_MOST_VARIANTS];
    int best = 0;
    for (int i = 0; i < count; i++) {
        double shortfall = FILLING_ITEMS / (groups_of(&variants[i].work, rows) * GROUP_ITEMS);
        costs[i] = loads_of(description, &variants[i], rows) * (shortfall > 1 ? shortfall : 1);
        best = costs[i] < costs[best] ? i : best;
    }
    dnn_cl_variant cheapest = variants[best];
    int kept = 0;
    for (int i = 0; i < count; i++) {
        if (costs[i] <= 3 * costs[best] &&
            groups_of(&variants[i].work, rows) * GROUP_ITEMS >= FILLING_ITEMS)
            variants[kept++] = variants[i];
    }
    if (kept == 0)
        variants[kept++] = cheapest;
    return kept;
}
