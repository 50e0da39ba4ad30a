/* A layer's bias, counted in the units of its integer sums. */
#include "lower/lowering.h"

typedef struct bias_reader {
    dnn_lowering *lowering;
    const dnn_sum_format *sums;
    size_t channels;
    int64_t *bias;
    bool is_usable;
} bias_reader;

static double unit_of(const bias_reader *self, size_t channel)
{
    return self->sums->scales[channel % self->sums->count];
}

/* The high term of a wide bias counts in a power of two, and a float cannot tell that from the
 * whole numbers next to it. */
static double whole_units(double units)
{
    double power = exp2(rint(log2(units)));
    return fabs(units - power) <= 1e-6 * units ? power : rint(units);
}

/* Adds a term whose step is a whole number of units. */
static bool add_quantized(bias_reader *self, const dnn_value *term)
{
    dnn_heap *work = &self->lowering->work;
    dnn_error *error = self->lowering->error;
    const dnn_node *node = term->producer;
    self->is_usable = self->is_usable && dnn_has_role(node, DNN_ROLE_DEQUANTIZE);
    if (!self->is_usable)
        return true;
    dnn_channel_scales format;
    const double *levels = dnn_data_load(node->inputs[0]->constant, DNN_FLOAT64, work, error);
    if (!levels || !dnn_node_channel_scales(node, work, &format, error))
        return false;
    for (size_t c = 0; c < self->channels && self->is_usable; c++) {
        /* A stored scale is the product of two others, rounded to a float. */
        double units = format.scales[c % format.count] / unit_of(self, c);
        double whole = whole_units(units);
        double level = levels[c % term->constant->count] - format.zero_points[c % format.count];
        self->is_usable =
            units > 0.5 && fabs(units - whole) <= 1e-6 * units && fabs(level * units) < 0x1p52;
        self->bias[c] += self->is_usable ? (int64_t)(level * whole) : 0;
    }
    return true;
}

/* As integer runtimes do with a float bias, if it moves no result by a sixteenth of a step. */
static bool round_to_units(bias_reader *self, const dnn_data *data, double output_step)
{
    const double *reals =
        dnn_data_load(data, DNN_FLOAT64, &self->lowering->work, self->lowering->error);
    self->is_usable = true;
    for (size_t c = 0; reals && c < self->channels && self->is_usable; c++) {
        double real = reals[c % data->count];
        double units = rint(real / unit_of(self, c));
        self->is_usable =
            fabs(units) < 0x1p52 && fabs(units * unit_of(self, c) - real) * 16 <= output_step;
        self->bias[c] = self->is_usable ? (int64_t)units : 0;
    }
    return reals != NULL;
}

bool dnn_read_integer_bias(dnn_lowering *self, const dnn_value *value, const dnn_sum_format *sums,
                           const dnn_epilogue_nodes *epilogue, int channels, int64_t *bias,
                           bool *is_usable)
{
    bias_reader reader = {self, sums, (size_t)channels, .is_usable = true};
    reader.bias = bias;
    bool ok = true;
    /* A bias too wide for int32 is the sum of two terms. */
    if (value && dnn_is_binary(value->producer, DNN_BINARY_ADD))
        ok = add_quantized(&reader, value->producer->inputs[0]) &&
             add_quantized(&reader, value->producer->inputs[1]);
    else if (value)
        ok = add_quantized(&reader, value);
    if (ok && value && !reader.is_usable)
        ok = round_to_units(&reader, value->constant, epilogue->format.scale);
    *is_usable = reader.is_usable;
    return ok;
}
