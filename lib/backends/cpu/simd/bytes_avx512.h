/* Part of bytes.h. */

DNN_INLINE vbyte interleave_bytes(vbyte a, vbyte b, const bool is_upper)
{
    return (vbyte)(is_upper ? _mm512_unpackhi_epi8((__m512i)a, (__m512i)b)
                            : _mm512_unpacklo_epi8((__m512i)a, (__m512i)b));
}

DNN_INLINE vword interleave_words(vword a, vword b, const bool is_upper)
{
    return (vword)(is_upper ? _mm512_unpackhi_epi16((__m512i)a, (__m512i)b)
                            : _mm512_unpacklo_epi16((__m512i)a, (__m512i)b));
}

DNN_INLINE vbyte pack_quad(const vint quad[QUAD], vshort offset)
{
    __m512i lower = _mm512_packs_epi32((__m512i)quad[0], (__m512i)quad[1]);
    __m512i upper = _mm512_packs_epi32((__m512i)quad[2], (__m512i)quad[3]);
    return (vbyte)_mm512_packus_epi16(_mm512_adds_epi16(lower, (__m512i)offset),
                                      _mm512_adds_epi16(upper, (__m512i)offset));
}

DNN_INLINE vbyte deal_lanes(vbyte bytes)
{
    vint sources = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    return (vbyte)_mm512_permutexvar_epi32((__m512i)sources, (__m512i)bytes);
}

DNN_INLINE vbyte collect_lanes(vbyte bytes)
{
    return deal_lanes(bytes);
}

DNN_INLINE vbyte deal_halves(vbyte bytes)
{
    return (vbyte)_mm512_permutexvar_epi64(_mm512_setr_epi64(0, 4, 1, 5, 2, 6, 3, 7),
                                           (__m512i)bytes);
}

DNN_INLINE vbyte smaller_bytes(vbyte a, vbyte b)
{
    return (vbyte)_mm512_min_epu8((__m512i)a, (__m512i)b);
}

DNN_INLINE vint round_to_int(vfloat values)
{
    return (vint)_mm512_cvtps_epi32(values);
}

DNN_INLINE __m512i odd_lanes_down(vint lanes)
{
    return _mm512_shuffle_epi32((__m512i)lanes, _MM_PERM_CDAB);
}

DNN_INLINE vint multiply_top(vint a, vint b, vint low, vint high)
{
    __m512i even = _mm512_mul_epi32((__m512i)a, (__m512i)b) +
                   _mm512_mask_blend_epi32(0xaaaa, (__m512i)low, odd_lanes_down(high));
    __m512i odd = _mm512_mul_epi32(odd_lanes_down(a), odd_lanes_down(b)) +
                  _mm512_mask_blend_epi32(0xaaaa, odd_lanes_down(low), (__m512i)high);
    return (vint)_mm512_mask_shuffle_epi32(odd, 0x5555, even, _MM_PERM_CDAB);
}

DNN_INLINE int32_t largest_lane(vint lanes)
{
    return _mm512_reduce_max_epi32((__m512i)lanes);
}

DNN_INLINE bool has_lane_below(vint a, vint b)
{
    return _mm512_cmplt_epi32_mask((__m512i)a, (__m512i)b) != 0;
}

DNN_INLINE vbyte load_part(const void *from, size_t count)
{
    if (__builtin_constant_p(count))
        return load_bytes(from, count);
    return (vbyte)_mm512_maskz_loadu_epi8(UINT64_MAX >> (sizeof(vbyte) - count), from);
}

/* The bytes before `to` are masked, and so need not exist. */
DNN_INLINE void store_from(void *to, vbyte bytes, size_t first, size_t count)
{
    void *start = (void *)((uintptr_t)to - first); /* NOLINT(performance-no-int-to-ptr) */
    _mm512_mask_storeu_epi8(start, UINT64_MAX >> (sizeof bytes - count) << first, (__m512i)bytes);
}

DNN_INLINE void store_part(void *to, size_t count, vbyte bytes, const int part, const int parts)
{
    __m512i all = (__m512i)bytes;
    __m256i half = part == 0 ? _mm512_castsi512_si256(all) : _mm512_extracti64x4_epi64(all, 1);
    __m128i quarter = part == 0   ? _mm512_castsi512_si128(all)
                      : part == 1 ? _mm512_extracti32x4_epi32(all, 1)
                      : part == 2 ? _mm512_extracti32x4_epi32(all, 2)
                                  : _mm512_extracti32x4_epi32(all, 3);
    bool is_whole = __builtin_constant_p(count) && count == sizeof bytes / parts;
    if (parts == 1)
        _mm512_mask_storeu_epi8(to, UINT64_MAX >> (sizeof bytes - count), all);
    else if (parts == 2 && is_whole)
        _mm256_storeu_si256(to, half);
    else if (parts == 2)
        _mm256_mask_storeu_epi8(to, UINT32_MAX >> (sizeof half - count), half);
    else if (is_whole)
        _mm_storeu_si128(to, quarter);
    else
        _mm_mask_storeu_epi8(to, first_lanes((int)count), quarter);
}

/* For a step of 2 to 4. */
DNN_INLINE __mmask64 spaced_bytes(size_t step, int count)
{
    static const uint64_t places[] = {0x5555555555555555, 0x9249249249249249, 0x1111111111111111};
    return places[step - 2] & UINT64_MAX >> (64 - count * step);
}

/* With a step of 2 to 4, each word has at most one byte to store, and gets it in both halves. */
DNN_INLINE void store_spaced(uint8_t *to, size_t step, int count, vint levels)
{
    if (step < 2 || step > 4) {
        for (int lane = 0; lane < count; lane++)
            to[lane * step] = (uint8_t)levels[lane];
        return;
    }
    vword words = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                   16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
    const uint16_t per_step = step == 2 ? 128 : step == 3 ? 86 : 64; /* in 256ths, rounded up */
    vword sources = ((2 * words + 1) * per_step >> 8) * 2;
    vword doubled = (vword)(levels & 0xff) * 0x101;
    _mm512_mask_storeu_epi8(to, spaced_bytes(step, count),
                            _mm512_permutexvar_epi16((__m512i)sources, (__m512i)doubled));
}

DNN_INLINE vint load_spaced(dnn_type type, const uint8_t *from, size_t step)
{
    if (!is_byte(type) || step > 4 || step < 2)
        return gather_levels(type, from, step);
    const vint lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    vint places = lanes * (int32_t)step;
    __m512i bytes = _mm512_maskz_loadu_epi8(spaced_bytes(step, LANES), from);
    vuint tops = (vuint)_mm512_permutexvar_epi32((__m512i)(places >> 2), bytes)
                 << (vuint)(24 - 8 * (places & 3));
    return type == DNN_INT8 ? (vint)tops >> 24 : (vint)(tops >> 24);
}

DNN_INLINE vbyte load_segments(const uint8_t *const *sources, size_t offset)
{
    __m512i bytes = _mm512_castsi128_si512(_mm_loadu_si128((const void *)(sources[0] + offset)));
    bytes = _mm512_inserti32x4(bytes, _mm_loadu_si128((const void *)(sources[1] + offset)), 1);
    bytes = _mm512_inserti32x4(bytes, _mm_loadu_si128((const void *)(sources[2] + offset)), 2);
    return (vbyte)_mm512_inserti32x4(bytes, _mm_loadu_si128((const void *)(sources[3] + offset)),
                                     3);
}

/* All CPUs with VNNI but the first also have VBMI, which permutes bytes. */
typedef struct byte_table {
    __m512i quarters[4];
    bool permutes_bytes;
} byte_table;

DNN_INLINE byte_table load_table(const uint8_t *entries)
{
    byte_table table = {{_mm512_loadu_si512(entries), _mm512_loadu_si512(entries + 64),
                         _mm512_loadu_si512(entries + 128), _mm512_loadu_si512(entries + 192)}};
#ifdef __AVX512VNNI__
    table.permutes_bytes = __builtin_cpu_supports("avx512vbmi");
#endif
    return table;
}

/* The table's word that holds the entry for the low byte of each word, shifted to that entry. */
DNN_INLINE vword look_up_low_bytes(const __m512i quarters[4], vword places)
{
    __m512i words = (__m512i)(places >> 1);
    __m512i lower = _mm512_permutex2var_epi16(quarters[0], words, quarters[1]);
    __m512i upper = _mm512_permutex2var_epi16(quarters[2], words, quarters[3]);
    __mmask32 is_upper = _mm512_test_epi16_mask((__m512i)places, _mm512_set1_epi16(0x80));
    return (vword)_mm512_mask_blend_epi16(is_upper, lower, upper) >> ((places & 1) << 3);
}

/* The statement is volatile so that it stays behind the test. */
DNN_INLINE __m512i permute_bytes(__m512i first, __m512i second, vbyte places)
{
    __asm__ volatile("vpermi2b %2, %1, %0" : "+v"(places) : "v"(first), "v"(second));
    return (__m512i)places;
}

DNN_INLINE vbyte look_up_bytes(const byte_table *table, vbyte places)
{
    const __m512i *quarters = table->quarters;
    if (table->permutes_bytes)
        return (vbyte)_mm512_mask_blend_epi8(_mm512_movepi8_mask((__m512i)places),
                                             permute_bytes(quarters[0], quarters[1], places),
                                             permute_bytes(quarters[2], quarters[3], places));
    return (vbyte)((look_up_low_bytes(quarters, (vword)places) & 0xff) |
                   look_up_low_bytes(quarters, (vword)places >> 8) << 8);
}
