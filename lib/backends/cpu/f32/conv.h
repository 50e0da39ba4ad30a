/* The weights of direct float convolution. A block is its bias, its slopes, then its weights by
 * pass, tap and input channel. */
#ifndef DNN_CPU_F32_CONV_H
#define DNN_CPU_F32_CONV_H

#include "backends/cpu/f32/tile.h"

/* A deep layer takes its input channels in several passes, whose weights fit the cache. */
int DNN_PER_ISA(dnn_conv_pass_channels)(const dnn_op *op);

/* Whether a fold takes a short row of the window as one run, and not each tap. A window of one row
 * must give the same sums when it is turned into a column. */
static inline bool folds_window_rows(const dnn_op *op)
{
    const dnn_window *window = &dnn_conv_of(op)->window;
    return dnn_conv_joins_rows(op) && window->y.size > 1 &&
           (int64_t)window->x.size * op->inputs[0]->channels <= DNN_JOINED_ROW_FLOATS;
}

/* The tile's fold that suits the layer. */
int DNN_PER_ISA(dnn_conv_fold)(const dnn_op *op);

dnn_blocking DNN_PER_ISA(dnn_conv_blocking)(const dnn_op *op);
bool DNN_PER_ISA(dnn_conv_pack)(const dnn_op *op, int block, void *packed, void *staging,
                                dnn_error *error);

#endif
