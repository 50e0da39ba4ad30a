/* The choice of a method of scaling, and its constants. */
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

/* Rounding twice has another offset for negative products, unless they are all clamped. */
static bool is_high(dnn_factor factor, const dnn_requant *requant)
{
    dnn_rounding rounding = requant->rounding;
    int shift = high_factor(factor).shift;
    if (rounding == DNN_ROUND_TWICE && requant->low < requant->zero_point)
        return false;
    bool breaks_ties = rounding == DNN_ROUND_EVEN || rounding == DNN_ROUND_AWAY;
    return shift >= 1 && shift <= 31 && factor.multiplier != INT32_MIN &&
           !(breaks_ties && can_tie(factor, requant));
}

static bool is_twice(dnn_factor factor, int64_t largest, dnn_rounding rounding)
{
    int shift = high_factor(factor).shift;
    if (rounding != DNN_ROUND_TWICE || shift < -30 || shift > 31 || factor.multiplier == INT32_MIN)
        return false;
    int64_t reach = shift < 0 ? largest << -shift : largest + (INT64_C(1) << shift) / 2;
    return reach + ZERO_POINT_ROOM <= INT32_MAX;
}

static dnn_factor factor_of(const dnn_requant *requant, int lane, int sign)
{
    return sign ? requant->scalers[lane].negative : requant->scalers[lane].positive;
}

/* A bit for each method that suits all the channels. */
static unsigned find_methods(const dnn_requant *requant, const lane_sums *sums)
{
    unsigned methods = ~0U;
    for (int i = 0; i < 2 * sums->count; i++) {
        dnn_factor factor = factor_of(requant, i / 2, i % 2);
        int64_t largest = sums->largest[i / 2];
        if (largest > INT32_MAX)
            return 1U << SCALE_LONG;
        if (i % 2 && memcmp(&factor, &requant->scalers[i / 2].positive, sizeof factor) == 0)
            continue;
        methods &= suits_floats(factor, largest, requant) << SCALE_FLOAT |
                   is_short(factor, largest, requant->rounding) << SCALE_SHORT |
                   is_high(factor, requant) << SCALE_HIGH |
                   is_twice(factor, largest, requant->rounding) << SCALE_TWICE | 1U << SCALE_LONG;
    }
    return methods;
}

/* With the cheapest of `methods`. */
static void fill_lanes(lane_scalers *lanes, const dnn_requant *requant, const lane_sums *sums,
                       unsigned methods)
{
    /* Unused lanes get a harmless factor. */
    *lanes = (lane_scalers){.shifts = {splat_int(1), splat_int(1)},
                            .method = (scaling_method)__builtin_ctz(methods)};
    for (int lane = 0; lane < sums->count; lane++) {
        lanes->bias[lane] = sums->bias[lane];
        lanes->short_bias[lane] = (uint32_t)sums->bias[lane];
        for (int sign = 0; sign < 2; sign++) {
            dnn_factor factor = factor_of(requant, lane, sign);
            if (lanes->method == SCALE_HIGH || lanes->method == SCALE_TWICE)
                factor = high_factor(factor);
            if (lanes->method == SCALE_HIGH)
                factor.shift--; /* multiply_top has dropped one more bit */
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

void prepare_vectors(lane_scalers *lanes, const dnn_requant *requant, const lane_sums *sums,
                     int vectors)
{
    unsigned methods[QUAD];
    unsigned shared = ~0U;
    for (int v = 0; v < vectors; v++) {
        dnn_requant rest = requant_from(requant, v * LANES);
        methods[v] = find_methods(&rest, &sums[v]);
        shared &= methods[v];
    }
    for (int v = 0; v < vectors; v++) {
        dnn_requant rest = requant_from(requant, v * LANES);
        fill_lanes(&lanes[v], &rest, &sums[v], shared == 1U << SCALE_LONG ? methods[v] : shared);
    }
}

void prepare_uniform_lanes(lane_scalers *lanes, const dnn_requant *requant, int64_t largest)
{
    lane_sums first = sums_up_to(largest, 1);
    prepare_lanes(lanes, requant, &first);
    for (int sign = 0; sign < 2; sign++) {
        lanes->multipliers[sign] = splat_int(lanes->multipliers[sign][0]);
        lanes->shifts[sign] = splat_int(lanes->shifts[sign][0]);
    }
}
