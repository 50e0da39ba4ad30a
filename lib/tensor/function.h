/* The definitions of element-wise functions, shared by constant folding and the kernels. */
#ifndef DNN_TENSOR_FUNCTION_H
#define DNN_TENSOR_FUNCTION_H

#include <stdbool.h>

typedef enum dnn_unary_kind {
    DNN_UNARY_NONE,
    DNN_UNARY_ABS,
    DNN_UNARY_ACOS,
    DNN_UNARY_ACOSH,
    DNN_UNARY_ASIN,
    DNN_UNARY_ASINH,
    DNN_UNARY_ATAN,
    DNN_UNARY_ATANH,
    DNN_UNARY_CEIL,
    DNN_UNARY_CELU,
    DNN_UNARY_CLIP, /* to alpha..beta */
    DNN_UNARY_COS,
    DNN_UNARY_COSH,
    DNN_UNARY_ELU,
    DNN_UNARY_ERF,
    DNN_UNARY_EXP,
    DNN_UNARY_FLOOR,
    DNN_UNARY_GELU,
    DNN_UNARY_GELU_TANH,
    DNN_UNARY_HARD_SIGMOID,
    DNN_UNARY_HARD_SWISH,
    DNN_UNARY_IS_INF, /* alpha and beta say whether the negative and the positive one count */
    DNN_UNARY_IS_NAN,
    DNN_UNARY_LEAKY_RELU,
    DNN_UNARY_LOG,
    DNN_UNARY_MISH,
    DNN_UNARY_NEG,
    DNN_UNARY_NOT, /* of a bool, or of each bit of an integer */
    DNN_UNARY_RECIPROCAL,
    DNN_UNARY_RELU,
    DNN_UNARY_ROUND,  /* halves to even */
    DNN_UNARY_SELU,   /* beta is its gamma */
    DNN_UNARY_SHRINK, /* alpha is its lambd, and beta its bias */
    DNN_UNARY_SIGMOID,
    DNN_UNARY_SIGN,
    DNN_UNARY_SIN,
    DNN_UNARY_SINH,
    DNN_UNARY_SOFTPLUS,
    DNN_UNARY_SOFTSIGN,
    DNN_UNARY_SQRT,
    DNN_UNARY_SWISH, /* x * sigmoid(alpha * x) */
    DNN_UNARY_TAN,
    DNN_UNARY_TANH,
    DNN_UNARY_THRESHOLDED_RELU,
} dnn_unary_kind;

/* alpha and beta mean what they do in the ONNX operator of the same name. */
typedef struct dnn_unary {
    dnn_unary_kind kind;
    float alpha, beta;
} dnn_unary;

/* The constants of GELU's tanh form. The first is the root of 2 / pi. */
#define DNN_GELU_SLOPE 0.7978845608028654
#define DNN_GELU_CUBIC 0.044715

typedef enum dnn_binary {
    DNN_BINARY_NONE,
    DNN_BINARY_ADD,
    DNN_BINARY_DIV,
    DNN_BINARY_MAX,
    DNN_BINARY_MIN,
    DNN_BINARY_MUL,
    DNN_BINARY_POW,
    DNN_BINARY_PRELU,
    DNN_BINARY_SUB,
    DNN_BINARY_FMOD, /* the rest has the sign of the dividend */
    DNN_BINARY_MOD,  /* that of the divisor */
    DNN_BINARY_LOG_ADD_EXP,
    /* These give 0 or 1. */
    DNN_BINARY_EQUAL,
    DNN_BINARY_GREATER,
    DNN_BINARY_GREATER_OR_EQUAL,
    DNN_BINARY_LESS,
    DNN_BINARY_LESS_OR_EQUAL,
    /* These work on the bits of integers and bools. */
    DNN_BINARY_AND,
    DNN_BINARY_OR,
    DNN_BINARY_XOR,
    DNN_BINARY_SHIFT_LEFT,
    DNN_BINARY_SHIFT_RIGHT,
} dnn_binary;

/* Terms are combined, then perhaps divided by their number, then finished. */
typedef struct dnn_reduction {
    dnn_binary combine;
    int power; /* if 1 or 2, the terms are the elements' magnitudes to this power */
    bool averages;
    dnn_unary_kind finish;
} dnn_reduction;

double dnn_unary_apply(const dnn_unary *function, double x);

double dnn_binary_apply(dnn_binary function, double a, double b);

#endif
