/* Part of simd.h. */
#include <arm_neon.h>

DNN_INLINE vfloat multiply_add(vfloat a, vfloat b, vfloat c)
{
    return (vfloat)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
}

/* FMAX and FMIN would give a's NaN too. */
DNN_INLINE vfloat larger(vfloat a, vfloat b)
{
    return (vfloat)vbslq_f32((uint32x4_t)(a > b), (float32x4_t)a, (float32x4_t)b);
}

DNN_INLINE vfloat smaller(vfloat a, vfloat b)
{
    return (vfloat)vbslq_f32((uint32x4_t)(a < b), (float32x4_t)a, (float32x4_t)b);
}

DNN_INLINE vint larger_int(vint a, vint b)
{
    return (vint)vmaxq_s32((int32x4_t)a, (int32x4_t)b);
}

DNN_INLINE vint smaller_int(vint a, vint b)
{
    return (vint)vminq_s32((int32x4_t)a, (int32x4_t)b);
}

DNN_INLINE vbyte larger_bytes(vbyte a, vbyte b)
{
    return (vbyte)vmaxq_u8((uint8x16_t)a, (uint8x16_t)b);
}

DNN_INLINE vword larger_words(vword a, vword b)
{
    return (vword)vmaxq_u16((uint16x8_t)a, (uint16x8_t)b);
}

DNN_INLINE vint multiply_high(vint a, vint b, bool is_rounded)
{
    return (vint)(is_rounded ? vqrdmulhq_s32((int32x4_t)a, (int32x4_t)b)
                             : vqdmulhq_s32((int32x4_t)a, (int32x4_t)b));
}

DNN_INLINE vuint add_pair_products(vuint sums, vint a, vint b)
{
    int32x4_t low = vmull_s16(vget_low_s16((int16x8_t)a), vget_low_s16((int16x8_t)b));
    return sums + (vuint)vpaddq_s32(low, vmull_high_s16((int16x8_t)a, (int16x8_t)b));
}

#ifdef __ARM_FEATURE_DOTPROD
#define BYTE_INPUT DNN_INT8

DNN_INLINE vuint add_byte_products(vuint sums, vint a, vint b)
{
    return (vuint)vdotq_s32((int32x4_t)sums, (int8x16_t)a, (int8x16_t)b);
}
#endif

DNN_INLINE vfloat load_floats(const float *from, int count)
{
    if (count == LANES)
        return (vfloat)vld1q_f32(from);
    return (vfloat){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}

DNN_INLINE void store_floats(float *to, int count, vfloat values)
{
    if (count == LANES)
        vst1q_f32(to, (float32x4_t)values);
    for (int lane = 0; count < LANES && lane < count; lane++)
        to[lane] = values[lane];
}

DNN_INLINE vint load_levels(dnn_type type, const void *from, int count)
{
    vint levels = {0};
    if (count < LANES) {
        for (int lane = 0; lane < count; lane++)
            levels[lane] = dnn_level_at(type, from, (size_t)lane);
        return levels;
    }
    if (!is_byte(type))
        return type == DNN_INT16 ? (vint)vmovl_s16(vld1_s16(from))
                                 : (vint)vmovl_u16(vld1_u16(from));
    uint32_t bytes;
    memcpy(&bytes, from, sizeof bytes);
    int16x8_t words = type == DNN_INT8 ? vmovl_s8(vcreate_s8(bytes))
                                       : vreinterpretq_s16_u16(vmovl_u8(vcreate_u8(bytes)));
    return (vint)vmovl_s16(vget_low_s16(words));
}

DNN_INLINE void store_levels(dnn_type type, void *to, int count, vint levels)
{
    int16x4_t words = vmovn_s32((int32x4_t)levels);
    if (count < LANES) {
        for (int lane = 0; lane < count; lane++)
            dnn_level_set(type, to, (size_t)lane, levels[lane]);
    } else if (is_byte(type)) {
        int8x8_t bytes = vmovn_s16(vcombine_s16(words, words));
        memcpy(to, &bytes, LANES);
    } else {
        vst1_s16(to, words);
    }
}
