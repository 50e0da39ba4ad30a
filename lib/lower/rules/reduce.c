/* Reductions and running sums. The usual reductions of floats and levels become pools. */
#include "lower/rules/rules.h"
#include "ops/pool.h"
#include "ops/typed.h"

/* The pool that covers the reduced axes. */
typedef struct covering {
    dnn_op *op;
    dnn_shape kept;
    dnn_arrangement arrangement;
    int64_t terms, images;
} covering;

/* How many axes at the end of `order` are reduced, if those are all that are; otherwise 0. */
static int reduced_at_end(const dnn_order *order, int rank, const bool *reduced)
{
    int count = 0;
    for (int i = 0; i < rank; i++) {
        if (count > 0 && !reduced[order->axes[i]])
            return 0;
        count += reduced[order->axes[i]];
    }
    return count;
}

/* Attention's scores have four axes but are no image. If one of the last two is reduced, and its
 * elements are adjacent in rows that can be kept, they stay as they lie. The terms keep their
 * order. */
static dnn_arrangement arrange_terms(const dnn_lowering *self, const dnn_value *value,
                                     const bool *reduced)
{
    dnn_arrangement usual = dnn_arrange_freely(self, value);
    const dnn_shape *shape = &value->shape;
    dnn_order stored;
    if (shape->rank != 4 || reduced[0] || reduced[1] || shape->dims[2] == 1 ||
        shape->dims[3] == 1 || reduced_at_end(&usual.order, 4, reduced) > 0 ||
        !dnn_find_stored_order(self, value, &stored) || reduced_at_end(&stored, 4, reduced) != 1)
        return usual;
    return dnn_keep_rows_as(self, value, dnn_arrange(self, shape, stored), usual);
}

static bool cover(dnn_lowering *self, const dnn_node *node, covering *pool)
{
    const dnn_shape *input = &node->inputs[0]->shape;
    bool reduced[DNN_MAX_RANK];
    if (!dnn_node_reduced_axes(node, reduced, self->error))
        return false;
    *pool = (covering){dnn_new_op(self, &dnn_pool_family), dnn_shape_reduced(input, reduced),
                       arrange_terms(self, node->inputs[0], reduced), .images = 1};
    if (!pool->op)
        return false;
    pool->terms = dnn_shape_count(input) / dnn_shape_count(&pool->kept);
    dnn_arrangement *arrangement = &pool->arrangement;
    dnn_window *window = &dnn_pooling_of(pool->op)->window;
    int innermost = reduced_at_end(&arrangement->order, input->rank, reduced);
    if (innermost > 0) {
        /* Each element is a pixel of its own, and the window steps from run to run. */
        arrangement->first_channel_axis = input->rank;
        arrangement->first_width_axis =
            dnn_min(arrangement->first_width_axis, input->rank - innermost);
        *window = dnn_window_of_size(1, (int)pool->terms);
        window->x.stride = window->x.size;
    } else if (input->rank == 4 && !reduced[0] && !reduced[1]) {

        *window = dnn_window_of_size((int)(input->dims[2] / pool->kept.dims[2]),
                                     (int)(input->dims[3] / pool->kept.dims[3]));
        *arrangement = dnn_arrange_windows(self, input, &pool->kept, window);
        pool->images = input->dims[0];
    } else {
        *arrangement = dnn_arrange_to_pool(self, input, reduced);
        int64_t rows = 1;
        for (int i = 0; i < arrangement->first_width_axis; i++)
            rows *= input->dims[arrangement->order.axes[i]];
        *window = dnn_window_of_size((int)rows, (int)(pool->terms / rows));
    }
    return true;
}

static dnn_tensor *append_covering(dnn_lowering *self, covering *pool, dnn_tensor *terms,
                                   dnn_type type)
{
    dnn_op *op = pool->op;
    dnn_pooling_of(op)->is_turned = pool->arrangement.is_turned;
    op->inputs[0] = terms;
    op->outputs[0] =
        terms ? dnn_new_tensor(self, self->layer, type, &pool->kept, pool->arrangement) : NULL;
    return op->outputs[0] && dnn_append_per_image(self, op, pool->images, 0) ? op->outputs[0]
                                                                             : NULL;
}

/* The smallest element is the largest of their negatives. */
static dnn_unary_kind mirror_for(const dnn_reduction *reduction)
{
    return reduction->combine == DNN_BINARY_MIN ? DNN_UNARY_NEG : DNN_UNARY_NONE;
}

static bool picks_least_level(const dnn_lowering *self, const dnn_node *node)
{
    return node->op->reduction.combine == DNN_BINARY_MIN && dnn_is_quantized(self, node->inputs[0]);
}

/* In any type, with the reduced axes as the channels. */
static bool append_reducing(dnn_lowering *self, const dnn_node *node, dnn_reducing reducing)
{
    const dnn_value *input = node->inputs[0];
    const dnn_value *result = node->outputs[0];
    bool reduced[DNN_MAX_RANK];
    dnn_op *op = dnn_new_op(self, &dnn_reduce_family);
    if (!op || !dnn_node_reduced_axes(node, reduced, self->error))
        return false;
    dnn_arrangement arrangement = dnn_arrange_to_reduce(self, &input->shape, reduced);
    dnn_shape kept = dnn_shape_reduced(&input->shape, reduced);
    *dnn_reducing_of(op) = reducing;
    bool on_levels = picks_least_level(self, node);
    op->inputs[0] = (on_levels ? dnn_fetch : dnn_fetch_numbers)(self, input, arrangement);
    if (!op->inputs[0])
        return false;
    bool keeps_levels = on_levels && !reducing.finds_position;
    op->outputs[0] = dnn_new_tensor(
        self, result->name, keeps_levels ? op->inputs[0]->type : result->type, &kept, arrangement);
    dnn_bind(self, result, op->outputs[0], &kept, arrangement.order);
    if (keeps_levels)
        dnn_operand_of(self, result)->format = dnn_operand_of(self, input)->format;
    return op->outputs[0] && dnn_append_op(self, op);
}

static bool can_pool(const dnn_lowering *self, const dnn_node *node)
{
    const dnn_reduction *reduction = &node->op->reduction;
    dnn_type type = node->inputs[0]->type;
    if (picks_least_level(self, node))
        return false;
    if (type != DNN_FLOAT32)
        return reduction->combine == DNN_BINARY_MAX && dnn_type_is_quantized(type);
    return reduction->combine != DNN_BINARY_MUL && reduction->combine != DNN_BINARY_LOG_ADD_EXP;
}

static dnn_match lower_reduce(dnn_lowering *self, const dnn_node *node)
{
    const dnn_reduction *reduction = &node->op->reduction;
    if (reduction->combine == DNN_BINARY_NONE)
        return DNN_DECLINED;
    if (!can_pool(self, node))
        return dnn_done_if(append_reducing(self, node, (dnn_reducing){.reduction = *reduction}));
    covering pool;
    if (!cover(self, node, &pool))
        return DNN_FAILED;
    dnn_pooling_of(pool.op)->kind = reduction->averages ? DNN_POOL_MEAN : DNN_POOL_SUM;
    if (reduction->combine != DNN_BINARY_ADD)
        dnn_pooling_of(pool.op)->kind = DNN_POOL_MAX;
    dnn_unary_kind mirror = mirror_for(reduction);
    if (!mirror && !reduction->power && !reduction->finish)
        return dnn_done_if(
            dnn_append_pool(self, node, pool.op, &pool.kept, pool.arrangement, pool.images));

    dnn_tensor *terms = dnn_fetch_floats(self, node->inputs[0], pool.arrangement);
    terms = reduction->power == 2
                ? dnn_append_binary(self, DNN_BINARY_MUL, terms, terms)
                : dnn_append_unary(self, reduction->power ? DNN_UNARY_ABS : mirror, terms);
    dnn_tensor *totals = dnn_append_unary(self, mirror ? mirror : reduction->finish,
                                          append_covering(self, &pool, terms, DNN_FLOAT32));
    dnn_bind(self, node->outputs[0], totals, &pool.kept, pool.arrangement.order);
    return dnn_done_if(totals != NULL);
}

/* A pool's positions are held in one or two bytes, and widened as they are stored. */
static dnn_match lower_position(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *input = node->inputs[0];
    covering pool;
    if (!cover(self, node, &pool))
        return DNN_FAILED;
    bool takes_last = dnn_node_int(node, "select_last_index", 0) != 0;
    if (takes_last || pool.terms > UINT16_MAX + 1 || !can_pool(self, node)) {
        dnn_reducing reducing = {
            .reduction = node->op->reduction, .finds_position = true, .takes_last = takes_last};
        return dnn_done_if(append_reducing(self, node, reducing));
    }
    dnn_pooling_of(pool.op)->kind = DNN_POOL_ARGMAX;
    dnn_unary_kind mirror = mirror_for(&node->op->reduction);
    dnn_tensor *terms = dnn_fetch(self, input, pool.arrangement);
    if (terms && (mirror || !dnn_type_is_quantized(terms->type)))
        terms = dnn_append_unary(self, mirror, dnn_as_floats(self, input, terms));
    dnn_tensor *positions =
        append_covering(self, &pool, terms, pool.terms > UINT8_MAX + 1 ? DNN_UINT16 : DNN_UINT8);
    dnn_bind(self, node->outputs[0], positions, &pool.kept, pool.arrangement.order);
    return dnn_done_if(positions != NULL);
}

static dnn_match lower_running_sum(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *result = node->outputs[0];
    int axis;
    dnn_op *op = dnn_new_op(self, &dnn_running_sum_family);
    if (!op || !dnn_node_running_sum(node, &axis, dnn_running_sum_of(op), self->error))
        return DNN_FAILED;
    dnn_arrangement arrangement = dnn_arrange_along(self, node->inputs[0], axis);
    op->inputs[0] = dnn_fetch_numbers(self, node->inputs[0], arrangement);
    op->outputs[0] = dnn_new_tensor(self, result->name, result->type, &result->shape, arrangement);
    dnn_bind(self, result, op->outputs[0], &result->shape, arrangement.order);
    return dnn_done_if(op->inputs[0] && op->outputs[0] && dnn_append_op(self, op));
}

const dnn_rule dnn_reduce_rules[] = {
    {"CumSum", lower_running_sum},
    {"ArgMax ArgMin", lower_position},
    {NULL, lower_reduce},
    {0},
};
