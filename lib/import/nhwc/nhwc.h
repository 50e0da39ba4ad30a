/* The operators that TensorFlow and TFLite share, as nodes on NCHW values. As with the builder,
 * after a failure every call does nothing, and gives a tensor whose value is NULL. */
#ifndef DNN_IMPORT_NHWC_NHWC_H
#define DNN_IMPORT_NHWC_NHWC_H

#include "import/import.h"

/* A tensor of the origin. Its value has the same axes, or, if it is planar, NCHW for its NHWC. */
typedef struct dnn_nhwc {
    dnn_value *value;
    bool is_planar;
} dnn_nhwc;

/* In the origin's order of axes. */
dnn_shape dnn_nhwc_shape(dnn_nhwc tensor);

/* The value with the origin's axes; and with NCHW, for a tensor of four axes. */
dnn_value *dnn_nhwc_plain(dnn_builder *builder, dnn_nhwc tensor);
dnn_value *dnn_nhwc_planar(dnn_builder *builder, dnn_nhwc tensor);

/* The value's axis for one of the origin's, which may count from the end. */
int dnn_nhwc_axis(dnn_builder *builder, dnn_nhwc tensor, int64_t axis);

/* Brings tensors that broadcast together into one form. */
void dnn_nhwc_align(dnn_builder *builder, dnn_nhwc *tensors, int count);

dnn_value *dnn_nhwc_permute(dnn_builder *builder, const char *name, dnn_value *input,
                            dnn_order order);

/* A node whose second input is a list of integers. */
dnn_value *dnn_nhwc_with_list(dnn_builder *builder, const char *kind, const char *name,
                              dnn_value *input, const dnn_int_list *list);

dnn_value *dnn_nhwc_cast(dnn_builder *builder, const char *name, dnn_value *input, dnn_type type);

/* An infinite limit is left out. */
dnn_value *dnn_nhwc_clip(dnn_builder *builder, const char *name, dnn_value *input, float low,
                         float high);

/* A tensor that the caller feeds: the `index`th that the file declares, or -1 for one that the
 * options cut from. The options and the first samples complete its shape. */
dnn_nhwc dnn_nhwc_input(dnn_import *import, const char *name, dnn_type type, dnn_shape declared,
                        int index);

bool dnn_nhwc_is_cut_from(const dnn_import *import, const char *name);
bool dnn_nhwc_is_cut_to(const dnn_import *import, const char *name);

/* Gives `value` the name, which its present holder loses. */
void dnn_nhwc_rename(dnn_builder *builder, dnn_value *value, const char *name);

/* A value of that name with the origin's axes, fit to be an output. */
dnn_value *dnn_nhwc_expose(dnn_builder *builder, dnn_nhwc tensor, const char *name);

/* What the formats store as attributes or options. Each rule reads those of its operator. */
typedef struct dnn_nhwc_settings {
    dnn_window window; /* a convolution's has no sizes */
    bool pads_same;
    int64_t groups; /* 0: from the shapes */
    int64_t axis, block, radius;
    dnn_int_list dims;
    bool keeps_dims;
    bool aligns_corners, has_half_pixels;
    bool repeats_edge; /* of a mirror */
    bool flips[2];     /* the factors of a product */
    int64_t begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask;
    float alpha, beta, bias;
    dnn_type type;                  /* of the result */
    int64_t batch_axes;             /* of a gather */
    bool is_exclusive, is_reversed; /* of a running sum */
} dnn_nhwc_settings;

/* One operator, with the inputs in TensorFlow's order unless its rule says otherwise. A reader
 * keeps one of these for the whole model. */
typedef struct dnn_nhwc_layer {
    dnn_builder *builder;
    const char *name;
    const char *kind; /* for rules that serve several: the ONNX operator */
    dnn_nhwc *inputs; /* at least four; the value of an absent one is NULL */
    int input_count;
    dnn_nhwc *outputs; /* rules with several results set those after the first */
    int output_count;
    dnn_nhwc_settings settings;
    struct dnn_nhwc_spread *spreads; /* the SpaceToBatchND layers so far */
} dnn_nhwc_layer;

/* Clears the layer and gives it room. */
bool dnn_nhwc_start(dnn_nhwc_layer *layer, const char *name, int input_count, int output_count,
                    dnn_heap *work);

/* "<layer>/part" */
const char *dnn_nhwc_part(const dnn_nhwc_layer *layer, const char *part);

/* A constant of the same type as `like`. */
dnn_value *dnn_nhwc_number(const dnn_nhwc_layer *layer, const dnn_value *like, double number);

/* An input that has to be a short constant. */
dnn_int_list dnn_nhwc_list(const dnn_nhwc_layer *layer, int input);

/* Fails unless the shape is known, the batch size aside. */
bool dnn_nhwc_need_size(const dnn_nhwc_layer *layer, const dnn_shape *shape);

/* A rule may return a value from before `first_new_value`; this gives it a stand-in to name. */
dnn_nhwc dnn_nhwc_fresh(const dnn_nhwc_layer *layer, dnn_nhwc result, int first_new_value);

/* Whether an input is the result of an unsupported layer. */
bool dnn_nhwc_reads_unknown(const dnn_nhwc_layer *layer);

/* Stands in for the layer, as import/unsupported.h has it. */
void dnn_nhwc_stand_in(dnn_nhwc_layer *layer, const char *kind);

/* Returns the first result. */
typedef dnn_nhwc dnn_nhwc_rule(dnn_nhwc_layer *layer);

/* Input, filters as ONNX has them, optional bias; the transposed one's output shape is `dims`. */
dnn_nhwc_rule dnn_nhwc_conv, dnn_nhwc_transposed_conv;

dnn_nhwc_rule dnn_nhwc_pool, dnn_nhwc_lrn, dnn_nhwc_resize_linear, dnn_nhwc_resize_nearest,
    dnn_nhwc_blocks, dnn_nhwc_space_to_batch, dnn_nhwc_batch_to_space;

dnn_nhwc_rule dnn_nhwc_unary, dnn_nhwc_leaky_relu, dnn_nhwc_relu6, dnn_nhwc_rsqrt, dnn_nhwc_square,
    dnn_nhwc_convert, dnn_nhwc_combine, dnn_nhwc_squared_difference, dnn_nhwc_softmax,
    dnn_nhwc_reduce, dnn_nhwc_arg_extreme, dnn_nhwc_matmul;

/* Concatenation's inputs are its parts alone, and its axis is a setting. */
dnn_nhwc_rule dnn_nhwc_concat, dnn_nhwc_pack, dnn_nhwc_unpack, dnn_nhwc_split, dnn_nhwc_split_sizes,
    dnn_nhwc_reshape, dnn_nhwc_squeeze, dnn_nhwc_expand_dims, dnn_nhwc_transpose, dnn_nhwc_measure,
    dnn_nhwc_tile, dnn_nhwc_fill, dnn_nhwc_broadcast, dnn_nhwc_range, dnn_nhwc_rank, dnn_nhwc_pad,
    dnn_nhwc_mirror_pad, dnn_nhwc_slice, dnn_nhwc_strided_slice, dnn_nhwc_update_slice;

dnn_nhwc_rule dnn_nhwc_not_equal, dnn_nhwc_is_finite, dnn_nhwc_select, dnn_nhwc_select_rows,
    dnn_nhwc_reduce_bools, dnn_nhwc_floor_divide, dnn_nhwc_truncated_rest, dnn_nhwc_floored_rest,
    dnn_nhwc_atan2;

dnn_nhwc_rule dnn_nhwc_gather, dnn_nhwc_gather_slices, dnn_nhwc_scatter,
    dnn_nhwc_scatter_into_zeros, dnn_nhwc_zeros_like, dnn_nhwc_one_hot, dnn_nhwc_top_k,
    dnn_nhwc_running_sum, dnn_nhwc_reverse, dnn_nhwc_band;

/* Picks the positions `sources` along one axis of the value. */
dnn_value *dnn_nhwc_pick(dnn_nhwc_layer *layer, dnn_value *input, int axis, const int64_t *sources,
                         int64_t count);

#endif
