/* Convolutions and dense layers, in floats and in integers. */
#ifndef DNN_QUANT_LAYER_H
#define DNN_QUANT_LAYER_H

#include "dnn/quantize.h"
#include "graph/node.h"
#include "quant/format.h"

/* A convolution or dense layer with constant weights, on a computed input. */
bool dnn_is_weighted(const dnn_node *node);

/* Whatever the operator, a filter is an output channel's weights, by input channel and tap. */
typedef struct dnn_filter_shape {
    int channels, groups;
    int inputs, taps; /* of one filter */
    size_t depth;     /* their product */
    int axis;         /* of the stored weights, that the output channels run along */
} dnn_filter_shape;

dnn_filter_shape dnn_filter_shape_of(const dnn_node *node);

/* Copies elements of `size` bytes from the order of filters to the stored one, or back. */
void dnn_reorder_filters(const dnn_filter_shape *shape, bool to_stored, const void *from, void *to,
                         size_t size);

/* Gemm's alpha and beta are multiplied in. */
typedef struct dnn_float_layer {
    dnn_filter_shape shape;
    float *filters;
    float *bias; /* zeros without one */
} dnn_float_layer;

bool dnn_load_layer(const dnn_node *node, dnn_heap *heap, dnn_float_layer *layer, dnn_error *error);

enum { DNN_PIPECNN_MOST_SHIFT = 32 };

/* PipeCNN's own bias is a byte in the weights' format, which is rounded by itself and can wrap. */
typedef enum dnn_bias_kind { DNN_BIAS_WIDE, DNN_BIAS_BYTE_IF_IT_FITS, DNN_BIAS_BYTE } dnn_bias_kind;

/* Limits on a format. A zeroed pin leaves all to the quantizer. */
typedef struct dnn_pin {
    int bits;
    bool has_fractions;
    int least_fraction, most_fraction;
    bool forbids_gains; /* of a tensor */
    dnn_bias_kind bias; /* of weights */
    /* Of a tensor in the affine scheme. */
    float step;
    bool has_zero_point;
    int zero_point;
} dnn_pin;

static inline bool dnn_pins_step(const dnn_pin *pin)
{
    return pin->has_fractions || pin->step > 0;
}

/* What a layer's weights must fit in with. */
typedef struct dnn_layer_terms {
    const dnn_quantize_options *options;
    dnn_quant_format input, output;
    dnn_pin pin;
} dnn_layer_terms;

static inline bool dnn_has_channel_steps(dnn_scheme scheme)
{
    return scheme == DNN_SCHEME_SHIFT || scheme == DNN_SCHEME_AFFINE;
}

typedef struct dnn_integer_layer {
    dnn_filter_shape shape;
    int bits;
    int step_count; /* 1, or the size of the shape's axis; channel c has step number c % that */
    float *steps;
    int16_t *filters;
    float input_step;
    int64_t *bias;      /* in units of the input's step times the channel's */
    bool has_byte_bias; /* then the bias is whole steps of the output */
    int sum_bits;       /* the accumulator that no input can overflow, with its sign */
} dnn_integer_layer;

/* Symmetric, so that no product of two 16-bit levels, doubled, overflows 32 bits. */
static inline float dnn_top_weight(int bits)
{
    return (float)((1 << (bits - 1)) - 1);
}

/* Halves go to even. Unlike rintf, this vectorises on every instruction set. */
static inline float dnn_nearest_level(float steps, float low, float high)
{
    const float shifter = 0x1.8p23F;
    steps = steps < low ? low : steps;
    steps = steps > high ? high : steps;
    return (steps + shifter) - shifter;
}

/* Allocates the layer and chooses its steps. `importance`, if given, weighs the squared error of
 * each weight of a group's filters: one filter's worth per group. */
bool dnn_choose_steps(const dnn_float_layer *floats, const dnn_layer_terms *terms,
                      const float *importance, dnn_heap *heap, dnn_integer_layer *layer,
                      dnn_error *error);

/* Rounds each weight to the nearest level. */
void dnn_round_filters(const float *filters, dnn_integer_layer *layer);

/* Completes a layer that has its filters. */
void dnn_round_bias(const float *bias, const dnn_layer_terms *terms, dnn_integer_layer *layer);

/* All of the above, without tuning. */
bool dnn_round_layer(const dnn_node *node, const dnn_layer_terms *terms, dnn_heap *heap,
                     dnn_integer_layer *layer, dnn_error *error);

#endif
