/* Deciding whether the samples along the leading axis can run one at a time. */
#include "graph/builder.h"
#include "graph/operator.h"

/* Stands in for an open batch size, so that whatever mixes samples shows in the shapes. */
enum { TRIAL_BATCH = 7 };

static bool all_lead_with(dnn_value *const *values, int count, int64_t batch)
{
    for (int i = 0; i < count; i++) {
        const dnn_value *value = values[i];
        if (value && !value->constant && (value->shape.rank == 0 || value->shape.dims[0] != batch))
            return false;
    }
    return true;
}

static void set_batch(dnn_graph *graph, int64_t batch)
{
    for (int i = 0; i < graph->input_count; i++)
        graph->inputs[i]->shape.dims[0] = batch;
}

static bool mixes_samples(const dnn_node *node)
{
    if (node->op->mixes_samples)
        return node->op->mixes_samples(node);
    return !dnn_has_trait(node, DNN_KEEPS_SAMPLES_APART);
}

static bool keeps_samples_apart(dnn_graph *graph, int64_t batch)
{
    set_batch(graph, batch);
    dnn_error ignored = {0};
    if (!dnn_graph_infer(graph, &ignored))
        return false;
    for (int i = 0; i < graph->output_count; i++) {
        if (graph->outputs[i]->constant)
            return false;
    }
    for (int i = 0; i < graph->node_count; i++) {
        const dnn_node *node = graph->nodes[i];
        if (node->outputs[0]->constant)
            continue;
        if (!all_lead_with(node->inputs, node->input_count, batch) ||
            !all_lead_with(node->outputs, node->output_count, batch) || mixes_samples(node))
            return false;
        /* A shape may carry the batch size to a Reshape, but not into the arithmetic. */
        bool computes_integers =
            node->op->binary || (node->outputs[0]->type == DNN_INT64 && !node->op->select);
        for (int j = 0; j < node->input_count; j++) {
            const dnn_value *input = node->inputs[j];
            if (input && input->depends_on_shape && (input->type != DNN_INT64 || computes_integers))
                return false;
        }
    }
    return true;
}

/* Makes each Reshape that spells out the batch size copy it from its input instead. */
static bool loosen_reshapes(dnn_graph *graph, dnn_error *error)
{
    dnn_builder builder = {.graph = graph, .error = error};
    for (int i = 0; i < graph->node_count && !builder.failed; i++) {
        dnn_node *node = graph->nodes[i];
        if (!dnn_has_role(node, DNN_ROLE_RESHAPE) || node->outputs[0]->constant ||
            dnn_shape_is_open(&node->outputs[0]->shape))
            continue;
        dnn_shape shape = node->outputs[0]->shape;
        shape.dims[0] = 0;
        dnn_value *target =
            dnn_build_int64s(&builder, node->inputs[1]->name, shape.dims, shape.rank);
        if (target) {
            node->inputs[1] = target;
            dnn_node_drop_attribute(node, "allowzero");
        }
    }
    return !builder.failed && dnn_graph_tidy(graph, error);
}

bool dnn_graph_single_sample(dnn_graph *graph, dnn_error *error)
{
    if (graph->input_count == 0 || graph->inputs[0]->shape.rank == 0)
        return true;
    int64_t declared = graph->inputs[0]->shape.dims[0];
    if (declared == 1 || !all_lead_with(graph->inputs, graph->input_count, declared))
        return true;
    bool is_apart = keeps_samples_apart(graph, declared == DNN_OPEN ? TRIAL_BATCH : declared);
    if (is_apart && declared != DNN_OPEN && !loosen_reshapes(graph, error))
        return false;
    if (!is_apart || !keeps_samples_apart(graph, 1))
        set_batch(graph, declared);
    return true;
}
