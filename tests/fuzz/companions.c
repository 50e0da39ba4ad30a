/* What comes with a model: arrays, dumps, tables, profiles and metadata. The model is base.onnx. */
#include <stdlib.h>
#include <string.h>

#include "api/model.h"
#include "base/numbers.h"
#include "base/text.h"
#include "fuzz.h"
#include "graph/gains.h"
#include "graph/metadata.h"
#include "io/inputs.h"

static bool read_ends(const dnn_data *data, dnn_error *error)
{
    float elements[256];
    size_t count = dnn_min_size(data->count, DNN_COUNT(elements));
    return dnn_data_read(data, 0, count, DNN_FLOAT32, elements, error) &&
           dnn_data_read(data, data->count - count, count, DNN_FLOAT32, elements, error);
}

bool fuzz_arrays(fuzz_bytes input, dnn_output *sink, dnn_error *error)
{
    (void)sink;
    const char *path = fuzz_save("arrays", input);
    dnn_inputs *inputs = dnn_inputs_open(&path, 1, error);
    bool ok = inputs != NULL;
    for (bool has_more = true; ok && has_more;) {
        dnn_item *item = NULL;
        ok = dnn_inputs_next(inputs, &item, error) && (!item || read_ends(item->data, error));
        has_more = item != NULL;
        dnn_item_free(item);
    }
    dnn_inputs_close(inputs);
    return ok;
}

static bool fit_and_read(dnn_photo *photo, const dnn_preprocess *preprocess, dnn_error *error)
{
    dnn_image_shape shape = {.width = 3, .height = 4, .channels = 3};
    dnn_resampled fitted = {0};
    bool ok = dnn_fit_photo(photo, preprocess, shape, &fitted, error);
    if (ok) {
        dnn_image_data sample = dnn_data_from_image(&fitted, preprocess, shape);
        ok = read_ends(&sample.data, error);
    }
    dnn_heap_release(&fitted.heap);
    return ok;
}

/* Frames are resized by rows, in a way that the input's size chooses. */
bool fuzz_photos(fuzz_bytes input, dnn_output *sink, dnn_error *error)
{
    (void)sink;
    dnn_preprocess preprocess = {
        .std = {1, 1, 1},
        .resize = (dnn_resize)(DNN_RESIZE_STRETCH + input.size % 3),
        .antialias = input.size & 2,
        .align_corners = input.size & 4,
        .crop_fraction = input.size & 8 ? 0.7 : 0,
        .background = {.is_given = input.size & 16, .value = 255},
    };
    const char *path = fuzz_save("photos", input);
    dnn_inputs *inputs = dnn_inputs_open(&path, 1, error);
    bool ok = inputs != NULL;
    for (bool has_more = true; ok && has_more;) {
        dnn_item *item = NULL;
        ok = dnn_inputs_next_by_rows(inputs, &item, error);
        has_more = item && item->kind == DNN_ITEM_PHOTO;
        ok = ok && (!has_more || fit_and_read(&item->photo, &preprocess, error));
        dnn_item_free(item);
    }
    dnn_inputs_close(inputs);
    return ok;
}

/* The input is the index of the dump "changed", which is otherwise a copy of "dump". */
bool fuzz_dump(fuzz_bytes input, dnn_output *sink, dnn_error *error)
{
    bool is_match;
    dnn_diff_options options = {.as_json = input.size % 2};
    fuzz_save("changed/.layers.json", input);
    return dnn_diff("changed", "dump", &options, sink, &is_match, error) &&
           dnn_diff("dump", "changed", &options, sink, &is_match, error);
}

bool fuzz_trace(fuzz_bytes input, dnn_output *sink, dnn_error *error)
{
    bool is_match;
    dnn_diff_options options = {.as_json = input.size % 2, .trace = true};
    return dnn_diff(fuzz_save("log", input), "dump", &options, sink, &is_match, error);
}

static bool quantize(const char *profile_path, dnn_quantize_options options, dnn_output *sink,
                     dnn_error *error)
{
    dnn_model *model = dnn_model_open("base.onnx", NULL, error);
    dnn_profile *profile = model ? dnn_profile_create(error) : NULL;
    options.threads = 1;
    bool ok = profile && dnn_profile_add_file(profile, profile_path, error) &&
              (options.formats || (dnn_profile_add_file(profile, profile_path, error) &&
                                   dnn_profile_report(profile, model, NULL, sink, error) &&
                                   dnn_profile_plot(profile, model, NULL, sink, error))) &&
              dnn_model_quantize(model, profile, NULL, &options, NULL, error) &&
              dnn_model_plan(model, NULL, NULL, error);
    dnn_profile_destroy(profile);
    dnn_model_close(model);
    return ok;
}

bool fuzz_formats(fuzz_bytes input, dnn_output *sink, dnn_error *error)
{
    static const char affine_column[] = "scale_d";
    bool is_affine = memmem(input.data, input.size, affine_column, strlen(affine_column));
    dnn_scheme with_fractions = input.size % 2 ? DNN_SCHEME_QFORMAT : DNN_SCHEME_SHIFT;
    dnn_quantize_options options = {
        .scheme = is_affine ? DNN_SCHEME_AFFINE : with_fractions,
        .formats = fuzz_save("formats", input),
        .formats_table = sink,
    };
    return quantize("base.profile", options, sink, error);
}

bool fuzz_profile(fuzz_bytes input, dnn_output *sink, dnn_error *error)
{
    dnn_quantize_options options = {.scheme = (dnn_scheme)(input.size % (DNN_SCHEME_AFFINE + 1))};
    return quantize(fuzz_save("profile", input), options, sink, error);
}

static bool decode(const dnn_model *model, dnn_output *sink, dnn_error *error)
{
    dnn_inputs *tensors = dnn_inputs_open((const char *[]){"base.npy"}, 1, error);
    bool ok = tensors && dnn_decode(model, tensors, NULL, sink, error);
    dnn_inputs_close(tensors);
    return ok;
}

bool fuzz_labels(fuzz_bytes input, dnn_output *sink, dnn_error *error)
{
    dnn_model_options options = {.labels = fuzz_save("labels", input)};
    dnn_model *model = dnn_model_open("base.onnx", &options, error);
    bool ok = model && decode(model, sink, error);
    dnn_model_close(model);
    return ok;
}

static char *text_of(fuzz_bytes input, dnn_graph *graph, dnn_error *error)
{
    return dnn_heap_printf(&graph->heap, error, "%.*s", (int)input.size, (const char *)input.data);
}

/* The input is keys and values in turn, each ended by '|'. */
bool fuzz_metadata(fuzz_bytes input, dnn_output *sink, dnn_error *error)
{
    dnn_model *model = dnn_model_open("base.onnx", NULL, error);
    dnn_graph *graph = model ? &model->graph : NULL;
    char *text = model ? text_of(input, graph, error) : NULL;
    bool ok = text != NULL;
    for (const char *key; ok && (key = dnn_text_next(&text, '|'));)
        ok = dnn_graph_set_property(graph, key, dnn_text_next(&text, '|'), error);
    ok = ok && dnn_metadata_check(graph, error) && dnn_metadata_gains(graph, &graph->heap, error) &&
         decode(model, sink, error) && dnn_model_plan(model, NULL, NULL, error);
    dnn_model_close(model);
    return ok;
}

bool fuzz_plan(fuzz_bytes input, dnn_output *sink, dnn_error *error)
{
    dnn_model *model = dnn_model_open("base.onnx", NULL, error);
    const char *text = model ? text_of(input, &model->graph, error) : NULL;
    bool ok = text && dnn_graph_set_property(&model->graph, DNN_KEY_PLAN, text, error) &&
              dnn_plan_report_layers(model, false, sink, error);
    dnn_model_close(model);
    return ok;
}

bool fuzz_baseline(fuzz_bytes input, dnn_output *sink, dnn_error *error)
{
    (void)sink;
    dnn_baseline *baseline = dnn_baseline_open(fuzz_save("baseline", input), error);
    dnn_model *model = baseline ? dnn_model_open("base.onnx", NULL, error) : NULL;
    bool ok = model && dnn_model_plan(model, NULL, NULL, error) &&
              dnn_baseline_note_growth(baseline, model, error);
    dnn_model_close(model);
    dnn_baseline_close(baseline);
    return ok;
}
