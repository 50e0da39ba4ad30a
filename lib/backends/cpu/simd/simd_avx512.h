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

DNN_INLINE vint larger_int(vint a, vint b)
{
    return (vint)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

DNN_INLINE vint smaller_int(vint a, vint b)
{
    return (vint)_mm512_min_epi32((__m512i)a, (__m512i)b);
}

DNN_INLINE vbyte larger_bytes(vbyte a, vbyte b)
{
    return (vbyte)_mm512_max_epu8((__m512i)a, (__m512i)b);
}

DNN_INLINE vword larger_words(vword a, vword b)
{
    return (vword)_mm512_max_epu16((__m512i)a, (__m512i)b);
}

DNN_INLINE vint multiply_high(vint a, vint b, bool is_rounded)
{
    __m512i half = _mm512_set1_epi64(is_rounded ? 1 << 30 : 0);
    __m512i even = _mm512_mul_epi32((__m512i)a, (__m512i)b) + half;
    __m512i odd =
        _mm512_mul_epi32(_mm512_srli_epi64((__m512i)a, 32), _mm512_srli_epi64((__m512i)b, 32)) +
        half;
    return (vint)_mm512_mask_blend_epi32(0xaaaa, _mm512_srli_epi64(even, 31),
                                         _mm512_slli_epi64(odd, 1));
}

/* GCC copies the sums around the intrinsics of VNNI, and then runs out of registers. */
DNN_INLINE vuint add_pair_products(vuint sums, vint a, vint b)
{
#ifdef __AVX512VNNI__
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
#else
    return sums + (vuint)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#endif
}

#ifdef __AVX512VNNI__
#define BYTE_INPUT DNN_UINT8

DNN_INLINE vuint add_byte_products(vuint sums, vint a, vint b)
{
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
}
#endif

DNN_INLINE __mmask16 first_lanes(int count)
{
    return (__mmask16)((1U << count) - 1);
}

#define HAS_MASKS

/* A masked access still pays for crossing a cache line, which a narrow one seldom does. */
DNN_INLINE vbyte load_bytes(const void *from, size_t count)
{
    if (count == sizeof(vbyte))
        return (vbyte)_mm512_loadu_si512(from);
    if (count <= sizeof(__m128i))
        return (vbyte)_mm512_zextsi128_si512(_mm_maskz_loadu_epi8(first_lanes((int)count), from));
    return (vbyte)_mm512_maskz_loadu_epi8((UINT64_C(1) << count) - 1, from);
}

DNN_INLINE void store_bytes(void *to, size_t count, vbyte bytes)
{
    if (count == sizeof(vbyte))
        _mm512_storeu_si512(to, (__m512i)bytes);
    else if (count <= sizeof(__m128i))
        _mm_mask_storeu_epi8(to, first_lanes((int)count), _mm512_castsi512_si128((__m512i)bytes));
    else
        _mm512_mask_storeu_epi8(to, (UINT64_C(1) << count) - 1, (__m512i)bytes);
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
    if (is_byte(type)) {
        __m128i bytes = _mm_maskz_loadu_epi8(first_lanes(count), from);
        return (vint)(type == DNN_INT8 ? _mm512_cvtepi8_epi32(bytes) : _mm512_cvtepu8_epi32(bytes));
    }
    __m256i words = _mm256_maskz_loadu_epi16(first_lanes(count), from);
    return (vint)(type == DNN_INT16 ? _mm512_cvtepi16_epi32(words) : _mm512_cvtepu16_epi32(words));
}

DNN_INLINE void store_levels(dnn_type type, void *to, int count, vint levels)
{
    if (is_byte(type) && __builtin_constant_p(count) && count == LANES)
        _mm_storeu_si128(to, _mm512_cvtepi32_epi8((__m512i)levels));
    else if (is_byte(type))
        _mm_mask_storeu_epi8(to, first_lanes(count), _mm512_cvtepi32_epi8((__m512i)levels));
    else
        _mm256_mask_storeu_epi16(to, first_lanes(count), _mm512_cvtepi32_epi16((__m512i)levels));
}
