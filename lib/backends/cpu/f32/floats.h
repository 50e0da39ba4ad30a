/* The float kernels of one instruction set. */
#ifndef DNN_CPU_F32_FLOATS_H
#define DNN_CPU_F32_FLOATS_H

#include "backends/cpu/f32/vector.h"
#include "backends/cpu/scratch.h"

extern const dnn_kernel DNN_PER_ISA(dnn_conv_float), DNN_PER_ISA(dnn_dense_float),
    DNN_PER_ISA(dnn_matmul_float), DNN_PER_ISA(dnn_depthwise_float), DNN_PER_ISA(dnn_pool_float),
    DNN_PER_ISA(dnn_accumulate_float), DNN_PER_ISA(dnn_arithmetic_float),
    DNN_PER_ISA(dnn_winograd_float), DNN_PER_ISA(dnn_unpool_float), DNN_PER_ISA(dnn_unary_float),
    DNN_PER_ISA(dnn_lrn_float), DNN_PER_ISA(dnn_softmax_float), DNN_PER_ISA(dnn_interpolate_float),
    DNN_PER_ISA(dnn_gather_any), DNN_PER_ISA(dnn_copy_any), DNN_PER_ISA(dnn_transpose_any);
extern const dnn_kernel DNN_PER_ISA(dnn_compare_words), DNN_PER_ISA(dnn_mask_to_float),
    DNN_PER_ISA(dnn_where_float), DNN_PER_ISA(dnn_layer_norm_float);
extern const dnn_kernel DNN_PER_ISA(dnn_winograd_rows_float), DNN_PER_ISA(dnn_conv_bf16);

/* What a kernel reads in place of padding. */
enum { ZEROS = 2048 };
extern const float DNN_PER_ISA(dnn_zeros)[ZEROS];

enum { FUNCTION_BATCH = 32 };

/* For up to FUNCTION_BATCH whole vectors. `out` may be `in`. */
void DNN_PER_ISA(dnn_apply_function)(const dnn_unary *function, const float *in, float *out,
                                     int vectors);

/* The epilogue's function, or NULL. */
static inline const dnn_unary *function_of(const dnn_op *op)
{
    return op->epilogue.function.kind != DNN_UNARY_NONE ? &op->epilogue.function : NULL;
}

/* The last part of an epilogue, if `function` is not NULL. It works on a copy, so that the caller's
 * values can stay in registers otherwise. */
DNN_INLINE void apply_function(const dnn_unary *function, vfloat *values, const int count)
{
    if (!function)
        return;
    vfloat batch[FUNCTION_BATCH];
    DNN_UNROLL_FULLY
    for (int v = 0; v < count; v++)
        batch[v] = values[v];
    DNN_PER_ISA(dnn_apply_function)(function, (float *)batch, (float *)batch, count);
    DNN_UNROLL_FULLY
    for (int v = 0; v < count; v++)
        values[v] = batch[v];
}

static inline float *float_pixel(const dnn_view *view, int row, int column)
{
    return dnn_pixel(view, row, column);
}

/* Whether the pixels of some rows are evenly spaced, as if they were one row. */
static inline bool are_end_to_end(const dnn_view *view, dnn_rows rows, int width)
{
    size_t row_bytes = (size_t)width * view->pixel_bytes;
    for (int row = rows.begin + 1; row < rows.end; row++) {
        if (view->row_offsets[row] != view->row_offsets[row - 1] + row_bytes)
            return false;
    }
    return true;
}

/* The same for all the tensors of a convolution that keeps its image's size. */
static inline bool conv_rows_join(const dnn_op *op, const dnn_call *call)
{
    int width = op->outputs[0]->width;
    return are_end_to_end(&call->inputs[0], call->rows, width) &&
           are_end_to_end(&call->outputs[0], call->rows, width) &&
           (!op->inputs[DNN_CONV_ADDEND] ||
            are_end_to_end(&call->inputs[DNN_CONV_ADDEND], call->rows, width));
}

static inline const void *block_in(const dnn_call *call, int block, size_t block_bytes)
{
    return (const char *)call->packed + (size_t)(block - call->first_block) * block_bytes;
}

/* Most runs are a few whole vectors, too short to pay for a call. */
DNN_INLINE void copy_bytes(char *to, const char *from, size_t count)
{
    for (; count >= sizeof(vfloat);
         count -= sizeof(vfloat), to += sizeof(vfloat), from += sizeof(vfloat))
        memcpy(to, from, sizeof(vfloat));
    if (count > 0)
        memcpy(to, from, count);
}

/* How a row of an element-wise operation is cut: into pixels, or not at all where nothing
 * depends on the channel and no tensor has gaps. */
typedef struct pixel_runs {
    int count, length;
} pixel_runs;

static inline pixel_runs runs_of_pointwise(const dnn_op *op, const dnn_call *call)
{
    const dnn_tensor *output = op->outputs[0];
    size_t pixel_bytes = (size_t)output->channels * sizeof(float);
    bool is_one_run =
        !op->epilogue.activation.slopes && call->outputs[0].pixel_bytes == pixel_bytes;
    for (int i = 0; i < op->input_count; i++) {
        const dnn_tensor *input = op->inputs[i];
        bool is_like = call->inputs[i].pixel_bytes == pixel_bytes &&
                       input->width == output->width && input->channels == output->channels;
        bool is_one_value = input->width == 1 && input->channels == 1;
        is_one_run = is_one_run && (is_like || is_one_value);
    }
    return is_one_run ? (pixel_runs){1, output->width * output->channels}
                      : (pixel_runs){output->width, output->channels};
}

#endif
