/* The operators that TFLite computes in a way of its own: activations, softmax and resizing. */
#include "lower/tflite.h"

#include <string.h>

#include "lower/compose.h"
#include "ops/float_blend.h"
#include "ops/integer_softmax.h"

/* Starts `op` on the node's quantized input. `tail` ends in the quantization of `result`. */
static bool start(dnn_lowering *self, const dnn_value *input, const dnn_value *result,
                  dnn_arrangement arrangement, dnn_op *op, dnn_tail *tail)
{
    op->inputs[0] = dnn_fetch(self, input, arrangement);
    op->formats[0] = dnn_operand_of(self, input)->format;
    if (!op->inputs[0] || !dnn_match_tail(self, result, DNN_FUSE_NONE, tail))
        return false;
    const dnn_value *levels = tail->quantize_node->outputs[0];
    self->is_fused[tail->quantize_node->index] = true;
    op->output = dnn_new_tensor(self, levels->name, levels->type, &levels->shape, arrangement);
    dnn_bind(self, levels, op->output, &levels->shape, arrangement.order);
    return op->output != NULL;
}

static bool lower_activation(dnn_lowering *self, const dnn_node *node)
{
    dnn_op op = dnn_op_start(self, &dnn_lookup_family);
    dnn_tail tail;
    if (!start(self, node->inputs[0], node->outputs[0], dnn_arrange_freely(self, node->inputs[0]),
               &op, &tail))
        return false;
    void *table = dnn_lower_alloc(self, dnn_op_weight_bytes(&op), 1);
    if (table)
        dnn_tflite_fill_table(&op, node->op->unary.kind, op.formats[0], tail.format, table);
    op.table = table;
    return table && dnn_append_op(self, &op);
}

/* The softmax that the node is, or whose input it multiplies by a plain number; or NULL. */
static const dnn_node *softmax_of(const dnn_node *node)
{
    const dnn_value *beta = dnn_node_is(node, "Mul") ? node->inputs[1] : NULL;
    if (beta && beta->constant && beta->shape.rank == 0 && !beta->producer)
        node = dnn_value_sole_reader(node->outputs[0]);
    return dnn_node_is(node, "Softmax") ? node : NULL;
}

static bool lower_softmax(dnn_lowering *self, const dnn_node *node)
{
    const dnn_node *softmax = softmax_of(node);
    const dnn_value *input = node->inputs[0];
    int rank = input->shape.rank;
    dnn_order order = dnn_order_with_last(dnn_order_plain(), rank, dnn_node_axis(softmax, -1));
    dnn_op op = dnn_op_start(self, &dnn_integer_softmax_family);
    dnn_tail tail;
    float beta = 1;
    self->is_fused[softmax->index] = true;
    if (!dnn_node_scalar(node, 1, &beta, self->error) ||
        !start(self, input, softmax->outputs[0], dnn_arrange(rank, order), &op, &tail))
        return false;
    dnn_type from = op.inputs[0]->type;
    dnn_type to = op.output->type;
    int64_t lowest = from == DNN_INT16 ? 0 : dnn_type_min(to);
    if ((from == DNN_INT16 && to != DNN_INT16) || tail.format.zero_point != lowest ||
        tail.format.scale * (float)(dnn_type_max(to) - lowest + 1) != 1)
        return dnn_fail(self->error, "TFLite has no softmax from %s to this format",
                        dnn_type_name(from));
    if (op.output->channels > DNN_MAX_SOFTMAX_CHANNELS)
        return dnn_fail(self->error, "more than %d classes are not supported",
                        DNN_MAX_SOFTMAX_CHANNELS);
    return dnn_integer_softmax_prepare(&op.integer_softmax, from, op.formats[0].scale, beta,
                                       &self->program->heap, self->error) &&
           dnn_append_op(self, &op);
}

/* Where an output position lies: in floats for uint8, and otherwise in steps of 2^-10. */
static float blend_position(const dnn_node *node, dnn_type type, int axis, int position)
{
    const char *rule = dnn_node_string(node, "coordinate_transformation_mode", "half_pixel");
    bool is_centred = strcmp(rule, "half_pixel") == 0;
    int ends = strcmp(rule, "align_corners") == 0 && node->outputs[0]->shape.dims[axis] > 1;
    int64_t from = node->inputs[0]->shape.dims[axis] - ends;
    int64_t to = node->outputs[0]->shape.dims[axis] - ends;
    if (type == DNN_UINT8) {
        float half = is_centred ? 0.5F : 0;
        return ((float)position + half) * ((float)from / (float)to) - half;
    }
    int64_t step = (1024 * from + to / 2) / to;
    int64_t place = position * step + (is_centred ? step / 2 - 512 : 0);
    return (float)place / 1024;
}

/* Clears `*is_exact` unless floats would blend 8-bit levels by these shares without rounding. */
static dnn_blend *blend_table(dnn_lowering *self, const dnn_node *node, dnn_type type, int axis,
                              bool *is_exact)
{
    int last = (int)node->inputs[0]->shape.dims[axis] - 1;
    int count = (int)node->outputs[0]->shape.dims[axis];
    dnn_blend *table = dnn_position_table(self, &self->program->heap, count, sizeof *table);
    for (int i = 0; table && i < count; i++) {
        float place = blend_position(node, type, axis, i);
        int low = (int)dnn_clamp((int64_t)floorf(place), 0, last);
        table[i] =
            (dnn_blend){low, (int)dnn_clamp((int64_t)ceilf(place), 0, last), place - (float)low};
        *is_exact = *is_exact && table[i].share * 128 == floorf(table[i].share * 128);
    }
    return table;
}

/* Beyond the edges, the two positions are one and their shares do not matter. */
static void drop_idle_shares(dnn_blend *table, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        table[i].share = table[i].low == table[i].high ? 0 : table[i].share;
}

static bool lower_resize(dnn_lowering *self, const dnn_node *node)
{
    const dnn_shape *shape = &node->outputs[0]->shape;
    dnn_op op = dnn_op_start(self, &dnn_interpolate_family);
    dnn_tail tail;
    if (!start(self, node->inputs[0], node->outputs[0], dnn_arrange_image(4), &op, &tail))
        return false;
    dnn_type type = op.inputs[0]->type;
    if (type != op.output->type || op.formats[0].scale != tail.format.scale ||
        op.formats[0].zero_point != 0 || tail.format.zero_point != 0)
        return dnn_fail(self->error, "TFLite has no resizing between these formats");
    bool is_exact = true;
    dnn_blend *rows = blend_table(self, node, type, 2, &is_exact);
    dnn_blend *columns = blend_table(self, node, type, 3, &is_exact);
    dnn_scaler *scalers = dnn_lower_alloc(self, op.output->channels, sizeof *scalers);
    if (!rows || !columns || !scalers)
        return false;
    if (type == DNN_UINT8 && !is_exact) {
        op.family = &dnn_float_blend_family;
    } else {
        drop_idle_shares(rows, shape->dims[2]);
        drop_idle_shares(columns, shape->dims[3]);
    }
    const dnn_factor unit = {1, 2 * DNN_SHARE_BITS};
    for (int c = 0; c < op.output->channels; c++)
        scalers[c] = (dnn_scaler){unit, unit};
    op.interpolation = (dnn_interpolation){rows, columns};
    op.requant = (dnn_requant){scalers, 0, (int32_t)dnn_type_min(type), (int32_t)dnn_type_max(type),
                               DNN_ROUND_AWAY};
    return dnn_append_per_image(self, &op, shape->dims[0]);
}

static bool is_bilinear(const dnn_node *node)
{
    const dnn_shape *from = &node->inputs[0]->shape;
    const dnn_shape *to = &node->outputs[0]->shape;
    return dnn_node_is(node, "Resize") &&
           strcmp(dnn_node_string(node, "mode", ""), "linear") == 0 && from->rank == 4 &&
           from->dims[0] == to->dims[0] && from->dims[1] == to->dims[1];
}

dnn_lower_rule *dnn_tflite_rule(const dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *result = node->outputs[0];
    const dnn_node *softmax = softmax_of(node);
    if (softmax)
        result = softmax->outputs[0];
    const dnn_node *reader = dnn_value_sole_reader(result);
    if (!dnn_is_quantized(self, node->inputs[0]) || !dnn_node_is(reader, "QuantizeLinear") ||
        reader->inputs[0] != result)
        return NULL;
    dnn_type type = dnn_operand_of(self, node->inputs[0])->tensor->type;
    if (type == DNN_UINT16)
        return NULL;
    if (softmax)
        return lower_softmax;
    if (is_bilinear(node))
        return lower_resize;
    dnn_unary_kind function = node->op->unary.kind;
    bool is_tabled = function == DNN_UNARY_SIGMOID || function == DNN_UNARY_TANH ||
                     function == DNN_UNARY_HARD_SWISH ||
                     (function == DNN_UNARY_ELU && dnn_node_float(node, "alpha", 1) == 1);
    return is_tabled ? lower_activation : NULL;
}
