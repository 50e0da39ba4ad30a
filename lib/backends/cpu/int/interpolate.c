/* Bilinear resizing of integers, a vector of channels along a row at a time. */
#include "ops/interpolate.h"
#include "backends/cpu/int/integers.h"
#include "backends/cpu/int/requantize.h"

enum { SPAN = 64, WHOLE = 1 << DNN_SHARE_BITS };

static int32_t share_of(const dnn_blend *blend)
{
    return (int32_t)rintf(blend->share * WHOLE);
}

/* The low bits that are zero in all the shares. Scales like 2 or 4 leave most of them so. */
static int idle_bits(const dnn_blend *blends, int count)
{
    int32_t used = WHOLE;
    for (int i = 0; i < count; i++)
        used |= share_of(&blends[i]);
    return __builtin_ctz(used);
}

/* One vector of channels. Where that makes its sums fit 32 bits, the shares lose their idle bits,
 * and the factors' shifts as many. */
typedef struct blender {
    lane_scalers lanes;
    dnn_scaler scalers[LANES];
    dnn_requant requant;
    bool is_short;
    int row_drop, column_drop;
} blender;

static void prepare(const dnn_op *op, int channel, int count, blender *self, int idle_rows,
                    int idle_columns)
{
    self->requant = requant_from(&op->epilogue.requant, channel);
    int drop = self->requant.rounding == DNN_ROUND_TWICE ? 0 : idle_rows + idle_columns;
    for (int lane = 0; lane < count; lane++) {
        const dnn_scaler *scaler = &self->requant.scalers[lane];
        drop = dnn_min(drop, dnn_min(scaler->positive.shift, scaler->negative.shift) - 1);
    }
    int64_t largest = dnn_largest_distance(op->inputs[0]->type, op->formats[0].zero_point)
                      << (2 * DNN_SHARE_BITS - drop);
    self->is_short = largest <= INT32_MAX;
    self->row_drop = dnn_min(drop, idle_rows);
    self->column_drop = drop - self->row_drop;
    for (int lane = 0; self->is_short && lane < count; lane++) {
        self->scalers[lane] = self->requant.scalers[lane];
        self->scalers[lane].positive.shift -= drop;
        self->scalers[lane].negative.shift -= drop;
    }
    if (self->is_short)
        self->requant.scalers = self->scalers;
    lane_sums bounds = sums_up_to(self->is_short ? largest : INT64_MAX, count);
    prepare_lanes(&self->lanes, &self->requant, &bounds);
}

/* Some outputs of a row, and the two rows of the input that they lie between. */
typedef struct span {
    const uint8_t *rows[2];
    size_t pixel_bytes;
    int32_t share; /* of the second row */
    const dnn_blend *columns;
    level_run out;
} span;

DNN_INLINE vuint blend_short(vuint low, vuint high, int32_t share, int drop)
{
    return (low << (DNN_SHARE_BITS - drop)) + (high - low) * (uint32_t)(share >> drop);
}

DNN_INLINE void blend_span(const dnn_op *op, const blender *self, const span at,
                           const bool is_short)
{
    const dnn_type type = op->inputs[0]->type;
    const int32_t zero_point = op->formats[0].zero_point;
    vuint sums[SPAN];
    vlong long_sums[SPAN];
    for (int i = 0; i < at.out.count; i++) {
        const dnn_blend *column = &at.columns[i];
        int32_t share = share_of(column);
        vuint rows[2];
        vlong long_rows[2];
        DNN_UNROLL
        for (int y = 0; y < 2; y++) {
            vint low = load_levels(type, at.rows[y] + column->low * at.pixel_bytes, at.out.lanes) -
                       zero_point;
            vint high =
                load_levels(type, at.rows[y] + column->high * at.pixel_bytes, at.out.lanes) -
                zero_point;
            if (is_short)
                rows[y] = blend_short((vuint)low, (vuint)high, share, self->column_drop);
            else
                long_rows[y] = __builtin_convertvector(low, vlong) * (int64_t)WHOLE +
                               __builtin_convertvector(high - low, vlong) * SPLAT_LONG(share);
        }
        if (is_short)
            sums[i] = blend_short(rows[0], rows[1], at.share, self->row_drop);
        else
            long_sums[i] = long_rows[0] * (int64_t)WHOLE +
                           (long_rows[1] - long_rows[0]) * SPLAT_LONG(at.share);
    }
    if (is_short)
        store_sums(&self->requant, &self->lanes, sums, 1, &at.out);
    else
        store_long_sums(&self->requant, &self->lanes, long_sums, 1, &at.out);
}

static void run_channels(const dnn_op *op, const dnn_call *call, const blender *self, int channel,
                         int count)
{
    const dnn_view *input = &call->inputs[0];
    const dnn_tensor *output = op->outputs[0];
    size_t offset = channel * level_size(op->inputs[0]->type);
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        const dnn_blend *row = &dnn_interpolation_of(op)->rows[y];
        span at = {.rows = {(const uint8_t *)dnn_pixel(input, row->low, 0) + offset,
                            (const uint8_t *)dnn_pixel(input, row->high, 0) + offset},
                   .pixel_bytes = input->pixel_bytes,
                   .share = share_of(row)};
        for (int x = 0; x < output->width; x += SPAN) {
            uint8_t *pixel = dnn_pixel(&call->outputs[0], y, x);
            at.columns = dnn_interpolation_of(op)->columns + x;
            at.out = (level_run){.type = output->type,
                                 .first = pixel + channel * level_size(output->type),
                                 .step = call->outputs[0].pixel_bytes,
                                 .count = dnn_min(SPAN, output->width - x),
                                 .lanes = count};
            if (self->is_short)
                blend_span(op, self, at, true);
            else
                blend_span(op, self, at, false);
        }
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    const dnn_interpolation *blends = dnn_interpolation_of(op);
    int idle_rows = idle_bits(blends->rows + call->rows.begin, call->rows.end - call->rows.begin);
    int idle_columns = idle_bits(blends->columns, op->outputs[0]->width);
    for (int channel = 0; channel < op->outputs[0]->channels; channel += LANES) {
        int count = dnn_min(LANES, op->outputs[0]->channels - channel);
        blender self;
        prepare(op, channel, count, &self, idle_rows, idle_columns);
        run_channels(op, call, &self, channel, count);
    }
}

const dnn_kernel DNN_PER_ISA(dnn_interpolate_integer) = {
    .name = "interpolate_integer",
    .family = &dnn_interpolate_family,
    .accepts = dnn_op_is_quantized,
    .run = run,
};
