/* The operators that TFLite computes in a way of its own: activations, softmax and resizing. */
#include "lower/dialects/tflite.h"

#include <string.h>

#include "lower/compose.h"
#include "ops/elementwise.h"
#include "ops/integer_softmax.h"
#include "ops/interpolate.h"

/* Starts `op` on the node's quantized input. `epilogue` ends in the quantization of `result`. */
static bool start(dnn_lowering *self, const dnn_value *input, const dnn_value *result,
                  dnn_arrangement arrangement, dnn_op *op, dnn_epilogue_nodes *epilogue)
{
    op->inputs[0] = dnn_fetch(self, input, arrangement);
    op->formats[0] = dnn_operand_of(self, input)->format;
    if (!op->inputs[0] || !dnn_match_epilogue(self, result, DNN_FUSE_NONE, epilogue))
        return false;
    const dnn_value *levels = epilogue->quantize_node->outputs[0];
    self->is_fused[epilogue->quantize_node->index] = true;
    op->outputs[0] = dnn_new_tensor(self, levels->name, levels->type, &levels->shape, arrangement);
    dnn_bind(self, levels, op->outputs[0], &levels->shape, arrangement.order);
    return op->outputs[0] != NULL;
}

/* Whether `result` is worked out from levels that TFLite has, and is only rounded to levels. */
static bool lies_between_levels(const dnn_lowering *self, const dnn_node *node,
                                const dnn_value *result)
{
    const dnn_node *reader = dnn_value_sole_reader(result);
    return dnn_is_quantized(self, node->inputs[0]) && dnn_has_role(reader, DNN_ROLE_QUANTIZE) &&
           reader->inputs[0] == result &&
           dnn_operand_of(self, node->inputs[0])->tensor->type != DNN_UINT16;
}

static bool is_tabled(const dnn_node *node)
{
    dnn_unary_kind function = node->op->unary.kind;
    return function == DNN_UNARY_SIGMOID || function == DNN_UNARY_TANH ||
           function == DNN_UNARY_HARD_SWISH ||
           (function == DNN_UNARY_ELU && dnn_node_float(node, "alpha", 1) == 1);
}

static dnn_match lower_activation(dnn_lowering *self, const dnn_node *node)
{
    if (!is_tabled(node) || !lies_between_levels(self, node, node->outputs[0]))
        return DNN_DECLINED;
    dnn_op *op = dnn_new_op(self, &dnn_lookup_family);
    if (!op)
        return DNN_FAILED;
    dnn_epilogue_nodes epilogue;
    if (!start(self, node->inputs[0], node->outputs[0],
               dnn_arrange_pointwise(self, node->inputs[0]), op, &epilogue))
        return DNN_FAILED;
    void *table = dnn_lower_alloc(self, dnn_op_table_bytes(op), 1);
    if (table)
        dnn_tflite_fill_table(op, node->op->unary.kind, op->formats[0], epilogue.format, table);
    dnn_lookup_of(op)->table = table;
    return dnn_done_if(table && dnn_append_op(self, op));
}

/* The softmax that the node is, or whose input it multiplies by a plain number; or NULL. */
static const dnn_node *softmax_of(const dnn_node *node)
{
    const dnn_value *beta = dnn_is_binary(node, DNN_BINARY_MUL) ? node->inputs[1] : NULL;
    if (beta && beta->constant && beta->shape.rank == 0 && !beta->producer)
        node = dnn_value_sole_reader(node->outputs[0]);
    return dnn_has_role(node, DNN_ROLE_SOFTMAX) && !dnn_has_trait(node, DNN_IS_LOGARITHMIC) ? node
                                                                                            : NULL;
}

static dnn_match lower_softmax(dnn_lowering *self, const dnn_node *node)
{
    const dnn_node *softmax = softmax_of(node);
    if (!softmax || !lies_between_levels(self, node, softmax->outputs[0]))
        return DNN_DECLINED;
    const dnn_value *input = node->inputs[0];
    dnn_arrangement arrangement = dnn_arrange_along(self, input, dnn_node_axis(softmax, -1));
    dnn_op *op = dnn_new_op(self, &dnn_integer_softmax_family);
    if (!op)
        return DNN_FAILED;
    dnn_epilogue_nodes epilogue;
    float beta = 1;
    self->is_fused[softmax->index] = true;
    if (!dnn_node_scalar(node, 1, &beta, self->error) ||
        !start(self, input, softmax->outputs[0], arrangement, op, &epilogue))
        return DNN_FAILED;
    dnn_type from = op->inputs[0]->type;
    dnn_type to = op->outputs[0]->type;
    int64_t lowest = from == DNN_INT16 ? 0 : dnn_type_min(to);
    if ((from == DNN_INT16 && to != DNN_INT16) || epilogue.format.zero_point != lowest ||
        epilogue.format.scale * (float)(dnn_type_max(to) - lowest + 1) != 1)
        return dnn_refuse(self, "TFLite has no softmax from %s to this format",
                          dnn_type_name(from));
    if (op->outputs[0]->channels > DNN_MAX_SOFTMAX_CHANNELS)
        return dnn_refuse(self, "more than %d classes are not supported", DNN_MAX_SOFTMAX_CHANNELS);
    return dnn_done_if(dnn_integer_softmax_prepare(dnn_integer_softmax_of(op), from,
                                                   op->formats[0].scale, beta, &self->program->heap,
                                                   self->error) &&
                       dnn_append_op(self, op));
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

static bool is_bilinear(const dnn_node *node)
{
    const dnn_shape *from = &node->inputs[0]->shape;
    const dnn_shape *to = &node->outputs[0]->shape;
    return strcmp(dnn_node_string(node, "mode", ""), "linear") == 0 && from->rank == 4 &&
           from->dims[0] == to->dims[0] && from->dims[1] == to->dims[1];
}

static dnn_match lower_resize(dnn_lowering *self, const dnn_node *node)
{
    if (!is_bilinear(node) || !lies_between_levels(self, node, node->outputs[0]))
        return DNN_DECLINED;
    const dnn_shape *shape = &node->outputs[0]->shape;
    dnn_op *op = dnn_new_op(self, &dnn_interpolate_family);
    if (!op)
        return DNN_FAILED;
    dnn_epilogue_nodes epilogue;
    if (!start(self, node->inputs[0], node->outputs[0], dnn_arrange_image(4), op, &epilogue))
        return DNN_FAILED;
    dnn_type type = op->inputs[0]->type;
    if (type != op->outputs[0]->type || op->formats[0].scale != epilogue.format.scale ||
        op->formats[0].zero_point != 0 || epilogue.format.zero_point != 0)
        return dnn_refuse(self, "TFLite has no resizing between these formats");
    bool is_exact = true;
    dnn_blend *rows = blend_table(self, node, type, 2, &is_exact);
    dnn_blend *columns = blend_table(self, node, type, 3, &is_exact);
    dnn_scaler *scalers = dnn_lower_alloc(self, op->outputs[0]->channels, sizeof *scalers);
    if (!rows || !columns || !scalers)
        return DNN_FAILED;
    if (type == DNN_UINT8 && !is_exact) {
        op->family = &dnn_float_blend_family;
    } else {
        drop_idle_shares(rows, shape->dims[2]);
        drop_idle_shares(columns, shape->dims[3]);
    }
    const dnn_factor unit = {1, 2 * DNN_SHARE_BITS};
    for (int c = 0; c < op->outputs[0]->channels; c++)
        scalers[c] = (dnn_scaler){unit, unit};
    *dnn_interpolation_of(op) = (dnn_interpolation){rows, columns};
    op->epilogue.requant = (dnn_requant){scalers, 0, (int32_t)dnn_type_min(type),
                                         (int32_t)dnn_type_max(type), DNN_ROUND_AWAY};
    return dnn_done_if(dnn_append_per_image(self, op, shape->dims[0], 0));
}

static const dnn_rule RULES[] = {
    {"LSTM", dnn_tflite_lower_lstm},
    {"Mul Softmax", lower_softmax},
    {"Resize", lower_resize},
    {NULL, lower_activation},
    {0},
};

static bool applies(const dnn_lowering *self, dnn_rounding stored_rounding)
{
    (void)self;
    return stored_rounding == DNN_ROUND_TWICE;
}

const dnn_dialect dnn_tflite_dialect = {
    .applies = applies, .rules = RULES, .scalers = dnn_tflite_scalers};
