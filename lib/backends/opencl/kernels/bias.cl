/* The parameters and the bias of convolutions and matrix products. */

typedef struct dnn_cl_conv {
    dnn_cl_axis y, x;
    int is_transposed, has_flipped_right;
    int run_rows, run_pixels; /* each run of so many rows has so many pixels of the right side */
    int joins_rows;           /* the taps of a window row are adjacent in memory */
    int group_inputs, group_outputs;
    int tap_inputs;                   /* group_inputs, filled up to whole quads for blocks.cl */
    int group_panels, panel_channels; /* a depthwise convolution has one group and one panel */
    int near_tiles;       /* these share their inputs, and their weights stay in the cache */
    float alpha, beta;    /* of the function in the epilogue */
    dnn_cl_table bias;    /* float or long */
    dnn_cl_table padding; /* as many input elements that mean zero as a window row has */
    /* By panel, tap, input channel, and output channel of the panel. For dot products, the four
     * input channels of a quad are innermost. */
    dnn_cl_table weights;
} dnn_cl_conv;

#ifdef __OPENCL_VERSION__
DEFINE_PARAMETERS(dnn_cl_conv)

static floats float_bias(global const dnn_cl_layer *op, int channel)
{
    return channel_floats(op, parameters(op)->bias, channel);
}

static longs integer_bias(global const dnn_cl_layer *op, int channel)
{
    return VECTOR(vload)(0, TABLE(long, op, parameters(op)->bias) + channel);
}
#endif
