#include "api/model.h"

#include <stdlib.h>

#include "base/c_locale.h"
#include "base/threads.h"
#include "decode/decode.h"
#include "decode/decoder.h"
#include "fold/fold.h"
#include "import/import.h"
#include "import/onnx/onnx.h"
#include "info/info.h"
#include "lower/lower.h"

const char *dnn_version(void)
{
    return DNN_VERSION;
}

bool dnn_model_locate(const dnn_model *model, bool ok, dnn_error *error)
{
    return dnn_graph_locate(&model->graph, ok, error);
}

dnn_inputs *dnn_inputs_open(const char *const *paths, int count, dnn_error *error)
{
    return dnn_inputs_open_as(paths, count, DNN_INPUT_AUTO, error);
}

dnn_inputs *dnn_inputs_open_as(const char *const *paths, int count, dnn_input_format format,
                               dnn_error *error)
{
    if ((unsigned)format > DNN_INPUT_GREY) {
        dnn_error_set_as(error, DNN_ERROR_OPTIONS, "no such `input_format`");
        return NULL;
    }
    dnn_item_rules rules = {.format = format, .other_format = dnn_onnx_tensor_format};
    return dnn_inputs_create_by(paths, count, rules, error);
}

static bool can_run(dnn_graph *graph, dnn_error *error)
{
    dnn_program program = {0};
    bool ok =
        dnn_fold(graph, false, error) && dnn_lower(graph, (dnn_lower_options){0}, &program, error);
    dnn_program_release(&program);
    return ok;
}

static dnn_model *open_model(dnn_model_origin origin, const dnn_model_options *options,
                             dnn_error *error)
{
    DNN_USE_C_LOCALE;
    dnn_model_options settings = options ? *options : (dnn_model_options){0};
    double start = dnn_clock_ms();
    dnn_model *model = dnn_alloc(1, sizeof *model, error);
    const dnn_model_format *format =
        model && dnn_onnx_check_opset(settings.opset, error)
            ? dnn_import_model(&model->graph, origin, &settings, can_run, NULL, error)
            : NULL;
    if (!format ||
        (settings.detector && !dnn_choose_decoder(&model->graph, settings.detector, error))) {
        dnn_model_close(model);
        return NULL;
    }
    model->is_channels_last = format->is_channels_last;
    model->opset = settings.opset;
    model->load_ms = dnn_clock_ms() - start;
    return model;
}

dnn_model *dnn_model_open(const char *path, const dnn_model_options *options, dnn_error *error)
{
    return open_model((dnn_model_origin){.path = path}, options, error);
}

dnn_model *dnn_model_open_memory(const void *bytes, size_t size, const dnn_model_options *options,
                                 dnn_error *error)
{
    return open_model((dnn_model_origin){.bytes = bytes, .size = bytes ? size : 0}, options, error);
}

bool dnn_model_report(const char *path, const dnn_model_options *options, bool as_json,
                      dnn_output *output, dnn_error *refusal, dnn_error *error)
{
    DNN_USE_C_LOCALE;
    json_t *info = dnn_describe_model(path, options ? options : &(dnn_model_options){0}, can_run,
                                      refusal, error);
    bool ok = info && (as_json ? dnn_json_write(json_incref(info), output, error)
                               : dnn_write_description(info, output, error));
    json_decref(info);
    return ok;
}

void dnn_model_close(dnn_model *model)
{
    if (model)
        dnn_graph_release(&model->graph);
    free(model);
}

bool dnn_model_fold(dnn_model *model, bool explain, dnn_error *error)
{
    DNN_USE_C_LOCALE;
    double start = dnn_clock_ms();
    bool ok = dnn_fold(&model->graph, explain, error);
    model->load_ms += dnn_clock_ms() - start;
    return dnn_model_locate(model, ok, error);
}

bool dnn_model_write(const dnn_model *model, dnn_output *output, dnn_error *error)
{
    return dnn_onnx_write(&model->graph, model->opset, output, error);
}

int dnn_model_input_count(const dnn_model *model)
{
    return dnn_given_count(&model->graph);
}

int dnn_model_output_count(const dnn_model *model)
{
    return dnn_result_count(&model->graph);
}

static dnn_port_info describe(dnn_value *const *values, int count, int index)
{
    if (index < 0 || index >= count)
        return (dnn_port_info){0};
    return (dnn_port_info){values[index]->name, values[index]->type, values[index]->shape};
}

dnn_port_info dnn_model_input(const dnn_model *model, int index)
{
    return describe(model->graph.inputs, dnn_given_count(&model->graph), index);
}

dnn_port_info dnn_model_output(const dnn_model *model, int index)
{
    return describe(model->graph.outputs, dnn_result_count(&model->graph), index);
}

bool dnn_decode(const dnn_model *model, dnn_inputs *tensors, const dnn_decode_options *options,
                dnn_output *output, dnn_error *error)
{
    DNN_USE_C_LOCALE;
    return dnn_decode_outputs(&model->graph, tensors, options ? options : &(dnn_decode_options){0},
                              output, error);
}
