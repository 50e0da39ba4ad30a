/* Windows over NCDHW volumes, as windows over images. */
#include "graph/composite/composite.h"
#include "graph/operator.h"

enum { RANK = 5, AXES = 3, DEPTH_AXIS = 2, MAX_TAPS = 1 << 22 };

/* Also checks all of the node's attributes. */
static bool read_depth(dnn_recipe *self, dnn_window_axis *depth, dnn_shape *output)
{
    const dnn_node *node = self->node;
    if (node->output_count > 1)
        dnn_build_fail(self->builder, "the places of the maxima in a volume are not supported");
    return dnn_recipe_need_sizes(self, 1) &&
           dnn_build_check(self->builder,
                           dnn_node_depth_window(node, depth, output, self->builder->error));
}

/* Starts a node like the composite one, whose window has `count` of its axes from `first` on. */
static dnn_node *start_on_axes(dnn_recipe *self, dnn_value *input, int first, int count)
{
    dnn_node *part = dnn_recipe_start(self, self->node->kind, input);
    for (int i = 0; i < self->node->attribute_count; i++) {
        dnn_attribute attribute = self->node->attributes[i];
        if (attribute.kind != DNN_ATTRIBUTE_INTS) {
            dnn_build_attribute(self->builder, part, attribute);
            continue;
        }
        int64_t items[2 * AXES];
        int length = 0;
        for (int j = 0; j < (int)attribute.count; j++) {
            if (j % AXES >= first && j % AXES < first + count)
                items[length++] = attribute.ints[j];
        }
        dnn_build_ints(self->builder, part, attribute.name, items, length);
    }
    return part;
}

/* A maximum or a mean over a box is one over the depth, of those over each slice. */
void dnn_pool_volume(dnn_recipe *self)
{
    dnn_window_axis depth;
    dnn_shape output;
    if (!read_depth(self, &depth, &output))
        return;
    dnn_value *input = self->node->inputs[0];
    const int64_t *in = input->shape.dims;
    const int64_t *out = output.dims;
    dnn_value *slices =
        dnn_recipe_reshape(self, input, (dnn_shape){4, {-1, in[1] * in[2], in[3], in[4]}});
    slices = dnn_build_finish(self->builder, start_on_axes(self, slices, 1, 2));
    dnn_value *lines =
        dnn_recipe_reshape(self, slices, (dnn_shape){4, {-1, in[1], in[2], out[3] * out[4]}});
    lines = dnn_recipe_transpose(self, lines, (dnn_order){{0, 1, 3, 2}});
    lines = dnn_recipe_reshape(self, lines, (dnn_shape){3, {-1, in[1] * out[3] * out[4], in[2]}});
    lines = dnn_build_finish(self->builder, start_on_axes(self, lines, 0, 1));
    lines = dnn_recipe_reshape(self, lines, (dnn_shape){RANK, {-1, in[1], out[3], out[4], out[2]}});
    self->results[0] = dnn_recipe_transpose(self, lines, (dnn_order){{0, 1, 4, 2, 3}});
}

/* The slice that a tap reads for a slice of the result; `slices` where that is padding. */
static int64_t slice_of_tap(const dnn_node *node, const dnn_window_axis *depth, int64_t position,
                            int64_t tap)
{
    int64_t slices = node->inputs[0]->shape.dims[DEPTH_AXIS];
    int64_t slice = position * depth->stride - depth->pad_before + tap * depth->dilation;
    if (dnn_has_trait(node, DNN_IS_TRANSPOSED)) {
        int64_t spread = position + depth->pad_before - tap * depth->dilation;
        slice = spread % depth->stride == 0 ? spread / depth->stride : slices;
    }
    return slice >= 0 && slice < slices ? slice : slices;
}

/* Samples, channels, the result's slices, taps, height, width. */
static dnn_value *gather_taps(dnn_recipe *self, const dnn_window_axis *depth, int64_t positions)
{
    int64_t count = positions * depth->size;
    if (count > MAX_TAPS)
        dnn_build_fail(self->builder, "the depths of the result and the window multiply to more "
                                      "than 2^22, which is the limit");
    int64_t *slices = dnn_build_alloc(self->builder, (size_t)count, sizeof *slices);
    if (!slices)
        return NULL;
    dnn_value *input = self->node->inputs[0];
    int64_t pads[2 * RANK] = {0};
    for (int64_t i = 0; i < count; i++) {
        slices[i] = slice_of_tap(self->node, depth, i / depth->size, i % depth->size);
        pads[RANK + DEPTH_AXIS] |= slices[i] == input->shape.dims[DEPTH_AXIS];
    }
    if (pads[RANK + DEPTH_AXIS])
        input = dnn_recipe_step(self, "Pad", input,
                                dnn_recipe_integers(self, (dnn_shape){1, {DNN_COUNT(pads)}}, pads));
    dnn_node *gather = dnn_recipe_start(self, "Gather", input);
    dnn_build_input(self->builder, gather,
                    dnn_recipe_integers(self, (dnn_shape){2, {positions, depth->size}}, slices));
    dnn_build_int(self->builder, gather, "axis", DEPTH_AXIS);
    return dnn_build_finish(self->builder, gather);
}

/* The taps along the depth become input channels. */
static dnn_value *flatten_filters(dnn_recipe *self)
{
    dnn_value *filters = self->node->inputs[1];
    const int64_t *dims = filters->shape.dims;
    if (!dnn_has_trait(self->node, DNN_IS_TRANSPOSED))
        return dnn_recipe_reshape(self, filters,
                                  (dnn_shape){4, {dims[0], dims[1] * dims[2], dims[3], dims[4]}});
    filters = dnn_recipe_transpose(self, filters, (dnn_order){{0, 2, 1, 3, 4}});
    return dnn_recipe_reshape(self, filters,
                              (dnn_shape){4, {dims[0] * dims[2], dims[1], dims[3], dims[4]}});
}

/* Each slice of the result is a sample of one convolution, so it is summed and rounded once. */
void dnn_convolve_volume(dnn_recipe *self)
{
    dnn_window_axis depth;
    dnn_shape output;
    if (!read_depth(self, &depth, &output))
        return;
    const int64_t *in = self->node->inputs[0]->shape.dims;
    const int64_t *out = output.dims;
    dnn_value *taps = gather_taps(self, &depth, out[2]);
    taps = dnn_recipe_transpose(self, taps, (dnn_order){{0, 2, 1, 3, 4, 5}});
    taps = dnn_recipe_reshape(self, taps, (dnn_shape){4, {-1, in[1] * depth.size, in[3], in[4]}});
    dnn_value *filters = flatten_filters(self);
    dnn_node *conv = start_on_axes(self, taps, 1, 2);
    dnn_build_input(self->builder, conv, filters);
    if (dnn_node_input(self->node, 2))
        dnn_build_input(self->builder, conv, self->node->inputs[2]);
    dnn_value *slices = dnn_recipe_reshape(self, dnn_build_finish(self->builder, conv),
                                           (dnn_shape){RANK, {-1, out[2], out[1], out[3], out[4]}});
    self->results[0] = dnn_recipe_transpose(self, slices, (dnn_order){{0, 2, 1, 3, 4}});
}
