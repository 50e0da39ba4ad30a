/* Whether a quantized classifier or detector still gives the float model's answers. */
#ifndef DNN_QUANT_AGREEMENT_H
#define DNN_QUANT_AGREEMENT_H

#include "quant/validator.h"

/* Decodes both models' outputs on the validator's samples, as dnn_decode would. Any other kind of
 * model gets a zeroed agreement. */
bool dnn_measure_agreement(const dnn_validator *validator, const dnn_graph *graph,
                           const dnn_quant_plan *plan, dnn_agreement *agreement, dnn_error *error);

#endif
