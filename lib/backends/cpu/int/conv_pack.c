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

static int greatest_common_divisor(int a, int b)
{
    while (b != 0) {
        int rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static phase_axis transposed_axis(const dnn_window_axis *axis, int first_output)
{
    int common = greatest_common_divisor(axis->stride, axis->dilation);
    int tap_step = axis->stride / common;
    phase_axis phase = {
        .window = {.size = (int)dnn_divide_up(axis->size, tap_step),
                   .stride = 1,
                   .dilation = axis->dilation / common},
        .first_output = first_output,
        .output_step = axis->stride,
        .first_tap = -1,
    };
    for (int tap = 0; tap < dnn_min(tap_step, axis->size); tap++) {
        int64_t spread = (int64_t)first_output + axis->pad_before - (int64_t)tap * axis->dilation;
        if (spread % axis->stride != 0)
            continue;
        int last = phase.window.size - 1;
        phase.window.pad_before =
            (int)((int64_t)last * phase.window.dilation - spread / axis->stride);
        phase.first_tap = tap + last * tap_step;
        phase.tap_step = -tap_step;
    }
    return phase;
}

/* No phase is without outputs. */
static int phases_along(const dnn_op *op, const dnn_window_axis *axis, int outputs)
{
    return dnn_conv_of(op)->is_transposed ? dnn_min(axis->stride, outputs) : 1;
}

conv_phase conv_phase_at(const dnn_op *op, int index)
{
    const dnn_window *window = &dnn_conv_of(op)->window;
    if (!dnn_conv_of(op)->is_transposed)
        return (conv_phase){.y = {.window = window->y, .output_step = 1, .tap_step = 1},
                            .x = {.window = window->x, .output_step = 1, .tap_step = 1}};
    int across = phases_along(op, &window->x, op->outputs[0]->width);
    return (conv_phase){.y = transposed_axis(&window->y, index / across),
                        .x = transposed_axis(&window->x, index % across)};
}

static conv_form form_of(const dnn_op *op, int merged)
{
    const dnn_conv *conv = dnn_conv_of(op);
    dnn_type input = op->inputs[0]->type;
    dnn_type multiplied = multiplied_type(op);
    conv_phase phase = conv_phase_at(op, 0);
    size_t run_length = (size_t)phase.x.window.size * dnn_conv_group_inputs(op);
    conv_form form = {
        .merged = merged,
        .takes_bytes = is_byte(multiplied),
        .phases = phases_along(op, &conv->window.y, op->outputs[0]->rows) *
                  phases_along(op, &conv->window.x, op->outputs[0]->width),
        .planes = is_byte(dnn_conv_filters(op)->type) ? 1 : 2,
        .vectors = vectors_per_block(op, MAX_VECTORS),
        .shared_steps = conv->has_nibbles ? 2 * (int)level_size(multiplied) : 1,
        .run_steps = (run_length * level_size(multiplied) + 3) / 4,
    };
    form.steps = phase.y.window.size * form.run_steps;
    if (level_size(input) == level_size(multiplied))
        form.centre = (int32_t)(dnn_type_min(input) - dnn_type_min(multiplied));
    size_t stored_steps = form.planes * dnn_divide_up((int64_t)form.steps, form.shared_steps);
    form.phase_bytes = form.vectors * (sizeof(lane_scalers) + stored_steps * sizeof(vint));
    form.blocking = (dnn_blocking){
        .count = conv->groups * blocks_per_group(op, form.vectors * LANES),
        .channels = form.vectors * LANES,
        .bytes = dnn_round_up(form.phases * form.phase_bytes, DNN_CACHE_LINE),
        .staging_bytes =
            4 * form.steps * (1 + sizeof(int16_t)) + dnn_conv_depth(op) * LANES * form.planes,
    };
    return form;
}

/* The scratch is that of the groups as they are, and must still hold a few merged windows. */
static int groups_to_merge(const dnn_op *op)
{
    enum { LEAST_WINDOWS = 3 };
    const dnn_conv *conv = dnn_conv_of(op);
    size_t row_bytes = sizeof(int16_t) * conv->window.x.size * dnn_conv_group_inputs(op);
    size_t window_bytes = conv->window.y.size * dnn_round_up(row_bytes, 4);
    int count = conv->groups == 1 ? 1 : dnn_max(LANES / dnn_conv_group_outputs(op), 1);
    while (count > 1 && (conv->groups % count != 0 ||
                         LEAST_WINDOWS * window_bytes * count > dnn_conv_scratch_bytes(op)))
        count--;
    return count;
}

void merge_groups(const dnn_op *op, merged_conv *merged)
{
    int count = groups_to_merge(op);
    merged->parameters = *dnn_conv_of(op);
    merged->parameters.groups /= count;
    merged->op = *op;
    merged->op.parameters = &merged->parameters;
    merged->form = form_of(&merged->op, count);
}

/* One channel's weights on their way. */
typedef struct filter {
    const conv_phase *phase;
    int16_t *weights; /* less the zero point, as the runs have them; the rest stay zero */
    size_t run_length, length;
    size_t inputs, first_input; /* its own, among those of merged groups */
    int64_t total, magnitude;
} filter;

DNN_INLINE void reorder(const dnn_op *op, const void *stored, int32_t zero_point, filter *out,
                        const dnn_type type)
{
    const dnn_window *window = &dnn_conv_of(op)->window;
    const conv_phase *phase = out->phase;
    size_t taps = dnn_conv_taps(op);
    size_t tap_length = (size_t)dnn_conv_group_inputs(op);
    size_t inputs = out->inputs;
    for (int y = 0; y < phase->y.window.size; y++) {
        int tap_y = phase->y.first_tap + y * phase->y.tap_step;
        for (int x = 0; x < phase->x.window.size; x++) {
            int tap_x = phase->x.first_tap + x * phase->x.tap_step;
            if (tap_y < 0 || tap_y >= window->y.size || tap_x < 0 || tap_x >= window->x.size)
                continue;
            size_t tap = (size_t)tap_y * window->x.size + tap_x;
            int16_t *restrict weights =
                out->weights + y * out->run_length + x * tap_length + out->first_input;
            for (size_t input = 0; taps == 1 && input < inputs; input++)
                weights[input] = (int16_t)(dnn_level_at(type, stored, input) - zero_point);
            for (size_t input = 0; taps > 1 && input < inputs; input++)
                weights[input] =
                    (int16_t)(dnn_level_at(type, stored, input * taps + tap) - zero_point);
        }
    }
}

static void read_filter(const dnn_op *op, const void *stored, int channel, filter *out)
{
    enum { SAFE_COUNT = 1 << 15 }; /* of weights whose total fits 32 bits */
    int32_t zero_point = dnn_conv_of(op)->filter_zero_points[channel];
    if (dnn_conv_filters(op)->type == DNN_INT8)
        reorder(op, stored, zero_point, out, DNN_INT8);
    else if (dnn_conv_filters(op)->type == DNN_UINT8)
        reorder(op, stored, zero_point, out, DNN_UINT8);
    else
        reorder(op, stored, zero_point, out, DNN_INT16);
    out->total = out->magnitude = 0;
    for (size_t first = 0; first < out->length; first += SAFE_COUNT) {
        int32_t total = 0;
        int32_t magnitude = 0;
        for (size_t i = first; i < dnn_min_size(first + SAFE_COUNT, out->length); i++) {
            total += out->weights[i];
            magnitude += abs(out->weights[i]);
        }
        out->total += total;
        out->magnitude += magnitude;
    }
}

/* One plane of a filter as steps. */
static void narrow(const conv_form *form, const int16_t *restrict weights, size_t length, int plane,
                   uint8_t *restrict steps)
{
    int mask = form->planes == 2 && plane == 0 ? 0xff : -1;
    for (size_t i = 0; form->takes_bytes && i < length; i++)
        steps[i] = (uint8_t)weights[i];
    for (size_t i = 0; !form->takes_bytes && i < length; i++)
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
static bool pack_vector(const dnn_op *op, const conv_form *form, const conv_phase *phase, int first,
                        lane_sums *sums, vint *lanes_out, uint8_t *staging, dnn_error *error)
{
    const dnn_data *filters = dnn_conv_filters(op);
    size_t depth = dnn_conv_depth(op) / form->merged;
    uint8_t *steps = staging;
    size_t per_step = form->takes_bytes ? 4 : 2;
    filter current = {.phase = phase,
                      .weights = (int16_t *)(steps + 4 * form->steps),
                      .run_length = per_step * form->run_steps,
                      .length = per_step * form->steps,
                      .inputs = (size_t)(dnn_conv_group_inputs(op) / form->merged)};
    memset(current.weights, 0, current.length * sizeof(int16_t));
    uint8_t *stored = (uint8_t *)(current.weights + current.length);
    if (!dnn_data_read(filters, first * depth, sums->count * depth, filters->type, stored, error))
        return false;
    for (int lane = 0; lane < sums->count; lane++) {
        int channel = first + lane;
        if (form->merged > 1) {
            int group = channel / (dnn_conv_group_outputs(op) / form->merged);
            current.first_input = group % form->merged * current.inputs;
            memset(current.weights, 0, current.length * sizeof(int16_t));
        }
        read_filter(op, stored + lane * depth * form->planes, channel, &current);
        uint8_t *to = (uint8_t *)lanes_out + 4 * (size_t)lane;
        size_t step_bytes = form->vectors * sizeof(vint);
        for (int plane = 0; plane < form->planes; plane++) {
            narrow(form, current.weights, current.length, plane, steps);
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

static bool pack_phase(const dnn_op *op, const conv_form *form, conv_phase phase,
                       channel_block channels, lane_scalers *lanes, void *staging, dnn_error *error)
{
    vint *weights = (vint *)(lanes + form->vectors);
    lane_sums sums[MAX_VECTORS];
    bool is_long = false;
    for (int v = 0; v * LANES < channels.count; v++) {
        sums[v] = (lane_sums){.count = dnn_min(LANES, channels.count - v * LANES)};
        if (!pack_vector(op, form, &phase, channels.first + v * LANES, &sums[v], weights + v,
                         staging, error))
            return false;
        for (int lane = 0; lane < sums[v].count; lane++)
            is_long |= sums[v].largest[lane] > INT32_MAX;
    }
    int vectors = (channels.count + LANES - 1) / LANES;
    for (int v = 0; is_long && v < vectors; v++)
        sums[v].largest[0] = INT64_MAX;
    dnn_requant requant = requant_from(&op->epilogue.requant, channels.first);
    prepare_vectors(lanes, &requant, sums, vectors);
    lanes->is_long = is_long;
    return true;
}

bool pack_conv(const dnn_op *op, int block, void *packed, void *staging, dnn_error *error)
{
    merged_conv merged;
    merge_groups(op, &merged);
    op = &merged.op;
    const conv_form form = merged.form;
    channel_block channels = block_at(op, form.blocking.channels, block);
    if (channels.count < form.blocking.channels)
        memset(packed, 0, form.blocking.bytes);
    for (int phase = 0; phase < form.phases; phase++) {
        void *lanes = (char *)packed + phase * form.phase_bytes;
        if (!pack_phase(op, &form, conv_phase_at(op, phase), channels, lanes, staging, error))
            return false;
    }
    return true;
}
