/* Part of simd.h. */

DNN_INLINE vfloat multiply_add(vfloat a, vfloat b, vfloat c)
{
    return a * b + c;
}

DNN_INLINE vfloat larger(vfloat a, vfloat b)
{
    return (vfloat)select_int(a > b, (vint)a, (vint)b);
}

DNN_INLINE vfloat smaller(vfloat a, vfloat b)
{
    return (vfloat)select_int(a < b, (vint)a, (vint)b);
}

DNN_INLINE vint larger_int(vint a, vint b)
{
    return select_int(a > b, a, b);
}

DNN_INLINE vint smaller_int(vint a, vint b)
{
    return select_int(a < b, a, b);
}

DNN_INLINE vbyte larger_bytes(vbyte a, vbyte b)
{
    return (vbyte)select_int((vint)(a > b), (vint)a, (vint)b);
}

DNN_INLINE vword larger_words(vword a, vword b)
{
    return (vword)select_int((vint)(a > b), (vint)a, (vint)b);
}

DNN_INLINE vint multiply_high(vint a, vint b, bool is_rounded)
{
    vlong products = __builtin_convertvector(a, vlong) * __builtin_convertvector(b, vlong);
    return __builtin_convertvector((products + (is_rounded ? 1 << 30 : 0)) >> 31, vint);
}

DNN_INLINE vuint add_pair_products(vuint sums, vint a, vint b)
{
    vint low_a = (vint)((vuint)a << 16) >> 16;
    vint low_b = (vint)((vuint)b << 16) >> 16;
    return sums + (vuint)(low_a * low_b) + (vuint)((a >> 16) * (b >> 16));
}

DNN_INLINE vfloat load_floats(const float *from, int count)
{
    vfloat values = {0};
    if (count == LANES)
        memcpy(&values, from, sizeof values);
    else
        memcpy(&values, from, (size_t)count * sizeof(float));
    return values;
}

DNN_INLINE void store_floats(float *to, int count, vfloat values)
{
    if (count == LANES)
        memcpy(to, &values, sizeof values);
    else
        memcpy(to, &values, (size_t)count * sizeof(float));
}

DNN_INLINE vint load_levels(dnn_type type, const void *from, int count)
{
    vint levels = {0};
    for (int lane = 0; lane < count; lane++)
        levels[lane] = dnn_level_at(type, from, (size_t)lane);
    return levels;
}

DNN_INLINE void store_levels(dnn_type type, void *to, int count, vint levels)
{
    for (int lane = 0; lane < count; lane++)
        dnn_level_set(type, to, (size_t)lane, levels[lane]);
}
