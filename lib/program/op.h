/* The operations of a Program and the tensors they work on. */
#ifndef DNN_PROGRAM_OP_H
#define DNN_PROGRAM_OP_H

#include <math.h>

#include "program/fixed.h"
#include "tensor/data.h"
#include "tensor/function.h"
#include "tensor/window.h"

/* Rows of `width` pixels of `channels` elements. A root has storage; any other tensor is a view
 * of some rows and channels of its parent, or of its rows cut into pixels another way. */
typedef struct dnn_tensor dnn_tensor;
struct dnn_tensor {
    const char *name;
    int index;
    dnn_type type;
    int rows, width, channels;
    const dnn_data *constant; /* a root outside the arena */

    dnn_tensor *parent;
    int parent_row, parent_channel;
    bool is_regrouped;
    bool must_stay_root; /* a regrouped view needs its pixels without gaps */

    /* Set when the program is finished. */
    const dnn_tensor *root;
    int root_row;
    int row_offset, pixel_stride; /* in elements, within a row of the root */
    int first_slot;               /* of its first row, among all the rows in the arena */
};

static inline size_t dnn_row_bytes(const dnn_tensor *tensor)
{
    return (size_t)tensor->width * (size_t)tensor->channels * dnn_type_size(tensor->type);
}

/* Negative values are multiplied by a slope, then all are clamped. */
typedef struct dnn_activation {
    float slope;
    const float *slopes; /* per channel; if present, in place of `slope` */
    float low, high;
} dnn_activation;

#define DNN_NO_ACTIVATION ((dnn_activation){1, NULL, -INFINITY, INFINITY})

static inline float dnn_slope_of(const dnn_activation *activation, int channel)
{
    return activation->slopes ? activation->slopes[channel] : activation->slope;
}

static inline float dnn_activate(const dnn_activation *activation, int channel, float value)
{
    value = value < 0 ? value * dnn_slope_of(activation, channel) : value;
    value = value < activation->low ? activation->low : value;
    return value > activation->high ? activation->high : value;
}

/* Dense layers are convolutions too. A float one's second input, if any, is added to it. */
typedef struct dnn_conv {
    dnn_window window;
    int groups;
    bool is_transposed;
    const dnn_data *filters; /* output channel, input channel of its group, row, column */
    const float *bias;       /* per output channel, as are the next two */
    const int64_t *integer_bias;
    const int32_t *filter_zero_points;
    int sum_bits;      /* no integer sum, with its bias and its sign, needs more */
    int winograd_size; /* see ops/winograd.h; 0 for the direct method */
} dnn_conv;

typedef enum dnn_pool_kind {
    DNN_POOL_MAX,
    DNN_POOL_MEAN,
    DNN_POOL_SUM,
    DNN_POOL_ARGMAX, /* uint8 or uint16: the first tap, in row order, that holds the maximum */
} dnn_pool_kind;

typedef struct dnn_pooling {
    dnn_window window;
    dnn_pool_kind kind;
    bool counts_padding;
} dnn_pooling;

/* An input whose rows, width or channels number 1 is repeated along that axis. */
typedef struct dnn_arithmetic {
    dnn_binary function;
    int32_t weights[2]; /* an integer sum multiplies each input by its weight first */
    /* If `term_shift` is not 0, a sum is TFLite's: it rounds each input on its own, as below.
     * Its weights are then 1, or -1 for what is subtracted, and all its terms fit 32 bits. */
    int term_shift;
    dnn_factor term_factors[2];
} dnn_arithmetic;

/* What an input's level, less its zero point, adds to an integer sum. */
static inline int64_t dnn_arithmetic_term(const dnn_arithmetic *sum, int input, int64_t centred)
{
    if (sum->term_shift != 0)
        centred =
            dnn_scale(centred * (1 << sum->term_shift), sum->term_factors[input], DNN_ROUND_TWICE);
    return centred * sum->weights[input];
}

/* TFLite's softmax in integers; ops/integer_softmax.c defines it. A level's distance is how far
 * it lies below the largest of its pixel. */
enum { DNN_SOFTMAX_POWERS = 256, DNN_CURVE_POINTS = 513 };
typedef struct dnn_integer_softmax {
    const int32_t *powers; /* 8-bit inputs: the exponential of each distance, in units of 2^-31 */
    /* 16-bit inputs: from a negated distance to the first curve's argument, and two curves. */
    dnn_factor factor;
    const int16_t *exponential, *reciprocal;
} dnn_integer_softmax;

/* For each output row, column and channel, the input's, or -1 for the fill. */
typedef struct dnn_remap {
    const int *rows, *columns, *channels;
    float fill; /* a level, for integers */
} dnn_remap;

/* An output position lies between two input positions. Integers round `share` to these bits. */
enum { DNN_SHARE_BITS = 16 };
typedef struct dnn_blend {
    int low, high;
    float share; /* of `high` */
} dnn_blend;

typedef struct dnn_interpolation {
    const dnn_blend *rows, *columns;
} dnn_interpolation;

typedef struct dnn_lrn {
    int size;
    float alpha, beta, bias;
} dnn_lrn;

/* Floats only. A pixel gets a mean of 0 and a variance of 1, then each channel a scale and shift.
 */
typedef struct dnn_layer_norm {
    float epsilon; /* added to the variance */
    const float *scales, *shifts;
} dnn_layer_norm;

/* An input or output as the outside sees it. Without a format, a type other than its tensor's is
 * converted as by ONNX's Cast. */
typedef struct dnn_port {
    const char *name;
    int index; /* among the inputs, or among the outputs */
    dnn_type type;
    dnn_shape shape;
    bool is_planar;           /* NCHW outside; otherwise in the tensor's own order */
    dnn_quant_params format;  /* if it has a scale: floats outside, these integers inside */
    dnn_quant_params meaning; /* of the integers inside, converted or not; no scale if unknown */
    bool has_moved_channels;  /* NHWC outside, though the model has it as NCHW */
} dnn_port;

enum { DNN_MAX_OP_INPUTS = 2 };

typedef struct dnn_op {
    const struct dnn_family *family;
    const char *name; /* of the layer it came from */
    dnn_tensor *inputs[DNN_MAX_OP_INPUTS];
    dnn_tensor *output;                          /* NULL for a store */
    dnn_activation activation;                   /* for float results */
    dnn_requant requant;                         /* for integer results; holds their activation */
    dnn_quant_params formats[DNN_MAX_OP_INPUTS]; /* of integer inputs */
    union {
        dnn_conv conv;       /* also for correlating, without the filters */
        dnn_pooling pooling; /* also for unpooling and accumulating */
        int64_t mean_count;  /* what a mean divides its sums by */
        dnn_unary unary;
        dnn_arithmetic arithmetic;
        dnn_quant_params quantized_format; /* of the result of quantizing */
        const void *table;                 /* results, from the input type's lowest level up */
        dnn_layout gather;                 /* the input's elements, in the output's sequence */
        dnn_remap remap;
        dnn_interpolation interpolation;
        dnn_lrn lrn;
        dnn_layer_norm layer_norm;
        bool is_log_softmax;
        dnn_integer_softmax integer_softmax;
        dnn_port port;
    };
} dnn_op;

/* Rows `begin` to `end` - 1. */
typedef struct dnn_rows {
    int begin, end;
} dnn_rows;

/* The facts about one kind of operation. All but the name are optional. */
typedef struct dnn_family {
    const char *name;
    const struct dnn_kernel *reference;
    dnn_rows (*rows_read)(const dnn_op *op, int input, dnn_rows output); /* all, by default */
    size_t (*scratch_bytes)(const dnn_op *op); /* for one thread, with any of its kernels */
    uint64_t (*macs)(const dnn_op *op);
    size_t (*weight_bytes)(const dnn_op *op);
    /* Bit i: each output element needs only the same element of input i. */
    unsigned pointwise_inputs;
    /* Steps cover the rows of the input, in order and on one thread. The first sets the one row of
     * the output, and the others add to it. */
    bool accumulates;
} dnn_family;

extern const dnn_family dnn_conv_family, dnn_pool_family, dnn_unpool_family, dnn_unary_family,
    dnn_arithmetic_family, dnn_convert_family, dnn_lookup_family, dnn_copy_family,
    dnn_gather_family, dnn_remap_family, dnn_interpolate_family, dnn_lrn_family, dnn_softmax_family,
    dnn_integer_softmax_family, dnn_layer_norm_family, dnn_correlate_family, dnn_accumulate_family,
    dnn_mean_family, dnn_load_family, dnn_store_family;

/* The rows that an operation's steps cover: its output's, or else its input's if it stores or
 * accumulates. */
int dnn_op_rows(const dnn_op *op);

dnn_rows dnn_op_rows_written(const dnn_op *op, dnn_rows step);
dnn_rows dnn_op_rows_read(const dnn_op *op, int input, dnn_rows output);
size_t dnn_op_scratch_bytes(const dnn_op *op);
uint64_t dnn_op_macs(const dnn_op *op);
size_t dnn_op_weight_bytes(const dnn_op *op);

/* Whether each output element may be stored where the same element of that input was. */
bool dnn_op_may_overwrite(const dnn_op *op, int input);

/* For families' tables. An input of one row is read by every output row. */
dnn_rows dnn_same_rows(const dnn_op *op, int input, dnn_rows output);

/* The input rows under the windows of some output rows, and the reverse for transposed ones. */
dnn_rows dnn_window_rows(const dnn_window_axis *axis, dnn_rows output, int input_rows);
dnn_rows dnn_transposed_window_rows(const dnn_window_axis *axis, dnn_rows output, int input_rows);

/* The input position that `tap` brings to `output`; -1 if there is none. */
static inline int dnn_tap_source(const dnn_window_axis *axis, bool is_transposed, int output,
                                 int tap, int input_size)
{
    int position = dnn_window_position(axis, output, tap);
    if (is_transposed) {
        int spread = output + axis->pad_before - tap * axis->dilation;
        position = spread % axis->stride == 0 ? spread / axis->stride : -1;
    }
    return position >= 0 && position < input_size ? position : -1;
}

#endif
