/* Unpooling. Where windows overlap and chose the same cell, the last in row order wins. */

typedef struct dnn_cl_unpool {
    dnn_cl_axis y, x;
} dnn_cl_unpool;

#ifdef __OPENCL_VERSION__
DEFINE_PARAMETERS(dnn_cl_unpool)

static void compute(const step_data *self, int y, int x, int channel, int count)
{
    global const dnn_cl_layer *op = self->op;
    floats results = 0;
    for (int tap_y = parameters(op)->y.size - 1; tap_y >= 0; tap_y--) {
        int row = source_position(parameters(op)->y, true, y, tap_y);
        if (!is_within(row, op->inputs[0].rows))
            continue;
        for (int tap_x = parameters(op)->x.size - 1; tap_x >= 0; tap_x--) {
            int column = source_position(parameters(op)->x, true, x, tap_x);
            if (!is_within(column, op->inputs[0].width))
                continue;
            floats values = load_float(input_at(self, 0, row, column, channel), count);
            ints taps = load_levels(&op->inputs[1], input_at(self, 1, row, column, channel), count);
            results = taps == tap_y * parameters(op)->x.size + tap_x ? values : results;
        }
    }
    store_float(results, output_at(self, y, x, channel), count);
}
#endif
