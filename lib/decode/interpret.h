/* From one sample of a model's outputs to its answer, by the decoder that the model calls for. */
#ifndef DNN_DECODE_INTERPRET_H
#define DNN_DECODE_INTERPRET_H

#include "decode/decoder.h"
#include "dnn/decode.h"

typedef struct dnn_interpreter {
    const dnn_graph *graph;
    const dnn_decode_options *options; /* only the limits count */
    dnn_heap heap;
    dnn_lines labels;
    const dnn_decoder *decoder;    /* NULL if each sample's shape decides */
    dnn_question question;         /* the caller sets the shape and the values of its `results` */
    dnn_answer answer;             /* of the last sample */
    int first_width, first_height; /* of the first photo */
} dnn_interpreter;

/* Release it after a failure too. */
bool dnn_interpreter_start(dnn_interpreter *self, const dnn_graph *graph,
                           const dnn_decode_options *options, dnn_error *error);

void dnn_interpreter_release(dnn_interpreter *self);

/* The kind of answer that the results' shapes will give. */
dnn_answer_kind dnn_expected_answer(const dnn_interpreter *self);

/* The answer is in the pixels of a photo of that size; for 0, in those of the model's input. */
bool dnn_interpret(dnn_interpreter *self, int photo_width, int photo_height);

#endif
