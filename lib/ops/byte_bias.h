/* PipeCNN's bias, from int16 sums to int8: a sum beyond -128..127 saturates and ignores it, and any
 * other gets it, and wraps. The operation's `table` has an int8 bias per channel. */
#ifndef DNN_OPS_BYTE_BIAS_H
#define DNN_OPS_BYTE_BIAS_H

#include "program/op.h"

extern const dnn_family dnn_byte_bias_family;

#endif
