/* What decides whether weights are streamed: the number of samples, and the process's memory. */
#ifndef DNN_RUN_FOOTPRINT_H
#define DNN_RUN_FOOTPRINT_H

#include "graph/graph.h"
#include "io/inputs.h"

/* Whether the inputs may hold one sample only. Reads no further than the start of the first. */
bool dnn_expects_one_sample(const dnn_graph *graph, dnn_inputs *inputs, bool *is_one,
                            dnn_error *error);

/* The resident set now, or 0 where there is no /proc; and at its largest. */
uint64_t dnn_rss_bytes(void);
uint64_t dnn_peak_rss_bytes(void);

#endif
