#include "backends/cpu/int/requantize.h"

#include <stdlib.h>

/* Room for a zero point on top of a scaled sum. */
enum { ZERO_POINT_ROOM = 1 << 17 };

enum { FLOAT_BIAS = 127, FLOAT_FRACTION_BITS = 23 };

/* A float holds every sum below 2^24, and larger ones must be clamped anyway. */
static bool suits_floats(dnn_factor factor, int64_t largest, const dnn_requant *requant)
{
    int reach =
        dnn_max(abs(requant->high - requant->zero_point), abs(requant->low - requant->zero_point));
    bool saturates = (INT64_C(1) << 24 >> factor.shift) > reach;
    return requant->rounding == DNN_ROUND_EVEN && factor.multiplier == 1 &&
           (largest < 1 << 24 || saturates);
}

static bool is_short(dnn_factor factor, int64_t largest, dnn_rounding rounding)
{
    return rounding != DNN_ROUND_TWICE && factor.shift < 31 &&
           largest * llabs(factor.multiplier) + (1 << factor.shift) + ZERO_POINT_ROOM <= INT32_MAX;
}

/* The multiplier scaled up to 31 bits, with the shift that is left after multiply_high. */
static dnn_factor high_factor(dnn_factor factor)
{
    if (factor.multiplier == 0)
        return (dnn_factor){0, 1};
    int spare = dnn_max(31 - dnn_bit_length((uint64_t)llabs(factor.multiplier)), 0);
    return (dnn_factor){factor.multiplier * (1 << spare), factor.shift + spare - 31};
}

/* A product lies halfway only where the result is an odd multiple of half the multiplier's odd
 * part. If even the least of those is clamped, all ways of breaking ties agree. */
static bool can_tie(dnn_factor factor, const dnn_requant *requant)
{
    int64_t magnitude = llabs(factor.multiplier);
    int reach =
        dnn_max(abs(requant->high - requant->zero_point), abs(requant->low - requant->zero_point));
    return magnitude != 0 && (magnitude >> __builtin_ctzll(magnitude)) / 2 <= reach;
}

static bool is_high(dnn_factor factor, int64_t largest, const dnn_requant *requant)
{
    dnn_rounding rounding = requant->rounding;
    int shift = high_factor(factor).shift;
    bool breaks_ties = rounding == DNN_ROUND_EVEN || rounding == DNN_ROUND_AWAY;
    return shift >= (rounding == DNN_ROUND_TWICE ? 0 : 1) && shift < 31 &&
           factor.multiplier != INT32_MIN &&
           largest + (1 << shift) + ZERO_POINT_ROOM <= INT32_MAX &&
           !(breaks_ties && can_tie(factor, requant));
}

static dnn_factor factor_of(const dnn_requant *requant, int lane, int sign)
{
    return sign ? requant->scalers[lane].negative : requant->scalers[lane].positive;
}

static scaling_method choose_method(const dnn_requant *requant, const lane_sums *sums)
{
    bool all_float = true;
    bool all_short = true;
    bool all_high = true;
    for (int i = 0; i < 2 * sums->count; i++) {
        dnn_factor factor = factor_of(requant, i / 2, i % 2);
        int64_t largest = sums->largest[i / 2];
        if (largest > INT32_MAX)
            return SCALE_LONG;
        all_float = all_float && suits_floats(factor, largest, requant);
        all_short = all_short && is_short(factor, largest, requant->rounding);
        all_high = all_high && is_high(factor, largest, requant);
    }
    if (all_float)
        return SCALE_FLOAT;
    if (all_short || !all_high)
        return all_short ? SCALE_SHORT : SCALE_LONG;
    return requant->rounding == DNN_ROUND_TWICE ? SCALE_TWICE : SCALE_HIGH;
}

void prepare_lanes(lane_scalers *lanes, const dnn_requant *requant, const lane_sums *sums)
{
    /* Unused lanes get a harmless factor. */
    *lanes = (lane_scalers){.shifts = {splat_int(1), splat_int(1)},
                            .method = choose_method(requant, sums)};
    for (int lane = 0; lane < sums->count; lane++) {
        lanes->bias[lane] = sums->bias[lane];
        lanes->short_bias[lane] = (uint32_t)sums->bias[lane];
        for (int sign = 0; sign < 2; sign++) {
            dnn_factor factor = factor_of(requant, lane, sign);
            if (lanes->method == SCALE_HIGH || lanes->method == SCALE_TWICE)
                factor = high_factor(factor);
            if (lanes->method == SCALE_FLOAT)
                factor = (dnn_factor){
                    .multiplier = (FLOAT_BIAS - factor.shift) << FLOAT_FRACTION_BITS, .shift = 1};
            lanes->multipliers[sign][lane] = factor.multiplier;
            lanes->shifts[sign][lane] = factor.shift;
        }
        lanes->is_leaky |= lanes->multipliers[0][lane] != lanes->multipliers[1][lane] ||
                           lanes->shifts[0][lane] != lanes->shifts[1][lane];
    }
}

/* As dnn_shift_rounded. Wide vectors have no comparisons, so signs serve as masks. */
DNN_INLINE void shift_long(vlong *products, const vlong *shifts, dnn_rounding rounding)
{
    vlong halves = (1 + (vlong){0}) << (*shifts - 1);
    if (rounding == DNN_ROUND_EVEN)
        *products += halves - 1 + (*products >> *shifts & 1);
    else if (rounding == DNN_ROUND_UP)
        *products += halves;
    else if (rounding == DNN_ROUND_AWAY)
        *products += halves + (*products >> 63);
    else if (rounding == DNN_ROUND_TWICE)
        *products += halves + ((31 - *shifts) >> 63 & ((1 << 30) - (*products >> 63 & 1U << 31)));
    *products >>= *shifts;
}

DNN_INLINE vint scale_long(const dnn_requant *requant, const lane_scalers *lanes, const vlong *sums)
{
    vint is_negative = __builtin_convertvector(*sums >> 63, vint);
    vlong multipliers = __builtin_convertvector(
        select_int(is_negative, lanes->multipliers[1], lanes->multipliers[0]), vlong);
    vlong shifts =
        __builtin_convertvector(select_int(is_negative, lanes->shifts[1], lanes->shifts[0]), vlong);
    vlong scaled = *sums * multipliers;
    shift_long(&scaled, &shifts, requant->rounding);
    vlong above_low = scaled + (int64_t)(requant->zero_point - requant->low);
    above_low &= ~(above_low >> 63);
    vlong above_high = above_low - (int64_t)(requant->high - requant->low);
    above_high &= above_high >> 63;
    return __builtin_convertvector(above_high, vint) + requant->high;
}

void store_long_sums(const dnn_requant *requant, const lane_scalers *lanes, const vlong *sums,
                     int stride, const level_run *run)
{
    const dnn_requant rule = *requant;
    const level_run to = *run;
    for (int i = 0; i < to.count; i++) {
        vlong biased = sums[(size_t)i * stride] + lanes->bias;
        store_levels(to.type, to.first + i * to.step, to.lanes, scale_long(&rule, lanes, &biased));
    }
}

/* Everything is copied first, since a store of bytes might change it for all the compiler knows. */
DNN_INLINE void store_by(const dnn_requant *requant, const lane_scalers *lanes, const vuint *sums,
                         int stride, const level_run *run, const scaling_method method)
{
    const scaling by = scaling_for(requant, lanes);
    const level_run to = *run;
    const bool is_leaky = lanes->is_leaky;
    if (is_byte(to.type) && to.lanes == LANES && !is_leaky) {
        for (int i = 0; i < to.count; i++)
            store_levels(DNN_UINT8, to.first + i * to.step, LANES,
                         scale_sums(&by, sums[(size_t)i * stride], method, false));
        return;
    }
    for (int i = 0; i < to.count; i++)
        store_levels(to.type, to.first + i * to.step, to.lanes,
                     scale_sums(&by, sums[(size_t)i * stride], method, is_leaky));
}

void store_sums(const dnn_requant *requant, const lane_scalers *lanes, const vuint *sums,
                int stride, const level_run *run)
{
    if (lanes->method == SCALE_FLOAT) {
        store_by(requant, lanes, sums, stride, run, SCALE_FLOAT);
    } else if (lanes->method == SCALE_SHORT) {
        store_by(requant, lanes, sums, stride, run, SCALE_SHORT);
    } else if (lanes->method == SCALE_HIGH) {
        store_by(requant, lanes, sums, stride, run, SCALE_HIGH);
    } else if (lanes->method == SCALE_TWICE) {
        store_by(requant, lanes, sums, stride, run, SCALE_TWICE);
    } else {
        for (int i = 0; i < run->count; i++) {
            vint sum = (vint)(sums[(size_t)i * stride] + lanes->short_bias);
            vlong wide = __builtin_convertvector(sum, vlong);
            store_levels(run->type, run->first + i * run->step, run->lanes,
                         scale_long(requant, lanes, &wide));
        }
    }
}
