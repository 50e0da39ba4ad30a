/* What a run measured, as JSON. */
#ifndef DNN_RUN_STATS_H
#define DNN_RUN_STATS_H

#include "dnn/run.h"

bool dnn_write_run_stats(const dnn_run_stats *stats, dnn_output *output, dnn_error *error);

#endif
