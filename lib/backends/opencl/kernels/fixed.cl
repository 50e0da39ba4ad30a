/* Fixed-point arithmetic on vectors: the rules of lib/program/fixed.h. A vector comparison gives -1
 * where it holds. */

typedef struct factors {
    longs multipliers, shifts;
} factors;

static factors spread(dnn_cl_factor factor)
{
    return (factors){(longs)factor.multiplier, (longs)factor.shift};
}

static longs per_channel(global const dnn_cl_layer *op, dnn_cl_table table, int channel)
{
    return CONVERT(long)(VECTOR(vload)(0, TABLE(int, op, table) + channel));
}

static factors factors_for(global const dnn_cl_layer *op, int channel, longs sums)
{
    factors chosen;
    chosen.multipliers = sums < 0 ? per_channel(op, op->negative.multipliers, channel)
                                  : per_channel(op, op->positive.multipliers, channel);
    chosen.shifts = sums < 0 ? per_channel(op, op->negative.shifts, channel)
                             : per_channel(op, op->positive.shifts, channel);
    return chosen;
}

/* values / 2^shifts. Where `is_exact` is 0, a value stands for a little more than itself. */
static longs shift_rounded(longs values, longs shifts, int rounding, longs is_exact)
{
    if (rounding == DNN_ROUND_FLOOR)
        return values >> shifts;
    longs beyond_half = 0;
    if (rounding == DNN_ROUND_EVEN)
        beyond_half = (values >> shifts & 1) - 1;
    else if (rounding == DNN_ROUND_AWAY)
        beyond_half = values < 0;
    else if (rounding == DNN_ROUND_TWICE)
        beyond_half = (shifts > 31) & (values < 0 ? (longs) - (1 << 30) : (longs)(1 << 30));
    return (values + ((longs)1 << (shifts - 1)) + (beyond_half & is_exact)) >> shifts;
}

static longs scale(longs values, factors factor, int rounding)
{
    return shift_rounded(values * factor.multipliers, factor.shifts, rounding, (longs)-1);
}

static ints to_output_levels(global const dnn_cl_layer *op, longs rounded)
{
    longs levels = rounded + (long)op->output.zero_point;
    levels = levels < (long)op->low_level ? (long)op->low_level : levels;
    return CONVERT(int)(levels > (long)op->high_level ? (long)op->high_level : levels);
}

static ints requantize(global const dnn_cl_layer *op, int channel, longs sums)
{
    return to_output_levels(op, scale(sums, factors_for(op, channel, sums), op->rounding));
}

static ints requantize_mean(global const dnn_cl_layer *op, int channel, longs sums, long divisor)
{
    factors factor = factors_for(op, channel, sums);
    longs products = sums * factor.multipliers;
    longs quotients = products / divisor;
    longs remainders = products - quotients * divisor;
    return to_output_levels(op, shift_rounded(quotients + (remainders < 0), factor.shifts,
                                              op->rounding, remainders == 0));
}

/* Needs a correctly rounded division. A quotient of doubles, rounded to float, is one. */
static ints quantize(global const dnn_cl_layer *op, floats values)
{
    const float far = 1 << 20; /* past every quantized type */
    floats steps = CONVERT(float)(CONVERT(REAL)(values) / (real)op->output.scale);
    steps = clamp(isnan(steps) ? 0 : steps, -far, far);
    floats below = floor(steps);
    floats middle = below + 0.5F;
    ints rounded = CONVERT(int)(below);
    ints half_goes_up = -1;
    if (op->rounding == DNN_ROUND_EVEN)
        half_goes_up = (rounded & 1) != 0;
    else if (op->rounding == DNN_ROUND_AWAY)
        half_goes_up = steps > 0;
    if (op->rounding != DNN_ROUND_FLOOR)
        rounded -= (steps > middle) | ((steps == middle) & half_goes_up);
    return to_output_levels(op, CONVERT(long)(rounded));
}
