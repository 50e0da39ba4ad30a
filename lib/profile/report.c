#include "profile/report.h"

#include "profile/rows.h"
#include "profile/study.h"
#include "quant/quantize.h"

static bool list_rows(dnn_profile_rows *rows, const dnn_profile *profile, const dnn_graph *graph,
                      const char *layers, dnn_error *error)
{
    return dnn_graph_locate(graph, dnn_rows_list(rows, profile, graph, error), error) &&
           dnn_rows_keep(rows, layers, error);
}

bool dnn_study_graph(dnn_profile *profile, const dnn_graph *graph, const dnn_graph *against,
                     dnn_inputs *inputs, const dnn_study_options *options, dnn_error *error)
{
    dnn_study study = {0};
    dnn_profile_rows rows = {0};
    bool ok = dnn_study_start(&study, profile, graph, &options->run, error) &&
              (!dnn_graph_is_quantized(graph) || dnn_study_saturation(&study, error)) &&
              (!options->times_layers || dnn_study_costs(&study, error));
    ok = dnn_graph_locate(graph, ok, error) &&
         (!against || dnn_graph_locate(against, dnn_study_errors(&study, against, error), error)) &&
         list_rows(&rows, profile, graph, options->layers, error) &&
         dnn_study_inputs(&study, inputs, error);
    dnn_heap_release(&rows.heap);
    dnn_study_release(&study);
    return ok;
}

bool dnn_report_profile(const dnn_profile *profile, const dnn_graph *graph,
                        const dnn_profile_report_options *options, dnn_report_form form,
                        dnn_output *output, dnn_error *error)
{
    dnn_profile_rows rows = {0};
    dnn_quantize_options formats;
    bool ok = dnn_quantize_settings(&options->formats, &formats, error) &&
              list_rows(&rows, profile, graph, options->layers, error) &&
              dnn_graph_locate(graph, dnn_rows_complete(&rows, graph, &formats, error), error);
    if (ok)
        dnn_rows_sort(&rows, options->order);
    if (form == DNN_REPORT_AS_PLOT)
        ok = ok && dnn_rows_plot(&rows, output, error);
    else
        ok = ok && dnn_rows_write(&rows, options->as_json, output, error) &&
             (options->as_json || !profile->has_costs || dnn_rows_note_totals(&rows, error));
    dnn_heap_release(&rows.heap);
    return ok;
}
