/* The definitions of element-wise functions, shared by constant folding and the kernels. */
#ifndef DNN_TENSOR_FUNCTION_H
#define DNN_TENSOR_FUNCTION_H

typedef enum dnn_unary_kind {
    DNN_UNARY_NONE,
    DNN_UNARY_ABS,
    DNN_UNARY_CEIL,
    DNN_UNARY_CELU,
    DNN_UNARY_CLIP, /* to alpha..beta */
    DNN_UNARY_COS,
    DNN_UNARY_ELU,
    DNN_UNARY_ERF,
    DNN_UNARY_EXP,
    DNN_UNARY_FLOOR,
    DNN_UNARY_GELU,
    DNN_UNARY_GELU_TANH,
    DNN_UNARY_HARD_SIGMOID,
    DNN_UNARY_HARD_SWISH,
    DNN_UNARY_LEAKY_RELU,
    DNN_UNARY_LOG,
    DNN_UNARY_MISH,
    DNN_UNARY_NEG,
    DNN_UNARY_RECIPROCAL,
    DNN_UNARY_RELU,
    DNN_UNARY_ROUND, /* halves to even */
    DNN_UNARY_SELU,  /* beta is its gamma */
    DNN_UNARY_SIGMOID,
    DNN_UNARY_SIGN,
    DNN_UNARY_SIN,
    DNN_UNARY_SOFTPLUS,
    DNN_UNARY_SOFTSIGN,
    DNN_UNARY_SQRT,
    DNN_UNARY_SWISH, /* x * sigmoid(alpha * x) */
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
} dnn_binary;

double dnn_unary_apply(const dnn_unary *function, double x);

double dnn_binary_apply(dnn_binary function, double a, double b);

#endif
