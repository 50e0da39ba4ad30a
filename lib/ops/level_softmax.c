#include "ops/level_softmax.h"

const int32_t *dnn_new_powers(double step, dnn_heap *heap, dnn_error *error)
{
    int32_t *powers = dnn_heap_alloc(heap, 2, sizeof(int32_t[DNN_BYTE_VALUES]), error);
    for (int i = 0; powers && i < DNN_BYTE_VALUES; i++) {
        powers[i] = (int32_t)rint(ldexp(exp(-step * i), DNN_SHARE_OF_ONE_BITS));
        powers[DNN_BYTE_VALUES + i] =
            (int32_t)rint(ldexp(exp(-step * DNN_BYTE_VALUES * i), DNN_SHARE_OF_ONE_BITS));
    }
    return powers;
}

static int64_t power_at(const int32_t *powers, int32_t distance)
{
    int64_t low = powers[distance % DNN_BYTE_VALUES];
    if (distance < DNN_BYTE_VALUES)
        return low;
    return low * powers[DNN_BYTE_VALUES + distance / DNN_BYTE_VALUES] >> DNN_SHARE_OF_ONE_BITS;
}

/* Of a total of at least one. Each squaring of the mantissa gives a bit. */
static int64_t binary_logarithm(int64_t total)
{
    int64_t result = dnn_bit_length((uint64_t)total >> DNN_SHARE_OF_ONE_BITS >> 1);
    int64_t mantissa = total >> result;
    for (int bit = 0; bit < DNN_LOG2_BITS; bit++) {
        mantissa = mantissa * mantissa >> DNN_SHARE_OF_ONE_BITS;
        int carry = (int)(mantissa >> (DNN_SHARE_OF_ONE_BITS + 1));
        mantissa >>= carry;
        result = 2 * result + carry;
    }
    return result;
}

static void softmax_pixel(const dnn_op *op, const void *in, void *out)
{
    const dnn_level_softmax *softmax = dnn_level_softmax_of(op);
    dnn_type type = op->inputs[0]->type;
    int channels = op->outputs[0]->channels;
    int32_t largest = dnn_level_at(type, in, 0);
    for (int c = 1; c < channels; c++)
        largest = dnn_max(largest, dnn_level_at(type, in, c));
    int64_t total = 0;
    for (int c = 0; c < channels; c++)
        total += power_at(softmax->powers, largest - dnn_level_at(type, in, c));
    int64_t inverse = dnn_inverse_total(total);
    int64_t log_total =
        softmax->is_log
            ? binary_logarithm(total) * softmax->log_factor.multiplier >> softmax->log_factor.shift
            : 0;
    for (int c = 0; c < channels; c++) {
        int32_t distance = largest - dnn_level_at(type, in, c);
        int64_t result = softmax->is_log ? -((int64_t)distance << DNN_LOG_STEP_BITS) - log_total
                                         : power_at(softmax->powers, distance) * inverse >> 31;
        dnn_level_set(op->outputs[0]->type, out, c,
                      dnn_requantize(&op->epilogue.requant, c, result));
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++)
            softmax_pixel(op, dnn_pixel(&call->inputs[0], y, x),
                          dnn_pixel(&call->outputs[0], y, x));
    }
}

static size_t table_bytes(const dnn_op *op)
{
    return dnn_power_count(op) * sizeof(int32_t);
}

static const dnn_kernel reference = {.name = "reference", .run = run};

const dnn_family dnn_level_softmax_family = {
    .name = "level_softmax",
    .input_count = 1,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_level_softmax),
    .reference = &reference,
    .rows_read = dnn_same_rows,
    .columns_read = dnn_same_columns,
    .table_bytes = table_bytes,
};
