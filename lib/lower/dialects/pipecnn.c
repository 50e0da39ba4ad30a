/* A model spells PipeCNN's bias out in float operators. Emitted code has none, so for it they
 * become one integer operation. */
#include "graph/byte_bias.h"
#include "lower/lowering.h"
#include "ops/byte_bias.h"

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
    dnn_wrapping_bias_of(op)->biases = biases;
    return true;
}

static dnn_match lower_byte_bias(dnn_lowering *self, const dnn_node *node)
{
    int last = node->index + DNN_BYTE_BIAS_NODES - 1;

    dnn_byte_bias terms = {.sums = node->inputs[0]};
    const dnn_shape *shape = &terms.sums->shape;
    if (!has_plain_sums(self, terms.sums) ||
        !dnn_match_byte_bias(self->graph, node->index, &terms) ||
        !is_closed(self->graph, node->index, last) || !isnormal(terms.step) || terms.step < 0 ||
        !dnn_is_per_channel(&terms.bias->shape, shape))
        return DNN_DECLINED;
    const dnn_value *result = self->graph->nodes[last]->outputs[0];
    dnn_op *op = dnn_new_op(self, &dnn_byte_bias_family);
    if (!op)
        return DNN_FAILED;
    if (!read_biases(self, terms.bias->constant, shape->dims[1], op))
        return DNN_FAILED;
    if (!dnn_wrapping_bias_of(op)->biases || !dnn_shape_equal(&result->shape, shape))
        return DNN_DECLINED;

    dnn_arrangement arrangement = dnn_turned(self, dnn_arrange_image(shape->rank), shape);
    op->inputs[0] = dnn_fetch(self, terms.sums, arrangement);
    op->outputs[0] = dnn_new_tensor(self, result->name, DNN_INT8, shape, arrangement);
    dnn_bind(self, result, op->outputs[0], shape, arrangement.order);
    dnn_operand_of(self, result)->format = (dnn_quant_params){terms.step, 0};
    for (int i = node->index; i <= last; i++)
        self->is_fused[i] = true;
    return dnn_done_if(op->inputs[0] && op->outputs[0] && dnn_append_op(self, op));
}

static const dnn_rule RULES[] = {
    {"Min", lower_byte_bias},
    {0},
};

static bool applies(const dnn_lowering *self, dnn_rounding stored_rounding)
{
    (void)stored_rounding;
    return dnn_target_has(self->program->target, DNN_HAS_SLOW_FLOATS) && !self->options.observe;
}

const dnn_dialect dnn_pipecnn_dialect = {.applies = applies, .rules = RULES};
