/* A quantized graph as files for something else to run. include/dnn/emit.h has the contracts. */
#ifndef DNN_EXPORT_EXPORT_H
#define DNN_EXPORT_EXPORT_H

#include "dnn/emit.h"
#include "graph/graph.h"
#include "plan/plan.h"

bool dnn_export_firmware(const dnn_graph *graph, const dnn_emit_options *options,
                         const char *folder, dnn_emit_figures *figures, dnn_error *error);

/* What that would report as estimated_cycles for this plan, or 0 if a layer has no estimate. */
bool dnn_count_firmware_cycles(const dnn_graph *graph, dnn_program *program, const dnn_plan *plan,
                               uint64_t *cycles, dnn_error *error);

bool dnn_firmware_report(const dnn_emit_figures *figures, bool as_json, dnn_output *output,
                         dnn_error *error);

bool dnn_export_pipecnn(const dnn_graph *graph, const dnn_pipecnn_options *options,
                        const char *folder, dnn_error *error);

bool dnn_export_rtl(const dnn_graph *graph, const dnn_rtl_options *options, const char *folder,
                    dnn_error *error);

bool dnn_prepare_for_pipecnn(dnn_graph *graph, dnn_error *error);

/* The first sample, in memory: the data for each of the graph's inputs. NULL after a failure. */
const dnn_data **dnn_export_sample(const dnn_graph *graph, dnn_inputs *inputs, dnn_heap *heap,
                                   dnn_error *error);

/* Puts the model's file name before the message, unless `ok`. Returns `ok`. */
static inline bool dnn_export_locate(const dnn_graph *graph, bool ok, dnn_error *error)
{
    return ok || dnn_fail_at(error, "%s", graph->sources[0]->name);
}

#endif
