/* Attention and RMSNormalization. */
#include <math.h>

#include "graph/composite/composite.h"
#include "graph/operator.h"

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE };

static const dnn_order SWAP_HEADS = {{0, 2, 1, 3}};

static dnn_value *step_by(dnn_recipe *self, const char *kind, dnn_value *input, float number)
{
    return dnn_recipe_step(self, kind, input, dnn_recipe_number(self, number));
}

static dnn_value *choose(dnn_recipe *self, dnn_value *condition, dnn_value *if_true,
                         float otherwise)
{
    dnn_node *node = dnn_recipe_start(self, "Where", condition);
    dnn_build_input(self->builder, node, if_true);
    dnn_build_input(self->builder, node, dnn_recipe_number(self, otherwise));
    return dnn_build_finish(self->builder, node);
}

/* Samples, heads, positions, features. */
static dnn_value *split_heads(dnn_recipe *self, int input, const char *attribute)
{
    dnn_value *value = self->node->inputs[input];
    const int64_t *dims = value->shape.dims;
    int64_t heads = dnn_node_int(self->node, attribute, 0);
    if (value->shape.rank == 4)
        return value;
    if (value->shape.rank != 3 || heads < 1 || dims[2] % heads != 0) {
        dnn_build_fail(self->builder, "'%s' has the shape %s, which %s does not divide into heads",
                       value->name, dnn_shape_format(&value->shape).text, attribute);
        return NULL;
    }
    value = dnn_recipe_reshape(self, value, (dnn_shape){4, {-1, dims[1], heads, dims[2] / heads}});
    return dnn_recipe_transpose(self, value, SWAP_HEADS);
}

static dnn_value *with_past(dnn_recipe *self, int input, int past)
{
    dnn_value *present = split_heads(self, input, "kv_num_heads");
    if (!dnn_node_input(self->node, past))
        return present;
    dnn_node *join = dnn_recipe_start(self, "Concat", self->node->inputs[past]);
    dnn_build_input(self->builder, join, present);
    dnn_build_int(self->builder, join, "axis", 2);
    return dnn_build_finish(self->builder, join);
}

static dnn_value *positions(dnn_recipe *self, int64_t first, int64_t count)
{
    const int64_t numbers[] = {first, first + count, 1};
    dnn_node *range = dnn_recipe_start(self, "Range", NULL);
    for (int i = 0; i < DNN_COUNT(numbers); i++)
        dnn_build_input(self->builder, range,
                        dnn_recipe_integers(self, (dnn_shape){0}, &numbers[i]));
    return dnn_build_finish(self->builder, range);
}

/* What is added to the scores, with minus infinity for a hidden key; NULL for nothing. */
static dnn_value *build_bias(dnn_recipe *self, int64_t queries, int64_t keys)
{
    dnn_value *bias = dnn_node_input(self->node, MASK);
    if (bias && (bias->shape.rank == 0 || bias->shape.dims[bias->shape.rank - 1] != keys))
        dnn_build_fail(self->builder,
                       "a mask of shape %s, without a value for each key, is not "
                       "supported",
                       dnn_shape_format(&bias->shape).text);
    if (bias && bias->type == DNN_BOOL)
        bias = choose(self, bias, dnn_recipe_number(self, 0), -INFINITY);
    if (!dnn_node_int(self->node, "is_causal", 0))
        return bias;
    const dnn_value *past = dnn_node_input(self->node, PAST_KEY);
    dnn_value *latest = positions(self, past ? past->shape.dims[2] : 0, queries);
    latest = dnn_recipe_reshape(self, latest, (dnn_shape){2, {queries, 1}});
    dnn_value *is_seen = dnn_recipe_step(self, "LessOrEqual", positions(self, 0, keys), latest);
    return choose(self, is_seen, bias ? bias : dnn_recipe_number(self, 0), -INFINITY);
}

/* A query from which all keys are hidden gets weights of 0. */
static dnn_value *weigh_scores(dnn_recipe *self, dnn_value *scores, int64_t queries, int64_t keys)
{
    float cap = dnn_node_float(self->node, "softcap", 0);
    if (cap > 0) {
        scores = dnn_recipe_step(self, "Tanh", step_by(self, "Div", scores, cap), NULL);
        scores = step_by(self, "Mul", scores, cap);
    }
    dnn_value *bias = build_bias(self, queries, keys);
    if (bias)
        scores = dnn_recipe_step(self, "Add", scores, bias);
    dnn_value *weights = dnn_recipe_step(self, "Softmax", scores, NULL);
    if (!weights || !bias || !dnn_node_input(self->node, MASK))
        return weights;
    dnn_value *highest = dnn_recipe_reduce(self, "ReduceMax", bias, bias->shape.rank - 1);
    return choose(self, step_by(self, "Greater", highest, -INFINITY), weights, 0);
}

/* The products would broadcast what ONNX does not, and so mix up samples and heads. */
static bool check_shapes(dnn_recipe *self, const dnn_shape *query, const dnn_shape *key,
                         const dnn_shape *value)
{
    int64_t samples = query->dims[0];
    if (query->dims[1] % key->dims[1] != 0 || value->dims[1] != key->dims[1])
        dnn_build_fail(self->builder, "the heads of the queries, keys and values do not match");
    if (!dnn_sizes_agree(key->dims[0], samples) || !dnn_sizes_agree(value->dims[0], samples))
        dnn_build_fail(self->builder, "the samples of the queries, keys and values do not match");
    const dnn_value *mask = dnn_node_input(self->node, MASK);
    for (int back = 2; mask && back <= mask->shape.rank; back++) {
        int64_t size = mask->shape.dims[mask->shape.rank - back];
        if (back > query->rank ||
            (size != 1 && !dnn_sizes_agree(size, query->dims[query->rank - back])))
            dnn_build_fail(self->builder, "a mask of shape %s does not fit the queries",
                           dnn_shape_format(&mask->shape).text);
    }
    return !self->builder->failed;
}

/* The heads that share their keys are stacked as further queries, so no key is repeated. */
static void attend(dnn_recipe *self)
{
    if (!dnn_recipe_need_sizes(self, 1))
        return;
    dnn_value *query = split_heads(self, QUERY, "q_num_heads");
    dnn_value *key = self->results[1] = with_past(self, KEY, PAST_KEY);
    dnn_value *value = self->results[2] = with_past(self, VALUE, PAST_VALUE);
    if (!query || !key || !value || !check_shapes(self, &query->shape, &key->shape, &value->shape))
        return;
    int64_t heads = query->shape.dims[1], queries = query->shape.dims[2];
    int64_t groups = key->shape.dims[1], keys = key->shape.dims[2];
    int64_t features = query->shape.dims[3], results = value->shape.dims[3];
    int64_t stacked = heads / groups * queries;
    float scale = dnn_node_float(self->node, "scale", (float)(1 / sqrt((double)features)));
    query = dnn_recipe_reshape(self, step_by(self, "Mul", query, scale),
                               (dnn_shape){4, {-1, groups, stacked, features}});
    key = dnn_recipe_transpose(self, key, (dnn_order){{0, 1, 3, 2}});
    dnn_value *scores = dnn_recipe_reshape(self, dnn_recipe_step(self, "MatMul", query, key),
                                           (dnn_shape){4, {-1, heads, queries, keys}});
    dnn_value *weights = dnn_recipe_reshape(self, weigh_scores(self, scores, queries, keys),
                                            (dnn_shape){4, {-1, groups, stacked, keys}});
    dnn_value *result = dnn_recipe_reshape(self, dnn_recipe_step(self, "MatMul", weights, value),
                                           (dnn_shape){4, {-1, heads, queries, results}});
    if (self->node->inputs[QUERY]->shape.rank == 3)
        result = dnn_recipe_reshape(self, dnn_recipe_transpose(self, result, SWAP_HEADS),
                                    (dnn_shape){3, {-1, queries, heads * results}});
    self->results[0] = result;
}

static bool attention_mixes_samples(const dnn_node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        const dnn_value *input = node->inputs[i];
        if (input && (i == MASK ? dnn_crosses_samples(input, 4) : input->constant != NULL))
            return true;
    }
    return false;
}

static void normalize_by_rms(dnn_recipe *self)
{
    dnn_value *input = self->node->inputs[0];
    int axis;
    if (!dnn_build_check(self->builder,
                         dnn_resolve_axis(dnn_node_int(self->node, "axis", -1), input->shape.rank,
                                          &axis, self->builder->error)))
        return;
    dnn_value *squares = dnn_recipe_step(self, "Mul", input, input);
    dnn_value *mean = step_by(self, "Add", dnn_recipe_reduce(self, "ReduceMean", squares, axis),
                              dnn_node_float(self->node, "epsilon", 1e-5F));
    dnn_value *unit =
        dnn_recipe_step(self, "Div", input, dnn_recipe_step(self, "Sqrt", mean, NULL));
    self->results[0] = dnn_recipe_step(self, "Mul", unit, self->node->inputs[1]);
}

static bool norm_mixes_samples(const dnn_node *node)
{
    return dnn_node_axis(node, -1) == 0 || dnn_broadcast_mixes_samples(node);
}

const dnn_operator dnn_attention_operators[] = {
    {
        .name = "Attention",
        .min_inputs = 3,
        .max_inputs = 6,
        .attributes = "is_causal:i kv_num_heads:i q_num_heads:i qk_matmul_output_mode:i scale:f "
                      "softcap:f softmax_precision:i",
        .recipe = attend,
        .mixes_samples = attention_mixes_samples,
        .extra_outputs = 2,
    },
    {
        .name = "RMSNormalization",
        .min_inputs = 2,
        .max_inputs = 2,
        .attributes = "axis:i epsilon:f stash_type:i",
        .recipe = normalize_by_rms,
        .mixes_samples = norm_mixes_samples,
    },
    {0},
};
