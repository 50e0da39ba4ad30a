/* The arithmetic of TFLite's reference kernels, for models whose metadata asks for it. */
#ifndef DNN_LOWER_TFLITE_H
#define DNN_LOWER_TFLITE_H

#include "lower/lowering.h"

/* The dialect's `scalers`. */
bool dnn_tflite_scalers(const dnn_lowering *self, const dnn_epilogue_nodes *epilogue,
                        dnn_sum_format sums, dnn_scaler *scalers, int channels, dnn_op *op);

/* The level that a sigmoid, a tanh, an ELU or a hard-swish gives for each input level. */
void dnn_tflite_fill_table(const dnn_op *op, dnn_unary_kind function, dnn_quant_params from,
                           dnn_quant_params to, void *table);

dnn_match dnn_tflite_lower_lstm(dnn_lowering *self, const dnn_node *node);

#endif
