/* Part of bytes.h. A vector is one segment, so a quad's lanes are always in order. */

DNN_INLINE vbyte interleave_bytes(vbyte a, vbyte b, const bool is_upper)
{
    const int h = is_upper ? 8 : 0;
    return (vbyte){a[h],     b[h],     a[h + 1], b[h + 1], a[h + 2], b[h + 2], a[h + 3], b[h + 3],
                   a[h + 4], b[h + 4], a[h + 5], b[h + 5], a[h + 6], b[h + 6], a[h + 7], b[h + 7]};
}

DNN_INLINE vword interleave_words(vword a, vword b, const bool is_upper)
{
    const int h = is_upper ? 4 : 0;
    return (vword){a[h], b[h], a[h + 1], b[h + 1], a[h + 2], b[h + 2], a[h + 3], b[h + 3]};
}

DNN_INLINE vbyte pack_quad(const vint quad[QUAD], vshort offset)
{
    int32_t levels[QUAD * LANES];
    for (int i = 0; i < QUAD; i++) {
        vint limited = larger_int(quad[i], splat_int(-offset[0]));
        limited = smaller_int(limited, splat_int(UINT8_MAX - offset[0])) + offset[0];
        memcpy(levels + i * LANES, &limited, sizeof limited);
    }
    uint8_t bytes[QUAD * LANES];
    for (int i = 0; i < QUAD * LANES; i++)
        bytes[i] = (uint8_t)levels[i];
    vbyte packed;
    memcpy(&packed, bytes, sizeof packed);
    return packed;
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
    return ~larger_bytes(~a, ~b);
}

/* Floats from 2^23 on are whole, so adding that much to a smaller one rounds it. */
DNN_INLINE vint round_to_int(vfloat values)
{
    vint sign = (vint)values & INT32_MIN;
    vint is_small = (vfloat)((vint)values ^ sign) < 0x1p23F;
    vfloat whole = (vfloat)(((vint)splat(0x1p23F) | sign) & is_small);
    return __builtin_convertvector(values + whole - whole, vint);
}

DNN_INLINE vint multiply_top(vint a, vint b, vint low, vint high)
{
    vlong products = __builtin_convertvector(a, vlong) * __builtin_convertvector(b, vlong);
    products += __builtin_convertvector((vuint)low, vlong);
    return __builtin_convertvector(products >> 32, vint) + high;
}

DNN_INLINE int32_t largest_lane(vint lanes)
{
    return dnn_max(dnn_max(lanes[0], lanes[1]), dnn_max(lanes[2], lanes[3]));
}

DNN_INLINE bool has_lane_below(vint a, vint b)
{
    vint below = a < b;
    return (below[0] | below[1] | below[2] | below[3]) != 0;
}

typedef const uint8_t *byte_table;

DNN_INLINE byte_table load_table(const uint8_t *entries)
{
    return entries;
}

DNN_INLINE vbyte look_up_bytes(const byte_table *table, vbyte places)
{
    for (size_t i = 0; i < sizeof places; i++)
        places[i] = (*table)[places[i]];
    return places;
}

DNN_INLINE vbyte load_segments(const uint8_t *const *sources, size_t offset)
{
    return load_bytes(sources[0] + offset, SEGMENT_BYTES);
}
