/* Padding, nearest resizing and copies, for elements of any type. */
#include "ops/move.h"
#include "backends/cpu/f32/floats.h"
#include "backends/cpu/simd/bytes.h"

DNN_INLINE void fill_bytes(char *to, const char pattern[sizeof(vfloat)], size_t count)
{
    for (size_t done = 0; done < count; done += sizeof(vfloat))
        copy_bytes(to + done, pattern, dnn_min_size(sizeof(vfloat), count - done));
}

/* The output channels from `first` on that are all fill, or adjacent in the input. */
static int channel_run(const dnn_op *op, int first)
{
    const int *sources = dnn_gather_of(op)->channels + first;
    int length = 1;
    while (first + length < op->outputs[0]->channels &&
           sources[length] == (sources[0] < 0 ? -1 : sources[0] + length))
        length++;
    return length;
}

/* The output columns from `first` on that are adjacent in the input. */
DNN_INLINE int column_run(const dnn_op *op, int first)
{
    const int *sources = dnn_gather_of(op)->columns + first;
    int length = 1;
    while (first + length < op->outputs[0]->width && sources[length] == sources[0] + length)
        length++;
    return length;
}

/* So many bytes of `count` adjacent pixels. */
DNN_INLINE void copy_columns(const dnn_call *call, void *out, const void *in, int count,
                             size_t bytes)
{
    size_t out_step = call->outputs[0].pixel_bytes;
    size_t in_step = call->inputs[0].pixel_bytes;
    bool is_dense = in_step == bytes && out_step == bytes;
    copy_pixels(out, out_step, in, in_step, is_dense ? 1 : count, is_dense ? bytes * count : bytes);
}

static void run_gather(const dnn_op *op, const dnn_call *call)
{
    const dnn_gather *gather = dnn_gather_of(op);
    size_t size = dnn_type_size(op->outputs[0]->type);
    _Alignas(vfloat) char fill[sizeof(vfloat)];
    for (size_t i = 0; i < sizeof fill / size; i++)
        dnn_element_set_real(op->outputs[0]->type, fill, i, gather->fill);
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int c = 0, length; c < op->outputs[0]->channels; c += length) {
            length = channel_run(op, c);
            bool has_source = gather->rows[y] >= 0 && gather->channels[c] >= 0;
            for (int x = 0, count; x < op->outputs[0]->width; x += count) {
                char *out = (char *)dnn_pixel(&call->outputs[0], y, x) + c * size;
                bool is_copied = has_source && gather->columns[x] >= 0;
                count = is_copied ? column_run(op, x) : 1;
                if (!is_copied) {
                    fill_bytes(out, fill, length * size);
                    continue;
                }
                const char *in = dnn_pixel(&call->inputs[0], gather->rows[y], gather->columns[x]);
                copy_columns(call, out, in + gather->channels[c] * size, count, length * size);
            }
        }
    }
}

static void run_copy(const dnn_op *op, const dnn_call *call)
{
    size_t bytes = (size_t)op->outputs[0]->channels * dnn_type_size(op->outputs[0]->type);
    for (int y = call->rows.begin; y < call->rows.end; y++)
        copy_columns(call, dnn_pixel(&call->outputs[0], y, 0), dnn_pixel(&call->inputs[0], y, 0),
                     op->outputs[0]->width, bytes);
}

const dnn_kernel DNN_PER_ISA(dnn_gather_any) = {
    .name = "gather",
    .family = &dnn_gather_family,
    .run = run_gather,
    .is_exact = true,
};

const dnn_kernel DNN_PER_ISA(dnn_copy_any) = {
    .name = "copy",
    .family = &dnn_copy_family,
    .run = run_copy,
    .is_exact = true,
};
