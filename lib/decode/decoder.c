#include "decode/decoder.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

const dnn_decoder dnn_classes_decoder = {
    .decode = dnn_decode_classes, .kind = DNN_ANSWER_CLASSES, .threshold = -INFINITY, .most = 5};
const dnn_decoder dnn_mask_decoder = {.decode = dnn_decode_mask, .kind = DNN_ANSWER_MASK};
const dnn_decoder dnn_darknet_decoder = {
    .decode = dnn_decode_darknet, .kind = DNN_ANSWER_BOXES, .threshold = 0.25, .iou = 0.45};

/* Name, function, kind, threshold, IoU, most, variant. */
static const dnn_decoder DECODERS[] = {
    {"yolov5", dnn_decode_yolov5, DNN_ANSWER_BOXES, 0.25, 0.45, 300},
    {"yolov8", dnn_decode_yolov8, DNN_ANSWER_BOXES, 0.25, 0.45, 300},
    {"yolov8-pose", dnn_decode_yolov8, DNN_ANSWER_BOXES, 0.25, 0.45, 300, DNN_WITH_KEY_POINTS},
    {"yolov8-obb", dnn_decode_yolov8, DNN_ANSWER_BOXES, 0.25, 0.45, 300, DNN_WITH_ANGLE},
    {"yolox", dnn_decode_yolox, DNN_ANSWER_BOXES, 0.25, 0.45, 300},
    {"end2end", dnn_decode_end2end, DNN_ANSWER_BOXES, 0.25, 1},
    {"end2end-pose", dnn_decode_end2end, DNN_ANSWER_BOXES, 0.25, 1, 0, DNN_WITH_KEY_POINTS},
    {"end2end-obb", dnn_decode_end2end, DNN_ANSWER_BOXES, 0.25, 1, 0, DNN_WITH_ANGLE},
    {"rtdetr", dnn_decode_rtdetr, DNN_ANSWER_BOXES, 0.25, 1},
    {"rtdetr-scores", dnn_decode_yolov8, DNN_ANSWER_BOXES, 0.25, 1, 0, DNN_BY_ROWS},
    {"ssd", dnn_decode_ssd, DNN_ANSWER_BOXES, 0.25, 1},
    {"fomo", dnn_decode_fomo, DNN_ANSWER_BOXES, 0.5, 1},
    {"ctc", dnn_decode_ctc, DNN_ANSWER_TEXT, .variant = DNN_BLANK_FIRST},
    {"ctc-last", dnn_decode_ctc, DNN_ANSWER_TEXT, .variant = DNN_BLANK_LAST},
    {"image", dnn_decode_image, DNN_ANSWER_IMAGE},
};

static void append(char *list, size_t size, const char *item)
{
    size_t used = strlen(list);
    snprintf(list + used, size - used, "%s%s", used ? ", " : "", item);
}

const dnn_decoder *dnn_decoder_named(const char *name, dnn_error *error)
{
    char names[512] = "";
    for (int i = 0; i < DNN_COUNT(DECODERS); i++) {
        if (strcasecmp(name, DECODERS[i].name) == 0)
            return &DECODERS[i];
        append(names, sizeof names, DECODERS[i].name);
    }
    dnn_error_set_as(error, DNN_ERROR_OPTIONS, "`detector` is '%s', but must be one of %s", name,
                     names);
    return NULL;
}

bool dnn_choose_decoder(dnn_graph *graph, const char *name, dnn_error *error)
{
    dnn_detector detector;
    const dnn_decoder *decoder = dnn_decoder_named(name, error);
    if (!decoder || !dnn_metadata_detector(graph, &detector, error))
        return false;
    snprintf(detector.kind, sizeof detector.kind, "%s", decoder->name);
    return dnn_metadata_set_detector(graph, &detector, error);
}

bool dnn_refuse_results(const dnn_question *question, const char *needs)
{
    char shapes[400] = "";
    for (int i = 0; i < question->result_count; i++)
        append(shapes, sizeof shapes, dnn_shape_format(&question->results[i].shape).text);
    return dnn_fail(question->error, "the model gives %s, but `detector` %s needs %s", shapes,
                    question->decoder->name, needs);
}

bool dnn_need_input_size(const dnn_question *question)
{
    return question->framing.input_width > 0 ||
           dnn_fail_as(question->error, DNN_ERROR_OPEN_SHAPE,
                       "boxes need a model with one image input of a known size: if its size is "
                       "open, give `shape`");
}

bool dnn_set_class_count(dnn_answer *answer, int64_t count, dnn_error *error)
{
    answer->class_count = (int)count;
    if (answer->labels.count > 0 && (int64_t)answer->labels.count != count)
        return dnn_fail(error,
                        "there are %zu labels, but the model has %" PRId64
                        " classes; the first label is '%.60s'",
                        answer->labels.count, count, answer->labels.items[0]);
    return true;
}

bool dnn_insert_label(dnn_answer *answer, size_t index, const char *label, dnn_error *error)
{
    dnn_lines old = answer->labels;
    if (old.count == 0)
        return true;
    const char **items = dnn_heap_alloc(&answer->findings.heap, old.count + 1, sizeof label, error);
    for (size_t i = 0; items && i <= old.count; i++)
        items[i] = i == index ? label : old.items[i - (i > index)];
    answer->labels = (dnn_lines){items, items ? old.count + 1 : 0};
    return items != NULL;
}

bool dnn_count_with_background(dnn_answer *answer, int count, dnn_error *error)
{
    return (answer->labels.count + 1 != (size_t)count ||
            dnn_insert_label(answer, 0, "background", error)) &&
           dnn_set_class_count(answer, count, error);
}

/* A quantized output has its class numbers only to within a step. */
bool dnn_read_class(const dnn_answer *answer, float number, int *index, dnn_error *error)
{
    if (!(fabsf(number - roundf(number)) <= 0.25F && number > -0.5F && number <= UINT16_MAX))
        return dnn_fail(error,
                        "%g is no class number: the model is of another kind, or its output is "
                        "quantized too coarsely",
                        number);
    *index = (int)lroundf(number);
    if (answer->labels.count > 0 && (size_t)*index >= answer->labels.count)
        return dnn_fail(error, "there are %zu labels, but the model gives class %d",
                        answer->labels.count, *index);
    return true;
}
