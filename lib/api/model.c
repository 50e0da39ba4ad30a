#include "api/model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/c_locale.h"
#include "base/text.h"
#include "base/threads.h"
#include "decode/decode.h"
#include "fold/fold.h"
#include "graph/metadata.h"
#include "graph/operator.h"
#include "import/import.h"
#include "import/onnx/onnx.h"
#include "report/table.h"

const char *dnn_version(void)
{
    return DNN_VERSION;
}

bool dnn_model_locate(const dnn_model *model, bool ok, dnn_error *error)
{
    return ok || dnn_fail_at(error, "%s", model->graph.sources[0]->name);
}

dnn_inputs *dnn_inputs_open(const char *const *paths, int count, dnn_error *error)
{
    return dnn_inputs_create(paths, count, dnn_onnx_tensor_format, error);
}

/* What is not given keeps its stored value. A lone mean implies a std of 1, as people write it. */
static bool store_preprocess(dnn_graph *graph, const dnn_model_options *options, dnn_error *error)
{
    if (!options->mean && !options->std && !options->bgr && !options->rgb && !options->resize)
        return true;
    dnn_preprocess preprocess;
    bool is_stored;
    if (!dnn_metadata_preprocess(graph, &preprocess, &is_stored, error))
        return false;
    for (int c = 0; c < 3; c++) {
        if (options->mean)
            preprocess.mean[c] = options->mean[c];
        if (options->std || (options->mean && !is_stored))
            preprocess.std[c] = options->std ? options->std[c] : 1;
        if (!isfinite(preprocess.mean[c]) || !isnormal(preprocess.std[c]))
            return dnn_fail(error, "the mean must be finite, and the std finite and not 0");
    }
    if (!is_stored && !options->std)
        dnn_note(error, "no `std` was given: assuming %g", preprocess.std[0]);
    preprocess.bgr = options->bgr || (preprocess.bgr && !options->rgb);
    if ((unsigned)options->resize > DNN_RESIZE_LETTERBOX)
        return dnn_fail(error, "no such way of resizing");
    if (options->resize)
        preprocess.resize = options->resize;
    return dnn_metadata_set_preprocess(graph, &preprocess, error);
}

dnn_model *dnn_model_open(const char *path, const dnn_model_options *options, dnn_error *error)
{
    DNN_USE_C_LOCALE;
    dnn_model_options settings = options ? *options : (dnn_model_options){0};
    double start = dnn_clock_ms();
    dnn_model *model = dnn_alloc(1, sizeof *model, error);
    if (!model || !dnn_import_model(&model->graph, path, &settings, error) ||
        !store_preprocess(&model->graph, &settings, error) ||
        (settings.labels && !dnn_store_labels(&model->graph, settings.labels, error))) {
        dnn_model_close(model);
        return NULL;
    }
    model->load_ms = dnn_clock_ms() - start;
    return model;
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
    return dnn_onnx_write(&model->graph, output, error);
}

bool dnn_operator_report(dnn_output *output, dnn_error *error)
{
    dnn_heap heap = {0};
    dnn_table table = {0};
    bool ok = true;
    for (int i = 0; ok && dnn_model_format_at(i); i++) {
        const dnn_model_format *format = dnn_model_format_at(i);
        dnn_kind_list list = dnn_kinds_of(format, &heap, error);
        ok = !list.failed;
        for (size_t j = 0; j < list.count; j++) {
            const dnn_operator *op =
                format == &dnn_onnx_format ? dnn_operator_named(list.kinds[j]) : NULL;
            dnn_report_row row = {0};
            dnn_row_text(&row, "format", format->name);
            dnn_row_text(&row, "operator", list.kinds[j]);
            dnn_row_text(&row, "inputs", op && op->needs_constants ? "constant" : "any");
            dnn_table_add(&table, dnn_row_finish(&row));
        }
    }
    ok = ok && dnn_table_write(&table, false, output, error);
    dnn_table_release(&table);
    dnn_heap_release(&heap);
    return ok;
}

int dnn_model_input_count(const dnn_model *model)
{
    return model->graph.input_count;
}

int dnn_model_output_count(const dnn_model *model)
{
    return model->graph.output_count;
}

static dnn_port_info describe(dnn_value *const *values, int count, int index)
{
    if (index < 0 || index >= count)
        return (dnn_port_info){0};
    return (dnn_port_info){values[index]->name, values[index]->type, values[index]->shape};
}

dnn_port_info dnn_model_input(const dnn_model *model, int index)
{
    return describe(model->graph.inputs, model->graph.input_count, index);
}

dnn_port_info dnn_model_output(const dnn_model *model, int index)
{
    return describe(model->graph.outputs, model->graph.output_count, index);
}

bool dnn_decode(const dnn_model *model, dnn_inputs *tensors, const dnn_decode_options *options,
                dnn_output *output, dnn_error *error)
{
    DNN_USE_C_LOCALE;
    return dnn_decode_outputs(&model->graph, tensors, options ? options : &(dnn_decode_options){0},
                              output, error);
}
