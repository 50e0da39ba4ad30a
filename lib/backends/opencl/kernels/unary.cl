/* Functions of one float: the definitions of lib/tensor/function.c. They take one lane at a time,
 * since vectors of them take many times as long to compile. */

/* Unlike clamp, this lets NaN through. */
static real clip(real x, real low, real high)
{
    x = x < low ? low : x;
    return x > high ? high : x;
}

static real softplus(real x)
{
    return (x > 0 ? x : 0) + log1p(exp(-fabs(x)));
}

static real apply(int function, real alpha, real beta, real x)
{
    switch (function) {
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
        return x < 0 ? alpha * expm1(x / alpha) : x;
    case DNN_UNARY_CLIP:
        return clip(x, alpha, beta);
    case DNN_UNARY_COS:
        return cos(x);
    case DNN_UNARY_COSH:
        return cosh(x);
    case DNN_UNARY_ELU:
        return x < 0 ? alpha * expm1(x) : x;
    case DNN_UNARY_ERF:
        return erf(x);
    case DNN_UNARY_EXP:
        return exp(x);
    case DNN_UNARY_FLOOR:
        return floor(x);
    case DNN_UNARY_GELU:
        return x * erfc(-x / sqrt((real)2)) / 2;
    case DNN_UNARY_GELU_TANH:
        return x / (1 + exp(-2 * (real)DNN_GELU_SLOPE * (x + (real)DNN_GELU_CUBIC * x * x * x)));
    case DNN_UNARY_HARD_SIGMOID:
        return clip(alpha * x + beta, 0, 1);
    case DNN_UNARY_HARD_SWISH:
        return x * clip(x + 3, 0, 6) / 6;
    case DNN_UNARY_LEAKY_RELU:
        return x < 0 ? alpha * x : x;
    case DNN_UNARY_LOG:
        return log(x);
    case DNN_UNARY_MISH:
        return x * tanh(softplus(x));
    case DNN_UNARY_NEG:
        return -x;
    case DNN_UNARY_RECIPROCAL:
        return 1 / x;
    case DNN_UNARY_RELU:
        return x < 0 ? 0 : x;
    case DNN_UNARY_ROUND:
        return rint(x);
    case DNN_UNARY_SELU:
        return beta * (x < 0 ? alpha * expm1(x) : x);
    case DNN_UNARY_SHRINK:
        return fabs(x) > alpha ? x - copysign((real)1, x) * beta : 0;
    case DNN_UNARY_SIGMOID:
        return 1 / (1 + exp(-x));
    case DNN_UNARY_SIGN:
        return x == 0 || isnan(x) ? x : copysign((real)1, x);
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
        return x / (1 + exp(-alpha * x));
    case DNN_UNARY_TAN:
        return tan(x);
    case DNN_UNARY_THRESHOLDED_RELU:
        return x > alpha ? x : 0;
    default:
        return tanh(x);
    }
}
