#include "quant/quantize.h"

#include "api/model.h"

bool dnn_profile_add_inputs(dnn_profile *profile, const dnn_model *model, dnn_inputs *inputs,
                            int threads, dnn_error *error)
{
    return dnn_model_locate(
        model, dnn_profile_measure(profile, &model->graph, inputs, threads, error), error);
}

bool dnn_model_quantize(dnn_model *model, const dnn_profile *profile, dnn_inputs *inputs,
                        const dnn_quantize_options *options, dnn_quantize_summary *summary,
                        dnn_error *error)
{
    bool ok = dnn_quantize(&model->graph, profile, inputs, options, summary, error);
    return dnn_model_locate(model, ok, error);
}
