/* Where a detector's outputs have their boxes. shared/boxes.h says what the fields mean. */
#ifndef DNN_C_DETECTOR_H
#define DNN_C_DETECTOR_H

#include "program/program.h"

/* A table within an output, or that output's length. Without a store, it is absent. */
typedef struct dnn_output_part {
    const dnn_op *store;
    int first, row_step, field_step; /* in elements */
    bool is_length;
} dnn_output_part;

typedef struct dnn_c_head {
    int rows, first_row, columns, classes;
    dnn_output_part places, objectness, scores, class_numbers, count;
    const char *form, *unit, *class_rule; /* enumerators; by default the first */
    bool has_softmax, may_be_per_cent, may_be_swapped, is_activated;
    double scale_xy, cell[2], anchor[2];
} dnn_c_head;

typedef struct dnn_c_detector {
    const char *scan; /* the function that reads a head; NULL if the model is no detector */
    dnn_c_head *heads;
    int head_count;
    int width, height; /* of the input */
    int mark_count;
    double threshold, iou; /* the defaults */
} dnn_c_detector;

#endif
