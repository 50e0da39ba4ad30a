/* What dnn-decode reads: a model's results, its exporter's settings, and the truth. */
#include <math.h>

#include "base/numbers.h"
#include "decode/decoder.h"
#include "decode/draw.h"
#include "decode/report.h"
#include "fuzz.h"
#include "import/ultralytics.h"
#include "io/inputs.h"

enum { MOST_RESULTS = 4, MOST_VALUES = 4096, INPUT_SIZE = 16 };

static bool read_result(const dnn_item *item, dnn_result *result, dnn_heap *heap, dnn_error *error)
{
    if (item->data->count > MOST_VALUES)
        return dnn_fail(error, "too large to try");
    *result = (dnn_result){
        .name = "result",
        .shape = item->shape,
        .values = dnn_data_load(item->data, DNN_FLOAT32, heap, error),
        .holds_indices = !dnn_type_is_float(item->data->type),
    };
    for (size_t i = 0; result->values && i < item->data->count; i++) {
        if (isnan(result->values[i]))
            return dnn_fail(error, "holds NaN, which no decoder is given");
    }
    return result->values != NULL;
}

static bool read_results(fuzz_bytes bytes, dnn_question *question, dnn_heap *heap)
{
    const char *path = fuzz_save("results", bytes);
    dnn_inputs *arrays = dnn_inputs_open(&path, 1, question->error);
    bool ok = arrays != NULL;
    for (bool has_more = true; ok && has_more && question->result_count < MOST_RESULTS;) {
        dnn_item *item = NULL;
        ok = dnn_inputs_next(arrays, &item, question->error) &&
             (!item || read_result(item, &question->results[question->result_count++], heap,
                                   question->error));
        has_more = item != NULL;
        dnn_item_free(item);
    }
    dnn_inputs_close(arrays);
    return ok;
}

static bool show(const dnn_answer *answer, dnn_output *sink, dnn_error *error)
{
    uint8_t pixels[INPUT_SIZE * INPUT_SIZE] = {0};
    dnn_image photo = {.width = INPUT_SIZE, .height = INPUT_SIZE, .channels = 1, .pixels = pixels};
    dnn_answer_report report = {.output = sink, .as_json = true};
    dnn_report_answer(&report, answer, 0, NULL);
    return dnn_report_flush(&report, error) && dnn_draw_answer(answer, &photo, sink, error);
}

/* The input is a decoder's name, a newline, and npy arrays. */
bool fuzz_results(fuzz_bytes input, dnn_output *sink, dnn_error *error)
{
    char name[32] = "";
    size_t length = 0;
    for (; length < input.size && length + 1 < sizeof name && input.data[length] != '\n'; length++)
        name[length] = (char)input.data[length];
    length = dnn_min_size(length + 1, input.size);
    dnn_result results[MOST_RESULTS];
    dnn_question question = {
        .decoder = dnn_decoder_named(name, error),
        .results = results,
        .framing = {INPUT_SIZE, INPUT_SIZE, INPUT_SIZE, INPUT_SIZE, true, {0, 2, INPUT_SIZE, 12}},
        .threshold = 0.25,
        .iou = 0.45,
        .most = 20,
        .error = error,
    };
    if (!question.decoder)
        return false;
    dnn_answer answer = {.kind = question.decoder->kind, .width = INPUT_SIZE, .height = INPUT_SIZE};
    fuzz_bytes arrays = {input.data + length, input.size - length};
    bool ok = read_results(arrays, &question, &answer.findings.heap) &&
              question.decoder->decode(&question, &answer) && show(&answer, sink, error);
    dnn_heap_release(&answer.findings.heap);
    return ok;
}

bool fuzz_settings(fuzz_bytes input, dnn_output *sink, dnn_error *error)
{
    (void)sink;
    dnn_graph graph = {0};
    dnn_import import = {.builder = {.graph = &graph, .error = error}};
    const char *text =
        dnn_heap_printf(&import.work, error, "%.*s", (int)input.size, (const char *)input.data);
    bool ok = text && dnn_ultralytics_read_dictionary(&import, text, error);
    dnn_heap_release(&import.work);
    dnn_graph_release(&graph);
    return ok;
}

/* The folder has a model, and its results for one photo. */
static bool judge(const char *folder, const char *truth, dnn_output *sink, dnn_error *error)
{
    char model_path[64], results_path[64];
    snprintf(model_path, sizeof model_path, "%s/net.onnx", folder);
    snprintf(results_path, sizeof results_path, "%s/out.npy", folder);
    dnn_decode_options options = {.names = "names.txt", .truth = truth, .as_json = true};
    dnn_model *model = dnn_model_open(model_path, NULL, error);
    dnn_inputs *results = model ? dnn_inputs_open((const char *[]){results_path}, 1, error) : NULL;
    bool ok = results && dnn_decode(model, results, &options, sink, error);
    dnn_inputs_close(results);
    dnn_model_close(model);
    return ok;
}

bool fuzz_truth_classes(fuzz_bytes input, dnn_output *sink, dnn_error *error)
{
    return judge("classifier", fuzz_save("classes.txt", input), sink, error);
}

bool fuzz_truth_coco(fuzz_bytes input, dnn_output *sink, dnn_error *error)
{
    return judge("detector", fuzz_save("coco.json", input), sink, error);
}

bool fuzz_truth_yolo(fuzz_bytes input, dnn_output *sink, dnn_error *error)
{
    fuzz_save("truth/photo.txt", input);
    return judge(input.size % 2 ? "detector" : "oriented", "truth", sink, error);
}

bool fuzz_truth_masks(fuzz_bytes input, dnn_output *sink, dnn_error *error)
{
    fuzz_save("truth/photo.png", input);
    return judge("segmenter", "truth", sink, error);
}
