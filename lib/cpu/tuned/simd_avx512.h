/* Part of simd.h. */
#include <immintrin.h>

DNN_INLINE vfloat multiply_add(vfloat a, vfloat b, vfloat c)
{
    return _mm512_fmadd_ps(a, b, c);
}

DNN_INLINE vfloat larger(vfloat a, vfloat b)
{
    return _mm512_max_ps(a, b);
}

DNN_INLINE vfloat smaller(vfloat a, vfloat b)
{
    return _mm512_min_ps(a, b);
}

DNN_INLINE vuint multiply_pairs(vint a, vint b)
{
    return (vuint)_mm512_madd_epi16((__m512i)a, (__m512i)b);
}

DNN_INLINE __mmask16 first_lanes(int count)
{
    return (__mmask16)((1U << count) - 1);
}

DNN_INLINE vfloat load_floats(const float *from, int count)
{
    return count == LANES ? _mm512_loadu_ps(from) : _mm512_maskz_loadu_ps(first_lanes(count), from);
}

DNN_INLINE void store_floats(float *to, int count, vfloat values)
{
    if (count == LANES)
        _mm512_storeu_ps(to, values);
    else
        _mm512_mask_storeu_ps(to, first_lanes(count), values);
}

DNN_INLINE vint load_levels(dnn_type type, const void *from, int count)
{
    if (type == DNN_INT8 || type == DNN_UINT8) {
        __m128i bytes = _mm_maskz_loadu_epi8(first_lanes(count), from);
        return (vint)(type == DNN_INT8 ? _mm512_cvtepi8_epi32(bytes) : _mm512_cvtepu8_epi32(bytes));
    }
    __m256i words = _mm256_maskz_loadu_epi16(first_lanes(count), from);
    return (vint)(type == DNN_INT16 ? _mm512_cvtepi16_epi32(words) : _mm512_cvtepu16_epi32(words));
}

DNN_INLINE void store_levels(dnn_type type, void *to, int count, vint levels)
{
    if (type == DNN_INT8 || type == DNN_UINT8)
        _mm_mask_storeu_epi8(to, first_lanes(count), _mm512_cvtepi32_epi8((__m512i)levels));
    else
        _mm256_mask_storeu_epi16(to, first_lanes(count), _mm512_cvtepi32_epi16((__m512i)levels));
}
