/* Bilinear resizing of integers in floats. The order of the roundings shows in the results. */
#include "ops/interpolate.h"

static void blend_pixel(const dnn_op *op, const dnn_call *call, int y, int x)
{
    const dnn_blend *row = &dnn_interpolation_of(op)->rows[y];
    const dnn_blend *column = &dnn_interpolation_of(op)->columns[x];
    uint8_t *out = dnn_pixel(&call->outputs[0], y, x);
    for (int c = 0; c < op->outputs[0]->channels; c++) {
        float sum = 0;
        for (int corner = 0; corner < 4; corner++) {
            bool is_below = corner % 2;
            bool is_right = corner / 2;
            const uint8_t *in = dnn_pixel(&call->inputs[0], is_below ? row->high : row->low,
                                          is_right ? column->high : column->low);
            float term = (float)in[c] * (is_below ? row->share : 1 - row->share);
            term *= is_right ? column->share : 1 - column->share;
            sum += term;
        }
        out[c] = (uint8_t)dnn_clamp((int64_t)(sum + 0.5F), 0, UINT8_MAX);
    }
}

/* ONNX Runtime's weights: the distances to the opposite position, or halves beyond an edge. */
static float weight_of(const dnn_blend *blend, bool is_high)
{
    if (blend->low == blend->high)
        return 0.5F;
    return is_high ? blend->share : 1 - blend->share;
}

static void truncate_pixel(const dnn_op *op, const dnn_call *call, int y, int x)
{
    const dnn_blend *row = &dnn_interpolation_of(op)->rows[y];
    const dnn_blend *column = &dnn_interpolation_of(op)->columns[x];
    dnn_type type = op->outputs[0]->type;
    void *out = dnn_pixel(&call->outputs[0], y, x);
    for (int c = 0; c < op->outputs[0]->channels; c++) {
        float sum = 0;
        for (int corner = 0; corner < 4; corner++) {
            bool is_below = corner / 2;
            bool is_right = corner % 2;
            const void *in = dnn_pixel(&call->inputs[0], is_below ? row->high : row->low,
                                       is_right ? column->high : column->low);
            float weight = weight_of(column, is_right) * weight_of(row, is_below);
            sum += weight * (float)dnn_level_at(type, in, c);
        }
        dnn_level_set(type, out, c,
                      (int32_t)dnn_clamp((int64_t)sum, dnn_type_min(type), dnn_type_max(type)));
    }
}

static void run_rounded(const dnn_op *op, const dnn_call *call)
{
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++)
            blend_pixel(op, call, y, x);
    }
}

static void run_truncated(const dnn_op *op, const dnn_call *call)
{
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++)
            truncate_pixel(op, call, y, x);
    }
}

static dnn_rows rows_read(const dnn_op *op, int input, dnn_rows output)
{
    return dnn_interpolate_family.rows_read(op, input, output);
}

static const dnn_kernel rounded_reference = {.name = "reference", .run = run_rounded};
static const dnn_kernel truncated_reference = {.name = "reference", .run = run_truncated};

const dnn_family dnn_float_blend_family = {
    .name = "float_blend",
    .input_count = 1,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_interpolation),
    .reference = &rounded_reference,
    .rows_read = rows_read,
    .columns_read = dnn_blend_columns_read,
    .narrow = dnn_narrow_blends,
};

const dnn_family dnn_truncated_blend_family = {
    .name = "truncated_blend",
    .input_count = 1,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_interpolation),
    .reference = &truncated_reference,
    .rows_read = rows_read,
    .columns_read = dnn_blend_columns_read,
    .narrow = dnn_narrow_blends,
};
