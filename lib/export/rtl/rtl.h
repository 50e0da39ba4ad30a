/* Memory files and golden vectors for any hardware design. dnn-rtl(7) describes them. */
#ifndef DNN_EXPORT_RTL_RTL_H
#define DNN_EXPORT_RTL_RTL_H

#include "dnn/emit.h"
#include "graph/operator.h"
#include "program/fixed.h"
#include "report/table.h"

typedef struct dnn_rtl_layer dnn_rtl_layer;

/* Integers that pass between layers. */
typedef struct dnn_rtl_tensor {
    const char *name;
    const dnn_value *value; /* holds them, or the floats that they mean */
    dnn_type type;
    dnn_rtl_layer *maker; /* NULL for an input of the design */
    dnn_quant_params format;
    bool is_needed, is_output;
    int number;      /* among those that are needed */
    int32_t *golden; /* in the order of the value's shape */
} dnn_rtl_tensor;

/* A tensor as a node reads it, perhaps with another scale than it was rounded to. */
typedef struct dnn_rtl_operand {
    dnn_rtl_tensor *tensor;
    const dnn_value *value;
    dnn_quant_params format;
} dnn_rtl_operand;

/* The nodes from some tensors to the next. */
struct dnn_rtl_layer {
    const dnn_node **nodes; /* in the graph's order, without the rounding at the end */
    int node_count;
    dnn_rtl_operand *inputs;
    int input_count;
    dnn_rtl_tensor *output;
    const dnn_node *weighted; /* its convolution or dense layer, if it has one */
    /* Of a dense layer: for each element of its row, that of its input. */
    const int32_t *row_order;
};

typedef struct dnn_rtl_network {
    dnn_rtl_tensor **tensors; /* each after those that it is made from */
    int count;
} dnn_rtl_network;

/* A layer with weights, in integers. */
typedef struct dnn_rtl_filters {
    bool is_dense, is_transposed;
    dnn_window window;
    int groups, channels;
    dnn_shape
        shape; /* outputs, inputs of a group and the kernel; if dense, outputs and the input */
    dnn_type type;
    int32_t *weights;
    int32_t *zero_points; /* these and the rest: one for each output channel */
    int64_t *biases;
    dnn_requant requant;
} dnn_rtl_filters;

/* Cuts a quantized graph into layers. Notes say what is left out at its ends. */
bool dnn_rtl_read(const dnn_graph *graph, dnn_heap *heap, dnn_rtl_network *network,
                  dnn_error *error);

/* Fills in the golden integers: for the first sample, or without `inputs` for seeded noise. */
bool dnn_rtl_run(const dnn_graph *graph, dnn_inputs *inputs, dnn_heap *heap,
                 const dnn_rtl_network *network, dnn_error *error);

bool dnn_rtl_read_filters(const dnn_rtl_layer *layer, dnn_rounding rounding, dnn_heap *heap,
                          dnn_rtl_filters *filters, dnn_error *error);

/* Fails unless the filters turn the layer's golden input into its golden output. */
bool dnn_rtl_check_filters(const dnn_rtl_layer *layer, const dnn_rtl_filters *filters,
                           dnn_heap *heap, dnn_error *error);

/* Adds the nodes of a layer without weights to its entry in the manifest. */
bool dnn_rtl_describe_nodes(const dnn_rtl_layer *layer, dnn_report_row *row, dnn_error *error);

/* Integers as the words of a memory. The first of each word is in its lowest bits. */
typedef struct dnn_rtl_memory {
    const dnn_data *elements;
    int element_bits; /* 8, 16, 32 or 64 */
    int word_bits;    /* at least as many */
} dnn_rtl_memory;

static inline size_t dnn_rtl_word_count(const dnn_rtl_memory *memory)
{
    return (size_t)dnn_divide_up((int64_t)memory->elements->count,
                                 memory->word_bits / memory->element_bits);
}

/* NULL if there is no such format. */
const char *dnn_rtl_extension(dnn_memory_format format);

bool dnn_rtl_write_memory(FILE *out, const dnn_rtl_memory *memory, dnn_memory_format format,
                          dnn_error *error);

#endif
