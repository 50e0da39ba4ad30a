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

DNN_INLINE vint larger_int(vint a, vint b)
{
    return (vint)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

DNN_INLINE vint smaller_int(vint a, vint b)
{
    return (vint)_mm256_min_epi32((__m256i)a, (__m256i)b);
}

DNN_INLINE vbyte larger_bytes(vbyte a, vbyte b)
{
    return (vbyte)_mm256_max_epu8((__m256i)a, (__m256i)b);
}

DNN_INLINE vword larger_words(vword a, vword b)
{
    return (vword)_mm256_max_epu16((__m256i)a, (__m256i)b);
}

DNN_INLINE vint multiply_high(vint a, vint b, bool is_rounded)
{
    __m256i half = _mm256_set1_epi64x(is_rounded ? 1 << 30 : 0);
    __m256i even = _mm256_mul_epi32((__m256i)a, (__m256i)b) + half;
    __m256i odd =
        _mm256_mul_epi32(_mm256_srli_epi64((__m256i)a, 32), _mm256_srli_epi64((__m256i)b, 32)) +
        half;
    return (vint)_mm256_blend_epi32(_mm256_srli_epi64(even, 31), _mm256_slli_epi64(odd, 1), 0xaa);
}

/* GCC copies the sums around the intrinsics of VNNI, and then runs out of registers. */
DNN_INLINE vuint add_pair_products(vuint sums, vint a, vint b)
{
#ifdef __AVXVNNI__
    __asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
    return sums;
#else
    return sums + (vuint)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#endif
}

#ifdef __AVXVNNI__
#define BYTE_INPUT DNN_UINT8

DNN_INLINE vuint add_byte_products(vuint sums, vint a, vint b)
{
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
    return sums;
}
#endif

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
    if (is_byte(type)) {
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
    __m256i bits = (__m256i)(levels & (is_byte(type) ? 0xff : 0xffff));
    __m128i words =
        _mm_packus_epi32(_mm256_castsi256_si128(bits), _mm256_extracti128_si256(bits, 1));
    __m128i bytes = _mm_packus_epi16(words, words);
    if (is_byte(type))
        copy_lanes(to, &bytes, count, 1);
    else
        copy_lanes(to, &words, count, 2);
}
