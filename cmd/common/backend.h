/* The options that say where a model runs. */
#ifndef DNN_CMD_BACKEND_H
#define DNN_CMD_BACKEND_H

#include "common/cli.h"

extern const cli_option cli_backend_options[];

/* Sets the backend and the device. Exits on bad usage. */
void cli_choose_backend(dnn_run_options *options);

#endif
