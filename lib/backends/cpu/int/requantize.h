/* From vectors of integer sums to stored levels, exactly as dnn_requantize. */
#ifndef DNN_CPU_INT_REQUANTIZE_H
#define DNN_CPU_INT_REQUANTIZE_H

#include "backends/cpu/simd/simd.h"

/* From the cheapest to the one that takes everything. */
typedef enum scaling_method {
    SCALE_FLOAT, /* by powers of two, so a float rounds to even just as the integers would */
    SCALE_SHORT, /* the products fit 32 bits */
    SCALE_HIGH,  /* the bits of a product below bit 31 cannot change the result */
    SCALE_TWICE, /* they are rounded away first, as DNN_ROUND_TWICE does */
    SCALE_LONG,
} scaling_method;

/* The bias and factors of one vector of channels, in the method's terms. Index 1 is for negative
 * sums. */
typedef struct lane_scalers {
    vlong bias;
    vuint short_bias;               /* its low 32 bits */
    vint multipliers[2], shifts[2]; /* for SCALE_FLOAT the multipliers are the bits of floats */
    scaling_method method;
    bool is_long;  /* the kernel keeps these sums in 64 bits */
    bool is_leaky; /* the two factors differ */
} lane_scalers;

/* What is known of some channels' sums. */
typedef struct lane_sums {
    int count;
    int64_t bias[LANES];
    int64_t largest[LANES]; /* magnitude, with the bias; INT64_MAX for sums kept in 64 bits */
} lane_sums;

/* `count` channels alike, without a bias. */
static inline lane_sums sums_up_to(int64_t largest, int count)
{
    lane_sums sums = {.count = count};
    for (int lane = 0; lane < count; lane++)
        sums.largest[lane] = largest;
    return sums;
}

/* `requant->scalers` starts at the first of the channels. */
#define prepare_lanes DNN_PER_ISA(dnn_prepare_lanes)
void prepare_lanes(lane_scalers *lanes, const dnn_requant *requant, const lane_sums *sums);

static inline dnn_requant requant_from(const dnn_requant *requant, int channel)
{
    dnn_requant rest = *requant;
    rest.scalers += channel;
    return rest;
}

/* Where evenly spaced vectors of levels go. */
typedef struct level_run {
    dnn_type type;
    uint8_t *first;
    size_t step; /* in bytes */
    int count, lanes;
} level_run;

/* The run's sums are `stride` vectors apart. They may have wrapped until the bias is added. */
#define store_sums DNN_PER_ISA(dnn_store_sums)
void store_sums(const dnn_requant *requant, const lane_scalers *lanes, const vuint *sums,
                int stride, const level_run *run);

/* For lanes whose sums are kept in 64 bits. */
#define store_long_sums DNN_PER_ISA(dnn_store_long_sums)
void store_long_sums(const dnn_requant *requant, const lane_scalers *lanes, const vlong *sums,
                     int stride, const level_run *run);

/* A shift of DNN_ROUND_TWICE, on what multiply_high leaves: halves go away from zero. */
DNN_INLINE vint shift_away(vint values, vint shifts)
{
    vint halves = (vint)((1 + (vuint){0}) << (vuint)shifts >> 1);
    return (values + halves + (values >> 31 & (shifts > 0))) >> shifts;
}

/* Adding this to a float rounds it to even, into its lowest bits. */
#define NO_FRACTION 0x1.8p23F

/* The constants of a method other than SCALE_LONG, for a loop to keep in registers. */
typedef struct scaling {
    vuint bias;
    vint multipliers[2], shifts[2];
    vint offsets;                       /* for positive sums; what rounding adds before the shift */
    vint is_even, is_nearest, tie_mask; /* 0 or 1; the mask may be -1 */
    vint zero_point, low, high;
    vfloat float_low, float_high; /* less the zero point, plus NO_FRACTION */
    vint float_offset;            /* from the bits of such a float to its level */
} scaling;

DNN_INLINE scaling scaling_for(const dnn_requant *requant, const lane_scalers *lanes)
{
    int32_t is_even = requant->rounding == DNN_ROUND_EVEN;
    vint is_nearest = splat_int(requant->rounding != DNN_ROUND_FLOOR);
    return (scaling){
        lanes->short_bias,
        {lanes->multipliers[0], lanes->multipliers[1]},
        {lanes->shifts[0], lanes->shifts[1]},
        is_nearest << lanes->shifts[0] >> 1,
        splat_int(is_even),
        is_nearest,
        splat_int(is_even ? 1 : -(requant->rounding == DNN_ROUND_AWAY)),
        splat_int(requant->zero_point),
        splat_int(requant->low),
        splat_int(requant->high),
        splat(NO_FRACTION + (float)(requant->low - requant->zero_point)),
        splat(NO_FRACTION + (float)(requant->high - requant->zero_point)),
        requant->zero_point - (vint)splat(NO_FRACTION),
    };
}

DNN_INLINE vint scale_sums(const scaling *by, vuint sums, scaling_method method, bool is_leaky)
{
    vint values = (vint)(sums + by->bias);
    vint multipliers = by->multipliers[0];
    vint shifts = by->shifts[0];
    vint offsets = by->offsets;
    if (is_leaky) {
        multipliers = select_int(values >> 31, by->multipliers[1], multipliers);
        shifts = select_int(values >> 31, by->shifts[1], shifts);
        offsets = by->is_nearest << shifts >> 1;
    }
    if (method == SCALE_FLOAT) {
        vfloat scaled = multiply_add(__builtin_convertvector(values, vfloat), (vfloat)multipliers,
                                     splat(NO_FRACTION));
        return (vint)smaller(larger(scaled, by->float_low), by->float_high) + by->float_offset;
    }
    if (method == SCALE_HIGH) {
        values = (multiply_high(values, multipliers, false) + offsets) >> shifts;
    } else if (method == SCALE_TWICE) {
        values = shift_away(multiply_high(values, multipliers, true), shifts);
    } else {
        /* Ties to even add the quotient's lowest bit, and ties away take off the sign's. */
        values *= multipliers;
        vint ties = values >> select_int(-by->is_even, shifts, splat_int(31)) & by->tie_mask;
        values = (values + (offsets - by->is_even) + ties) >> shifts;
    }
    return smaller_int(larger_int(values + by->zero_point, by->low), by->high);
}

#endif
