/* Recognising the nodes that scale and shift each channel by constants. */
#include <math.h>

#include "graph/operator.h"

static bool read_batch_norm(const dnn_node *node, dnn_heap *heap, dnn_affine *affine,
                            dnn_error *error)
{
    double *parameters[4]; /* gamma, beta, mean, variance */
    for (int i = 0; i < DNN_COUNT(parameters); i++) {
        const dnn_data *constant = node->inputs[1 + i]->constant;
        if (!constant)
            return true;
        parameters[i] = dnn_data_load(constant, DNN_FLOAT64, heap, error);
        if (!parameters[i])
            return false;
    }
    *affine = (dnn_affine){node->inputs[0], parameters[0], parameters[1],
                           node->inputs[1]->constant->count};
    double epsilon = dnn_node_float(node, "epsilon", 1e-5F);
    for (size_t c = 0; c < affine->channels; c++) {
        affine->scales[c] /= sqrt(parameters[3][c] + epsilon);
        affine->shifts[c] -= parameters[2][c] * affine->scales[c];
    }
    return true;
}

static bool read_arithmetic(const dnn_node *node, dnn_heap *heap, dnn_affine *affine,
                            dnn_error *error)
{
    dnn_binary function = node->op->binary;
    bool constant_is_first = !node->inputs[1]->constant;
    dnn_value *input = node->inputs[constant_is_first];
    const dnn_value *operand = node->inputs[!constant_is_first];
    if (!operand->constant || input->type != DNN_FLOAT32 ||
        !dnn_is_per_channel(&operand->shape, &input->shape) || input->shape.dims[1] < 1 ||
        (constant_is_first && function == DNN_BINARY_DIV))
        return true;
    size_t channels = (size_t)input->shape.dims[1];
    const double *numbers = dnn_data_load(operand->constant, DNN_FLOAT64, heap, error);
    double *scales = dnn_heap_alloc(heap, 2 * channels, sizeof *scales, error);
    if (!numbers || !scales)
        return false;
    *affine = (dnn_affine){input, scales, scales + channels, channels};
    for (size_t c = 0; c < channels; c++) {
        double number = numbers[c % operand->constant->count];
        if (function == DNN_BINARY_MUL || function == DNN_BINARY_DIV) {
            scales[c] = function == DNN_BINARY_MUL ? number : 1 / number;
        } else {
            bool subtracts = function == DNN_BINARY_SUB;
            scales[c] = subtracts && constant_is_first ? -1 : 1;
            affine->shifts[c] = subtracts && !constant_is_first ? -number : number;
        }
    }
    return true;
}

bool dnn_node_affine(const dnn_node *node, dnn_heap *heap, dnn_affine *affine, dnn_error *error)
{
    *affine = (dnn_affine){0};
    switch (node->op->binary) {
    case DNN_BINARY_ADD:
    case DNN_BINARY_SUB:
    case DNN_BINARY_MUL:
    case DNN_BINARY_DIV:
        return read_arithmetic(node, heap, affine, error);
    default:
        return !dnn_has_role(node, DNN_ROLE_BATCH_NORM) ||
               read_batch_norm(node, heap, affine, error);
    }
}
