/* The quantization plan, and the steps that make it and write it into the graph. */
#ifndef DNN_QUANT_PLAN_H
#define DNN_QUANT_PLAN_H

#include "graph/builder.h"
#include "graph/curves.h"
#include "quant/layer.h"
#include "quant/profile.h"

/* Turns the scales and shifts between layers into depthwise convolutions, which have an exact
 * integer form, and squares into products. */
bool dnn_prepare_for_integers(dnn_graph *graph, const dnn_profile *profile,
                              const dnn_quantize_options *options, dnn_error *error);

/* Makes a leaky activation's slopes multiples of a power of two, for a result of that format. */
void dnn_round_slopes(dnn_builder *builder, dnn_node *node, const dnn_quantize_options *options,
                      dnn_quant_format result);

/* A constant's name, for its replacement. It gives the name up, unless another node reads it. */
const char *dnn_inherit_name(dnn_builder *builder, dnn_value *constant);

/* Per node, whether it is or feeds a layer with weights, a batch norm or the next pass's state.
 * Release with free(). */
bool *dnn_find_backbone(const dnn_graph *graph, dnn_error *error);

/* Everything that is decided about a float graph, or a copy of it. A zeroed plan is empty. */
typedef struct dnn_quant_plan {
    dnn_heap heap;
    const dnn_quantize_options *options;
    /* By value index. */
    dnn_pin *tensor_pins; /* those of the leaders count */
    dnn_quant_format *formats;
    int *leaders; /* tensors that must share a format have the same one */
    /* By node index. */
    dnn_pin *weight_pins;
    dnn_integer_layer *layers; /* without filters where the weights stay floats */
} dnn_quant_plan;

/* Allocates a plan with nothing pinned. Release it also after a failure. */
bool dnn_quant_plan_start(dnn_quant_plan *plan, const dnn_graph *graph,
                          const dnn_quantize_options *options, dnn_error *error);

void dnn_quant_plan_release(dnn_quant_plan *plan);

/* `graph` is the one that `from` was started for. */
void dnn_copy_pins(const dnn_quant_plan *from, const dnn_graph *graph, dnn_quant_plan *to);

/* Fills in the formats and their leaders. */
bool dnn_choose_formats(const dnn_graph *graph, const dnn_profile *profile, dnn_quant_plan *plan,
                        dnn_error *error);

/* Whether a pin keeps the tensor from being rounded. */
bool dnn_is_left_in_floats(const dnn_quant_plan *plan, const dnn_value *value);

/* The first tensor from `value` on that is rounded or left in floats by a pin, past an activation
 * fused with its layer. */
const dnn_value *dnn_rounded_result(const dnn_quant_plan *plan, const dnn_value *value);

/* Whether the node is a layer with weights whose input is rounded, and which no pin keeps in
 * floats. */
bool dnn_rounds_weights(const dnn_quant_plan *plan, const dnn_node *node);

dnn_layer_terms dnn_terms_of(const dnn_quant_plan *plan, const dnn_node *node);

/* Fills in the layers without tuning. */
bool dnn_round_layers(const dnn_graph *graph, dnn_quant_plan *plan, dnn_error *error);

/* Gives `node`, which is or stands for `original`, the plan's weights and other constants. */
void dnn_round_constants(dnn_builder *builder, dnn_node *node, const dnn_node *original,
                         const dnn_quant_plan *plan);

/* Writes the plan into the graph as QuantizeLinear and DequantizeLinear nodes. */
bool dnn_apply_quant_plan(dnn_graph *graph, const dnn_quant_plan *plan, dnn_error *error);

/* Names the layers of a quantized graph that compute in floats: in a note, or in an error if the
 * options allow none. */
bool dnn_report_floats(const dnn_graph *graph, const dnn_quantize_options *options,
                       dnn_error *error);

#endif
