/* TFLite's bilinear resizing of uint8, which computes in floats and so rounds as they do. It has
 * the parameters of an interpolation; a share beyond an edge may be negative. */
#ifndef DNN_OPS_FLOAT_BLEND_H
#define DNN_OPS_FLOAT_BLEND_H

#include "program/op.h"

extern const dnn_family dnn_float_blend_family;

#endif
