/* Layer normalization across channels. One work item takes the whole pixel. */

static void compute(const step_data *self, int y, int x, int channel, int count)
{
    global const dnn_cl_layer *op = self->op;
    global const float *in = (global const float *)input_at(self, 0, y, x, 0);
    global float *out = (global float *)output_at(self, y, x, 0);
    int channels = op->output.channels;
    /* Taken from one of the values, the mean is not lost beside a large offset. */
    real origin = in[0];
    careful_sum sum = {0, 0};
    for (int c = 0; c < channels; c++)
        add_carefully(&sum, in[c] - origin);
    real mean = sum.total / channels;
    careful_sum squares = {0, 0};
    for (int c = 0; c < channels; c++)
        add_carefully(&squares, (in[c] - origin - mean) * (in[c] - origin - mean));
    real factor = 1 / sqrt(squares.total / channels + op->bias);
    for (int c = 0; c < channels; c++)
        out[c] = (in[c] - origin - mean) * factor * TABLE(float, op, op->scales)[c] +
                 TABLE(float, op, op->shifts)[c];
}
