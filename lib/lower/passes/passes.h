/* From Program to Program, in the order in which they run. */
#ifndef DNN_LOWER_PASSES_PASSES_H
#define DNN_LOWER_PASSES_PASSES_H

#include "lower/lowering.h"

/* Before the program is finished, when a tensor does not know its root yet. */
static inline dnn_tensor *dnn_root_of(dnn_tensor *tensor)
{
    while (tensor->parent)
        tensor = tensor->parent;
    return tensor;
}

/* Splits global pools and makes ports contiguous where the target asks for that, and moves the
 * stores of the model's outputs to the end. */
bool dnn_adapt_to_target(dnn_lowering *self);

/* Marks the float operations whose last bits may move an integer, or follow from integers. */
bool dnn_mark_exact_ops(dnn_program *program, dnn_error *error);

/* Moves Swish, GELU and their kin into the epilogue of the convolution before them. */
bool dnn_fuse_functions(dnn_lowering *self);

/* Applies the variant's list of tensors that are not to be held whole. */
bool dnn_relieve_tensors(dnn_lowering *self);

/* Drops unused work, lets producers write straight into concatenations, and resolves views. */
bool dnn_program_finish(dnn_program *program, dnn_error *error);

#endif
