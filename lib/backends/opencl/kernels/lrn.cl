/* Local response normalization across channels. */

typedef struct dnn_cl_lrn {
    int size;
    float alpha, beta, bias;
} dnn_cl_lrn;

#ifdef __OPENCL_VERSION__
DEFINE_PARAMETERS(dnn_cl_lrn)

/* A vector of channels from `first` on, with zeros where there are none. */
static floats channels_from(global const float *pixel, int first, int channels)
{
    if (first >= 0 && first + LANES <= channels)
        return VECTOR(vload)(0, pixel + first);
    float lanes[LANES];
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = is_within(first + lane, channels) ? pixel[first + lane] : 0;
    return VECTOR(vload)(0, lanes);
}

static void compute(const step_data *self, int y, int x, int channel, int count)
{
    global const dnn_cl_layer *op = self->op;
    global const float *pixel = (global const float *)input_at(self, 0, y, x, 0);
    int channels = op->output.channels;
    floats squares = 0;
    for (int offset = -min((parameters(op)->size - 1) / 2, channels);
         offset <= min(parameters(op)->size / 2, channels); offset++) {
        floats values = channels_from(pixel, channel + offset, channels);
        squares += values * values;
    }
    VECTOR(REAL) bases = CONVERT(REAL)(parameters(op)->bias + parameters(op)->alpha * squares);
    floats scales =
        CONVERT(float)(parameters(op)->beta == 0.75F ? 1 / (sqrt(bases) * sqrt(sqrt(bases)))
                                                     : pow(bases, (real)-parameters(op)->beta));
    store_float(channels_from(pixel, channel, channels) * scales, output_at(self, y, x, channel),
                count);
}
#endif
