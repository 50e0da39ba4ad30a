/* TFLite's softmax. The difference of two bytes is their distance, whether they are signed or not.
 */
#include "backends/cpu/int/integers.h"
#include "backends/cpu/int/requantize.h"
#include "ops/integer_softmax.h"

/* Flipping the top bit makes signed levels compare as unsigned ones. */
static uint8_t largest_byte(dnn_type type, const uint8_t *in, size_t count)
{
    uint8_t flip = type == DNN_INT8 ? 0x80 : 0;
    vbyte maxima = {0};
    size_t done = 0;
    for (; done + sizeof maxima <= count; done += sizeof maxima)
        maxima = larger_bytes(maxima, load_bytes(in + done, sizeof maxima) ^ flip);
    int largest = 0;
    for (size_t lane = 0; done > 0 && lane < sizeof maxima; lane++)
        largest = dnn_max(largest, maxima[lane]);
    for (; done < count; done++)
        largest = dnn_max(largest, in[done] ^ flip);
    return (uint8_t)(largest ^ flip);
}

typedef struct pixel_powers {
    const uint8_t *levels;
    const int32_t *table;
    uint8_t largest;
} pixel_powers;

DNN_INLINE int32_t power_at(const pixel_powers *pixel, int channel)
{
    return pixel->table[(uint8_t)(pixel->largest - pixel->levels[channel])];
}

static uint64_t total_of(const pixel_powers *pixel, int channels)
{
    const uint32_t half = 1 << (DNN_SOFTMAX_SUM_SHIFT - 1);
    uint64_t total = 0;
    for (int c = 0; c < channels; c++)
        total += ((uint32_t)power_at(pixel, c) + half) >> DNN_SOFTMAX_SUM_SHIFT;
    return total;
}

/* Shares are below 2^31, so every shift from 32 on leaves nothing of them. */
DNN_INLINE vint steps_of(const pixel_powers *pixel, dnn_softmax_divisor divisor, int first,
                         const int count)
{
    vint powers = {0};
    _Pragma("GCC unroll 16") for (int lane = 0; lane < count; lane++) powers[lane] =
        power_at(pixel, first + lane);
    vint shares = multiply_high(powers, splat_int(divisor.inverse), true);
    return ((shares >> dnn_min(divisor.shift - 1, 31)) + 1) >> 1;
}

static void softmax_pixel(const dnn_op *op, const uint8_t *in, uint8_t *out)
{
    dnn_type type = op->outputs[0]->type;
    int channels = op->outputs[0]->channels;
    const pixel_powers pixel = {in, dnn_integer_softmax_of(op)->powers,
                                largest_byte(op->inputs[0]->type, in, (size_t)channels)};
    dnn_softmax_divisor divisor = dnn_softmax_divisor_of(total_of(&pixel, channels), type);
    vint lowest = splat_int((int32_t)dnn_type_min(type));
    vint highest = splat_int((int32_t)dnn_type_max(type));
    for (int c = 0; c < channels; c += LANES) {
        int count = dnn_min(LANES, channels - c);
        vint steps = count == LANES ? steps_of(&pixel, divisor, c, LANES)
                                    : steps_of(&pixel, divisor, c, count);
        store_levels(type, out + c * level_size(type), count, smaller_int(lowest + steps, highest));
    }
}

/* One load brings both ends of a segment of the curve. */
DNN_INLINE vint curve_at(const int16_t *curve, vint arguments)
{
    arguments = smaller_int(larger_int(arguments, splat_int(0)), splat_int(UINT16_MAX));
    vint segments = arguments >> DNN_CURVE_STEP_BITS;
    vint ends = {0};
    DNN_UNROLL_FULLY
    for (int lane = 0; lane < LANES; lane++) {
        int32_t pair;
        memcpy(&pair, curve + segments[lane], sizeof pair);
        ends[lane] = pair;
    }
    vint starts = (vint)((vuint)ends << 16) >> 16;
    vint rises = ((ends >> 16) - starts) * (arguments & ((1 << DNN_CURVE_STEP_BITS) - 1));
    return starts + ((rises + (1 << (DNN_CURVE_STEP_BITS - 1))) >> DNN_CURVE_STEP_BITS);
}

/* The powers wait in the output for their total. */
static void wide_pixel(const dnn_op *op, const int16_t *in, int16_t *out)
{
    const dnn_integer_softmax softmax = *dnn_integer_softmax_of(op);
    int channels = op->outputs[0]->channels;
    int16_t largest = INT16_MIN;
    for (int c = 0; c < channels; c++)
        largest = (int16_t)(in[c] > largest ? in[c] : largest);
    for (int c = 0; c < channels; c += LANES) {
        int count = dnn_min(LANES, channels - c);
        vint below = scale_twice(load_levels(DNN_INT16, in + c, count) - largest, softmax.factor);
        store_levels(DNN_INT16, out + c, count, curve_at(softmax.exponential, UINT16_MAX + below));
    }
    int64_t total = 0;
    for (int c = 0; c < channels; c++)
        total += out[c];
    dnn_factor factor = dnn_wide_softmax_factor(&softmax, total);
    for (int c = 0; c < channels; c += LANES) {
        int count = dnn_min(LANES, channels - c);
        vint shares = load_levels(DNN_INT16, out + c, count) * factor.multiplier;
        shares = ((shares >> dnn_min(factor.shift - 1, 31)) + 1) >> 1;
        store_levels(DNN_INT16, out + c, count, smaller_int(shares, splat_int(INT16_MAX)));
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++) {
            const void *in = dnn_pixel(&call->inputs[0], y, x);
            if (dnn_integer_softmax_of(op)->powers)
                softmax_pixel(op, in, dnn_pixel(&call->outputs[0], y, x));
            else
                wide_pixel(op, in, dnn_pixel(&call->outputs[0], y, x));
        }
    }
}

const dnn_kernel DNN_PER_ISA(dnn_softmax_integer) = {
    .name = "softmax_integer",
    .family = &dnn_integer_softmax_family,
    .run = run,
};
