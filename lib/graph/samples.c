#include "graph/samples.h"

#include "graph/operator.h"

static const dnn_sample_place MIXED = {0};

static bool is_same_place(dnn_sample_place a, dnn_sample_place b)
{
    return a.axis == b.axis && a.run == b.run;
}

/* The elements stay in sequence, and with them the distance between samples. */
static dnn_sample_place after_reshape(const dnn_node *node, dnn_sample_place place, int64_t batch)
{
    const dnn_shape *in = &node->inputs[0]->shape;
    const dnn_shape *out = &node->outputs[0]->shape;
    if (dnn_shape_is_open(in) || dnn_shape_is_open(out)) {
        bool leads = place.axis == 0 && out->rank > 0 && out->dims[0] == in->dims[0];
        return leads ? place : MIXED;
    }
    int64_t distance = place.run * dnn_shape_product(in, place.axis + 1, in->rank);
    for (int axis = 0; axis < out->rank && dnn_shape_count(out) > 0; axis++) {
        int64_t stride = dnn_shape_product(out, axis + 1, out->rank);
        if (distance % stride == 0 && out->dims[axis] % (distance / stride * batch) == 0)
            return (dnn_sample_place){.axis = axis, .run = distance / stride};
    }
    return MIXED;
}

static dnn_sample_place after_selection(const dnn_node *node, int output, dnn_sample_place place)
{
    dnn_layout layout = {.shape = node->inputs[0]->shape};
    layout.strides[place.axis] = 1;
    dnn_error ignored = {0};
    if (!node->op->select(node, output, &layout, &ignored) || layout.offset != 0 ||
        !dnn_shape_equal(&layout.shape, &node->outputs[output]->shape))
        return MIXED;
    for (int axis = 0; axis < layout.shape.rank; axis++) {
        if (layout.strides[axis] == 1)
            return (dnn_sample_place){.axis = axis, .run = place.run};
    }
    return MIXED;
}

static dnn_sample_place after_reduction(const dnn_node *node, dnn_sample_place place)
{
    bool reduced[DNN_MAX_RANK];
    dnn_error ignored = {0};
    if (!dnn_node_reduced_axes(node, reduced, &ignored) || reduced[place.axis])
        return MIXED;
    bool drops_axes = node->outputs[0]->shape.rank < node->inputs[0]->shape.rank;
    for (int axis = place.axis - 1; drops_axes && axis >= 0; axis--)
        place.axis -= reduced[axis];
    return place;
}

/* Where the samples of all inputs meet when their last axes are lined up. */
static dnn_sample_place after_broadcast(const dnn_node *node, const dnn_sample_place *places)
{
    dnn_sample_place common = MIXED;
    for (int i = 0; i < node->input_count; i++) {
        const dnn_value *input = node->inputs[i];
        dnn_sample_place place = input ? places[input->index] : MIXED;
        if (!input || !place.run)
            continue;
        place.axis += node->outputs[0]->shape.rank - input->shape.rank;
        if (place.axis < 0 || (common.run && !is_same_place(place, common)))
            return MIXED;
        common = place;
    }
    return common;
}

static bool only_first_has_samples(const dnn_node *node, const dnn_sample_place *places)
{
    for (int i = 1; i < node->input_count; i++) {
        if (node->inputs[i] && places[node->inputs[i]->index].run)
            return false;
    }
    return true;
}

static dnn_sample_place after_product(const dnn_node *node, const dnn_sample_place *places)
{
    if (dnn_has_trait(node, DNN_TAKES_BIAS) || node->inputs[0]->shape.rank < 2 ||
        node->inputs[1]->shape.rank < 2)
        return MIXED;
    dnn_sample_place place = after_broadcast(node, places);
    int rows = node->outputs[0]->shape.rank - 2;
    bool is_apart =
        place.axis < rows || (place.axis == rows && only_first_has_samples(node, places));
    return is_apart ? place : MIXED;
}

static dnn_sample_place after_own_rule(const dnn_node *node, int output,
                                       const dnn_sample_place *places)
{
    dnn_sample_place common = MIXED;
    for (int i = 0; i < node->input_count; i++) {
        dnn_sample_place place = node->inputs[i] ? places[node->inputs[i]->index] : MIXED;
        if (!place.run)
            continue;
        place.axis = node->op->follow_axis(node, i, place.axis, output);
        if (place.axis < 0 || (common.run && !is_same_place(place, common)))
            return MIXED;
        common = place;
    }
    return common;
}

static bool is_elementwise(const dnn_node *node, const dnn_sample_place *places)
{
    const dnn_operator *op = node->op;
    bool has_one_operand = op->unary.kind != DNN_UNARY_NONE || op->role == DNN_ROLE_CAST ||
                           op->role == DNN_ROLE_QUANTIZE || op->role == DNN_ROLE_DEQUANTIZE;
    return op->mixes_samples == dnn_broadcast_mixes_samples ||
           (has_one_operand && only_first_has_samples(node, places));
}

/* For the operators that can have the samples on any axis. */
static dnn_sample_place on_any_axis(const dnn_node *node, int output, int64_t batch,
                                    const dnn_sample_place *places)
{
    const dnn_operator *op = node->op;
    if (op->follow_axis)
        return after_own_rule(node, output, places);
    if (is_elementwise(node, places))
        return after_broadcast(node, places);
    if (op->role == DNN_ROLE_MATMUL)
        return after_product(node, places);
    if (op->role == DNN_ROLE_CONCAT) {
        dnn_sample_place place = after_broadcast(node, places);
        return place.axis != dnn_node_axis(node, 1) ? place : MIXED;
    }
    dnn_sample_place place = places[node->inputs[0]->index];
    if (!place.run || !only_first_has_samples(node, places))
        return MIXED;
    if (op->only_reshapes)
        return after_reshape(node, place, batch);
    if (op->select)
        return after_selection(node, output, place);
    return op->reduction.combine != DNN_BINARY_NONE ? after_reduction(node, place) : MIXED;
}

/* Every operator knows whether it keeps the indices of the leading axis apart. */
static dnn_sample_place on_leading_axis(const dnn_node *node, int output,
                                        const dnn_sample_place *places)
{
    const dnn_shape *result = &node->outputs[output]->shape;
    dnn_sample_place common = MIXED;
    for (int i = 0; i < node->input_count; i++) {
        const dnn_value *input = node->inputs[i];
        if (!input || !places[input->index].run)
            continue;
        dnn_sample_place place = places[input->index];
        if (place.axis != 0 || result->rank == 0 || input->shape.dims[0] != result->dims[0] ||
            (common.run && !is_same_place(place, common)))
            return MIXED;
        common = place;
    }
    bool mixes = node->op->mixes_samples ? node->op->mixes_samples(node)
                                         : !dnn_has_trait(node, DNN_KEEPS_SAMPLES_APART);
    return mixes ? MIXED : common;
}

static int64_t size_at(const dnn_value *value, dnn_sample_place place)
{
    return value->shape.dims[place.axis];
}

bool dnn_follow_samples(const dnn_node *node, int64_t batch, dnn_sample_place *places)
{
    for (int i = 0; i < node->output_count; i++) {
        const dnn_value *output = node->outputs[i];
        dnn_sample_place place = on_leading_axis(node, i, places);
        if (!place.run)
            place = on_any_axis(node, i, batch, places);
        if (!place.run || size_at(output, place) % (place.run * batch) != 0)
            return false;
        /* Only a reshaping may change the size of their axis. */
        for (int j = 0; j < node->input_count && !node->op->only_reshapes; j++) {
            const dnn_value *input = node->inputs[j];
            if (input && places[input->index].run &&
                size_at(input, places[input->index]) != size_at(output, place))
                return false;
        }
        places[output->index] = place;
    }
    return true;
}

int dnn_axis_along_samples(const dnn_node *node, int input, const dnn_sample_place *places)
{
    const dnn_operator *op = node->op;
    int rank = node->inputs[input]->shape.rank;
    int wanted = places[node->outputs[0]->index].axis;
    if (op->mixes_samples == dnn_broadcast_mixes_samples || op->role == DNN_ROLE_CONCAT)
        return wanted - (node->outputs[0]->shape.rank - rank);
    for (int axis = 0; op->follow_axis && axis < rank; axis++) {
        if (op->follow_axis(node, input, axis, 0) == wanted)
            return axis;
    }
    return -1;
}
