/* From a float graph to a QDQ graph. */
#ifndef DNN_QUANT_QUANTIZE_H
#define DNN_QUANT_QUANTIZE_H

#include "quant/profile.h"

/* As dnn_model_quantize. */
bool dnn_quantize(dnn_graph *graph, const dnn_profile *profile, dnn_inputs *inputs,
                  const dnn_quantize_options *options, dnn_quantize_summary *summary,
                  dnn_error *error);

/* Fills in the defaults and checks the rest. */
bool dnn_quantize_settings(const dnn_quantize_options *given, dnn_quantize_options *options,
                           dnn_error *error);

bool dnn_graph_is_quantized(const dnn_graph *graph);

#endif
