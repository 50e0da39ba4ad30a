/* A decoder reads one kind of output. Each is a file in decoders/ and a row in decoder.c. */
#ifndef DNN_DECODE_DECODER_H
#define DNN_DECODE_DECODER_H

#include "decode/answer.h"
#include "graph/detector.h"
#include "graph/metadata.h"

/* One sample of an output. */
typedef struct dnn_result {
    const char *name;
    dnn_head head;      /* Darknet's, if `head.output` is set */
    const int *parents; /* of its classes, if they form a hierarchy */

    dnn_shape shape;         /* an image's is 1,C,H,W */
    float *values;           /* a decoder may change them */
    bool holds_indices;      /* they were integers without a scale */
    const dnn_node *softmax; /* the trailing one that a raw run left out, if any */
} dnn_result;

/* The model's input, and the photo in whose pixels the answer is wanted. */
typedef struct dnn_framing {
    int input_width, input_height; /* 0 if unknown */
    int width, height;             /* the input's if there is no photo */
    bool has_photo;
    dnn_placement placement; /* of the photo on the input */
    bool is_assumed; /* the input is of open size, and a run on photos would have had this one */
} dnn_framing;

typedef struct dnn_decoder dnn_decoder;

typedef struct dnn_question {
    const dnn_decoder *decoder;
    dnn_detector detector;
    dnn_preprocess preprocess;
    dnn_result *results;
    int result_count;
    dnn_framing framing;
    double threshold; /* the least score */
    double iou;
    bool has_threshold, has_iou; /* they were given, and are not the decoder's */
    size_t most;
    dnn_error *error;
} dnn_question;

/* Completes an answer that has its kind, the model's labels and the framing's size. */
typedef bool dnn_decode_function(const dnn_question *question, dnn_answer *answer);

/* What follows each box in a table of candidates; or that YOLOv8's has a row for each. */
enum { DNN_WITH_KEY_POINTS = 1, DNN_WITH_ANGLE, DNN_BY_ROWS };

/* The class that separates a text's characters. */
enum { DNN_BLANK_FIRST, DNN_BLANK_LAST };

struct dnn_decoder {
    const char *name; /* NULL for one that the model's outputs choose */
    dnn_decode_function *decode;
    dnn_answer_kind kind;
    double threshold, iou; /* the defaults; no boxes overlap by more than 1 */
    int most;              /* the default; 0 for all */
    int variant;           /* for a function that serves several rows */
};

dnn_decode_function dnn_decode_classes, dnn_decode_mask, dnn_decode_darknet, dnn_decode_yolov5,
    dnn_decode_yolov8, dnn_decode_yolox, dnn_decode_end2end, dnn_decode_rtdetr, dnn_decode_ssd,
    dnn_decode_fomo, dnn_decode_ctc, dnn_decode_image;

extern const dnn_decoder dnn_classes_decoder, dnn_mask_decoder, dnn_darknet_decoder;

/* In any letter case. NULL and an error that lists the names. */
const dnn_decoder *dnn_decoder_named(const char *name, dnn_error *error);

/* Stores that the model's outputs are read by the decoder of this name. */
bool dnn_choose_decoder(dnn_graph *graph, const char *name, dnn_error *error);

/* The kind of YOLO that the first result's number of cells suggests; NULL if none. */
const char *dnn_likely_yolo(const dnn_question *question);

/* Fails with the outputs' shapes and what the decoder `needs` instead. */
bool dnn_refuse_results(const dnn_question *question, const char *needs);

/* Fails unless the size of the model's input is known. */
bool dnn_need_input_size(const dnn_question *question);

/* Sets the answer's number of classes, and fails if it has another number of labels. */
bool dnn_set_class_count(dnn_answer *answer, int64_t count, dnn_error *error);

/* The same where class 0 is the background, which the labels may leave out. */
bool dnn_count_with_background(dnn_answer *answer, int count, dnn_error *error);

/* For models that give class numbers. Refuses what is none, or has no label. */
bool dnn_read_class(const dnn_answer *answer, float number, int *index, dnn_error *error);

/* Gives class `index` this label if the answer has labels, and moves the later ones up. */
bool dnn_insert_label(dnn_answer *answer, size_t index, const char *label, dnn_error *error);

/* From pixels of the input to those of the photo. Upright boxes and key points are cut to it. */
void dnn_boxes_to_photo(const dnn_framing *framing, dnn_answer *answer);

/* For the scores of `count` classes that are `step` apart. */
void dnn_apply_softmax(float *scores, int count, size_t step, bool gives_logarithms);

/* Whether all values are from 0 to 1, give or take a rounding. Logits are not. */
bool dnn_are_probabilities(const dnn_result *result);

#endif
