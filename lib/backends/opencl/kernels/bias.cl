/* The parameters and the bias of convolutions and matrix products. */

typedef struct dnn_cl_conv {
    dnn_cl_axis y, x;
    int is_transposed;
    int joins_rows; /* the taps of a window row are adjacent in memory */
    int group_inputs, group_outputs;
    int group_tiles;   /* tiles of channels in a group; a whole number of panels */
    int panel_tiles;   /* a power of two, except in a depthwise convolution */
    int near_tiles;    /* these share their inputs, and on a CPU their weights stay in the cache */
    dnn_cl_table bias; /* float or long */
    dnn_cl_table padding; /* as many input elements that mean zero as a window row has */
    dnn_cl_table weights; /* panel, tap, input channel, output channel of the panel */
} dnn_cl_conv;

#ifdef __OPENCL_VERSION__
DEFINE_PARAMETERS(dnn_cl_conv)

static floats float_bias(global const dnn_cl_layer *op, int channel)
{
    return VECTOR(vload)(0, TABLE(float, op, parameters(op)->bias) + channel);
}

static longs integer_bias(global const dnn_cl_layer *op, int channel)
{
    return VECTOR(vload)(0, TABLE(long, op, parameters(op)->bias) + channel);
}
#endif
