/* Element types and conversions between them. The host is little-endian. */
#ifndef DNN_TENSOR_TYPE_H
#define DNN_TENSOR_TYPE_H

#include <stdbool.h>
#include <stddef.h>

#include "dnn/tensor.h"

typedef enum dnn_type_class {
    DNN_NO_CLASS,
    DNN_FLOAT_CLASS,
    DNN_QUANTIZED_CLASS, /* the integers in which levels are kept */
    DNN_INDEX_CLASS,     /* wider integers: positions, counts and sums */
    DNN_BOOL_CLASS,
} dnn_type_class;

dnn_type_class dnn_type_class_of(dnn_type type);

int dnn_type_bits(dnn_type type);

/* In whole bytes; 0 for a number that is no dnn_type. */
size_t dnn_type_size(dnn_type type);

/* As NumPy spells it. */
const char *dnn_type_name(dnn_type type);

bool dnn_type_is_float(dnn_type type);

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
