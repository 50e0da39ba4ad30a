/* What a model's file holds, whether or not it can run. */
#ifndef DNN_INFO_H
#define DNN_INFO_H

#include "dnn/model.h"

/* Reads a model as dnn_model_open does, and writes what dnn-info(1) describes. A model that cannot
 * run as it is, for its operators or its open shapes, is no failure: `refusal` gets the reason, and
 * otherwise an empty message. `options` may be NULL. */
bool dnn_model_report(const char *path, const dnn_model_options *options, bool as_json,
                      dnn_output *output, dnn_error *refusal, dnn_error *error);

#endif
