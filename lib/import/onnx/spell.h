/* Operators of other tools and domains, spelled with ours in a graph that was just read. Like the
 * builder's, these functions pass a NULL on. */
#ifndef DNN_IMPORT_ONNX_SPELL_H
#define DNN_IMPORT_ONNX_SPELL_H

#include "import/onnx/rewrite.h"

/* A rule leaves a node as it is if it cannot spell it, so that the node is refused only if it is
 * needed. A table ends with a row that has no function. */
typedef struct dnn_spelling {
    const char *kinds;
    int min_inputs, max_inputs; /* the first `min_inputs` are all present */
    int outputs;
    void (*spell)(dnn_builder *builder, dnn_node *node);
} dnn_spelling;

extern const dnn_spelling dnn_narrow_spellings[], dnn_qonnx_spellings[], dnn_block_spellings[],
    dnn_dynamic_spellings[], dnn_fused_spellings[];

/* For a graph whose nodes have been upgraded. */
void dnn_onnx_spell(dnn_builder *builder, int opset);

/* Counts from 0 through the kinds, several to a string; NULL after the last. */
const char *dnn_onnx_spelled_kinds(int index);

/* The products whose spelling depends on the ranks of their factors. */
bool dnn_onnx_needs_ranks(const dnn_node *node, int opset);
void dnn_onnx_spell_product(dnn_builder *builder, dnn_node *node);

/* The producer of `result`, a step that nothing else reads, writes that output of `node` instead.
 */
void dnn_onnx_replace_output(dnn_node *node, int output, dnn_value *result);

/* Makes a node of one output compute `result`, a constant or the newest step, which nothing else
 * reads. The node keeps its name and its place. */
void dnn_onnx_become(dnn_builder *builder, dnn_node *node, dnn_value *result);

dnn_value *dnn_onnx_number(dnn_builder *builder, const dnn_node *owner, float number);

/* A step whose second input is a number. */
dnn_value *dnn_onnx_step_by(dnn_builder *builder, const dnn_node *owner, const char *kind,
                            dnn_value *input, float number);

dnn_value *dnn_onnx_cast(dnn_builder *builder, const dnn_node *owner, dnn_value *input,
                         dnn_type type);

dnn_value *dnn_onnx_clip(dnn_builder *builder, const dnn_node *owner, dnn_value *input, float low,
                         float high);

/* QuantizeLinear or DequantizeLinear; the zero point may be NULL. */
dnn_value *dnn_onnx_convert(dnn_builder *builder, const dnn_node *owner, const char *kind,
                            dnn_value *input, dnn_value *scale, dnn_value *zero_point);

/* Whether the value is a stored constant of one element. */
bool dnn_onnx_read_number(const dnn_value *value, float *number);

/* The levels of `quantize`, a QuantizeLinear, held between two limits. */
dnn_value *dnn_onnx_limit_levels(dnn_builder *builder, const dnn_node *quantize, dnn_type type,
                                 float low, float high);

#endif
