/* The vectors of one instruction set. The files in this folder are compiled once per set, with
 * DNN_ISA naming it; "scalar" is whatever the compiler
 * makes of four-lane vectors. */
#ifndef DNN_CPU_SIMD_SIMD_H
#define DNN_CPU_SIMD_SIMD_H

#include <string.h>

#include "program/fixed.h"

#define DNN_JOIN(a, b) a##_##b
#define DNN_EXPAND_AND_JOIN(a, b) DNN_JOIN(a, b)
#define DNN_PER_ISA(name) DNN_EXPAND_AND_JOIN(name, DNN_ISA)
/* Convolution is compiled again for each extension of a set that has dot products. */
#define DNN_PER_VARIANT(name) DNN_EXPAND_AND_JOIN(name, DNN_VARIANT)

/* For functions whose constant arguments must specialise them. */
#define DNN_INLINE static inline __attribute__((always_inline))
#define DNN_UNROLL _Pragma("GCC unroll 12")
#define DNN_UNROLL_FULLY _Pragma("GCC unroll 32")

/* ACCUMULATORS is how many vectors a kernel may keep in registers. */
#if defined(DNN_ISA_IS_avx512)
enum { LANES = 16, ACCUMULATORS = 24 };
#elif defined(DNN_ISA_IS_avx2)
enum { LANES = 8, ACCUMULATORS = 12 };
#elif defined(DNN_ISA_IS_neon)
enum { LANES = 4, ACCUMULATORS = 24 };
#else
enum { LANES = 4, ACCUMULATORS = 12 };
#endif

typedef float vfloat __attribute__((vector_size(4 * LANES), may_alias));
typedef int32_t vint __attribute__((vector_size(4 * LANES), may_alias));
typedef uint32_t vuint __attribute__((vector_size(4 * LANES), may_alias));
typedef uint8_t vbyte __attribute__((vector_size(4 * LANES)));
typedef uint16_t vword __attribute__((vector_size(4 * LANES)));
typedef int16_t vshort __attribute__((vector_size(4 * LANES)));
/* Two registers wide, so it is passed by address. */
typedef int64_t vlong __attribute__((vector_size(8 * LANES), aligned(4 * LANES), may_alias));

DNN_INLINE vfloat splat(float value)
{
    return value - (vfloat){0};
}

DNN_INLINE vint splat_int(int32_t value)
{
    return value + (vint){0};
}

DNN_INLINE vint select_int(vint mask, vint when_set, vint otherwise)
{
    return (when_set & mask) | (otherwise & ~mask);
}

/* The same lanes, but new to the compiler. What it makes of their further use then does not disturb
 * the registers of the loop that they come from. */
DNN_INLINE vuint detached(vuint lanes)
{
#if defined(DNN_ISA_IS_avx512) || defined(DNN_ISA_IS_avx2)
    __asm__ volatile("" : "+v"(lanes));
#elif defined(DNN_ISA_IS_neon)
    __asm__ volatile("" : "+w"(lanes));
#endif
    return lanes;
}

DNN_INLINE bool is_byte(dnn_type type)
{
    return type == DNN_INT8 || type == DNN_UINT8;
}

/* dnn_type_size for the quantized types, cheap enough for inner loops. */
DNN_INLINE size_t level_size(dnn_type type)
{
    return is_byte(type) ? 1 : 2;
}

/* Each header below provides:
 *   multiply_add(a, b, c)   a * b + c
 *   larger(a, b), smaller   b unless a compares so; b if either is NaN
 *   larger_int, smaller_int, larger_bytes, larger_words
 *   multiply_high(a, b, r)  (a * b) >> 31, rounded half up if r; b is not INT32_MIN
 *   add_pair_products(c, a, b)
 *                           per lane, c plus the products of the two int16 halves
 *   add_byte_products(c, a, b)
 *                           the same for four bytes, of BYTE_INPUT in a and int8 in b, if
 *                           BYTE_INPUT is defined
 *   load_floats, store_floats, load_levels, store_levels
 *                           `count` lanes, from 1 to LANES, touching no other memory
 *   load_bytes, store_bytes the same for `count` bytes, if HAS_MASKS is defined */
#if defined(DNN_ISA_IS_avx512)
#include "backends/cpu/simd/simd_avx512.h"
#elif defined(DNN_ISA_IS_avx2)
#include "backends/cpu/simd/simd_avx2.h"
#elif defined(DNN_ISA_IS_neon)
#include "backends/cpu/simd/simd_neon.h"
#else
#include "backends/cpu/simd/simd_scalar.h"
#endif

#ifndef HAS_MASKS
DNN_INLINE vbyte load_bytes(const void *from, size_t count)
{
    vbyte bytes = {0};
    if (count == sizeof bytes)
        memcpy(&bytes, from, sizeof bytes);
    else
        memcpy(&bytes, from, count);
    return bytes;
}

DNN_INLINE void store_bytes(void *to, size_t count, vbyte bytes)
{
    if (count == sizeof bytes)
        memcpy(to, &bytes, sizeof bytes);
    else
        memcpy(to, &bytes, count);
}
#endif

#endif
