/* A value that can be negative passes a ReLU as two parts: v = relu(v) - relu(-v). */
#include "fold/pipecnn.h"

#include <math.h>

#include "fold/stencil.h"
#include "graph/metadata.h"
#include "graph/operator.h"

enum { POSITIVE, NEGATIVE, RISE };

/* A value of the model, as a sum of the parts that a tensor holds. */
typedef struct spelling {
    dnn_value *tensor;
    int channels, parts;
    dnn_stencil sum;
} spelling;

/* A leaky activation's slope for each channel, as the product of a gain on the negative part and
 * the weight with which the next layer reads that. */
typedef struct leak {
    float *gains, *weights;
    bool never_falls;
} leak;

static bool is_leaky(const dnn_node *node)
{
    const dnn_shape *shape = &node->outputs[0]->shape;
    if ((shape->rank != 2 && shape->rank != 4) || shape->dims[1] < 1 || shape->dims[1] > UINT16_MAX)
        return false;
    if (dnn_is_binary(node, DNN_BINARY_PRELU))
        return node->inputs[1]->constant && dnn_is_per_channel(&node->inputs[1]->shape, shape);
    return dnn_is_unary(node, DNN_UNARY_LEAKY_RELU);
}

static bool is_max_pool(const dnn_node *node)
{
    return dnn_has_role(node, DNN_ROLE_MAX_POOL) && !dnn_has_trait(node, DNN_IS_GLOBAL) &&
           node->output_count == 1;
}

/* 1 or -1 for a window of a pixel and that neighbour, whose result has the input's size; or 0. */
static int neighbour_along(const dnn_window_axis *axis)
{
    bool is_pair = axis->size == 2 && axis->stride == 1 && axis->dilation == 1;
    return is_pair && axis->pad_before + axis->pad_after == 1 ? axis->pad_after - axis->pad_before
                                                              : 0;
}

static bool is_sliding_pool(const dnn_node *node, dnn_window *window)
{
    dnn_error ignored = {0};
    const dnn_shape *shape = &node->outputs[0]->shape;
    return is_max_pool(node) && shape->rank == 4 && shape->dims[1] >= 1 &&
           shape->dims[1] <= UINT16_MAX && dnn_node_window(node, window, &ignored) &&
           neighbour_along(&window->y) && neighbour_along(&window->x);
}

bool dnn_is_rewritten_for_pipecnn(const dnn_node *node)
{
    dnn_window window;
    const dnn_value *result = node->outputs[0];
    return result->type == DNN_FLOAT32 && !result->constant &&
           (is_leaky(node) || is_sliding_pool(node, &window));
}

static spelling spell_plainly(dnn_value *tensor)
{
    return (spelling){
        .tensor = tensor,
        .channels = (int)tensor->shape.dims[1],
        .parts = 1,
        .sum = dnn_stencil_of_part(0),
    };
}

/* Makes the value's positive part, and its negative part times the optional `gains`. A neighbour
 * adds a third, with which the value becomes max(v, neighbour) = v + relu(neighbour - v). That rise
 * is computed at the neighbour's pixel: where there is none, the next layer's padding gives the
 * zero that is due. */
static void rectify(dnn_builder *builder, const char *name, spelling *value, const float *gains,
                    int down, int right)
{
    bool has_neighbour = down || right;
    dnn_stencil_layer layer = {
        .channels = value->channels,
        .input_parts = value->parts,
        .output_parts = has_neighbour ? 3 : 2,
        .outputs = {[POSITIVE] = value->sum, [RISE] = value->sum},
        .output_factors = gains,
    };
    dnn_stencil_add(&layer.outputs[NEGATIVE], &value->sum, -1, 0, 0);
    dnn_stencil_add(&layer.outputs[RISE], &value->sum, -1, -down, -right);
    dnn_value *linear = dnn_build_stencil(builder, name, value->tensor, &layer, NULL);
    value->tensor =
        dnn_build_simple(builder, "Relu", dnn_build_name(builder, name, "relu"), linear, NULL);
    value->parts = layer.output_parts;

    dnn_stencil negative = dnn_stencil_of_part(NEGATIVE);
    dnn_stencil rise = dnn_stencil_of_part(RISE);
    value->sum = dnn_stencil_of_part(POSITIVE);
    dnn_stencil_add(&value->sum, &negative, -1, 0, 0);
    if (has_neighbour)
        dnn_stencil_add(&value->sum, &rise, 1, down, right);
}

static void join(dnn_builder *builder, const char *name, const spelling *value,
                 const float *weights, dnn_value *result)
{
    dnn_stencil_layer layer = {
        .channels = value->channels,
        .input_parts = value->parts,
        .output_parts = 1,
        .outputs = {value->sum},
        .input_factors = weights,
    };
    dnn_build_stencil(builder, dnn_build_name(builder, name, "join"), value->tensor, &layer,
                      result);
}

static void slide(dnn_builder *builder, const char *name, const dnn_window *window, spelling *value)
{
    rectify(builder, dnn_build_name(builder, name, "across"), value, NULL, 0,
            neighbour_along(&window->x));
    rectify(builder, dnn_build_name(builder, name, "down"), value, NULL,
            neighbour_along(&window->y), 0);
}

/* The weight is a power of two, and leaves the gain some bits beside the positive part's 1. */
static leak read_leak(dnn_builder *builder, const dnn_node *node)
{
    size_t channels = (size_t)node->outputs[0]->shape.dims[1];
    const dnn_data *data = node->input_count > 1 ? node->inputs[1]->constant : NULL;
    leak result = {
        .gains = dnn_build_alloc(builder, channels, sizeof(float)),
        .weights = dnn_build_alloc(builder, channels, sizeof(float)),
        .never_falls = true,
    };
    for (size_t c = 0; result.gains && result.weights && c < channels; c++) {
        float slope = dnn_node_float(node, "alpha", node->op->unary.alpha);
        if (data && !dnn_build_check(builder, dnn_data_read(data, c % data->count, 1, DNN_FLOAT32,
                                                            &slope, builder->error)))
            break;
        int exponent;
        frexpf(slope, &exponent);
        result.weights[c] = copysignf(fminf(ldexpf(2, exponent), 1), slope);
        result.gains[c] = slope / result.weights[c];
        result.never_falls = result.never_falls && slope >= 0;
    }
    return result;
}

/* Makes the pool read `input`, and returns its new result. */
static dnn_value *move_pool(dnn_builder *builder, dnn_node *pool, dnn_value *input)
{
    dnn_value *result = dnn_build_value(builder, dnn_build_name(builder, pool->name, "linear"));
    if (!result)
        return NULL;
    pool->inputs[0] = input;
    pool->outputs[0] = result;
    result->producer = pool;
    return dnn_build_finish(builder, pool);
}

static bool can_join_parts(const dnn_node *node)
{
    return dnn_has_role(node, DNN_ROLE_CONVOLUTION) && !dnn_has_trait(node, DNN_IS_TRANSPOSED) &&
           dnn_node_has_fixed_filters(node) && dnn_node_int(node, "group", 1) == 1;
}

/* A convolution that reads both parts, with its filters twice, spares the rounding of their sum. */
static void join_in_reader(dnn_builder *builder, dnn_node *reader, const spelling *value,
                           const float *weights)
{
    const dnn_value *old = reader->inputs[1];
    int64_t taps = dnn_shape_product(&old->shape, 2, old->shape.rank);
    dnn_layout twice = {
        .shape = {.rank = 3, .dims = {old->shape.dims[0] * value->channels, 2, taps}},
        .strides = {taps, 0, 1},
    };
    double *factors = dnn_build_alloc(builder, value->channels, 2 * sizeof *factors);
    if (!factors)
        return;
    for (size_t c = 0; c < (size_t)value->channels; c++) {
        factors[2 * c + POSITIVE] = 1;
        factors[2 * c + NEGATIVE] = -weights[c];
    }
    dnn_shape shape = old->shape;
    shape.dims[1] *= 2;
    dnn_channel_scales scales = {
        .run = (size_t)taps, .count = (size_t)shape.dims[1], .scales = factors};
    dnn_heap *heap = &builder->graph->heap;
    const dnn_data *data = dnn_data_strided(heap, old->constant, &twice, builder->error);
    data = dnn_data_scaled(heap, data, scales, builder->error);
    if (!dnn_build_check(builder, data != NULL))
        return;
    reader->inputs[0] = value->tensor;
    reader->inputs[1] =
        dnn_build_constant(builder, dnn_build_name(builder, old->name, "signed"), shape, data);
    dnn_build_finish(builder, reader);
}

/* The nodes that it replaces lose their results or their readers, and so are dropped. */
static void rewrite_leaky(dnn_builder *builder, dnn_node *node)
{
    leak slopes = read_leak(builder, node);
    /* An activation that never falls may as well follow a max pool, where the map is smaller. */
    dnn_node *pool = dnn_value_sole_reader(node->outputs[0]);
    pool = slopes.never_falls && is_max_pool(pool) ? pool : NULL;
    dnn_value *result = (pool ? pool : node)->outputs[0];
    result->producer = NULL;
    spelling value = spell_plainly(node->inputs[0]);
    dnn_window window;
    if (pool && is_sliding_pool(pool, &window))
        slide(builder, pool->name, &window, &value);
    else if (pool)
        value.tensor = move_pool(builder, pool, value.tensor);
    rectify(builder, dnn_build_name(builder, node->name, "split"), &value, slopes.gains, 0, 0);
    dnn_node *reader = dnn_value_sole_reader(result);
    if (can_join_parts(reader))
        join_in_reader(builder, reader, &value, slopes.weights);
    else
        join(builder, node->name, &value, slopes.weights, result);
}

static void rewrite_pool(dnn_builder *builder, dnn_node *node, const dnn_window *window)
{
    spelling value = spell_plainly(node->inputs[0]);
    slide(builder, node->name, window, &value);
    join(builder, node->name, &value, NULL, node->outputs[0]);
}

/* For one sample; negative if a shape is open. */
static double count_multiplications(const dnn_graph *graph)
{
    double count = 0;
    for (int i = 0; i < graph->node_count; i++) {
        const dnn_node *node = graph->nodes[i];
        if (!dnn_node_has_fixed_filters(node))
            continue;
        const dnn_shape *shape = &node->outputs[0]->shape;
        int64_t pixels = shape->rank > 2 ? dnn_shape_product(shape, 2, shape->rank) : 1;
        if (pixels == DNN_OPEN)
            return -1;
        count += (double)pixels * (double)node->inputs[1]->constant->count;
    }
    return count;
}

static void note_cost(const dnn_graph *graph, int count, double before, const dnn_error *error)
{
    double after = count_multiplications(graph);
    if (count == 0)
        dnn_note(error, "found no leaky ReLU and no 2x2 pool of stride 1 to rewrite for PipeCNN");
    else if (after < 0)
        dnn_note(error, "rewritten for PipeCNN; give `shape` to learn the cost in multiplications");
    else if (before == 0)
        dnn_note(error, "rewritten for PipeCNN: %.0f multiplications instead of none", after);
    else
        dnn_note(error,
                 "rewritten for PipeCNN: %.0f multiplications instead of %.0f, %.2f times as many",
                 after, before, after / before);
}

bool dnn_rewrite_for_pipecnn(dnn_graph *graph, dnn_error *error)
{
    dnn_builder builder = {.graph = graph, .error = error};
    double before = count_multiplications(graph);
    int old_count = graph->node_count;
    int rewritten = 0;
    for (int i = 0; i < old_count; i++) {
        dnn_node *node = graph->nodes[i];
        dnn_window window;
        if (dnn_has_role(node, DNN_ROLE_DEQUANTIZE))
            return dnn_fail(error, "the model is quantized: rewrite the float model for PipeCNN, "
                                   "and quantize that");
        if (node->outputs[0]->producer != node || !dnn_is_rewritten_for_pipecnn(node))
            continue;
        if (is_sliding_pool(node, &window))
            rewrite_pool(&builder, node, &window);
        else
            rewrite_leaky(&builder, node);
        if (builder.failed)
            return dnn_node_failed(node, error);
        rewritten++;
    }
    if (!dnn_graph_tidy(graph, error) ||
        (rewritten > 0 && !dnn_graph_set_property(graph, DNN_KEY_PLAN, NULL, error)))
        return false;
    note_cost(graph, rewritten, before, error);
    return true;
}
