#include "api/model.h"
#include "base/c_locale.h"
#include "export/export.h"

bool dnn_model_emit(const dnn_model *model, const dnn_emit_options *options, const char *folder,
                    dnn_emit_figures *figures, dnn_error *error)
{
    DNN_USE_C_LOCALE;
    dnn_emit_options given = options ? *options : (dnn_emit_options){0};
    return dnn_export_firmware(&model->graph, &given, folder, figures, error);
}

bool dnn_model_rewrite_for_pipecnn(dnn_model *model, dnn_error *error)
{
    DNN_USE_C_LOCALE;
    return dnn_prepare_for_pipecnn(&model->graph, error);
}

bool dnn_model_emit_pipecnn(const dnn_model *model, const dnn_pipecnn_options *options,
                            const char *folder, dnn_error *error)
{
    DNN_USE_C_LOCALE;
    dnn_pipecnn_options given = options ? *options : (dnn_pipecnn_options){0};
    return dnn_export_pipecnn(&model->graph, &given, folder, error);
}

bool dnn_model_emit_rtl(const dnn_model *model, const dnn_rtl_options *options, const char *folder,
                        dnn_error *error)
{
    DNN_USE_C_LOCALE;
    dnn_rtl_options given = options ? *options : (dnn_rtl_options){0};
    return dnn_export_rtl(&model->graph, &given, folder, error);
}

bool dnn_emit_report(const dnn_emit_figures *figures, bool as_json, dnn_output *output,
                     dnn_error *error)
{
    DNN_USE_C_LOCALE;
    return dnn_firmware_report(figures, as_json, output, error);
}
