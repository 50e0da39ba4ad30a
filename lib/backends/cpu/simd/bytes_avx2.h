/* Part of bytes.h. */

DNN_INLINE vbyte interleave_bytes(vbyte a, vbyte b, const bool is_upper)
{
    return (vbyte)(is_upper ? _mm256_unpackhi_epi8((__m256i)a, (__m256i)b)
                            : _mm256_unpacklo_epi8((__m256i)a, (__m256i)b));
}

DNN_INLINE vword interleave_words(vword a, vword b, const bool is_upper)
{
    return (vword)(is_upper ? _mm256_unpackhi_epi16((__m256i)a, (__m256i)b)
                            : _mm256_unpacklo_epi16((__m256i)a, (__m256i)b));
}

DNN_INLINE vbyte pack_quad(const vint quad[QUAD], vshort offset)
{
    __m256i lower = _mm256_packs_epi32((__m256i)quad[0], (__m256i)quad[1]);
    __m256i upper = _mm256_packs_epi32((__m256i)quad[2], (__m256i)quad[3]);
    return (vbyte)_mm256_packus_epi16(_mm256_adds_epi16(lower, (__m256i)offset),
                                      _mm256_adds_epi16(upper, (__m256i)offset));
}

DNN_INLINE vbyte deal_lanes(vbyte bytes)
{
    return (vbyte)_mm256_permutevar8x32_epi32((__m256i)bytes,
                                              (__m256i)(vint){0, 2, 4, 6, 1, 3, 5, 7});
}

DNN_INLINE vbyte collect_lanes(vbyte bytes)
{
    return (vbyte)_mm256_permutevar8x32_epi32((__m256i)bytes,
                                              (__m256i)(vint){0, 4, 1, 5, 2, 6, 3, 7});
}

DNN_INLINE vbyte deal_halves(vbyte bytes)
{
    return (vbyte)_mm256_permute4x64_epi64((__m256i)bytes, 0xd8);
}

DNN_INLINE vbyte smaller_bytes(vbyte a, vbyte b)
{
    return (vbyte)_mm256_min_epu8((__m256i)a, (__m256i)b);
}

DNN_INLINE vint round_to_int(vfloat values)
{
    return (vint)_mm256_cvtps_epi32(values);
}

DNN_INLINE __m256i odd_lanes_down(vint lanes)
{
    return _mm256_shuffle_epi32((__m256i)lanes, 0xb1);
}

DNN_INLINE vint multiply_top(vint a, vint b, vint low, vint high)
{
    __m256i even = _mm256_mul_epi32((__m256i)a, (__m256i)b) +
                   _mm256_blend_epi32((__m256i)low, odd_lanes_down(high), 0xaa);
    __m256i odd = _mm256_mul_epi32(odd_lanes_down(a), odd_lanes_down(b)) +
                  _mm256_blend_epi32(odd_lanes_down(low), (__m256i)high, 0xaa);
    return (vint)_mm256_blend_epi32(odd_lanes_down((vint)even), odd, 0xaa);
}

DNN_INLINE int32_t largest_lane(vint lanes)
{
    lanes = larger_int(lanes, (vint)_mm256_permute4x64_epi64((__m256i)lanes, 0x4e));
    lanes = larger_int(lanes, (vint)_mm256_shuffle_epi32((__m256i)lanes, 0x4e));
    return larger_int(lanes, (vint)odd_lanes_down(lanes))[0];
}

DNN_INLINE bool has_lane_below(vint a, vint b)
{
    return _mm256_movemask_epi8((__m256i)(a < b)) != 0;
}

typedef const uint8_t *byte_table;

DNN_INLINE byte_table load_table(const uint8_t *entries)
{
    return entries;
}

/* Sixteen entries at a time. Other places saturate to a set top bit, for which a shuffle gives 0.
 */
DNN_INLINE vbyte look_up_bytes(const byte_table *table, vbyte places)
{
    __m256i found = _mm256_setzero_si256();
    for (size_t first = 0; first < 256; first += 16, places -= 16) {
        __m256i entries =
            _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(*table + first)));
        found |=
            _mm256_shuffle_epi8(entries, _mm256_adds_epu8((__m256i)places, _mm256_set1_epi8(0x70)));
    }
    return (vbyte)found;
}

DNN_INLINE vbyte load_segments(const uint8_t *const *sources, size_t offset)
{
    return (vbyte)_mm256_loadu2_m128i((const void *)(sources[1] + offset),
                                      (const void *)(sources[0] + offset));
}
