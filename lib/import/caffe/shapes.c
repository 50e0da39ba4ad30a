/* Layers that join, cut, reorder and reduce. */
#include <string.h>

#include "import/caffe/layer.h"

static void read_split(dnn_caffe *net)
{
    for (int i = 0; i < net->top_count; i++)
        net->tops[i] = net->bottoms[0];
}

static void read_concat(dnn_caffe *net)
{
    int axis = integer(net, "axis", integer(net, "concat_dim", 1));
    net->tops[0] =
        dnn_compose_concat(net->builder, net->name, net->bottoms, net->bottom_count, axis);
}

static void read_slice(dnn_caffe *net)
{
    int axis = resolve_axis(net, integer(net, "axis", integer(net, "slice_dim", 1)));
    int size = (int)net->bottoms[0]->shape.dims[axis];
    const dnn_text_field *point = field(net, "slice_point");
    bool is_even = !point;
    for (int i = 0, begin = 0; i < net->top_count; i++) {
        bool is_last = i + 1 == net->top_count;
        int end = is_even ? begin + size / net->top_count : dnn_caffe_int(net, point, size);
        if (end <= begin || end > size || (is_last && end != size))
            dnn_build_fail(net->builder, "cannot cut an axis of %d into these %d tops", size,
                           net->top_count);
        net->tops[i] =
            dnn_build_slice(net->builder, net->name, net->bottoms[0], axis, begin, end, 1);
        point = point ? dnn_text_find_next(point) : NULL;
        begin = end;
    }
}

/* Replaces the axes from `first` to `end` - 1; a 0 among the new sizes keeps the old one. */
static void replace_axes(dnn_caffe *net, int first, int end, const dnn_shape *sizes)
{
    const dnn_shape *bottom = &net->bottoms[0]->shape;
    if (first < 0 || end < first || end > bottom->rank ||
        bottom->rank - (end - first) + sizes->rank > DNN_MAX_RANK) {
        dnn_build_fail(net->builder, "its axes are out of range");
        return;
    }
    dnn_shape target = {.rank = first};
    for (int i = 0; i < sizes->rank; i++)
        target.dims[target.rank++] = sizes->dims[i];
    for (int axis = end; axis < bottom->rank; axis++)
        target.dims[target.rank++] = bottom->dims[axis];
    net->tops[0] = dnn_build_reshape(net->builder, net->name, net->bottoms[0], target);
}

static void read_reshape(dnn_caffe *net)
{
    int rank = net->bottoms[0]->shape.rank;
    int first = integer(net, "axis", 0);
    int count = integer(net, "num_axes", -1);
    first += first < 0 ? rank + 1 : 0;
    dnn_shape sizes = dnn_caffe_dims(net, dnn_text_find(field(net, "shape"), "dim"));
    replace_axes(net, first, count == -1 ? rank : first + count, &sizes);
}

static void read_flatten(dnn_caffe *net)
{
    int first = resolve_axis(net, integer(net, "axis", 1));
    int last = resolve_axis(net, integer(net, "end_axis", -1));
    replace_axes(net, first, last + 1, &(dnn_shape){1, {-1}});
}

/* From the SSD fork. The axes that it does not list follow in their own order. */
static void read_permute(dnn_caffe *net)
{
    dnn_shape order = dnn_caffe_dims(net, field(net, "order"));
    for (int axis = 0; axis < net->bottoms[0]->shape.rank && order.rank < DNN_MAX_RANK; axis++) {
        bool is_listed = false;
        for (int i = 0; i < order.rank; i++)
            is_listed = is_listed || order.dims[i] == axis;
        if (!is_listed)
            order.dims[order.rank++] = axis;
    }
    net->tops[0] = dnn_compose_transpose(net->builder, net->name, net->bottoms[0], &order);
}

/* To the size of the second bottom, from `axis` on, with one offset or one per axis. */
static void read_crop(dnn_caffe *net)
{
    const dnn_shape *have = &net->bottoms[0]->shape;
    const dnn_shape *want = &net->bottoms[net->bottom_count - 1]->shape;
    int first = resolve_axis(net, integer(net, "axis", 2));
    dnn_shape offsets = dnn_caffe_dims(net, field(net, "offset"));
    if (net->bottom_count != 2 || want->rank != have->rank ||
        (offsets.rank > 1 && offsets.rank != have->rank - first))
        dnn_build_fail(net->builder, "needs two bottoms of one rank, and an offset per axis");
    dnn_value *value = net->bottoms[0];
    for (int axis = first; axis < have->rank; axis++) {
        int64_t offset = offsets.dims[offsets.rank > 1 ? axis - first : 0];
        int64_t end = offset + want->dims[axis];
        if (offset < 0 || end > have->dims[axis])
            dnn_build_fail(net->builder, "the crop reaches outside axis %d", axis);
        if (want->dims[axis] < have->dims[axis])
            value = dnn_build_slice(net->builder, net->name, value, axis, offset, end, 1);
    }
    net->tops[0] = value;
}

static void read_tile(dnn_caffe *net)
{
    int axis = resolve_axis(net, integer(net, "axis", 1));
    int count = integer(net, "tiles", 0);
    if (count < 1 || count > UINT16_MAX)
        dnn_build_fail(net->builder, "tiles is missing or out of range");
    int rank = net->bottoms[0]->shape.rank;
    int64_t repeats[DNN_MAX_RANK];
    for (int i = 0; i < rank; i++)
        repeats[i] = i == axis ? count : 1;
    dnn_node *node = start(net, "Tile");
    dnn_build_input(net->builder, node,
                    dnn_build_int64s(net->builder, part(net, "repeats"), repeats, rank));
    finish(net, node);
}

/* From ShuffleNet. */
static void read_shuffle(dnn_caffe *net)
{
    dnn_builder *builder = net->builder;
    dnn_shape shape = net->bottoms[0]->shape;
    int groups = integer(net, "group", 1);
    if (!expect_images(net) || groups < 1) {
        dnn_build_fail(builder, "group must be positive");
        return;
    }
    dnn_shape grouped = {5, {0, groups, -1, shape.dims[2], shape.dims[3]}};
    dnn_value *value = dnn_build_reshape(builder, part(net, "groups"), net->bottoms[0], grouped);
    value = dnn_compose_transpose(builder, net->name, value, &(dnn_shape){5, {0, 2, 1, 3, 4}});
    shape.dims[0] = 0;
    net->tops[0] = dnn_build_reshape(builder, part(net, "merged"), value, shape);
}

/* Over all the axes from `axis` on, which it removes. */
static void read_reduction(dnn_caffe *net)
{
    dnn_builder *builder = net->builder;
    const char *operation = dnn_caffe_word(net, field(net, "operation"), "SUM");
    int axis = resolve_axis(net, integer(net, "axis", 0));
    replace_axes(net, axis, net->bottoms[0]->shape.rank, &(dnn_shape){1, {-1}});
    dnn_value *value = net->tops[0];
    bool is_mean = strcmp(operation, "MEAN") == 0;
    if (strcmp(operation, "ASUM") == 0)
        value = dnn_build_simple(builder, "Abs", part(net, "sizes"), value, NULL);
    else if (strcmp(operation, "SUMSQ") == 0)
        value = dnn_build_simple(builder, "Mul", part(net, "squares"), value, value);
    else if (!is_mean && strcmp(operation, "SUM") != 0)
        dnn_build_fail(builder, "operation %s is not supported", operation);
    value =
        dnn_compose_along(builder, is_mean ? "ReduceMean" : "ReduceSum", net->name, value, axis);
    value = dnn_compose_along(builder, "Squeeze", part(net, "squeezed"), value, axis);
    net->tops[0] = dnn_compose_number(builder, "Mul", net->name, value, real(net, "coeff", 1));
}

/* Only consumes its bottoms, so that they are no outputs. */
static void read_silence(dnn_caffe *net)
{
    (void)net;
}

const dnn_caffe_layer dnn_caffe_shape_layers[] = {
    {"Concat CONCAT", "concat_param", DNN_CAFFE_MAX_BLOBS, read_concat},
    {"Crop", "crop_param", 2, read_crop},
    {"Flatten FLATTEN", "flatten_param", 1, read_flatten},
    {"Permute", "permute_param", 1, read_permute},
    {"Reduction", "reduction_param", 1, read_reduction},
    {"Reshape", "reshape_param", 1, read_reshape},
    {"ShuffleChannel", "shuffle_channel_param", 1, read_shuffle},
    {"Silence SILENCE", "", DNN_CAFFE_MAX_BLOBS, read_silence},
    {"Slice SLICE", "slice_param", 1, read_slice},
    {"Split SPLIT", "", 1, read_split},
    {"Tile", "tile_param", 1, read_tile},
    {0},
};
