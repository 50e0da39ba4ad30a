/* Padding, gathering, scattering and resizing: operations driven by a table of positions per axis.
 */
#include <string.h>

#include "lower/rules/rules.h"
#include "ops/move.h"

/* For each position along each axis of `shape`, the input's position, or -1 for the fill. */
typedef struct axis_maps {
    dnn_shape shape;
    int *sources[DNN_MAX_RANK];
} axis_maps;

static bool start_maps(dnn_lowering *self, const dnn_shape *shape, axis_maps *maps)
{
    maps->shape = *shape;
    for (int axis = 0; axis < shape->rank; axis++) {
        maps->sources[axis] = dnn_position_table(self, &self->work, shape->dims[axis], sizeof(int));
        if (!maps->sources[axis])
            return false;
        for (int i = 0; i < shape->dims[axis]; i++)
            maps->sources[axis][i] = i;
    }
    return true;
}

/* One table for a range of the axes in `order`, taken as one axis of `count`. */
static const int *joined_table(dnn_lowering *self, const axis_maps *maps, const dnn_shape *input,
                               const dnn_order *order, dnn_rows axes, int count)
{
    int *table = dnn_position_table(self, &self->program->heap, count, sizeof *table);
    for (int i = 0; table && i < count; i++) {
        int64_t rest = i;
        int64_t stride = 1;
        for (int position = axes.end - 1; position >= axes.begin && table[i] >= 0; position--) {
            int axis = order->axes[position];
            int source = maps->sources[axis][rest % maps->shape.dims[axis]];
            table[i] = source < 0 ? -1 : table[i] + (int)(source * stride);
            rest /= maps->shape.dims[axis];
            stride *= input->dims[axis];
        }
    }
    return table;
}

static bool moves_along(const axis_maps *maps, const dnn_shape *input, int axis)
{
    bool moves = maps->shape.dims[axis] != input->dims[axis];
    for (int i = 0; !moves && i < input->dims[axis]; i++)
        moves = maps->sources[axis][i] != i;
    return moves;
}

/* If only the innermost axis changes, the pixels stay as they lie. */
static dnn_arrangement arrange_to_gather(const dnn_lowering *self, const dnn_value *input,
                                         const axis_maps *maps)
{
    int rank = input->shape.rank;
    dnn_arrangement usual = dnn_arrange_freely(self, input);
    dnn_arrangement stored = {.first_channel_axis = rank - 1};
    bool keeps_pixels = dnn_find_stored_order(self, input, &stored.order);
    for (int i = 0; keeps_pixels && i < rank - 1; i++)
        keeps_pixels = !moves_along(maps, &input->shape, stored.order.axes[i]);
    return keeps_pixels ? dnn_keep_rows_as(self, input, stored, usual) : usual;
}

static bool append_gather(dnn_lowering *self, const dnn_node *node, const axis_maps *maps,
                          float fill)
{
    const dnn_value *input = node->inputs[0];
    const dnn_value *result = node->outputs[0];
    dnn_arrangement arrangement = arrange_to_gather(self, input, maps);
    dnn_op *op = dnn_new_op(self, &dnn_gather_family);
    if (!op)
        return false;
    op->inputs[0] = dnn_fetch(self, input, arrangement);
    dnn_quant_params format = dnn_operand_of(self, input)->format;
    if (op->inputs[0] && format.scale != 0) {
        int32_t level = dnn_quantize_value(fill, format, op->inputs[0]->type, DNN_ROUND_EVEN);
        if (dnn_dequantize_value(level, format) == fill) {
            fill = (float)level;
        } else {
            op->inputs[0] = dnn_as_floats(self, input, op->inputs[0]);
            format = (dnn_quant_params){0};
        }
    }
    if (!op->inputs[0])
        return false;
    op->outputs[0] =
        dnn_new_tensor(self, result->name, op->inputs[0]->type, &maps->shape, arrangement);
    if (!op->outputs[0])
        return false;
    dnn_rows row_axes = {0, arrangement.first_width_axis};
    dnn_rows width_axes = {row_axes.end, arrangement.first_channel_axis};
    dnn_rows channel_axes = {width_axes.end, input->shape.rank};
    const dnn_order *order = &arrangement.order;
    *dnn_gather_of(op) = (dnn_gather){
        joined_table(self, maps, &input->shape, order, row_axes, op->outputs[0]->rows),
        joined_table(self, maps, &input->shape, order, width_axes, op->outputs[0]->width),
        joined_table(self, maps, &input->shape, order, channel_axes, op->outputs[0]->channels),
        fill,
    };
    if (arrangement.rows > 0)
        dnn_gather_of(op)->columns = dnn_identity_table(self, op->outputs[0]->width);
    dnn_bind(self, result, op->outputs[0], &maps->shape, arrangement.order);
    dnn_operand_of(self, result)->format = format;
    return dnn_gather_of(op)->rows && dnn_gather_of(op)->columns && dnn_gather_of(op)->channels &&
           dnn_append_op(self, op);
}

static int padded_source(const char *mode, int64_t position, int64_t size)
{
    if (position >= 0 && position < size)
        return (int)position;
    if (strcmp(mode, "constant") == 0)
        return -1;
    if (strcmp(mode, "edge") == 0 || size == 1)
        return (int)dnn_clamp(position, 0, size - 1);
    int64_t period = strcmp(mode, "wrap") == 0 ? size : 2 * (size - 1);
    position = (position % period + period) % period;
    return (int)(position < size ? position : period - position);
}

/* A gather's fill is a float32, whatever the type of the elements. */
static bool check_fill(dnn_lowering *self, const dnn_node *node, float fill)
{
    const dnn_value *given = dnn_node_input(node, 2);
    double exact;
    if (!given || node->inputs[0]->type == DNN_FLOAT32)
        return true;
    return dnn_data_read(given->constant, 0, 1, DNN_FLOAT64, &exact, self->error) &&
           (exact == fill || isnan(exact) ||
            dnn_fail(self->error, "a fill that float32 cannot hold is not supported"));
}

static dnn_match lower_pad(dnn_lowering *self, const dnn_node *node)
{
    const dnn_shape *input = &node->inputs[0]->shape;
    dnn_padding padding;
    axis_maps maps;
    if (!dnn_node_padding(node, &padding, self->error) || !check_fill(self, node, padding.fill) ||
        !start_maps(self, &node->outputs[0]->shape, &maps))
        return DNN_FAILED;
    for (int axis = 0; axis < input->rank; axis++) {
        if (strcmp(padding.mode, "constant") != 0 &&
            (padding.before[axis] < 0 || padding.after[axis] < 0))
            return dnn_refuse(self, "cropping is supported in constant mode only");
        for (int i = 0; i < maps.shape.dims[axis]; i++)
            maps.sources[axis][i] =
                padded_source(padding.mode, i - padding.before[axis], input->dims[axis]);
    }
    return dnn_done_if(append_gather(self, node, &maps, padding.fill));
}

/* One index is a slice, and so only edits the layout. */
static dnn_match pick_slice(dnn_lowering *self, const dnn_node *node, int axis, int64_t index)
{
    const dnn_value *input = node->inputs[0];
    if (!dnn_resolve_index(&index, input->shape.dims[axis], self->error) ||
        !dnn_settle_layout(self, input))
        return DNN_FAILED;
    dnn_operand *result = dnn_operand_of(self, node->outputs[0]);
    *result = *dnn_operand_of(self, input);
    dnn_layout_slice(&result->layout, axis, index, 1, 1);
    self->program->variant.keeps_rows = true;
    return DNN_DONE;
}

static dnn_match lower_gather(dnn_lowering *self, const dnn_node *node)
{
    if (!node->inputs[1]->constant)
        return DNN_DECLINED;
    int64_t *indices =
        dnn_data_load(node->inputs[1]->constant, DNN_INT64, &self->work, self->error);
    int axis = dnn_node_axis(node, 0);
    dnn_shape shape = node->inputs[0]->shape;
    shape.dims[axis] = dnn_shape_count(&node->inputs[1]->shape);
    if (indices && shape.dims[axis] == 1 && self->options.variant.keeps_rows &&
        !node->inputs[0]->constant)
        return pick_slice(self, node, axis, indices[0]);
    axis_maps maps;
    if (!indices || !start_maps(self, &shape, &maps))
        return DNN_FAILED;
    for (int i = 0; i < shape.dims[axis]; i++) {
        if (!dnn_resolve_index(&indices[i], node->inputs[0]->shape.dims[axis], self->error))
            return DNN_FAILED;
        maps.sources[axis][i] = (int)indices[i];
    }
    return dnn_done_if(append_gather(self, node, &maps, 0));
}

/* The data and the updates are joined in one pixel, and the result is picked from that. */
static dnn_match lower_scatter(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *result = node->outputs[0];
    if (!node->inputs[1]->constant || result->type != DNN_FLOAT32 ||
        strcmp(dnn_node_string(node, "reduction", "none"), "none") != 0)
        return DNN_DECLINED;
    const dnn_value *parts[] = {node->inputs[0], node->inputs[2]};
    const dnn_arrangement flat = {.order = dnn_order_plain()};
    dnn_op *op = dnn_new_op(self, &dnn_gather_family);
    if (!op)
        return DNN_FAILED;
    dnn_gather_of(op)->channels = dnn_node_scatter_sources(node, &self->program->heap, self->error);
    dnn_gather_of(op)->rows = dnn_gather_of(op)->columns = dnn_identity_table(self, 1);
    if (!dnn_gather_of(op)->channels || !dnn_gather_of(op)->rows)
        return DNN_FAILED;
    int counts[] = {(int)dnn_shape_count(&parts[0]->shape), (int)dnn_shape_count(&parts[1]->shape)};
    dnn_quant_params format;
    dnn_type type;
    if (!dnn_share_levels(self, parts, &type, &format))
        return DNN_FAILED;
    op->inputs[0] =
        dnn_new_tensor(self, self->layer, type, &(dnn_shape){1, {counts[0] + counts[1]}}, flat);
    for (int i = 0; op->inputs[0] && i < DNN_COUNT(parts) && counts[i] > 0; i++) {
        dnn_op *copy = dnn_new_op(self, &dnn_copy_family);
        if (!copy)
            return DNN_FAILED;
        copy->inputs[0] = format.scale != 0 ? dnn_fetch(self, parts[i], flat)
                                            : dnn_fetch_floats(self, parts[i], flat);
        copy->outputs[0] = dnn_channel_view(self, op->inputs[0], i * counts[0], counts[i]);
        if (!copy->inputs[0] || !copy->outputs[0] || !dnn_append_op(self, copy))
            return DNN_FAILED;
    }
    op->outputs[0] = dnn_new_tensor(self, self->layer, type, &result->shape, flat);
    dnn_bind(self, result, op->outputs[0], &result->shape, flat.order);
    dnn_operand_of(self, result)->format = format;
    return dnn_done_if(op->inputs[0] && op->outputs[0] && dnn_append_op(self, op));
}

static int64_t nearest(const char *rule, double place)
{
    const double tie = 0.5 + 1e-6; /* ONNX Runtime's allowance for the rounding of `place` */
    if (strcmp(rule, "floor") == 0)
        return (int64_t)floor(place);
    if (strcmp(rule, "ceil") == 0)
        return (int64_t)ceil(place);
    return (int64_t)(strcmp(rule, "round_prefer_ceil") == 0 ? floor(place + tie)
                                                            : ceil(place - tie));
}

static dnn_match lower_nearest_resize(dnn_lowering *self, const dnn_node *node)
{
    float scales[DNN_MAX_RANK];
    if (!dnn_node_resize_scales(node, scales, self->error))
        return DNN_FAILED;
    if (strcmp(dnn_node_string(node, "mode", "nearest"), "nearest") != 0)
        return DNN_DECLINED;
    axis_maps maps;
    if (!start_maps(self, &node->outputs[0]->shape, &maps))
        return DNN_FAILED;
    const char *rule = dnn_node_string(node, "nearest_mode", "round_prefer_floor");
    for (int axis = 0; axis < maps.shape.rank; axis++) {
        int last = (int)node->inputs[0]->shape.dims[axis] - 1;
        for (int i = 0; i < maps.shape.dims[axis] && scales[axis] != 1; i++) {
            float place = fmaxf(0, dnn_resize_position(node, axis, scales[axis], i));
            maps.sources[axis][i] = (int)dnn_clamp(nearest(rule, place), 0, last);
        }
    }
    return dnn_done_if(append_gather(self, node, &maps, 0));
}

const dnn_rule dnn_gather_rules[] = {
    {"Gather", lower_gather},
    {"Pad", lower_pad},
    {"Resize", lower_nearest_resize},
    {"ScatterND", lower_scatter},
    {0},
};
