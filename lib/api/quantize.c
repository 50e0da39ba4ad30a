#include "quant/quantize.h"

#include "api/model.h"
#include "base/c_locale.h"

bool dnn_model_quantize(dnn_model *model, const dnn_profile *profile, dnn_inputs *inputs,
                        const dnn_quantize_options *options, dnn_quantize_summary *summary,
                        dnn_error *error)
{
    DNN_USE_C_LOCALE;
    bool ok = dnn_quantize(&model->graph, profile, inputs, options, summary, error);
    return dnn_model_locate(model, ok, error);
}
