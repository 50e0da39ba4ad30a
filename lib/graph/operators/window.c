/* Convolutions and pools. */
#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "base/text.h"
#include "graph/composite/composite.h"
#include "graph/operator.h"

/* Keeps all position arithmetic within an int. */
enum { MAX_EXTENT = 1 << 28 };

enum { DEPTH, HEIGHT, WIDTH, AXES };

static bool is_transposed(const dnn_node *node)
{
    return dnn_has_trait(node, DNN_IS_TRANSPOSED);
}

static bool is_global(const dnn_node *node)
{
    return dnn_has_trait(node, DNN_IS_GLOBAL);
}

static bool has_weights(const dnn_node *node)
{
    return dnn_has_role(node, DNN_ROLE_CONVOLUTION);
}

/* Reads entry `index` of a list of `count`; leaves `*number` alone if there is no list. */
static bool read_entry(const dnn_node *node, const char *name, int index, int count, int least,
                       int *number, dnn_error *error)
{
    const dnn_attribute *list = dnn_node_attribute(node, name);
    if (!list)
        return true;
    if (list->count != (size_t)count)
        return dnn_fail(error, "%s has %zu values, not %d", name, list->count, count);
    if (list->ints[index] < least || list->ints[index] > MAX_EXTENT)
        return dnn_fail(error, "%s of %" PRId64 " is out of range", name, list->ints[index]);
    *number = (int)list->ints[index];
    return true;
}

static bool read_axis(const dnn_node *node, int index, int count, dnn_window_axis *axis,
                      dnn_error *error)
{
    int implied = 0;
    if (has_weights(node) || is_global(node))
        implied = (int)node->inputs[is_global(node) ? 0 : 1]->shape.dims[2 + index];
    *axis = (dnn_window_axis){.size = implied, .stride = 1, .dilation = 1};
    if (!read_entry(node, "kernel_shape", index, count, 1, &axis->size, error) ||
        !read_entry(node, "strides", index, count, 1, &axis->stride, error) ||
        !read_entry(node, "dilations", index, count, 1, &axis->dilation, error) ||
        !read_entry(node, "pads", index, 2 * count, 0, &axis->pad_before, error) ||
        !read_entry(node, "pads", count + index, 2 * count, 0, &axis->pad_after, error))
        return false;
    if (axis->size < 1 || (implied && axis->size != implied))
        return dnn_fail(error, "kernel_shape is missing, or differs from the weights' shape");
    if (dnn_window_reach(axis) > MAX_EXTENT)
        return dnn_fail(error, "the window is too large");
    return true;
}

static void split_padding(dnn_window_axis *axis, int64_t total, bool odd_cell_last)
{
    int half = (int)(total >> 1);
    axis->pad_before = odd_cell_last ? half : (int)total - half;
    axis->pad_after = (int)total - axis->pad_before;
}

static bool slide(const dnn_node *node, const char *rule, int64_t input, dnn_window_axis *axis,
                  int64_t *output, dnn_error *error)
{
    int64_t reach = dnn_window_reach(axis);
    if (strncmp(rule, "SAME", 4) == 0) {
        int64_t total = (dnn_divide_up(input, axis->stride) - 1) * axis->stride + reach - input;
        split_padding(axis, total > 0 ? total : 0, strcmp(rule, "SAME_UPPER") == 0);
    }
    int64_t room = input + axis->pad_before + axis->pad_after - reach;
    bool rounds_up = dnn_node_int(node, "ceil_mode", 0) != 0;
    if (rounds_up)
        room += axis->stride - 1;
    if (room < 0)
        return dnn_fail(error, "a window of %" PRId64 " does not fit an input of %" PRId64, reach,
                        input);
    *output = room / axis->stride + 1;
    if (rounds_up && (*output - 1) * axis->stride >= input + axis->pad_before)
        --*output;
    if (!has_weights(node) && (axis->pad_before >= reach || axis->pad_after >= reach))
        return dnn_fail(error, "the padding must be smaller than the window");
    return true;
}

static bool spread(const dnn_node *node, const char *rule, int index, int64_t input,
                   dnn_window_axis *axis, int64_t *output, dnn_error *error)
{
    int count = node->inputs[0]->shape.rank - 2;
    int extra = 0;
    int wanted = 0;
    if (!read_entry(node, "output_padding", index, count, 0, &extra, error) ||
        !read_entry(node, "output_shape", index, count, 1, &wanted, error))
        return false;
    int64_t full = (input - 1) * axis->stride + dnn_window_reach(axis) + extra;
    if (full > MAX_EXTENT)
        return dnn_fail(error, "the output is too large");
    if (wanted || strncmp(rule, "SAME", 4) == 0) {
        int64_t total = full - (wanted ? wanted : input * axis->stride);
        if (total < 0)
            return dnn_fail(error, "an output larger than the windows cover is not supported");
        split_padding(axis, total, strcmp(rule, "SAME_UPPER") == 0);
    }
    *output = full - axis->pad_before - axis->pad_after;
    return *output > 0 || dnn_fail(error, "the padding leaves no output");
}

static bool resolve(const dnn_node *node, dnn_window_axis axes[AXES], dnn_shape *output,
                    dnn_error *error)
{
    const dnn_shape *input = &node->inputs[0]->shape;
    const char *rule = dnn_node_string(node, "auto_pad", "NOTSET");
    if (input->rank < 3 || input->rank > 2 + AXES)
        return dnn_fail(error, "an input of shape %s is not supported: windows have 1 to 3 axes",
                        dnn_shape_format(input).text);
    if (!dnn_text_lists("NOTSET VALID SAME_UPPER SAME_LOWER", rule))
        return dnn_fail(error, "auto_pad '%s' is not supported", rule);
    for (int i = 0; i < AXES; i++)
        axes[i] = dnn_window_of_size(1, 1).x;
    *output = *input;
    int count = input->rank - 2;
    for (int index = 0; index < count; index++) {
        dnn_window_axis *axis = &axes[AXES - count + index];
        int64_t size = input->dims[2 + index];
        int64_t *result = &output->dims[2 + index];
        if (size == DNN_OPEN && is_global(node)) {
            *result = 1;
            continue;
        }
        if (!read_axis(node, index, count, axis, error))
            return false;
        if (strcmp(rule, "NOTSET") != 0 && axis->pad_before + axis->pad_after > 0)
            return dnn_fail(error, "has both auto_pad and pads");
        if (size == DNN_OPEN)
            continue;
        if (size < 1 || size > MAX_EXTENT)
            return dnn_fail(error, "an input of shape %s is not supported",
                            dnn_shape_format(input).text);
        if (is_transposed(node) ? !spread(node, rule, index, size, axis, result, error)
                                : !slide(node, rule, size, axis, result, error))
            return false;
    }
    return true;
}

bool dnn_node_window(const dnn_node *node, dnn_window *window, dnn_error *error)
{
    dnn_window_axis axes[AXES];
    dnn_shape output;
    if (!resolve(node, axes, &output, error))
        return false;
    *window = (dnn_window){.y = axes[HEIGHT], .x = axes[WIDTH]};
    return true;
}

static bool infer_pool(const dnn_node *node, dnn_error *error)
{
    dnn_window_axis axes[AXES];
    if (!resolve(node, axes, &node->outputs[0]->shape, error))
        return false;
    if (node->output_count > 1) {
        node->outputs[1]->type = DNN_INT64;
        node->outputs[1]->shape = node->outputs[0]->shape;
    }
    return true;
}

static bool infer_conv(const dnn_node *node, dnn_error *error)
{
    const dnn_shape *input = &node->inputs[0]->shape;
    const dnn_shape *weights = &node->inputs[1]->shape;
    int64_t groups = dnn_node_int(node, "group", 1);
    bool fits = weights->rank == input->rank && weights->rank >= 2 && groups >= 1 &&
                dnn_shape_count(weights) > 0 && weights->dims[0] % groups == 0;
    int64_t spread_channels = fits ? weights->dims[1] * groups : 0;
    int64_t inputs = is_transposed(node) ? weights->dims[0] : spread_channels;
    int64_t outputs = is_transposed(node) ? spread_channels : weights->dims[0];
    if (!fits || !dnn_sizes_agree(inputs, input->dims[1]))
        return dnn_fail(error,
                        "weights of shape %s in %" PRId64 " groups do not fit an input of %s",
                        dnn_shape_format(weights).text, groups, dnn_shape_format(input).text);
    const dnn_value *bias = dnn_node_input(node, 2);
    if (bias && (bias->shape.rank != 1 || bias->shape.dims[0] != outputs))
        return dnn_fail(error, "a bias of shape %s does not fit %" PRId64 " channels",
                        dnn_shape_format(&bias->shape).text, outputs);
    if (!infer_pool(node, error))
        return false;
    node->outputs[0]->shape.dims[1] = outputs;
    return true;
}

bool dnn_node_depth_window(const dnn_node *node, dnn_window_axis *depth, dnn_shape *output,
                           dnn_error *error)
{
    dnn_window_axis axes[AXES];
    if (!node->op->infer(node, error) || !resolve(node, axes, output, error))
        return false;
    *depth = axes[DEPTH];
    *output = node->outputs[0]->shape;
    return true;
}

static bool infer_unpool(const dnn_node *node, dnn_error *error)
{
    if (node->inputs[0]->shape.rank == 2 + AXES)
        return dnn_fail(error, "unpooling a volume is not supported");
    if (!infer_pool(node, error))
        return false;
    /* The size may come from the shape of a tensor that is still open. */
    const dnn_value *given = dnn_node_input(node, 2);
    if (given && !given->constant && dnn_has_role(given->producer, DNN_ROLE_SHAPE)) {
        dnn_shape *output = &node->outputs[0]->shape;
        for (int axis = 2; axis < output->rank; axis++)
            output->dims[axis] = DNN_OPEN;
        return true;
    }
    dnn_int_list size;
    if (!dnn_node_int_list(node, 2, &size, error))
        return false;
    return size.count == 0 ||
           dnn_shape_from(&node->outputs[0]->shape, size.items, size.count, error);
}

#define VOLUMES(recipe_) .recipe = (recipe_), .recipe_from_rank = 2 + AXES
#define WINDOW "auto_pad:s dilations:I kernel_shape:I pads:I strides:I "

enum { POOLS = DNN_KEEPS_SIGN | DNN_PASSES_GAINS | DNN_KEEPS_SAMPLES_APART };

const dnn_operator dnn_window_operators[] = {
    {
        .name = "AveragePool",
        .min_inputs = 1,
        .max_inputs = 1,
        .attributes = WINDOW "ceil_mode:i count_include_pad:i",
        .infer = infer_pool,
        VOLUMES(dnn_pool_volume),
        .role = DNN_ROLE_AVERAGE_POOL,
        .traits = POOLS | DNN_AVERAGES,
    },
    {
        .name = "Conv",
        .min_inputs = 2,
        .max_inputs = 3,
        .attributes = WINDOW "group:i",
        .infer = infer_conv,
        VOLUMES(dnn_convolve_volume),
        .mixes_samples = dnn_has_varying_weights,
        .role = DNN_ROLE_CONVOLUTION,
        .traits = DNN_TAKES_BIAS,
    },
    {
        .name = "ConvTranspose",
        .min_inputs = 2,
        .max_inputs = 3,
        .attributes = WINDOW "group:i output_padding:I output_shape:I",
        .infer = infer_conv,
        VOLUMES(dnn_convolve_volume),
        .mixes_samples = dnn_has_varying_weights,
        .role = DNN_ROLE_CONVOLUTION,
        .traits = DNN_TAKES_BIAS | DNN_IS_TRANSPOSED,
    },
    {
        .name = "GlobalAveragePool",
        .min_inputs = 1,
        .max_inputs = 1,
        .infer = infer_pool,
        VOLUMES(dnn_pool_volume),
        .role = DNN_ROLE_AVERAGE_POOL,
        .traits = POOLS | DNN_AVERAGES | DNN_IS_GLOBAL,
    },
    {
        .name = "GlobalMaxPool",
        .min_inputs = 1,
        .max_inputs = 1,
        .infer = infer_pool,
        VOLUMES(dnn_pool_volume),
        .role = DNN_ROLE_MAX_POOL,
        .traits = POOLS | DNN_MOVES_VALUES | DNN_IS_GLOBAL,
    },
    {
        .name = "MaxPool",
        .min_inputs = 1,
        .max_inputs = 1,
        .attributes = WINDOW "ceil_mode:i storage_order:i",
        .infer = infer_pool,
        VOLUMES(dnn_pool_volume),
        .role = DNN_ROLE_MAX_POOL,
        .traits = POOLS | DNN_MOVES_VALUES,
        .extra_outputs = 1,
    },
    {
        .name = "MaxUnpool",
        .min_inputs = 2,
        .max_inputs = 3,
        .attributes = "kernel_shape:I pads:I strides:I",
        .infer = infer_unpool,
        .traits = POOLS | DNN_IS_TRANSPOSED,
    },
    {0},
};
