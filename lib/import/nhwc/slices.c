/* Operators that add or remove the ends of axes. */
#include "base/numbers.h"
#include "import/nhwc/nhwc.h"

enum { MAX_MIRRORED = 1 << 20 };

/* From a pair per axis of the origin to ONNX's list for the input's value. */
static dnn_int_list read_pads(dnn_nhwc_layer *layer)
{
    dnn_int_list pairs = dnn_nhwc_list(layer, 1);
    int rank = dnn_nhwc_shape(layer->inputs[0]).rank;
    dnn_int_list pads = {2 * rank, {0}};
    if (pairs.count != pads.count)
        dnn_build_fail(layer->builder, "needs two paddings for each of %d axes", rank);
    for (int i = 0; i < pads.count; i++) {
        if (pairs.items[i] < 0)
            dnn_build_fail(layer->builder, "a padding is negative");
        pads.items[i % 2 * rank + dnn_nhwc_axis(layer->builder, layer->inputs[0], i / 2)] =
            pairs.items[i];
    }
    return pads;
}

static dnn_node *pad_node(dnn_nhwc_layer *layer, const dnn_int_list *pads)
{
    dnn_builder *builder = layer->builder;
    dnn_node *node = dnn_build_node(builder, "Pad", layer->name, layer->inputs[0].value);
    dnn_build_input(
        builder, node,
        dnn_build_int64s(builder, dnn_nhwc_part(layer, "pads"), pads->items, pads->count));
    return node;
}

dnn_nhwc dnn_nhwc_pad(dnn_nhwc_layer *layer)
{
    dnn_int_list pads = read_pads(layer);
    dnn_node *node = pad_node(layer, &pads);
    if (layer->inputs[2].value)
        dnn_build_input(layer->builder, node,
                        dnn_build_reshape(layer->builder, dnn_nhwc_part(layer, "fill"),
                                          layer->inputs[2].value, (dnn_shape){0}));
    return (dnn_nhwc){dnn_build_finish(layer->builder, node), layer->inputs[0].is_planar};
}

/* A mirror that repeats the edge, which ONNX has no mode for. */
static dnn_value *mirror_axis(dnn_nhwc_layer *layer, dnn_value *input, int axis, int64_t before,
                              int64_t after)
{
    if (!input || before + after == 0)
        return input;
    int64_t size = input->shape.dims[axis];
    if (size == DNN_OPEN)
        dnn_build_fail_as(layer->builder, DNN_ERROR_OPEN_SHAPE, "the axis that it pads is open");
    if (before > size || after > size || size > MAX_MIRRORED)
        dnn_build_fail(layer->builder, "the padding does not fit an axis of %lld", (long long)size);
    int64_t count = before + size + after;
    int64_t *sources = dnn_build_alloc(layer->builder, (size_t)count, sizeof *sources);
    for (int64_t i = 0; sources && i < count; i++) {
        int64_t position = i < before ? before - 1 - i : i - before;
        sources[i] = position < size ? position : 2 * size - 1 - position;
    }
    return sources ? dnn_nhwc_pick(layer, input, axis, sources, count) : NULL;
}

dnn_nhwc dnn_nhwc_mirror_pad(dnn_nhwc_layer *layer)
{
    dnn_int_list pads = read_pads(layer);
    dnn_nhwc result = layer->inputs[0];
    if (!layer->settings.repeats_edge) {
        dnn_node *node = pad_node(layer, &pads);
        dnn_build_string(layer->builder, node, "mode", "reflect");
        return (dnn_nhwc){dnn_build_finish(layer->builder, node), result.is_planar};
    }
    for (int axis = 0, rank = pads.count / 2; axis < rank; axis++)
        result.value =
            mirror_axis(layer, result.value, axis, pads.items[axis], pads.items[rank + axis]);
    return result;
}

/* ONNX's four lists. */
typedef struct ranges {
    dnn_int_list starts, ends, axes, steps;
} ranges;

static void push(dnn_int_list *list, int64_t item)
{
    list->items[list->count++] = item;
}

static void add_range(dnn_nhwc_layer *layer, ranges *slice, int axis, int64_t start, int64_t end,
                      int64_t step)
{
    /* A range that spells out the batch size must hold for any number of samples. */
    int64_t batch = dnn_nhwc_shape(layer->inputs[0]).dims[0];
    bool reaches_end = end == INT32_MAX || (axis == 0 && batch != DNN_OPEN && end >= batch);
    if (start == 0 && reaches_end && step == 1)
        return;
    push(&slice->starts, start);
    push(&slice->ends, end);
    push(&slice->axes, dnn_nhwc_axis(layer->builder, layer->inputs[0], axis));
    push(&slice->steps, step);
}

static dnn_nhwc build_slice(dnn_nhwc_layer *layer, const ranges *slice)
{
    dnn_builder *builder = layer->builder;
    const dnn_int_list *lists[] = {&slice->starts, &slice->ends, &slice->axes, &slice->steps};
    const char *const roles[] = {"starts", "ends", "axes", "steps"};
    if (slice->axes.count == 0)
        return layer->inputs[0];
    dnn_node *node = dnn_build_node(builder, "Slice", layer->name, layer->inputs[0].value);
    for (int i = 0; i < DNN_COUNT(lists); i++)
        dnn_build_input(builder, node,
                        dnn_build_int64s(builder, dnn_nhwc_part(layer, roles[i]), lists[i]->items,
                                         lists[i]->count));
    return (dnn_nhwc){dnn_build_finish(builder, node), layer->inputs[0].is_planar};
}

dnn_nhwc dnn_nhwc_slice(dnn_nhwc_layer *layer)
{
    dnn_int_list starts = dnn_nhwc_list(layer, 1);
    dnn_int_list sizes = dnn_nhwc_list(layer, 2);
    ranges slice = {0};
    int rank = dnn_nhwc_shape(layer->inputs[0]).rank;
    if (starts.count != rank || sizes.count != rank)
        dnn_build_fail(layer->builder, "needs a start and a size for each of %d axes", rank);
    for (int axis = 0; axis < rank; axis++) {
        int64_t end = sizes.items[axis] < 0 ? INT32_MAX : starts.items[axis] + sizes.items[axis];
        add_range(layer, &slice, axis, starts.items[axis], end, 1);
    }
    return build_slice(layer, &slice);
}

static dnn_nhwc change_rank(dnn_nhwc_layer *layer, const char *kind, dnn_nhwc tensor,
                            const dnn_int_list *axes)
{
    if (axes->count == 0)
        return tensor;
    dnn_value *plain = dnn_nhwc_plain(layer->builder, tensor);
    return (dnn_nhwc){
        dnn_nhwc_with_list(layer->builder, kind, dnn_nhwc_part(layer, kind), plain, axes), false};
}

/* As NumPy's indexing: each entry is an ellipsis, a new axis, an index or a range. */
dnn_nhwc dnn_nhwc_strided_slice(dnn_nhwc_layer *layer)
{
    const dnn_nhwc_settings *masks = &layer->settings;
    dnn_int_list starts = dnn_nhwc_list(layer, 1);
    dnn_int_list ends = dnn_nhwc_list(layer, 2);
    dnn_int_list steps = dnn_nhwc_list(layer, 3);
    if (ends.count != starts.count || steps.count != starts.count)
        dnn_build_fail(layer->builder, "its begin, end and strides differ in length");
    int spare_axes = dnn_nhwc_shape(layer->inputs[0]).rank;
    for (int i = 0; i < starts.count; i++)
        spare_axes -= !((masks->ellipsis_mask | masks->new_axis_mask) >> i & 1);
    ranges slice = {0};
    dnn_int_list dropped = {0};
    dnn_int_list added = {0};
    for (int i = 0, axis = 0; i < starts.count; i++) {
        int64_t start = starts.items[i];
        int64_t step = steps.items[i];
        if (masks->ellipsis_mask >> i & 1) {
            axis += spare_axes;
        } else if (masks->new_axis_mask >> i & 1) {
            push(&added, axis - dropped.count + added.count);
        } else if (masks->shrink_axis_mask >> i & 1) {
            push(&dropped, axis);
            add_range(layer, &slice, axis++, start, start == -1 ? INT32_MAX : start + 1, 1);
        } else {
            int64_t first = step > 0 ? 0 : -1;
            int64_t past_last = step > 0 ? INT32_MAX : INT32_MIN;
            add_range(layer, &slice, axis++, masks->begin_mask >> i & 1 ? first : start,
                      masks->end_mask >> i & 1 ? past_last : ends.items[i], step);
        }
    }
    dnn_nhwc kept = change_rank(layer, "Squeeze", build_slice(layer, &slice), &dropped);
    return change_rank(layer, "Unsqueeze", kept, &added);
}

/* `whole` with `patch` in it from `starts` on. The two agree along the axes before `axis`. */
static dnn_value *patched(dnn_nhwc_layer *layer, dnn_value *whole, dnn_value *patch,
                          const dnn_int_list *starts, int axis)
{
    dnn_builder *builder = layer->builder;
    if (builder->failed || axis == starts->count)
        return patch;
    int64_t size = whole->shape.dims[axis];
    int64_t length = patch->shape.dims[axis];
    if (length < 1 || length > size)
        dnn_build_fail(builder, "its update does not fit axis %d", axis);
    if (builder->failed || length == size)
        return patched(layer, whole, patch, starts, axis + 1);
    int64_t start = dnn_clamp(starts->items[axis], 0, size - length);
    const int64_t edges[] = {0, start, start + length, size};
    dnn_value *parts[3] = {0};
    for (int i = 0; i < DNN_COUNT(parts); i++) {
        if (edges[i] < edges[i + 1])
            parts[i] = dnn_build_slice(builder, dnn_nhwc_part(layer, "part"), whole, axis, edges[i],
                                       edges[i + 1], 1);
    }
    parts[1] = parts[1] ? patched(layer, parts[1], patch, starts, axis + 1) : NULL;
    dnn_node *join = dnn_build_node(builder, "Concat", layer->name, NULL);
    for (int i = 0; i < DNN_COUNT(parts); i++) {
        if (parts[i])
            dnn_build_input(builder, join, parts[i]);
    }
    dnn_build_int(builder, join, "axis", axis);
    return dnn_build_finish(builder, join);
}

/* Starts that would put the update outside are moved. */
dnn_nhwc dnn_nhwc_update_slice(dnn_nhwc_layer *layer)
{
    dnn_value *whole = dnn_nhwc_plain(layer->builder, layer->inputs[0]);
    dnn_value *patch = dnn_nhwc_plain(layer->builder, layer->inputs[1]);
    dnn_int_list starts = dnn_nhwc_list(layer, 2);
    if (layer->builder->failed || !dnn_nhwc_need_size(layer, &whole->shape))
        return (dnn_nhwc){0};
    if (whole->shape.rank != starts.count || patch->shape.rank != starts.count)
        dnn_build_fail(layer->builder, "its inputs differ in their numbers of axes");
    return (dnn_nhwc){patched(layer, whole, patch, &starts, 0), false};
}
