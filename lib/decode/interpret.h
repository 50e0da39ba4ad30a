/* What one sample of a model's outputs says. */
#ifndef DNN_DECODE_INTERPRET_H
#define DNN_DECODE_INTERPRET_H

#include "decode/findings.h"
#include "decode/reading.h"
#include "dnn/decode.h"

/* An output of the model, and its array in the current batch. */
typedef struct dnn_decoded_output {
    dnn_head head;
    const int *parents; /* of its classes, if they form a hierarchy */
    dnn_item *item;
    dnn_reading reading;
} dnn_decoded_output;

typedef struct dnn_interpreter {
    const dnn_graph *graph;
    const dnn_decode_options *options;
    dnn_decoded_output *outputs;
    bool is_detector;
    dnn_preprocess preprocess;
    dnn_image photo;    /* optional */
    size_t label_count; /* 0 without labels */
    dnn_error *error;

    /* Of the last sample. */
    dnn_findings findings; /* best first */
    int class_count;       /* of a classifier */
    dnn_mask mask;         /* without classes unless the model is a segmenter */
} dnn_interpreter;

/* Completes an interpreter that has its graph, options and error. */
bool dnn_interpreter_start(dnn_interpreter *self, dnn_heap *heap);

void dnn_interpreter_release(dnn_interpreter *self);

/* Needs each output's item and reading. */
bool dnn_interpret(dnn_interpreter *self, int64_t sample);

#endif
