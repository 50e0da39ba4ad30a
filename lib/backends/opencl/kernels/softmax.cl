/* Softmax across channels, or its logarithm. One team takes the whole pixel. */

typedef struct dnn_cl_softmax {
    int is_log;
} dnn_cl_softmax;

#ifdef __OPENCL_VERSION__
DEFINE_PARAMETERS(dnn_cl_softmax)

static void compute(const step_data *self, int y, int x, int channel, int count)
{
    global const float *in = (global const float *)input_at(self, 0, y, x, 0);
    global float *out = (global float *)output_at(self, y, x, 0);
    int channels = self->op->output.channels;
    bool is_log = parameters(self->op)->is_log;
    float largest = -INFINITY;
    SHARED_FOR(c, channels)
        largest = in[c] > largest ? in[c] : largest;
    largest = team_max(self, largest);
    careful_sum sum = {0, 0};
    SHARED_FOR(c, channels) {
        float power = exp((real)(in[c] - largest));
        add_carefully(&sum, power);
        out[c] = is_log ? in[c] - largest : power;
    }
    real total = team_sum(self, sum.total);
    real log_total = is_log ? log(total) : 0;
    SHARED_FOR(c, channels)
        out[c] = is_log ? out[c] - log_total : out[c] / total;
}
#endif
