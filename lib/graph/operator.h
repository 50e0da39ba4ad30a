/* The operator table: each operator's signature, shape rule, value on constants and traits. */
#ifndef DNN_GRAPH_OPERATOR_H
#define DNN_GRAPH_OPERATOR_H

#include "graph/node.h"
#include "tensor/indexing.h"
#include "tensor/typed.h"
#include "tensor/window.h"

enum { DNN_MANY = 1 << 20 };

/* What an operator is, for the passes that rewrite or fuse it. Element-wise functions and
 * reductions are told by their `unary`, `binary` and `reduction` instead. */
typedef enum dnn_role {
    DNN_ROLE_NONE,
    DNN_ROLE_AVERAGE_POOL,
    DNN_ROLE_BATCH_NORM,
    DNN_ROLE_CAST,
    DNN_ROLE_COMPRESS,
    DNN_ROLE_CONCAT,
    DNN_ROLE_CONVOLUTION,
    DNN_ROLE_DEQUANTIZE,
    DNN_ROLE_EXPAND,
    DNN_ROLE_FLATTEN,
    DNN_ROLE_IDENTITY,
    DNN_ROLE_LAYER_NORM,
    DNN_ROLE_MATMUL, /* Gemm too */
    DNN_ROLE_MAX_POOL,
    DNN_ROLE_PAD,
    DNN_ROLE_QUANTIZE,
    DNN_ROLE_RECURRENT,
    DNN_ROLE_RESHAPE,
    DNN_ROLE_RESIZE,
    DNN_ROLE_SHAPE,
    DNN_ROLE_SLICE,
    DNN_ROLE_SOFTMAX, /* LogSoftmax too */
    DNN_ROLE_SUPPRESSION,
    DNN_ROLE_TRANSPOSE,
} dnn_role;

/* What passes may assume of a node. They assume nothing else, so an operator without traits is
 * computed in floats, between signed formats of its own. Its operands are its float inputs. */
typedef enum dnn_trait {
    /* Each float of the results is an element of an operand, so all can share one format. */
    DNN_MOVES_VALUES = 1 << 0,
    DNN_FILLS = 1 << 1,          /* qualifies that: or it is a constant */
    DNN_AVERAGES = 1 << 2,       /* each is a sum of an operand's elements, with fixed weights */
    DNN_KEEPS_SIGN = 1 << 3,     /* none is negative unless an operand's element is */
    DNN_NEVER_NEGATIVE = 1 << 4, /* none is, whatever the operands */
    /* A positive gain on a channel of the first input comes out on that channel of the first
     * result, provided that they have as many samples and channels. */
    DNN_PASSES_GAINS = 1 << 5,
    DNN_IS_EPILOGUE = 1 << 6,     /* an activation that the layer before it can apply */
    DNN_HAS_ONE_OPERAND = 1 << 7, /* the other float inputs are parameters */
    /* Samples stay apart if all shapes keep their leading axis; see also `mixes_samples`. */
    DNN_KEEPS_SAMPLES_APART = 1 << 8,
    /* Its result swings with small differences in its last operand, which 8 bits would lose. */
    DNN_MAGNIFIES_ERRORS = 1 << 13,

    /* These tell apart the operators of one role. */
    DNN_IS_TRANSPOSED = 1 << 9, /* its windows are on the result */
    DNN_IS_GLOBAL = 1 << 10,    /* its window is the whole input */
    DNN_IS_LOGARITHMIC = 1 << 11,
    DNN_TAKES_BIAS = 1 << 12, /* as its third input */
} dnn_trait;

struct dnn_recipe;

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
    /* Whether samples affect one another although all shapes keep their leading axis. Without it,
     * they are taken to, unless a trait says otherwise. */
    bool (*mixes_samples)(const dnn_node *node);
    /* For samples on other axes: the output's axis whose every index depends on the same index of
     * this axis of this input, and on no other; or -1. Element-wise operators, selections,
     * reductions, joins and products need none. */
    int (*follow_axis)(const dnn_node *node, int input, int axis, int output);
    /* Builds the node from others if its first input has that rank or more, in place of `infer`:
     * see graph/composite/composite.h. */
    void (*recipe)(struct dnn_recipe *recipe);
    int recipe_from_rank;
    dnn_role role;
    unsigned traits;                               /* of every node */
    unsigned (*more_traits)(const dnn_node *node); /* by its attributes and constants */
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

/* All these are false for NULL, and for a node whose operator is not supported. */
static inline bool dnn_has_role(const dnn_node *node, dnn_role role)
{
    return node && node->op && node->op->role == role;
}

bool dnn_has_trait(const dnn_node *node, unsigned traits); /* any of them */
bool dnn_is_unary(const dnn_node *node, dnn_unary_kind function);
bool dnn_is_binary(const dnn_node *node, dnn_binary function);

/* Whether that input is an operand, in the sense of the traits. */
bool dnn_is_operand(const dnn_node *node, int input);

/* Whether its results hold nothing but elements of its first input. A join never counts. */
bool dnn_only_picks(const dnn_node *node);

/* One list per file; each ends with a row that has no name. */
extern const dnn_operator dnn_window_operators[], dnn_layer_operators[],
    dnn_elementwise_operators[], dnn_view_operators[], dnn_index_operators[],
    dnn_reduce_operators[], dnn_logic_operators[], dnn_indexed_operators[];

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

/* The `evaluate` of element-wise operators. */
const dnn_data *dnn_evaluate_function(const dnn_node *node, int output, dnn_heap *heap,
                                      dnn_error *error);

bool dnn_expect_same_type(const dnn_value *a, const dnn_value *b, dnn_error *error);

/* NumPy's rule: widens `shape` to cover `other`. */
bool dnn_broadcast(dnn_shape *shape, const dnn_shape *other, dnn_error *error);

/* Whether `operand` broadcasts onto `shape` with at most one value per channel. */
bool dnn_is_per_channel(const dnn_shape *operand, const dnn_shape *shape);

/* Whether an operand that is broadcast to `rank` axes ties a sample to its place in the batch. */
bool dnn_crosses_samples(const dnn_value *operand, int rank);

/* Whether any input does, where all are broadcast to the result. */
bool dnn_broadcast_mixes_samples(const dnn_node *node);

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

/* The same over a volume: the window's first axis, and the result's shape. */
bool dnn_node_depth_window(const dnn_node *node, dnn_window_axis *depth, dnn_shape *output,
                           dnn_error *error);

/* Whether it is a convolution or dense layer with one constant filter and bias per channel. */
bool dnn_node_has_fixed_filters(const dnn_node *node);

/* The Add that follows such a layer which takes no bias, and is its bias; or NULL. */
const dnn_node *dnn_bias_sum(const dnn_node *layer);

/* Such a layer's bias: its third input, or the constant of that Add; or NULL. */
dnn_value *dnn_node_bias(const dnn_node *layer);

bool dnn_node_unary(const dnn_node *node, dnn_unary *function, dnn_error *error);

/* Of any element-wise operator. */
bool dnn_node_function(const dnn_node *node, dnn_function *function, dnn_error *error);

/* Of CumSum. */
bool dnn_node_running_sum(const dnn_node *node, int *axis, dnn_running_sum *form, dnn_error *error);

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

/* Of a gather or scatter whose data and indices have these layouts. */
dnn_indexing dnn_node_indexing(const dnn_node *node, const dnn_layout *data,
                               const dnn_layout *indices);

/* What combines an element with its update; none if the update replaces it. */
bool dnn_node_scatter_function(const dnn_node *node, dnn_binary *function, dnn_error *error);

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
