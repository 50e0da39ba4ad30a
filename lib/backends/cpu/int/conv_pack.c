/* How an integer convolution is done, and its weights in that form. */
#include <stdlib.h>

#include "backends/cpu/int/conv.h"

static dnn_type multiplied_type(const dnn_op *op)
{
#ifdef BYTE_INPUT
    if (multiplies_bytes(op))
        return BYTE_INPUT;
#endif
    (void)op;
    return DNN_INT16;
}

conv_form conv_form_of(const dnn_op *op)
{
    dnn_type input = op->inputs[0]->type;
    dnn_type multiplied = multiplied_type(op);
    size_t depth = dnn_conv_depth(op);
    conv_form form = {
        .takes_bytes = is_byte(multiplied),
        .planes = is_byte(dnn_conv_filters(op)->type) ? 1 : 2,
        .vectors = vectors_per_block(op, MAX_VECTORS),
        .steps = (depth * level_size(multiplied) + 3) / 4,
    };
    form.is_long = dnn_conv_of(op)->sum_bits > 32 || form.planes == 2;
    if (level_size(input) == level_size(multiplied))
        form.centre = (int32_t)(dnn_type_min(input) - dnn_type_min(multiplied));
    size_t vector_bytes = sizeof(lane_scalers) + form.planes * form.steps * sizeof(vint);
    form.blocking = (dnn_blocking){
        .count = dnn_conv_of(op)->groups * blocks_per_group(op, form.vectors * LANES),
        .channels = form.vectors * LANES,
        .bytes = dnn_round_up(form.vectors * vector_bytes, DNN_CACHE_LINE),
        .staging_bytes =
            (depth + 1) * (sizeof(int16_t) + LANES * (size_t)form.planes) + 4 * form.steps,
    };
    return form;
}

/* One channel's weights on their way. */
typedef struct filter {
    int16_t *weights; /* by tap and input channel, less the zero point */
    int64_t total, magnitude;
} filter;

DNN_INLINE void reorder(const dnn_op *op, const void *stored, int32_t zero_point, filter *out,
                        const dnn_type type)
{
    enum { SAFE_COUNT = 1 << 15 }; /* of weights whose total fits 32 bits */
    size_t taps = dnn_conv_taps(op);
    size_t inputs = (size_t)dnn_conv_group_inputs(op);
    int16_t *restrict weights = out->weights;
    for (size_t input = 0; taps == 1 && input < inputs; input++)
        weights[input] = (int16_t)(dnn_level_at(type, stored, input) - zero_point);
    for (size_t tap = 0; taps > 1 && tap < taps; tap++) {
        for (size_t input = 0; input < inputs; input++)
            weights[tap * inputs + input] =
                (int16_t)(dnn_level_at(type, stored, input * taps + tap) - zero_point);
    }
    out->total = out->magnitude = 0;
    for (size_t first = 0; first < taps * inputs; first += SAFE_COUNT) {
        int32_t total = 0;
        int32_t magnitude = 0;
        for (size_t i = first; i < dnn_min_size(first + SAFE_COUNT, taps * inputs); i++) {
            total += weights[i];
            magnitude += abs(weights[i]);
        }
        out->total += total;
        out->magnitude += magnitude;
    }
}

static void read_filter(const dnn_op *op, const void *stored, int channel, filter *out)
{
    int32_t zero_point = dnn_conv_of(op)->filter_zero_points[channel];
    if (dnn_conv_filters(op)->type == DNN_INT8)
        reorder(op, stored, zero_point, out, DNN_INT8);
    else if (dnn_conv_filters(op)->type == DNN_UINT8)
        reorder(op, stored, zero_point, out, DNN_UINT8);
    else
        reorder(op, stored, zero_point, out, DNN_INT16);
}

/* One plane of a filter as whole steps. */
static void narrow(const conv_form *form, const int16_t *restrict weights, size_t depth, int plane,
                   uint8_t *restrict steps)
{
    memset(steps + 4 * (form->steps - 1), 0, 4);
    int mask = form->planes == 2 && plane == 0 ? 0xff : -1;
    for (size_t i = 0; form->takes_bytes && i < depth; i++)
        steps[i] = (uint8_t)weights[i];
    for (size_t i = 0; !form->takes_bytes && i < depth; i++)
        ((int16_t *)steps)[i] = (int16_t)(weights[i] >> 8 * plane & mask);
}

/* Packs the vector of channels that starts at `first`, whose weights start at `lanes_out`. */
static bool pack_vector(const dnn_op *op, const conv_form *form, int first, lane_sums *sums,
                        vint *lanes_out, uint8_t *staging, dnn_error *error)
{
    const dnn_data *filters = dnn_conv_filters(op);
    size_t depth = dnn_conv_depth(op);
    uint8_t *steps = staging;
    filter current = {.weights = (int16_t *)(steps + 4 * form->steps)};
    uint8_t *stored = (uint8_t *)(current.weights + depth);
    if (!dnn_data_read(filters, first * depth, sums->count * depth, filters->type, stored, error))
        return false;
    for (int lane = 0; lane < sums->count; lane++) {
        int channel = first + lane;
        read_filter(op, stored + lane * depth * form->planes, channel, &current);
        uint8_t *to = (uint8_t *)lanes_out + 4 * (size_t)lane;
        size_t step_bytes = form->vectors * sizeof(vint);
        for (int plane = 0; plane < form->planes; plane++) {
            narrow(form, current.weights, depth, plane, steps);
            for (size_t step = 0, count = form->steps; step < count; step++, to += step_bytes)
                memcpy(to, steps + 4 * step, 4);
        }
        sums->bias[lane] = dnn_conv_of(op)->integer_bias[channel] +
                           current.total * (form->centre - op->formats[0].zero_point);
        sums->largest[lane] =
            form->is_long ? INT64_MAX : largest_sum(op, channel, current.magnitude);
    }
    return true;
}

bool pack_conv(const dnn_op *op, int block, void *packed, void *staging, dnn_error *error)
{
    conv_form form = conv_form_of(op);
    channel_block channels = block_at(op, form.blocking.channels, block);
    lane_scalers *lanes = packed;
    if (channels.count < form.blocking.channels)
        memset(packed, 0, form.blocking.bytes);
    for (int v = 0; v * LANES < channels.count; v++) {
        int first = channels.first + v * LANES;
        lane_sums sums = {.count = dnn_min(LANES, channels.count - v * LANES)};
        if (!pack_vector(op, &form, first, &sums, (vint *)(lanes + form.vectors) + v, staging,
                         error))
            return false;
        dnn_requant requant = requant_from(&op->epilogue.requant, first);
        prepare_lanes(&lanes[v], &requant, &sums);
    }
    return true;
}
