/* The dialects, which nothing outside this folder names. */
#ifndef DNN_LOWER_DIALECTS_DIALECTS_H
#define DNN_LOWER_DIALECTS_DIALECTS_H

#include "lower/lowering.h"

/* Sets the lowering's dialects and its rounding, from the model's metadata and the target. */
bool dnn_choose_dialects(dnn_lowering *self);

#endif
