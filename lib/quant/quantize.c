#include "quant/quantize.h"

#include "base/numbers.h"
#include "base/threads.h"
#include "graph/operator.h"
#include "quant/screen.h"
#include "quant/search.h"
#include "quant/summary.h"
#include "quant/table.h"

bool dnn_quantize_settings(const dnn_quantize_options *given, dnn_quantize_options *options,
                           dnn_error *error)
{
    *options = given ? *given : (dnn_quantize_options){0};
    int *widths[] = {&options->weight_bits, &options->activation_bits};
    for (int i = 0; i < DNN_COUNT(widths); i++) {
        *widths[i] = *widths[i] ? *widths[i] : 8;
        if (*widths[i] < DNN_FEWEST_BITS || *widths[i] > DNN_MOST_BITS)
            return dnn_fail(error, "a width of %d bits is not supported: only 4 to 16 are",
                            *widths[i]);
    }
    options->threads =
        options->threads > 0 ? dnn_min(options->threads, DNN_MAX_THREADS) : dnn_allowed_cpus();
    if ((unsigned)options->scheme > DNN_SCHEME_PIPECNN ||
        (unsigned)options->rounding > DNN_ROUND_FLOOR)
        return dnn_fail(error, "no such scheme or rounding rule");
    if (options->is_mixed && !(options->mixed_percent >= 0 && options->mixed_percent <= 100))
        return dnn_fail_as(error, DNN_ERROR_OPTIONS, "`mixed` takes a share from 0 to 100 percent");
    if (options->is_mixed &&
        (options->activation_bits > 8 || options->scheme == DNN_SCHEME_PIPECNN))
        return dnn_fail_as(
            error, DNN_ERROR_OPTIONS, "`mixed` widens some tensors to 16 bits, but %s",
            options->activation_bits > 8 ? "all are stored so already" : "PipeCNN has only 8");
    if (options->scheme != DNN_SCHEME_PIPECNN)
        return true;
    options->rounding = DNN_ROUND_UP;
    return (options->weight_bits == 8 && options->activation_bits == 8) ||
           dnn_fail(error, "PipeCNN has 8 bits, and no other width");
}

bool dnn_graph_is_quantized(const dnn_graph *graph)
{
    for (int i = 0; i < graph->node_count; i++) {
        if (dnn_has_role(graph->nodes[i], DNN_ROLE_DEQUANTIZE))
            return true;
    }
    return false;
}

static bool gather_data(dnn_search *search, const dnn_profile *profile, dnn_inputs *inputs,
                        dnn_error *error)
{
    int threads = search->options.threads;
    if (!profile && !inputs)
        return dnn_fail(error,
                        "quantizing needs inputs or a profile: give 30 to 100 typical samples");
    if (search->options.scheme == DNN_SCHEME_PIPECNN && search->options.min_sqnr != 0)
        return dnn_fail(error, "PipeCNN has 8 bits, so nothing can be widened to reach an SQNR");
    if (!inputs && search->options.min_sqnr != 0)
        return dnn_fail(
            error,
            "an SQNR can be reached only on inputs, not on a profile alone: give some samples too");
    if (!inputs && search->options.is_mixed)
        return dnn_fail(error, "tensors can be chosen for 16 bits only on inputs, not on a profile "
                               "alone: give some samples too");
    bool ok =
        (!profile || (dnn_screen_profile(search->graph, profile, error) &&
                      dnn_profile_merge(&search->profile, profile, error))) &&
        (!inputs || (dnn_samples_read(&search->samples, search->graph, inputs, &search->profile,
                                      threads, error) &&
                     dnn_validator_start(&search->validator, &search->samples, threads, error)));
    if (ok && search->options.min_sqnr != 0 && search->validator.tensor_count == 0)
        return dnn_fail(error, "no output is a computed float, so there is no SQNR to reach");
    if (ok && search->options.min_sqnr != 0 && !search->validator.has_signal)
        return dnn_fail(error, "the float model gives only zeros on the held-out samples, so there "
                               "is no SQNR to reach: give typical samples");
    if (ok && search->options.is_mixed && search->validator.tensor_count == 0)
        return dnn_fail(error,
                        "no output is a computed float, so no tensor's harm can be measured");
    return ok;
}

static bool gather_constraints(dnn_search *search, dnn_error *error)
{
    const char *path = search->options.formats;
    return dnn_quant_plan_start(&search->constraints, search->graph, &search->options, error) &&
           (!path ||
            (dnn_choose_formats(search->graph, &search->profile, &search->constraints, error) &&
             dnn_read_formats(path, search->graph, &search->constraints, &search->must_equalise,
                              error)));
}

/* A result that wraps changes its sign, so with a byte bias any clipping is worth a word. */
static void note_clipping(const dnn_search *search, const dnn_value *value, const dnn_error *error)
{
    const dnn_quant_plan *plan = &search->best.plan;
    const dnn_histogram *histogram = dnn_profile_find(&search->profile, value->name);
    dnn_quant_format format = plan->formats[value->index];
    const dnn_pin *pin = &plan->tensor_pins[plan->leaders[value->index]];
    const dnn_node *layer = value->producer;
    if (!histogram || !format.bits || !dnn_pins_step(pin) || dnn_has_trait(layer, DNN_MOVES_VALUES))
        return;
    if (layer && dnn_is_fused_away(layer->inputs[0]))
        layer = layer->inputs[0]->producer;
    bool may_wrap = layer && plan->layers[layer->index].has_byte_bias;
    double share = dnn_clipped_share(histogram, format);
    if (share <= (may_wrap ? 0 : 0.01))
        return;
    if (!pin->has_fractions) {
        dnn_note(error,
                 "with a scale of %g, '%s' clips %.2g%% of its values, which go from %g to %g",
                 format.step, value->name, 100 * share, histogram->min, histogram->max);
        return;
    }
    dnn_note(error,
             "with %d fractional bits, '%s' clips %.2g%% of its values%s; %d would hold them all",
             dnn_fraction_bits(format.step), value->name, 100 * share,
             may_wrap ? ", and its byte bias may wrap some" : "",
             dnn_covering_fraction(format, histogram->min, histogram->max));
}

static bool report_formats(const dnn_search *search, dnn_error *error)
{
    const dnn_graph *graph = search->graph;
    const dnn_quant_plan *plan = &search->best.plan;
    for (int i = 0; i < graph->input_count; i++)
        note_clipping(search, graph->inputs[i], error);
    for (int i = 0; i < graph->node_count; i++)
        note_clipping(search, graph->nodes[i]->outputs[0], error);
    const dnn_equaliser *equaliser = &search->equaliser;
    return !search->options.formats_table ||
           dnn_write_formats(graph, plan, equaliser->has_groups,
                             search->best.method.is_equalised ? equaliser->gains : NULL,
                             search->options.formats_table, error);
}

bool dnn_quantize(dnn_graph *graph, const dnn_profile *profile, dnn_inputs *inputs,
                  const dnn_quantize_options *options, dnn_quantize_summary *summary,
                  dnn_error *error)
{
    if (dnn_graph_is_quantized(graph))
        return dnn_fail(
            error,
            "the model is quantized already: use it as it is, or start from the float model");
    dnn_search search = {.graph = graph};
    const dnn_quantize_options *settings = &search.options;
    bool ok = dnn_quantize_settings(options, &search.options, error) &&
              gather_data(&search, profile, inputs, error) &&
              dnn_prepare_for_integers(graph, &search.profile, settings, error) &&
              gather_constraints(&search, error) && dnn_search_methods(&search, error) &&
              dnn_widen(&search, error);
    ok = ok && report_formats(&search, error);
    ok = ok && (!summary || dnn_summarise(&search, summary, error)) &&
         dnn_apply_quant_plan(graph, &search.best.plan, error) &&
         dnn_report_floats(graph, settings, error);
    dnn_search_release(&search);
    return ok;
}
