/* dnn_quantize_value on many floats at once, with vectors that every CPU has. */
#include <string.h>

#include "program/fixed.h"

enum { LANES = 4 };

typedef float floats __attribute__((vector_size(4 * LANES)));
typedef int32_t ints __attribute__((vector_size(4 * LANES)));

static inline floats choose(ints mask, floats when_set, floats otherwise)
{
    return (floats)((mask & (ints)when_set) | (~mask & (ints)otherwise));
}

/* A comparison gives -1 where it holds. The limits are whole, so they may come before rounding. */
static inline ints round_steps(floats steps, floats low, floats high, dnn_rounding rounding)
{
    const float no_fraction = 0x1.8p23F; /* adding this rounds to even */
    steps = choose(steps > high, high, choose(steps < low, low, steps));
    steps = choose(steps >= low, steps, (floats){0}); /* NaN */
    floats nearest = steps + no_fraction - no_fraction;
    floats rest = steps - nearest;
    ints levels = __builtin_convertvector(nearest, ints);
    if (rounding == DNN_ROUND_UP)
        return levels - (rest == 0.5F);
    if (rounding == DNN_ROUND_AWAY)
        return levels - ((rest == 0.5F) & (steps > 0)) + ((rest == -0.5F) & (steps < 0));
    return rounding == DNN_ROUND_EVEN ? levels : levels + (rest < 0);
}

/* Returns how many values it took. Constant arguments make it a loop without tests. */
static inline __attribute__((always_inline)) size_t
quantize_vectors(const float *values, size_t count, dnn_quant_params format, dnn_type type,
                 const dnn_rounding rounding, uint8_t *out, size_t step, const dnn_type stored)
{
    floats low = (float)(dnn_type_min(type) - format.zero_point) + (floats){0};
    floats high = (float)(dnn_type_max(type) - format.zero_point) + (floats){0};
    /* A zero point outside the type would put NaN's result outside the limits. */
    if (low[0] > 0 || high[0] < 0)
        return 0;
    size_t done = 0;
    for (; done + LANES <= count; done += LANES) {
        floats some;
        memcpy(&some, values + done, sizeof some);
        ints rounded = round_steps(some / format.scale, low, high, rounding) + format.zero_point;
        for (int lane = 0; lane < LANES; lane++)
            dnn_level_set(stored, out + (done + lane) * step, 0, rounded[lane]);
    }
    return done;
}

void dnn_quantize_values(const float *values, size_t count, dnn_quant_params format, dnn_type type,
                         dnn_rounding rounding, void *levels, size_t step)
{
    uint8_t *out = levels;
    size_t done =
        rounding == DNN_ROUND_EVEN && dnn_type_size(type) == 1
            ? quantize_vectors(values, count, format, type, DNN_ROUND_EVEN, out, step, DNN_UINT8)
            : quantize_vectors(values, count, format, type, rounding, out, step, type);
    for (; done < count; done++)
        dnn_level_set(type, out + done * step, 0,
                      dnn_quantize_value(values[done], format, type, rounding));
}
