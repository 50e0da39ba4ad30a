/* The arithmetic of TFLite's reference kernels, for models whose metadata asks for it. */
#ifndef DNN_LOWER_TFLITE_H
#define DNN_LOWER_TFLITE_H

#include "lower/lowering.h"

/* Fills the scalers, and sets the operation's rounding and whatever else depends on them. False,
 * with the operation unchanged, where TFLite has no rule or the usual one is the same. */
bool dnn_tflite_scalers(const dnn_lowering *self, const dnn_tail *tail, dnn_sum_format sums,
                        dnn_scaler *scalers, int channels, dnn_op *op);

/* NULL unless the node needs a rule of its own. */
dnn_lower_rule *dnn_tflite_rule(const dnn_lowering *self, const dnn_node *node);

/* The level that a sigmoid, a tanh, an ELU or a hard-swish gives for each input level. */
void dnn_tflite_fill_table(const dnn_op *op, dnn_unary_kind function, dnn_quant_params from,
                           dnn_quant_params to, void *table);

#endif
