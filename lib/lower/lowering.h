/* The state of lowering and the tools that its rules share. Functions that return false or NULL
 * have set the error. */
#ifndef DNN_LOWER_LOWERING_H
#define DNN_LOWER_LOWERING_H

#include "graph/operator.h"
#include "program/program.h"

/* Where a value of the graph is. Reshapes, transposes, slices and dequantizing only edit this;
 * elements move when an operation needs them in another arrangement. */
typedef struct dnn_operand {
    dnn_tensor *tensor;
    dnn_layout layout; /* lists the value's elements in sequence; its shape may be another */
    dnn_quant_params
        format; /* if it has a scale, the value is the real meaning of these integers */
    dnn_tensor *dequantized; /* `tensor` in floats, once something has needed that */
    dnn_tensor *taps;        /* in place of all the above, for a MaxPool's indices */
} dnn_operand;

typedef struct dnn_lowering {
    const dnn_graph *graph;
    dnn_program *program;
    dnn_lower_options options;
    dnn_rounding rounding;
    bool is_tflite; /* its integers follow lower/tflite.h */
    dnn_error *error;
    dnn_heap work;
    dnn_operand *operands; /* by value index */
    bool *is_fused;        /* by node index */
    const char *layer;     /* the name that new operations get */
} dnn_lowering;

/* How a value's axes map to a tensor. Of the axes in `order`, those before `first_width_axis`
 * make up the rows, and those from `first_channel_axis` on the channels. */
typedef struct dnn_arrangement {
    dnn_order order;
    int first_width_axis, first_channel_axis;
} dnn_arrangement;

/* Axis 1 as the channels; the last axis as the width; the samples' rows one after another. */
dnn_arrangement dnn_arrange_image(int rank);

/* The last axis in `order` as the channels. Only 4-D values get more than one row. */
dnn_arrangement dnn_arrange(int rank, dnn_order order);

/* For operations that take any: the one that spares a copy, if there is one. */
dnn_arrangement dnn_arrange_freely(const dnn_lowering *self, const dnn_value *value);

dnn_operand *dnn_operand_of(const dnn_lowering *self, const dnn_value *value);

/* Whether the value is the real meaning of 8- or 16-bit integers in the arena. */
bool dnn_is_quantized(const dnn_lowering *self, const dnn_value *value);

/* Whether it is float16 held as float32, or a wide integer held as a narrow one. */
bool dnn_is_held_otherwise(const dnn_lowering *self, const dnn_value *value);

/* If `value` is the real meaning of integers, in the arena or constant, gives their format and the
 * value to fetch for them. Otherwise `*levels` is NULL. */
bool dnn_find_levels(dnn_lowering *self, const dnn_value *value, const dnn_value **levels,
                     dnn_quant_params *format);

void *dnn_lower_alloc(dnn_lowering *self, size_t count, size_t size);

/* A new root for an array of `shape`. */
dnn_tensor *dnn_new_tensor(dnn_lowering *self, const char *name, dnn_type type,
                           const dnn_shape *shape, dnn_arrangement arrangement);

dnn_tensor *dnn_channel_view(dnn_lowering *self, dnn_tensor *parent, int first, int count);

/* An operation without an activation, to be filled in and emitted. */
dnn_op dnn_op_start(const dnn_lowering *self, const dnn_family *family);

dnn_op *dnn_append_op(dnn_lowering *self, const dnn_op *op);

/* One copy of `op` for each of `count` images that its tensors' rows hold. */
bool dnn_append_per_image(dnn_lowering *self, const dnn_op *op, int64_t count);

/* Records that `tensor` holds `value` as an array of `shape`, which has as many elements. */
void dnn_bind(dnn_lowering *self, const dnn_value *value, dnn_tensor *tensor,
              const dnn_shape *shape, dnn_order order);

/* The value's elements as they are stored, or as floats. */
dnn_tensor *dnn_fetch(dnn_lowering *self, const dnn_value *value, dnn_arrangement arrangement);
dnn_tensor *dnn_fetch_floats(dnn_lowering *self, const dnn_value *value,
                             dnn_arrangement arrangement);

/* The same for an operand that is broadcast to `shape`: its rows, width or channels may be 1. */
dnn_tensor *dnn_fetch_broadcast(dnn_lowering *self, const dnn_value *value, const dnn_shape *shape,
                                dnn_arrangement arrangement, bool as_floats);

/* `tensor`, which holds the stored elements of `value`, as floats. */
dnn_tensor *dnn_as_floats(dnn_lowering *self, const dnn_value *value, dnn_tensor *tensor);

/* Gives the value's layout the value's own shape, moving elements if it must. */
bool dnn_settle_layout(dnn_lowering *self, const dnn_value *value);

/* What follows an operation and can be done by it: an activation, then a quantization. */
typedef struct dnn_tail {
    const dnn_value *real; /* the result after the activation */
    dnn_activation activation;
    const dnn_node *activation_node, *clip_node, *quantize_node; /* any may be NULL */
    dnn_quant_params format;
} dnn_tail;

/* Which activations an operation can take on. */
typedef enum dnn_fusion {
    DNN_FUSE_NONE,
    DNN_FUSE_UNIFORM,
    DNN_FUSE_PER_CHANNEL, /* its channels are the value's axis 1 */
} dnn_fusion;

/* The most that an operation can take on whose result `value` is arranged so. */
dnn_fusion dnn_fusion_for(const dnn_arrangement *arrangement, const dnn_value *value);

/* Sets `*is_activation` if `node` is one that dnn_activation can express. */
bool dnn_read_activation(dnn_lowering *self, const dnn_node *node, dnn_fusion fusion,
                         dnn_activation *activation, bool *is_activation);

/* The one format of a QuantizeLinear or DequantizeLinear node. */
bool dnn_read_format(dnn_lowering *self, const dnn_node *node, dnn_quant_params *format);

bool dnn_match_tail(dnn_lowering *self, const dnn_value *value, dnn_fusion fusion, dnn_tail *tail);

enum { DNN_LEVEL_BITS = 17 }; /* of a level less its zero point, with the sign */

/* What one unit of an integer operation's sums is worth, and how large they get. */
typedef struct dnn_sum_format {
    const double *scales; /* `count` of them, repeating over the channels */
    size_t count;
    int bits; /* with the sign */
} dnn_sum_format;

/* Sets `op->requant` to end in the tail's format. Leaves its scalers NULL if the tail has no
 * format, or if 64 bits cannot do that to well within a step. */
bool dnn_plan_requant(dnn_lowering *self, const dnn_tail *tail, dnn_sum_format sums, int channels,
                      dnn_op *op);

/* Gives `op` its output, in integers if it has scalers, and takes the tail's nodes off the list. */
bool dnn_finish_op(dnn_lowering *self, dnn_op *op, const dnn_tail *tail,
                   dnn_arrangement arrangement);

/* The same for an output that is arranged as an array of `shape`. */
bool dnn_finish_op_as(dnn_lowering *self, dnn_op *op, const dnn_tail *tail, const dnn_shape *shape,
                      dnn_arrangement arrangement);

/* Fills the zeroed `bias` from a constant, which may be NULL, if integers can stand for it. */
bool dnn_read_integer_bias(dnn_lowering *self, const dnn_value *value, const dnn_sum_format *sums,
                           const dnn_tail *tail, int channels, int64_t *bias, bool *is_usable);

/* `op` has its window and kind. The output is an array of `shape`, arranged like the input. */
bool dnn_append_pool(dnn_lowering *self, const dnn_node *node, dnn_op *op, const dnn_shape *shape,
                     dnn_arrangement arrangement, int64_t images);

/* Lowers a batch norm that lies between integers, if it can. */
bool dnn_try_integer_affine(dnn_lowering *self, const dnn_node *node, const dnn_affine *affine,
                            bool *is_done);

/* Where a Resize's output position lies on its input, in floats as other runtimes work it out. */
float dnn_resize_position(const dnn_node *node, int axis, float scale, int position);

/* A linear or cubic Resize. */
bool dnn_lower_blending(dnn_lowering *self, const dnn_node *node, const float *scales);

/* Whether the node is a float softmax whose result only leaves the model. */
bool dnn_is_trailing_softmax(const dnn_node *node);
bool dnn_follows_trailing_softmax(const dnn_value *value);

/* What the integers of a model's input or output mean; no scale if the model does not say. */
bool dnn_read_meaning(dnn_lowering *self, const dnn_value *value, dnn_quant_params *format);

/* The value's stored elements, an image's as NHWC. Makes `port` say so. */
dnn_tensor *dnn_fetch_raw(dnn_lowering *self, const dnn_value *value, dnn_port *port);

/* Splits global pools and makes ports contiguous where the target asks for that, and moves the
 * stores of the model's outputs to the end. */
bool dnn_adapt_to_target(dnn_lowering *self);

/* Sets `*is_done` if the node and those after it were PipeCNN's bias, and are now lowered. */
bool dnn_try_byte_bias(dnn_lowering *self, const dnn_node *node, bool *is_done);

/* The rules. Each binds the node's outputs, or those of the last node fused with it. */
typedef bool dnn_lower_rule(dnn_lowering *self, const dnn_node *node);
dnn_lower_rule dnn_lower_conv, dnn_lower_dense, dnn_lower_batch_norm, dnn_lower_pool,
    dnn_lower_unpool, dnn_lower_reduce, dnn_lower_unary, dnn_lower_binary, dnn_lower_quantize,
    dnn_lower_dequantize, dnn_lower_cast, dnn_lower_lrn, dnn_lower_softmax, dnn_lower_view,
    dnn_lower_concat, dnn_lower_pad, dnn_lower_gather, dnn_lower_resize, dnn_lower_scatter,
    dnn_lower_position, dnn_lower_layer_norm, dnn_lower_instance_norm, dnn_lower_correlation,
    dnn_lower_matrices;

#endif
