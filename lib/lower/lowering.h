/* The state of lowering and the tools that its rules share. Functions that return false or NULL
 * have set the error. */
#ifndef DNN_LOWER_LOWERING_H
#define DNN_LOWER_LOWERING_H

#include "graph/operator.h"
#include "lower/options.h"
#include "program/program.h"

/* Where a value of the graph is. Reshapes, transposes, slices and dequantizing only edit this;
 * elements move when an operation needs them in another arrangement. */
typedef struct dnn_operand {
    dnn_tensor *tensor;
    dnn_layout layout; /* lists the value's elements in sequence; its shape may be another */
    dnn_quant_params
        format; /* if it has a scale, the value is the real meaning of these integers */
    dnn_tensor *dequantized; /* `tensor` in floats, once something has needed that */
    dnn_tensor *length;      /* one int64, if the value's length varies */
    dnn_tensor *taps;        /* in place of all the above, for a MaxPool's indices */
    const float *curve;      /* likewise: the value at each level of its curve's source */
    struct dnn_made_constant *constants; /* the tensors that were made of a constant */
} dnn_operand;

typedef struct dnn_lowering {
    const dnn_graph *graph;
    dnn_program *program;
    dnn_lower_options options;
    dnn_rounding rounding;
    const struct dnn_dialect *const *dialects; /* those of the model and target; NULL ends them */
    dnn_error *error;
    dnn_heap work;
    dnn_operand *operands;           /* by value index */
    const dnn_value **curve_sources; /* likewise: see graph/curves.h */
    dnn_heap curves; /* holds the operands' curves until they have no readers left */
    int curve_readers;
    bool *is_fused;    /* by node index */
    const char *layer; /* the name that new operations get */
} dnn_lowering;

/* How a value's axes map to a tensor. Of the axes in `order`, those before `first_width_axis`
 * make up the rows, and those from `first_channel_axis` on the channels. */
typedef struct dnn_arrangement {
    dnn_order order;
    int first_width_axis, first_channel_axis;
    bool is_turned; /* its rows are no image's, but cut from a list of pixels */
    int rows;       /* if not 0, the pixels are cut into this many, in the middle of an axis */
} dnn_arrangement;

/* Axis 1 as the channels; the last axis as the width; the samples' rows one after another. */
dnn_arrangement dnn_arrange_image(int rank);

/* The same arrangement, turned if it gives an array of `shape` one row and the options ask. */
dnn_arrangement dnn_turned(const dnn_lowering *self, dnn_arrangement arrangement,
                           const dnn_shape *shape);

/* For an image under sliding windows. Turns `*window` too, if it turns the image. */
dnn_arrangement dnn_arrange_windows(const dnn_lowering *self, const dnn_shape *input,
                                    const dnn_shape *output, dnn_window *window);

/* The last axis in `order` as the channels. Unless turned, only 4-D values get several rows. */
dnn_arrangement dnn_arrange(const dnn_lowering *self, const dnn_shape *shape, dnn_order order);

/* For operations that take an image or a plain array: the one that spares a copy, if there is one.
 */
dnn_arrangement dnn_arrange_freely(const dnn_lowering *self, const dnn_value *value);

/* For those whose results do not depend on the order at all. */
dnn_arrangement dnn_arrange_pointwise(const dnn_lowering *self, const dnn_value *value);

/* The same, but with that axis as the channels. */
dnn_arrangement dnn_arrange_along(const dnn_lowering *self, const dnn_value *value, int axis);

int dnn_arranged_rows(const dnn_shape *shape, dnn_arrangement arrangement);
int64_t dnn_pixel_count(const dnn_shape *shape, dnn_arrangement arrangement);

/* The same order and channels. `rows` must divide the number of pixels. */
dnn_arrangement dnn_cut_into_rows(dnn_arrangement arrangement, const dnn_shape *shape, int rows);

/* Into how many rows the pixels that `arrangement` lists can be cut, so that each comes from rows
 * of its own in the value's tensor. 0 unless that is several. */
int dnn_rows_to_keep(const dnn_lowering *self, const dnn_value *value, dnn_arrangement arrangement);

/* For operations that take each pixel by itself: `wanted`, cut into the rows that the value has.
 * Gives `usual` if that does as well, or if the rows cannot be kept. */
dnn_arrangement dnn_keep_rows_as(const dnn_lowering *self, const dnn_value *value,
                                 dnn_arrangement wanted, dnn_arrangement usual);
dnn_arrangement dnn_keep_rows(const dnn_lowering *self, const dnn_value *value,
                              dnn_arrangement usual);

/* The value's axes by falling stride, after those of size 1. False, with no error, if they have no
 * strides or the variant keeps no rows. */
bool dnn_find_stored_order(const dnn_lowering *self, const dnn_value *value, dnn_order *order);

/* Likewise, with the channels for which a view of the value's tensor is most likely to serve. */
bool dnn_find_stored_arrangement(const dnn_lowering *self, const dnn_value *value,
                                 dnn_arrangement *found);

dnn_operand *dnn_operand_of(const dnn_lowering *self, const dnn_value *value);

/* Whether the value is the real meaning of 8- or 16-bit integers in the arena. */
bool dnn_is_quantized(const dnn_lowering *self, const dnn_value *value);

/* If `value` is the real meaning of integers, in the arena or constant, gives their format and the
 * value to fetch for them. Otherwise `*levels` is NULL. */
bool dnn_find_levels(dnn_lowering *self, const dnn_value *value, const dnn_value **levels,
                     dnn_quant_params *format);

/* If both parts are levels of one format, replaces them by the values to fetch for those. Otherwise
 * gives float32 and no format. */
bool dnn_share_levels(dnn_lowering *self, const dnn_value *parts[2], dnn_type *type,
                      dnn_quant_params *format);

void *dnn_lower_alloc(dnn_lowering *self, size_t count, size_t size);

/* A new root for an array of `shape`. */
dnn_tensor *dnn_new_tensor(dnn_lowering *self, const char *name, dnn_type type,
                           const dnn_shape *shape, dnn_arrangement arrangement);

dnn_tensor *dnn_new_tensor_like(dnn_lowering *self, const dnn_tensor *model, dnn_type type);

dnn_tensor *dnn_channel_view(dnn_lowering *self, dnn_tensor *parent, int first, int count);
dnn_tensor *dnn_row_view(dnn_lowering *self, dnn_tensor *parent, int first, int count);

/* An operation of the current layer, to be filled in and appended. */
dnn_op *dnn_new_op(dnn_lowering *self, const dnn_family *family);

/* After those that make its inputs. */
bool dnn_append_op(dnn_lowering *self, dnn_op *op);

/* One copy of `op` for each of `count` images that its tensors' rows hold. Every image gets the
 * whole of input i where `shared` has bit i. */
bool dnn_append_per_image(dnn_lowering *self, const dnn_op *op, int64_t count, unsigned shared);

/* A constant's elements as `sequence` lists them, in `rows` rows of one pixel. */
dnn_tensor *dnn_fetch_weights(dnn_lowering *self, const dnn_value *value,
                              const dnn_layout *sequence, int rows);

/* Records that `tensor` holds `value` as an array of `shape`, which has as many elements. */
void dnn_bind(dnn_lowering *self, const dnn_value *value, dnn_tensor *tensor,
              const dnn_shape *shape, dnn_order order);

/* The value's elements as they are stored, or as floats. */
dnn_tensor *dnn_fetch(dnn_lowering *self, const dnn_value *value, dnn_arrangement arrangement);
dnn_tensor *dnn_fetch_floats(dnn_lowering *self, const dnn_value *value,
                             dnn_arrangement arrangement);

/* Where the elements of a value are, in a layout of its own shape. */
bool dnn_find_layout(dnn_lowering *self, const dnn_value *value, dnn_layout *layout);

/* The elements that `part` lists, as `rows` rows of `width` pixels. For a value, `part` must come
 * from the layout that dnn_find_layout has just given. */
dnn_tensor *dnn_fetch_part(dnn_lowering *self, const dnn_value *value, const dnn_layout *part,
                           int rows, int width);
dnn_tensor *dnn_pick_part(dnn_lowering *self, dnn_tensor *source, const dnn_layout *part, int rows,
                          int width);

/* As dnn_fetch, for an operand that is broadcast to `shape`: its rows, width or channels may be 1.
 */
dnn_tensor *dnn_fetch_broadcast(dnn_lowering *self, const dnn_value *value, const dnn_shape *shape,
                                dnn_arrangement arrangement, bool as_floats);

/* `tensor`, which holds the stored elements of `value`, as floats. */
dnn_tensor *dnn_as_floats(dnn_lowering *self, const dnn_value *value, dnn_tensor *tensor);

/* Gives the value's layout the value's own shape, moving elements if it must. */
bool dnn_settle_layout(dnn_lowering *self, const dnn_value *value);

/* The nodes after an operation that its epilogue can do: an activation, then a quantization. */
typedef struct dnn_epilogue_nodes {
    const dnn_value *real; /* the result after the activation */
    dnn_activation activation;
    const dnn_node *activation_node, *clip_node, *quantize_node; /* any may be NULL */
    dnn_quant_params format;
} dnn_epilogue_nodes;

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

bool dnn_match_epilogue(dnn_lowering *self, const dnn_value *value, dnn_fusion fusion,
                        dnn_epilogue_nodes *epilogue);

enum { DNN_LEVEL_BITS = 17 }; /* of a level less its zero point, with the sign */

/* What one unit of an integer operation's sums is worth, and how large they get. */
typedef struct dnn_sum_format {
    const double *scales; /* `count` of them, repeating over the channels */
    size_t count;
    int bits; /* with the sign */
} dnn_sum_format;

/* Sets `op->epilogue.requant` to end in the epilogue's format. Leaves its scalers NULL if the
 * epilogue has no format, or if 64 bits cannot do that to well within a step. */
bool dnn_plan_requant(dnn_lowering *self, const dnn_epilogue_nodes *epilogue, dnn_sum_format sums,
                      int channels, dnn_op *op);

/* Gives `op` its output, in integers if it has scalers, and takes the epilogue's nodes off the
 * list. */
bool dnn_add_output(dnn_lowering *self, dnn_op *op, const dnn_epilogue_nodes *epilogue,
                    dnn_arrangement arrangement);

/* The same for an output that is arranged as an array of `shape`. */
bool dnn_add_output_as(dnn_lowering *self, dnn_op *op, const dnn_epilogue_nodes *epilogue,
                       const dnn_shape *shape, dnn_arrangement arrangement);

/* Fills the zeroed `bias` from a constant, which may be NULL, if integers can stand for it. */
bool dnn_read_integer_bias(dnn_lowering *self, const dnn_value *value, const dnn_sum_format *sums,
                           const dnn_epilogue_nodes *epilogue, int channels, int64_t *bias,
                           bool *is_usable);

bool dnn_only_moves_elements(const dnn_node *node);

/* Whether the node is a float softmax whose result only leaves the model. */
bool dnn_is_trailing_softmax(const dnn_node *node);
bool dnn_follows_trailing_softmax(const dnn_value *value);

/* What the integers of a model's input or output mean; no scale if the model does not say. */
bool dnn_read_meaning(dnn_lowering *self, const dnn_value *value, dnn_quant_params *format);

/* The value's stored elements, an image's as NHWC. Makes `port` say so. */
dnn_tensor *dnn_fetch_raw(dnn_lowering *self, const dnn_value *value, dnn_port *port);

/* Lists the value among the program's shown tensors, if its tensor holds just that. */
bool dnn_show_value(dnn_lowering *self, const dnn_value *value);

typedef enum dnn_match {
    DNN_FAILED,
    DNN_DECLINED, /* nothing has changed, and the next rule is tried */
    DNN_DONE,
} dnn_match;

static inline dnn_match dnn_done_if(bool ok)
{
    return ok ? DNN_DONE : DNN_FAILED;
}

#define dnn_refuse(self, ...) (dnn_error_set((self)->error, __VA_ARGS__), DNN_FAILED)

/* A rule binds the node's outputs, or those of the last node fused with it. A table of rules ends
 * with one that has no function. */
typedef struct dnn_rule {
    const char *kinds; /* the operators that it is tried on; NULL for all */
    dnn_match (*lower)(dnn_lowering *self, const dnn_node *node);
} dnn_rule;

/* The arithmetic of a framework or a device, where that differs from ours. */
typedef struct dnn_dialect {
    bool (*applies)(const dnn_lowering *self, dnn_rounding stored_rounding);
    const dnn_rule *rules; /* tried before the common ones */
    /* Optional. Fills the scalers, and sets the operation's rounding and whatever else depends on
     * them. False, with the operation unchanged, where the usual ones serve. */
    bool (*scalers)(const dnn_lowering *self, const dnn_epilogue_nodes *epilogue,
                    dnn_sum_format sums, dnn_scaler *scalers, int channels, dnn_op *op);
} dnn_dialect;

#endif
