#include "api/model.h"
#include "base/c_locale.h"
#include "profile/rows.h"
#include "profile/study.h"
#include "quant/quantize.h"

static bool list_rows(dnn_profile_rows *rows, const dnn_profile *profile, const dnn_model *model,
                      const char *layers, dnn_error *error)
{
    return dnn_model_locate(model, dnn_rows_list(rows, profile, &model->graph, error), error) &&
           dnn_rows_keep(rows, layers, error);
}

bool dnn_profile_study(dnn_profile *profile, const dnn_model *model, dnn_inputs *inputs,
                       const dnn_study_options *options, dnn_error *error)
{
    DNN_USE_C_LOCALE;
    dnn_study_options settings = options ? *options : (dnn_study_options){0};
    const dnn_model *against = settings.against;
    dnn_study study = {0};
    dnn_profile_rows rows = {0};
    bool ok = dnn_study_start(&study, profile, &model->graph, &settings.run, error) &&
              (!dnn_graph_is_quantized(&model->graph) || dnn_study_saturation(&study, error)) &&
              (!settings.times_layers || dnn_study_costs(&study, error));
    ok = dnn_model_locate(model, ok, error) &&
         (!against ||
          dnn_model_locate(against, dnn_study_errors(&study, &against->graph, error), error)) &&
         list_rows(&rows, profile, model, settings.layers, error) &&
         dnn_study_inputs(&study, inputs, error);
    dnn_heap_release(&rows.heap);
    dnn_study_release(&study);
    return ok;
}

static bool complete_rows(dnn_profile_rows *rows, const dnn_profile *profile,
                          const dnn_model *model, const dnn_profile_report_options *options,
                          dnn_error *error)
{
    dnn_profile_report_options settings = options ? *options : (dnn_profile_report_options){0};
    dnn_quantize_options formats;
    return dnn_quantize_settings(&settings.formats, &formats, error) &&
           list_rows(rows, profile, model, settings.layers, error) &&
           dnn_model_locate(model, dnn_rows_complete(rows, &model->graph, &formats, error), error);
}

bool dnn_profile_report(const dnn_profile *profile, const dnn_model *model,
                        const dnn_profile_report_options *options, dnn_output *output,
                        dnn_error *error)
{
    DNN_USE_C_LOCALE;
    dnn_profile_rows rows = {0};
    bool ok = complete_rows(&rows, profile, model, options, error) &&
              dnn_rows_write(&rows, options && options->as_json, output, error);
    dnn_heap_release(&rows.heap);
    return ok;
}

bool dnn_profile_plot(const dnn_profile *profile, const dnn_model *model,
                      const dnn_profile_report_options *options, dnn_output *output,
                      dnn_error *error)
{
    DNN_USE_C_LOCALE;
    dnn_profile_rows rows = {0};
    bool ok =
        complete_rows(&rows, profile, model, options, error) && dnn_rows_plot(&rows, output, error);
    dnn_heap_release(&rows.heap);
    return ok;
}
