/* A depthwise layer of one tap, which is what a lone batch norm becomes. */
#include "backends/cpu/f32/depthwise.h"

/* Evenly spaced pixels. The addends are optional. */
typedef struct pixels {
    const float *inputs, *addends;
    float *outputs;
    size_t input_step, addend_step, output_step;
} pixels;

/* So many pixels get one vector of channels, and then the next. */
enum { RUN = 8 };

DNN_INLINE void scale_vector(const dnn_op *op, const pixels *at, const vfloat *filter, size_t x,
                             int channel, const int length, const int count)
{
    vfloat values[RUN];
    DNN_UNROLL
    for (int p = 0; p < length; p++) {
        const float *input = at->inputs + (x + p) * at->input_step + channel;
        values[p] = multiply_add(load_floats(input, count), filter[HEADER_VECTORS], filter[0]);
    }
    if (at->addends) {
        DNN_UNROLL
        for (int p = 0; p < length; p++)
            values[p] += load_floats(at->addends + (x + p) * at->addend_step + channel, count);
    }
    const dnn_activation *activation = &op->epilogue.activation;
    activate_vectors(values, length, has_slopes(activation) ? filter + 1 : NULL, 1, activation->low,
                     activation->high);
    apply_function(function_of(op), values, length);
    DNN_UNROLL
    for (int p = 0; p < length; p++)
        store_floats(at->outputs + (x + p) * at->output_step + channel, count, values[p]);
}

DNN_INLINE void scale_run(const dnn_op *op, const dnn_call *call, const pixels *at, size_t x,
                          const int length)
{
    const vfloat *filter = call->packed;
    size_t block_vectors = depthwise_block_bytes(op) / sizeof(vfloat);
    int end = dnn_min(call->end_block * LANES, op->outputs[0]->channels);
    int channel = call->first_block * LANES;
    for (; channel + LANES <= end; channel += LANES, filter += block_vectors)
        scale_vector(op, at, filter, x, channel, length, LANES);
    if (channel < end)
        scale_vector(op, at, filter, x, channel, length, end - channel);
}

static pixels pixels_of_row(const dnn_op *op, const dnn_call *call, int y)
{
    const dnn_view *addends = &call->inputs[DNN_CONV_ADDEND];
    return (pixels){
        .inputs = float_pixel(&call->inputs[0], y, 0),
        .addends = op->inputs[DNN_CONV_ADDEND] ? float_pixel(addends, y, 0) : NULL,
        .outputs = float_pixel(&call->outputs[0], y, 0),
        .input_step = call->inputs[0].pixel_bytes / sizeof(float),
        .addend_step = addends->pixel_bytes / sizeof(float),
        .output_step = call->outputs[0].pixel_bytes / sizeof(float),
    };
}

void DNN_PER_ISA(dnn_scale_channels)(const dnn_op *op, const dnn_call *call)
{
    int rows = conv_rows_join(op, call) ? call->rows.end - call->rows.begin : 1;
    size_t width = (size_t)rows * (size_t)op->outputs[0]->width;
    for (int y = call->rows.begin; y < call->rows.end; y += rows) {
        const pixels at = pixels_of_row(op, call, y);
        size_t x = 0;
        for (; x + RUN <= width; x += RUN)
            scale_run(op, call, &at, x, RUN);
        for (; x < width; x++)
            scale_run(op, call, &at, x, 1);
    }
}
