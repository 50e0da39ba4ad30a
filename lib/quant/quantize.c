/* Writing chosen formats into the graph as QuantizeLinear and DequantizeLinear nodes. */
#include "quant/quantize.h"

#include <math.h>
#include <stdlib.h>

#include "graph/metadata.h"

/* A bias too wide for int32 is high * 2^24 + low; both parts are then exact in a float. */
enum { LOW_BIAS_BITS = 24 };

typedef struct rewriter {
    dnn_builder builder;
    const dnn_quantize_options *options;
    const dnn_qformat *formats; /* by index, for the values of the float graph */
    dnn_value **rounded_inputs; /* likewise: what to read in place of an input */
} rewriter;

bool dnn_quantize_settings(const dnn_quantize_options *given, dnn_quantize_options *options,
                           dnn_error *error)
{
    *options = given ? *given : (dnn_quantize_options){0};
    int *widths[] = {&options->weight_bits, &options->activation_bits};
    for (int i = 0; i < DNN_COUNT(widths); i++) {
        *widths[i] = *widths[i] ? *widths[i] : 8;
        if (*widths[i] != 8 && *widths[i] != 16)
            return dnn_fail(error, "a width of %d bits is not supported: only 8 and 16 are",
                            *widths[i]);
    }
    if ((unsigned)options->scheme > DNN_SCHEME_QFORMAT ||
        (unsigned)options->rounding > DNN_ROUND_FLOOR)
        return dnn_fail(error, "no such scheme or rounding rule");
    return true;
}

bool dnn_graph_is_quantized(const dnn_graph *graph)
{
    for (int i = 0; i < graph->node_count; i++) {
        if (dnn_node_is(graph->nodes[i], "DequantizeLinear"))
            return true;
    }
    return false;
}

static dnn_type storage_type(int bits, bool is_unsigned)
{
    if (bits <= 8)
        return is_unsigned ? DNN_UINT8 : DNN_INT8;
    return is_unsigned ? DNN_UINT16 : DNN_INT16;
}

/* Scales of 2^-(fraction + extra), and zero points of 0: scalars, or vectors of `count`. */
typedef struct scale_pair {
    dnn_value *scale, *zero_point;
} scale_pair;

static scale_pair build_scales(dnn_builder *builder, const char *name, dnn_type type, int count,
                               const int *fractions, int fraction_count, int extra)
{
    float *scales = dnn_build_alloc(builder, count, sizeof *scales);
    const int32_t *zeros = dnn_build_alloc(builder, count, sizeof *zeros);
    if (!scales || !zeros)
        return (scale_pair){0};
    for (int i = 0; i < count; i++)
        scales[i] = ldexpf(1, -(fractions[i % fraction_count] + extra));
    dnn_shape shape = {count > 1, {count}};
    scale_pair pair;
    pair.scale = dnn_build_array(builder, dnn_build_name(builder, name, "scale"), DNN_FLOAT32,
                                 shape, scales);
    pair.zero_point =
        dnn_build_array(builder, dnn_build_name(builder, name, "zero_point"), type, shape, zeros);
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
static dnn_value *build_rounding(dnn_builder *builder, const char *name, dnn_qformat format,
                                 dnn_value *real, dnn_value *result)
{
    dnn_type type = storage_type(format.bits, format.is_unsigned);
    scale_pair pair = build_scales(builder, name, type, 1, &format.fraction_bits, 1, 0);
    dnn_value *levels = dnn_build_finish(
        builder, build_conversion(builder, "QuantizeLinear",
                                  dnn_build_name(builder, name, "quantized"), real, pair));
    dnn_node *node = build_conversion(builder, "DequantizeLinear",
                                      dnn_build_name(builder, name, "dequantized"), levels, pair);
    if (result)
        dnn_build_output(builder, node, result);
    return dnn_build_finish(builder, node);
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

/* A constant's name goes to its replacement, unless another layer still reads it. */
static const char *inherit_name(dnn_builder *builder, dnn_value *constant)
{
    const char *name = constant->name;
    if (constant->reader_count == 1 && !constant->is_output)
        dnn_build_rename(builder, constant, dnn_build_name(builder, name, "float"));
    return name;
}

static dnn_value *build_weights(rewriter *self, dnn_value *old, const dnn_integer_layer *layer)
{
    dnn_builder *builder = &self->builder;
    const char *name = inherit_name(builder, old);
    dnn_type type = storage_type(self->options->weight_bits, false);
    size_t count = old->constant->count;
    void *stored = dnn_build_alloc(builder, count, dnn_type_size(type));
    if (stored)
        dnn_convert(DNN_INT16, layer->weights, type, stored, count);
    dnn_value *levels = dnn_build_constant(
        builder, dnn_build_name(builder, name, "quantized"), old->shape,
        dnn_data_in_memory(&builder->graph->pool, type, count, stored, builder->error));
    scale_pair pair = build_scales(builder, name, type, layer->fraction_count, layer->fractions,
                                   layer->fraction_count, 0);
    return build_dequantized(builder, name, levels, pair, layer->axis);
}

/* The bias shifted right by `shift`, less all above `mask`. */
static dnn_value *build_bias_part(dnn_builder *builder, const char *name,
                                  const dnn_integer_layer *layer, int input_fraction, int shift,
                                  int64_t mask)
{
    int32_t *part = dnn_build_alloc(builder, layer->channels, sizeof *part);
    if (!part)
        return NULL;
    for (int c = 0; c < layer->channels; c++)
        part[c] = (int32_t)(layer->bias[c] >> shift & mask);
    dnn_value *levels = dnn_build_array(builder, dnn_build_name(builder, name, "quantized"),
                                        DNN_INT32, (dnn_shape){1, {layer->channels}}, part);
    scale_pair pair =
        build_scales(builder, name, DNN_INT32, layer->fraction_count > 1 ? layer->channels : 1,
                     layer->fractions, layer->fraction_count, input_fraction - shift);
    return build_dequantized(builder, name, levels, pair, 0);
}

static dnn_value *build_bias(dnn_builder *builder, dnn_value *old, const dnn_integer_layer *layer,
                             int input_fraction)
{
    const char *name = inherit_name(builder, old);
    bool is_wide = false;
    for (int c = 0; c < layer->channels; c++)
        is_wide = is_wide || layer->bias[c] < INT32_MIN || layer->bias[c] > INT32_MAX;
    if (!is_wide)
        return build_bias_part(builder, name, layer, input_fraction, 0, -1);
    dnn_value *high = build_bias_part(builder, dnn_build_name(builder, name, "high"), layer,
                                      input_fraction, LOW_BIAS_BITS, -1);
    dnn_value *low = build_bias_part(builder, dnn_build_name(builder, name, "low"), layer,
                                     input_fraction, 0, (1 << LOW_BIAS_BITS) - 1);
    return dnn_build_simple(builder, "Add", name, high, low);
}

static void round_parameters(rewriter *self, dnn_node *node, dnn_qformat input)
{
    dnn_builder *builder = &self->builder;
    dnn_pool work = {0};
    dnn_integer_layer layer;
    if (dnn_build_check(
            builder, dnn_round_layer(node, input, self->options, &work, &layer, builder->error))) {
        node->inputs[1] = build_weights(self, node->inputs[1], &layer);
        if (layer.bias)
            node->inputs[2] = build_bias(builder, node->inputs[2], &layer, input.fraction_bits);
        dnn_node_drop_attribute(node, "alpha");
        dnn_node_drop_attribute(node, "beta");
    }
    dnn_pool_release(&work);
}

/* A rounded tensor keeps its name; what the layer computes before rounding gets a new one. */
static void rewrite_node(rewriter *self, dnn_node *node)
{
    dnn_builder *builder = &self->builder;
    dnn_qformat input_format = self->formats[node->inputs[0]->index];
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && self->rounded_inputs[node->inputs[i]->index])
            node->inputs[i] = self->rounded_inputs[node->inputs[i]->index];
    }
    if (dnn_is_weighted(node) && input_format.bits)
        round_parameters(self, node, input_format);
    dnn_build_append(builder, node);
    for (int i = 0; i < node->output_count; i++) {
        dnn_value *result = node->outputs[i];
        dnn_qformat format = self->formats[result->index];
        dnn_value *real =
            format.bits
                ? dnn_build_value(builder, dnn_build_name(builder, result->name, "unrounded"))
                : NULL;
        if (!real)
            continue;
        real->type = result->type;
        real->shape = result->shape;
        real->producer = node;
        node->outputs[i] = real;
        build_rounding(builder, result->name, format, real, result);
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
        dnn_qformat format = self->formats[input->index];
        if (format.bits)
            self->rounded_inputs[input->index] =
                build_rounding(builder, input->name, format, input, NULL);
    }
    for (int i = 0; i < count && !builder->failed; i++) {
        rewrite_node(self, nodes[i]);
        if (builder->failed)
            return dnn_node_failed(nodes[i], builder->error);
    }
    return !builder->failed;
}

bool dnn_quantize(dnn_graph *graph, const dnn_profile *profile, const dnn_quantize_options *options,
                  dnn_error *error)
{
    dnn_quantize_options settings;
    if (!dnn_quantize_settings(options, &settings, error))
        return false;
    if (dnn_graph_is_quantized(graph))
        return dnn_fail(error, "the model is quantized already");
    if (!dnn_prepare_for_integers(graph, &settings, error))
        return false;
    dnn_qformat *formats = dnn_choose_formats(graph, profile, &settings, error);
    rewriter self = {{graph, error, false}, &settings, formats, NULL};
    bool ok = formats && rewrite(&self, graph) && dnn_graph_tidy(graph, error) &&
              dnn_metadata_set_rounding(graph, settings.rounding, error) &&
              dnn_graph_set_property(graph, DNN_KEY_PLAN, NULL, error);
    free(formats);
    return ok;
}
