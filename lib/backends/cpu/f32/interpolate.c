/* Bilinear resizing. */
#include "ops/interpolate.h"
#include "backends/cpu/f32/floats.h"

static void blend_pixel(const dnn_op *op, const dnn_call *call, int y, int x)
{
    const dnn_blend *row = &dnn_interpolation_of(op)->rows[y];
    const dnn_blend *column = &dnn_interpolation_of(op)->columns[x];
    const float *corners[4];
    float weights[4];
    DNN_UNROLL
    for (int i = 0; i < 4; i++) {
        corners[i] = float_pixel(&call->inputs[0], i / 2 ? row->high : row->low,
                                 i % 2 ? column->high : column->low);
        weights[i] =
            (i / 2 ? row->share : 1 - row->share) * (i % 2 ? column->share : 1 - column->share);
    }
    float *out = float_pixel(&call->outputs[0], y, x);
    for (int c = 0; c < op->outputs[0]->channels; c += LANES) {
        int count = dnn_min(LANES, op->outputs[0]->channels - c);
        vfloat sum = splat(0);
        DNN_UNROLL
        for (int i = 0; i < 4; i++)
            sum = multiply_add(splat(weights[i]), load_floats(corners[i] + c, count), sum);
        store_floats(out + c, count, sum);
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++)
            blend_pixel(op, call, y, x);
    }
}

const dnn_kernel DNN_PER_ISA(dnn_interpolate_float) = {
    .name = "interpolate_float",
    .family = &dnn_interpolate_family,
    .accepts = dnn_op_is_float,
    .run = run,
};
