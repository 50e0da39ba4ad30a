/* The operator table: each operator's signature, shape rule and value on constants. */
#ifndef DNN_GRAPH_OPERATOR_H
#define DNN_GRAPH_OPERATOR_H

#include "graph/node.h"
#include "tensor/function.h"
#include "tensor/window.h"

enum { DNN_MANY = 1 << 20 };

/* Terms are combined, then perhaps divided by their number, then finished. */
typedef struct dnn_reduction {
    dnn_binary combine;
    int power; /* if not 0, the terms are the elements' magnitudes to this power */
    bool averages;
    dnn_unary_kind finish;
} dnn_reduction;

/* All functions are optional. */
struct dnn_operator {
    const char *name;
    int min_inputs, max_inputs;
    const char *attributes; /* "name:kind ...", with the letters of dnn_attribute_kind */
    /* Checks the node and corrects its outputs, which start out as copies of the first input's
     * type and shape. Dimensions may be open. */
    bool (*infer)(const dnn_node *node, dnn_error *error);
    /* An output's elements, when every input is constant. */
    const dnn_data *(*evaluate)(const dnn_node *node, int output, dnn_heap *heap, dnn_error *error);
    /* For operators that only pick and reorder the elements of their first input: turns that
     * input's layout into one that lists an output's elements in sequence. */
    bool (*select)(const dnn_node *node, int output, dnn_layout *layout, dnn_error *error);
    /* Whether samples affect one another although all shapes keep their leading axis. */
    bool (*mixes_samples)(const dnn_node *node);
    int extra_outputs;
    bool only_reshapes; /* its selection is the whole input, in order */
    bool reads_shape_only;
    bool needs_constants; /* is worked out on load, and cannot run */
    dnn_unary unary;      /* with ONNX's default parameters */
    dnn_binary binary;
    dnn_reduction reduction;
};

/* NULL if there is none. */
const dnn_operator *dnn_operator_named(const char *name);

/* Counts through all operators from 0; NULL after the last. */
const dnn_operator *dnn_operator_at(int index);

/* One list per file; each ends with a row that has no name. */
extern const dnn_operator dnn_window_operators[], dnn_layer_operators[],
    dnn_elementwise_operators[], dnn_view_operators[], dnn_index_operators[],
    dnn_reduce_operators[], dnn_logic_operators[], dnn_scatter_operators[];

/* Computed constants are held in memory, so their size is limited. */
void *dnn_alloc_constant(const dnn_value *value, dnn_heap *heap, dnn_error *error);

/* The elements of a constant that `layout` picks. */
void *dnn_load_constant(const dnn_value *value, const dnn_layout *layout, dnn_type type,
                        dnn_heap *heap, dnn_error *error);

/* A constant input's elements, broadcast to the output's shape. */
void *dnn_load_operand(const dnn_node *node, int index, dnn_type type, dnn_heap *heap,
                       dnn_error *error);

/* Fails on an integer that a double cannot hold exactly. */
bool dnn_store_constant(dnn_type type, void *elements, size_t index, double number,
                        dnn_error *error);

/* The output of a node whose one or two inputs are constants; a lone input is passed twice. */
typedef double dnn_pair_function(const dnn_node *node, double a, double b);
const dnn_data *dnn_evaluate_pairs(const dnn_node *node, dnn_pair_function *function,
                                   dnn_heap *heap, dnn_error *error);

bool dnn_expect_same_type(const dnn_value *a, const dnn_value *b, dnn_error *error);

/* Counts a negative index from the end of an axis of `size`, and checks it. */
bool dnn_resolve_index(int64_t *index, int64_t size, dnn_error *error);

/* NumPy's rule: widens `shape` to cover `other`. */
bool dnn_broadcast(dnn_shape *shape, const dnn_shape *other, dnn_error *error);

/* Whether `operand` broadcasts onto `shape` with at most one value per channel. */
bool dnn_is_per_channel(const dnn_shape *operand, const dnn_shape *shape);

/* Whether an operand that is broadcast to `rank` axes ties a sample to its place in the batch. */
bool dnn_crosses_samples(const dnn_value *operand, int rank);

/* Whether any input after the first, where the weights are, is no constant. */
bool dnn_has_varying_weights(const dnn_node *node);

/* Whether sizes can be the same, given that either may be open. */
static inline bool dnn_sizes_agree(int64_t a, int64_t b)
{
    return a == b || a == DNN_OPEN || b == DNN_OPEN;
}

/* The meaning of nodes that have passed inference, in explicit terms. */

/* Convolutions and pools, global ones too. A 1-D window has a y axis of size 1. */
bool dnn_node_window(const dnn_node *node, dnn_window *window, dnn_error *error);

/* Whether it is a convolution or dense layer with one constant filter and bias per channel. */
bool dnn_node_has_fixed_filters(const dnn_node *node);

bool dnn_node_unary(const dnn_node *node, dnn_unary *function, dnn_error *error);

/* A flag per axis of the input. */
bool dnn_node_reduced_axes(const dnn_node *node, bool reduced[DNN_MAX_RANK], dnn_error *error);

/* `shape` with 1 along the flagged axes. */
dnn_shape dnn_shape_reduced(const dnn_shape *shape, const bool reduced[DNN_MAX_RANK]);

/* The "axis" attribute, counted from the start of the first input's axes. */
int dnn_node_axis(const dnn_node *node, int fallback);

/* A batch norm, or arithmetic with a per-channel constant, as input * scale + shift. */
typedef struct dnn_affine {
    dnn_value *input; /* NULL if the node is no such thing */
    double *scales, *shifts;
    size_t channels;
} dnn_affine;

bool dnn_node_affine(const dnn_node *node, dnn_heap *heap, dnn_affine *affine, dnn_error *error);

/* Checked, and counted from the start of the axis. */
int64_t *dnn_node_gather_indices(const dnn_node *node, dnn_heap *heap, dnn_error *error);

/* For each element of the result, its place among the data's elements and then the updates'. */
int *dnn_node_scatter_sources(const dnn_node *node, dnn_heap *heap, dnn_error *error);

typedef struct dnn_padding {
    int64_t before[DNN_MAX_RANK], after[DNN_MAX_RANK];
    const char *mode;
    float fill;
} dnn_padding;

bool dnn_node_padding(const dnn_node *node, dnn_padding *padding, dnn_error *error);

/* Output size over input size, per axis, as the coordinate rules use it. */
bool dnn_node_resize_scales(const dnn_node *node, float scales[DNN_MAX_RANK], dnn_error *error);

/* The scales and zero points of QuantizeLinear or DequantizeLinear. */
bool dnn_node_channel_scales(const dnn_node *node, dnn_heap *heap, dnn_channel_scales *channels,
                             dnn_error *error);

#endif
