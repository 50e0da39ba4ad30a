/* Requantization is a staircase: a level for each run of sums. Whatever rule made it, any line
 * that is rounded down to the same stairs gives the same results. So the kernels need only one
 * multiplication and one shift, where such a line can be found. It is found from every stair's
 * edge, which proves it for all sums. */
#include "backends/c/assembly/epilogue.h"

#include <stdlib.h>

enum {
    SUM_LIMIT = 1 << 30, /* on what a linear epilogue multiplies */
    MOST_OFFSET = 1 << 22,
};

/* One channel. Sums are counted from the middle of their range. */
typedef struct stairs {
    const dnn_requant *requant;
    int channel;
    int64_t middle, low, high;
} stairs;

/* level = (sum * multiplier + intercept) >> (32 + shift), for intercepts from `least` to `most`. */
typedef struct line {
    int64_t multiplier;
    int shift;
    int64_t least, most;
} line;

static int32_t level_at(const stairs *self, int64_t sum)
{
    return dnn_requantize(self->requant, self->channel, self->middle + sum);
}

/* The least sum that reaches a level. `below` does not, and the highest sum does. */
static int64_t find_edge(const stairs *self, int32_t level, int64_t below, int64_t guess)
{
    int64_t above = self->high;
    if (guess - 2 > below && guess - 2 < above && level_at(self, guess - 2) < level)
        below = guess - 2;
    if (guess + 1 > below && guess + 1 < above && level_at(self, guess + 1) >= level)
        above = guess + 1;
    while (above - below > 1) {
        int64_t between = below + (above - below) / 2;
        if (level_at(self, between) >= level)
            above = between;
        else
            below = between;
    }
    return above;
}

/* The intercept at which the line reaches a level exactly at a sum. */
static int64_t intercept_for(const line *fit, int64_t sum, int64_t level)
{
    return level * (INT64_C(1) << (32 + fit->shift)) - sum * fit->multiplier;
}

static void require_reaching(line *fit, int64_t sum, int64_t level)
{
    int64_t intercept = intercept_for(fit, sum, level);
    fit->least = intercept > fit->least ? intercept : fit->least;
}

static void require_below(line *fit, int64_t sum, int64_t level)
{
    int64_t intercept = intercept_for(fit, sum, level) - 1;
    fit->most = intercept < fit->most ? intercept : fit->most;
}

static bool find_intercepts(const stairs *self, line *fit)
{
    int32_t first = level_at(self, self->low);
    int32_t last = level_at(self, self->high);
    /* Beyond the clamp, any level would do; these bounds keep the intercept finite. */
    fit->least = intercept_for(fit, self->high, last);
    fit->most = intercept_for(fit, self->low, (int64_t)first + 1) - 1;
    if (first > self->requant->low)
        require_reaching(fit, self->low, first);
    if (last < self->requant->high)
        require_below(fit, self->high, (int64_t)last + 1);
    int64_t edge = self->low + 1;
    int64_t width = 0;
    for (int32_t level = first + 1; level <= last && fit->least <= fit->most; level++) {
        int64_t next = find_edge(self, level, edge - 1, edge + width);
        width = next - edge;
        edge = next;
        require_reaching(fit, edge, level);
        require_below(fit, edge - 1, level);
    }
    return fit->least <= fit->most;
}

/* A kernel can add only to the high word of its product. The rest of the intercept has to come
 * from an offset to the sum, whose product then lands within the wanted low words. */
static bool split_intercept(const stairs *self, const line *fit, dnn_channel_epilogue *epilogue)
{
    for (int64_t offset = 0; offset < MOST_OFFSET && self->high + offset < SUM_LIMIT; offset++) {
        int64_t addend = (fit->most - offset * fit->multiplier) >> 32;
        if (addend * (INT64_C(1) << 32) + offset * fit->multiplier >= fit->least) {
            *epilogue = (dnn_channel_epilogue){
                offset - self->middle, {(int32_t)fit->multiplier, (int32_t)addend}, fit->shift};
            return true;
        }
    }
    return false;
}

/* The multiplier for a shift, rounded down. */
static int64_t multiplier_for(dnn_factor factor, int shift)
{
    int rise = 32 + shift - factor.shift;
    return rise >= 0 ? factor.multiplier * (INT64_C(1) << rise) : factor.multiplier >> -rise;
}

static bool is_leaky(const dnn_scaler *scaler)
{
    return scaler->negative.multiplier != scaler->positive.multiplier ||
           scaler->negative.shift != scaler->positive.shift;
}

/* Rounding up or down is a line already. This spares 16-bit levels the walk over their stairs. */
static bool take_own_line(const dnn_requant *requant, int channel, dnn_sum_range range, int shift,
                          dnn_channel_epilogue *epilogue)
{
    const dnn_scaler *scaler = &requant->scalers[channel];
    bool rounds_up = requant->rounding == DNN_ROUND_UP;
    if ((!rounds_up && requant->rounding != DNN_ROUND_FLOOR) || is_leaky(scaler) || shift == 0 ||
        scaler->positive.shift > 32 + shift || range.low <= -SUM_LIMIT || range.high >= SUM_LIMIT)
        return false;
    int32_t addend = requant->zero_point * (1 << shift) + (rounds_up ? 1 << (shift - 1) : 0);
    *epilogue = (dnn_channel_epilogue){
        0, {(int32_t)multiplier_for(scaler->positive, shift), addend}, shift};
    return true;
}

static bool fit_line(const dnn_requant *requant, int channel, dnn_sum_range range, int shift,
                     dnn_channel_epilogue *epilogue)
{
    const dnn_scaler *scaler = &requant->scalers[channel];
    if (shift < 0 || scaler->positive.multiplier < 0 || scaler->negative.multiplier < 0)
        return false;
    if (take_own_line(requant, channel, range, shift, epilogue))
        return true;
    int64_t middle = range.low + (range.high - range.low) / 2;
    stairs self = {requant, channel, middle, range.low - middle, range.high - middle};
    int64_t multiplier = multiplier_for(scaler->positive, shift);
    for (int up = 0; up < 2 && multiplier + up <= INT32_MAX && self.high < SUM_LIMIT; up++) {
        line fit = {multiplier + up, shift, 0, 0};
        if (find_intercepts(&self, &fit) && split_intercept(&self, &fit, epilogue))
            return true;
    }
    return false;
}

/* The longest shift whose multiplier fits 31 bits, and with which levels stay below 2^29. */
static int longest_shift(const dnn_requant *requant, int channel)
{
    dnn_factor factor = requant->scalers[channel].positive;
    int64_t reach =
        dnn_max(dnn_max(abs(requant->low), abs(requant->high)), abs(requant->zero_point));
    int limit = 29 - dnn_bit_length((uint64_t)reach + 1);
    if (factor.multiplier == 0)
        return limit;
    return dnn_min(factor.shift - 1 - dnn_bit_length((uint32_t)factor.multiplier), limit);
}

static bool fit_lines(const dnn_requant *requant, const dnn_sum_range *ranges, int count, int shift,
                      dnn_channel_epilogue *channels)
{
    for (int c = 0; c < count; c++) {
        int own = shift == DNN_SHIFT_PER_CHANNEL ? longest_shift(requant, c) : shift;
        if (!fit_line(requant, c, ranges[c], own, &channels[c]))
            return false;
    }
    return true;
}

/* For factors that are powers of two. */
static bool fit_shift(const dnn_requant *requant, int channel, dnn_sum_range range,
                      dnn_channel_epilogue *epilogue)
{
    const dnn_scaler *scaler = &requant->scalers[channel];
    int shift = scaler->positive.shift;
    bool is_even = requant->rounding == DNN_ROUND_EVEN;
    if (requant->rounding > DNN_ROUND_FLOOR || is_leaky(scaler) ||
        scaler->positive.multiplier != 1 || shift > 30 || (is_even && requant->zero_point % 2 != 0))
        return false;
    int64_t offset = dnn_rounding_offset(requant->rounding, shift, false) +
                     requant->zero_point * (INT64_C(1) << shift);
    *epilogue = (dnn_channel_epilogue){offset, .shift = shift};
    return dnn_range_fits_word((dnn_sum_range){range.low + offset, range.high + offset + 1});
}

/* Rounding halves away from zero is no line, if there are stairs on both sides of zero. */
dnn_tiled_epilogue dnn_twice_epilogue(const dnn_requant *requant, const dnn_sum_range *ranges,
                                      int count, dnn_channel_epilogue *channels)
{
    for (int c = 0; c < count; c++) {
        dnn_factor factor = requant->scalers[c].positive;
        int shift = factor.multiplier == 0 ? 1 : factor.shift - 31;
        if (requant->rounding != DNN_ROUND_TWICE || is_leaky(&requant->scalers[c]) || shift < 1 ||
            factor.multiplier < 0 || ranges[c].low <= -SUM_LIMIT / 2 ||
            ranges[c].high >= SUM_LIMIT / 2)
            return (dnn_tiled_epilogue){DNN_EPILOGUE_NONE, 0, 0};
        channels[c] = (dnn_channel_epilogue){0, {factor.multiplier}, shift};
    }
    return (dnn_tiled_epilogue){DNN_EPILOGUE_TWICE, DNN_SHIFT_PER_CHANNEL, 1};
}

dnn_tiled_epilogue dnn_choose_epilogue(const dnn_requant *requant, const dnn_sum_range *ranges,
                                       int count, dnn_channel_epilogue *channels)
{
    bool can_shift = true;
    int shared_shift = 31;
    for (int c = 0; c < count; c++) {
        can_shift = can_shift && fit_shift(requant, c, ranges[c], &channels[c]);
        shared_shift = dnn_min(shared_shift, longest_shift(requant, c));
    }
    if (can_shift)
        return (dnn_tiled_epilogue){DNN_EPILOGUE_SHIFTS, DNN_SHIFT_PER_CHANNEL, 0};
    if (shared_shift >= 0 && fit_lines(requant, ranges, count, shared_shift, channels))
        return (dnn_tiled_epilogue){DNN_EPILOGUE_LINEAR, shared_shift, 2};
    if (fit_lines(requant, ranges, count, DNN_SHIFT_PER_CHANNEL, channels))
        return (dnn_tiled_epilogue){DNN_EPILOGUE_LINEAR, DNN_SHIFT_PER_CHANNEL, 2};
    dnn_tiled_epilogue twice = dnn_twice_epilogue(requant, ranges, count, channels);
    if (twice.form != DNN_EPILOGUE_NONE)
        return twice;
    for (int c = 0; c < count; c++) {
        if (!dnn_range_fits_word(ranges[c]))
            return (dnn_tiled_epilogue){DNN_EPILOGUE_NONE, 0, 0};
        channels[c] = (dnn_channel_epilogue){0, {c}};
    }
    return (dnn_tiled_epilogue){DNN_EPILOGUE_CALL, 0, 1};
}
