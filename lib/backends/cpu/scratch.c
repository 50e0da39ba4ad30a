#include "backends/cpu/scratch.h"

enum {
    LINE_FLOATS = DNN_CACHE_LINE / sizeof(float),
    LEAST_CHANNELS = 16,    /* with fewer, the transforms cost more than they save */
    FEW_ROW_INPUTS = 64,    /* up to this many, rows save too little for just those channels */
    LEAST_PATCHES = 10,     /* with fewer, reading the larger weights does */
    MOST_DILATION = 4,      /* with more, bands grow too tall for a small plan */
    LEAST_USED_OUTPUTS = 3, /* of a patch along a row, on average */
    /* Weights up to this size stay in the cache, so short chunks cost nothing. */
    CACHED_WEIGHT_BYTES = 640 << 10,
    SHORT_CHUNK = 12,
    LONG_CHUNK = 30,
};

static int64_t patch_count(const dnn_op *op, int size)
{
    const dnn_window *window = &dnn_conv_of(op)->window;
    return (int64_t)dnn_winograd_squares(&window->y, size, op->outputs[0]->rows) *
           dnn_winograd_squares(&window->x, size, op->outputs[0]->width);
}

static bool suits(const dnn_window_axis *axis)
{
    return (axis->size == 3 || axis->size == 5) && axis->stride == 1 &&
           axis->dilation <= MOST_DILATION;
}

int dnn_winograd_size(const dnn_op *op)
{
    const dnn_window *window = &dnn_conv_of(op)->window;
    bool is_one_of_a_batch = op->outputs[0]->rows != op->outputs[0]->root->rows;
    if (!dnn_op_is_float(op) || is_one_of_a_batch || dnn_conv_of(op)->is_transposed ||
        !suits(&window->y) || !suits(&window->x) || window->y.size != window->x.size ||
        dnn_conv_group_inputs(op) < LEAST_CHANNELS || dnn_conv_group_outputs(op) < LEAST_CHANNELS)
        return 0;
    int size = DNN_WINOGRAD_SIDE + 1 - window->x.size;
    int64_t patches = patch_count(op, size);
    int64_t direct =
        (int64_t)op->outputs[0]->rows * op->outputs[0]->width * (int64_t)dnn_conv_taps(op);
    return patches >= LEAST_PATCHES && 2 * patches * DNN_WINOGRAD_POINTS <= direct ? size : 0;
}

bool dnn_suits_winograd_rows(const dnn_op *op)
{
    const dnn_window *window = &dnn_conv_of(op)->window;
    if (!dnn_op_is_float(op) || dnn_conv_of(op)->is_transposed || window->y.size != 3 ||
        window->x.size != 3 || window->x.stride != 1 || window->x.dilation > MOST_DILATION ||
        dnn_conv_group_inputs(op) < LEAST_CHANNELS || dnn_conv_group_outputs(op) < LEAST_CHANNELS)
        return false;
    int inputs = dnn_conv_group_inputs(op);
    if (dnn_min(inputs, dnn_conv_group_outputs(op)) == LEAST_CHANNELS && inputs <= FEW_ROW_INPUTS)
        return false;
    int width = op->outputs[0]->width;
    return dnn_winograd_squares(&window->x, DNN_WINOGRAD_ROW_OUTPUTS, width) <=
           width / LEAST_USED_OUTPUTS;
}

dnn_winograd_layout dnn_winograd_layout_of(const dnn_op *op)
{
    size_t inputs = dnn_round_up((size_t)dnn_conv_group_inputs(op), LINE_FLOATS);
    size_t weight_bytes =
        DNN_WINOGRAD_POINTS * inputs * (size_t)op->outputs[0]->channels * sizeof(float);
    size_t patches = dnn_min_size((size_t)patch_count(op, dnn_conv_of(op)->winograd_size),
                                  weight_bytes <= CACHED_WEIGHT_BYTES ? SHORT_CHUNK : LONG_CHUNK);
    /* An odd number of lines per point keeps the points in different cache sets. */
    dnn_winograd_layout layout = {
        .patches = (int)patches,
        .patch_inputs = inputs,
        .point_inputs = patches * inputs | LINE_FLOATS,
        .point_products = patches * DNN_WINOGRAD_BLOCK_CHANNELS | LINE_FLOATS,
    };
    layout.total = DNN_WINOGRAD_POINTS * (layout.point_inputs + layout.point_products) + inputs;
    return layout;
}

static bool has_short_rows(const dnn_op *op)
{
    return (int64_t)dnn_conv_of(op)->window.x.size * op->inputs[0]->channels <=
           DNN_JOINED_ROW_FLOATS;
}

/* As a short-time Fourier transform does. No window then needs a padded copy. */
static bool frames_a_signal(const dnn_op *op)
{
    const dnn_window_axis *axis = &dnn_conv_of(op)->window.x;
    int64_t end = (int64_t)(op->outputs[0]->width - 1) * axis->stride + axis->size;
    return op->inputs[0]->channels == 1 && axis->pad_before == 0 && end <= op->inputs[0]->width;
}

bool dnn_conv_joins_rows(const dnn_op *op)
{
    const dnn_conv *conv = dnn_conv_of(op);
    return conv->groups == 1 && !conv->is_transposed && conv->window.x.dilation == 1 &&
           conv->window.x.size > 1 && (has_short_rows(op) || frames_a_signal(op));
}

/* Short integer windows are laid out many at a time, to spread the cost of starting a tile. */
enum { SHORT_WINDOWS_BYTES = 4096 };

/* Per pixel of a tile, integers take a 16-bit copy of the window. Floats take a pointer per tap
 * and, where rows are joined, a padded copy of the window; and one run of zeros in all. */
size_t dnn_conv_scratch_bytes(const dnn_op *op)
{
    if (dnn_conv_is_depthwise(op) || dnn_conv_of(op)->has_winograd_rows || dnn_conv_of(op)->is_bf16)
        return 0;
    if (dnn_conv_of(op)->winograd_size)
        return dnn_winograd_layout_of(op).total * sizeof(float);
    size_t depth = dnn_conv_depth(op);
    size_t pixels = (size_t)op->outputs[0]->rows * (size_t)op->outputs[0]->width;
    if (dnn_op_is_quantized(op)) {
        size_t runs = (size_t)dnn_conv_of(op)->window.y.size;
        size_t window_bytes = runs * dnn_round_up(depth / runs, 2) * sizeof(int16_t);
        size_t windows = dnn_max_size(DNN_INTEGER_TILE_PIXELS, SHORT_WINDOWS_BYTES / window_bytes);
        return dnn_min_size(pixels, windows) * window_bytes;
    }
    size_t copies =
        dnn_conv_joins_rows(op) && has_short_rows(op) ? DNN_FLOAT_TILE_PIXELS * depth : 0;
    size_t zeros = (size_t)dnn_max(dnn_conv_group_inputs(op), DNN_JOINED_ROW_FLOATS);
    return DNN_FLOAT_TILE_PIXELS * dnn_conv_taps(op) * sizeof(uint64_t) +
           (copies + zeros) * sizeof(float);
}

size_t dnn_recurrent_scratch_bytes(const dnn_op *op)
{
    return (size_t)op->inputs[0]->channels * sizeof(float) + DNN_CACHE_LINE;
}

size_t dnn_dynamic_level_bytes(int depth)
{
    return dnn_round_up((size_t)depth * sizeof(int16_t), DNN_CACHE_LINE);
}
