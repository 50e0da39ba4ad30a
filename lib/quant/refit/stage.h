/* Running a graph one layer at a time, over all the samples. */
#ifndef DNN_QUANT_REFIT_STAGE_H
#define DNN_QUANT_REFIT_STAGE_H

#include "quant/plan.h"
#include "quant/samples.h"

/* A node with the activation that is fused with it. Only floats are stored between stages, so it
 * brings along the nodes that compute its indices and conditions. */
typedef struct dnn_refit_stage {
    const dnn_node **nodes; /* in the graph's order */
    int node_count;
    const dnn_node *layer; /* the one that it is about */
    const dnn_value **inputs, **outputs;
    int input_count, output_count;
} dnn_refit_stage;

/* The stages that lead to the last weighted layer, in order. NULL after a failure. */
dnn_refit_stage *dnn_find_stages(const dnn_graph *graph, const dnn_quant_plan *plan, dnn_heap *heap,
                                 int *count, dnn_error *error);

/* By value index, an array per sample; see dnn_is_kept_as_pixels. */
typedef void ***dnn_tensor_store;

/* Reads the stage's inputs from the store and fills its outputs there. With a plan, floats
 * imitate its arithmetic. */
bool dnn_run_stage(const dnn_refit_stage *stage, const dnn_quant_plan *plan, dnn_tensor_store store,
                   int sample_count, int threads, dnn_error *error);

/* Fills some tensors in the store by running the graph as far as those, from its inputs. A plan
 * must have all the layers before them. */
bool dnn_run_up_to(const dnn_graph *graph, const dnn_quant_plan *plan,
                   const dnn_value *const *values, int count, const dnn_samples *samples,
                   int threads, dnn_tensor_store store, dnn_error *error);

/* What QuantizeLinear and DequantizeLinear make of them. */
void dnn_round_values(const float *values, size_t count, dnn_quant_format format,
                      dnn_rounding rounding, float *rounded);

#endif
