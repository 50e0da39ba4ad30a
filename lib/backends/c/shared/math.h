/* In emitted code, these take the place of <math.h>'s functions. Firmware then links no libm, and
 * its results do not depend on which one it would be. They are good to about 14 digits, so that
 * rounding to a float nearly always hides the difference. */

static inline uint64_t bits_of(double x)
{
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static inline double from_bits(uint64_t bits)
{
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

static inline double mcu_copysign(double x, double sign)
{
    return from_bits((bits_of(x) << 1 >> 1) | (bits_of(sign) >> 63 << 63));
}

static inline double mcu_fabs(double x)
{
    return copysign(x, 1);
}

static inline float mcu_fabsf(float x)
{
    return signbit(x) ? -x : x;
}

static inline float mcu_fminf(float a, float b)
{
    return a < b || isnan(b) ? a : b;
}

static inline float mcu_fmaxf(float a, float b)
{
    return a > b || isnan(b) ? a : b;
}

/* For normal numbers. */
static inline int mcu_ilogb(double x)
{
    return (int)(bits_of(x) >> 52 & 2047) - 1023;
}

/* For exponents from -2044 to 2046. */
MCU_MATH double mcu_ldexp(double x, int exponent)
{
    int half = exponent / 2;
    return x * from_bits((uint64_t)(1023 + half) << 52) *
           from_bits((uint64_t)(1023 + exponent - half) << 52);
}

/* A sum that large has no bits left for a fraction. */
MCU_MATH double mcu_rint(double x)
{
    const double large = 4503599627370496.0;
    return fabs(x) < large ? copysign(fabs(x) + large - large, x) : x;
}

static inline float mcu_rintf(float x)
{
    const float large = 8388608.0F;
    float whole = fabsf(x) < large ? fabsf(x) + large - large : fabsf(x);
    return signbit(x) ? -whole : whole;
}

static inline float mcu_nearbyintf(float x)
{
    return rintf(x);
}

static inline float mcu_roundf(float x)
{
    float even = rintf(x);
    return fabsf(x) - fabsf(even) == 0.5F ? x + (x - even) : even;
}

MCU_MATH double mcu_floor(double x)
{
    double whole = rint(x);
    return whole > x ? whole - 1 : whole;
}

static inline float mcu_floorf(float x)
{
    float whole = rintf(x);
    return whole > x ? whole - 1 : whole;
}

static inline double mcu_ceil(double x)
{
    return -floor(-x);
}

/* Long division, in which every step is exact. */
MCU_MATH double mcu_fmod(double a, double b)
{
    if (b == 0 || isnan(b) || !isfinite(a))
        return NAN;
    double rest = fabs(a);
    double part = fabs(b);
    while (part <= rest / 2)
        part *= 2;
    while (rest >= fabs(b)) {
        rest -= rest >= part ? part : 0;
        part /= 2;
    }
    return copysign(rest, a);
}

static inline float mcu_fmodf(float a, float b)
{
    return (float)fmod(a, b);
}

/* Newton's method for 1 / sqrt(x), which needs no division. The first guess halves the exponent. */
MCU_MATH double mcu_sqrt(double x)
{
    if (!(x > 0) || isinf(x))
        return x < 0 ? NAN : x;
    int scale = x < 1e-300 ? 64 : 0;
    x = scale ? ldexp(x, 2 * scale) : x;
    double inverse = from_bits(UINT64_C(0x5fe6f00000000000) - (bits_of(x) >> 1));
    for (int i = 0; i < 3; i++)
        inverse *= 1.5 - 0.5 * x * inverse * inverse;
    double root = x * inverse;
    root += 0.5 * inverse * (x - root * root);
    return scale ? ldexp(root, -scale) : root;
}

static const double INVERSE_FACTORIALS[] = {
    1.0,
    1.0,
    1.0 / 2,
    1.0 / 6,
    1.0 / 24,
    1.0 / 120,
    1.0 / 720,
    1.0 / 5040,
    1.0 / 40320,
    1.0 / 362880,
    1.0 / 3628800,
    1.0 / 39916800,
    1.0 / 479001600,
    1.0 / 6227020800,
    1.0 / 87178291200,
    1.0 / 1307674368000,
};

/* The sum of x^i / (first + i * step)!, for each i that keeps that within `last`. */
MCU_MATH double taylor(double x, int first, int step, int last)
{
    double sum = 0;
    for (int n = last; n >= first; n -= step)
        sum = sum * x + INVERSE_FACTORIALS[n];
    return sum;
}

/* 1 + x / 3 + x^2 / 5 + ..., for magnitudes up to 0.04. */
MCU_MATH double odd_series(double x)
{
    static const double shares[] = {1.0 / 19, 1.0 / 17, 1.0 / 15, 1.0 / 13, 1.0 / 11,
                                    1.0 / 9,  1.0 / 7,  1.0 / 5,  1.0 / 3,  1};
    double sum = 0;
    for (size_t i = 0; i < sizeof shares / sizeof *shares; i++)
        sum = sum * x + shares[i];
    return sum;
}

/* Constants in two parts. The first has so few bits that its multiples are exact. */
#define LN2_HIGH 0.693147182464599609375
#define LN2_LOW (-1.904654299957768e-09)
#define HALF_PI_HIGH 1.57079637050628662109375
#define HALF_PI_LOW (-4.3711390001862426e-08)
#define ROOT_OF_PI 1.772453850905516

MCU_MATH double mcu_exp(double x)
{
    if (!(fabs(x) < 1000))
        return x < 0 ? 0 : x * INFINITY;
    double twos = rint(x * (1 / (LN2_HIGH + LN2_LOW)));
    return ldexp(taylor(x - twos * LN2_HIGH - twos * LN2_LOW, 0, 1, 12), (int)twos);
}

MCU_MATH double mcu_expm1(double x)
{
    return fabs(x) < 0.35 ? x * taylor(x, 1, 1, 12) : exp(x) - 1;
}

/* The logarithm of (1 + s) / (1 - s) is 2 atanh(s). */
MCU_MATH double mcu_log(double x)
{
    if (!(x > 0) || isinf(x))
        return x == 0 ? -INFINITY : x < 0 ? NAN : x;
    int twos = x < 1 ? ilogb(ldexp(x, 64) * 1.414) - 64 : ilogb(x * 0.707) + 1;
    double mantissa = ldexp(x, -twos);
    double s = (mantissa - 1) / (mantissa + 1);
    return twos * LN2_HIGH + (2 * s * odd_series(s * s) + twos * LN2_LOW);
}

/* The quotient makes up for the rounding of the sum. */
MCU_MATH double mcu_log1p(double x)
{
    double sum = 1 + x;
    return sum == 1 || sum == INFINITY ? x : log(sum) * (x / (sum - 1));
}

MCU_MATH double mcu_pow(double base, double exponent)
{
    bool is_whole = rint(exponent) == exponent;
    if (is_whole && fabs(exponent) <= 16) {
        double product = 1;
        for (int i = (int)fabs(exponent); i > 0; i--)
            product *= base;
        return exponent < 0 ? 1 / product : product;
    }
    if (exponent == 0.5 && base > 0)
        return sqrt(base);
    if (base < 0 && isfinite(base) && !is_whole)
        return NAN;
    double magnitude = fabs(base) == 1 ? 1 : exp(exponent * log(fabs(base)));
    return is_whole && rint(exponent / 2) != exponent / 2 ? copysign(magnitude, base) : magnitude;
}

MCU_MATH double mcu_tanh(double x)
{
    double less = expm1(-2 * fabs(x));
    return copysign(less / (less + 2), x);
}

static inline double mcu_sinh(double x)
{
    return (expm1(x) - expm1(-x)) / 2;
}

static inline double mcu_cosh(double x)
{
    return (exp(x) + exp(-x)) / 2;
}

MCU_MATH double mcu_asinh(double x)
{
    double a = fabs(x);
    return copysign(a > 1e8 ? log(a) + log(2) : log1p(a + a * a / (1 + sqrt(1 + a * a))), x);
}

MCU_MATH double mcu_acosh(double x)
{
    return x < 1 ? NAN : asinh(sqrt(x - 1) * sqrt(x + 1));
}

static inline double mcu_atanh(double x)
{
    return (log1p(x) - log1p(-x)) / 2;
}

/* Halves the angle until the series is short. */
MCU_MATH double mcu_atan(double x)
{
    x = fabs(x) > 1e100 ? copysign(1e100, x) : x;
    for (int i = 0; i < 3; i++)
        x /= 1 + sqrt(1 + x * x);
    return 8 * x * odd_series(-x * x);
}

static inline double mcu_asin(double x)
{
    return atan(x / sqrt((1 - x) * (1 + x)));
}

static inline double mcu_acos(double x)
{
    return 2 * atan(sqrt((1 - x) / (1 + x)));
}

/* The sine of x and some quarter turns. Beyond 10^8, where floats lie over a turn apart, it gives
 * only some value from -1 to 1. */
MCU_MATH double turned_sine(double x, int quarters)
{
    if (!isfinite(x))
        return NAN;
    x = fabs(x) > 1e8 ? fmod(x, 4 * (HALF_PI_HIGH + HALF_PI_LOW)) : x;
    double turns = rint(x * (1 / (HALF_PI_HIGH + HALF_PI_LOW)));
    double rest = x - turns * HALF_PI_HIGH - turns * HALF_PI_LOW;
    quarters += (int)turns;
    double value =
        quarters & 1 ? taylor(-rest * rest, 0, 2, 14) : rest * taylor(-rest * rest, 1, 2, 15);
    return quarters & 2 ? -value : value;
}

static inline double mcu_sin(double x)
{
    return turned_sine(x, 0);
}

static inline double mcu_cos(double x)
{
    return turned_sine(x, 1);
}

static inline double mcu_tan(double x)
{
    return sin(x) / cos(x);
}

/* erf(x) for magnitudes below 2, by a series whose terms all have one sign. */
MCU_MATH double small_erf(double x)
{
    double sum = x;
    double term = x;
    for (int n = 3; fabs(term) > 1e-16 * fabs(sum); n += 2) {
        term *= 2 * x * x / n;
        sum += term;
    }
    return sum * exp(-x * x) * (2 / ROOT_OF_PI);
}

/* Beyond that, by Laplace's continued fraction. */
MCU_MATH double mcu_erfc(double x)
{
    if (!(fabs(x) >= 2))
        return 1 - small_erf(x);
    double fraction = fabs(x);
    for (int n = 10 + (int)(180 / (x * x)); n > 0; n--)
        fraction = fabs(x) + 0.5 * n / fraction;
    double tail = exp(-x * x) / (ROOT_OF_PI * fraction);
    return x < 0 ? 2 - tail : tail;
}

static inline double mcu_erf(double x)
{
    return fabs(x) < 2 ? small_erf(x) : 1 - erfc(x);
}
