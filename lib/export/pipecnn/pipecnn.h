/* Files for the PipeCNN FPGA design. dnn-pipecnn(7) describes them. */
#ifndef DNN_EXPORT_PIPECNN_PIPECNN_H
#define DNN_EXPORT_PIPECNN_PIPECNN_H

#include "graph/graph.h"
#include "tensor/window.h"

typedef struct dnn_pipecnn_map {
    int channels, height, width;
} dnn_pipecnn_map;

/* What the design does in one pass: convolve, ReLU, pool. */
typedef struct dnn_pipecnn_layer {
    const char *name;
    bool is_dense, has_relu;
    dnn_pipecnn_map input, convolved, output;
    int kernel_height, kernel_width, stride, padding, groups;
    int pool_size; /* 0 without pooling; the stride is 2 */
    int frac_w, frac_din, frac_dout;
    int8_t *filters;    /* output, input of its group, row, column */
    int64_t *wide_bias; /* in units of the sums; NULL if there is none */
    int8_t *bias;       /* bytes with `frac_bias` fractional bits */
    int frac_bias;
} dnn_pipecnn_layer;

typedef struct dnn_pipecnn_network {
    dnn_pipecnn_layer *layers;
    int layer_count;
    int32_t *input_order; /* for each element of the first map, that of the model's input */
} dnn_pipecnn_network;

/* Names every node that the design cannot express, with the reason. */
bool dnn_pipecnn_check(const dnn_graph *graph, dnn_error *error);

/* For a graph that passes the check. */
bool dnn_pipecnn_read(const dnn_graph *graph, dnn_heap *heap, dnn_pipecnn_network *network,
                      dnn_error *error);

/* Moves wide biases into the weights of constant channels, and pads the channels of every map
 * but the image to a multiple. `image` grows by its constant channels. */
bool dnn_pipecnn_lay_out(dnn_pipecnn_network *network, int multiple, int8_t **image, dnn_heap *heap,
                         dnn_error *error);

/* The design's result for a layer that is laid out. NULL after a failure. */
int8_t *dnn_pipecnn_run(const dnn_pipecnn_layer *layer, const int8_t *input, dnn_heap *heap,
                        dnn_error *error);

static inline size_t dnn_pipecnn_size(dnn_pipecnn_map map)
{
    return (size_t)map.channels * (size_t)map.height * (size_t)map.width;
}

static inline size_t dnn_pipecnn_taps(const dnn_pipecnn_layer *layer)
{
    return (size_t)layer->kernel_height * (size_t)layer->kernel_width;
}

/* The weights of one output channel. */
static inline size_t dnn_pipecnn_depth(const dnn_pipecnn_layer *layer)
{
    return (size_t)(layer->input.channels / layer->groups) * dnn_pipecnn_taps(layer);
}

static inline int dnn_pipecnn_shift(const dnn_pipecnn_layer *layer)
{
    return layer->frac_w + layer->frac_din - layer->frac_dout;
}

/* The design's rounding: halves go up. `shift` is at least 1. */
static inline int64_t dnn_pipecnn_round(int64_t value, int shift)
{
    return (value + (INT64_C(1) << (shift - 1))) >> shift;
}

#endif
