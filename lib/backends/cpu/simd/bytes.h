/* A whole vector of bytes at a time: into four vectors of 32-bit lanes, and back. */
#ifndef DNN_CPU_SIMD_BYTES_H
#define DNN_CPU_SIMD_BYTES_H

#include "backends/cpu/simd/simd.h"

/* A quad is the vectors of lanes that one vector of bytes becomes. Interleaving and packing work
 * within segments of a vector, so between them a quad's lanes are in an order of their own. */
enum { QUAD = 4, SEGMENT_BYTES = 16, SEGMENTS = sizeof(vbyte) / SEGMENT_BYTES };

/* A vector of levels that lie `step` bytes apart. */
DNN_INLINE vint gather_levels(dnn_type type, const uint8_t *from, size_t step)
{
    vint levels = {0};
    DNN_UNROLL_FULLY
    for (int lane = 0; lane < LANES; lane++)
        levels[lane] = dnn_level_at(type, from + lane * step, 0);
    return levels;
}

/* Each header below provides:
 *   interleave_bytes(a, b, h), interleave_words
 *                           per segment, the elements of the lower or, if h, the upper halves of a
 *                           and b in turn
 *   pack_quad(quad, offset) undoes both, giving lanes plus the offset saturated to uint8; the
 *                           offset is from -256 to 511
 *   deal_lanes(a)           orders bytes so that interleaving puts them in the quad's lanes in turn
 *   collect_lanes(a)        undoes that, after pack_quad
 *   deal_halves(a)          orders bytes so that interleave_bytes takes the halves of the vector
 *   smaller_bytes(a, b)
 *   round_to_int(a)         to nearest, ties to even; the results fit
 *   multiply_top(a, b, low, high)
 *                           (a * b + (high << 32) + low) >> 32
 *   has_lane_below(a, b), largest_lane(a)
 *   load_table(entries), look_up_bytes(&table, a)
 *                           each byte's entry in a table of 256
 *   load_segments(sources, offset)
 *                           each segment from a place of its own
 *   load_part, load_spaced, store_part, store_from, store_spaced
 *                           as below, if HAS_MASKS is defined */
#if defined(DNN_ISA_IS_avx512)
#include "backends/cpu/simd/bytes_avx512.h"
#elif defined(DNN_ISA_IS_avx2)
#include "backends/cpu/simd/bytes_avx2.h"
#elif defined(DNN_ISA_IS_neon)
#include "backends/cpu/simd/bytes_neon.h"
#else
#include "backends/cpu/simd/bytes_scalar.h"
#endif

#ifndef HAS_MASKS
/* As load_bytes, but without a branch where the CPU has masks. */
DNN_INLINE vbyte load_part(const void *from, size_t count)
{
    return load_bytes(from, count);
}

DNN_INLINE vint load_spaced(dnn_type type, const uint8_t *from, size_t step)
{
    return gather_levels(type, from, step);
}

/* `count` bytes of a vector, from the one at `first` on. */
DNN_INLINE void store_from(void *to, vbyte bytes, size_t first, size_t count)
{
    memcpy(to, (const uint8_t *)&bytes + first, count);
}

/* The first `count` bytes of one of a vector's 1, 2 or 4 equal parts. */
DNN_INLINE void store_part(void *to, size_t count, vbyte bytes, const int part, const int parts)
{
    const size_t size = sizeof bytes / parts;
    if (count == size)
        memcpy(to, (const uint8_t *)&bytes + part * size, size);
    else
        memcpy(to, (const uint8_t *)&bytes + part * size, count);
}

/* The low bytes of `count` lanes, `step` bytes apart. */
DNN_INLINE void store_spaced(uint8_t *to, size_t step, int count, vint levels)
{
    for (int lane = 0; lane < count; lane++)
        to[lane * step] = (uint8_t)levels[lane];
}
#endif

/* `count` runs of so many bytes, evenly spaced on either side. */
DNN_INLINE void copy_pixels(uint8_t *to, size_t to_step, const uint8_t *from, size_t from_step,
                            int count, size_t bytes)
{
    size_t done = bytes - bytes % sizeof(vbyte);
    for (int x = 0; done > 0 && x < count; x++) {
        for (size_t at = 0; at < done; at += sizeof(vbyte))
            store_bytes(to + x * to_step + at, sizeof(vbyte),
                        load_bytes(from + x * from_step + at, sizeof(vbyte)));
    }
    for (; done + SEGMENT_BYTES <= bytes; done += SEGMENT_BYTES) {
        for (int x = 0; x < count; x++)
            memcpy(to + x * to_step + done, from + x * from_step + done, SEGMENT_BYTES);
    }
    size_t rest = bytes % SEGMENT_BYTES;
    for (int x = 0; rest > 0 && x < count; x++)
        store_bytes(to + x * to_step + done, rest, load_bytes(from + x * from_step + done, rest));
}

/* Each lane gets one byte of a, b, c and d, from its lowest bits up. */
DNN_INLINE void stack_bytes(vbyte a, vbyte b, vbyte c, vbyte d, vint quad[QUAD])
{
    DNN_UNROLL
    for (int i = 0; i < QUAD; i++)
        quad[i] = (vint)interleave_words((vword)interleave_bytes(a, b, i / 2),
                                         (vword)interleave_bytes(c, d, i / 2), i % 2);
}

/* Which byte of the sources that is, for one lane of the quad. */
static inline int stacked_byte(int vector, int lane)
{
    return lane / 4 * SEGMENT_BYTES + 4 * vector + lane % 4;
}

/* Each lane gets one byte of a and of b, as two words. */
DNN_INLINE void pair_bytes(vbyte a, vbyte b, vint quad[QUAD])
{
    DNN_UNROLL
    for (int i = 0; i < QUAD; i++)
        quad[i] = (vint)interleave_bytes(interleave_bytes(a, b, i / 2), (vbyte){0}, i % 2);
}

#endif
