/* What follows every reader: cuts, input shapes, the batch size and inference. */
#ifndef DNN_IMPORT_SETTLE_H
#define DNN_IMPORT_SETTLE_H

#include "import/import.h"

/* An input whose shape was not declared has this rank until it is settled. */
enum { DNN_UNKNOWN_RANK = -1 };

/* The options' shape for an input, or NULL. One without a name counts if `takes_unnamed`. */
const dnn_shape *dnn_given_shape(const dnn_model_options *options, const char *name,
                                 bool takes_unnamed);

bool dnn_settle(const dnn_import *import, dnn_run_test *can_run);

#endif
