/* Softmax on levels, as lib/ops/level_softmax.c defines it. One team takes the whole pixel. */

typedef struct dnn_cl_level_softmax {
    dnn_cl_table powers;
    int is_log;
    dnn_cl_factor log_factor;
} dnn_cl_level_softmax;

#ifdef __OPENCL_VERSION__
DEFINE_PARAMETERS(dnn_cl_level_softmax)

static long power_at(global const int *powers, int distance)
{
    long low = powers[distance % 256];
    return distance < 256 ? low : low * powers[256 + distance / 256] >> DNN_SHARE_OF_ONE_BITS;
}

static long binary_logarithm(long total)
{
    long result = 63 - clz(total) - DNN_SHARE_OF_ONE_BITS;
    long mantissa = total >> result;
    for (int bit = 0; bit < DNN_LOG2_BITS; bit++) {
        mantissa = mantissa * mantissa >> DNN_SHARE_OF_ONE_BITS;
        int carry = mantissa >> (DNN_SHARE_OF_ONE_BITS + 1);
        mantissa >>= carry;
        result = 2 * result + carry;
    }
    return result;
}

static void compute(const step_data *self, int y, int x, int channel, int count)
{
    global const dnn_cl_layer *op = self->op;
    global const dnn_cl_level_softmax *softmax = parameters(op);
    global const int *powers = TABLE(int, op, softmax->powers);
    int channels = op->output.channels;
    int largest = SHRT_MIN;
    SHARED_FOR(c, channels)
        largest = max(largest, input_level(self, 0, y, x, c));
    largest = team_max(self, largest);
    long total = 0;
    SHARED_FOR(c, channels)
        total += power_at(powers, largest - input_level(self, 0, y, x, c));
    total = team_integer_sum(self, total);
    long inverse = (1L << (DNN_SHARE_OF_ONE_BITS + 31)) / total;
    long log_total = 0;
    if (softmax->is_log)
        log_total =
            binary_logarithm(total) * softmax->log_factor.multiplier >> softmax->log_factor.shift;
    for (int first = MEMBER * LANES; first < channels; first += MEMBERS * LANES) {
        int lanes = min(channels - first, LANES);
        long results[LANES] = {0};
        for (int lane = 0; lane < lanes; lane++) {
            long distance = largest - input_level(self, 0, y, x, first + lane);
            results[lane] = softmax->is_log ? -(distance << DNN_LOG_STEP_BITS) - log_total
                                            : power_at(powers, distance) * inverse >> 31;
        }
        store_levels(self, requantize(op, first, VECTOR(vload)(0, results)),
                     output_at(self, y, x, first), lanes);
    }
}
#endif
