/* A model spells PipeCNN's bias out in float operators. Emitted code has none, so for it they
 * become one integer operation. */
#include "ops/byte_bias.h"

#include "graph/byte_bias.h"
#include "lower/lowering.h"

/* Whether no other node and no output needs what the nodes before the last one compute. */
static bool is_closed(const dnn_graph *graph, int first, int last)
{
    for (int i = first; i < last; i++) {
        const dnn_value *value = graph->nodes[i]->outputs[0];
        if (value->is_output || value->last_reader->index > last)
            return false;
    }
    return true;
}

static bool has_plain_sums(const dnn_lowering *self, const dnn_value *sums)
{
    const dnn_operand *operand = dnn_operand_of(self, sums);
    return dnn_is_quantized(self, sums) && operand->tensor->type == DNN_INT16 &&
           operand->format.scale == 1 && operand->format.zero_point == 0 && sums->shape.rank >= 2;
}

/* Leaves the table NULL unless every bias is an int8. */
static bool read_biases(dnn_lowering *self, const dnn_data *data, int64_t channels, dnn_op *op)
{
    const float *reals = dnn_data_load(data, DNN_FLOAT32, &self->work, self->error);
    int8_t *biases = dnn_lower_alloc(self, (size_t)channels, sizeof *biases);
    if (!reals || !biases)
        return false;
    for (size_t c = 0; c < (size_t)channels; c++) {
        float real = reals[c % data->count];
        if (real != rintf(real) || real < INT8_MIN || real > INT8_MAX)
            return true;
        biases[c] = (int8_t)real;
    }
    op->table = biases;
    return true;
}

bool dnn_try_byte_bias(dnn_lowering *self, const dnn_node *node, bool *is_done)
{
    int last = node->index + DNN_BYTE_BIAS_NODES - 1;
    *is_done = false;
    if (self->program->target->kind < DNN_TARGET_GENERIC || self->options.observe ||
        !dnn_node_is(node, "Min"))
        return true;
    dnn_byte_bias terms = {.sums = node->inputs[0]};
    const dnn_shape *shape = &terms.sums->shape;
    if (!has_plain_sums(self, terms.sums) ||
        !dnn_match_byte_bias(self->graph, node->index, &terms) ||
        !is_closed(self->graph, node->index, last) || !isnormal(terms.step) || terms.step < 0 ||
        !dnn_is_per_channel(&terms.bias->shape, shape))
        return true;
    const dnn_value *result = self->graph->nodes[last]->outputs[0];
    dnn_op op = dnn_op_start(self, &dnn_byte_bias_family);
    if (!read_biases(self, terms.bias->constant, shape->dims[1], &op))
        return false;
    if (!op.table || !dnn_shape_equal(&result->shape, shape))
        return true;

    dnn_arrangement arrangement = dnn_arrange_image(shape->rank);
    op.inputs[0] = dnn_fetch(self, terms.sums, arrangement);
    op.output = dnn_new_tensor(self, result->name, DNN_INT8, shape, arrangement);
    dnn_bind(self, result, op.output, shape, arrangement.order);
    dnn_operand_of(self, result)->format = (dnn_quant_params){terms.step, 0};
    for (int i = node->index; i <= last; i++)
        self->is_fused[i] = true;
    *is_done = op.inputs[0] && op.output && dnn_append_op(self, &op);
    return *is_done;
}
