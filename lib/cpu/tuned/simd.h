/* The vectors of one instruction set. The files in this folder are compiled once per set, with
 * DNN_ISA naming it; "scalar" is whatever the compiler makes of four-lane vectors. */
#ifndef DNN_CPU_TUNED_SIMD_H
#define DNN_CPU_TUNED_SIMD_H

#include <string.h>

#include "ops/fixed.h"

#define DNN_JOIN(a, b) a##_##b
#define DNN_EXPAND_AND_JOIN(a, b) DNN_JOIN(a, b)
#define DNN_PER_ISA(name) DNN_EXPAND_AND_JOIN(name, DNN_ISA)

/* For functions whose constant arguments must specialise them. */
#define DNN_INLINE static inline __attribute__((always_inline))
#define DNN_UNROLL _Pragma("GCC unroll 12")

/* ACCUMULATORS is how many vectors a kernel may keep in registers. */
#if defined(DNN_ISA_IS_avx512)
enum { LANES = 16, ACCUMULATORS = 24 };
#elif defined(DNN_ISA_IS_avx2)
enum { LANES = 8, ACCUMULATORS = 12 };
#else
enum { LANES = 4, ACCUMULATORS = 12 };
#endif

typedef float vfloat __attribute__((vector_size(4 * LANES), may_alias));
typedef int32_t vint __attribute__((vector_size(4 * LANES), may_alias));
typedef uint32_t vuint __attribute__((vector_size(4 * LANES), may_alias));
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

/* Each header below provides:
 *   multiply_add(a, b, c)   a * b + c
 *   larger(a, b), smaller   b unless a compares so; b if either is NaN
 *   multiply_pairs(a, b)    per lane, the sum of the products of its two int16 halves
 *   load_floats, store_floats, load_levels, store_levels
 *                           `count` lanes, from 1 to LANES, touching no other memory */
#if defined(DNN_ISA_IS_avx512)
#include "cpu/tuned/simd_avx512.h"
#elif defined(DNN_ISA_IS_avx2)
#include "cpu/tuned/simd_avx2.h"
#else
#include "cpu/tuned/simd_scalar.h"
#endif

#endif
