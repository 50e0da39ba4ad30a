#include "tensor/function.h"

#include <math.h>

/* Unlike fmin and fmax, this lets NaN through. */
static double clip(double x, double low, double high)
{
    if (x < low)
        x = low;
    return x > high ? high : x;
}

static double softplus(double x)
{
    return x > 0 ? x + log1p(exp(-x)) : log1p(exp(x));
}

double dnn_unary_apply(const dnn_unary *function, double x)
{
    switch (function->kind) {
    case DNN_UNARY_NONE:
        break;
    case DNN_UNARY_ABS:
        return fabs(x);
    case DNN_UNARY_ACOS:
        return acos(x);
    case DNN_UNARY_ACOSH:
        return acosh(x);
    case DNN_UNARY_ASIN:
        return asin(x);
    case DNN_UNARY_ASINH:
        return asinh(x);
    case DNN_UNARY_ATAN:
        return atan(x);
    case DNN_UNARY_ATANH:
        return atanh(x);
    case DNN_UNARY_CEIL:
        return ceil(x);
    case DNN_UNARY_CELU:
        return x < 0 ? function->alpha * expm1(x / function->alpha) : x;
    case DNN_UNARY_CLIP:
        return clip(x, function->alpha, function->beta);
    case DNN_UNARY_COS:
        return cos(x);
    case DNN_UNARY_COSH:
        return cosh(x);
    case DNN_UNARY_ELU:
        return x < 0 ? function->alpha * expm1(x) : x;
    case DNN_UNARY_ERF:
        return erf(x);
    case DNN_UNARY_EXP:
        return exp(x);
    case DNN_UNARY_FLOOR:
        return floor(x);
    case DNN_UNARY_GELU:
        return x * erfc(-x / sqrt(2)) / 2;
    case DNN_UNARY_GELU_TANH:
        return x * (1 + tanh(DNN_GELU_SLOPE * (x + DNN_GELU_CUBIC * x * x * x))) / 2;
    case DNN_UNARY_HARD_SIGMOID:
        return clip(function->alpha * x + function->beta, 0, 1);
    case DNN_UNARY_HARD_SWISH:
        return x * clip(x + 3, 0, 6) / 6;
    case DNN_UNARY_IS_INF:
        return isinf(x) && (x < 0 ? function->alpha : function->beta) != 0;
    case DNN_UNARY_IS_NAN:
        return isnan(x) != 0;
    case DNN_UNARY_LEAKY_RELU:
        return x < 0 ? function->alpha * x : x;
    case DNN_UNARY_LOG:
        return log(x);
    case DNN_UNARY_MISH:
        return x * tanh(softplus(x));
    case DNN_UNARY_NEG:
        return -x;
    case DNN_UNARY_NOT:
        return x == 0;
    case DNN_UNARY_RECIPROCAL:
        return 1 / x;
    case DNN_UNARY_RELU:
        return x < 0 ? 0 : x;
    case DNN_UNARY_ROUND:
        return rint(x);
    case DNN_UNARY_SELU:
        return function->beta * (x < 0 ? function->alpha * expm1(x) : x);
    case DNN_UNARY_SHRINK:
        return fabs(x) > function->alpha ? x - copysign(1, x) * function->beta : 0;
    case DNN_UNARY_SIGMOID:
        return 1 / (1 + exp(-x));
    case DNN_UNARY_SIGN:
        return x == 0 || isnan(x) ? x : copysign(1, x);
    case DNN_UNARY_SIN:
        return sin(x);
    case DNN_UNARY_SINH:
        return sinh(x);
    case DNN_UNARY_SOFTPLUS:
        return softplus(x);
    case DNN_UNARY_SOFTSIGN:
        return x / (1 + fabs(x));
    case DNN_UNARY_SQRT:
        return sqrt(x);
    case DNN_UNARY_SWISH:
        return x / (1 + exp(-function->alpha * x));
    case DNN_UNARY_TAN:
        return tan(x);
    case DNN_UNARY_TANH:
        return tanh(x);
    case DNN_UNARY_THRESHOLDED_RELU:
        return x > function->alpha ? x : 0;
    }
    return x;
}

static double floored_rest(double a, double b)
{
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static double log_add_exp(double a, double b)
{
    if (a == b) /* infinities too, whose difference is NaN */
        return a + log(2);
    return (a > b ? a : b) + log1p(exp(-fabs(a - b)));
}

double dnn_binary_apply(dnn_binary function, double a, double b)
{
    switch (function) {
    case DNN_BINARY_NONE:
    case DNN_BINARY_AND:
    case DNN_BINARY_OR:
    case DNN_BINARY_XOR:
    case DNN_BINARY_SHIFT_LEFT:
    case DNN_BINARY_SHIFT_RIGHT:
        break;
    case DNN_BINARY_ADD:
        return a + b;
    case DNN_BINARY_DIV:
        return a / b;
    case DNN_BINARY_MAX:
        return a > b || isnan(a) ? a : b;
    case DNN_BINARY_MIN:
        return a < b || isnan(a) ? a : b;
    case DNN_BINARY_MUL:
        return a * b;
    case DNN_BINARY_POW:
        return pow(a, b);
    case DNN_BINARY_PRELU:
        return a < 0 ? a * b : a;
    case DNN_BINARY_SUB:
        return a - b;
    case DNN_BINARY_FMOD:
        return fmod(a, b);
    case DNN_BINARY_MOD:
        return floored_rest(a, b);
    case DNN_BINARY_LOG_ADD_EXP:
        return log_add_exp(a, b);
    case DNN_BINARY_EQUAL:
        return a == b;
    case DNN_BINARY_GREATER:
        return a > b;
    case DNN_BINARY_GREATER_OR_EQUAL:
        return a >= b;
    case DNN_BINARY_LESS:
        return a < b;
    case DNN_BINARY_LESS_OR_EQUAL:
        return a <= b;
    }
    return a;
}
