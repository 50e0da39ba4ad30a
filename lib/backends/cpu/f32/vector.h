/* What the float kernels need beyond simd.h. */
#ifndef DNN_CPU_F32_VECTOR_H
#define DNN_CPU_F32_VECTOR_H

#include "backends/cpu/simd/simd.h"
#include "program/op.h"

/* The lanes that interleave two vectors of `n` lanes, from lane `i` of each on. */
#define ZIP_4(i, n) (i), (i) + (n), (i) + 1, (i) + 1 + (n)
#define ZIP_8(i, n) ZIP_4(i, n), ZIP_4((i) + 2, n)
#define ZIP_16(i, n) ZIP_8(i, n), ZIP_8((i) + 4, n)
/* Every other lane of two vectors, from lane `i` on. */
#define UNZIP_4(i) (i), (i) + 2, (i) + 4, (i) + 6
#define UNZIP_8(i) UNZIP_4(i), UNZIP_4((i) + 8)
#if defined(DNN_ISA_IS_avx512)
#define ZIP(i) ZIP_16(i, LANES)
#define UNZIP(i) UNZIP_8(i), UNZIP_8((i) + 16)
#elif defined(DNN_ISA_IS_avx2)
#define ZIP(i) ZIP_8(i, LANES)
#define UNZIP(i) UNZIP_8(i)
#else
#define ZIP(i) ZIP_4(i, LANES)
#define UNZIP(i) UNZIP_4(i)
#endif

DNN_INLINE vfloat select_floats(vint mask, vfloat when_set, vfloat otherwise)
{
    return (vfloat)select_int(mask, (vint)when_set, (vint)otherwise);
}

DNN_INLINE vint lane_numbers(void)
{
    vint numbers;
    for (int lane = 0; lane < LANES; lane++)
        numbers[lane] = lane;
    return numbers;
}

/* In every lane. */
DNN_INLINE vfloat largest_of_lanes(vfloat values)
{
    DNN_UNROLL
    for (int round = 0; round < __builtin_ctz(LANES); round++)
        values = larger(__builtin_shufflevector(values, values, ZIP(0)),
                        __builtin_shufflevector(values, values, ZIP(LANES / 2)));
    return values;
}

DNN_INLINE float sum_of_lanes(vfloat values)
{
    DNN_UNROLL
    for (int round = 0; round < __builtin_ctz(LANES); round++)
        values = __builtin_shufflevector(values, values, ZIP(0)) +
                 __builtin_shufflevector(values, values, ZIP(LANES / 2));
    return values[0];
}

/* The sums of adjacent lanes, those of `a` first. */
DNN_INLINE vfloat add_pairs(vfloat a, vfloat b)
{
    return __builtin_shufflevector(a, b, UNZIP(0)) + __builtin_shufflevector(a, b, UNZIP(1));
}

/* Lane i gets lane `lanes[i]` of the values. */
DNN_INLINE vfloat pick_lanes(vfloat values, vint lanes)
{
#if defined(DNN_ISA_IS_avx512)
    return _mm512_permutexvar_ps((__m512i)lanes, values);
#elif defined(DNN_ISA_IS_avx2)
    return _mm256_permutevar8x32_ps(values, (__m256i)lanes);
#elif defined(DNN_ISA_IS_neon)
    return (vfloat)vqtbl1q_u8((uint8x16_t)values, (uint8x16_t)(lanes * 0x04040404 + 0x03020100));
#else
    return (vfloat){values[lanes[0]], values[lanes[1]], values[lanes[2]], values[lanes[3]]};
#endif
}

/* Fills a vector with copies of 1, 2 or 4 adjacent values. */
DNN_INLINE vfloat repeat_floats(const float *from, const int count)
{
    typedef uint64_t vpair __attribute__((vector_size(sizeof(vfloat))));
    if (count == 1)
        return splat(*from);
    if (count == 2) {
        uint64_t pair;
        memcpy(&pair, from, sizeof pair);
        return (vfloat)(pair + (vpair){0});
    }
#if defined(DNN_ISA_IS_avx512)
    return _mm512_broadcast_f32x4(_mm_loadu_ps(from));
#elif defined(DNN_ISA_IS_avx2)
    return _mm256_broadcast_ps((const void *)from);
#else
    return load_floats(from, LANES);
#endif
}

DNN_INLINE vfloat apply_slopes(vfloat values, vfloat slopes)
{
#if defined(DNN_ISA_IS_avx512)
    return _mm512_mask_mul_ps(values, _mm512_cmplt_ps_mask(values, splat(0)), values, slopes);
#else
    return select_floats(values < 0, values * slopes, values);
#endif
}

/* NaN passes through. */
DNN_INLINE vfloat clamp_floats(vfloat values, vfloat low, vfloat high)
{
    return smaller(high, larger(low, values));
}

static inline bool has_slopes(const dnn_activation *activation)
{
    return activation->slopes || activation->slope != 1;
}

/* An activation for one vector of channels. */
typedef struct lane_activation {
    vfloat slopes, low, high;
} lane_activation;

DNN_INLINE lane_activation activation_for(const dnn_activation *activation, int first, int count)
{
    vfloat slopes = activation->slopes ? load_floats(activation->slopes + first, count)
                                       : splat(activation->slope);
    return (lane_activation){slopes, splat(activation->low), splat(activation->high)};
}

/* As dnn_activate. */
DNN_INLINE vfloat activate_lanes(const lane_activation *activation, vfloat values)
{
    return clamp_floats(apply_slopes(values, activation->slopes), activation->low,
                        activation->high);
}

/* The same for a tile, doing no more than it must. `slopes` is optional, and has `period` vectors.
 */
DNN_INLINE void activate_vectors(vfloat *values, const int count, const vfloat *slopes,
                                 const int period, float low, float high)
{
    if (slopes) {
        DNN_UNROLL_FULLY
        for (int v = 0; v < count; v++)
            values[v] = apply_slopes(values[v], slopes[v % period]);
    }
    if (low > -INFINITY) {
        DNN_UNROLL_FULLY
        for (int v = 0; v < count; v++)
            values[v] = larger(splat(low), values[v]);
    }
    if (high < INFINITY) {
        DNN_UNROLL_FULLY
        for (int v = 0; v < count; v++)
            values[v] = smaller(splat(high), values[v]);
    }
}

/* Keeps the compiler from loading a value anew for each of its uses. */
DNN_INLINE vfloat in_register(vfloat values)
{
#if defined(DNN_ISA_IS_avx512) || defined(DNN_ISA_IS_avx2)
    __asm__("" : "+v"(values));
#endif
    return values;
}

DNN_INLINE void transpose_square(vfloat columns[LANES])
{
    DNN_UNROLL_FULLY
    for (int round = 0; round < __builtin_ctz(LANES); round++) {
        vfloat zipped[LANES];
        DNN_UNROLL_FULLY
        for (int i = 0; i < LANES / 2; i++) {
            vfloat a = columns[i];
            vfloat b = columns[i + LANES / 2];
            zipped[2 * i] = __builtin_shufflevector(a, b, ZIP(0));
            zipped[2 * i + 1] = __builtin_shufflevector(a, b, ZIP(LANES / 2));
        }
        DNN_UNROLL_FULLY
        for (int i = 0; i < LANES; i++)
            columns[i] = zipped[i];
    }
}

/* Loads `count` values from each of `rows` rows that lie `stride` apart, and gives them by column.
 * Other lanes are zero. */
DNN_INLINE void load_transposed(const float *from, size_t stride, int rows, int count,
                                vfloat columns[LANES])
{
    DNN_UNROLL_FULLY
    for (int row = 0; row < LANES; row++)
        columns[row] = row < rows ? load_floats(from + row * stride, count) : splat(0);
    transpose_square(columns);
}

#endif
