/* Convolution whose filters are the second input, as lib/ops/matmul.h defines it. */

/* The weights of some output channels of one group. */
typedef struct right_side {
    int start, channel, count;
    global const uchar
        *pixels[LANES]; /* if it is flipped: each lane's, from the group's inputs on */
} right_side;

static global const uchar *right_pixel(const step_data *self, int index, int channel)
{
    int width = self->op->inputs[1].width;
    return input_at(self, 1, index / width, index % width, channel);
}

static void start_right_side(const step_data *self, int y, int channel, int count,
                             right_side *right)
{
    int outputs = parameters(self->op)->group_outputs;
    right->start = y / parameters(self->op)->run_rows * parameters(self->op)->run_pixels;
    right->channel = channel;
    right->count = count;
    for (int lane = 0; lane < LANES && parameters(self->op)->has_flipped_right; lane++)
        right->pixels[lane] =
            right_pixel(self, right->start + channel % outputs + min(lane, count - 1),
                        channel / outputs * parameters(self->op)->group_inputs);
}

static floats right_floats(const step_data *self, const right_side *right, int place)
{
    if (!parameters(self->op)->has_flipped_right)
        return load_float(right_pixel(self, right->start + place, right->channel), right->count);
    float lanes[LANES];
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = ((global const float *)right->pixels[lane])[place];
    return VECTOR(vload)(0, lanes);
}

static ints right_levels(const step_data *self, const right_side *right, int place)
{
    global const dnn_cl_operand *operand = &self->op->inputs[1];
    if (!parameters(self->op)->has_flipped_right)
        return load_levels(operand, right_pixel(self, right->start + place, right->channel),
                           right->count);
    int lanes[LANES];
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = level_at(operand, right->pixels[lane] + place * operand->element_bytes);
    return VECTOR(vload)(0, lanes);
}

/* For output channels of one group. */
static void multiply(const step_data *self, int y, int x, int channel, int count)
{
    global const dnn_cl_layer *op = self->op;
    global const dnn_cl_operand *image = &op->inputs[0];
    global const dnn_cl_operand *filters = &op->inputs[1];
    int inputs = parameters(op)->group_inputs;
    int first_input = channel / parameters(op)->group_outputs * inputs;
    right_side right;
    start_right_side(self, y, channel, count, &right);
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
            if (image->type == DNN_FLOAT32)
                sum += *(global const float *)value * right_floats(self, &right, tap * inputs + i);
            else
                integer_sum += (long)(level_at(image, value) - image->zero_point) *
                               CONVERT(long)(right_levels(self, &right, tap * inputs + i) -
                                             filters->zero_point);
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
        count = min(end - channel, outputs - channel % outputs);
        multiply(self, y, x, channel, count);
    }
}
