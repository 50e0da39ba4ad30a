/* Operations that move elements and compute nothing. */

enum { DNN_CL_COPY, DNN_CL_TRANSPOSE, DNN_CL_GATHER, DNN_CL_LOOKUP, DNN_CL_LOOKUP_BY_CHANNEL };

/* One axis of a transpose. */
typedef struct dnn_cl_stride {
    int size, stride;
} dnn_cl_stride;

typedef struct dnn_cl_move {
    int kind;
    dnn_cl_table axes; /* of a transpose; dnn_cl_stride, from the innermost */
    int rank, offset;
    dnn_cl_table rows, columns, channels; /* of a gather; int. A lookup has uchar channels */
    dnn_cl_table fill, levels;            /* output elements: a gather's one, and a lookup's */
} dnn_cl_move;

#ifdef __OPENCL_VERSION__
DEFINE_PARAMETERS(dnn_cl_move)

static void move_element(global uchar *to, global const uchar *from, int bytes)
{
    if (bytes == 1)
        *to = *from;
    else if (bytes == 2)
        *(global ushort *)to = *(global const ushort *)from;
    else
        for (int i = 0; i < bytes / 4; i++)
            ((global uint *)to)[i] = ((global const uint *)from)[i];
}

static global const uchar *transposed(const step_data *self, int y, int x, int channel)
{
    global const dnn_cl_layer *op = self->op;
    global const dnn_cl_stride *axes = TABLE(dnn_cl_stride, op, parameters(op)->axes);
    uint index = (y * op->output.width + x) * op->output.channels + channel;
    uint element = parameters(op)->offset;
    for (int axis = 0; axis < parameters(op)->rank; axis++) {
        element += index % axes[axis].size * axes[axis].stride;
        index /= axes[axis].size;
    }
    uint channels = op->inputs[0].channels;
    uint width = op->inputs[0].width;
    uint pixel = element / channels;
    return input_at(self, 0, pixel / width, pixel % width, element % channels);
}

static global const uchar *gathered(const step_data *self, int y, int x, int channel)
{
    global const dnn_cl_layer *op = self->op;
    int row = TABLE(int, op, parameters(op)->rows)[y];
    int column = TABLE(int, op, parameters(op)->columns)[x];
    int source = TABLE(int, op, parameters(op)->channels)[channel];
    if (row < 0 || column < 0 || source < 0)
        return TABLE(uchar, op, parameters(op)->fill);
    return input_at(self, 0, row, column, source);
}

static global const uchar *looked_up(const step_data *self, int y, int x, int channel)
{
    global const dnn_cl_layer *op = self->op;
    int place =
        level_at(&op->inputs[0], input_at(self, 0, y, x, channel)) + sign_bit(op->inputs[0].type);
    if (parameters(op)->kind == DNN_CL_LOOKUP_BY_CHANNEL)
        place += TABLE(uchar, op, parameters(op)->channels)[channel] << 8;
    return TABLE(uchar, op, parameters(op)->levels) + place * op->output.element_bytes;
}

static global const uchar *source_of(const step_data *self, int y, int x, int channel)
{
    switch (parameters(self->op)->kind) {
    case DNN_CL_TRANSPOSE:
        return transposed(self, y, x, channel);
    case DNN_CL_GATHER:
        return gathered(self, y, x, channel);
    case DNN_CL_LOOKUP:
    case DNN_CL_LOOKUP_BY_CHANNEL:
        return looked_up(self, y, x, channel);
    default:
        return input_at(self, 0, y, x, channel);
    }
}

static void compute(const step_data *self, int y, int x, int channel, int count)
{
    int bytes = self->op->output.element_bytes;
    global uchar *to = output_at(self, y, x, channel);
    for (int lane = 0; lane < count; lane++)
        move_element(to + lane * bytes, source_of(self, y, x, channel + lane), bytes);
}
#endif
