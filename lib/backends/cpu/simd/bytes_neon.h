/* Part of bytes.h. A vector is one segment, so a quad's lanes are always in order. */

DNN_INLINE vbyte interleave_bytes(vbyte a, vbyte b, const bool is_upper)
{
    return (vbyte)(is_upper ? vzip2q_u8((uint8x16_t)a, (uint8x16_t)b)
                            : vzip1q_u8((uint8x16_t)a, (uint8x16_t)b));
}

DNN_INLINE vword interleave_words(vword a, vword b, const bool is_upper)
{
    return (vword)(is_upper ? vzip2q_u16((uint16x8_t)a, (uint16x8_t)b)
                            : vzip1q_u16((uint16x8_t)a, (uint16x8_t)b));
}

DNN_INLINE vbyte pack_quad(const vint quad[QUAD], vshort offset)
{
    int16x8_t lower = vqmovn_high_s32(vqmovn_s32((int32x4_t)quad[0]), (int32x4_t)quad[1]);
    int16x8_t upper = vqmovn_high_s32(vqmovn_s32((int32x4_t)quad[2]), (int32x4_t)quad[3]);
    return (vbyte)vqmovun_high_s16(vqmovun_s16(vqaddq_s16(lower, (int16x8_t)offset)),
                                   vqaddq_s16(upper, (int16x8_t)offset));
}

DNN_INLINE vbyte deal_lanes(vbyte bytes)
{
    return bytes;
}

DNN_INLINE vbyte collect_lanes(vbyte bytes)
{
    return bytes;
}

DNN_INLINE vbyte deal_halves(vbyte bytes)
{
    return bytes;
}

DNN_INLINE vbyte smaller_bytes(vbyte a, vbyte b)
{
    return (vbyte)vminq_u8((uint8x16_t)a, (uint8x16_t)b);
}

DNN_INLINE vint round_to_int(vfloat values)
{
    return (vint)vcvtnq_s32_f32((float32x4_t)values);
}

DNN_INLINE vint multiply_top(vint a, vint b, vint low, vint high)
{
    int64x2_t lower = vmlal_s32((int64x2_t)vzip1q_s32((int32x4_t)low, (int32x4_t)high),
                                vget_low_s32((int32x4_t)a), vget_low_s32((int32x4_t)b));
    int64x2_t upper = vmlal_high_s32((int64x2_t)vzip2q_s32((int32x4_t)low, (int32x4_t)high),
                                     (int32x4_t)a, (int32x4_t)b);
    return (vint)vuzp2q_s32((int32x4_t)lower, (int32x4_t)upper);
}

DNN_INLINE int32_t largest_lane(vint lanes)
{
    return vmaxvq_s32((int32x4_t)lanes);
}

DNN_INLINE bool has_lane_below(vint a, vint b)
{
    return vmaxvq_u32((uint32x4_t)(a < b)) != 0;
}

typedef const uint8_t *byte_table;

DNN_INLINE byte_table load_table(const uint8_t *entries)
{
    return entries;
}

DNN_INLINE vbyte look_up_bytes(const byte_table *table, vbyte places)
{
    uint8x16_t found = vdupq_n_u8(0);
    for (size_t first = 0; first < 256; first += 64, places -= 64)
        found = vqtbx4q_u8(found, vld1q_u8_x4(*table + first), (uint8x16_t)places);
    return (vbyte)found;
}

DNN_INLINE vbyte load_segments(const uint8_t *const *sources, size_t offset)
{
    return load_bytes(sources[0] + offset, SEGMENT_BYTES);
}
