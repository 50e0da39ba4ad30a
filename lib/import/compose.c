#include "import/compose.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/numbers.h"

static void add_scalar(dnn_builder *builder, dnn_node *node, const char *role, double number)
{
    if (!builder->failed)
        dnn_build_input(
            builder, node,
            dnn_build_scalar(builder, dnn_build_name(builder, node->name, role), (float)number));
}

static void add_integers(dnn_builder *builder, dnn_node *node, const char *role,
                         const int64_t *items, int count)
{
    if (!builder->failed)
        dnn_build_input(
            builder, node,
            dnn_build_int64s(builder, dnn_build_name(builder, node->name, role), items, count));
}

dnn_value *dnn_compose_number(dnn_builder *builder, const char *kind, const char *name,
                              dnn_value *input, double number)
{
    if (number == (strcmp(kind, "Add") == 0 ? 0 : 1))
        return builder->failed ? NULL : input;
    dnn_node *node = dnn_build_node(builder, kind, name, input);
    add_scalar(builder, node, "number", number);
    return dnn_build_finish(builder, node);
}

dnn_value *dnn_compose_filled(dnn_builder *builder, const char *name, dnn_shape shape, float number)
{
    if (dnn_shape_is_open(&shape))
        dnn_build_fail_as(builder, DNN_ERROR_OPEN_SHAPE, "the size of '%s' must be known", name);
    float *element = dnn_build_alloc(builder, 1, sizeof *element);
    if (!element)
        return NULL;
    *element = number;
    dnn_heap *heap = &builder->graph->heap;
    const dnn_data *one = dnn_data_in_memory(heap, DNN_FLOAT32, 1, element, builder->error);
    dnn_layout repeated = {.shape = {1, {dnn_shape_count(&shape)}}};
    return dnn_build_constant(builder, name, shape,
                              dnn_data_strided(heap, one, &repeated, builder->error));
}

dnn_value *dnn_compose_with_alpha(dnn_builder *builder, const char *kind, const char *name,
                                  dnn_value *input, double alpha)
{
    dnn_node *node = dnn_build_node(builder, kind, name, input);
    dnn_build_float(builder, node, "alpha", (float)alpha);
    return dnn_build_finish(builder, node);
}

dnn_value *dnn_compose_with_axis(dnn_builder *builder, const char *kind, const char *name,
                                 dnn_value *input, int axis)
{
    dnn_node *node = dnn_build_node(builder, kind, name, input);
    dnn_build_int(builder, node, "axis", axis);
    return dnn_build_finish(builder, node);
}

dnn_value *dnn_compose_clip(dnn_builder *builder, const char *name, dnn_value *input, double low,
                            double high)
{
    dnn_node *node = dnn_build_node(builder, "Clip", name, input);
    add_scalar(builder, node, "low", low);
    if (!isinf(high))
        add_scalar(builder, node, "high", high);
    return dnn_build_finish(builder, node);
}

dnn_value *dnn_compose_along(dnn_builder *builder, const char *kind, const char *name,
                             dnn_value *input, int axis)
{
    dnn_node *node = dnn_build_node(builder, kind, name, input);
    add_integers(builder, node, "axes", &(int64_t){axis}, 1);
    return dnn_build_finish(builder, node);
}

dnn_value *dnn_compose_concat(dnn_builder *builder, const char *name, dnn_value *const *parts,
                              int count, int axis)
{
    dnn_node *node = dnn_build_node(builder, "Concat", name, NULL);
    for (int i = 0; i < count; i++)
        dnn_build_input(builder, node, parts[i]);
    dnn_build_int(builder, node, "axis", axis);
    return dnn_build_finish(builder, node);
}

dnn_value *dnn_compose_transpose(dnn_builder *builder, const char *name, dnn_value *input,
                                 const dnn_shape *order)
{
    dnn_node *node = dnn_build_node(builder, "Transpose", name, input);
    dnn_build_ints(builder, node, "perm", order->dims, order->rank);
    return dnn_build_finish(builder, node);
}

dnn_value *dnn_compose_pad(dnn_builder *builder, const char *name, dnn_value *input,
                           const dnn_margins *margins)
{
    if (builder->failed)
        return NULL;
    int rank = input->shape.rank;
    int64_t pads[2 * DNN_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        pads[axis] = margins->before[axis];
        pads[rank + axis] = margins->after[axis];
    }
    dnn_node *node = dnn_build_node(builder, "Pad", name, input);
    add_integers(builder, node, "pads", pads, 2 * rank);
    if (margins->mode)
        dnn_build_string(builder, node, "mode", margins->mode);
    else if (margins->fill != 0)
        add_scalar(builder, node, "fill", margins->fill);
    return dnn_build_finish(builder, node);
}

static dnn_node *start_resize(dnn_builder *builder, const char *name, dnn_value *input,
                              bool is_bilinear)
{
    dnn_node *node = dnn_build_node(builder, "Resize", name, input);
    dnn_build_input(builder, node, NULL);
    dnn_build_string(builder, node, "coordinate_transformation_mode",
                     is_bilinear ? "align_corners" : "asymmetric");
    if (is_bilinear)
        dnn_build_string(builder, node, "mode", "linear");
    else
        dnn_build_string(builder, node, "nearest_mode", "floor");
    return node;
}

dnn_value *dnn_compose_enlarge(dnn_builder *builder, const char *name, dnn_value *input,
                               double factor, bool is_bilinear)
{
    const float scales[] = {1, 1, (float)factor, (float)factor};
    dnn_node *node = start_resize(builder, name, input, is_bilinear);
    dnn_build_input(builder, node,
                    dnn_build_array(builder, dnn_build_name(builder, name, "scales"), DNN_FLOAT32,
                                    (dnn_shape){1, {4}}, scales));
    return dnn_build_finish(builder, node);
}

dnn_value *dnn_compose_resize(dnn_builder *builder, const char *name, dnn_value *input,
                              int64_t height, int64_t width)
{
    dnn_node *node = start_resize(builder, name, input, true);
    dnn_build_input(builder, node, NULL);
    add_integers(builder, node, "sizes", (int64_t[]){height, width}, 2);
    dnn_build_ints(builder, node, "axes", (int64_t[]){2, 3}, 2);
    return dnn_build_finish(builder, node);
}

/* How far rounding up carries the last window past the padding. A window that would start outside
 * the input is left out, and `*is_outside` set. */
static int overhang(const dnn_window_axis *axis, int64_t size, bool *is_outside)
{
    if (axis->stride < 1) /* refused by inference */
        return 0;
    int64_t room = size + 2 * (int64_t)axis->pad_before - dnn_window_reach(axis);
    int64_t last_start = dnn_divide_up(room > 0 ? room : 0, axis->stride) * axis->stride;
    *is_outside = last_start >= size + axis->pad_before;
    last_start -= *is_outside ? axis->stride : 0;
    return (int)dnn_clamp(last_start - room, 0, INT16_MAX);
}

dnn_value *dnn_compose_pool(dnn_builder *builder, const char *name, dnn_value *input,
                            dnn_pooling_rule rule)
{
    if (builder->failed)
        return NULL;
    dnn_window *window = &rule.window;
    const int64_t *size = input->shape.dims;
    bool is_padded = window->y.pad_before > 0 || window->x.pad_before > 0;
    bool counts_padding = !rule.is_max && rule.counts_padding && is_padded;
    bool is_below = false;
    bool is_beside = false;
    /* Runtimes disagree on ceil_mode's last window, so padding stands in for it where it can. */
    if (rule.rounds_up && size[2] != DNN_OPEN && size[3] != DNN_OPEN) {
        int below = overhang(&window->y, size[2], &is_below);
        int right = overhang(&window->x, size[3], &is_beside);
        rule.rounds_up = counts_padding && below + right > 0;
        window->y.pad_after += counts_padding ? 0 : below;
        window->x.pad_after += counts_padding ? 0 : right;
    }
    dnn_node *node = dnn_build_node(builder, rule.is_max ? "MaxPool" : "AveragePool", name, input);
    if (counts_padding)
        dnn_build_int(builder, node, "count_include_pad", 1);
    if (rule.rounds_up)
        dnn_build_int(builder, node, "ceil_mode", 1);
    dnn_build_window(builder, node, window);
    dnn_value *result = dnn_build_finish(builder, node);
    if (is_padded || (!is_below && !is_beside))
        return result;
    /* Without padding, a window outside the input is kept, and finds nothing. */
    if (!rule.is_max)
        dnn_build_fail(builder, "its last window lies wholly outside the input");
    dnn_margins empty = {.after = {0, 0, is_below, is_beside}, .fill = -FLT_MAX};
    return dnn_compose_pad(builder, dnn_build_name(builder, name, "empty"), result, &empty);
}

dnn_value *dnn_compose_pool_indices(dnn_builder *builder, dnn_node *pool)
{
    if (!dnn_node_is(pool, "MaxPool"))
        dnn_build_fail(builder, "only a maximum over windows inside the input has indices");
    if (!builder->failed && pool->output_count == 1) {
        const char *name = dnn_build_name(builder, pool->name, "indices");
        dnn_build_output(builder, pool, dnn_build_value(builder, name));
        dnn_build_finish(builder, pool);
    }
    return builder->failed ? NULL : pool->outputs[1];
}

dnn_value *dnn_compose_unpool(dnn_builder *builder, const char *name, dnn_value *input,
                              dnn_value *indices)
{
    if (builder->failed)
        return NULL;
    const dnn_node *pool = indices->producer;
    if (!dnn_node_is(pool, "MaxPool") || indices == pool->outputs[0]) {
        dnn_build_fail(builder, "'%s' holds no indices of a max pool", indices->name);
        return NULL;
    }
    dnn_value *shape = dnn_build_simple(builder, "Shape", dnn_build_name(builder, name, "shape"),
                                        pool->inputs[0], NULL);
    dnn_node *node = dnn_build_node(builder, "MaxUnpool", name, input);
    dnn_build_input(builder, node, indices);
    dnn_build_input(builder, node, shape);
    const char *const kept[] = {"kernel_shape", "strides", "pads"};
    for (int i = 0; i < DNN_COUNT(kept); i++)
        dnn_build_attribute(builder, node, *dnn_node_attribute(pool, kept[i]));
    return dnn_build_finish(builder, node);
}
