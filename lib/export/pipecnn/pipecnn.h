/* Files for the PipeCNN FPGA design. dnn-pipecnn(7) describes them. */
#ifndef DNN_EXPORT_PIPECNN_PIPECNN_H
#define DNN_EXPORT_PIPECNN_PIPECNN_H

#include <stdio.h>

#include "dnn/emit.h"
#include "graph/graph.h"
#include "tensor/window.h"

/* CONV_GP_SIZE_X as shipped: the reader takes a row's outputs in runs of so many. */
enum { DNN_PIPECNN_RUN_WIDTH = 7 };

/* The settings that a version comes with. */
typedef struct dnn_pipecnn_shipped {
    size_t vec_size; /* and LANE_NUM */
    size_t layers;
    size_t map_bytes;   /* of each buffer in global memory */
    size_t local_bytes; /* of the reader's buffers for a window and for a filter */
} dnn_pipecnn_shipped;

/* A version of the design. */
typedef struct dnn_pipecnn_variant {
    const char *name;
    int pool_buffer; /* which gets every pooled result; 0 if they go to memwr_dst */
    int most_size;   /* the width or height of a map that is convolved */
    struct {
        bool sends_past_row;  /* until the next window is loaded */
        bool steps_by_window; /* where the stride reaches the kernel's width or height */
        bool needs_two_runs;  /* in each row, if there are several rows */
    } reader;
    dnn_pipecnn_shipped shipped;
} dnn_pipecnn_variant;

typedef struct dnn_pipecnn_map {
    int channels, height, width;
} dnn_pipecnn_map;

/* The channels of a map. Each half that a layer with two groups reads or writes is laid out by
 * itself: its real channels, the constants, and zeros. */
typedef struct dnn_pipecnn_channels {
    int parts;
    int real, constants, size; /* of each part */
} dnn_pipecnn_channels;

/* What the design does in one pass: convolve, ReLU, pool. */
typedef struct dnn_pipecnn_layer {
    const char *name;
    const char *result; /* the model's tensor with the output's values, in its order; or NULL */
    bool is_dense, has_relu;
    bool is_added; /* by the export, to pass its input on */
    dnn_pipecnn_map input, convolved, output;
    int kernel_height, kernel_width, stride, padding, groups;
    int pool_size; /* 0 without pooling; the stride is 2 */
    int frac_w, frac_din, frac_dout;
    int8_t *filters;    /* output, input of its group, row, column */
    int64_t *wide_bias; /* in units of the sums; NULL if there is none */
    int8_t *bias;       /* bytes with `frac_bias` fractional bits */
    int frac_bias;
    int source, target, result_buffer; /* once it is fitted: memrd_src, memwr_dst, the output's */
    dnn_pipecnn_channels channels;     /* once it is laid out: the output's */
} dnn_pipecnn_layer;

typedef struct dnn_pipecnn_network {
    const dnn_pipecnn_variant *variant;
    int multiple; /* of the channels of every map but the image */
    dnn_pipecnn_layer *layers;
    int layer_count;
    int32_t *input_order;  /* for each element of the first map, that of the model's input */
    int32_t *output_order; /* for each of the model's output, that of the last map; or NULL */
} dnn_pipecnn_network;

/* The least settings that run a network. */
typedef struct dnn_pipecnn_needs {
    int run_width; /* the widest that the reader gets right */
    size_t filter_bytes, window_bytes;
    size_t data_bytes, output_bytes, pool_bytes;
    size_t vec_size, lanes;
    size_t weights_file_bytes;
} dnn_pipecnn_needs;

/* NULL if there is no such design. */
const dnn_pipecnn_variant *dnn_pipecnn_variant_of(dnn_pipecnn_design design);

/* Whether the reader sends the layer's windows, and no more, at that CONV_GP_SIZE_X. */
bool dnn_pipecnn_reads_right(const dnn_pipecnn_variant *variant, const dnn_pipecnn_layer *layer,
                             int run_width);

/* The first layer for which it does not, or NULL. */
const dnn_pipecnn_layer *dnn_pipecnn_misread(const dnn_pipecnn_network *network, int run_width);

/* Names every node that the design cannot express, with the reason. */
bool dnn_pipecnn_check_layers(const dnn_graph *graph, const dnn_pipecnn_variant *variant,
                              dnn_error *error);

/* Also checks that the graph has the design's arithmetic, one input and one output. */
bool dnn_pipecnn_check(const dnn_graph *graph, const dnn_pipecnn_variant *variant,
                       dnn_error *error);

/* The steps of an export, in order. The network starts with its variant and its multiple. */

bool dnn_pipecnn_read(const dnn_graph *graph, dnn_heap *heap, dnn_pipecnn_network *network,
                      dnn_error *error);

/* Chooses the buffers, and adds the layers that keep a layer from writing what it reads. */
bool dnn_pipecnn_fit(dnn_pipecnn_network *network, dnn_heap *heap, dnn_error *error);

/* Moves wide biases into the weights of constant channels, and pads the channels of every map
 * but the image. `image` grows by its constant channels. */
bool dnn_pipecnn_lay_out(dnn_pipecnn_network *network, int8_t **image, dnn_heap *heap,
                         dnn_error *error);

bool dnn_pipecnn_measure(const dnn_pipecnn_network *network, dnn_pipecnn_needs *needs,
                         dnn_error *error);

void dnn_pipecnn_write_config(FILE *out, const dnn_pipecnn_network *network,
                              const dnn_pipecnn_needs *needs);

/* A note for each setting that must be changed from what the design comes with. */
void dnn_pipecnn_note_settings(const dnn_pipecnn_network *network, const dnn_pipecnn_needs *needs,
                               const dnn_error *error);

/* What a part's constant channel of that number holds. */
int dnn_pipecnn_constant(const dnn_pipecnn_channels *channels, int index);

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

/* The columns of the input that a run of outputs reads. */
static inline int dnn_pipecnn_window_width(const dnn_pipecnn_layer *layer, int run_width)
{
    return layer->kernel_width + (layer->convolved.width > 1 ? (run_width - 1) * layer->stride : 0);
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
