/* Bilinear resizing of integers, a vector of channels along a row at a time. */
#include "ops/interpolate.h"
#include "backends/cpu/int/integers.h"
#include "backends/cpu/int/requantize.h"

enum { SPAN = 64, WHOLE = 1 << DNN_SHARE_BITS };

static int64_t share_of(const dnn_blend *blend)
{
    return (int64_t)rintf(blend->share * WHOLE);
}

/* Adds one input row's part to the sums of `out`, which starts at column `x`. */
static void add_row(const dnn_op *op, const uint8_t *row, size_t pixel_bytes, int64_t weight, int x,
                    const level_run *out, vlong *sums)
{
    dnn_type type = op->inputs[0]->type;
    for (int i = 0; i < out->count; i++) {
        const dnn_blend *column = &dnn_interpolation_of(op)->columns[x + i];
        vint low = load_levels(type, row + column->low * pixel_bytes, out->lanes);
        vint high = load_levels(type, row + column->high * pixel_bytes, out->lanes);
        sums[i] +=
            __builtin_convertvector(low - op->formats[0].zero_point, vlong) * (weight * WHOLE) +
            __builtin_convertvector(high - low, vlong) * (weight * share_of(column));
    }
}

static void run_channels(const dnn_op *op, const dnn_call *call, int channel, int count)
{
    const dnn_view *input = &call->inputs[0];
    size_t offset = channel * level_size(op->inputs[0]->type);
    dnn_requant requant = requant_from(&op->epilogue.requant, channel);
    lane_sums bounds = sums_up_to(INT64_MAX, count);
    lane_scalers lanes;
    prepare_lanes(&lanes, &requant, &bounds);
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        const dnn_blend *row = &dnn_interpolation_of(op)->rows[y];
        for (int x = 0; x < op->outputs[0]->width; x += SPAN) {
            uint8_t *pixel = dnn_pixel(&call->outputs[0], y, x);
            level_run out = {
                op->outputs[0]->type, pixel + channel * level_size(op->outputs[0]->type),
                call->outputs[0].pixel_bytes, dnn_min(SPAN, op->outputs[0]->width - x), count};
            vlong sums[SPAN];
            memset(sums, 0, out.count * sizeof *sums);
            add_row(op, (const uint8_t *)dnn_pixel(input, row->low, 0) + offset, input->pixel_bytes,
                    WHOLE - share_of(row), x, &out, sums);
            add_row(op, (const uint8_t *)dnn_pixel(input, row->high, 0) + offset,
                    input->pixel_bytes, share_of(row), x, &out, sums);
            store_long_sums(&requant, &lanes, sums, 1, &out);
        }
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    for (int channel = 0; channel < op->outputs[0]->channels; channel += LANES)
        run_channels(op, call, channel, dnn_min(LANES, op->outputs[0]->channels - channel));
}

const dnn_kernel DNN_PER_ISA(dnn_interpolate_integer) = {
    .name = "interpolate_integer",
    .family = &dnn_interpolate_family,
    .accepts = dnn_op_is_quantized,
    .run = run,
};
