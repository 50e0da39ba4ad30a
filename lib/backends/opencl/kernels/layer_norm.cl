/* Layer normalization across channels. One team takes the whole pixel. */

typedef struct dnn_cl_layer_norm {
    float epsilon;
} dnn_cl_layer_norm;

#ifdef __OPENCL_VERSION__
DEFINE_PARAMETERS(dnn_cl_layer_norm)

static void compute(const step_data *self, int y, int x, int channel, int count)
{
    global const dnn_cl_layer *op = self->op;
    global const float *in = (global const float *)input_at(self, 0, y, x, 0);
    global float *out = (global float *)output_at(self, y, x, 0);
    int channels = op->output.channels;
    /* Taken from one of the values, the mean is not lost beside a large offset. */
    real origin = in[0];
    careful_sum sum = {0, 0};
    SHARED_FOR(c, channels)
        add_carefully(&sum, in[c] - origin);
    real mean = team_sum(self, sum.total) / channels;
    careful_sum squares = {0, 0};
    SHARED_FOR(c, channels)
        add_carefully(&squares, (in[c] - origin - mean) * (in[c] - origin - mean));
    real factor = 1 / sqrt(team_sum(self, squares.total) / channels + parameters(op)->epsilon);
    global const float *scales = (global const float *)input_at(self, 1, 0, 0, 0);
    SHARED_FOR(c, channels) {
        float shift =
            op->inputs[2].rows > 0 ? *(global const float *)input_at(self, 2, 0, 0, c) : 0;
        out[c] = (in[c] - origin - mean) * factor * scales[c] + shift;
    }
}
#endif
