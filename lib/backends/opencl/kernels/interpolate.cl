/* Bilinear resizing. */

/* One output row or column of an interpolation. */
typedef struct dnn_cl_blend {
    int low, high;
    float share;
    int integer_share;
} dnn_cl_blend;

typedef struct dnn_cl_interpolation {
    dnn_cl_table rows, columns; /* of dnn_cl_blend */
    int uses_floats;            /* for uint8, with the roundings of lib/ops/float_blend.c */
} dnn_cl_interpolation;

#ifdef __OPENCL_VERSION__
DEFINE_PARAMETERS(dnn_cl_interpolation)

static void compute(const step_data *self, int y, int x, int channel, int count)
{
    global const dnn_cl_layer *op = self->op;
    global const dnn_cl_operand *input = &op->inputs[0];
    dnn_cl_blend row = TABLE(dnn_cl_blend, op, parameters(op)->rows)[y];
    dnn_cl_blend column = TABLE(dnn_cl_blend, op, parameters(op)->columns)[x];
    bool is_float = input->type == DNN_FLOAT32;
    floats sum = 0;
    longs integer_sum = 0;
#pragma unroll 1
    for (int corner = 0; corner < 4; corner++) {
        bool is_below = corner % 2;
        bool is_right = corner / 2;
        global const uchar *from = input_at(self, 0, is_below ? row.high : row.low,
                                            is_right ? column.high : column.low, channel);
        ints levels = is_float ? 0 : load_levels(input, from, count);
        if (is_float || parameters(op)->uses_floats) {
            floats values = is_float ? load_float(from, count) : CONVERT(float)(levels);
            sum += values * (is_below ? row.share : 1 - row.share) *
                   (is_right ? column.share : 1 - column.share);
        } else {
            const long whole = 1 << DNN_SHARE_BITS;
            long weight = (is_below ? row.integer_share : whole - row.integer_share) *
                          (is_right ? column.integer_share : whole - column.integer_share);
            integer_sum += weight * CONVERT(long)(levels - input->zero_point);
        }
    }
    global uchar *to = output_at(self, y, x, channel);
    if (is_float)
        store_float(sum, to, count);
    else if (parameters(op)->uses_floats)
        store_levels(self, clamp(CONVERT(int)(sum + 0.5F), (ints)0, (ints)UCHAR_MAX), to, count);
    else
        store_levels(self, requantize(op, channel, integer_sum), to, count);
}
#endif
