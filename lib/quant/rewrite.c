/* Writing chosen formats into the graph as QuantizeLinear and DequantizeLinear nodes. */
#include <stdlib.h>

#include "graph/byte_bias.h"
#include "graph/metadata.h"
#include "quant/qdq.h"
#include "quant/uses.h"
#include "tensor/packed.h"

/* A bias too wide for int32 is high * 2^24 + low; both parts are then exact in a float. */
enum { LOW_BIAS_BITS = 24 };

typedef struct rewriter {
    dnn_builder builder;
    const dnn_quant_plan *plan;
    dnn_value **rounded_inputs; /* by value index: what to read in place of an input */
    int value_count;            /* of the graph as it was, which is all that the plan knows */
} rewriter;

static dnn_type storage_type(int bits, bool is_unsigned)
{
    if (bits <= 8)
        return is_unsigned ? DNN_UINT8 : DNN_INT8;
    return is_unsigned ? DNN_UINT16 : DNN_INT16;
}

/* Scalars, or vectors along an axis. */
typedef struct scale_pair {
    dnn_value *scale, *zero_point;
} scale_pair;

/* `count` scales that are `factor` times the steps, which repeat. */
static scale_pair build_scales(dnn_builder *builder, const char *name, dnn_type type, int count,
                               const float *steps, int step_count, float factor, int zero_point)
{
    float *scales = dnn_build_alloc(builder, count, sizeof *scales);
    void *zero_points = dnn_build_alloc(builder, count, dnn_type_size(type));
    if (!scales || !zero_points)
        return (scale_pair){0};
    for (int i = 0; i < count; i++) {
        scales[i] = steps[i % step_count] * factor;
        dnn_element_set_integer(type, zero_points, (size_t)i, zero_point);
    }
    dnn_shape shape = {count > 1, {count}};
    scale_pair pair;
    pair.scale = dnn_build_array(builder, dnn_build_name(builder, name, "scale"), DNN_FLOAT32,
                                 shape, scales);
    pair.zero_point = dnn_build_array(builder, dnn_build_name(builder, name, "zero_point"), type,
                                      shape, zero_points);
    return pair;
}

static dnn_node *build_conversion(dnn_builder *builder, const char *kind, const char *name,
                                  dnn_value *input, scale_pair pair)
{
    dnn_node *node = dnn_build_node(builder, kind, name, input);
    dnn_build_input(builder, node, pair.scale);
    dnn_build_input(builder, node, pair.zero_point);
    return node;
}

/* Rounds `real` into `result`, which is made if it is NULL. */
static dnn_value *build_round_trip(dnn_builder *builder, const char *name, dnn_quant_format format,
                                   dnn_value *real, dnn_value *result)
{
    dnn_type type = storage_type(format.bits, format.is_unsigned);
    scale_pair pair = build_scales(builder, name, type, 1, &format.step, 1, 1, format.zero_point);
    dnn_value *levels = dnn_build_finish(
        builder, build_conversion(builder, "QuantizeLinear",
                                  dnn_build_name(builder, name, "quantized"), real, pair));
    dnn_node *node = build_conversion(builder, "DequantizeLinear",
                                      dnn_build_name(builder, name, "dequantized"), levels, pair);
    if (result)
        dnn_build_output(builder, node, result);
    return dnn_build_finish(builder, node);
}

static dnn_value *build_clip(dnn_builder *builder, const char *name, dnn_quant_format format,
                             dnn_value *real)
{
    const char *const roles[] = {"lowest", "highest"};
    const int levels[] = {dnn_lowest_level(format), dnn_highest_level(format)};
    dnn_node *node =
        dnn_build_node(builder, "Clip", dnn_build_name(builder, name, "clipped"), real);
    for (int i = 0; i < DNN_COUNT(roles); i++)
        dnn_build_input(builder, node,
                        dnn_build_scalar(builder, dnn_build_name(builder, name, roles[i]),
                                         dnn_level_value(format, levels[i])));
    return dnn_build_finish(builder, node);
}

/* A format narrower than its storage needs a Clip. Where the operation before cannot take that
 * on, it comes after a first rounding, so that both stay in integers. */
static dnn_value *build_rounding(dnn_builder *builder, const char *name, dnn_quant_format format,
                                 bool takes_clip, dnn_value *real, dnn_value *result)
{
    if (format.bits % 8 != 0) {
        if (!takes_clip)
            real = build_round_trip(builder, dnn_build_name(builder, name, "unclipped"), format,
                                    real, NULL);
        real = build_clip(builder, name, format, real);
    }
    return build_round_trip(builder, name, format, real, result);
}

/* The real value of stored integers. */
static dnn_value *build_dequantized(dnn_builder *builder, const char *name, dnn_value *levels,
                                    scale_pair pair, int axis)
{
    dnn_node *node = build_conversion(builder, "DequantizeLinear", name, levels, pair);
    if (pair.scale && pair.scale->shape.rank > 0)
        dnn_build_int(builder, node, "axis", axis);
    return dnn_build_finish(builder, node);
}

const char *dnn_inherit_name(dnn_builder *builder, dnn_value *constant)
{
    const char *name = constant->name;
    if (constant->reader_count <= 1 && !constant->is_output)
        dnn_build_rename(builder, constant, dnn_build_name(builder, name, "float"));
    return name;
}

/* Levels of 4 bits go two to a byte. */
static const dnn_data *store_levels(dnn_builder *builder, int bits, const int16_t *levels,
                                    size_t count)
{
    dnn_heap *heap = &builder->graph->heap;
    if (bits == 4)
        return dnn_data_pack_nibbles(heap, levels, count, builder->error);
    dnn_type type = storage_type(bits, false);
    void *stored = dnn_build_alloc(builder, count, dnn_type_size(type));
    if (stored)
        dnn_convert(DNN_INT16, levels, type, stored, count);
    return dnn_data_in_memory(heap, type, count, stored, builder->error);
}

dnn_value *dnn_build_weights(dnn_builder *builder, dnn_value *old, const dnn_integer_layer *layer)
{
    const char *name = dnn_inherit_name(builder, old);
    dnn_type type = storage_type(layer->bits, false);
    size_t count = old->constant->count;
    int16_t *ordered = dnn_alloc(count, sizeof *ordered, builder->error);
    const dnn_data *stored = NULL;
    if (ordered) {
        dnn_reorder_filters(&layer->shape, true, layer->filters, ordered, sizeof *ordered);
        stored = store_levels(builder, layer->bits, ordered, count);
    }
    free(ordered);
    dnn_value *levels =
        dnn_build_constant(builder, dnn_build_name(builder, name, "quantized"), old->shape, stored);
    scale_pair pair =
        build_scales(builder, name, type, layer->step_count, layer->steps, layer->step_count, 1, 0);
    if (pair.zero_point && dnn_data_has_nibbles(stored)) {
        pair.zero_point->constant = dnn_data_pack_nibbles(
            &builder->graph->heap, NULL, (size_t)layer->step_count, builder->error);
        dnn_build_check(builder, pair.zero_point->constant != NULL);
    }
    return build_dequantized(builder, name, levels, pair, layer->shape.axis);
}

dnn_value *dnn_build_rounded(dnn_builder *builder, dnn_value *old, const float *numbers,
                             dnn_quant_format format)
{
    const char *name = dnn_inherit_name(builder, old);
    dnn_type type = storage_type(format.bits, format.is_unsigned);
    size_t count = old->constant->count;
    void *stored = dnn_build_alloc(builder, count, dnn_type_size(type));
    float low = (float)(dnn_lowest_level(format) - format.zero_point);
    float high = (float)(dnn_highest_level(format) - format.zero_point);
    for (size_t i = 0; stored && i < count; i++) {
        float steps =
            isnan(numbers[i]) ? 0 : dnn_nearest_level(numbers[i] / format.step, low, high);
        dnn_level_set(type, stored, i, (int32_t)steps + format.zero_point);
    }
    dnn_value *levels = dnn_build_constant(
        builder, dnn_build_name(builder, name, "quantized"), old->shape,
        dnn_data_in_memory(&builder->graph->heap, type, count, stored, builder->error));
    scale_pair pair = build_scales(builder, name, type, 1, &format.step, 1, 1, format.zero_point);
    return build_dequantized(builder, name, levels, pair, 0);
}

/* The bias shifted right by `shift`, less all above `mask`. */
static dnn_value *build_bias_part(dnn_builder *builder, const char *name,
                                  const dnn_integer_layer *layer, dnn_shape shape, int shift,
                                  int64_t mask)
{
    int32_t *part = dnn_build_alloc(builder, layer->shape.channels, sizeof *part);
    if (!part)
        return NULL;
    for (int c = 0; c < layer->shape.channels; c++)
        part[c] = (int32_t)(layer->bias[c] >> shift & mask);
    dnn_value *levels = dnn_build_array(builder, dnn_build_name(builder, name, "quantized"),
                                        DNN_INT32, shape, part);
    scale_pair pair =
        build_scales(builder, name, DNN_INT32, layer->step_count > 1 ? layer->shape.channels : 1,
                     layer->steps, layer->step_count, ldexpf(layer->input_step, shift), 0);
    return build_dequantized(builder, name, levels, pair, shape.rank - 1);
}

static dnn_value *build_bias(dnn_builder *builder, const char *name, const dnn_integer_layer *layer,
                             dnn_shape shape)
{
    bool is_wide = false;
    for (int c = 0; c < layer->shape.channels; c++)
        is_wide = is_wide || layer->bias[c] < INT32_MIN || layer->bias[c] > INT32_MAX;
    if (!is_wide)
        return build_bias_part(builder, name, layer, shape, 0, -1);
    dnn_value *high = build_bias_part(builder, dnn_build_name(builder, name, "high"), layer, shape,
                                      LOW_BIAS_BITS, -1);
    dnn_value *low = build_bias_part(builder, dnn_build_name(builder, name, "low"), layer, shape, 0,
                                     (1 << LOW_BIAS_BITS) - 1);
    return dnn_build_simple(builder, "Add", name, high, low);
}

static bool has_bias(const dnn_integer_layer *layer)
{
    for (int c = 0; c < layer->shape.channels; c++) {
        if (layer->bias[c] != 0)
            return true;
    }
    return false;
}

static void round_parameters(dnn_builder *builder, dnn_node *node, const dnn_integer_layer *layer)
{
    dnn_value *old_bias = dnn_node_input(node, 2);
    node->inputs[1] = dnn_build_weights(builder, node->inputs[1], layer);
    node->input_count = 2;
    if (dnn_has_trait(node, DNN_TAKES_BIAS) && (old_bias || has_bias(layer))) {
        const char *name = old_bias ? dnn_inherit_name(builder, old_bias)
                                    : dnn_build_name(builder, node->name, "bias");
        dnn_shape shape = {1, {layer->shape.channels}};
        dnn_build_input(builder, node, build_bias(builder, name, layer, shape));
    }
    dnn_node_drop_attribute(node, "alpha");
    dnn_node_drop_attribute(node, "beta");
}

/* A bias for stacked matrices is a row. ONNX Runtime would fuse a vector into a Gemm between
 * Reshapes, round those by itself, and from opset 21 then refuse its own graph. */
static dnn_shape bias_shape(const dnn_shape *product)
{
    int64_t channels = product->dims[product->rank - 1];
    return product->rank > 2 ? (dnn_shape){2, {1, channels}} : (dnn_shape){1, {channels}};
}

/* False unless the node adds the bias of a layer that the plan has rounded. */
static bool round_bias_sum(dnn_builder *builder, dnn_node *node, const dnn_node *original,
                           const dnn_quant_plan *plan)
{
    if (!dnn_is_binary(original, DNN_BINARY_ADD) || !dnn_linear_input(original))
        return false;
    const dnn_value *product = dnn_linear_input(original);
    if (dnn_bias_sum(product->producer) != original || plan->formats[product->index].bits)
        return false;
    const dnn_integer_layer *layer = &plan->layers[product->producer->index];
    int input = original->inputs[0] == product;
    dnn_value *old = node->inputs[input];
    const char *name = dnn_inherit_name(builder, old);
    dnn_shape shape = bias_shape(&product->shape);
    node->inputs[input] = layer->filters ? build_bias(builder, name, layer, shape)
                                         : dnn_build_constant(builder, name, shape, old->constant);
    return true;
}

void dnn_round_constants(dnn_builder *builder, dnn_node *node, const dnn_node *original,
                         const dnn_quant_plan *plan)
{
    const dnn_integer_layer *layer = &plan->layers[original->index];
    dnn_round_slopes(builder, node, plan->options, plan->formats[original->outputs[0]->index]);
    if (layer->filters)
        round_parameters(builder, node, layer);
    else if (!round_bias_sum(builder, node, original, plan))
        dnn_round_operands(builder, node, original, plan);
}

/* False for a constant that has just been rounded, which is a new value. */
static bool is_planned(const rewriter *self, const dnn_value *value)
{
    return value->index < self->value_count;
}

/* Whether the operation that the node is part of ends in an activation. */
static bool takes_clip(const rewriter *self, const dnn_node *node)
{
    const dnn_quant_plan *plan = self->plan;
    bool reads_levels =
        is_planned(self, node->inputs[0]) && plan->formats[node->inputs[0]->index].bits;
    bool is_arithmetic = node->op->binary && node->op->binary != DNN_BINARY_PRELU;
    bool continues = !reads_levels && !dnn_has_trait(node, DNN_MOVES_VALUES);
    return is_arithmetic || plan->layers[node->index].filters || continues;
}

/* Whether no level of the result can lie outside its format. */
static bool keeps_format(const rewriter *self, const dnn_node *node, const dnn_value *result)
{
    const int *leaders = self->plan->leaders;
    return dnn_only_picks(node) && is_planned(self, node->inputs[0]) &&
           leaders[node->inputs[0]->index] == leaders[result->index];
}

/* A rounded tensor keeps its name; what the node computes before rounding gets a new one. */
static dnn_value *detach_result(dnn_builder *builder, dnn_node *node, int output)
{
    const dnn_value *result = node->outputs[output];
    dnn_value *real = dnn_build_value(builder, dnn_build_name(builder, result->name, "unrounded"));
    if (!real)
        return NULL;
    real->type = result->type;
    real->shape = result->shape;
    real->producer = node;
    node->outputs[output] = real;
    return real;
}

static void round_result(rewriter *self, dnn_node *node, int output)
{
    dnn_builder *builder = &self->builder;
    dnn_value *result = node->outputs[output];
    dnn_quant_format format = self->plan->formats[result->index];
    bool is_within = keeps_format(self, node, result);
    dnn_value *real = detach_result(builder, node, output);
    if (is_within)
        build_round_trip(builder, result->name, format, real, result);
    else
        build_rounding(builder, result->name, format, takes_clip(self, node), real, result);
}

/* Takes the bias out of the layer, and adds it to the rounded sums. */
static void add_byte_bias(rewriter *self, dnn_node *node, dnn_quant_format format)
{
    dnn_builder *builder = &self->builder;
    const dnn_integer_layer *layer = &self->plan->layers[node->index];
    dnn_value *result = node->outputs[0];
    const char *name = result->name;
    float *levels = dnn_build_alloc(builder, layer->shape.channels, sizeof *levels);
    if (!levels)
        return;
    for (int c = 0; c < layer->shape.channels; c++)
        levels[c] = (float)layer->bias[c] * layer->input_step * layer->steps[0] / format.step;
    node->input_count = 2;
    const char *sums_name = dnn_build_name(builder, name, "sums");
    scale_pair pair = build_scales(builder, sums_name, DNN_INT16, 1, &format.step, 1, 1, 0);
    dnn_value *real = detach_result(builder, node, 0);
    dnn_value *sums = dnn_build_finish(
        builder, build_conversion(builder, "QuantizeLinear", sums_name, real, pair));
    pair.scale = dnn_build_scalar(builder, dnn_build_name(builder, sums_name, "unit"), 1);
    dnn_byte_bias terms = {.step = format.step};
    terms.sums =
        build_dequantized(builder, dnn_build_name(builder, sums_name, "levels"), sums, pair, 0);
    terms.bias =
        dnn_build_array(builder, dnn_build_name(builder, name, "bias_levels"), DNN_FLOAT32,
                        (dnn_shape){result->shape.rank - 1, {layer->shape.channels, 1, 1}}, levels);
    bool is_last = self->plan->formats[result->index].bits > 0;
    dnn_value *biased =
        is_last ? dnn_build_value(builder, dnn_build_name(builder, name, "biased")) : result;
    dnn_build_byte_bias(builder, name, terms, biased);
    if (is_last)
        build_round_trip(builder, name, format, biased, result);
}

/* PipeCNN has 8 bits before the activation, which only a leaky one can tell. */
static void round_results(rewriter *self, dnn_node *node)
{
    const dnn_quant_plan *plan = self->plan;
    const dnn_integer_layer *layer = &plan->layers[node->index];
    dnn_value *result = node->outputs[0];
    bool is_integer = layer->filters && plan->formats[node->inputs[0]->index].bits;
    if (is_integer && plan->options->scheme == DNN_SCHEME_PIPECNN) {
        const dnn_value *activated = dnn_rounded_result(plan, result);
        dnn_quant_format format = plan->formats[activated->index];
        if (layer->has_byte_bias) {
            add_byte_bias(self, node, format);
            return;
        }
        if (dnn_is_unary(activated->producer, DNN_UNARY_LEAKY_RELU) ||
            dnn_is_binary(activated->producer, DNN_BINARY_PRELU))
            build_round_trip(&self->builder, result->name, format,
                             detach_result(&self->builder, node, 0), result);
        if (node->outputs[0] != result)
            return;
    }
    for (int i = 0; i < node->output_count; i++) {
        if (plan->formats[node->outputs[i]->index].bits)
            round_result(self, node, i);
    }
}

static void rewrite_node(rewriter *self, dnn_node *node)
{
    dnn_round_constants(&self->builder, node, node, self->plan);
    dnn_build_append(&self->builder, node);
    if (!self->builder.failed)
        round_results(self, node);
    for (int i = 0; i < node->input_count && !self->builder.failed; i++) {
        const dnn_value *input = node->inputs[i];
        if (input && input->is_input && self->rounded_inputs[input->index])
            node->inputs[i] = self->rounded_inputs[input->index];
    }
}

static bool rewrite(rewriter *self, dnn_graph *graph)
{
    dnn_builder *builder = &self->builder;
    dnn_node **nodes = graph->nodes;
    int count = graph->node_count;
    self->rounded_inputs = dnn_build_alloc(builder, graph->value_count, sizeof(dnn_value *));
    graph->node_count = 0;
    for (int i = 0; i < graph->input_count && !builder->failed; i++) {
        dnn_value *input = graph->inputs[i];
        dnn_quant_format format = self->plan->formats[input->index];
        if (format.bits)
            self->rounded_inputs[input->index] =
                build_rounding(builder, input->name, format, false, input, NULL);
    }
    for (int i = 0; i < count && !builder->failed; i++) {
        rewrite_node(self, nodes[i]);
        if (builder->failed)
            return dnn_node_failed(nodes[i], builder->error);
    }
    return !builder->failed;
}

bool dnn_apply_quant_plan(dnn_graph *graph, const dnn_quant_plan *plan, dnn_error *error)
{
    rewriter self = {
        .builder = {graph, error, false}, .plan = plan, .value_count = graph->value_count};
    return rewrite(&self, graph) && dnn_graph_tidy(graph, error) &&
           dnn_metadata_set_rounding(graph, plan->options->rounding, error) &&
           dnn_graph_set_property(graph, DNN_KEY_PLAN, NULL, error);
}
