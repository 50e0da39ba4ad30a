/* What a model means: nodes with the semantics of ONNX opset 21, on NCHW tensors. */
#ifndef DNN_GRAPH_GRAPH_H
#define DNN_GRAPH_GRAPH_H

#include "base/map.h"
#include "tensor/data.h"

typedef struct dnn_node dnn_node;
typedef struct dnn_operator dnn_operator;

typedef struct dnn_value {
    const char *name;
    int index; /* below the graph's value_count */
    dnn_type type;
    dnn_shape shape;
    dnn_node *producer; /* NULL for inputs and stored constants */
    /* Stored, or worked out by inference where there is a producer. */
    const dnn_data *constant;
    bool depends_on_shape; /* such a constant changes with the inputs' shapes */
    int lazy_steps;        /* at most this many nodes compute it whenever it is read */
    /* Kept by dnn_graph_tidy. A node that reads the value twice counts twice. */
    int reader_count;
    dnn_node *last_reader;
    bool is_input, is_output;
    bool is_state; /* such an input or output */
} dnn_value;

/* The letters are those of an operator's attribute list. */
typedef enum dnn_attribute_kind {
    DNN_ATTRIBUTE_INT = 'i',
    DNN_ATTRIBUTE_INTS = 'I',
    DNN_ATTRIBUTE_FLOAT = 'f',
    DNN_ATTRIBUTE_FLOATS = 'F',
    DNN_ATTRIBUTE_STRING = 's',
    DNN_ATTRIBUTE_WORDS = 'S', /* `count` strings, in `string` with a space after each */
    DNN_ATTRIBUTE_TENSOR = 't',
    DNN_ATTRIBUTE_OTHER = '?',
} dnn_attribute_kind;

typedef struct dnn_attribute {
    const char *name;
    dnn_attribute_kind kind;
    size_t count; /* of ints or floats */
    const int64_t *ints;
    const float *floats;
    const char *string;
    const dnn_value *tensor;
} dnn_attribute;

struct dnn_node {
    const char *name;
    const char *kind;
    const dnn_operator *op; /* NULL if the kind is not supported */
    dnn_value **inputs;     /* NULL where an optional one is absent */
    dnn_value **outputs;
    dnn_attribute *attributes;
    int input_count, output_count, attribute_count;
    int index; /* kept by dnn_graph_tidy */
};

typedef struct dnn_property {
    const char *key, *text;
} dnn_property;

/* A zeroed graph is empty. Everything it points to lives in its heap or its sources. */
typedef struct dnn_graph {
    dnn_heap heap;
    dnn_source **sources;
    dnn_node **nodes;
    dnn_value **inputs, **outputs;
    dnn_property *properties;
    int source_count, node_count, input_count, output_count, property_count, value_count;
    int state_count; /* see graph/state.h; a copy of a graph has none */
    dnn_map values, node_names;
} dnn_graph;

/* The inputs that a user gives, and the outputs that a user gets. They come first. */
static inline int dnn_given_count(const dnn_graph *graph)
{
    return graph->input_count - graph->state_count;
}

static inline int dnn_result_count(const dnn_graph *graph)
{
    return graph->output_count - graph->state_count;
}

void dnn_graph_release(dnn_graph *graph);

/* The graph closes the source when it is released, or at once if this fails. Passes NULL on. */
dnn_source *dnn_graph_own(dnn_graph *graph, dnn_source *source, dnn_error *error);

/* Puts the name of the model's file before the message, unless `ok`. Returns `ok`. */
bool dnn_graph_locate(const dnn_graph *graph, bool ok, dnn_error *error);

/* NULL if absent. */
const char *dnn_graph_property(const dnn_graph *graph, const char *key);

/* Copies both; a NULL text removes the property. */
bool dnn_graph_set_property(dnn_graph *graph, const char *key, const char *text, dnn_error *error);

/* Drops the nodes that no output needs, puts each after its producers, and counts readers. */
bool dnn_graph_tidy(dnn_graph *graph, dnn_error *error);

/* Works out every type, shape and derivable constant. */
bool dnn_graph_infer(dnn_graph *graph, dnn_error *error);

/* The tensor of that name, or else the result of the layer of that name; NULL and an error. */
dnn_value *dnn_graph_find(const dnn_graph *graph, const char *name, dnn_error *error);

/* Makes these the inputs and outputs. An empty list keeps what is there. Tidies. */
bool dnn_graph_cut(dnn_graph *graph, dnn_value **from, int from_count, dnn_value **to, int to_count,
                   dnn_error *error);

/* Sets the inputs' leading dimension to 1 if every node treats that axis independently, and
 * otherwise changes nothing. Leaves the graph to be inferred again. */
bool dnn_graph_single_sample(dnn_graph *graph, dnn_error *error);

/* The one node that reads `value`, if nothing else needs it; otherwise NULL. */
dnn_node *dnn_value_sole_reader(const dnn_value *value);

#endif
