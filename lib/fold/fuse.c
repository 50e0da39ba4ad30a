/* Recognising activations and layer norm that an exporter has spelled out. */
#include <math.h>

#include "fold/fold.h"
#include "graph/operator.h"

enum { MAX_LINEAR_STEPS = 3 };

static bool is_near(double a, double b)
{
    return fabs(a - b) <= 1e-6 * fabs(b);
}

/* The operand of a binary node beside a constant that leaves its shape alone; or NULL. */
static dnn_value *beside_constant(const dnn_node *node, dnn_value **constant)
{
    if (!node || node->op->binary == DNN_BINARY_NONE)
        return NULL;
    bool is_first = !node->inputs[1]->constant;
    dnn_value *other = node->inputs[is_first];
    *constant = node->inputs[!is_first];
    bool commutes = node->op->binary == DNN_BINARY_ADD || node->op->binary == DNN_BINARY_MUL;
    return dnn_is_stored_float(*constant) && !other->constant && (commutes || !is_first) &&
                   dnn_shape_equal(&other->shape, &node->outputs[0]->shape)
               ? other
               : NULL;
}

static dnn_value *beside_number(dnn_builder *builder, const dnn_node *node, double *number)
{
    dnn_value *constant;
    dnn_value *other = beside_constant(node, &constant);
    if (!other || constant->constant->count != 1)
        return NULL;
    bool ok = dnn_data_read(constant->constant, 0, 1, DNN_FLOAT64, number, builder->error);
    return dnn_build_check(builder, ok) ? other : NULL;
}

/* scale * value + shift */
typedef struct linear {
    dnn_value *value;
    double scale, shift;
} linear;

/* Goes back over one step of arithmetic with a number, if there is one. */
static bool peel_step(dnn_builder *builder, linear *term)
{
    double number;
    const dnn_node *node = term->value->producer;
    dnn_value *before = beside_number(builder, node, &number);
    dnn_binary function = before ? node->op->binary : DNN_BINARY_NONE;
    if (function == DNN_BINARY_ADD || function == DNN_BINARY_SUB)
        term->shift += term->scale * (function == DNN_BINARY_ADD ? number : -number);
    else if (function == DNN_BINARY_MUL || function == DNN_BINARY_DIV)
        term->scale *= function == DNN_BINARY_MUL ? number : 1 / number;
    else
        return false;
    term->value = before;
    return true;
}

static linear peel(dnn_builder *builder, dnn_value *value, const dnn_value *stop)
{
    linear term = {value, 1, 0};
    for (int step = 0; step < MAX_LINEAR_STEPS && term.value != stop; step++) {
        if (!peel_step(builder, &term))
            break;
    }
    return term;
}

/* outer(function(inner)). A Clip from 0 is given as the hard sigmoid that it is. */
typedef struct gate {
    linear outer, inner;
    dnn_unary_kind function;
} gate;

static gate read_gate(dnn_builder *builder, dnn_value *value, const dnn_value *input)
{
    gate result = {.outer = peel(builder, value, NULL)};
    const dnn_node *node = result.outer.value->producer;
    dnn_unary function;
    dnn_error computed_limits = {0};
    if (!node || !node->op->unary.kind || !dnn_node_unary(node, &function, &computed_limits))
        return result;
    result.function = function.kind;
    if (function.kind == DNN_UNARY_TANH &&
        dnn_is_unary(node->inputs[0]->producer, DNN_UNARY_SOFTPLUS)) {
        node = node->inputs[0]->producer;
        result.function = DNN_UNARY_MISH;
    } else if (function.kind == DNN_UNARY_MISH) {
        result.function = DNN_UNARY_NONE;
    }
    result.inner = peel(builder, node->inputs[0], input);
    if (function.kind == DNN_UNARY_CLIP && function.alpha == 0 && function.beta > 0) {
        result.function = DNN_UNARY_HARD_SIGMOID;
        result.outer.scale *= function.beta;
        result.inner.scale /= function.beta;
        result.inner.shift /= function.beta;
    } else if (function.kind == DNN_UNARY_HARD_SIGMOID) {
        result.inner.scale *= function.alpha;
        result.inner.shift = result.inner.shift * function.alpha + function.beta;
    }
    return result;
}

/* Each is x * (outer_scale * function(inner_scale * x + inner_shift) + outer_shift). */
static const struct {
    const char *kind;
    dnn_unary_kind function;
    double outer_scale, outer_shift, inner_scale, inner_shift;
} GATED[] = {
    {"Gelu", DNN_UNARY_ERF, 0.5, 0.5, M_SQRT1_2, 0},
    {"HardSwish", DNN_UNARY_HARD_SIGMOID, 1, 0, 1.0 / 6, 0.5},
    {"Mish", DNN_UNARY_MISH, 1, 0, 1, 0},
    {"Swish", DNN_UNARY_SIGMOID, 1, 0, 1, 0},
};

/* The activation of `input.value` that its product with `other` is; or NULL. */
static const char *gated_kind(dnn_builder *builder, linear input, dnn_value *other)
{
    gate found = read_gate(builder, other, input.value);
    for (int i = 0; i < DNN_COUNT(GATED); i++) {
        if (found.function == GATED[i].function && found.inner.value == input.value &&
            input.shift == 0 && is_near(input.scale * found.outer.scale, GATED[i].outer_scale) &&
            is_near(input.scale * found.outer.shift, GATED[i].outer_shift) &&
            is_near(found.inner.scale, GATED[i].inner_scale) &&
            is_near(found.inner.shift, GATED[i].inner_shift))
            return GATED[i].kind;
    }
    return NULL;
}

static void become(dnn_node *node, const char *kind, dnn_value *input)
{
    node->op = dnn_operator_named(kind);
    node->kind = node->op->name;
    node->inputs[0] = input;
    node->input_count = 1;
}

static bool fuse_gated(dnn_builder *builder, dnn_node *node)
{
    linear result = peel(builder, node->outputs[0], NULL);
    const dnn_node *product = result.value->producer;
    if (!dnn_is_binary(product, DNN_BINARY_MUL) || result.shift != 0)
        return false;
    for (int side = 0; side < 2; side++) {
        dnn_value *other = product->inputs[!side];
        linear input = {product->inputs[side], result.scale, 0};
        const char *kind = gated_kind(builder, input, other);
        if (!kind && peel_step(builder, &input))
            kind = gated_kind(builder, input, other);
        if (kind) {
            become(node, kind, input.value);
            return true;
        }
    }
    return false;
}

static bool fuse_hard_sigmoid(dnn_builder *builder, dnn_node *node)
{
    gate found = read_gate(builder, node->outputs[0], NULL);
    if (found.function != DNN_UNARY_HARD_SIGMOID || !is_near(found.outer.scale, 1) ||
        found.outer.shift != 0 || found.inner.shift == 0)
        return false;
    become(node, "HardSigmoid", found.inner.value);
    dnn_build_float(builder, node, "alpha", (float)found.inner.scale);
    dnn_build_float(builder, node, "beta", (float)found.inner.shift);
    return true;
}

/* The producer of `value` if it computes that function. Passes NULL on. */
static const dnn_node *made_by(const dnn_value *value, dnn_binary function)
{
    return value && dnn_is_binary(value->producer, function) ? value->producer : NULL;
}

/* What `value` is the mean of along `axis` alone; or NULL. */
static dnn_value *averaged(const dnn_value *value, int axis)
{
    const dnn_node *mean = value ? value->producer : NULL;
    bool reduced[DNN_MAX_RANK];
    dnn_error ignored = {0};
    if (!mean || !mean->op->reduction.averages || !dnn_node_int(mean, "keepdims", 1) ||
        !dnn_node_reduced_axes(mean, reduced, &ignored))
        return NULL;
    for (int i = 0; i < value->shape.rank; i++) {
        if (reduced[i] != (i == axis))
            return NULL;
    }
    return mean->inputs[0];
}

/* What `value` is, less its mean along `axis`; or NULL. */
static dnn_value *centred(const dnn_value *value, int axis)
{
    const dnn_node *difference = made_by(value, DNN_BINARY_SUB);
    dnn_value *input = difference ? averaged(difference->inputs[1], axis) : NULL;
    return input && input == difference->inputs[0] ? input : NULL;
}

static dnn_value *squared(dnn_builder *builder, const dnn_value *value)
{
    const dnn_node *product = made_by(value, DNN_BINARY_MUL);
    if (product)
        return product->inputs[0] == product->inputs[1] ? product->inputs[0] : NULL;
    double power;
    dnn_value *base = beside_number(builder, made_by(value, DNN_BINARY_POW), &power);
    return base && power == 2 ? base : NULL;
}

/* The one axis of an array of `rank` axes along which a parameter varies; otherwise -1. */
static int varying_axis(const dnn_value *parameter, int rank)
{
    for (int axis = 0; axis < parameter->shape.rank && parameter->constant->count > 1; axis++) {
        if (parameter->shape.dims[axis] == (int64_t)parameter->constant->count)
            return axis + rank - parameter->shape.rank;
    }
    return -1;
}

static dnn_value *as_vector(dnn_builder *builder, dnn_value *parameter)
{
    if (parameter->shape.rank == 1)
        return parameter;
    return dnn_build_constant(builder, dnn_build_name(builder, parameter->name, "vector"),
                              (dnn_shape){1, {(int64_t)parameter->constant->count}},
                              parameter->constant);
}

/* Makes `node` move the last axis of a new layer norm back to `axis`, and returns that norm. */
static dnn_node *wrap_in_transposes(dnn_builder *builder, dnn_node *node, dnn_value *input,
                                    int axis)
{
    int rank = input->shape.rank;
    dnn_order order = dnn_order_with_last(dnn_order_plain(), rank, axis);
    int64_t there[DNN_MAX_RANK];
    int64_t back[DNN_MAX_RANK];
    for (int i = 0; i < rank; i++) {
        there[i] = order.axes[i];
        back[order.axes[i]] = i;
    }
    dnn_node *first =
        dnn_build_node(builder, "Transpose", dnn_build_name(builder, node->name, "moved"), input);
    dnn_build_ints(builder, first, "perm", there, rank);
    become(node, "Transpose", input);
    dnn_build_ints(builder, node, "perm", back, rank);
    return dnn_build_node(builder, "LayerNormalization",
                          dnn_build_name(builder, node->name, "norm"),
                          dnn_build_finish(builder, first));
}

/* (x - mean) / sqrt(variance + epsilon) * scale + shift, from its last node. */
static bool fuse_layer_norm(dnn_builder *builder, dnn_node *node)
{
    dnn_value *scale = NULL;
    dnn_value *shift = NULL;
    const dnn_value *scaled =
        dnn_is_binary(node, DNN_BINARY_ADD) ? beside_constant(node, &shift) : NULL;
    const dnn_node *quotient =
        made_by(beside_constant(made_by(scaled, DNN_BINARY_MUL), &scale), DNN_BINARY_DIV);
    const dnn_node *root = quotient ? quotient->inputs[1]->producer : NULL;
    if (!root || !dnn_is_unary(root, DNN_UNARY_SQRT) || !scale || !shift)
        return false;
    int rank = node->outputs[0]->shape.rank;
    int axis = varying_axis(scale, rank);
    double epsilon;
    const dnn_value *variance =
        beside_number(builder, made_by(root->inputs[0], DNN_BINARY_ADD), &epsilon);
    dnn_value *input = centred(quotient->inputs[0], axis);
    if (axis < 0 || axis != varying_axis(shift, rank) || !input || !variance ||
        input->shape.rank != rank ||
        input != centred(squared(builder, averaged(variance, axis)), axis))
        return false;
    dnn_node *norm = node;
    if (axis == rank - 1)
        become(node, "LayerNormalization", input);
    else
        norm = wrap_in_transposes(builder, node, input, axis);
    dnn_build_input(builder, norm, as_vector(builder, scale));
    dnn_build_input(builder, norm, as_vector(builder, shift));
    dnn_build_float(builder, norm, "epsilon", (float)epsilon);
    if (norm != node)
        node->inputs[0] = dnn_build_finish(builder, norm);
    return true;
}

bool dnn_fuse(dnn_builder *builder, dnn_node *node)
{
    const dnn_value *result = node->outputs[0];
    if (node->op->binary == DNN_BINARY_NONE || result->constant || result->type != DNN_FLOAT32)
        return false;
    return fuse_gated(builder, node) || fuse_hard_sigmoid(builder, node) ||
           fuse_layer_norm(builder, node);
}
