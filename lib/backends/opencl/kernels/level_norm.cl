/* Normalization and lengths on levels, as lib/ops/level_norm.c defines them. One team takes
 * the whole pixel. */

typedef struct dnn_cl_level_norm {
    dnn_cl_table epsilon, gains, offsets;
    int spread_bits, count, gain_shift, is_per_pixel;
    int squares, takes_root, root_bits;
} dnn_cl_level_norm;

#ifdef __OPENCL_VERSION__
DEFINE_PARAMETERS(dnn_cl_level_norm)

typedef struct moments {
    long mean, inverse;
    int shift;
} moments;

static long square_root(long value)
{
    long root = 0;
    for (long bit = 1 << 30; bit > 0; bit >>= 1) {
        if ((root + bit) * (root + bit) <= value)
            root += bit;
    }
    return root;
}

static moments measure(const step_data *self, int y, int x)
{
    global const dnn_cl_level_norm *norm = parameters(self->op);
    int count = self->op->output.channels;
    long sum = 0;
    SHARED_FOR(c, count)
        sum += input_level(self, 0, y, x, c);
    sum = team_integer_sum(self, sum);
    long whole = sum / count;
    long rest = sum % count;
    long squares = 0;
    SHARED_FOR(c, count) {
        long distance = input_level(self, 0, y, x, c) - whole;
        squares += distance * distance;
    }
    squares = team_integer_sum(self, squares);
    long spread = (squares << norm->spread_bits) - (rest * rest << norm->spread_bits) / count +
                  *TABLE(long, self->op, norm->epsilon);
    int room = (clz(spread) - 2) / 2;
    moments found = {sum * (1 << DNN_MEAN_BITS) / count,
                     (1L << 61) / square_root(spread << 2 * room),
                     61 + DNN_MEAN_BITS - DNN_UNIT_BITS - norm->spread_bits / 2 - room};
    return found;
}

static long length_of(const step_data *self, int y, int x)
{
    global const dnn_cl_level_norm *norm = parameters(self->op);
    global const dnn_cl_operand *input = &self->op->inputs[0];
    long sum = 0;
    SHARED_FOR(c, input->channels) {
        long magnitude = abs(input_level(self, 0, y, x, c) - input->zero_point);
        sum += norm->squares ? magnitude * magnitude : magnitude;
    }
    sum = team_integer_sum(self, sum);
    return norm->takes_root ? square_root(sum << 2 * norm->root_bits) : sum;
}

static void normalize_pixel(const step_data *self, int y, int x)
{
    global const dnn_cl_layer *op = self->op;
    global const dnn_cl_level_norm *norm = parameters(op);
    moments pixel = measure(self, y, x);
    int place = (y * op->output.width + x) % norm->count;
    for (int first = MEMBER * LANES; first < op->output.channels; first += MEMBERS * LANES) {
        int lanes = min(op->output.channels - first, LANES);
        long results[LANES] = {0};
        for (int lane = 0; lane < lanes; lane++) {
            long level = input_level(self, 0, y, x, first + lane);
            long unit = (level * (1 << DNN_MEAN_BITS) - pixel.mean) * pixel.inverse >> pixel.shift;
            int index = norm->is_per_pixel ? place : first + lane;
            results[lane] = (unit * TABLE(int, op, norm->gains)[index] >> norm->gain_shift) +
                            TABLE(long, op, norm->offsets)[index];
        }
        store_levels(self, requantize(op, first, VECTOR(vload)(0, results)),
                     output_at(self, y, x, first), lanes);
    }
}

static void compute(const step_data *self, int y, int x, int channel, int count)
{
#ifdef IS_LENGTH
    long length = length_of(self, y, x);
    if (MEMBER == 0)
        store_levels(self, requantize(self->op, 0, (longs)length), output_at(self, y, x, 0), 1);
#else
    normalize_pixel(self, y, x);
#endif
}
#endif
