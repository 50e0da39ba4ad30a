#include "api/model.h"
#include "base/c_locale.h"
#include "profile/report.h"

bool dnn_profile_study(dnn_profile *profile, const dnn_model *model, dnn_inputs *inputs,
                       const dnn_study_options *options, dnn_error *error)
{
    DNN_USE_C_LOCALE;
    dnn_study_options settings = options ? *options : (dnn_study_options){0};
    const dnn_graph *against = settings.against ? &settings.against->graph : NULL;
    return dnn_study_graph(profile, &model->graph, against, inputs, &settings, error);
}

bool dnn_profile_report(const dnn_profile *profile, const dnn_model *model,
                        const dnn_profile_report_options *options, dnn_output *output,
                        dnn_error *error)
{
    DNN_USE_C_LOCALE;
    return dnn_report_profile(profile, &model->graph,
                              options ? options : &(dnn_profile_report_options){0},
                              DNN_REPORT_AS_TABLE, output, error);
}

bool dnn_profile_plot(const dnn_profile *profile, const dnn_model *model,
                      const dnn_profile_report_options *options, dnn_output *output,
                      dnn_error *error)
{
    DNN_USE_C_LOCALE;
    return dnn_report_profile(profile, &model->graph,
                              options ? options : &(dnn_profile_report_options){0},
                              DNN_REPORT_AS_PLOT, output, error);
}
