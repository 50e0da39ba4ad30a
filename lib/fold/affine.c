/* Folding batch norm, scales and biases into weights, which stay in their file. */
#include <math.h>

#include "fold/fold.h"
#include "graph/operator.h"

bool dnn_is_stored_float(const dnn_value *value)
{
    return value->constant && !value->producer && value->type == DNN_FLOAT32;
}

static bool is_dense(const dnn_node *node)
{
    return dnn_has_role(node, DNN_ROLE_MATMUL) && node->inputs[0]->shape.rank == 2 &&
           node->inputs[1]->shape.rank == 2;
}

/* Why the layer before cannot take the scales and shifts; NULL if it can. */
static const char *obstacle(const dnn_node *node, const dnn_affine *affine)
{
    const dnn_node *layer = affine->input->producer;
    if (!is_dense(layer) && !dnn_has_role(layer, DNN_ROLE_CONVOLUTION) &&
        !dnn_has_role(layer, DNN_ROLE_BATCH_NORM))
        return "it does not directly follow a convolution, a dense layer or a batch norm";
    if (dnn_value_sole_reader(affine->input) != node)
        return "the tensor before it is an output or has another reader";
    const dnn_value *bias = dnn_node_input(layer, 2);
    if (!dnn_is_stored_float(layer->inputs[1]) || (bias && !dnn_is_stored_float(bias)))
        return "the weights before it are not float32 constants";
    if (bias && is_dense(layer) && !dnn_is_per_channel(&bias->shape, &affine->input->shape))
        return "the bias before it differs from row to row";
    for (size_t c = 0; c < affine->channels; c++) {
        if (!isfinite(affine->scales[c]) || !isfinite(affine->shifts[c]))
            return "it is not finite";
    }
    return NULL;
}

/* A shared constant is left to its other readers. */
static void replace_constant(dnn_builder *builder, dnn_node *layer, int index, const char *role,
                             dnn_shape shape, const dnn_data *data)
{
    dnn_value *old = dnn_node_input(layer, index);
    if (!dnn_build_check(builder, data != NULL))
        return;
    if (old && old->reader_count <= 1 && !old->is_output) {
        old->shape = shape;
        old->constant = data;
        return;
    }
    dnn_value *fresh =
        dnn_build_constant(builder, dnn_build_name(builder, layer->name, role), shape, data);
    if (index == layer->input_count)
        dnn_build_input(builder, layer, fresh);
    else if (fresh)
        layer->inputs[index] = fresh;
}

static void scale_weights(dnn_builder *builder, dnn_node *layer, const dnn_affine *affine)
{
    const dnn_value *weights = layer->inputs[1];
    dnn_channel_scales channels = {.run = weights->constant->count / affine->channels,
                                   .count = affine->channels};
    if (is_dense(layer) && !dnn_node_int(layer, "transB", 0))
        channels.run = 1;
    /* Transposed weights are in, out / groups, height, width: each input has its group's scales. */
    size_t per_group = affine->channels;
    size_t inputs_per_group = 1;
    if (dnn_has_trait(layer, DNN_IS_TRANSPOSED)) {
        per_group = (size_t)weights->shape.dims[1];
        inputs_per_group = (size_t)(weights->shape.dims[0] / dnn_node_int(layer, "group", 1));
        channels.count = (size_t)weights->shape.dims[0] * per_group;
        channels.run = weights->constant->count / channels.count;
    }
    double *scales = dnn_build_alloc(builder, channels.count, sizeof *scales);
    if (!scales)
        return;
    for (size_t i = 0; i < channels.count; i++)
        scales[i] = affine->scales[i / per_group / inputs_per_group * per_group + i % per_group];
    channels.scales = scales;
    replace_constant(
        builder, layer, 1, "weights", weights->shape,
        dnn_data_scaled(&builder->graph->heap, weights->constant, channels, builder->error));
}

static void update_bias(dnn_builder *builder, dnn_node *layer, const dnn_affine *affine,
                        dnn_heap *work)
{
    const dnn_value *old = dnn_node_input(layer, 2);
    const double *before =
        old ? dnn_data_load(old->constant, DNN_FLOAT64, work, builder->error) : NULL;
    float *bias = dnn_build_alloc(builder, affine->channels, sizeof *bias);
    if (!dnn_build_check(builder, before || !old))
        return;
    double beta = dnn_node_float(layer, "beta", 1);
    for (size_t c = 0; c < affine->channels; c++) {
        double had = before ? beta * before[c % old->constant->count] : 0;
        bias[c] = (float)(had * affine->scales[c] + affine->shifts[c]);
    }
    dnn_node_drop_attribute(layer, "beta");
    replace_constant(builder, layer, 2, "bias", (dnn_shape){1, {(int64_t)affine->channels}},
                     dnn_data_in_memory(&builder->graph->heap, DNN_FLOAT32, affine->channels, bias,
                                        builder->error));
}

static void absorb(dnn_builder *builder, dnn_node *node, const dnn_affine *affine, dnn_heap *work)
{
    dnn_node *layer = affine->input->producer;
    bool only_shifts = true;
    for (size_t c = 0; c < affine->channels; c++)
        only_shifts = only_shifts && affine->scales[c] == 1;
    if (is_dense(layer)) {
        layer->op = dnn_operator_named("Gemm");
        layer->kind = layer->op->name;
    }
    if (!only_shifts)
        scale_weights(builder, layer, affine);
    update_bias(builder, layer, affine, work);
    dnn_fold_into_producer(node, affine->input);
}

void dnn_fold_affine(dnn_builder *builder, dnn_node *node, bool explain)
{
    dnn_heap work = {0};
    dnn_affine affine;
    if (dnn_build_check(builder, dnn_node_affine(node, &work, &affine, builder->error)) &&
        affine.input && !affine.input->constant) {
        const char *reason = obstacle(node, &affine);
        if (explain && reason)
            dnn_note(builder->error, "%s (%s): not folded: %s", node->name, node->kind, reason);
        else if (explain)
            dnn_note(builder->error, "%s (%s): folded into %s", node->name, node->kind,
                     affine.input->producer->name);
        if (!reason)
            absorb(builder, node, &affine, &work);
    }
    dnn_heap_release(&work);
}
