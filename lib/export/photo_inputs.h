/* How each input of emitted code takes a photo, worked out by the code that dnn-run uses. */
#ifndef DNN_EXPORT_PHOTO_INPUTS_H
#define DNN_EXPORT_PHOTO_INPUTS_H

#include "backends/c/job.h"
#include "graph/graph.h"

/* One for each input, in the program's heap. NULL after a failure. */
const dnn_photo_input *dnn_find_photo_inputs(const dnn_graph *graph, dnn_program *program,
                                             dnn_error *error);

#endif
