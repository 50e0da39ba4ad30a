/* Pooling. Floats hold every level exactly, so they serve for the maxima of all types. */

typedef struct dnn_cl_pool {
    dnn_cl_axis y, x;
    int kind, counts_padding;
} dnn_cl_pool;

#ifdef __OPENCL_VERSION__
DEFINE_PARAMETERS(dnn_cl_pool)

/* How many of the window's positions are from `low` to before `high`. */
static int taps_within(dnn_cl_axis axis, int output, int low, int high)
{
    long start = window_position(axis, output, 0);
    uint before = max(low - start, 0L);
    uint until = max(high - start, 0L);
    uint size = axis.size;
    return min((until + axis.dilation - 1) / axis.dilation, size) -
           min((before + axis.dilation - 1) / axis.dilation, size);
}

static long axis_divisor(global const dnn_cl_layer *op, dnn_cl_axis axis, int output, int size)
{
    if (parameters(op)->kind != DNN_POOL_MEAN)
        return 1;
    if (parameters(op)->counts_padding)
        return taps_within(axis, output, -axis.pad_before, size + axis.pad_after);
    return max(taps_within(axis, output, 0, size), 1);
}

/* A team is laid over the window in rows of this many members. */
static int members_across(global const dnn_cl_layer *op)
{
    return min(MEMBERS, 1 << (31 - clz(parameters(op)->x.size)));
}

typedef struct summary {
    floats max, sum;
    ints argmax;
    longs integer_sum;
} summary;

static void add_row(const step_data *self, summary *window, int row, int tap_y, int x, int channel,
                    int count)
{
    global const dnn_cl_layer *op = self->op;
    global const dnn_cl_operand *input = &op->inputs[0];
    floats row_sum = 0; /* a long sum loses less in two stages */
    int across = members_across(op);
    for (int tap_x = MEMBER % across; tap_x < parameters(op)->x.size; tap_x += across) {
        int column = window_position(parameters(op)->x, x, tap_x);
        if (!is_within(column, input->width))
            continue;
        global const uchar *from = input_at(self, 0, row, column, channel);
        floats values;
        if (input->type == DNN_FLOAT32) {
            values = load_float(from, count);
            row_sum += values;
        } else {
            ints levels = load_levels(input, from, count);
            window->integer_sum += CONVERT(long)(levels - input->zero_point);
            values = CONVERT(float)(levels);
        }
        ints is_first_or_larger = (values > window->max) | (window->argmax < 0);
        window->argmax =
            is_first_or_larger ? tap_y * parameters(op)->x.size + tap_x : window->argmax;
        window->max = values > window->max ? values : window->max;
    }
    window->sum += row_sum;
}

static void compute(const step_data *self, int y, int x, int channel, int count)
{
    global const dnn_cl_layer *op = self->op;
    global const dnn_cl_operand *input = &op->inputs[0];
    summary window;
    window.max = input->type == DNN_FLOAT32 ? -INFINITY : -sign_bit(input->type);
    window.sum = 0;
    window.argmax = -1;
    window.integer_sum = 0;
    int across = members_across(op);
    for (int tap_y = MEMBER / across; tap_y < parameters(op)->y.size; tap_y += MEMBERS / across) {
        int row = window_position(parameters(op)->y, y, tap_y);
        if (is_within(row, input->rows))
            add_row(self, &window, row, tap_y, x, channel, count);
    }
    window.max = team_maxima(self, window.max);
    window.sum = team_sums(self, window.sum);
    window.integer_sum = team_integer_sums(self, window.integer_sum);
    if (MEMBER > 0)
        return;

    global uchar *to = output_at(self, y, x, channel);
    long divisor = axis_divisor(op, parameters(op)->y, y, input->rows) *
                   axis_divisor(op, parameters(op)->x, x, input->width);
    if (op->output.type == DNN_FLOAT32) {
        store_float(parameters(op)->kind == DNN_POOL_MAX ? window.max : window.sum / (float)divisor,
                    to, count);
        return;
    }
    ints levels = window.argmax;
    if (parameters(op)->kind == DNN_POOL_MAX)
        levels = CONVERT(int)(window.max);
    else if (parameters(op)->kind != DNN_POOL_ARGMAX)
        levels = requantize_mean(op, channel, window.integer_sum, divisor);
    store_levels(self, levels, to, count);
}
#endif
