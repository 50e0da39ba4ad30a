/* Depthwise convolution. A work item takes one vector of channels of TILE_PIXELS pixels in a row.
 * The weights are one panel with all the channels. */

static void compute(const step_data *self, int y, int tile, int channel, int count)
{
    global const dnn_cl_layer *op = self->op;
    global const dnn_cl_operand *input = &op->inputs[0];
    int panel_channels = parameters(op)->panel_channels;
    int first_x = tile * TILE_PIXELS;
    sums totals[TILE_PIXELS];
    UNROLLED_FOR(pixel, TILE_PIXELS)
        totals[pixel] = 0;
    for (int tap_y = 0; tap_y < parameters(op)->y.size; tap_y++) {
        int row = window_position(parameters(op)->y, y, tap_y);
        if (!is_within(row, input->rows))
            continue;
        global const uchar *pixels = input_at(self, 0, row, 0, channel);
        global const WEIGHT *weights = TABLE(WEIGHT, op, parameters(op)->weights) +
                                       tap_y * parameters(op)->x.size * panel_channels + channel;
        for (int tap_x = 0; tap_x < parameters(op)->x.size; tap_x++, weights += panel_channels) {
            sums factors = load_weights(weights);
            int x = window_position(parameters(op)->x, first_x, tap_x);
            UNROLLED_FOR(pixel, TILE_PIXELS) {
                if (is_within(x, input->width))
                    totals[pixel] +=
                        factors * input_values(op, pixels + x * input->pixel_bytes, count);
                x += parameters(op)->x.stride;
            }
        }
    }
    /* A loop over a copy, since an unrolled one takes far longer to compile. */
    sums results[TILE_PIXELS];
    UNROLLED_FOR(pixel, TILE_PIXELS)
        results[pixel] = totals[pixel];
    for (int pixel = 0; pixel < min(TILE_PIXELS, op->output.width - first_x); pixel++)
        finish(self, y, first_x + pixel, channel, count, results[pixel]);
}
