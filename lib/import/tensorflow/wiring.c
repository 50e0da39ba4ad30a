/* Edges, the order of the nodes, and what training left among them. */
#include <string.h>

#include "base/numbers.h"
#include "base/text.h"
#include "import/tensorflow/tensorflow.h"

enum { MAX_PORTS = 1 << 12 };

static const char SUMMARIES[] = "HistogramSummary ImageSummary MergeSummary ScalarSummary";

static bool is(const dnn_tf_node *node, const char *ops)
{
    return node && dnn_text_lists(ops, node->op);
}

dnn_tf_edge dnn_tf_find(dnn_tf *self, const char *name)
{
    dnn_builder *builder = self->layer.builder;
    const char *colon = strrchr(name, ':');
    int64_t port = 0;
    if (builder->failed)
        return (dnn_tf_edge){0};
    if (colon && dnn_text_to_integer(colon + 1, &port))
        name =
            dnn_heap_printf(&self->import->work, builder->error, "%.*s", (int)(colon - name), name);
    if (!dnn_build_check(builder, name != NULL) || port < 0 || port >= MAX_PORTS)
        return (dnn_tf_edge){0};
    dnn_tf_node *node = dnn_map_get(&self->names, name);
    if (node)
        node->output_count = dnn_max(node->output_count, (int)port + 1);
    return (dnn_tf_edge){node, (int)port};
}

const char *dnn_tf_name(dnn_tf *self, dnn_tf_edge edge)
{
    dnn_builder *builder = self->layer.builder;
    if (edge.port == 0 || builder->failed)
        return edge.node->name;
    const char *name =
        dnn_heap_printf(&self->import->work, builder->error, "%s:%d", edge.node->name, edge.port);
    return dnn_build_check(builder, name != NULL) ? name : "";
}

static bool add_node(dnn_tf *self, dnn_tf_node *node, const DnnTf__Node *proto)
{
    dnn_error *error = self->layer.builder->error;
    if (!proto->name || !proto->op || !dnn_text_is_utf8(proto->name) ||
        !dnn_text_is_utf8(proto->op))
        return dnn_fail(error, "damaged: node %d has no readable name and operator",
                        (int)(node - self->nodes) + 1);
    if (dnn_map_get(&self->names, proto->name))
        return dnn_fail(error, "two nodes are named '%s'", proto->name);
    *node = (dnn_tf_node){proto, proto->name, proto->op, .dead_port = -1};
    int usual = is(node, "Switch") || is(node, "TopKV2") ? 2 : 1;
    int64_t declared = dnn_tf_int(node, is(node, "Unpack") ? "num" : "num_split", usual);
    if (declared < 1 || declared > MAX_PORTS || proto->n_input > DNN_MAX_NODES)
        return dnn_fail(error, "layer '%s' has too many or too few inputs or results", node->name);
    node->output_count = (int)declared;
    node->inputs = dnn_heap_alloc(&self->import->work, proto->n_input, sizeof *node->inputs, error);
    return node->inputs && dnn_map_put(&self->names, &self->import->work, node->name, node, error);
}

/* An input is "name", "name:port", or "^name" where no data passes. */
static void add_edges(dnn_tf *self, dnn_tf_node *node, bool controls)
{
    for (size_t i = 0; i < node->proto->n_input; i++) {
        const char *name = node->proto->input[i];
        if ((name[0] == '^') != controls)
            continue;
        dnn_tf_edge edge = dnn_tf_find(self, name + controls);
        if (!edge.node && !controls)
            dnn_build_fail(self->layer.builder, "layer '%s' reads '%s', which is not in the graph",
                           node->name, name);
        if (!edge.node)
            continue;
        if (!is(node, SUMMARIES))
            edge.node->reader = node;
        /* Only a constant on a branch needs more than its data to tell whether it runs. */
        if (!controls || (node->input_count == 0 && is(edge.node, "Identity Switch")))
            node->inputs[node->edge_count++] = edge;
        node->input_count += !controls;
    }
}

static const dnn_tf_node *input_of(const dnn_tf_node *node, int index)
{
    return node && index < node->input_count ? node->inputs[index].node : NULL;
}

/* Uniform noise, which may have been scaled and shifted. */
static bool is_noise(const dnn_tf_node *node)
{
    for (int steps = 0; steps < 2 && is(node, "Add AddV2 Mul"); steps++)
        node = input_of(node, 0);
    return is(node, "RandomUniform");
}

/* floor(keep + noise) in early versions, and noise >= rate in later ones. */
static bool is_dropout_mask(const dnn_tf_node *node)
{
    if (is(node, "Floor") && is(input_of(node, 0), "Add AddV2"))
        return is_noise(input_of(input_of(node, 0), 1));
    if (is(node, "Cast"))
        node = input_of(node, 0);
    return is(node, "GreaterEqual") && is_noise(input_of(node, 0));
}

/* Dropout scales its input up and masks it. At inference it does neither. */
static void skip_dropout(dnn_tf_node *node)
{
    int mask = is(node, "Mul") ? 1 : 0;
    const dnn_tf_node *scaled = input_of(node, !mask);
    if (!is(node, "Mul Select SelectV2") || !is_dropout_mask(input_of(node, mask)) ||
        !is(scaled, "Div Mul RealDiv") || scaled->input_count != 2)
        return;
    node->op = "Identity";
    node->inputs[0] = scaled->inputs[0];
    node->input_count = node->edge_count = 1;
}

bool dnn_tf_link(dnn_tf *self, const DnnTf__Graph *graph)
{
    dnn_builder *builder = self->layer.builder;
    dnn_heap *work = &self->import->work;
    if (graph->n_node > DNN_MAX_NODES)
        return dnn_fail(builder->error, "more than %d nodes, which is the limit", DNN_MAX_NODES);
    self->node_count = (int)graph->n_node;
    self->nodes = dnn_heap_alloc(work, graph->n_node, sizeof *self->nodes, builder->error);
    self->order = dnn_heap_alloc(work, graph->n_node, sizeof(dnn_tf_node *), builder->error);
    if (!self->nodes || !self->order)
        return false;
    for (int i = 0; i < self->node_count; i++) {
        if (!add_node(self, &self->nodes[i], graph->node[i]))
            return false;
    }
    for (int i = 0; i < self->node_count; i++) {
        add_edges(self, &self->nodes[i], false);
        add_edges(self, &self->nodes[i], true);
    }
    for (int i = 0; i < self->node_count; i++)
        skip_dropout(&self->nodes[i]);
    return !builder->failed;
}

bool dnn_tf_is_result(const dnn_tf_node *node)
{
    return !node->reader && !is(node, SUMMARIES) && strncmp(node->name, "save/", 5) != 0 &&
           !is(node, "Assert Assign AssignAdd AssignSub AssignVariableOp Const NoOp Placeholder "
                     "PlaceholderWithDefault Switch VarHandleOp Variable VariableV2");
}

/* Without recursion, since graphs can be deep. The unused end of the order serves as the stack. */
void dnn_tf_demand(dnn_tf *self, dnn_tf_node *root)
{
    int top = self->node_count;
    if (!root->is_seen)
        self->order[--top] = root;
    root->is_seen = true;
    while (top < self->node_count) {
        dnn_tf_node *node = self->order[top];
        if (node->next_edge == node->edge_count || node->is_given) {
            top++;
            self->order[self->order_count++] = node;
            continue;
        }
        dnn_tf_node *input = node->inputs[node->next_edge++].node;
        if (!input->is_seen)
            self->order[--top] = input;
        input->is_seen = true;
    }
}
