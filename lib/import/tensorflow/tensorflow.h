/* What the parts of the TensorFlow reader share. */
#ifndef DNN_IMPORT_TENSORFLOW_TENSORFLOW_H
#define DNN_IMPORT_TENSORFLOW_TENSORFLOW_H

#include "import/nhwc/nhwc.h"
#include "import/tensorflow.pb-c.h"

typedef struct dnn_tf_node dnn_tf_node;

/* One result of a node. */
typedef struct dnn_tf_edge {
    dnn_tf_node *node;
    int port;
} dnn_tf_edge;

struct dnn_tf_node {
    const DnnTf__Node *proto;
    const char *name, *op;
    /* Those with data, then those that only say "run after". */
    dnn_tf_edge *inputs;
    int input_count, edge_count;
    int output_count;
    const dnn_tf_node *reader; /* any one */
    int next_edge;             /* for sorting */
    bool is_seen;
    bool is_given;     /* it is cut from with a shape, so nothing before it is needed */
    bool is_dead;      /* on the branch of a Switch that is not taken */
    int dead_port;     /* a Switch's; otherwise -1 */
    dnn_nhwc *outputs; /* NULL until it is built */
};

typedef struct dnn_tf {
    dnn_nhwc_layer layer; /* first, so that TensorFlow's own rules can find the rest */
    dnn_import *import;
    dnn_tf_node *nodes;
    int node_count;
    dnn_map names;
    dnn_tf_node **order; /* what the outputs need, each after its inputs */
    int order_count;
    bool is_weightless;
    const dnn_tf_node *node; /* the one at hand */
} dnn_tf;

/* Makes the nodes and their edges, and takes out dropout. */
bool dnn_tf_link(dnn_tf *self, const DnnTf__Graph *graph);

/* From "name" or "name:port". Its node is NULL if there is none. */
dnn_tf_edge dnn_tf_find(dnn_tf *self, const char *name);

/* The reverse; without ":0". */
const char *dnn_tf_name(dnn_tf *self, dnn_tf_edge edge);

/* Whether the node is a result of the model: nothing reads it, and it does not serve training. */
bool dnn_tf_is_result(const dnn_tf_node *node);

/* Adds the node and what it needs to the order. */
void dnn_tf_demand(dnn_tf *self, dnn_tf_node *root);

/* NULL if absent, as it may be where it has its default. */
const DnnTf__Value *dnn_tf_attribute(const dnn_tf_node *node, const char *name);
int64_t dnn_tf_int(const dnn_tf_node *node, const char *name, int64_t fallback);
float dnn_tf_float(const dnn_tf_node *node, const char *name, float fallback);
bool dnn_tf_flag(const dnn_tf_node *node, const char *name, bool fallback);
const char *dnn_tf_string(const dnn_tf_node *node, const char *name, const char *fallback);

/* DNN_NO_TYPE for one that is none of ours. */
dnn_type dnn_tf_type(const dnn_tf_node *node, const char *name, dnn_type fallback);

/* Has DNN_UNKNOWN_RANK if it says so. NULL is a scalar's. */
dnn_shape dnn_tf_shape(dnn_builder *builder, const DnnTf__Shape *proto);

/* Whether there are filters, and none of them has values. */
bool dnn_tf_lacks_weights(const dnn_tf *self);

typedef struct dnn_tf_operator {
    const char *names; /* with spaces between them */
    int min_inputs, max_inputs;
    dnn_nhwc_rule *rule;
    const char *kind;
    void (*prepare)(dnn_tf *self); /* reads attributes, and puts the inputs in the rule's order */
} dnn_tf_operator;

/* NULL if it is not supported. */
const dnn_tf_operator *dnn_tf_operator_named(const char *name);

void dnn_tf_list_operators(dnn_kind_list *list);

/* Sets the node's outputs, or finds that it is dead. */
bool dnn_tf_build(dnn_tf *self, dnn_tf_node *node);

static inline dnn_tf *dnn_tf_of(dnn_nhwc_layer *layer)
{
    return (dnn_tf *)layer;
}

/* The rules that are TensorFlow's own. */
dnn_nhwc_rule dnn_tf_constant, dnn_tf_identity, dnn_tf_batch_norm, dnn_tf_old_batch_norm,
    dnn_tf_dequantize, dnn_tf_fake_quantize, dnn_tf_clip;

#endif
