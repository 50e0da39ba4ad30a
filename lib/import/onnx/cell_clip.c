/* TFLite's LSTM may limit its cell state, and ONNX's cannot. In the Graph that limit is an
 * attribute, and in a file it is metadata. */
#include <math.h>

#include "graph/metadata.h"
#include "import/onnx/rewrite.h"

static const char KEY[] = "dnn.cell_clips";
static const char ATTRIBUTE[] = "cell_clip";

void dnn_onnx_store_cell_clip(dnn_builder *builder, dnn_node *node)
{
    if (!dnn_node_attribute(node, ATTRIBUTE) || builder->failed)
        return;
    float limit = dnn_node_float(node, ATTRIBUTE, 0);
    dnn_node_drop_attribute(node, ATTRIBUTE);
    if (isinf(limit))
        return;
    json_t *limits = dnn_metadata_load(builder->graph, KEY, builder->error);
    if (!dnn_build_check(builder, limits != NULL))
        return;
    if (json_object_size(limits) == 0)
        dnn_note(builder->error,
                 "layer '%s' keeps its cell state within %g, which other runtimes will not do",
                 node->name, limit);
    if (json_object_set_new(limits, node->name, json_real(limit)) != 0) {
        json_decref(limits);
        limits = NULL;
    }
    dnn_build_check(builder, dnn_metadata_store(builder->graph, KEY, limits, builder->error));
}

bool dnn_onnx_restore_cell_clips(dnn_builder *builder)
{
    dnn_graph *graph = builder->graph;
    if (!dnn_graph_property(graph, KEY))
        return true;
    json_t *limits = dnn_metadata_load(graph, KEY, builder->error);
    if (!limits)
        return false;
    for (int i = 0; i < graph->node_count; i++) {
        dnn_node *node = graph->nodes[i];
        const json_t *limit = json_object_get(limits, node->name);
        if (limit && dnn_node_is(node, "LSTM"))
            dnn_build_float(builder, node, ATTRIBUTE, (float)json_number_value(limit));
    }
    json_decref(limits);
    return !builder->failed && dnn_graph_set_property(graph, KEY, NULL, builder->error);
}
