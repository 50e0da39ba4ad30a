#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "graph/operator.h"
#include "quant/plan.h"
#include "quant/uses.h"

static bool has_weights(const dnn_node *node)
{
    if (dnn_has_role(node, DNN_ROLE_MATMUL))
        return !node->inputs[0]->constant != !node->inputs[1]->constant;
    return dnn_is_weighted(node) || dnn_has_role(node, DNN_ROLE_BATCH_NORM) ||
           dnn_has_role(node, DNN_ROLE_RECURRENT);
}

static bool ends_backbone(const dnn_node *node)
{
    if (has_weights(node))
        return true;
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && dnn_bias_sum(node->inputs[i]->producer) == node)
            return true;
    }
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i]->is_state)
            return true;
    }
    return false;
}

bool *dnn_find_backbone(const dnn_graph *graph, dnn_error *error)
{
    bool *is_backbone = dnn_alloc(graph->node_count, sizeof *is_backbone, error);
    for (int i = graph->node_count - 1; is_backbone && i >= 0; i--) {
        const dnn_node *node = graph->nodes[i];
        is_backbone[i] = is_backbone[i] || ends_backbone(node);
        for (int j = 0; is_backbone[i] && j < node->input_count; j++) {
            if (node->inputs[j] && node->inputs[j]->producer)
                is_backbone[node->inputs[j]->producer->index] = true;
        }
    }
    return is_backbone;
}

static dnn_value *floats_from(dnn_builder *builder, const dnn_node *node, const char *role,
                              dnn_shape shape, const double *numbers)
{
    dnn_value *value = dnn_build_array(builder, dnn_build_name(builder, node->name, role),
                                       DNN_FLOAT64, shape, numbers);
    if (value) {
        value->type = DNN_FLOAT32;
        value->constant =
            dnn_data_converted(&builder->graph->heap, value->constant, DNN_FLOAT32, builder->error);
        dnn_build_check(builder, value->constant != NULL);
    }
    return value;
}

static void make_depthwise(dnn_builder *builder, dnn_node *node, dnn_heap *work)
{
    dnn_affine affine;
    if (!dnn_build_check(builder, dnn_node_affine(node, work, &affine, builder->error)) ||
        !affine.input)
        return;
    int rank = affine.input->shape.rank;
    int64_t channels = (int64_t)affine.channels;
    if (rank != 3 && rank != 4)
        return;
    node->op = dnn_operator_named("Conv");
    node->kind = node->op->name;
    node->input_count = node->attribute_count = 0;
    dnn_build_input(builder, node, affine.input);
    dnn_build_input(builder, node,
                    floats_from(builder, node, "weights", (dnn_shape){rank, {channels, 1, 1, 1}},
                                affine.scales));
    dnn_build_input(builder, node,
                    floats_from(builder, node, "bias", (dnn_shape){1, {channels}}, affine.shifts));
    dnn_build_int(builder, node, "group", channels);
}

/* One that is not zero stays so. */
static double round_slope(double slope, int bits)
{
    double steps = rint(ldexp(slope, bits - 1));
    return ldexp(steps == 0 && slope != 0 ? copysign(1, slope) : steps, 1 - bits);
}

void dnn_round_slopes(dnn_builder *builder, dnn_node *node, const dnn_quantize_options *options,
                      dnn_quant_format result)
{
    /* Beside narrow sums, an affine multiplier has the bits for any slope. */
    if (!result.bits || (options->scheme == DNN_SCHEME_AFFINE && result.bits <= 8))
        return;
    int bits = dnn_max(result.bits, 8);
    if (dnn_is_unary(node, DNN_UNARY_LEAKY_RELU))
        dnn_build_float(
            builder, node, "alpha",
            (float)round_slope(dnn_node_float(node, "alpha", node->op->unary.alpha), bits));
    if (!dnn_is_binary(node, DNN_BINARY_PRELU) || !node->inputs[1]->constant)
        return;
    const dnn_value *old = node->inputs[1];
    double *slopes =
        dnn_data_load(old->constant, DNN_FLOAT64, &builder->graph->heap, builder->error);
    for (size_t i = 0; slopes && i < old->constant->count; i++)
        slopes[i] = round_slope(slopes[i], bits);
    dnn_value *rounded = dnn_build_check(builder, slopes != NULL)
                             ? floats_from(builder, node, "rounded_slopes", old->shape, slopes)
                             : NULL;
    if (rounded)
        node->inputs[1] = rounded;
}

static void make_product_of_square(dnn_builder *builder, dnn_node *node)
{
    const dnn_value *exponent = dnn_is_binary(node, DNN_BINARY_POW) ? node->inputs[1] : NULL;
    float power = 0;
    if (!exponent || !exponent->constant || exponent->constant->count != 1 ||
        !dnn_shape_equal(&node->inputs[0]->shape, &node->outputs[0]->shape) ||
        !dnn_build_check(builder, dnn_node_scalar(node, 1, &power, builder->error)) || power != 2)
        return;
    node->op = dnn_operator_named("Mul");
    node->kind = node->op->name;
    node->inputs[1] = node->inputs[0];
}

/* Whether a linear node has an integer form that is better than a layer of its own, with 8-bit
 * weights between 8-bit tensors. `is_kept` says so of the nodes after it. */
static bool has_better_form(const dnn_node *node, const dnn_tensor_use *uses, const bool *is_kept)
{
    const dnn_value *input = dnn_linear_input(node);
    const dnn_value *result = node->outputs[0];
    dnn_tensor_use before = uses[input->index];
    dnn_tensor_use after = uses[result->index];
    if (before.exemption == DNN_EXEMPT_AS_RAW || before.exemption == DNN_EXEMPT_IN_PRODUCT ||
        after.exemption == DNN_EXEMPT_IN_PRODUCT || dnn_is_wide(before))
        return true;
    const dnn_node *reader = result->last_reader;
    return after.exemption == DNN_EXEMPT_IN_CURVE && is_kept[reader->index];
}

static void make_layers(dnn_builder *builder, const bool *is_backbone, const dnn_tensor_use *uses,
                        bool *is_kept)
{
    for (int i = builder->graph->node_count - 1; i >= 0 && !builder->failed; i--) {
        dnn_node *node = builder->graph->nodes[i];
        bool is_linear = dnn_linear_input(node) != NULL;
        if (dnn_has_trait(node, DNN_IS_EPILOGUE)) {
            const dnn_value *result = node->outputs[0];
            is_kept[i] = uses[result->index].exemption == DNN_EXEMPT_IN_CURVE &&
                         is_kept[result->last_reader->index];
        } else {
            is_kept[i] = !is_linear || has_better_form(node, uses, is_kept);
        }
        dnn_heap work = {0};
        if (is_backbone[i] && is_linear && !is_kept[i])
            make_depthwise(builder, node, &work);
        dnn_heap_release(&work);
    }
}

bool dnn_prepare_for_integers(dnn_graph *graph, const dnn_profile *profile,
                              const dnn_quantize_options *options, dnn_error *error)
{
    dnn_heap work = {0};
    bool *is_backbone = dnn_find_backbone(graph, error);
    bool *is_kept = dnn_heap_alloc(&work, graph->node_count, sizeof *is_kept, error);
    const dnn_tensor_use *uses = dnn_find_uses(graph, profile, options, &work, error);
    dnn_builder builder = {graph, error, !is_backbone || !is_kept || !uses};
    if (!builder.failed)
        make_layers(&builder, is_backbone, uses, is_kept);
    for (int i = 0; i < graph->node_count && !builder.failed; i++)
        make_product_of_square(&builder, graph->nodes[i]);
    free(is_backbone);
    dnn_heap_release(&work);
    return !builder.failed && dnn_graph_tidy(graph, error);
}
