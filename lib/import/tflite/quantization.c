/* Scales and zero points, as QuantizeLinear and DequantizeLinear nodes. */
#include <math.h>

#include "import/tflite/tflite.h"

enum { SCALES = 2, ZERO_POINTS, DETAILS_TYPE, QUANTIZED_AXIS = 6 };

/* A filter's scale is raised to this. Its factor is then still 0, and its bias has a scale. */
static const float LEAST_SCALE = 0x1p-80F;

/* A bias of 64 bits is high * 2^24 + low. */
enum { LOW_BIAS_BITS = 24 };

dnn_tflite_scale dnn_tflite_read_format(dnn_tflite *self, const dnn_tflite_tensor *tensor)
{
    dnn_flat_table quantization = tensor->quantization;
    dnn_flat_vector scales = dnn_flat_numbers(quantization, SCALES, DNN_FLOAT32);
    dnn_flat_vector zero_points = dnn_flat_numbers(quantization, ZERO_POINTS, DNN_INT64);
    if (dnn_flat_integer(quantization, DETAILS_TYPE, DNN_UINT8, 0) != 0)
        dnn_build_fail(self->layer.builder,
                       "tensor '%s': blockwise and custom quantization are not supported",
                       tensor->name);
    if (!dnn_type_is_quantized(tensor->type) || scales.count == 0)
        return (dnn_tflite_scale){0};
    float scale = dnn_flat_float_at(scales, 0);
    int64_t zero_point = zero_points.count ? dnn_flat_integer_at(zero_points, 0) : 0;
    if (!(scale >= 0 && isfinite(scale)) || zero_point < dnn_type_min(tensor->type) ||
        zero_point > dnn_type_max(tensor->type))
        dnn_build_fail(self->layer.builder, "tensor '%s' has the scale %g and the zero point %lld",
                       tensor->name, scale, (long long)zero_point);
    if (scales.count > 1 && !tensor->stored.value)
        dnn_build_fail(self->layer.builder, "tensor '%s' has several scales, and is no constant",
                       tensor->name);
    return (dnn_tflite_scale){tensor->stored.value ? fmaxf(scale, LEAST_SCALE) : scale,
                              (int32_t)zero_point};
}

int dnn_tflite_scale_count(const dnn_tflite_tensor *tensor)
{
    return dnn_flat_numbers(tensor->quantization, SCALES, DNN_FLOAT32).count;
}

static dnn_nhwc change_format(dnn_builder *builder, const char *kind, const char *name,
                              dnn_nhwc input, dnn_type type, dnn_tflite_scale format)
{
    uint64_t zero_point[1];
    if (builder->failed)
        return (dnn_nhwc){0};
    dnn_element_set_integer(type, zero_point, 0, format.zero_point);
    dnn_node *node = dnn_build_node(builder, kind, name, input.value);
    dnn_build_input(
        builder, node,
        dnn_build_scalar(builder, dnn_build_name(builder, name, "scale"), format.scale));
    dnn_build_input(builder, node,
                    dnn_build_array(builder, dnn_build_name(builder, name, "zero_point"), type,
                                    (dnn_shape){0}, zero_point));
    return (dnn_nhwc){dnn_build_finish(builder, node), input.is_planar};
}

dnn_nhwc dnn_tflite_quantize(dnn_builder *builder, const char *name, dnn_nhwc real, dnn_type type,
                             dnn_tflite_scale format)
{
    return change_format(builder, "QuantizeLinear", dnn_build_name(builder, name, "quantized"),
                         real, type, format);
}

dnn_nhwc dnn_tflite_dequantize(dnn_builder *builder, const char *name, dnn_nhwc levels,
                               dnn_tflite_scale format)
{
    return change_format(builder, "DequantizeLinear", dnn_build_name(builder, name, "real"), levels,
                         levels.value ? levels.value->type : DNN_NO_TYPE, format);
}

/* A constant's scales and zero points: one of each, or one per position along an axis. */
typedef struct axis_formats {
    int axis, count;
    double *scales, *zero_points;
} axis_formats;

static axis_formats read_axis_formats(dnn_tflite *self, const dnn_tflite_tensor *tensor)
{
    dnn_builder *builder = self->layer.builder;
    const dnn_shape *shape = &tensor->stored.value->shape;
    dnn_flat_table quantization = tensor->quantization;
    dnn_flat_vector scales = dnn_flat_numbers(quantization, SCALES, DNN_FLOAT32);
    dnn_flat_vector zero_points = dnn_flat_numbers(quantization, ZERO_POINTS, DNN_INT64);
    int64_t axis =
        scales.count > 1 ? dnn_flat_integer(quantization, QUANTIZED_AXIS, DNN_INT32, 0) : 0;
    if (scales.count > 1 && (axis < 0 || axis >= shape->rank || shape->dims[axis] != scales.count))
        dnn_build_fail(builder, "the %d scales of '%s' do not fit its shape", scales.count,
                       tensor->name);
    double *numbers = dnn_build_alloc(builder, 2 * (size_t)scales.count, sizeof *numbers);
    if (!numbers)
        return (axis_formats){0};
    axis_formats formats = {(int)axis, scales.count, numbers, numbers + scales.count};
    for (int i = 0; i < scales.count; i++) {
        float scale = dnn_flat_float_at(scales, i);
        if (!(scale >= 0 && isfinite(scale)))
            dnn_build_fail(builder, "tensor '%s' has the scale %g", tensor->name, scale);
        formats.scales[i] = fmaxf(scale, LEAST_SCALE);
        if (zero_points.count > 0)
            formats.zero_points[i] =
                (double)dnn_flat_integer_at(zero_points, zero_points.count > 1 ? i : 0);
    }
    return formats;
}

static dnn_value *scaled_constant(dnn_tflite *self, const dnn_tflite_tensor *tensor, bool is_hybrid)
{
    dnn_builder *builder = self->layer.builder;
    dnn_heap *heap = &builder->graph->heap;
    const dnn_value *value = tensor->stored.value;
    const dnn_data *data = value->constant;
    if (tensor->format.scale != 0) {
        axis_formats formats = read_axis_formats(self, tensor);
        if (builder->failed)
            return NULL;
        /* Hybrid filters are signed and symmetric, even in old files that call them uint8. */
        if (is_hybrid && value->type == DNN_UINT8)
            data = dnn_data_converted(heap, data, DNN_INT8, builder->error);
        size_t run = (size_t)dnn_shape_product(&value->shape, formats.axis + 1, value->shape.rank);
        dnn_channel_scales channels = {run, (size_t)formats.count, formats.scales,
                                       is_hybrid ? NULL : formats.zero_points};
        data = dnn_data_scaled(heap, data, channels, builder->error);
    }
    return dnn_build_constant(builder, dnn_build_name(builder, tensor->name, "real"), value->shape,
                              dnn_data_converted(heap, data, DNN_FLOAT32, builder->error));
}

dnn_value *dnn_tflite_floats(dnn_tflite *self, const dnn_tflite_tensor *tensor)
{
    return scaled_constant(self, tensor, false);
}

static dnn_value *formats_constant(dnn_builder *builder, const char *name, const char *role,
                                   dnn_type type, const double *numbers, int count)
{
    void *elements = dnn_build_alloc(builder, (size_t)count, dnn_type_size(type));
    if (!elements)
        return NULL;
    dnn_convert(DNN_FLOAT64, numbers, type, elements, (size_t)count);
    return dnn_build_constant(
        builder, dnn_build_name(builder, name, role), (dnn_shape){count > 1, {count}},
        dnn_data_in_memory(&builder->graph->heap, type, (size_t)count, elements, builder->error));
}

static dnn_value *dequantize_along(dnn_builder *builder, dnn_value *levels, axis_formats formats)
{
    if (builder->failed)
        return NULL;
    const char *name = levels->name;
    dnn_node *node =
        dnn_build_node(builder, "DequantizeLinear", dnn_build_name(builder, name, "real"), levels);
    dnn_build_input(
        builder, node,
        formats_constant(builder, name, "scale", DNN_FLOAT32, formats.scales, formats.count));
    if (formats.zero_points)
        dnn_build_input(builder, node,
                        formats_constant(builder, name, "zero_point", levels->type,
                                         formats.zero_points, formats.count));
    if (formats.count > 1)
        dnn_build_int(builder, node, "axis", formats.axis);
    return dnn_build_finish(builder, node);
}

/* In units of the sums, whatever scale the file gives it. A bias of 64 bits always becomes two
 * terms, by which the lowering knows that TFLite's sums have 64 bits too. */
static dnn_value *integer_bias(dnn_tflite *self, dnn_value *levels, axis_formats units)
{
    dnn_builder *builder = self->layer.builder;
    if (levels->type == DNN_INT32)
        return dequantize_along(builder, levels, units);
    size_t count = levels->constant->count;
    const int64_t *wide =
        dnn_data_load(levels->constant, DNN_INT64, &self->import->work, builder->error);
    dnn_build_check(builder, wide != NULL);
    int32_t *parts = dnn_build_alloc(builder, 2 * count, sizeof *parts);
    if (!wide || !parts)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        int64_t high = wide[i] >> LOW_BIAS_BITS;
        if (high != (int32_t)high)
            dnn_build_fail(builder, "the bias '%s' is too large", levels->name);
        parts[i] = (int32_t)(wide[i] & ((1 << LOW_BIAS_BITS) - 1));
        parts[count + i] = (int32_t)high;
    }
    dnn_value *terms[2];
    for (int term = 0; term < 2; term++) {
        const char *name = dnn_build_name(builder, levels->name, term ? "high" : "low");
        terms[term] = dequantize_along(
            builder, dnn_build_array(builder, name, DNN_INT32, levels->shape, parts + term * count),
            units);
        for (int i = 0; i < units.count; i++)
            units.scales[i] = ldexp(units.scales[i], LOW_BIAS_BITS);
    }
    return dnn_build_simple(builder, "Add", dnn_build_name(builder, levels->name, "real"), terms[1],
                            terms[0]);
}

static dnn_value *reordered(dnn_builder *builder, dnn_value *filters, dnn_order order)
{
    if (builder->failed || filters->shape.rank == 2)
        return filters;
    return dnn_nhwc_permute(builder, dnn_build_name(builder, filters->name, "filters"), filters,
                            order);
}

/* The steps of a loop share them. */
static dnn_value *hybrid_filters(dnn_tflite *self, const dnn_tflite_tensor *filters)
{
    dnn_tflite_tensor *own = self->inputs[1];
    if (own != filters || !own->is_constant)
        return scaled_constant(self, filters, true);
    if (!own->hybrid_filters)
        own->hybrid_filters = scaled_constant(self, filters, true);
    return own->hybrid_filters;
}

void dnn_tflite_weigh(dnn_tflite *self, const dnn_tflite_tensor *input,
                      const dnn_tflite_tensor *filters, dnn_order order,
                      const dnn_tflite_tensor *bias)
{
    dnn_builder *builder = self->layer.builder;
    dnn_nhwc *inputs = self->layer.inputs;
    bool is_integer = input->format.scale != 0;
    dnn_value *weights = dnn_nhwc_plain(builder, filters->stored);
    dnn_value *offsets = bias ? dnn_nhwc_plain(builder, bias->stored) : NULL;
    if (!builder->failed && is_integer &&
        (filters->format.scale == 0 ||
         (offsets &&
          (!offsets->constant || (offsets->type != DNN_INT32 && offsets->type != DNN_INT64)))))
        dnn_build_fail(builder,
                       "a quantized input needs quantized filters and a constant integer bias");
    if (builder->failed)
        return;
    inputs[0] = dnn_tflite_meaning(self, input, input->stored, input->format);
    if (!is_integer) {
        if (weights->constant && weights->type != DNN_FLOAT32)
            weights = hybrid_filters(self, filters);
        inputs[1] = (dnn_nhwc){reordered(builder, weights, order), false};
        inputs[2] = (dnn_nhwc){offsets, false};
        return;
    }
    axis_formats formats = read_axis_formats(self, filters);
    int stored_axis = formats.axis;
    for (int axis = 0; axis < 4; axis++)
        formats.axis = order.axes[axis] == stored_axis ? axis : formats.axis;
    inputs[1] =
        (dnn_nhwc){dequantize_along(builder, reordered(builder, weights, order), formats), false};
    for (int i = 0; i < formats.count; i++)
        formats.scales[i] *= input->format.scale;
    axis_formats units = {0, formats.count, formats.scales, NULL};
    inputs[2] = (dnn_nhwc){offsets ? integer_bias(self, offsets, units) : NULL, false};
}
