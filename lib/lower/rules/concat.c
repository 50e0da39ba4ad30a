/* Concatenation: the parts become some channels of the result, or some of its rows. */
#include "lower/lowering.h"
#include "ops/elementwise.h"
#include "ops/move.h"

/* Planning takes time for each row, so only the turned variant joins more. */
enum { MOST_JOINED_ROWS = 1024 };

typedef struct joint {
    dnn_arrangement arrangement;
    int width; /* of every row, if the parts follow one another as rows; otherwise 0 */
} joint;

static int position_of(dnn_order order, int axis)
{
    int position = 0;
    while (order.axes[position] != axis)
        position++;
    return position;
}

/* The axes from `axis` on become the channels. */
static dnn_arrangement with_channels_from(dnn_arrangement arrangement, int axis)
{
    arrangement.first_channel_axis = position_of(arrangement.order, axis);
    arrangement.first_width_axis =
        dnn_min(arrangement.first_width_axis, arrangement.first_channel_axis);
    return arrangement;
}

/* Whether the last axis is the innermost of every computed part, as in NHWC. */
static bool all_lie_plainly(const dnn_lowering *self, const dnn_node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        const dnn_value *part = node->inputs[i];
        int last = part->shape.rank - 1;
        dnn_order stored;
        if (!part->constant && (!dnn_find_stored_order(self, part, &stored) ||
                                stored.axes[last] != last || part->shape.dims[1] == 1))
            return false;
    }
    return true;
}

static dnn_arrangement arrange_side_by_side(const dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *model = node->outputs[0];
    for (int i = node->input_count - 1; i >= 0; i--)
        model = node->inputs[i]->constant ? model : node->inputs[i];
    int axis = dnn_node_axis(node, 1);
    dnn_arrangement usual = dnn_arrange_freely(self, model);
    if (model->shape.rank == 4 && axis == 1)
        usual = dnn_turned(self, dnn_arrange_image(4), &model->shape);
    if (model->shape.rank == 4 && usual.order.axes[3] == 1 && model != node->outputs[0] &&
        all_lie_plainly(self, node)) {
        usual = dnn_arrange(self, &model->shape, dnn_order_plain());
        self->program->variant.keeps_rows = true;
    }
    usual = with_channels_from(usual, axis);
    dnn_arrangement wanted = usual;
    if (dnn_rows_to_keep(self, model, usual) == 0 &&
        dnn_find_stored_order(self, model, &wanted.order) && model->shape.dims[axis] == 1)
        wanted.order = dnn_order_with_last(wanted.order, model->shape.rank, axis);
    return dnn_keep_rows_as(self, model, with_channels_from(wanted, axis), usual);
}

/* Whether the part has rows to keep, and they run along the axis. */
static bool runs_along(const dnn_lowering *self, const dnn_value *part, int axis,
                       dnn_arrangement *stored)
{
    if (part->shape.dims[axis] <= 1 || !dnn_find_stored_arrangement(self, part, stored))
        return false;
    int position = position_of(stored->order, axis);
    return (position == 0 || part->shape.dims[stored->order.axes[position - 1]] == 1) &&
           dnn_rows_to_keep(self, part, *stored) > 0;
}

static bool divides_parts(const dnn_node *node, dnn_arrangement arrangement, int width)
{
    for (int i = 0; i < node->input_count; i++) {
        if (dnn_pixel_count(&node->inputs[i]->shape, arrangement) % width != 0)
            return false;
    }
    return true;
}

/* So a detector's levels stay by anchors, and a class token joins the others. The rows are as wide
 * as fits all parts, and no wider than those of the first part that has any. */
static bool join_as_rows(const dnn_lowering *self, const dnn_node *node, joint *found)
{
    int axis = dnn_node_axis(node, 1);
    dnn_arrangement stored = {0};
    int first = 0;
    while (first < node->input_count && !runs_along(self, node->inputs[first], axis, &stored))
        first++;
    if (first == node->input_count)
        return false;
    const dnn_value *model = node->inputs[first];
    int width = (int)dnn_pixel_count(&model->shape, stored) / dnn_rows_to_keep(self, model, stored);
    while (!divides_parts(node, stored, width))
        width--;
    const dnn_shape *shape = &node->outputs[0]->shape;
    int rows = (int)dnn_pixel_count(shape, stored) / width;
    if (rows > MOST_JOINED_ROWS && !self->options.variant.turns_rows)
        return false;
    *found = (joint){dnn_cut_into_rows(stored, shape, rows), width};
    self->program->variant.keeps_rows = true;
    return true;
}

static dnn_arrangement arrange_part(const joint *how, const dnn_shape *shape)
{
    if (how->width == 0)
        return how->arrangement;
    int rows = (int)dnn_pixel_count(shape, how->arrangement) / how->width;
    return dnn_cut_into_rows(how->arrangement, shape, rows);
}

static bool has_format(const dnn_operand *operand, dnn_type type, dnn_quant_params format)
{
    return operand->tensor && operand->tensor->type == type &&
           operand->format.scale == format.scale && operand->format.zero_point == format.zero_point;
}

/* The operation that brings one part to the joined tensor's type and format. */
static dnn_op *part_op(dnn_lowering *self, const dnn_value *part, dnn_arrangement arrangement,
                       const dnn_epilogue_nodes *epilogue, dnn_type type)
{
    bool is_rounded = dnn_type_is_quantized(type) && epilogue->format.scale != 0;
    const dnn_value *levels;
    dnn_operand stored = {0};
    if (!dnn_find_levels(self, part, &levels, &stored.format))
        return NULL;
    dnn_tensor *tensor = stored.tensor =
        dnn_fetch(self, levels && is_rounded ? levels : part, arrangement);
    bool converts = is_rounded && !has_format(&stored, type, epilogue->format);
    dnn_op *op =
        tensor ? dnn_new_op(self, converts ? &dnn_convert_family : &dnn_copy_family) : NULL;
    if (!op)
        return NULL;
    if (converts) {
        op->formats[0] = stored.format;
        dnn_conversion_of(op)->result_format = epilogue->format;
        double scale = stored.format.scale;
        if (!dnn_plan_requant(self, epilogue, (dnn_sum_format){&scale, 1, DNN_LEVEL_BITS},
                              tensor->channels, op))
            return NULL;
    }
    bool takes_floats = converts ? !op->epilogue.requant.scalers : type == DNN_FLOAT32;
    op->inputs[0] = takes_floats ? dnn_fetch_floats(self, part, arrangement) : tensor;
    return op->inputs[0] ? op : NULL;
}

/* Each part is copied to its place; dnn_program_finish removes the copies that it can. */
static bool append_parts(dnn_lowering *self, const dnn_node *node, const joint *how,
                         const dnn_epilogue_nodes *epilogue, dnn_tensor *joined)
{
    for (int i = 0, first = 0; i < node->input_count; i++) {
        const dnn_value *part = node->inputs[i];
        if (dnn_shape_count(&part->shape) == 0)
            continue;
        dnn_op *op = part_op(self, part, arrange_part(how, &part->shape), epilogue, joined->type);
        if (!op)
            return false;
        int count = how->width > 0 ? op->inputs[0]->rows : op->inputs[0]->channels;
        op->outputs[0] = how->width > 0 ? dnn_row_view(self, joined, first, count)
                                        : dnn_channel_view(self, joined, first, count);
        if (!op->outputs[0] || !dnn_append_op(self, op))
            return false;
        first += count;
    }
    return true;
}

static dnn_match lower_concat(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *result = node->outputs[0];
    const dnn_operand *first = dnn_operand_of(self, node->inputs[0]);
    dnn_epilogue_nodes epilogue;
    if (!dnn_match_epilogue(self, result, DNN_FUSE_NONE, &epilogue))
        return DNN_FAILED;
    dnn_type type = result->type;
    bool shares_format = dnn_is_quantized(self, node->inputs[0]) && !epilogue.quantize_node;
    for (int i = 1; shares_format && i < node->input_count; i++)
        shares_format =
            has_format(dnn_operand_of(self, node->inputs[i]), first->tensor->type, first->format);
    if (shares_format) {
        type = first->tensor->type;
        epilogue.format = first->format;
    } else if (epilogue.quantize_node) {
        self->is_fused[epilogue.quantize_node->index] = true;
        result = epilogue.quantize_node->outputs[0];
        type = result->type;
    }

    joint how = {0};
    if (!join_as_rows(self, node, &how))
        how.arrangement = arrange_side_by_side(self, node);
    dnn_tensor *joined = dnn_new_tensor(self, result->name, type, &result->shape, how.arrangement);
    dnn_bind(self, result, joined, &result->shape, how.arrangement.order);
    if (shares_format)
        dnn_operand_of(self, result)->format = epilogue.format;
    return dnn_done_if(joined && append_parts(self, node, &how, &epilogue, joined));
}

const dnn_rule dnn_concat_rules[] = {
    {"Concat", lower_concat},
    {0},
};
