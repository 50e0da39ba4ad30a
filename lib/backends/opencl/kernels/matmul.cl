/* Convolution whose filters are the second input, as lib/ops/matmul.h defines it. */

/* For output channels of one group. */
static void multiply(const step_data *self, int y, int x, int channel, int count)
{
    global const dnn_cl_layer *op = self->op;
    global const dnn_cl_operand *image = &op->inputs[0];
    global const dnn_cl_operand *filters = &op->inputs[1];
    int inputs = parameters(op)->group_inputs;
    int first_input = channel / parameters(op)->group_outputs * inputs;
    floats sum = 0;
    longs integer_sum = 0;
    for (int tap = 0; tap < parameters(op)->y.size * parameters(op)->x.size; tap++) {
        int tap_y = tap / parameters(op)->x.size;
        int tap_x = tap % parameters(op)->x.size;
        int row = source_position(parameters(op)->y, parameters(op)->is_transposed, y, tap_y);
        int column = source_position(parameters(op)->x, parameters(op)->is_transposed, x, tap_x);
        if (!is_within(row, image->rows) || !is_within(column, image->width))
            continue;
        for (int i = 0; i < inputs; i++) {
            global const uchar *value = input_at(self, 0, row, column, first_input + i);
            bool is_flipped = parameters(op)->has_flipped_right;
            int pixel = is_flipped ? channel % parameters(op)->group_outputs : tap * inputs + i;
            global const uchar *weights =
                input_at(self, 1, pixel / filters->width, pixel % filters->width,
                         is_flipped ? first_input + i : channel);
            if (image->type == DNN_FLOAT32)
                sum += *(global const float *)value * load_float(weights, count);
            else
                integer_sum +=
                    (long)(level_at(image, value) - image->zero_point) *
                    CONVERT(long)(load_levels(filters, weights, count) - filters->zero_point);
        }
    }
    if (image->type == DNN_FLOAT32)
        store_float(activate(op, channel, sum + float_bias(op, channel)),
                    output_at(self, y, x, channel), count);
    else
        store_levels(self, requantize(op, channel, integer_sum + integer_bias(op, channel)),
                     output_at(self, y, x, channel), count);
}

static void compute(const step_data *self, int y, int x, int channel, int count)
{
    int outputs = parameters(self->op)->group_outputs;
    for (int end = channel + count; channel < end; channel += count) {
        count = parameters(self->op)->has_flipped_right
                    ? 1
                    : min(end - channel, outputs - channel % outputs);
        multiply(self, y, x, channel, count);
    }
}
