/* TFLite's softmax in integers, as lib/ops/integer_softmax.c defines it. One team takes the
 * whole pixel. "Qn" is a 32-bit number with n bits before its point. */

typedef struct dnn_cl_integer_softmax {
    dnn_cl_table powers, reciprocals;
    dnn_cl_factor step;
} dnn_cl_integer_softmax;

#ifdef __OPENCL_VERSION__
DEFINE_PARAMETERS(dnn_cl_integer_softmax)

#define CURVE_STEP_BITS 7
#define Q2_48_17THS 1515870810L
#define Q2_MINUS_32_17THS (-1010580540L)

static long shift_up(long value, int shift)
{
    return (value + (1L << (shift - 1))) >> shift;
}

static long shift_away(long value, int shift)
{
    return shift_up(value - (value < 0), shift);
}

static long multiply(long a, long b)
{
    return shift_up(a * b, 31);
}

static long saturate(long value)
{
    return clamp(value, (long)INT_MIN, (long)INT_MAX);
}

/* 1 / (1 + x) for a Q0 from 0 to 1. */
static long reciprocal(long x)
{
    long middle = (x + INT_MAX + 1) / 2;
    long estimate = Q2_48_17THS + multiply(middle, Q2_MINUS_32_17THS);
    for (int i = 0; i < 3; i++)
        estimate += saturate(4 * multiply(estimate, (1 << 29) - multiply(middle, estimate)));
    return saturate(2 * estimate);
}

static void narrow_pixel(const step_data *self, global const uchar *in, int y, int x)
{
    global const dnn_cl_layer *op = self->op;
    global const int *powers = TABLE(int, op, parameters(op)->powers);
    int channels = op->output.channels;
    int bits = 8 * op->output.element_bytes;
    int flip = sign_bit(op->inputs[0].type);
    int largest = 0;
    SHARED_FOR(c, channels)
        largest = max(largest, in[c] ^ flip);
    largest = team_max(self, largest);
    ulong total = 0;
    SHARED_FOR(c, channels)
        total += shift_away(powers[largest - (in[c] ^ flip)], 12);
    total = team_integer_sum(self, total);
    int length = 64 - clz(total | 1);
    long inverse = reciprocal((long)(total << (64 - length) >> 32) - INT_MAX - 1);
    SHARED_FOR(c, channels) {
        long share = multiply(inverse, powers[largest - (in[c] ^ flip)]);
        int steps = clamp(shift_away(share, length - 20 + 31 - bits), 0L, (1L << bits) - 1);
        store_levels(self, (ints)(steps - sign_bit(op->output.type)), output_at(self, y, x, c), 1);
    }
}

static short curve_at(global const short *curve, long argument)
{
    argument = clamp(argument, 0L, (long)USHRT_MAX);
    global const short *point = &curve[argument >> CURVE_STEP_BITS];
    long rise = (point[1] - point[0]) * (argument % (1 << CURVE_STEP_BITS));
    return point[0] + shift_up(rise, CURVE_STEP_BITS);
}

static void wide_pixel(const step_data *self, global const short *in, global short *out)
{
    global const dnn_cl_layer *op = self->op;
    int channels = op->output.channels;
    int largest = SHRT_MIN;
    SHARED_FOR(c, channels)
        largest = max(largest, (int)in[c]);
    largest = team_max(self, largest);
    long total = 0;
    SHARED_FOR(c, channels) {
        longs below =
            scale((longs)(in[c] - largest), spread(parameters(op)->step), DNN_ROUND_TWICE);
        out[c] = curve_at(TABLE(short, op, parameters(op)->powers), USHRT_MAX + below.s0);
        total += out[c];
    }
    total = team_integer_sum(self, total);
    int length = 64 - clz(total | 2);
    long inverse = curve_at(TABLE(short, op, parameters(op)->reciprocals),
                            shift_up(total << 17, length) - (1 << 16));
    SHARED_FOR(c, channels)
        out[c] = clamp(shift_up(out[c] * inverse, length - 1), 0L, (long)SHRT_MAX);
}

static void compute(const step_data *self, int y, int x, int channel, int count)
{
    global const uchar *in = input_at(self, 0, y, x, 0);
#ifdef IS_WIDE
    wide_pixel(self, (global const short *)in, (global short *)output_at(self, y, x, 0));
#else
    narrow_pixel(self, in, y, x);
#endif
}
#endif
