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
            for (int x = 0; x < op->outputs[0]->width; x++) {
                char *out = (char *)dnn_pixel(&call->outputs[0], y, x) + c * size;
                if (has_source && gather->columns[x] >= 0)
                    copy_bytes(
                        out,
                        (char *)dnn_pixel(&call->inputs[0], gather->rows[y], gather->columns[x]) +
                            gather->channels[c] * size,
                        length * size);
                else
                    fill_bytes(out, fill, length * size);
            }
        }
    }
}

static void run_copy(const dnn_op *op, const dnn_call *call)
{
    size_t bytes = (size_t)op->outputs[0]->channels * dnn_type_size(op->outputs[0]->type);
    bool is_dense = call->inputs[0].pixel_bytes == bytes && call->outputs[0].pixel_bytes == bytes;
    int runs = is_dense ? 1 : op->outputs[0]->width;
    bytes = is_dense ? bytes * op->outputs[0]->width : bytes;
    for (int y = call->rows.begin; y < call->rows.end; y++)
        copy_pixels(dnn_pixel(&call->outputs[0], y, 0), call->outputs[0].pixel_bytes,
                    dnn_pixel(&call->inputs[0], y, 0), call->inputs[0].pixel_bytes, runs, bytes);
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
