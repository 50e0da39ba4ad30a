/* Functions of one float, and powers. */

typedef struct dnn_cl_function {
    int kind;
    float alpha, beta;
} dnn_cl_function;

#ifdef __OPENCL_VERSION__
DEFINE_PARAMETERS(dnn_cl_function)

static void compute(const step_data *self, int y, int x, int channel, int count)
{
    global const dnn_cl_layer *op = self->op;
    float lanes[LANES] = {0};
    for (int lane = 0; lane < count; lane++) {
        real value = *(global const float *)operand_at(self, 0, y, x, channel + lane);
        if (op->inputs[1].rows > 0)
            lanes[lane] = pow(
                value, (real) * (global const float *)operand_at(self, 1, y, x, channel + lane));
        else
            lanes[lane] =
                apply(parameters(op)->kind, parameters(op)->alpha, parameters(op)->beta, value);
    }
    store_float(activate(op, channel, VECTOR(vload)(0, lanes)), output_at(self, y, x, channel),
                count);
}
#endif
