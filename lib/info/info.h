/* A description of a model, as JSON and as text. dnn-info(1) has its fields. */
#ifndef DNN_INFO_INFO_H
#define DNN_INFO_INFO_H

#include "import/outline.h"
#include "report/table.h"

/* Returns the description, or NULL. See dnn_model_report for `refusal`. */
json_t *dnn_describe_model(const char *path, const dnn_model_options *options,
                           dnn_run_test *can_run, dnn_error *refusal, dnn_error *error);

/* Adds "inputs", "outputs" and "state". */
void dnn_describe_ports(dnn_report_row *info, const dnn_graph *graph, const dnn_outline *outline);

bool dnn_write_description(json_t *info, dnn_output *output, dnn_error *error);

#endif
