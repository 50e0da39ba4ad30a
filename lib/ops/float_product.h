/* A convolution or a product of two tensors, summed in floats and in one fixed order. Emitted code
 * has it in their place, since a small core is slow at the doubles that their reference kernels sum
 * in. It has a convolution's parameters and inputs, and either filters or a matmul's right side. */
#ifndef DNN_OPS_FLOAT_PRODUCT_H
#define DNN_OPS_FLOAT_PRODUCT_H

#include "ops/conv.h"

enum { DNN_FLOAT_PRODUCT_RIGHT = DNN_CONV_INPUTS, DNN_FLOAT_PRODUCT_INPUTS };

extern const dnn_family dnn_float_product_family;

#endif
