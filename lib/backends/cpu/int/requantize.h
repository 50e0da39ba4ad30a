/* From vectors of integer sums to stored levels, exactly as dnn_requantize. */
#ifndef DNN_CPU_INT_REQUANTIZE_H
#define DNN_CPU_INT_REQUANTIZE_H

#include "backends/cpu/simd/bytes.h"

/* Of a 32-bit value. GCC would build it from a 64-bit one in memory, and then wait for that. */
#define SPLAT_LONG(value) __builtin_convertvector(splat_int(value), vlong)

/* From the cheapest to the one that takes everything. */
typedef enum scaling_method {
    SCALE_FLOAT, /* by powers of two, so a float rounds to even just as the integers would */
    SCALE_SHORT, /* the products fit 32 bits */
    SCALE_HIGH,  /* all products get one offset, and the result lies in their upper 32 bits */
    SCALE_TWICE, /* their lower 31 bits are rounded away first, as DNN_ROUND_TWICE does */
    SCALE_LONG,
} scaling_method;

/* The bias and factors of one vector of channels, in the method's terms. Index 1 is for negative
 * sums. */
typedef struct lane_scalers {
    vlong bias;
    vuint short_bias;               /* its low 32 bits, which sums of 32 bits start with */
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

/* For up to a quad of vectors, which get one method if any but the slowest suits them all.
 * `requant->scalers` starts at the first of the channels. */
#define prepare_vectors DNN_PER_ISA(dnn_prepare_vectors)
void prepare_vectors(lane_scalers *lanes, const dnn_requant *requant, const lane_sums *sums,
                     int vectors);

static inline void prepare_lanes(lane_scalers *lanes, const dnn_requant *requant,
                                 const lane_sums *sums)
{
    prepare_vectors(lanes, requant, sums, 1);
}

/* For all channels alike, with the first one's factors and without a bias. */
#define prepare_uniform_lanes DNN_PER_ISA(dnn_prepare_uniform_lanes)
void prepare_uniform_lanes(lane_scalers *lanes, const dnn_requant *requant, int64_t largest);

static inline dnn_requant requant_from(const dnn_requant *requant, int channel)
{
    dnn_requant rest = *requant;
    rest.scalers += channel;
    return rest;
}

/* Where up to a quad of channels of some pixels go. */
typedef struct pixel_list {
    dnn_type type;
    uint8_t *const *pixels;
    size_t offset; /* in bytes, from each pixel to the first of the channels */
    int count, channels;
    bool is_dense; /* from the first on, every QUAD pixels are one run of these channels */
} pixel_list;

/* A list is filled a vector at a time, so it needs room for this many more pixels. */
enum { LIST_SPARE = sizeof(vint) / sizeof(uintptr_t) };

DNN_INLINE void list_pixels(uint8_t **pixels, uint8_t *first, size_t step, int count)
{
    typedef uintptr_t addresses __attribute__((vector_size(sizeof(vint))));
    addresses places = {0};
    DNN_UNROLL
    for (int i = 0; i < LIST_SPARE; i++)
        places[i] = i;
    addresses next = (uintptr_t)first + places * step;
    for (int done = 0; done < count; done += LIST_SPARE, next += LIST_SPARE * step)
        memcpy(pixels + done, &next, sizeof next);
}

/* `lanes` and each pixel's sums have an element per vector of channels, and the pixels' sums are
 * `stride` vectors apart. They have their bias. */
#define store_pixels DNN_PER_ISA(dnn_store_pixels)
void store_pixels(const dnn_requant *requant, const lane_scalers *lanes, const vuint *sums,
                  int stride, const pixel_list *list);

/* For lanes whose sums are kept in 64 bits, and still lack the bias. */
#define store_long_pixels DNN_PER_ISA(dnn_store_long_pixels)
void store_long_pixels(const dnn_requant *requant, const lane_scalers *lanes, const vlong *sums,
                       int stride, const pixel_list *list);

/* Where evenly spaced vectors of levels go. */
typedef struct level_run {
    dnn_type type;
    uint8_t *first;
    size_t step; /* in bytes */
    int count, lanes;
} level_run;

/* The same two for one vector of channels. */
#define store_sums DNN_PER_ISA(dnn_store_sums)
void store_sums(const dnn_requant *requant, const lane_scalers *lanes, const vuint *sums,
                int stride, const level_run *run);

#define store_long_sums DNN_PER_ISA(dnn_store_long_sums)
void store_long_sums(const dnn_requant *requant, const lane_scalers *lanes, const vlong *sums,
                     int stride, const level_run *run);

/* A shift of DNN_ROUND_TWICE, on what multiply_high leaves: halves go away from zero. */
DNN_INLINE vint shift_away(vint values, vint shifts)
{
    vint halves = (vint)((1 + (vuint){0}) << (vuint)shifts >> 1);
    return (values + halves + (values >> 31 & (shifts > 0))) >> shifts;
}

/* As dnn_scale with DNN_ROUND_TWICE, but for results so large that they saturate anyway. */
DNN_INLINE vint scale_twice(vint values, dnn_factor factor)
{
    int left = dnn_max(31 - factor.shift, 0);
    int32_t most = (1 << 30) >> left;
    values = smaller_int(larger_int(values, splat_int(-most)), splat_int(most));
    return shift_away(
        multiply_high((vint)((vuint)values << left), splat_int(factor.multiplier), true),
        splat_int(dnn_max(factor.shift - 31, 0)));
}

/* The constants of a method other than SCALE_LONG, for a loop to keep in registers. */
typedef struct scaling {
    vint multipliers[2], shifts[2];
    vint is_even, is_nearest, tie_mask; /* 0 or 1; the mask may be -1 */
    vint first_half;                    /* what rounding twice adds to a positive product */
} scaling;

DNN_INLINE scaling scaling_for(const dnn_requant *requant, const lane_scalers *lanes)
{
    int32_t is_even = requant->rounding == DNN_ROUND_EVEN;
    return (scaling){
        .multipliers = {lanes->multipliers[0], lanes->multipliers[1]},
        .shifts = {lanes->shifts[0], lanes->shifts[1]},
        .is_even = splat_int(is_even),
        .is_nearest = splat_int(requant->rounding != DNN_ROUND_FLOOR),
        .tie_mask = splat_int(is_even ? 1 : -(requant->rounding == DNN_ROUND_AWAY)),
        .first_half = splat_int(requant->rounding == DNN_ROUND_TWICE ? 1 << 30 : 0),
    };
}

/* The results are rounded, but have no zero point or limits yet. */
DNN_INLINE vint scale_sums(const scaling *by, vuint sums, scaling_method method, bool is_leaky)
{
    vint values = (vint)sums;
    vint multipliers = by->multipliers[0];
    vint shifts = by->shifts[0];
    if (is_leaky) {
        multipliers = select_int(values >> 31, by->multipliers[1], multipliers);
        shifts = select_int(values >> 31, by->shifts[1], shifts);
    }
    if (method == SCALE_FLOAT)
        return round_to_int(__builtin_convertvector(values, vfloat) * (vfloat)multipliers);
    if (method == SCALE_TWICE) { /* a factor of 1 or more has a negative shift */
        values = (vint)((vuint)values << (vuint)larger_int(-shifts, splat_int(0)));
        return shift_away(multiply_high(values, multipliers, true),
                          larger_int(shifts, splat_int(0)));
    }
    vint units = by->is_nearest << shifts;
    if (method == SCALE_HIGH) {
        vint low = (vint)((vuint)units << 31) | by->first_half;
        return multiply_top(values, multipliers, low, units >> 1) >> shifts;
    }
    /* Ties to even add the quotient's lowest bit, and ties away take off the sign's. */
    values *= multipliers;
    vint ties = values >> select_int(-by->is_even, shifts, splat_int(31)) & by->tie_mask;
    return (values + ((units >> 1) - by->is_even) + ties) >> shifts;
}

/* The same by SCALE_LONG. The results are within the limits. */
#define scale_widened DNN_PER_ISA(dnn_scale_widened)
vint scale_widened(const dnn_requant *requant, const lane_scalers *lanes, vint sums);

/* Signed bytes are limited as unsigned ones, and then have their top bit flipped. */
typedef struct byte_limits {
    vshort zero_point;
    vbyte low, high, flips;
    bool are_narrower; /* than the type's */
} byte_limits;

DNN_INLINE byte_limits byte_limits_for(const dnn_requant *requant, dnn_type type)
{
    int32_t flip = type == DNN_INT8 ? 0x80 : 0;
    return (byte_limits){
        .zero_point = (int16_t)(requant->zero_point + flip) + (vshort){0},
        .low = (uint8_t)(requant->low + flip) + (vbyte){0},
        .high = (uint8_t)(requant->high + flip) + (vbyte){0},
        .flips = (uint8_t)flip + (vbyte){0},
        .are_narrower = requant->high - requant->low < UINT8_MAX,
    };
}

/* Whether byte_limits can stand for the requantization's. */
static inline bool has_byte_limits(const dnn_requant *requant, dnn_type type)
{
    int32_t lowest = type == DNN_INT8 ? INT8_MIN : 0;
    return is_byte(type) && (uint32_t)(requant->zero_point - lowest) <= UINT8_MAX &&
           requant->low >= lowest && requant->low <= requant->high &&
           requant->high <= lowest + UINT8_MAX;
}

/* From what scale_sums gives to levels, in the order of pack_quad. */
DNN_INLINE vbyte limit_quad(const byte_limits *limits, const vint quad[QUAD])
{
    vbyte levels = pack_quad(quad, limits->zero_point);
    if (limits->are_narrower)
        levels = smaller_bytes(larger_bytes(levels, limits->low), limits->high);
    return levels ^ limits->flips;
}

/* Whether the vectors have one method, which is not SCALE_LONG, and none is leaky. */
DNN_INLINE bool are_alike(const lane_scalers *lanes, int vectors)
{
    bool is_shared = lanes->method != SCALE_LONG;
    for (int v = 0; v < vectors; v++)
        is_shared = is_shared && lanes[v].method == lanes->method && !lanes[v].is_leaky;
    return is_shared;
}

/* Bytes are narrowed a quad at a time: one pixel's, or those of two or four narrow ones. */
DNN_INLINE vbyte narrow_quad(const scaling *by, const byte_limits *limits, const vuint *sums,
                             size_t stride, const int vectors, const scaling_method method,
                             const bool is_leaky)
{
    vint quad[QUAD] = {0};
    DNN_UNROLL
    for (int i = 0; i < QUAD / vectors * vectors; i++)
        quad[i] = scale_sums(&by[i % vectors], sums[i / vectors * stride + i % vectors], method,
                             is_leaky);
    return collect_lanes(limit_quad(limits, quad));
}

/* Whether a quad of `parts` pixels is one vector in memory too. */
DNN_INLINE bool takes_whole_quads(const pixel_list *to, const int parts)
{
    return to->channels == (int)sizeof(vbyte) / parts && (parts == 1 || to->is_dense);
}

/* Stores such a quad as the pixels from `first` on. */
DNN_INLINE void store_parts(const pixel_list *to, size_t first, vbyte levels, const int parts)
{
    const int part_bytes = (int)sizeof(vbyte) / parts;
    DNN_UNROLL
    for (int part = 0; part < parts; part++) {
        uint8_t *out = to->pixels[first + part] + to->offset;
        if (parts > 1 && to->channels == part_bytes)
            store_part(out, part_bytes, levels, part, parts);
        else
            store_part(out, to->channels, levels, part, parts);
    }
}

#endif
