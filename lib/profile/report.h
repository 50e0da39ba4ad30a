/* What dnn/profile.h offers, for graphs. Messages name the model's file. */
#ifndef DNN_PROFILE_REPORT_H
#define DNN_PROFILE_REPORT_H

#include "dnn/profile.h"
#include "graph/graph.h"

/* `against` may be NULL; the one in the options does not count. */
bool dnn_study_graph(dnn_profile *profile, const dnn_graph *graph, const dnn_graph *against,
                     dnn_inputs *inputs, const dnn_study_options *options, dnn_error *error);

typedef enum dnn_report_form { DNN_REPORT_AS_TABLE, DNN_REPORT_AS_PLOT } dnn_report_form;

bool dnn_report_profile(const dnn_profile *profile, const dnn_graph *graph,
                        const dnn_profile_report_options *options, dnn_report_form form,
                        dnn_output *output, dnn_error *error);

#endif
