/* The operations of a Program. Each family of them has its own header in lib/ops. */
#ifndef DNN_PROGRAM_OP_H
#define DNN_PROGRAM_OP_H

#include <math.h>

#include "program/fixed.h"
#include "program/tensor.h"
#include "tensor/function.h"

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

static inline bool dnn_activation_changes_values(const dnn_activation *activation)
{
    return activation->slopes || activation->slope != 1 || activation->low > -INFINITY ||
           activation->high < INFINITY;
}

static inline float dnn_activate(const dnn_activation *activation, int channel, float value)
{
    value = value < 0 ? value * dnn_slope_of(activation, channel) : value;
    value = value < activation->low ? activation->low : value;
    return value > activation->high ? activation->high : value;
}

/* What an operation does to each result before it stores it. */
typedef struct dnn_epilogue {
    dnn_activation activation; /* for floats */
    dnn_unary function;        /* follows it, in float convolutions: see lower/passes/fuse.c */
    dnn_requant requant;       /* for levels, if it has scalers; holds their activation */
} dnn_epilogue;

/* The kernel that the target's backend runs an operation with. */
typedef struct dnn_kernel_choice {
    const char *name;
    size_t scratch_bytes; /* the working memory of one thread */
    int band_multiple;    /* every step begins at a multiple of this many rows */
    int strip_multiple;   /* if not 0, strips begin and end at multiples of this many columns */
} dnn_kernel_choice;

typedef struct dnn_family dnn_family;
struct dnn_call;

/* Every output has the rows of the first, and a step computes the same rows of all. */
typedef struct dnn_op {
    const dnn_family *family;
    const char *name; /* of the layer it came from */
    int input_count, output_count;
    dnn_tensor **inputs; /* NULL where an optional one is absent */
    dnn_tensor **outputs;
    dnn_quant_params *formats; /* of quantized inputs */
    void *parameters;          /* of the type that the family's header declares */
    dnn_epilogue epilogue;
    bool sums_freely; /* its floats may be added in any order, so it is never exact */
    bool is_exact;    /* float results must be the reference kernel's, to the last bit */
    dnn_kernel_choice kernel;

    /* If it is one strip of an operation: that operation, which is no longer in the program, the
     * strip's number, and the first of the whole's columns that it covers. */
    const struct dnn_op *whole;
    int strip, first_column;
} dnn_op;

/* The facts about one kind of operation. The functions and flags are optional. */
struct dnn_family {
    const char *name;
    int input_count, output_count;
    size_t parameter_bytes;
    const struct dnn_kernel *reference;
    dnn_rows (*rows_read)(const dnn_op *op, int input, dnn_rows output); /* all, by default */
    /* For strips. It is not asked about pointwise and packed inputs, and no columns mean that there
     * can be no such strip. Without it, all inputs must be pointwise. */
    dnn_columns (*columns_read)(const dnn_op *op, int input, dnn_columns output);
    int (*column_multiple)(const dnn_op *op); /* at which its strips begin and end */
    /* Changes the parameters of `part`, which are a copy of `part->whole`'s, so that it makes those
     * columns from just the ones that they read. Without it, strips share the whole's. */
    bool (*narrow)(dnn_op *part, dnn_columns output, dnn_heap *heap, dnn_error *error);
    uint64_t (*macs)(const dnn_op *op);
    size_t (*table_bytes)(const dnn_op *op); /* of the biases and tables among its parameters */
    /* Kernels cannot fail, so backends call this before a step. It refuses the values for which the
     * step has no right result. */
    bool (*check)(const dnn_op *op, const struct dnn_call *call, dnn_error *error);
    /* Bit i: each output element needs only the same element of input i. */
    unsigned pointwise_inputs;
    /* Bit i: input i is a constant that kernels pack in blocks, and never read by rows. */
    unsigned packed_inputs;
    /* Steps cover the rows of the input, in order and on one thread. The first sets the one row of
     * the output, and the others add to it. */
    bool accumulates;
    /* A row of its one output is computed from the row before, so steps run on one thread. */
    bool recurs;
};

/* With empty lists, zeroed parameters and no epilogue. */
dnn_op *dnn_op_create(dnn_heap *heap, const dnn_family *family, const char *name, dnn_error *error);

/* With lists of its own. The two share their parameters. */
dnn_op *dnn_op_copy(dnn_heap *heap, const dnn_op *op, dnn_error *error);

/* Its first output or, for a store, its input. */
static inline dnn_tensor *dnn_op_result(const dnn_op *op)
{
    return op->output_count > 0 ? op->outputs[0] : op->inputs[0];
}

static inline const dnn_op *dnn_whole_op(const dnn_op *op)
{
    return op->whole ? op->whole : op;
}

static inline bool dnn_op_is_float(const dnn_op *op)
{
    return op->outputs[0]->type == DNN_FLOAT32;
}

static inline bool dnn_op_is_quantized(const dnn_op *op)
{
    return dnn_type_is_quantized(op->outputs[0]->type);
}

static inline bool dnn_op_packs(const dnn_op *op, int input)
{
    return op->family->packed_inputs >> input & 1;
}

/* The rows that an operation's steps cover: its outputs', or else its input's if it stores or
 * accumulates. */
int dnn_op_rows(const dnn_op *op);

/* The same for the columns that its strips cover. */
int dnn_op_width(const dnn_op *op);

/* Whether its family says which columns it reads. */
bool dnn_op_has_columns(const dnn_op *op);
dnn_columns dnn_op_columns_read(const dnn_op *op, int input, dnn_columns output);

dnn_rows dnn_op_rows_written(const dnn_op *op, dnn_rows step);
dnn_rows dnn_op_rows_read(const dnn_op *op, int input, dnn_rows output);

/* The rows of its own output that a step reads, from an earlier one. */
dnn_rows dnn_op_rows_reread(const dnn_op *op, dnn_rows step);

uint64_t dnn_op_macs(const dnn_op *op);
size_t dnn_op_table_bytes(const dnn_op *op);

/* What each of its steps needs: its tables and its packed inputs. */
size_t dnn_op_weight_bytes(const dnn_op *op);

/* Whether each element of its one output may be stored where the same element of that input was. */
bool dnn_op_may_overwrite(const dnn_op *op, int input);

/* The family's check, if it has one, with the layer's name before the message. */
bool dnn_op_check(const dnn_op *op, const struct dnn_call *call, dnn_error *error);

/* For families' tables. An input of one row, or of one column, is read by all. */
dnn_rows dnn_same_rows(const dnn_op *op, int input, dnn_rows output);
dnn_columns dnn_same_columns(const dnn_op *op, int input, dnn_columns output);

#endif
