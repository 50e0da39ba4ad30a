#include "ops/level_norm.h"

static int64_t square_root(int64_t value)
{
    int64_t root = 0;
    for (int64_t bit = 1 << 30; bit > 0; bit >>= 1) {
        if ((root + bit) * (root + bit) <= value)
            root += bit;
    }
    return root;
}

/* The squares are taken about a whole level next to the mean, which keeps them exact. */
dnn_moments dnn_moments_of(const dnn_op *op, int64_t sum, int64_t squares)
{
    const dnn_level_norm *norm = dnn_level_norm_of(op);
    int count = op->outputs[0]->channels;
    int64_t whole = sum / count;
    int64_t rest = sum % count;
    squares -= whole * (sum + rest);
    int64_t spread =
        (squares << norm->spread_bits) - (rest * rest << norm->spread_bits) / count + norm->epsilon;
    int room = (62 - dnn_bit_length((uint64_t)spread)) / 2;
    return (dnn_moments){
        .mean = sum * (1 << DNN_MEAN_BITS) / count,
        .inverse = (INT64_C(1) << 61) / square_root(spread << 2 * room),
        .shift = 61 + DNN_MEAN_BITS - DNN_UNIT_BITS - norm->spread_bits / 2 - room,
    };
}

static dnn_moments measure(const dnn_op *op, const void *in)
{
    int64_t sum = 0;
    int64_t squares = 0;
    for (int c = 0; c < op->outputs[0]->channels; c++) {
        int64_t level = dnn_level_at(op->inputs[0]->type, in, c);
        sum += level;
        squares += level * level;
    }
    return dnn_moments_of(op, sum, squares);
}

static void norm_pixel(const dnn_op *op, const dnn_call *call, int y, int x)
{
    const dnn_level_norm *norm = dnn_level_norm_of(op);
    const void *in = dnn_pixel(&call->inputs[0], y, x);
    void *out = dnn_pixel(&call->outputs[0], y, x);
    dnn_moments pixel = measure(op, in);
    int place = (y * op->outputs[0]->width + x) % norm->count;
    for (int c = 0; c < op->outputs[0]->channels; c++) {
        int64_t level = dnn_level_at(op->inputs[0]->type, in, c);
        int64_t unit = (level * (1 << DNN_MEAN_BITS) - pixel.mean) * pixel.inverse >> pixel.shift;
        int index = norm->is_per_pixel ? place : c;
        int64_t result = (unit * norm->gains[index] >> norm->gain_shift) + norm->offsets[index];
        dnn_level_set(op->outputs[0]->type, out, c,
                      dnn_requantize(&op->epilogue.requant, c, result));
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++)
            norm_pixel(op, call, y, x);
    }
}

static size_t table_bytes(const dnn_op *op)
{
    return (size_t)dnn_level_norm_of(op)->count * (sizeof(int32_t) + sizeof(int64_t));
}

static int64_t length_of(const dnn_op *op, const void *in)
{
    const dnn_level_length *length = dnn_level_length_of(op);
    int64_t sum = 0;
    for (int c = 0; c < op->inputs[0]->channels; c++) {
        int64_t centred = dnn_level_at(op->inputs[0]->type, in, c) - op->formats[0].zero_point;
        int64_t magnitude = centred < 0 ? -centred : centred;
        sum += length->squares ? magnitude * magnitude : magnitude;
    }
    return length->takes_root ? square_root(sum << 2 * length->root_bits) : sum;
}

static void run_length(const dnn_op *op, const dnn_call *call)
{
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++) {
            int64_t length = length_of(op, dnn_pixel(&call->inputs[0], y, x));
            dnn_level_set(op->outputs[0]->type, dnn_pixel(&call->outputs[0], y, x), 0,
                          dnn_requantize(&op->epilogue.requant, 0, length));
        }
    }
}

static const dnn_kernel reference = {.name = "reference", .run = run};
static const dnn_kernel length_reference = {.name = "reference", .run = run_length};

const dnn_family dnn_level_length_family = {
    .name = "level_length",
    .input_count = 1,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_level_length),
    .reference = &length_reference,
    .rows_read = dnn_same_rows,
};

const dnn_family dnn_level_norm_family = {
    .name = "level_norm",
    .input_count = 1,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_level_norm),
    .reference = &reference,
    .rows_read = dnn_same_rows,
    .table_bytes = table_bytes,
};
