/* Operators on images: convolutions, pools, resizing and the like. */
#include <math.h>

#include "base/numbers.h"
#include "import/nhwc/nhwc.h"

enum { MAX_SIZE = 1 << 20 };

static dnn_node *image_node(dnn_nhwc_layer *layer, const char *kind)
{
    dnn_value *image = dnn_nhwc_planar(layer->builder, layer->inputs[0]);
    return dnn_build_node(layer->builder, kind, layer->name, image);
}

static dnn_nhwc finish_image(dnn_nhwc_layer *layer, dnn_node *node)
{
    return (dnn_nhwc){dnn_build_finish(layer->builder, node), true};
}

/* Pads an axis as SAME does, if the input's size has no bearing on that. */
static bool pad_evenly(dnn_window_axis *axis)
{
    int total = (int)dnn_clamp(dnn_window_reach(axis) - 1, 0, INT32_MAX);
    axis->pad_before = total / 2;
    axis->pad_after = total - total / 2;
    return axis->stride == 1 || total == 0;
}

static void add_window(dnn_nhwc_layer *layer, dnn_node *node, dnn_window window)
{
    bool is_explicit =
        !layer->settings.pads_same || (pad_evenly(&window.y) && pad_evenly(&window.x));
    dnn_build_window(layer->builder, node, &window);
    if (!is_explicit && !layer->builder->failed) {
        dnn_node_drop_attribute(node, "pads");
        dnn_build_string(layer->builder, node, "auto_pad", "SAME_UPPER");
    }
}

/* A node with its filters and bias; the window gets their size. */
static dnn_node *filtering_node(dnn_nhwc_layer *layer, const char *kind, dnn_window *window)
{
    dnn_node *node = image_node(layer, kind);
    dnn_shape filters = dnn_nhwc_shape(layer->inputs[1]);
    *window = layer->settings.window;
    window->y.size = (int)dnn_clamp(filters.dims[2], 0, MAX_SIZE);
    window->x.size = (int)dnn_clamp(filters.dims[3], 0, MAX_SIZE);
    dnn_build_input(layer->builder, node, layer->inputs[1].value);
    if (layer->inputs[2].value)
        dnn_build_input(layer->builder, node, layer->inputs[2].value);
    return node;
}

dnn_nhwc dnn_nhwc_conv(dnn_nhwc_layer *layer)
{
    dnn_window window;
    dnn_node *node = filtering_node(layer, "Conv", &window);
    int64_t per_group = dnn_nhwc_shape(layer->inputs[1]).dims[1];
    int64_t groups = layer->settings.groups;
    if (groups == 0 && per_group > 0)
        groups = dnn_nhwc_shape(layer->inputs[0]).dims[3] / per_group;
    if (groups > 1)
        dnn_build_int(layer->builder, node, "group", groups);
    add_window(layer, node, window);
    return finish_image(layer, node);
}

/* The padding is that of the convolution which leads back from `output` to `input`. Returns how
 * far the output reaches past the last window. */
static int64_t pad_transposed(dnn_nhwc_layer *layer, dnn_window_axis *axis, int64_t input,
                              int64_t output)
{
    int64_t total =
        (dnn_clamp(input, 1, MAX_SIZE) - 1) * axis->stride + dnn_window_reach(axis) - output;
    if (layer->settings.pads_same)
        axis->pad_before = (int)dnn_clamp(total / 2, 0, MAX_SIZE);
    int64_t after = total - axis->pad_before;
    axis->pad_after = (int)dnn_clamp(after, 0, MAX_SIZE);
    bool leads_back = layer->settings.pads_same
                          ? axis->stride > 0 && dnn_divide_up(output, axis->stride) == input
                          : -after < axis->stride;
    if (!leads_back || after > MAX_SIZE)
        dnn_build_fail(layer->builder, "an output size of %lld does not fit an input size of %lld",
                       (long long)output, (long long)input);
    return after < 0 ? -after : 0;
}

dnn_nhwc dnn_nhwc_transposed_conv(dnn_nhwc_layer *layer)
{
    dnn_window window;
    dnn_node *node = filtering_node(layer, "ConvTranspose", &window);
    dnn_shape input = dnn_nhwc_shape(layer->inputs[0]);
    const int64_t *output = layer->settings.dims.items;
    dnn_nhwc_need_size(layer, &input);
    int64_t beyond[] = {pad_transposed(layer, &window.y, input.dims[1], output[1]),
                        pad_transposed(layer, &window.x, input.dims[2], output[2])};
    dnn_build_window(layer->builder, node, &window);
    if (beyond[0] || beyond[1])
        dnn_build_ints(layer->builder, node, "output_padding", beyond, 2);
    return finish_image(layer, node);
}

dnn_nhwc dnn_nhwc_pool(dnn_nhwc_layer *layer)
{
    dnn_node *node = image_node(layer, layer->kind);
    add_window(layer, node, layer->settings.window);
    return finish_image(layer, node);
}

/* ONNX divides alpha by the size of the window. */
dnn_nhwc dnn_nhwc_lrn(dnn_nhwc_layer *layer)
{
    const dnn_nhwc_settings *settings = &layer->settings;
    int64_t size = 2 * dnn_clamp(settings->radius, -1, MAX_SIZE) + 1;
    dnn_node *node = image_node(layer, "LRN");
    dnn_build_int(layer->builder, node, "size", size);
    dnn_build_float(layer->builder, node, "alpha", settings->alpha * (float)size);
    dnn_build_float(layer->builder, node, "beta", settings->beta);
    dnn_build_float(layer->builder, node, "bias", settings->bias);
    return finish_image(layer, node);
}

dnn_nhwc dnn_nhwc_blocks(dnn_nhwc_layer *layer)
{
    dnn_node *node = image_node(layer, layer->kind);
    dnn_build_int(layer->builder, node, "blocksize", layer->settings.block);
    return finish_image(layer, node);
}

static dnn_node *resize_node(dnn_nhwc_layer *layer, const char *mode)
{
    dnn_builder *builder = layer->builder;
    const dnn_nhwc_settings *settings = &layer->settings;
    if (settings->aligns_corners && settings->has_half_pixels)
        dnn_build_fail(builder, "align_corners and half_pixel_centers exclude each other");
    dnn_value *sizes =
        dnn_nhwc_cast(builder, dnn_nhwc_part(layer, "sizes"), layer->inputs[1].value, DNN_INT64);
    dnn_node *node = image_node(layer, "Resize");
    dnn_build_input(builder, node, NULL);
    dnn_build_input(builder, node, NULL);
    dnn_build_input(builder, node, sizes);
    dnn_build_ints(builder, node, "axes", (int64_t[]){2, 3}, 2);
    dnn_build_string(builder, node, "mode", mode);
    const char *rule = settings->has_half_pixels ? "half_pixel" : "asymmetric";
    dnn_build_string(builder, node, "coordinate_transformation_mode",
                     settings->aligns_corners ? "align_corners" : rule);
    return node;
}

dnn_nhwc dnn_nhwc_resize_linear(dnn_nhwc_layer *layer)
{
    return finish_image(layer, resize_node(layer, "linear"));
}

static dnn_value *pick_nearest(dnn_nhwc_layer *layer, dnn_value *image, int axis, int64_t count)
{
    const dnn_nhwc_settings *settings = &layer->settings;
    if (count > MAX_SIZE)
        dnn_build_fail(layer->builder, "a size of %lld is not supported", (long long)count);
    int64_t *sources = dnn_build_alloc(layer->builder, (size_t)count, sizeof *sources);
    if (!sources)
        return NULL;
    int64_t size = image->shape.dims[axis];
    int ends = settings->aligns_corners && count > 1;
    float step = (float)(size - ends) / (float)(count - ends);
    for (int64_t i = 0; i < count; i++) {
        float place = ((float)i + (settings->has_half_pixels ? 0.5F : 0)) * step;
        place = settings->aligns_corners ? roundf(place) : floorf(place);
        sources[i] = dnn_clamp((int64_t)place, 0, size - 1);
    }
    return dnn_nhwc_pick(layer, image, axis, sources, count);
}

static bool is_power_of_two_times(int64_t size, int64_t base)
{
    return base > 0 && size % base == 0 && (size / base & (size / base - 1)) == 0;
}

/* ONNX divides where TensorFlow multiplies, so where floats round, the two may pick different
 * neighbours. Then the positions are spelled out. */
dnn_nhwc dnn_nhwc_resize_nearest(dnn_nhwc_layer *layer)
{
    const dnn_nhwc_settings *settings = &layer->settings;
    dnn_node *node = resize_node(layer, "nearest");
    bool rounds = settings->aligns_corners || settings->has_half_pixels;
    dnn_build_string(layer->builder, node, "nearest_mode", rounds ? "round_prefer_ceil" : "floor");
    dnn_nhwc resized = finish_image(layer, node);
    if (!resized.value)
        return resized;
    dnn_value *image = node->inputs[0];
    const int64_t *from = image->shape.dims;
    const int64_t *to = resized.value->shape.dims;
    bool is_open = from[2] == DNN_OPEN || from[3] == DNN_OPEN || to[2] == DNN_OPEN;
    if (is_open || (!settings->aligns_corners && is_power_of_two_times(to[2], from[2]) &&
                    is_power_of_two_times(to[3], from[3])))
        return resized;
    return (dnn_nhwc){pick_nearest(layer, pick_nearest(layer, image, 3, to[3]), 2, to[2]), true};
}
