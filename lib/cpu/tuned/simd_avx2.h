/* Part of simd.h. */
#include <immintrin.h>

DNN_INLINE vfloat multiply_add(vfloat a, vfloat b, vfloat c)
{
    return _mm256_fmadd_ps(a, b, c);
}

DNN_INLINE vfloat larger(vfloat a, vfloat b)
{
    return _mm256_max_ps(a, b);
}

DNN_INLINE vfloat smaller(vfloat a, vfloat b)
{
    return _mm256_min_ps(a, b);
}

DNN_INLINE vuint multiply_pairs(vint a, vint b)
{
    return (vuint)_mm256_madd_epi16((__m256i)a, (__m256i)b);
}

DNN_INLINE __m256i first_lanes(int count)
{
    return (__m256i)((vint){0, 1, 2, 3, 4, 5, 6, 7} < count);
}

DNN_INLINE vfloat load_floats(const float *from, int count)
{
    return count == LANES ? _mm256_loadu_ps(from) : _mm256_maskload_ps(from, first_lanes(count));
}

DNN_INLINE void store_floats(float *to, int count, vfloat values)
{
    if (count == LANES)
        _mm256_storeu_ps(to, values);
    else
        _mm256_maskstore_ps(to, first_lanes(count), values);
}

/* A whole vector's constant length compiles to one move. */
DNN_INLINE void copy_lanes(void *to, const void *from, int count, size_t size)
{
    if (count == LANES)
        memcpy(to, from, LANES * size);
    else
        memcpy(to, from, (size_t)count * size);
}

DNN_INLINE vint load_levels(dnn_type type, const void *from, int count)
{
    if (type == DNN_INT8 || type == DNN_UINT8) {
        int64_t packed = 0;
        copy_lanes(&packed, from, count, 1);
        __m128i bytes = _mm_cvtsi64_si128(packed);
        return (vint)(type == DNN_INT8 ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes));
    }
    __m128i words = _mm_setzero_si128();
    copy_lanes(&words, from, count, 2);
    return (vint)(type == DNN_INT16 ? _mm256_cvtepi16_epi32(words) : _mm256_cvtepu16_epi32(words));
}

DNN_INLINE void store_levels(dnn_type type, void *to, int count, vint levels)
{
    bool is_byte = type == DNN_INT8 || type == DNN_UINT8;
    __m256i bits = (__m256i)(levels & (is_byte ? 0xff : 0xffff));
    __m128i words =
        _mm_packus_epi32(_mm256_castsi256_si128(bits), _mm256_extracti128_si256(bits, 1));
    __m128i bytes = _mm_packus_epi16(words, words);
    if (is_byte)
        copy_lanes(to, &bytes, count, 1);
    else
        copy_lanes(to, &words, count, 2);
}
