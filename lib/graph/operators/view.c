/* Operators that only pick and reorder elements, and so are edits of a layout. */
#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "base/text.h"
#include "graph/operator.h"

static const dnn_data *evaluate(const dnn_node *node, int output, dnn_heap *heap, dnn_error *error)
{
    dnn_layout layout = dnn_layout_plain(&node->inputs[0]->shape);
    if (!node->op->select(node, output, &layout, error))
        return NULL;
    return dnn_data_strided(heap, node->inputs[0]->constant, &layout, error);
}

static bool select_all(const dnn_node *node, int output, dnn_layout *layout, dnn_error *error)
{
    (void)node, (void)output, (void)layout, (void)error;
    return true;
}

/* The shape that a vector spells, or one as long with every size open if it is not constant. */
static bool spelled_shape(const dnn_node *node, dnn_int_list *sizes, dnn_error *error)
{
    const dnn_value *vector = node->inputs[1];
    if (vector->shape.rank != 1 || vector->shape.dims[0] < 0 ||
        vector->shape.dims[0] > DNN_MAX_RANK)
        return dnn_fail(error, "the shape must be a vector of at most %d sizes", DNN_MAX_RANK);
    if (vector->constant)
        return dnn_node_int_list(node, 1, sizes, error);
    sizes->count = (int)vector->shape.dims[0];
    for (int i = 0; i < sizes->count; i++)
        sizes->items[i] = DNN_OPEN;
    return true;
}

static bool infer_reshape(const dnn_node *node, dnn_error *error)
{
    const dnn_shape *input = &node->inputs[0]->shape;
    dnn_shape *output = &node->outputs[0]->shape;
    dnn_int_list sizes;
    if (!spelled_shape(node, &sizes, error))
        return false;
    int inferred_axis = -1;
    for (int axis = 0; axis < sizes.count; axis++) {
        if (sizes.items[axis] == -1)
            inferred_axis = axis;
        if (sizes.items[axis] == 0 && axis < input->rank && !dnn_node_int(node, "allowzero", 0))
            sizes.items[axis] = input->dims[axis];
    }
    if (!dnn_shape_from(output, sizes.items, sizes.count, error))
        return false;
    if (dnn_shape_is_open(input) || !node->inputs[1]->constant)
        return true;
    dnn_shape asked = *output;
    if (inferred_axis >= 0) {
        output->dims[inferred_axis] = 1;
        int64_t rest = dnn_shape_count(output);
        output->dims[inferred_axis] = rest > 0 ? dnn_shape_count(input) / rest : DNN_OPEN;
    }
    return dnn_shape_count(output) == dnn_shape_count(input) ||
           dnn_fail(error, "cannot reshape %s to %s", dnn_shape_format(input).text,
                    dnn_shape_format(&asked).text);
}

static bool infer_flatten(const dnn_node *node, dnn_error *error)
{
    const dnn_shape *input = &node->inputs[0]->shape;
    int axis = input->rank;
    int64_t given = dnn_node_int(node, "axis", 1);
    if (given != input->rank && !dnn_resolve_axis(given, input->rank, &axis, error))
        return false;
    node->outputs[0]->shape = (dnn_shape){
        2, {dnn_shape_product(input, 0, axis), dnn_shape_product(input, axis, input->rank)}};
    return true;
}

static bool flag_axes(const dnn_int_list *axes, int rank, bool flags[DNN_MAX_RANK],
                      dnn_error *error)
{
    for (int i = 0; i < axes->count; i++) {
        int axis;
        if (!dnn_resolve_axis(axes->items[i], rank, &axis, error))
            return false;
        if (flags[axis])
            return dnn_fail(error, "axis %d is listed twice", axis);
        flags[axis] = true;
    }
    return true;
}

static bool infer_squeeze(const dnn_node *node, dnn_error *error)
{
    const dnn_shape *input = &node->inputs[0]->shape;
    dnn_shape *output = &node->outputs[0]->shape;
    dnn_int_list axes;
    bool listed[DNN_MAX_RANK] = {0};
    if (!dnn_node_int_list(node, 1, &axes, error) || !flag_axes(&axes, input->rank, listed, error))
        return false;
    if (axes.count == 0 && dnn_shape_is_open(input))
        return dnn_fail_as(error, DNN_ERROR_OPEN_SHAPE, "needs the input's shape");
    output->rank = 0;
    for (int axis = 0; axis < input->rank; axis++) {
        if (listed[axis] && !dnn_sizes_agree(input->dims[axis], 1))
            return dnn_fail(error, "axis %d of %s is not 1", axis, dnn_shape_format(input).text);
        if (axes.count > 0 ? !listed[axis] : input->dims[axis] != 1)
            output->dims[output->rank++] = input->dims[axis];
    }
    return true;
}

static bool infer_unsqueeze(const dnn_node *node, dnn_error *error)
{
    const dnn_shape *input = &node->inputs[0]->shape;
    dnn_shape *output = &node->outputs[0]->shape;
    dnn_int_list axes;
    bool listed[DNN_MAX_RANK] = {0};
    if (!dnn_node_int_list(node, 1, &axes, error))
        return false;
    if (input->rank + axes.count > DNN_MAX_RANK)
        return dnn_fail(error, "more than %d dimensions are not supported", DNN_MAX_RANK);
    output->rank = input->rank + axes.count;
    if (!flag_axes(&axes, output->rank, listed, error))
        return false;
    for (int axis = 0, source = 0; axis < output->rank; axis++)
        output->dims[axis] = listed[axis] ? 1 : input->dims[source++];
    return true;
}

/* For operators whose selection has the output's shape. */
static bool infer_by_selecting(const dnn_node *node, dnn_error *error)
{
    for (int i = 0; i < node->output_count; i++) {
        dnn_layout layout = {.shape = node->inputs[0]->shape};
        if (!node->op->select(node, i, &layout, error))
            return false;
        node->outputs[i]->shape = layout.shape;
    }
    return true;
}

static bool select_transpose(const dnn_node *node, int output, dnn_layout *layout, dnn_error *error)
{
    (void)output;
    int rank = layout->shape.rank;
    const dnn_attribute *perm = dnn_node_attribute(node, "perm");
    dnn_order order = dnn_order_plain();
    bool seen[DNN_MAX_RANK] = {0};
    if (perm && perm->count != (size_t)rank)
        return dnn_fail(error, "perm has %zu axes, and the input %d", perm->count, rank);
    for (int i = 0; i < rank; i++) {
        int64_t axis = perm ? perm->ints[i] : rank - 1 - i;
        if (axis < 0 || axis >= rank || seen[axis])
            return dnn_fail(error, "perm is no permutation");
        seen[axis] = true;
        order.axes[i] = (int)axis;
    }
    *layout = dnn_layout_transposed(layout, order);
    return true;
}

static bool selection_mixes_samples(const dnn_node *node)
{
    dnn_layout layout = {.shape = node->inputs[0]->shape, .strides = {1}};
    dnn_error ignored = {0};
    return !node->op->select(node, 0, &layout, &ignored) || layout.strides[0] != 1;
}

static void slice_axis(dnn_layout *layout, int axis, int64_t start, int64_t end, int64_t step)
{
    int64_t size = layout->shape.dims[axis];
    if (size <= 0)
        return;
    start = dnn_clamp(start < 0 ? start + size : start, 0, step > 0 ? size : size - 1);
    end = dnn_clamp(end < 0 ? end + size : end, step > 0 ? 0 : -1, size);
    step = dnn_clamp(step, -size, size);
    int64_t distance = dnn_clamp(step > 0 ? end - start : start - end, 0, size);
    dnn_layout_slice(layout, axis, start, dnn_divide_up(distance, step > 0 ? step : -step), step);
}

static bool select_slice(const dnn_node *node, int output, dnn_layout *layout, dnn_error *error)
{
    (void)output;
    dnn_int_list starts, ends, axes, steps;
    if (!dnn_node_int_list(node, 3, &axes, error) || !dnn_node_int_list(node, 4, &steps, error))
        return false;
    bool is_known = node->inputs[1]->constant && node->inputs[2]->constant;
    int64_t count = dnn_shape_count(&node->inputs[1]->shape);
    if (count < 0 || count != dnn_shape_count(&node->inputs[2]->shape) ||
        (axes.count && axes.count != count) || (steps.count && steps.count != count))
        return dnn_fail(error, "starts, ends, axes and steps differ in length");
    if (is_known &&
        (!dnn_node_int_list(node, 1, &starts, error) || !dnn_node_int_list(node, 2, &ends, error)))
        return false;
    for (int i = 0; i < count; i++) {
        int axis;
        int64_t step = steps.count ? steps.items[i] : 1;
        if (!dnn_resolve_axis(axes.count ? axes.items[i] : i, layout->shape.rank, &axis, error))
            return false;
        if (step == 0)
            return dnn_fail(error, "a step is 0");
        if (is_known)
            slice_axis(layout, axis, starts.items[i], ends.items[i], step);
        else
            layout->shape.dims[axis] = DNN_OPEN;
    }
    return true;
}

static bool select_split(const dnn_node *node, int output, dnn_layout *layout, dnn_error *error)
{
    int axis;
    if (!dnn_resolve_axis(dnn_node_int(node, "axis", 0), layout->shape.rank, &axis, error))
        return false;
    int64_t size = layout->shape.dims[axis];
    const dnn_value *sizes = dnn_node_input(node, 1);
    if (!sizes) {
        int64_t part = dnn_divide_up(size > 0 ? size : 0, node->output_count);
        slice_axis(layout, axis, output * part, (output + 1) * part, 1);
        return true;
    }
    if (!sizes->constant && size == DNN_OPEN)
        return true;
    if (!sizes->constant || sizes->constant->count != (size_t)node->output_count)
        return dnn_fail(error, "the sizes must be constants, one per output");
    int64_t total = 0;
    for (int i = 0; i < node->output_count; i++) {
        int64_t part;
        if (!dnn_data_read(sizes->constant, i, 1, DNN_INT64, &part, error))
            return false;
        if (part < 0 || part > INT32_MAX)
            return dnn_fail(error, "a size of %" PRId64 " is out of range", part);
        if (i == output)
            dnn_layout_slice(layout, axis, total, part, 1);
        total += part;
    }
    return dnn_sizes_agree(total, size) ||
           dnn_fail(error, "the sizes add up to %" PRId64 ", not %" PRId64, total, size);
}

static bool infer_expand(const dnn_node *node, dnn_error *error)
{
    dnn_int_list sizes;
    dnn_shape target;
    return spelled_shape(node, &sizes, error) &&
           dnn_shape_from(&target, sizes.items, sizes.count, error) &&
           dnn_broadcast(&node->outputs[0]->shape, &target, error);
}

static bool select_expand(const dnn_node *node, int output, dnn_layout *layout, dnn_error *error)
{
    (void)error;
    *layout = dnn_layout_broadcast(layout, &node->outputs[output]->shape);
    return true;
}

static bool expand_mixes_samples(const dnn_node *node)
{
    return node->inputs[0]->shape.rank != node->outputs[0]->shape.rank;
}

static bool infer_tile(const dnn_node *node, dnn_error *error)
{
    dnn_shape *output = &node->outputs[0]->shape;
    dnn_int_list repeats;
    if (!spelled_shape(node, &repeats, error))
        return false;
    if (repeats.count != output->rank)
        return dnn_fail(error, "needs one count per axis");
    bool is_known = node->inputs[1]->constant != NULL;
    for (int axis = 0; axis < output->rank; axis++) {
        int64_t *size = &output->dims[axis];
        if (!is_known || *size == DNN_OPEN)
            *size = DNN_OPEN;
        else if (repeats.items[axis] < 0 ||
                 __builtin_mul_overflow(*size, repeats.items[axis], size))
            return dnn_fail(error, "a count of %" PRId64 " is out of range", repeats.items[axis]);
    }
    return true;
}

/* A repeated axis gets one before it, along which nothing moves. */
static bool select_tile(const dnn_node *node, int output, dnn_layout *layout, dnn_error *error)
{
    const dnn_shape *result = &node->outputs[output]->shape;
    dnn_layout tiled = {.offset = layout->offset};
    if (dnn_shape_count(result) == 0) {
        *layout = dnn_layout_plain(result);
        return true;
    }
    for (int i = 0; i < 2 * result->rank; i++) {
        int64_t size = layout->shape.dims[i / 2];
        size = i % 2 ? size : result->dims[i / 2] / size;
        if (size == 1)
            continue;
        if (tiled.shape.rank == DNN_MAX_RANK)
            return dnn_fail(error, "repeating along so many axes is not supported");
        tiled.strides[tiled.shape.rank] = i % 2 ? layout->strides[i / 2] : 0;
        tiled.shape.dims[tiled.shape.rank++] = size;
    }
    *layout = tiled;
    return true;
}

static bool infer_blocks(const dnn_node *node, dnn_error *error)
{
    dnn_shape *output = &node->outputs[0]->shape;
    int64_t block = dnn_node_int(node, "blocksize", 0);
    bool to_space = dnn_node_is(node, "DepthToSpace");
    if (output->rank != 4 || block < 1 || block > INT16_MAX ||
        !dnn_text_lists("DCR CRD", dnn_node_string(node, "mode", "DCR")))
        return dnn_fail(error, "needs a 4-D input, a positive blocksize, and mode DCR or CRD");
    for (int axis = 1; axis < 4; axis++) {
        int64_t *size = &output->dims[axis];
        int64_t factor = axis == 1 ? block * block : block;
        bool shrinks = to_space == (axis == 1);
        if (*size == DNN_OPEN)
            continue;
        if (shrinks && *size % factor != 0)
            return dnn_fail(error, "%" PRId64 " does not divide axis %d of %s", factor, axis,
                            dnn_shape_format(&node->inputs[0]->shape).text);
        *size = shrinks ? *size / factor : *size * factor;
    }
    return true;
}

static bool select_blocks(const dnn_node *node, int output, dnn_layout *layout, dnn_error *error)
{
    const int64_t *in = node->inputs[0]->shape.dims;
    const int64_t *out = node->outputs[output]->shape.dims;
    int64_t block = dnn_node_int(node, "blocksize", 0);
    dnn_shape split = {6, {in[0], in[1], out[2], block, out[3], block}};
    dnn_order order = {{0, 3, 5, 1, 2, 4}};
    if (strcmp(dnn_node_string(node, "mode", "DCR"), "CRD") == 0) {
        split = (dnn_shape){6, {in[0], out[1], block, block, in[2], in[3]}};
        order = (dnn_order){{0, 1, 4, 2, 5, 3}};
    } else if (dnn_node_is(node, "DepthToSpace")) {
        split = (dnn_shape){6, {in[0], block, block, out[1], in[2], in[3]}};
        order = (dnn_order){{0, 3, 4, 1, 5, 2}};
    }
    if (!dnn_layout_reshape(layout, &split))
        return dnn_fail(error, "internal error: an axis cannot be split");
    *layout = dnn_layout_transposed(layout, order);
    return true;
}

enum {
    SELECTS = DNN_MOVES_VALUES | DNN_KEEPS_SIGN,
    RESHAPES = SELECTS | DNN_PASSES_GAINS | DNN_KEEPS_SAMPLES_APART,
};

const dnn_operator dnn_view_operators[] = {
    {
        .name = "DepthToSpace",
        .min_inputs = 1,
        .max_inputs = 1,
        .attributes = "blocksize:i mode:s",
        .infer = infer_blocks,
        .evaluate = evaluate,
        .select = select_blocks,
        .traits = SELECTS | DNN_KEEPS_SAMPLES_APART,
    },
    {
        .name = "Expand",
        .min_inputs = 2,
        .max_inputs = 2,
        .infer = infer_expand,
        .evaluate = evaluate,
        .select = select_expand,
        .mixes_samples = expand_mixes_samples,
        .role = DNN_ROLE_EXPAND,
        .traits = SELECTS,
    },
    {
        .name = "Flatten",
        .min_inputs = 1,
        .max_inputs = 1,
        .attributes = "axis:i",
        .infer = infer_flatten,
        .evaluate = evaluate,
        .select = select_all,
        .role = DNN_ROLE_FLATTEN,
        .traits = RESHAPES,
        .only_reshapes = true,
    },
    {
        .name = "Identity",
        .min_inputs = 1,
        .max_inputs = 1,
        .evaluate = evaluate,
        .select = select_all,
        .role = DNN_ROLE_IDENTITY,
        .traits = RESHAPES,
        .only_reshapes = true,
    },
    {
        .name = "Reshape",
        .min_inputs = 2,
        .max_inputs = 2,
        .attributes = "allowzero:i",
        .infer = infer_reshape,
        .evaluate = evaluate,
        .select = select_all,
        .role = DNN_ROLE_RESHAPE,
        .traits = RESHAPES,
        .only_reshapes = true,
    },
    {
        .name = "Slice",
        .min_inputs = 3,
        .max_inputs = 5,
        .infer = infer_by_selecting,
        .evaluate = evaluate,
        .select = select_slice,
        .mixes_samples = selection_mixes_samples,
        .role = DNN_ROLE_SLICE,
        .traits = SELECTS,
    },
    {
        .name = "SpaceToDepth",
        .min_inputs = 1,
        .max_inputs = 1,
        .attributes = "blocksize:i",
        .infer = infer_blocks,
        .evaluate = evaluate,
        .select = select_blocks,
        .traits = SELECTS | DNN_KEEPS_SAMPLES_APART,
    },
    {
        .name = "Split",
        .min_inputs = 1,
        .max_inputs = 2,
        .attributes = "axis:i num_outputs:i",
        .infer = infer_by_selecting,
        .evaluate = evaluate,
        .select = select_split,
        .extra_outputs = DNN_MANY,
        .traits = SELECTS | DNN_KEEPS_SAMPLES_APART,
    },
    {
        .name = "Squeeze",
        .min_inputs = 1,
        .max_inputs = 2,
        .infer = infer_squeeze,
        .evaluate = evaluate,
        .select = select_all,
        .traits = RESHAPES,
        .only_reshapes = true,
    },
    {
        .name = "Tile",
        .min_inputs = 2,
        .max_inputs = 2,
        .infer = infer_tile,
        .evaluate = evaluate,
        .select = select_tile,
        .traits = SELECTS | DNN_KEEPS_SAMPLES_APART,
    },
    {
        .name = "Transpose",
        .min_inputs = 1,
        .max_inputs = 1,
        .attributes = "perm:I",
        .infer = infer_by_selecting,
        .evaluate = evaluate,
        .select = select_transpose,
        .mixes_samples = selection_mixes_samples,
        .role = DNN_ROLE_TRANSPOSE,
        .traits = SELECTS,
    },
    {
        .name = "Unsqueeze",
        .min_inputs = 2,
        .max_inputs = 2,
        .infer = infer_unsqueeze,
        .evaluate = evaluate,
        .select = select_all,
        .traits = RESHAPES,
        .only_reshapes = true,
    },
    {0},
};
