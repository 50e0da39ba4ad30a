/* How emitted code finds a detector's boxes. */
#ifndef DNN_EXPORT_DETECTOR_H
#define DNN_EXPORT_DETECTOR_H

#include "backends/c/detector.h"
#include "graph/graph.h"

/* Leaves `detector` zeroed for a model that gives no boxes and, with a note, for one whose boxes
 * have no C. Clears `*labels` if they are not as many as a detector's classes. The heads are in the
 * program's heap. */
bool dnn_describe_detector(const dnn_graph *graph, dnn_program *program, dnn_c_detector *detector,
                           const char **labels, dnn_error *error);

#endif
