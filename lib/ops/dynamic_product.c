#include "ops/dynamic_product.h"

#include <string.h>

typedef struct quad_data {
    dnn_data data;
    const dnn_data *levels;
    size_t first;
    size_t depth, channels;
} quad_data;

enum { CHUNK_CHANNELS = 2048 };

/* The quads of some channels. Past the matrix's last row they are filled with zeros. */
static bool read_chunk(const quad_data *self, size_t quad, size_t channel, size_t count,
                       uint8_t *quads, dnn_error *error)
{
    uint8_t flip = self->levels->type == DNN_UINT8 ? 0x80 : 0;
    for (int i = 0; i < DNN_QUAD; i++) {
        uint8_t levels[CHUNK_CHANNELS];
        size_t row = quad * DNN_QUAD + i;
        if (row >= self->depth)
            memset(levels, flip, count);
        else if (!dnn_data_read(self->levels, self->first + row * self->channels + channel, count,
                                self->levels->type, levels, error))
            return false;
        for (size_t c = 0; c < count; c++)
            quads[c * DNN_QUAD + dnn_quad_place(i)] = levels[c] ^ flip;
    }
    return true;
}

static bool read_quads(const dnn_data *data, size_t first, size_t count, void *elements,
                       dnn_error *error)
{
    const quad_data *self = (const quad_data *)data;
    for (size_t done = 0; done < count;) {
        uint8_t quads[CHUNK_CHANNELS * DNN_QUAD];
        size_t index = (first + done) / DNN_QUAD;
        size_t skipped = (first + done) % DNN_QUAD;
        size_t channel = index % self->channels;
        size_t channels = dnn_min_size(CHUNK_CHANNELS, self->channels - channel);
        if (!read_chunk(self, index / self->channels, channel, channels, quads, error))
            return false;
        size_t taken = dnn_min_size(channels * DNN_QUAD - skipped, count - done);
        memcpy((uint8_t *)elements + done, quads + skipped, taken);
        done += taken;
    }
    return true;
}

const dnn_data *dnn_data_in_quads(dnn_heap *heap, const dnn_data *levels, size_t first, int depth,
                                  int channels, dnn_error *error)
{
    quad_data *self = dnn_heap_alloc(heap, 1, sizeof *self, error);
    if (!self)
        return NULL;
    *self = (quad_data){
        .data = {.type = DNN_INT8,
                 .count = dnn_round_up(depth, DNN_QUAD) * channels,
                 .read = read_quads},
        .levels = levels,
        .first = first,
        .depth = depth,
        .channels = channels,
    };
    return &self->data;
}

void dnn_widen_range(dnn_float_range *range, const float *values, int count)
{
    for (int i = 0; i < count; i++) {
        range->low = values[i] < range->low ? values[i] : range->low;
        range->high = values[i] > range->high ? values[i] : range->high;
    }
}

dnn_quant_params dnn_format_for_range(dnn_float_range range)
{
    dnn_quant_params format = {.scale = (range.high - range.low) / UINT8_MAX};
    if (format.scale == 0)
        format.scale = 1;
    format.zero_point = dnn_quantize_value(-range.low, format, DNN_UINT8, DNN_ROUND_EVEN);
    return format;
}

double dnn_dynamic_sum(const dnn_dynamic_factors *factors, int channel)
{
    dnn_quant_params format = factors->format;
    double zero_point = factors->weight_formats->zero_points[channel];
    double sum = 0;
    for (int i = 0; i < factors->depth; i++) {
        const int8_t *weights = dnn_pixel(factors->weights, 0, i / DNN_QUAD);
        int32_t level = dnn_quantize_value(factors->values[i], format, DNN_UINT8, DNN_ROUND_EVEN);
        sum += (level - format.zero_point) *
               (weights[channel * DNN_QUAD + dnn_quad_place(i)] - zero_point);
    }
    return sum * format.scale * factors->weight_formats->scales[channel];
}

static void run(const dnn_op *op, const dnn_call *call)
{
    const dnn_tensor *input = op->inputs[DNN_DYNAMIC_FLOATS];
    const dnn_view *floats = &call->inputs[DNN_DYNAMIC_FLOATS];
    dnn_float_range range = {0};
    for (int y = 0; y < input->rows; y++) {
        for (int x = 0; x < input->width; x++)
            dnn_widen_range(&range, dnn_pixel(floats, y, x), input->channels);
    }
    dnn_dynamic_factors factors = {.depth = input->channels,
                                   .format = dnn_format_for_range(range),
                                   .weights = &call->inputs[DNN_DYNAMIC_WEIGHTS],
                                   .weight_formats = dnn_weight_formats_of(op)};
    const float *bias = op->inputs[DNN_DYNAMIC_BIAS]
                            ? (const float *)dnn_pixel(&call->inputs[DNN_DYNAMIC_BIAS], 0, 0)
                            : NULL;
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < input->width; x++) {
            float *out = dnn_pixel(&call->outputs[0], y, x);
            factors.values = dnn_pixel(floats, y, x);
            for (int c = 0; c < op->outputs[0]->channels; c++)
                out[c] = (float)(dnn_dynamic_sum(&factors, c) + (bias ? bias[c] : 0));
        }
    }
}

static uint64_t macs(const dnn_op *op)
{
    const dnn_tensor *output = op->outputs[0];
    return (uint64_t)output->rows * (uint64_t)output->width * (uint64_t)output->channels *
           (uint64_t)op->inputs[DNN_DYNAMIC_FLOATS]->channels;
}

static const dnn_kernel reference = {.name = "reference", .run = run};

const dnn_family dnn_dynamic_product_family = {
    .name = "dynamic_product",
    .input_count = DNN_DYNAMIC_INPUTS,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_weight_formats),
    .reference = &reference,
    .macs = macs,
};
