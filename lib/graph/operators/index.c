/* Joining, padding and resizing; and shapes as values. */
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "base/text.h"
#include "graph/operator.h"

static bool infer_concat(const dnn_node *node, dnn_error *error)
{
    dnn_value *output = node->outputs[0];
    int axis;
    if (!dnn_resolve_axis(dnn_node_int(node, "axis", 1), output->shape.rank, &axis, error))
        return false;
    for (int i = 1; i < node->input_count; i++) {
        const dnn_value *part = node->inputs[i];
        bool fits = part->type == output->type && part->shape.rank == output->shape.rank;
        for (int other = 0; fits && other < part->shape.rank; other++)
            fits = other == axis ||
                   dnn_sizes_agree(part->shape.dims[other], output->shape.dims[other]);
        if (!fits)
            return dnn_fail(error, "cannot join %s %s and %s %s along axis %d",
                            dnn_type_name(output->type),
                            dnn_shape_format(&node->inputs[0]->shape).text,
                            dnn_type_name(part->type), dnn_shape_format(&part->shape).text, axis);
        int64_t *size = &output->shape.dims[axis];
        bool is_open = *size == DNN_OPEN || part->shape.dims[axis] == DNN_OPEN;
        *size = is_open ? DNN_OPEN : *size + part->shape.dims[axis];
    }
    return true;
}

static const dnn_data *evaluate_concat(const dnn_node *node, int output, dnn_heap *heap,
                                       dnn_error *error)
{
    const dnn_value *result = node->outputs[output];
    int axis = dnn_node_axis(node, 1);
    char *elements = dnn_alloc_constant(result, heap, error);
    size_t count = 0;
    for (int64_t outer = 0; elements && outer < dnn_shape_product(&result->shape, 0, axis);
         outer++) {
        for (int i = 0; i < node->input_count; i++) {
            const dnn_value *part = node->inputs[i];
            size_t run = (size_t)dnn_shape_product(&part->shape, axis, part->shape.rank);
            if (!dnn_data_read(part->constant, (size_t)outer * run, run, result->type,
                               elements + count * dnn_type_size(result->type), error))
                return NULL;
            count += run;
        }
    }
    return dnn_data_in_memory(heap, result->type, count, elements, error);
}

bool dnn_node_padding(const dnn_node *node, dnn_padding *padding, dnn_error *error)
{
    *padding = (dnn_padding){.mode = dnn_node_string(node, "mode", "constant")};
    if (!dnn_text_lists("constant reflect edge wrap", padding->mode))
        return dnn_fail(error, "mode '%s' is not supported", padding->mode);
    dnn_int_list pads, axes;
    if (!dnn_node_int_list(node, 1, &pads, error) || !dnn_node_int_list(node, 3, &axes, error) ||
        !dnn_node_scalar(node, 2, &padding->fill, error))
        return false;
    int rank = node->inputs[0]->shape.rank;
    int count = axes.count ? axes.count : rank;
    if (pads.count != 2 * count)
        return dnn_fail(error, "pads has %d values, not %d", pads.count, 2 * count);
    for (int i = 0; i < count; i++) {
        int axis;
        if (!dnn_resolve_axis(axes.count ? axes.items[i] : i, rank, &axis, error))
            return false;
        padding->before[axis] = dnn_clamp(pads.items[i], INT32_MIN, INT32_MAX);
        padding->after[axis] = dnn_clamp(pads.items[count + i], INT32_MIN, INT32_MAX);
    }
    return true;
}

static void open_all(dnn_shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++)
        shape->dims[axis] = DNN_OPEN;
}

static bool infer_pad(const dnn_node *node, dnn_error *error)
{
    dnn_shape *output = &node->outputs[0]->shape;
    if (dnn_shape_is_open(output) && !node->inputs[1]->constant) {
        open_all(output);
        return true;
    }
    dnn_padding padding;
    if (!dnn_node_padding(node, &padding, error))
        return false;
    for (int axis = 0; axis < output->rank; axis++) {
        if (output->dims[axis] == DNN_OPEN)
            continue;
        output->dims[axis] += padding.before[axis] + padding.after[axis];
        if (output->dims[axis] < 0)
            return dnn_fail(error, "removes more than axis %d has", axis);
    }
    return true;
}

static bool pad_mixes_samples(const dnn_node *node)
{
    dnn_padding padding;
    dnn_error ignored = {0};
    return !dnn_node_padding(node, &padding, &ignored) || padding.before[0] != 0;
}

static unsigned pad_traits(const dnn_node *node)
{
    dnn_padding padding;
    dnn_error ignored = {0};
    if (!dnn_node_padding(node, &padding, &ignored))
        return 0;
    bool passes_gains = padding.fill == 0 && padding.before[1] == 0;
    return (padding.fill >= 0 ? DNN_KEEPS_SIGN : 0) | (passes_gains ? DNN_PASSES_GAINS : 0);
}

static bool has_sizes(const dnn_node *node)
{
    const dnn_value *sizes = dnn_node_input(node, 3);
    return sizes && dnn_shape_count(&sizes->shape) != 0;
}

static bool resolve_resize(const dnn_node *node, float scales[DNN_MAX_RANK], dnn_shape *output,
                           dnn_error *error)
{
    const dnn_shape *input = &node->inputs[0]->shape;
    const dnn_value *given = dnn_node_input(node, has_sizes(node) ? 3 : 2);
    const dnn_attribute *axes = dnn_node_attribute(node, "axes");
    int64_t count = axes ? (int64_t)axes->count : input->rank;
    if (!given || count > input->rank || dnn_shape_count(&given->shape) != count)
        return dnn_fail(error, "needs one scale or size per axis");
    double numbers[DNN_MAX_RANK] = {0};
    if (given->constant && !dnn_data_read(given->constant, 0, count, DNN_FLOAT64, numbers, error))
        return false;
    *output = *input;
    for (int axis = 0; axis < DNN_MAX_RANK; axis++)
        scales[axis] = 1;
    for (int i = 0; i < count; i++) {
        int axis;
        if (!dnn_resolve_axis(axes ? axes->ints[i] : i, input->rank, &axis, error))
            return false;
        if (!given->constant || (input->dims[axis] == DNN_OPEN && !has_sizes(node))) {
            output->dims[axis] = DNN_OPEN;
            continue;
        }
        float old_size = (float)input->dims[axis];
        double size = has_sizes(node) ? numbers[i] : floorf(old_size * (float)numbers[i]);
        if (!(size >= 1 && size <= INT32_MAX))
            return dnn_fail(error, "axis %d would have a size of %g", axis, size);
        output->dims[axis] = (int64_t)size;
        scales[axis] = has_sizes(node) ? (float)size / old_size : (float)numbers[i];
    }
    return true;
}

bool dnn_node_resize_scales(const dnn_node *node, float scales[DNN_MAX_RANK], dnn_error *error)
{
    dnn_shape output;
    return resolve_resize(node, scales, &output, error);
}

static bool infer_resize(const dnn_node *node, dnn_error *error)
{
    static const struct {
        const char *attribute, *supported;
    } choices[] = {
        {"mode", "nearest linear cubic"},
        {"nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil"},
        {"coordinate_transformation_mode",
         "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric"},
        {"keep_aspect_ratio_policy", "stretch"},
    };
    for (int i = 0; i < DNN_COUNT(choices); i++) {
        const char *choice = dnn_node_string(node, choices[i].attribute, NULL);
        if (choice && !dnn_text_lists(choices[i].supported, choice))
            return dnn_fail(error, "%s '%s' is not supported", choices[i].attribute, choice);
    }
    float scales[DNN_MAX_RANK];
    return resolve_resize(node, scales, &node->outputs[0]->shape, error);
}

static unsigned resize_traits(const dnn_node *node)
{
    float scales[DNN_MAX_RANK];
    dnn_error ignored = {0};
    bool keeps_channels = dnn_node_resize_scales(node, scales, &ignored) && scales[1] == 1;
    unsigned traits = keeps_channels ? DNN_PASSES_GAINS : 0;
    const char *mode = dnn_node_string(node, "mode", "nearest");
    if (strcmp(mode, "nearest") == 0)
        return traits | DNN_MOVES_VALUES | DNN_KEEPS_SIGN;
    if (strcmp(mode, "linear") == 0)
        return traits | DNN_AVERAGES | DNN_KEEPS_SIGN;
    return traits | DNN_AVERAGES; /* cubic taps can be negative */
}

static int shape_bound(const dnn_node *node, const char *name, int fallback)
{
    int rank = node->inputs[0]->shape.rank;
    int64_t bound = dnn_node_int(node, name, fallback);
    return (int)dnn_clamp(bound < 0 ? bound + rank : bound, 0, rank);
}

static bool infer_shape(const dnn_node *node, dnn_error *error)
{
    (void)error;
    int count = shape_bound(node, "end", DNN_MAX_RANK) - shape_bound(node, "start", 0);
    node->outputs[0]->type = DNN_INT64;
    node->outputs[0]->shape = (dnn_shape){1, {dnn_max(count, 0)}};
    return true;
}

static const dnn_data *evaluate_shape(const dnn_node *node, int output, dnn_heap *heap,
                                      dnn_error *error)
{
    size_t count = (size_t)node->outputs[output]->shape.dims[0];
    const int64_t *first = node->inputs[0]->shape.dims + shape_bound(node, "start", 0);
    const int64_t *sizes = dnn_heap_copy(heap, first, count, sizeof *first, error);
    return dnn_data_in_memory(heap, DNN_INT64, count, sizes, error);
}

static bool infer_grid_sample(const dnn_node *node, dnn_error *error)
{
    const dnn_shape *image = &node->inputs[0]->shape;
    const dnn_shape *grid = &node->inputs[1]->shape;
    const char *mode = dnn_node_string(node, "mode", "linear");
    const char *margin = dnn_node_string(node, "padding_mode", "zeros");
    if (!dnn_text_lists("nearest linear cubic", mode))
        return dnn_fail(error, "mode '%s' is not supported", mode);
    if (!dnn_text_lists("zeros border reflection", margin))
        return dnn_fail(error, "padding_mode '%s' is not supported", margin);
    if (image->rank != 4 || !dnn_type_is_float(node->inputs[0]->type) ||
        dnn_shape_count(image) == 0)
        return dnn_fail(error, "only 2-D images of floats are supported, not %s of shape %s",
                        dnn_type_name(node->inputs[0]->type), dnn_shape_format(image).text);
    if (grid->rank != 4 || !dnn_sizes_agree(grid->dims[0], image->dims[0]) ||
        !dnn_sizes_agree(grid->dims[3], 2))
        return dnn_fail(error, "a grid of shape %s does not fit an image of %s",
                        dnn_shape_format(grid).text, dnn_shape_format(image).text);
    node->outputs[0]->shape.dims[2] = grid->dims[1];
    node->outputs[0]->shape.dims[3] = grid->dims[2];
    return true;
}

static bool has_constant_input(const dnn_node *node)
{
    return node->inputs[0]->constant || node->inputs[1]->constant;
}

const dnn_operator dnn_index_operators[] = {
    {
        .name = "GridSample",
        .traits = DNN_MAGNIFIES_ERRORS,
        .min_inputs = 2,
        .max_inputs = 2,
        .attributes = "align_corners:i mode:s padding_mode:s",
        .infer = infer_grid_sample,
        .mixes_samples = has_constant_input,
    },
    {
        .name = "Concat",
        .min_inputs = 1,
        .max_inputs = DNN_MANY,
        .attributes = "axis:i",
        .infer = infer_concat,
        .evaluate = evaluate_concat,
        .role = DNN_ROLE_CONCAT,
        .traits = DNN_MOVES_VALUES | DNN_KEEPS_SIGN | DNN_KEEPS_SAMPLES_APART,
    },
    {
        .name = "Pad",
        .min_inputs = 2,
        .max_inputs = 4,
        .attributes = "mode:s",
        .infer = infer_pad,
        .mixes_samples = pad_mixes_samples,
        .role = DNN_ROLE_PAD,
        .traits = DNN_MOVES_VALUES | DNN_FILLS | DNN_HAS_ONE_OPERAND,
        .more_traits = pad_traits,
    },
    {
        .name = "Resize",
        .min_inputs = 1,
        .max_inputs = 4,
        .attributes = "antialias:i axes:I coordinate_transformation_mode:s cubic_coeff_a:f "
                      "exclude_outside:i extrapolation_value:f keep_aspect_ratio_policy:s mode:s "
                      "nearest_mode:s",
        .infer = infer_resize,
        .role = DNN_ROLE_RESIZE,
        .traits = DNN_HAS_ONE_OPERAND | DNN_KEEPS_SAMPLES_APART,
        .more_traits = resize_traits,
    },
    {
        .name = "Shape",
        .min_inputs = 1,
        .max_inputs = 1,
        .attributes = "end:i start:i",
        .infer = infer_shape,
        .evaluate = evaluate_shape,
        .role = DNN_ROLE_SHAPE,
        .reads_shape_only = true,
    },
    {0},
};
