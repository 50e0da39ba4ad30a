/* Element types and conversions between them. The host is little-endian. */
#ifndef DNN_TENSOR_TYPE_H
#define DNN_TENSOR_TYPE_H

#include <stdbool.h>
#include <stddef.h>

#include "dnn/tensor.h"

/* 0 for a number that is no dnn_type. */
size_t dnn_type_size(dnn_type type);

/* As NumPy spells it. */
const char *dnn_type_name(dnn_type type);

bool dnn_type_is_float(dnn_type type);

/* The 8- and 16-bit integers, in which quantized activations are kept. */
bool dnn_type_is_quantized(dnn_type type);

/* The range of an integer type; uint64 is cut to that of int64. */
int64_t dnn_type_min(dnn_type type);
int64_t dnn_type_max(dnn_type type);

double dnn_element_real(dnn_type type, const void *elements, size_t index);

/* Floats are truncated and saturate; NaN gives 0. */
int64_t dnn_element_integer(dnn_type type, const void *elements, size_t index);

/* Integers wrap; reals are truncated first. */
void dnn_element_set_integer(dnn_type type, void *elements, size_t index, int64_t value);
void dnn_element_set_real(dnn_type type, void *elements, size_t index, double value);

/* As ONNX's Cast. */
void dnn_convert(dnn_type from, const void *in, dnn_type to, void *out, size_t count);

#endif
