/* Editing a graph that was just read, or is about to be written. Nothing here infers. */
#ifndef DNN_IMPORT_ONNX_REWRITE_H
#define DNN_IMPORT_ONNX_REWRITE_H

#include "graph/builder.h"

/* `kind` is not copied. */
void dnn_onnx_set_kind(dnn_node *node, const char *kind);

void dnn_onnx_set_input(dnn_builder *builder, dnn_node *node, int index, dnn_value *value);

/* A new node that is named after `owner`, and its result. `second` may be NULL. */
dnn_value *dnn_onnx_step(dnn_builder *builder, const dnn_node *owner, const char *kind,
                         dnn_value *first, dnn_value *second);

/* A new node that writes the result of `node` and reads what `node` writes instead. */
dnn_node *dnn_onnx_follow(dnn_builder *builder, dnn_node *node, int output, const char *kind);

/* The producer of a value, and NULL for NULL. */
dnn_node *dnn_onnx_producer(const dnn_value *value);

/* Spells a QLinear operator with DequantizeLinear, its float form and QuantizeLinear. Leaves any
 * other node alone. */
void dnn_onnx_spell_qlinear(dnn_builder *builder, dnn_node *node);

/* Counts through their kinds from 0; NULL after the last. */
const char *dnn_onnx_qlinear_kind(int index);

/* These move the limit of an LSTM's cell state to the metadata, and back. */
void dnn_onnx_store_cell_clip(dnn_builder *builder, dnn_node *node);
bool dnn_onnx_restore_cell_clips(dnn_builder *builder);

/* Gives fixed shapes to the suppression that ends an export from Ultralytics. Leaves any other
 * ending alone. */
void dnn_onnx_fix_ending(dnn_builder *builder);

/* Makes all float16 between the inputs and the outputs float32. */
void dnn_onnx_widen_halves(dnn_builder *builder, dnn_value *const *half_outputs, int count);

#endif
