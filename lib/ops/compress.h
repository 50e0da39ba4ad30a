/* Keeps the pixels of one row for which a condition holds, in order, and counts them as an int64.
 * Zeros fill the rest of the row. */
#ifndef DNN_OPS_COMPRESS_H
#define DNN_OPS_COMPRESS_H

#include "program/kernel.h"

/* The condition is one pixel of bool. Pixels beyond its channels are dropped. */
enum { DNN_COMPRESS_DATA, DNN_COMPRESS_CONDITION, DNN_COMPRESS_INPUTS };
enum { DNN_COMPRESS_KEPT, DNN_COMPRESS_COUNT, DNN_COMPRESS_OUTPUTS };

extern const dnn_family dnn_compress_family;

#endif
