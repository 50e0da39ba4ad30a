/* The steps from a float graph to a QDQ graph. */
#ifndef DNN_QUANT_QUANTIZE_H
#define DNN_QUANT_QUANTIZE_H

#include "graph/builder.h"
#include "quant/profile.h"

bool dnn_quantize(dnn_graph *graph, const dnn_profile *profile, const dnn_quantize_options *options,
                  dnn_error *error);

/* Fills in the defaults and checks the rest. */
bool dnn_quantize_settings(const dnn_quantize_options *given, dnn_quantize_options *options,
                           dnn_error *error);

bool dnn_graph_is_quantized(const dnn_graph *graph);

/* A convolution or dense layer with constant weights, on a computed input. */
bool dnn_is_weighted(const dnn_node *node);

/* Rewrites a graph so that more of it has an exact integer form: scales and shifts between layers
 * become depthwise convolutions, and slopes become multiples of a power of two. */
bool dnn_prepare_for_integers(dnn_graph *graph, const dnn_quantize_options *options,
                              dnn_error *error);

/* Per node, whether it is or feeds a weighted layer or a batch norm. Release with free(). */
bool *dnn_find_backbone(const dnn_graph *graph, dnn_error *error);

/* Per value, its format; 0 bits where it stays in floats. Release with free(). */
dnn_qformat *dnn_choose_formats(const dnn_graph *graph, const dnn_profile *profile,
                                const dnn_quantize_options *options, dnn_error *error);

/* A layer's weights and bias as integers. The bias is in units of input times weight. */
typedef struct dnn_integer_layer {
    int channels;
    int axis;           /* of the weights, that the output channels run along */
    int fraction_count; /* 1, or the size of that axis; output channel c has number c % that */
    int *fractions;
    int16_t *weights; /* in their original order */
    int64_t *bias;    /* NULL without one */
    int sum_bits;     /* the accumulator that no input can overflow, with its sign */
} dnn_integer_layer;

bool dnn_round_layer(const dnn_node *node, dnn_qformat input, const dnn_quantize_options *options,
                     dnn_pool *pool, dnn_integer_layer *layer, dnn_error *error);

#endif
