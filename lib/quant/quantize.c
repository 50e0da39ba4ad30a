#include "quant/quantize.h"

bool dnn_quantize_settings(const dnn_quantize_options *given, dnn_quantize_options *options,
                           dnn_error *error)
{
    *options = given ? *given : (dnn_quantize_options){0};
    int *widths[] = {&options->weight_bits, &options->activation_bits};
    for (int i = 0; i < DNN_COUNT(widths); i++) {
        *widths[i] = *widths[i] ? *widths[i] : 8;
        if (*widths[i] < 4 || *widths[i] > 16)
            return dnn_fail(error, "a width of %d bits is not supported: only 4 to 16 are",
                            *widths[i]);
    }
    if ((unsigned)options->scheme > DNN_SCHEME_AFFINE ||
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

bool dnn_quantize(dnn_graph *graph, const dnn_profile *profile, const dnn_quantize_options *options,
                  dnn_error *error)
{
    dnn_quantize_options settings;
    if (!dnn_quantize_settings(options, &settings, error))
        return false;
    if (dnn_graph_is_quantized(graph))
        return dnn_fail(error, "the model is quantized already");
    dnn_design design = {0};
    bool ok = dnn_prepare_for_integers(graph, error) &&
              dnn_design_start(&design, graph, &settings, error) &&
              dnn_choose_formats(graph, profile, &design, error) &&
              dnn_round_layers(graph, &design, error) && dnn_apply_design(graph, &design, error);
    dnn_design_release(&design);
    return ok;
}
