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
    form.shared_steps = dnn_conv_of(op)->has_nibbles ? 2 * (int)level_size(multiplied) : 1;
    if (level_size(input) == level_size(multiplied))
        form.centre = (int32_t)(dnn_type_min(input) - dnn_type_min(multiplied));
    size_t vector_bytes =
        sizeof(lane_scalers) +
        form.planes * dnn_divide_up((int64_t)form.steps, form.shared_steps) * sizeof(vint);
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

/* Adds one lane's steps, 4 bits of each weight, to vectors that are `step_bytes` apart. */
static void share_steps(const conv_form *form, const uint8_t *steps, uint8_t *to, size_t step_bytes)
{
    uint32_t mask = form->takes_bytes ? 0x0f0f0f0f : 0x000f000f;
    for (size_t first = 0; first < form->steps; first += form->shared_steps, to += step_bytes) {
        uint32_t shared = 0;
        for (size_t i = 0; i < dnn_min_size(form->shared_steps, form->steps - first); i++) {
            uint32_t step;
            memcpy(&step, steps + 4 * (first + i), sizeof step);
            shared |= (step & mask) << 4 * i;
        }
        memcpy(to, &shared, sizeof shared);
    }
}

/* Bounds the magnitude of a channel's sums. Weights of one sign pull one way. */
static int64_t largest_filtered(const dnn_op *op, int channel, const filter *weights)
{
    int64_t positive = (weights->magnitude + weights->total) / 2;
    int64_t negative = weights->magnitude - positive;
    int64_t above = dnn_type_max(op->inputs[0]->type) - op->formats[0].zero_point;
    int64_t below = op->formats[0].zero_point - dnn_type_min(op->inputs[0]->type);
    int64_t bias = dnn_conv_of(op)->integer_bias[channel];
    int64_t highest = llabs(bias + positive * above + negative * below);
    int64_t lowest = llabs(bias - positive * below - negative * above);
    return highest > lowest ? highest : lowest;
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
            size_t count = form->shared_steps == 1 ? form->steps : 0;
            if (count == 0)
                share_steps(form, steps, to, step_bytes);
            for (size_t step = 0; step < count; step++, to += step_bytes)
                memcpy(to, steps + 4 * step, 4);
        }
        sums->bias[lane] = dnn_conv_of(op)->integer_bias[channel] +
                           current.total * (form->centre - op->formats[0].zero_point);
        sums->largest[lane] =
            form->planes == 2 ? INT64_MAX : largest_filtered(op, channel, &current);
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
    lane_sums sums[MAX_VECTORS];
    bool is_long = false;
    for (int v = 0; v * LANES < channels.count; v++) {
        sums[v] = (lane_sums){.count = dnn_min(LANES, channels.count - v * LANES)};
        if (!pack_vector(op, &form, channels.first + v * LANES, &sums[v],
                         (vint *)(lanes + form.vectors) + v, staging, error))
            return false;
        for (int lane = 0; lane < sums[v].count; lane++)
            is_long |= sums[v].largest[lane] > INT32_MAX;
    }
    for (int v = 0; v * LANES < channels.count; v++) {
        dnn_requant requant = requant_from(&op->epilogue.requant, channels.first + v * LANES);
        sums[v].largest[0] = is_long ? INT64_MAX : sums[v].largest[0];
        prepare_lanes(&lanes[v], &requant, &sums[v]);
        lanes[v].is_long = is_long;
    }
    return true;
}
