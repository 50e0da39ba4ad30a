/* Whether a layer can have a pointwise kernel, and its record. */
#include <string.h>

#include "backends/c/assembly/pointwise.h"
#include "backends/c/writer.h"

enum { MOST_SUM_BITS = 29 };

static bool has_kernel(const dnn_op *op)
{
    if (op->family != &dnn_convert_family && op->family != &dnn_arithmetic_family)
        return false;
    dnn_arithmetic arithmetic = dnn_pointwise_of(op);
    const dnn_tensor *output = op->outputs[0];
    const dnn_scaler *scalers = op->epilogue.requant.scalers;
    bool suits = dnn_type_is_quantized(output->type) &&
                 output->width * dnn_pixel_step(output) <= DNN_MOST_KERNEL_BYTES &&
                 (arithmetic.function == DNN_BINARY_ADD || arithmetic.function == DNN_BINARY_SUB ||
                  arithmetic.function == DNN_BINARY_MUL);
    for (int i = 0; i < dnn_pointwise_inputs(op); i++) {
        const dnn_tensor *input = op->inputs[i];
        suits = suits && dnn_type_is_quantized(input->type) &&
                input->width * dnn_pixel_step(input) <= DNN_MOST_KERNEL_BYTES &&
                (arithmetic.term_shift == 0 || dnn_level_bytes(input) == 1);
    }
    for (int c = 1; suits && c < output->channels; c++)
        suits = memcmp(&scalers[c], scalers, sizeof *scalers) == 0;
    return suits;
}

/* Terms and products are monotonic in each level, so the extremes are at the corners. */
static dnn_sum_range range_of(const dnn_op *op)
{
    dnn_arithmetic arithmetic = dnn_pointwise_of(op);
    bool is_product = arithmetic.function == DNN_BINARY_MUL;
    dnn_sum_range range = {INT64_MAX, INT64_MIN};
    for (int corner = 0; corner < 4; corner++) {
        int64_t sum = is_product;
        for (int i = 0; i < dnn_pointwise_inputs(op); i++) {
            dnn_type type = op->inputs[i]->type;
            int64_t centred = (corner >> i & 1 ? dnn_type_max(type) : dnn_type_min(type)) -
                              op->formats[i].zero_point;
            sum = is_product ? sum * centred : sum + dnn_arithmetic_term(&arithmetic, i, centred);
        }
        range.low = sum < range.low ? sum : range.low;
        range.high = sum > range.high ? sum : range.high;
    }
    return range;
}

/* Returns the number of words. */
static size_t pack_record(const dnn_tiled_conv *conv, uint32_t *words)
{
    const dnn_op *op = conv->op;
    dnn_arithmetic arithmetic = dnn_pointwise_of(op);
    int dropped_bits = conv->tiling.dropped_bits;
    uint32_t low_bits = (UINT32_C(1) << dropped_bits) - 1;
    int64_t bias = conv->channels->offset * (INT64_C(1) << dropped_bits);
    for (int i = 0; i < dnn_pointwise_inputs(op); i++) {
        int64_t lowest = dnn_type_min(op->inputs[i]->type) - op->formats[i].zero_point;
        words[DNN_WEIGHT_WORD + i] = (uint32_t)(arithmetic.weights[i] >> dropped_bits);
        if (dropped_bits > 0)
            words[DNN_LOW_BIAS_WORD + DNN_WEIGHT_WORD + i] =
                (uint32_t)arithmetic.weights[i] & low_bits;
        if (arithmetic.term_shift == 0 && arithmetic.function != DNN_BINARY_MUL)
            bias -= (int64_t)op->formats[i].zero_point * arithmetic.weights[i];
        for (int k = 0; arithmetic.term_shift != 0 && k < DNN_TABLE_TERMS; k++)
            words[DNN_TABLE_WORD + i * DNN_TABLE_TERMS + k] =
                (uint32_t)dnn_arithmetic_term(&arithmetic, i, lowest + k);
    }
    words[0] = (uint32_t)(bias >> dropped_bits);
    if (dropped_bits > 0)
        words[DNN_LOW_BIAS_WORD] = (uint32_t)bias & low_bits;
    uint32_t *finish = &words[DNN_FINISH_WORD];
    if (conv->epilogue.shift == DNN_SHIFT_PER_CHANNEL)
        *finish++ = (uint32_t)conv->channels->shift;
    for (int i = 0; i < conv->epilogue.word_count; i++)
        finish[i] = (uint32_t)conv->channels->words[i];
    if (dropped_bits > 0)
        return DNN_LOW_BIAS_WORD + DNN_FINISH_WORD;
    return DNN_TABLE_WORD + (arithmetic.term_shift != 0 ? 2 * DNN_TABLE_TERMS : 0);
}

/* Whether a sum of two bytes gives the same level under another rule once it has lost its low bits,
 * whatever the bytes are. Only an exact tie can differ. */
static bool can_drop_bits(const dnn_op *op, const dnn_requant *shorter, int bits)
{
    dnn_arithmetic arithmetic = dnn_pointwise_of(op);
    if (dnn_pointwise_inputs(op) < 2 || arithmetic.function == DNN_BINARY_MUL ||
        arithmetic.term_shift != 0 || dnn_level_bytes(op->inputs[0]) > 1 ||
        dnn_level_bytes(op->inputs[1]) > 1 || shorter->scalers->positive.shift < 1 ||
        shorter->scalers->negative.shift < 1)
        return false;
    for (int pair = 0; pair <= UINT16_MAX; pair++) {
        int64_t sum = 0;
        for (int i = 0; i < 2; i++) {
            int64_t level = dnn_type_min(op->inputs[i]->type) + (pair >> 8 * i & UINT8_MAX);
            sum += (level - op->formats[i].zero_point) * arithmetic.weights[i];
        }
        if (dnn_requantize(shorter, 0, sum >> bits) !=
            dnn_requantize(&op->epilogue.requant, 0, sum))
            return false;
    }
    return true;
}

/* Changes a copy of the operation, and its range, so that the sum fits. Returns the bits that it
 * drops, or 0 if it cannot. */
static int shorten_sum(dnn_op *copy, dnn_scaler *scaler, dnn_sum_range *range)
{
    int64_t largest = range->high > -range->low ? range->high : -range->low;
    int bits = dnn_bit_length((uint64_t)largest) - MOST_SUM_BITS;
    dnn_requant shorter = copy->epilogue.requant;
    *scaler = *shorter.scalers;
    scaler->positive.shift -= bits;
    scaler->negative.shift -= bits;
    shorter.scalers = scaler;
    shorter.rounding = shorter.rounding == DNN_ROUND_FLOOR ? DNN_ROUND_FLOOR : DNN_ROUND_UP;
    if (bits < 1 || !can_drop_bits(copy, &shorter, bits))
        return 0;
    copy->epilogue.requant = shorter;
    *range = (dnn_sum_range){range->low >> bits, range->high >> bits};
    return bits;
}

bool dnn_try_pointwise(dnn_writer *self, bool *is_written)
{
    const dnn_op *op = self->op;
    *is_written = false;
    if (!dnn_machine_for(self->program->target) || !has_kernel(op))
        return true;
    dnn_sum_range range = range_of(op);
    dnn_channel_epilogue channel;
    dnn_scaler scaler;
    dnn_op copy = *op;
    dnn_tiled_conv conv = {&copy, .tiling = {DNN_TILING_POINTWISE}, .channels = &channel};
    if (!dnn_range_fits_word(range))
        conv.tiling.dropped_bits = shorten_sum(&copy, &scaler, &range);
    if (!dnn_range_fits_word(range))
        return true;
    conv.epilogue = dnn_choose_epilogue(&copy.epilogue.requant, &range, 1, &channel);
    if (conv.epilogue.form == DNN_EPILOGUE_CALL || conv.epilogue.form == DNN_EPILOGUE_NONE)
        return true;

    uint32_t words[DNN_TABLE_WORD + 2 * DNN_TABLE_TERMS] = {0};
    size_t count = pack_record(&conv, words);
    dnn_choose_tile(self, &conv);
    int owner = dnn_write_kernel(self, &conv, 1);
    self->cost->kernel = "pointwise_assembly";
    dnn_count_pointwise(self->cost);
    *is_written = true;
    if (!dnn_begin_layer(self, "pointwise"))
        return false;
    dnn_array_field(self, "record", (dnn_array){NULL, DNN_UINT32, words, count});
    dnn_field(self, "kernel", "%s_layer%d_kernel", self->name, owner);
    return dnn_end_layer(self, "pointwise");
}
