/* The activations that real networks use. */
#include "backends/cpu/f32/floats.h"
#include "backends/cpu/f32/functions.h"
#include "ops/elementwise.h"

enum { SHORT_RUN = 4 }; /* in vectors */

/* With p = e^x (e^x + 2), the hyperbolic tangent of softplus is p / (p + 2). */
DNN_INLINE vfloat mish(vfloat x)
{
    vfloat power = exponential(smaller(splat(20), x));
    vfloat p = power * (power + 2);
    return x * (p / (p + 2));
}

/* From 2^23 on every float is whole, so adding that much rounds, with halves to even. */
DNN_INLINE vfloat nearest_whole(vfloat x)
{
    vfloat rounded = with_sign_of(magnitude(x) + 0x1p23F - 0x1p23F, x);
    return select_floats(magnitude(x) < 0x1p23F, rounded, x);
}

DNN_INLINE vfloat bounded_magnitude(vfloat x)
{
    return smaller(magnitude(x), splat(NORMAL_TAIL_END));
}

/* Long functions go in two stages, each over a batch of vectors: a core overlaps many short chains
 * of instructions better than a few long ones. */
DNN_INLINE vfloat first_stage(const dnn_unary *function, vfloat x)
{
    switch (function->kind) {
    case DNN_UNARY_GELU:
        return log_of_normal_tail(bounded_magnitude(x));
    case DNN_UNARY_GELU_TANH:
        return logistic_divisor((float)(2 * DNN_GELU_SLOPE),
                                multiply_add((float)DNN_GELU_CUBIC * x * x, x, x));
    case DNN_UNARY_SIGMOID:
        return logistic_divisor(1, x);
    default:
        return logistic_divisor(function->alpha, x);
    }
}

DNN_INLINE vfloat last_stage(const dnn_unary *function, vfloat x, vfloat staged)
{
    switch (function->kind) {
    case DNN_UNARY_ABS:
        return magnitude(x);
    case DNN_UNARY_ELU:
        return select_floats(x < 0, function->alpha * exponential_less_one(x), x);
    case DNN_UNARY_EXP:
        return exponential(x);
    case DNN_UNARY_GELU:
        return multiply_add(-bounded_magnitude(x), power_of_two(staged), larger(splat(0), x));
    case DNN_UNARY_GELU_TANH:
    case DNN_UNARY_SWISH:
        return divide(x, staged);
    case DNN_UNARY_HARD_SIGMOID:
        return clamp_floats(function->alpha * x + function->beta, splat(0), splat(1));
    case DNN_UNARY_HARD_SWISH:
        return x * clamp_floats(multiply_add(x, splat(1.0F / 6), splat(0.5F)), splat(0), splat(1));
    case DNN_UNARY_MISH:
        return mish(x);
    case DNN_UNARY_NEG:
        return -x;
    case DNN_UNARY_ROUND:
        return nearest_whole(x);
    case DNN_UNARY_SIGMOID:
        return divide(splat(1), staged);
    case DNN_UNARY_TANH:
        return hyperbolic_tangent(x);
    default:
        return x;
    }
}

DNN_INLINE void apply_as(dnn_unary function, const dnn_unary_kind kind, const float *in, float *out,
                         int vectors)
{
    function.kind = kind;
    bool has_stages = kind == DNN_UNARY_GELU || kind == DNN_UNARY_GELU_TANH ||
                      kind == DNN_UNARY_SIGMOID || kind == DNN_UNARY_SWISH;
    vfloat staged[FUNCTION_BATCH];
    for (int v = 0; v < vectors && has_stages; v++)
        staged[v] = first_stage(&function, load_floats(in + v * LANES, LANES));
    for (int v = 0; v < vectors; v++) {
        vfloat x = load_floats(in + v * LANES, LANES);
        store_floats(out + v * LANES, LANES, last_stage(&function, x, has_stages ? staged[v] : x));
    }
}

/* The commonest functions get loops of their own. */
void DNN_PER_ISA(dnn_apply_function)(const dnn_unary *function, const float *in, float *out,
                                     int vectors)
{
    if (function->kind == DNN_UNARY_SWISH)
        apply_as(*function, DNN_UNARY_SWISH, in, out, vectors);
    else if (function->kind == DNN_UNARY_GELU)
        apply_as(*function, DNN_UNARY_GELU, in, out, vectors);
    else if (function->kind == DNN_UNARY_HARD_SWISH)
        apply_as(*function, DNN_UNARY_HARD_SWISH, in, out, vectors);
    else if (function->kind == DNN_UNARY_SIGMOID)
        apply_as(*function, DNN_UNARY_SIGMOID, in, out, vectors);
    else
        apply_as(*function, function->kind, in, out, vectors);
}

static void apply_to_run(const dnn_unary *function, const float *in, float *out, int length)
{
    int done = 0;
    for (int vectors; length - done >= LANES; done += vectors * LANES) {
        vectors = dnn_min(FUNCTION_BATCH, (length - done) / LANES);
        DNN_PER_ISA(dnn_apply_function)(function, in + done, out + done, vectors);
    }
    if (done < length) {
        vfloat rest = load_floats(in + done, length - done);
        apply_function(function, &rest, 1);
        store_floats(out + done, length - done, rest);
    }
}

/* Short runs would leave a batch nearly empty, so it takes one vector from each of many pixels. */
static void apply_across_pixels(const dnn_op *op, const dnn_call *call, int y)
{
    const dnn_tensor *output = op->outputs[0];
    for (int x = 0; x < output->width; x += FUNCTION_BATCH) {
        int pixels = dnn_min(FUNCTION_BATCH, output->width - x);
        for (int c = 0; c < output->channels; c += LANES) {
            int count = dnn_min(LANES, output->channels - c);
            vfloat batch[FUNCTION_BATCH];
            for (int p = 0; p < pixels; p++)
                batch[p] = load_floats(float_pixel(&call->inputs[0], y, x + p) + c, count);
            DNN_PER_ISA(dnn_apply_function)
            (dnn_unary_of(op), (float *)batch, (float *)batch, pixels);
            for (int p = 0; p < pixels; p++)
                store_floats(float_pixel(&call->outputs[0], y, x + p) + c, count, batch[p]);
        }
    }
}

static void activate_run(const dnn_activation *given, const float *in, float *out, int length)
{
    dnn_activation activation = *given;
    for (int c = 0; c < length; c += LANES) {
        int count = dnn_min(LANES, length - c);
        lane_activation lanes = activation_for(&activation, c, count);
        store_floats(out + c, count, activate_lanes(&lanes, load_floats(in + c, count)));
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    bool has_function = dnn_unary_of(op)->kind != DNN_UNARY_NONE;
    bool activates = !has_function || dnn_activation_changes_values(&op->epilogue.activation);
    pixel_runs runs = runs_of_pointwise(op, call);
    bool has_short_runs = !activates && runs.count >= SHORT_RUN && runs.length < SHORT_RUN * LANES;
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        if (has_short_runs) {
            apply_across_pixels(op, call, y);
            continue;
        }
        for (int x = 0; x < runs.count; x++) {
            const float *in = float_pixel(&call->inputs[0], y, x);
            float *out = float_pixel(&call->outputs[0], y, x);
            if (has_function)
                apply_to_run(dnn_unary_of(op), in, out, runs.length);
            if (activates)
                activate_run(&op->epilogue.activation, has_function ? out : in, out, runs.length);
        }
    }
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
