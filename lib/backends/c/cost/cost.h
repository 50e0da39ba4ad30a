/* What emitted code costs in flash and in cycles. Assembly is counted instruction by instruction as
 * it is written. C depends on its compiler, so it is estimated as a sum of measured parts. */
#ifndef DNN_C_COST_H
#define DNN_C_COST_H

#include "backends/c/assembly/records.h"

enum { DNN_PORTABLE_BLOCK = 8 }; /* as in portable/blocks.h */

typedef struct dnn_layer_cost {
    const dnn_target *target;
    const dnn_op *op;
    const char *kernel;
    int64_t steps, rows; /* that a run computes */
    double cycles, assembly_bytes, compiled_bytes;
    bool lacks_cycles; /* no part has been measured for a layer of this kind */
} dnn_layer_cost;

/* These add the C of a layer. A layer whose family or kernel they do not know lacks cycles. */
void dnn_count_portable(dnn_layer_cost *cost);
void dnn_count_reference(dnn_layer_cost *cost);
void dnn_count_tiled(dnn_layer_cost *cost, const dnn_tiled_conv *conv, bool has_padding);
void dnn_count_pointwise(dnn_layer_cost *cost);
void dnn_count_blocks(dnn_layer_cost *cost, int weight_bits);
void dnn_count_plain_conv(dnn_layer_cost *cost, bool is_wide);

/* The most elements that a transpose can always copy at once. */
int64_t dnn_transpose_run(const dnn_op *op);

void dnn_count_memcpy(dnn_layer_cost *cost, double times, int64_t bytes, bool is_aligned);

/* Adds the calls that a port's rows take, without what the firmware does in them. */
void dnn_count_streamed_port(dnn_layer_cost *cost, const dnn_layer_cost *port);

/* For a strip that calls the code of `earlier`. */
void dnn_count_alike_strip(dnn_layer_cost *cost, const dnn_layer_cost *earlier);

/* The code that is no layer's own. */
double dnn_shared_bytes(const dnn_target *target, bool streams_rows, bool has_references,
                        bool has_detector);

#endif
