/* What every kernel starts with: vectors of LANES channels, and access to operands. */
#pragma OPENCL FP_CONTRACT OFF

#define JOIN_TOKENS(first, second) first##second
#define JOIN(first, second) JOIN_TOKENS(first, second)
#define VECTOR(name) JOIN(name, LANES)
#define CONVERT(type) VECTOR(JOIN(convert_, type))
#define TABLE(type, op, table) ((global const type *)((global const uchar *)(op) + (table)))

typedef VECTOR(float) floats;
typedef VECTOR(int) ints;
typedef VECTOR(long) longs;

/* Float results that will be quantized are computed as the host computes them, in double. */
#ifdef PRECISE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define REAL double
#else
#define REAL float
#endif
typedef REAL real;

/* The arguments of every kernel. */
#define STEP_ARGUMENTS                                                                      \
    global const dnn_cl_layer *restrict op, global const uchar *input0,                     \
        global const uchar *input1, global const uchar *input2, global const uchar *input3, \
        global const uchar *input4, global const uchar *input5, global uchar *output,       \
        int first_row, int end_row
#define STEP_DATA                                                    \
    {                                                                \
        op, {input0, input1, input2, input3, input4, input5}, output \
    }

#define DEFINE_PARAMETERS(type)                                         \
    static global const type *parameters(global const dnn_cl_layer *op) \
    {                                                                   \
        return (global const type *)(op + 1);                           \
    }

typedef struct step_data {
    global const dnn_cl_layer *op;
    global const uchar *inputs[DNN_CL_MAX_INPUTS];
    global uchar *output;
    local longs *team; /* a place for each member, if there is a team */
} step_data;

static global const uchar *input_row(const step_data *self, int input, int y)
{
    return self->inputs[input] + TABLE(ulong, self->op, self->op->inputs[input].row_offsets)[y];
}

static global const uchar *input_at(const step_data *self, int input, int y, int x, int channel)
{
    global const dnn_cl_operand *operand = &self->op->inputs[input];
    return input_row(self, input, y) + x * operand->pixel_bytes + channel * operand->element_bytes;
}

/* The same for an input that is repeated along each axis whose size is 1. */
static global const uchar *operand_at(const step_data *self, int input, int y, int x, int channel)
{
    global const dnn_cl_operand *operand = &self->op->inputs[input];
    return input_at(self, input, operand->rows == 1 ? 0 : y, operand->width == 1 ? 0 : x,
                    operand->channels == 1 ? 0 : channel);
}

static global uchar *output_at(const step_data *self, int y, int x, int channel)
{
    global const dnn_cl_operand *operand = &self->op->output;
    return self->output + TABLE(ulong, self->op, operand->row_offsets)[y] +
           x * operand->pixel_bytes + channel * operand->element_bytes;
}

static bool is_within(int position, int size)
{
    return (uint)position < (uint)size;
}

/* The input position under a tap of the window for `output`; it may lie in the padding. */
static int window_position(dnn_cl_axis axis, int output, int tap)
{
    return output * axis.stride + tap * axis.dilation - axis.pad_before;
}

/* The same for a window that may be transposed; negative if there is none. */
static int source_position(dnn_cl_axis axis, bool is_transposed, int output, int tap)
{
    if (!is_transposed)
        return window_position(axis, output, tap);
    int spread = output + axis.pad_before - tap * axis.dilation;
    return spread % axis.stride == 0 ? spread / axis.stride : -1;
}

/* load_TYPE and store_TYPE touch only the first `count` lanes: the rest is another tensor's. */
#if LANES == 4

/* A GPU moves a vector at once only if it is aligned, and keeps no array in registers. */
#define DEFINE_ACCESS(type)                                                    \
    static VECTOR(type) load_##type(global const uchar *from, int count)       \
    {                                                                          \
        global const type *elements = (global const type *)from;               \
        if (count >= LANES && (size_t)from % sizeof(VECTOR(type)) == 0)        \
            return *(global const VECTOR(type) *)from;                         \
        return (VECTOR(type))(elements[0], count > 1 ? elements[1] : (type)0,  \
                              count > 2 ? elements[2] : (type)0,               \
                              count > 3 ? elements[3] : (type)0);              \
    }                                                                          \
                                                                               \
    static void store_##type(VECTOR(type) values, global uchar *to, int count) \
    {                                                                          \
        global type *elements = (global type *)to;                             \
        if (count >= LANES && (size_t)to % sizeof values == 0) {               \
            *(global VECTOR(type) *)to = values;                               \
            return;                                                            \
        }                                                                      \
        elements[0] = values.x;                                                \
        if (count > 1)                                                         \
            elements[1] = values.y;                                            \
        if (count > 2)                                                         \
            elements[2] = values.z;                                            \
        if (count > 3)                                                         \
            elements[3] = values.w;                                            \
    }

#else

#define DEFINE_ACCESS(type)                                                    \
    static VECTOR(type) load_##type(global const uchar *from, int count)       \
    {                                                                          \
        global const type *elements = (global const type *)from;               \
        if (count >= LANES)                                                    \
            return VECTOR(vload)(0, elements);                                 \
        type lanes[LANES];                                                     \
        VECTOR(vstore)((VECTOR(type))0, 0, lanes);                             \
        for (int lane = 0; lane < count; lane++)                               \
            lanes[lane] = elements[lane];                                      \
        return VECTOR(vload)(0, lanes);                                        \
    }                                                                          \
                                                                               \
    static void store_##type(VECTOR(type) values, global uchar *to, int count) \
    {                                                                          \
        global type *elements = (global type *)to;                             \
        if (count >= LANES) {                                                  \
            VECTOR(vstore)(values, 0, elements);                               \
            return;                                                            \
        }                                                                      \
        type lanes[LANES];                                                     \
        VECTOR(vstore)(values, 0, lanes);                                      \
        for (int lane = 0; lane < count; lane++)                               \
            elements[lane] = lanes[lane];                                      \
    }

#endif

DEFINE_ACCESS(float)
DEFINE_ACCESS(uchar)
DEFINE_ACCESS(ushort)

/* Flipping this bit of a stored level gives its distance from the type's lowest level. */
static int sign_bit(int type)
{
    return type == DNN_INT8 ? 0x80 : type == DNN_INT16 ? 0x8000 : 0;
}

static int level_at(global const dnn_cl_operand *operand, global const uchar *from)
{
    int stored = operand->element_bytes == 1 ? *from : *(global const ushort *)from;
    return (stored ^ sign_bit(operand->type)) - sign_bit(operand->type);
}

static int input_level(const step_data *self, int input, int y, int x, int channel)
{
    return level_at(&self->op->inputs[input], input_at(self, input, y, x, channel));
}

static ints load_levels(global const dnn_cl_operand *operand, global const uchar *from, int count)
{
    ints stored = operand->element_bytes == 1 ? CONVERT(int)(load_uchar(from, count))
                                              : CONVERT(int)(load_ushort(from, count));
    return (stored ^ sign_bit(operand->type)) - sign_bit(operand->type);
}

static void store_levels(const step_data *self, ints levels, global uchar *to, int count)
{
    if (self->op->output.element_bytes == 1)
        store_uchar(CONVERT(uchar)(levels), to, count);
    else
        store_ushort(CONVERT(ushort)(levels), to, count);
}

/* The vector of a table per channel that starts at any channel. */
static floats channel_floats(global const dnn_cl_layer *op, dnn_cl_table table, int channel)
{
    return load_float(TABLE(uchar, op, table) + channel * sizeof(float), LANES);
}

static floats activate(global const dnn_cl_layer *op, int channel, floats values)
{
    floats slopes = channel_floats(op, op->slopes, channel);
    values = values < 0 ? values * slopes : values;
    values = values < op->low ? op->low : values;
    return values > op->high ? op->high : values;
}

/* Kahan's sum. */
typedef struct careful_sum {
    real total, lost;
} careful_sum;

static void add_carefully(careful_sum *sum, real value)
{
    real term = value - sum->lost;
    real total = sum->total + term;
    sum->lost = total - sum->total - term;
    sum->total = total;
}
