/* The activations that real networks use. */
#include "backends/cpu/f32/floats.h"
#include "backends/cpu/f32/functions.h"
#include "ops/elementwise.h"

/* With p = e^x (e^x + 2), the hyperbolic tangent of softplus is p / (p + 2). */
DNN_INLINE vfloat mish(vfloat x)
{
    vfloat power = exponential(smaller(splat(20), x));
    vfloat p = power * (power + 2);
    return x * (p / (p + 2));
}

DNN_INLINE vfloat gelu_tanh(vfloat x)
{
    vfloat cubic = multiply_add((float)DNN_GELU_CUBIC * x * x, x, x);
    return times_logistic(x, (float)(2 * DNN_GELU_SLOPE), cubic);
}

/* From 2^23 on every float is whole, so adding that much rounds, with halves to even. */
DNN_INLINE vfloat nearest_whole(vfloat x)
{
    vfloat rounded = with_sign_of(magnitude(x) + 0x1p23F - 0x1p23F, x);
    return select_floats(magnitude(x) < 0x1p23F, rounded, x);
}

DNN_INLINE vfloat apply(const dnn_unary *function, vfloat x)
{
    switch (function->kind) {
    case DNN_UNARY_ABS:
        return magnitude(x);
    case DNN_UNARY_ELU:
        return select_floats(x < 0, function->alpha * exponential_less_one(x), x);
    case DNN_UNARY_EXP:
        return exponential(x);
    case DNN_UNARY_GELU:
        return x * normal_share(x);
    case DNN_UNARY_GELU_TANH:
        return gelu_tanh(x);
    case DNN_UNARY_HARD_SIGMOID:
        return clamp_floats(function->alpha * x + function->beta, splat(0), splat(1));
    case DNN_UNARY_HARD_SWISH:
        return x * (clamp_floats(x + 3, splat(0), splat(6)) * (1.0F / 6));
    case DNN_UNARY_MISH:
        return mish(x);
    case DNN_UNARY_NEG:
        return -x;
    case DNN_UNARY_ROUND:
        return nearest_whole(x);
    case DNN_UNARY_SIGMOID:
        return times_logistic(splat(1), 1, x);
    case DNN_UNARY_SWISH:
        return times_logistic(x, function->alpha, x);
    case DNN_UNARY_TANH:
        return hyperbolic_tangent(x);
    default:
        return x;
    }
}

DNN_INLINE void run_as(const dnn_op *op, const dnn_call *call, const dnn_unary_kind kind,
                       const bool activates)
{
    dnn_unary function = *dnn_unary_of(op);
    function.kind = kind;
    dnn_activation activation = op->epilogue.activation;
    pixel_runs runs = runs_of_pointwise(op, call);
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < runs.count; x++) {
            const float *in = float_pixel(&call->inputs[0], y, x);
            float *out = float_pixel(&call->outputs[0], y, x);
            int c = 0;
            for (; !activates && c + LANES <= runs.length; c += LANES)
                store_floats(out + c, LANES, apply(&function, load_floats(in + c, LANES)));
            for (; c < runs.length; c += LANES) {
                int count = dnn_min(LANES, runs.length - c);
                lane_activation lanes = activation_for(&activation, c, count);
                vfloat result = apply(&function, load_floats(in + c, count));
                store_floats(out + c, count, activate_lanes(&lanes, result));
            }
        }
    }
}

/* The commonest functions get loops of their own. */
static void run(const dnn_op *op, const dnn_call *call)
{
    dnn_unary_kind kind = dnn_unary_of(op)->kind;
    if (changes_values(&op->epilogue.activation))
        run_as(op, call, kind, true);
    else if (kind == DNN_UNARY_SWISH)
        run_as(op, call, DNN_UNARY_SWISH, false);
    else if (kind == DNN_UNARY_GELU)
        run_as(op, call, DNN_UNARY_GELU, false);
    else if (kind == DNN_UNARY_HARD_SWISH)
        run_as(op, call, DNN_UNARY_HARD_SWISH, false);
    else
        run_as(op, call, kind, false);
}

static bool accepts(const dnn_op *op)
{
    static const dnn_unary_kind kinds[] = {
        DNN_UNARY_NONE,  DNN_UNARY_ABS,       DNN_UNARY_ELU,          DNN_UNARY_EXP,
        DNN_UNARY_GELU,  DNN_UNARY_GELU_TANH, DNN_UNARY_HARD_SIGMOID, DNN_UNARY_HARD_SWISH,
        DNN_UNARY_MISH,  DNN_UNARY_NEG,       DNN_UNARY_ROUND,        DNN_UNARY_SIGMOID,
        DNN_UNARY_SWISH, DNN_UNARY_TANH,
    };
    for (int i = 0; i < DNN_COUNT(kinds); i++) {
        if (dnn_unary_of(op)->kind == kinds[i])
            return true;
    }
    return false;
}

const dnn_kernel DNN_PER_ISA(dnn_unary_float) = {
    .name = "unary_float",
    .family = &dnn_unary_family,
    .accepts = accepts,
    .run = run,
};
