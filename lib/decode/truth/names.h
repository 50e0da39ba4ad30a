/* From the names that a data set has for its classes to the model's class numbers. */
#ifndef DNN_DECODE_TRUTH_NAMES_H
#define DNN_DECODE_TRUTH_NAMES_H

#include "decode/truth/truth.h"

/* The class whose label is this name, in any letter case and with _ or - for a space. Failing that,
 * the one whose label starts with it as a code, like the n01440764 of ImageNet. -1 unless there
 * is just one. */
int dnn_class_named(const dnn_lines *labels, const char *name);

/* Gives each of a data set's classes, which are in its own order, one of the model's, or -1 if the
 * model knows only some of them. `noun` is what they are, for messages. */
int *dnn_match_classes(dnn_truth *truth, const dnn_lines *names, const char *noun);

#endif
