/* What one sample of a model's outputs says. */
#ifndef DNN_DECODE_ANSWER_H
#define DNN_DECODE_ANSWER_H

#include "decode/findings.h"
#include "io/preprocess.h"

typedef struct dnn_lines {
    const char **items;
    size_t count;
} dnn_lines;

/* Cuts up `text`, which is NULL after a failure. */
bool dnn_split_lines(char *text, bool keeps_blank, dnn_lines *lines, dnn_heap *heap,
                     dnn_error *error);

/* A class per pixel, or -1. */
typedef struct dnn_mask {
    int width, height;
    int *classes;
} dnn_mask;

static inline size_t dnn_mask_pixels(const dnn_mask *mask)
{
    return (size_t)mask->width * (size_t)mask->height;
}

typedef enum dnn_answer_kind {
    DNN_ANSWER_CLASSES,
    DNN_ANSWER_BOXES,
    DNN_ANSWER_MASK, /* the findings are its classes, with their shares of the pixels */
    DNN_ANSWER_TEXT, /* the findings are its characters, in their order */
    DNN_ANSWER_IMAGE,
} dnn_answer_kind;

/* All that it points to is in the heap of its findings. */
typedef struct dnn_answer {
    dnn_answer_kind kind;
    dnn_findings findings; /* best first */
    int class_count;       /* 0 where the outputs have class numbers, and no label bounds them */
    dnn_lines labels;      /* none, or one for each class */

    int width, height; /* of the picture in whose pixels the boxes are; 0 if unknown */
    bool is_oriented, has_silhouettes;
    int point_count, point_size; /* of each box's key points; the size is 3 if they have scores */

    dnn_mask mask;
    const char *text;
    dnn_image image;
    size_t clipped; /* how many of its values were beyond black or white */
} dnn_answer;

typedef struct dnn_label {
    char number[16];
} dnn_label;

/* The class's label, or else its number, which is written to `room`. */
const char *dnn_label_of(const dnn_lines *labels, int index, dnn_label *room);

#endif
