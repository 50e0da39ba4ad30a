/* A line of progress on standard error, if that is a terminal. */
#ifndef DNN_CMD_PROGRESS_H
#define DNN_CMD_PROGRESS_H

#include "common/cli.h"

/* For dnn_quantize_options.on_progress. */
void cli_show_task(void *context, const char *task, double share);

/* For dnn_run_options.on_progress. A short run shows nothing. */
void cli_show_passes(void *context, uint64_t done, uint64_t expected);

#endif
