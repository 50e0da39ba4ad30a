/* Building one node, and following the branch that inference takes. */
#include <string.h>

#include "base/text.h"
#include "import/tensorflow/tensorflow.h"

static bool is_dead(dnn_tf_edge edge)
{
    return edge.node->is_dead || edge.node->dead_port == edge.port;
}

/* A Merge needs one live input; anything else needs all. */
static bool runs(const dnn_tf_node *node)
{
    int dead = 0;
    for (int i = 0; i < node->edge_count; i++)
        dead += is_dead(node->inputs[i]);
    return dead == 0 || (strcmp(node->op, "Merge") == 0 && dead < node->edge_count);
}

/* Takes the live inputs. False if one comes later, as in a loop. */
static bool fetch_inputs(dnn_tf *self)
{
    dnn_nhwc_layer *layer = &self->layer;
    bool is_complete = true;
    layer->input_count = 0;
    for (int i = 0; i < self->node->input_count; i++) {
        dnn_tf_edge edge = self->node->inputs[i];
        if (is_dead(edge))
            continue;
        if (!edge.node->outputs)
            is_complete = false;
        else if (edge.node->outputs[edge.port].value)
            layer->inputs[layer->input_count++] = edge.node->outputs[edge.port];
        else
            dnn_build_fail(layer->builder, "reading result %d of '%s' is not supported", edge.port,
                           edge.node->name);
    }
    return is_complete;
}

static void build_switch(dnn_tf *self, dnn_tf_node *node)
{
    dnn_nhwc_layer *layer = &self->layer;
    const dnn_value *flag = layer->inputs[1].value;
    if (!flag || !flag->constant) {
        dnn_nhwc_stand_in(layer, "Switch on a computed value");
        return;
    }
    int taken = dnn_nhwc_list(layer, 1).items[0] != 0;
    node->dead_port = !taken;
    layer->outputs[taken] = layer->inputs[0];
}

/* With NCHW, the origin's tensor is what the rules know as the planar form of an NHWC one. */
static void apply(dnn_tf *self, const dnn_tf_operator *op)
{
    dnn_nhwc_layer *layer = &self->layer;
    dnn_builder *builder = layer->builder;
    const char *format = dnn_tf_string(self->node, "data_format", "NHWC");
    if (layer->input_count < op->min_inputs || layer->input_count > op->max_inputs)
        dnn_build_fail(builder, "%d inputs are not supported", layer->input_count);
    if (!dnn_text_lists("NHWC NCHW", format))
        dnn_build_fail(builder, "the data_format '%s' is not supported", format);
    layer->kind = op->kind ? op->kind : self->node->op;
    if (op->prepare && !builder->failed)
        op->prepare(self);
    bool has_channels_first =
        strcmp(format, "NCHW") == 0 && dnn_nhwc_shape(layer->inputs[0]).rank > 2;
    if (has_channels_first && dnn_nhwc_shape(layer->inputs[0]).rank != 4)
        dnn_build_fail(builder, "NCHW is supported on four axes only");
    if (has_channels_first)
        layer->inputs[0] = (dnn_nhwc){dnn_nhwc_plain(builder, layer->inputs[0]), true};
    if (builder->failed)
        return;
    layer->outputs[0] = op->rule(layer);
    if (has_channels_first)
        layer->outputs[0] = (dnn_nhwc){dnn_nhwc_planar(builder, layer->outputs[0]), false};
}

static bool is_training_flag(const dnn_tf_node *node)
{
    return dnn_text_lists("Placeholder PlaceholderWithDefault", node->op) &&
           dnn_tf_type(node, "dtype", DNN_FLOAT32) == DNN_BOOL;
}

static void build_layer(dnn_tf *self, dnn_tf_node *node)
{
    dnn_nhwc_layer *layer = &self->layer;
    const dnn_tf_operator *op = dnn_tf_operator_named(node->op);
    if (!fetch_inputs(self)) {
        dnn_nhwc_stand_in(layer, "loops");
    } else if (is_training_flag(node)) {
        dnn_note(layer->builder->error, "the flag '%s' is taken to be false, as for inference",
                 node->name);
        layer->outputs[0].value =
            dnn_build_array(layer->builder, node->name, DNN_BOOL, (dnn_shape){0}, &(bool){false});
    } else if (strcmp(node->op, "Switch") == 0) {
        build_switch(self, node);
    } else if (strcmp(node->op, "Merge") == 0 && layer->input_count == 1) {
        layer->outputs[0] = layer->inputs[0];
    } else if (dnn_text_lists("VarHandleOp Variable VariableV2", node->op)) {
        dnn_nhwc_stand_in(layer, "variables, in a graph that is not frozen");
    } else if (strcmp(node->op, "Placeholder") == 0) {
        dnn_nhwc_stand_in(layer, "Placeholder that holds no numbers");
    } else if (!op || dnn_nhwc_reads_unknown(layer)) {
        dnn_nhwc_stand_in(layer, op ? NULL : node->op);
    } else {
        apply(self, op);
    }
}

bool dnn_tf_build(dnn_tf *self, dnn_tf_node *node)
{
    dnn_nhwc_layer *layer = &self->layer;
    dnn_builder *builder = layer->builder;
    int first_new_value = builder->graph->value_count;
    self->node = node;
    node->is_dead = !runs(node);
    if (node->is_dead || !dnn_nhwc_start(layer, node->name, node->input_count, node->output_count,
                                         &self->import->work))
        return !builder->failed;
    build_layer(self, node);
    node->outputs = layer->outputs;
    for (int port = 0; port < node->output_count && !builder->failed; port++) {
        if (!node->outputs[port].value)
            continue;
        node->outputs[port] = dnn_nhwc_fresh(layer, node->outputs[port], first_new_value);
        dnn_nhwc_rename(builder, node->outputs[port].value,
                        dnn_tf_name(self, (dnn_tf_edge){node, port}));
    }
    return !builder->failed || dnn_fail_at(builder->error, "layer '%s' (%s)", node->name, node->op);
}
