/* Elementary functions of vectors, good to a few units in the last place. NaN passes through. */
#ifndef DNN_CPU_F32_FUNCTIONS_H
#define DNN_CPU_F32_FUNCTIONS_H

#include "backends/cpu/f32/vector.h"

/* The coefficients start with the highest power's. */
DNN_INLINE vfloat polynomial(vfloat x, const float *coefficients, const int count)
{
    vfloat result = splat(coefficients[0]);
    DNN_UNROLL
    for (int i = 1; i < count; i++)
        result = multiply_add(result, x, splat(coefficients[i]));
    return result;
}

DNN_INLINE vfloat magnitude(vfloat x)
{
    return (vfloat)((vint)x & INT32_MAX);
}

DNN_INLINE vfloat with_sign_of(vfloat x, vfloat sign)
{
    return (vfloat)((vint)x | ((vint)sign & INT32_MIN));
}

/* e^r - 1 for |r| up to half of ln 2, by its Taylor series. */
DNN_INLINE vfloat small_expm1(vfloat r)
{
    static const float series[] = {1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24,
                                   1.0F / 6,    0.5F,       1};
    return r * polynomial(r, series, DNN_COUNT(series));
}

/* e^x is 2^n e^r. Adding 1.5 * 2^23 rounds n into the lowest bits; ln 2 is taken off in two parts,
 * the first of which has few enough bits for its product to be exact. */
DNN_INLINE vfloat exponential(vfloat x)
{
    x = clamp_floats(x, splat(-105), splat(89));
    vfloat shifted = multiply_add(x, splat((float)M_LOG2E), splat(0x1.8p23F));
    vfloat n = shifted - 0x1.8p23F;
    vfloat r = multiply_add(n, splat(-0x1.63p-1F), x);
    r = multiply_add(n, splat((float)(0x1.63p-1 - M_LN2)), r);
    /* Two factors, since 2^n alone may be out of range. */
    vuint exponents = (vuint)shifted - (vuint)splat(0x1.8p23F) + 2 * 127;
    vuint first = exponents >> 1;
    return (1 + small_expm1(r)) * (vfloat)(first << 23) * (vfloat)((exponents - first) << 23);
}

#ifdef DNN_ISA_IS_avx512
/* 2^(x - floor x) */
DNN_INLINE vfloat power_of_fraction(vfloat x)
{
    static const float series[] = {0.001867146F, 0.009016996F, 0.05579994F,
                                   0.24016444F,  0.6931513F,   1};
    return polynomial(_mm512_reduce_ps(x, _MM_FROUND_TO_NEG_INF), series, DNN_COUNT(series));
}
#endif

/* 2^x. It is quicker than `exponential`, but may give infinity from 127.5 on and zero below -126.
 * Each polynomial has the least relative error over its fractions, which is under 1e-7. */
DNN_INLINE vfloat power_of_two(vfloat x)
{
#ifdef DNN_ISA_IS_avx512
    return _mm512_scalef_ps(power_of_fraction(x), x);
#else
    static const float series[] = {0.0013264727F, 0.009671513F, 0.055507336F,
                                   0.24022242F,   0.693147F,    1};
    const float biased = 0x1.8p23F + 127;
    x = clamp_floats(x, splat(-127), splat(128));
    vfloat shifted = x + biased;
    return polynomial(x - (shifted - biased), series, DNN_COUNT(series)) *
           (vfloat)((vuint)shifted << 23);
#endif
}

/* The same, but zero below the least normal number. Many cores take a hundred times as long over
 * subnormal ones, and attention's masks would make them by the thousand. */
DNN_INLINE vfloat normal_power_of_two(vfloat x)
{
#ifdef DNN_ISA_IS_avx512
    __mmask16 is_normal = _mm512_cmp_ps_mask(x, splat(-126), _CMP_NLT_UQ);
    return _mm512_maskz_scalef_ps(is_normal, power_of_fraction(x), x);
#else
    return power_of_two(x);
#endif
}

/* For divisors of 1 or more. AVX-512's estimate takes one step of Newton's method. */
DNN_INLINE vfloat divide(vfloat dividend, vfloat divisor)
{
#ifdef DNN_ISA_IS_avx512
    vfloat estimate = _mm512_rcp14_ps(divisor);
    vfloat error = smaller(multiply_add(-divisor, estimate, splat(1)), splat(1)); /* never NaN */
    return dividend * multiply_add(estimate, error, estimate);
#else
    return dividend / divisor;
#endif
}

/* 1 + e^(-slope x) */
DNN_INLINE vfloat logistic_divisor(float slope, vfloat x)
{
    return 1 + power_of_two(x * (float)(-M_LOG2E * slope));
}

DNN_INLINE vfloat times_logistic(vfloat factor, float slope, vfloat x)
{
    return divide(factor, logistic_divisor(slope, x));
}

DNN_INLINE vfloat exponential_less_one(vfloat x)
{
    return select_floats(magnitude(x) < 0.34F, small_expm1(x), exponential(x) - 1);
}

DNN_INLINE vfloat hyperbolic_tangent(vfloat x)
{
    vfloat power = exponential_less_one(-2 * magnitude(x));
    return with_sign_of(magnitude(power / (power + 2)), x);
}

/* For positive normal numbers and infinity. With x = 2^n m and m near 1, ln m is twice the inverse
 * hyperbolic tangent of (m - 1) / (m + 1). */
DNN_INLINE vfloat logarithm(vfloat x)
{
    static const float series[] = {2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2};
    vint n = (vint)((vuint)x - (vuint)splat((float)M_SQRT1_2)) >> 23;
    vfloat m = (vfloat)((vuint)x - ((vuint)n << 23));
    vfloat s = (m - 1) / (m + 1);
    vfloat result = multiply_add(__builtin_convertvector(n, vfloat), splat((float)M_LN2),
                                 s * polynomial(s * s, series, DNN_COUNT(series)));
    return select_floats(x < INFINITY, result, x);
}

enum { NORMAL_TAIL_END = 8 };

/* The logarithm to base 2 of the standard normal distribution's share above x, for x from 0 to
 * NORMAL_TAIL_END. The polynomial is fitted for the least error in the share, which is 2e-7. */
DNN_INLINE vfloat log_of_normal_tail(vfloat x)
{
    static const float series[] = {2.8162554e-05F,
                                   -0.00071272627F,
                                   0.007866957F,
                                   -0.053061154F,
                                   -0.45903113F,
                                   -1.1511228F,
                                   -1};
    return polynomial(x, series, DNN_COUNT(series));
}

#endif
