/* What rewrite.c and constants.c share in order to write quantized constants. */
#ifndef DNN_QUANT_QDQ_H
#define DNN_QUANT_QDQ_H

#include "graph/operator.h"
#include "quant/plan.h"

/* Both give the DequantizeLinear result that stands for the constant `old`. */
dnn_value *dnn_build_weights(dnn_builder *builder, dnn_value *old, const dnn_integer_layer *layer);
dnn_value *dnn_build_rounded(dnn_builder *builder, dnn_value *old, const float *numbers,
                             dnn_quant_format format);

/* As dnn_round_constants, for a node that is no layer with weights. */
void dnn_round_operands(dnn_builder *builder, dnn_node *node, const dnn_node *original,
                        const dnn_quant_plan *plan);

#endif
