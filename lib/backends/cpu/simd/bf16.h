/* Vectors of bfloat16, which is the upper half of a float. Each lane holds a pair, with the first
 * value in its lower half. A CPU without instructions for these widens them to floats. */
#ifndef DNN_CPU_SIMD_BF16_H
#define DNN_CPU_SIMD_BF16_H

#include "backends/cpu/simd/simd.h"

/* To the nearest, with ties to even. Gives the bits in the upper half of each lane. */
DNN_INLINE vuint round_to_bf16(vfloat values)
{
    vuint bits = (vuint)values;
    vuint rounded = bits + 0x7fff + (bits >> 16 & 1);
    vint is_nan = (vint)(bits & 0x7fffffff) > 0x7f800000;
    return (vuint)select_int(is_nan, (vint)(bits | 0x400000), (vint)rounded) & 0xffff0000;
}

/* Rounds both vectors, and stores their values one after another. */
DNN_INLINE void store_bf16(uint32_t *pairs, vfloat first, vfloat second)
{
#if defined(DNN_HAS_BF16) && defined(DNN_ISA_IS_avx512)
    _mm512_storeu_si512(pairs, (__m512i)_mm512_cvtne2ps_pbh(second, first));
#elif defined(DNN_HAS_BF16)
    bfloat16x8_t lower = vcvtq_low_bf16_f32((float32x4_t)first);
    vst1q_u32(pairs, vreinterpretq_u32_bf16(vcvtq_high_bf16_f32(lower, (float32x4_t)second)));
#else
    typedef uint16_t halves __attribute__((vector_size(2 * LANES)));
    halves lower = __builtin_convertvector(round_to_bf16(first) >> 16, halves);
    halves upper = __builtin_convertvector(round_to_bf16(second) >> 16, halves);
    memcpy(pairs, &lower, sizeof lower);
    memcpy(pairs + LANES / 2, &upper, sizeof upper);
#endif
}

/* Per lane, the sums plus the products of the two halves. The instructions take subnormal numbers
 * as zero, and Arm's rounds to odd. */
DNN_INLINE vfloat add_bf16_products(vfloat sums, vuint a, vuint b)
{
#if defined(DNN_HAS_BF16) && defined(DNN_ISA_IS_avx512)
    /* As with VNNI, GCC would copy the sums around the intrinsic. */
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
#elif defined(DNN_HAS_BF16)
    return (vfloat)vbfdotq_f32((float32x4_t)sums, vreinterpretq_bf16_u32((uint32x4_t)a),
                               vreinterpretq_bf16_u32((uint32x4_t)b));
#else
    sums = multiply_add((vfloat)(a & 0xffff0000), (vfloat)(b & 0xffff0000), sums);
    return multiply_add((vfloat)(a << 16), (vfloat)(b << 16), sums);
#endif
}

#endif
