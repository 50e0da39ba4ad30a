/* Resizing that blends: bilinear in one operation, and other filters tap by tap. */
#include <string.h>

#include "lower/rules/rules.h"
#include "ops/interpolate.h"
#include "ops/move.h"

enum { MAX_TAPS = 128 };

/* One direction of the image. A 1-D image has no axis for its rows. */
typedef struct direction {
    int axis, input, output;
    float scale;
} direction;

typedef struct resizing {
    const dnn_node *node;
    dnn_arrangement arrangement;
    direction y, x;
} resizing;

float dnn_resize_position(const dnn_node *node, int axis, float scale, int position)
{
    const char *rule = dnn_node_string(node, "coordinate_transformation_mode", "half_pixel");
    float input = (float)node->inputs[0]->shape.dims[axis];
    float output = (float)node->outputs[0]->shape.dims[axis];
    float place = ((float)position + 0.5F) / scale - 0.5F;
    if (strcmp(rule, "asymmetric") == 0)
        return (float)position / scale;
    if (strcmp(rule, "half_pixel_symmetric") == 0)
        return place + input / 2 * (1 - output / (scale * input));
    if (output == 1 && strcmp(rule, "half_pixel") != 0)
        return 0;
    return strcmp(rule, "align_corners") == 0 ? (float)position * (input - 1) / (output - 1)
                                              : place;
}

static float place_of(const resizing *plan, const direction *way, int position)
{
    return way->scale == 1 ? (float)position
                           : dnn_resize_position(plan->node, way->axis, way->scale, position);
}

static const dnn_blend *blend_table(dnn_lowering *self, const resizing *plan, const direction *way)
{
    int last = way->input - 1;
    dnn_blend *table = dnn_position_table(self, &self->program->heap, way->output, sizeof *table);
    for (int i = 0; table && i < way->output; i++) {
        float place = fmaxf(0, fminf(place_of(plan, way, i), (float)last));
        int low = dnn_min((int)place, last);
        table[i] = (dnn_blend){low, dnn_min(low + 1, last), place - (float)low};
    }
    return table;
}

static bool append_bilinear(dnn_lowering *self, const resizing *plan)
{
    const dnn_value *input = plan->node->inputs[0];
    dnn_op *op = dnn_new_op(self, &dnn_interpolate_family);
    if (!op)
        return false;
    *dnn_interpolation_of(op) =
        (dnn_interpolation){blend_table(self, plan, &plan->y), blend_table(self, plan, &plan->x)};
    op->formats[0] = dnn_operand_of(self, input)->format;
    op->inputs[0] = dnn_fetch(self, input, plan->arrangement);
    dnn_epilogue_nodes epilogue;
    if (!dnn_interpolation_of(op)->rows || !dnn_interpolation_of(op)->columns || !op->inputs[0] ||
        !dnn_match_epilogue(self, plan->node->outputs[0], DNN_FUSE_NONE, &epilogue))
        return false;
    double unit = ldexp(op->formats[0].scale, -2 * DNN_SHARE_BITS);
    int level_bits = 8 * (int)dnn_type_size(op->inputs[0]->type) + 1;
    dnn_sum_format sums = {&unit, 1, level_bits + 2 * DNN_SHARE_BITS};
    if (!dnn_plan_requant(self, &epilogue, sums, op->inputs[0]->channels, op))
        return false;
    if (!op->epilogue.requant.scalers)
        op->inputs[0] = dnn_as_floats(self, input, op->inputs[0]);
    return op->inputs[0] && dnn_add_output(self, op, &epilogue, plan->arrangement) &&
           dnn_append_per_image(self, op, input->shape.dims[0], 0);
}

static bool append_truncated(dnn_lowering *self, const resizing *plan)
{
    const dnn_value *result = plan->node->outputs[0];
    dnn_op *op = dnn_new_op(self, &dnn_truncated_blend_family);
    if (!op)
        return false;
    dnn_interpolation *blends = dnn_interpolation_of(op);
    blends->rows = blend_table(self, plan, &plan->y);
    blends->columns = blend_table(self, plan, &plan->x);
    op->inputs[0] = dnn_fetch(self, plan->node->inputs[0], plan->arrangement);
    op->outputs[0] =
        dnn_new_tensor(self, result->name, result->type, &result->shape, plan->arrangement);
    dnn_bind(self, result, op->outputs[0], &result->shape, plan->arrangement.order);
    return blends->rows && blends->columns && op->inputs[0] && op->outputs[0] &&
           dnn_append_per_image(self, op, result->shape.dims[0], 0);
}

static bool is_cubic(const dnn_node *node)
{
    return strcmp(dnn_node_string(node, "mode", ""), "cubic") == 0;
}

static double filter_at(const dnn_node *node, double distance)
{
    if (!is_cubic(node))
        return fmax(1 - distance, 0);
    double a = dnn_node_float(node, "cubic_coeff_a", -0.75F);
    if (distance <= 1)
        return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

/* Per tap, each position's source and weight, for all the images that lie along the direction. */
typedef struct filter {
    int taps, positions;
    int *sources;
    float *weights;
} filter;

static bool design_filter(dnn_lowering *self, const resizing *plan, const direction *way,
                          int images, filter *result)
{
    const dnn_node *node = plan->node;
    double squeeze = dnn_node_int(node, "antialias", 0) ? fminf(way->scale, 1) : 1;
    double radius = ceil((is_cubic(node) ? 2 : 1) / squeeze);
    if (2 * radius > MAX_TAPS)
        return dnn_fail(self->error, "a filter of more than %d taps is not supported", MAX_TAPS);
    *result = (filter){.taps = 2 * (int)radius, .positions = images * way->output};
    size_t count = (size_t)result->taps * (size_t)result->positions;
    result->sources = dnn_position_table(self, &self->program->heap, count, sizeof(int));
    result->weights = dnn_position_table(self, &self->program->heap, count, sizeof(float));
    if (!result->sources || !result->weights)
        return false;
    bool excludes_outside = dnn_node_int(node, "exclude_outside", 0) != 0;
    for (int i = 0; i < result->positions; i++) {
        double place = place_of(plan, way, i % way->output);
        int64_t source = (int64_t)(floor(place) - radius) + 1;
        double total = 0;
        for (size_t at = (size_t)i; at < count; at += (size_t)result->positions, source++) {
            int inside = (int)dnn_clamp(source, 0, way->input - 1);
            result->sources[at] = i / way->output * way->input + inside;
            if (inside == source || !excludes_outside)
                result->weights[at] =
                    (float)filter_at(node, fabs((double)source - place) * squeeze);
            total += result->weights[at];
        }
        for (size_t at = (size_t)i; at < count; at += (size_t)result->positions)
            result->weights[at] /= (float)total;
    }
    return true;
}

static dnn_tensor *append_filter(dnn_lowering *self, const resizing *plan, const direction *way,
                                 dnn_tensor *input)
{
    if (!input || way->scale == 1)
        return input;
    bool is_vertical = way == &plan->y;
    filter taps;
    dnn_gather kept = {
        .rows = dnn_identity_table(self, input->rows),
        .columns = dnn_identity_table(self, input->width),
        .channels = dnn_identity_table(self, input->channels),
    };
    if (!kept.rows || !kept.columns || !kept.channels ||
        !design_filter(self, plan, way, is_vertical ? input->rows / way->input : 1, &taps))
        return NULL;
    int rows = is_vertical ? taps.positions : 1;
    int width = is_vertical ? 1 : taps.positions;
    dnn_tensor *sum = NULL;
    for (int tap = 0; tap == 0 || (sum && tap < taps.taps); tap++) {
        size_t first = (size_t)tap * (size_t)taps.positions;
        dnn_op *op = dnn_new_op(self, &dnn_gather_family);
        if (!op)
            return NULL;
        op->inputs[0] = input;
        *dnn_gather_of(op) = kept;
        *(is_vertical ? &dnn_gather_of(op)->rows : &dnn_gather_of(op)->columns) =
            taps.sources + first;
        op->outputs[0] = dnn_new_floats(self, is_vertical ? rows : input->rows,
                                        is_vertical ? input->width : width, input->channels);
        if (!op->outputs[0] || !dnn_append_op(self, op))
            return NULL;
        dnn_tensor *term =
            dnn_append_binary(self, DNN_BINARY_MUL, op->outputs[0],
                              dnn_float_plane(self, taps.weights + first, rows, width));
        sum = tap == 0 ? term : dnn_append_binary(self, DNN_BINARY_ADD, sum, term);
    }
    return sum;
}

static direction direction_of(const dnn_node *node, const float *scales, int axis)
{
    return (direction){axis, (int)node->inputs[0]->shape.dims[axis],
                       (int)node->outputs[0]->shape.dims[axis], scales[axis]};
}

static dnn_match lower_blending(dnn_lowering *self, const dnn_node *node)
{
    float scales[DNN_MAX_RANK];
    if (!dnn_node_resize_scales(node, scales, self->error))
        return DNN_FAILED;
    const dnn_value *input = node->inputs[0];
    int rank = input->shape.rank;
    bool has_channels_last = rank > 2 && scales[1] != 1;
    if ((rank != 3 && rank != 4) || scales[0] != 1 || (has_channels_last && scales[rank - 1] != 1))
        return dnn_refuse(self, "blending is supported along height and width only");
    resizing plan = {node, dnn_arrange_image(rank), .y = {0, 1, 1, 1}};
    if (has_channels_last)
        plan.arrangement.order = dnn_order_plain();
    plan.x = direction_of(node, scales, plan.arrangement.order.axes[rank - 2]);
    if (rank == 4)
        plan.y = direction_of(node, scales, plan.arrangement.order.axes[1]);
    if (dnn_type_is_quantized(input->type)) {
        if (rank != 4 || has_channels_last || is_cubic(node) || dnn_node_int(node, "antialias", 0))
            return dnn_refuse(self, "integers are blended only bilinearly, and as NCHW");
        return dnn_done_if(append_truncated(self, &plan));
    }
    bool keeps_one_row = plan.y.input == 1 && plan.y.output == 1;
    if (keeps_one_row)
        plan.arrangement = dnn_turned(self, plan.arrangement, &input->shape);
    if (plan.arrangement.is_turned)
        plan = (resizing){node, plan.arrangement, .y = plan.x, .x = plan.y};
    bool smooths = dnn_node_int(node, "antialias", 0) && (plan.y.scale < 1 || plan.x.scale < 1);
    if (!is_cubic(node) && !smooths)
        return dnn_done_if(append_bilinear(self, &plan));
    dnn_tensor *result = dnn_fetch_floats(self, input, plan.arrangement);
    result = append_filter(self, &plan, &plan.y, append_filter(self, &plan, &plan.x, result));
    dnn_bind(self, node->outputs[0], result, &node->outputs[0]->shape, plan.arrangement.order);
    return dnn_done_if(result != NULL);
}

const dnn_rule dnn_resize_rules[] = {
    {"Resize", lower_blending},
    {0},
};
