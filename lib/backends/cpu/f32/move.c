/* Padding, nearest resizing and transposition, for elements of any type. */
#include "backends/cpu/f32/floats.h"

static bool accepts_remap(const dnn_op *op)
{
    return op->family == &dnn_remap_family;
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

DNN_INLINE void fill_bytes(char *to, const char pattern[sizeof(vfloat)], size_t count)
{
    for (size_t done = 0; done < count; done += sizeof(vfloat))
        copy_bytes(to + done, pattern, dnn_min_size(sizeof(vfloat), count - done));
}

/* The output channels from `first` on that are all fill, or adjacent in the input. */
static int channel_run(const dnn_op *op, int first)
{
    const int *sources = op->remap.channels + first;
    int length = 1;
    while (first + length < op->output->channels &&
           sources[length] == (sources[0] < 0 ? -1 : sources[0] + length))
        length++;
    return length;
}

static void run_remap(const dnn_op *op, const dnn_call *call)
{
    const dnn_remap *remap = &op->remap;
    size_t size = dnn_type_size(op->output->type);
    _Alignas(vfloat) char fill[sizeof(vfloat)];
    for (size_t i = 0; i < sizeof fill / size; i++)
        dnn_element_set_real(op->output->type, fill, i, remap->fill);
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int c = 0, length; c < op->output->channels; c += length) {
            length = channel_run(op, c);
            bool has_source = remap->rows[y] >= 0 && remap->channels[c] >= 0;
            for (int x = 0; x < op->output->width; x++) {
                char *out = (char *)dnn_pixel(&call->output, y, x) + c * size;
                if (has_source && remap->columns[x] >= 0)
                    copy_bytes(
                        out,
                        (char *)dnn_pixel(&call->inputs[0], remap->rows[y], remap->columns[x]) +
                            remap->channels[c] * size,
                        length * size);
                else
                    fill_bytes(out, fill, length * size);
            }
        }
    }
}

static bool accepts_copy(const dnn_op *op)
{
    return op->family == &dnn_copy_family;
}

static void run_copy(const dnn_op *op, const dnn_call *call)
{
    size_t bytes = (size_t)op->output->channels * dnn_type_size(op->output->type);
    bool is_dense = call->inputs[0].pixel_bytes == bytes && call->output.pixel_bytes == bytes;
    int runs = is_dense ? 1 : op->output->width;
    bytes = is_dense ? bytes * op->output->width : bytes;
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < runs; x++)
            copy_bytes(dnn_pixel(&call->output, y, x), dnn_pixel(&call->inputs[0], y, x), bytes);
    }
}

DNN_INLINE void gather_row(const dnn_op *op, const dnn_call *call, int y, const size_t size)
{
    const dnn_layout *layout = &op->gather;
    unsigned width = (unsigned)op->inputs[0]->width;
    unsigned channels = (unsigned)op->inputs[0]->channels;
    int last = layout->shape.rank - 1;
    int64_t stride = layout->strides[last];
    dnn_layout_cursor cursor =
        dnn_layout_seek(layout, (int64_t)y * op->output->width * op->output->channels);
    for (int x = 0; x < op->output->width; x++) {
        char *out = dnn_pixel(&call->output, y, x);
        for (int left = op->output->channels, run; left > 0; left -= run) {
            run = dnn_min(left, (int)(layout->shape.dims[last] - cursor.position[last]));
            for (int i = 0, length; i < run; i += length, out += length * size) {
                unsigned element = (unsigned)(cursor.element + i * stride);
                unsigned pixel = element / channels;
                const char *in = (char *)dnn_pixel(&call->inputs[0], (int)(pixel / width),
                                                   (int)(pixel % width)) +
                                 element % channels * size;
                length = stride == 1 ? dnn_min(run - i, (int)(channels - element % channels)) : 1;
                if (length == 1)
                    memcpy(out, in, size);
                else
                    copy_bytes(out, in, length * size);
            }
            dnn_layout_advance(layout, &cursor, run);
        }
    }
}

/* Whether each pixel picks single channels, and the same ones, from the input's pixel. */
static bool shuffles_channels(const dnn_op *op)
{
    const dnn_layout *layout = &op->gather;
    const dnn_tensor *input = op->inputs[0];
    return input->rows == op->output->rows && input->width == op->output->width &&
           layout->shape.dims[0] == (int64_t)input->rows * input->width &&
           layout->strides[0] == input->channels && layout->strides[layout->shape.rank - 1] != 1;
}

DNN_INLINE void shuffle_channels(const dnn_op *op, const dnn_call *call, const size_t size)
{
    enum { SPAN = 256 };
    int sources[SPAN];
    dnn_layout_cursor cursor = dnn_layout_seek(&op->gather, 0);
    for (int first = 0; first < op->output->channels; first += SPAN) {
        int count = dnn_min(SPAN, op->output->channels - first);
        for (int i = 0; i < count; i++) {
            sources[i] = (int)cursor.element;
            dnn_layout_advance(&op->gather, &cursor, 1);
        }
        for (int y = call->rows.begin; y < call->rows.end; y++) {
            for (int x = 0; x < op->output->width; x++) {
                const char *in = dnn_pixel(&call->inputs[0], y, x);
                char *out = (char *)dnn_pixel(&call->output, y, x) + first * size;
                _Pragma("GCC unroll 4") for (int i = 0; i < count; i++)
                    memcpy(out + i * size, in + sources[i] * size, size);
            }
        }
    }
}

DNN_INLINE void gather_rows(const dnn_op *op, const dnn_call *call, const size_t size)
{
    if (shuffles_channels(op)) {
        shuffle_channels(op, call, size);
        return;
    }
    for (int y = call->rows.begin; y < call->rows.end; y++)
        gather_row(op, call, y, size);
}

static bool accepts_gather(const dnn_op *op)
{
    return op->family == &dnn_gather_family && dnn_type_size(op->output->type) <= sizeof(float);
}

static void run_gather(const dnn_op *op, const dnn_call *call)
{
    size_t size = dnn_type_size(op->output->type);
    if (size == 1)
        gather_rows(op, call, 1);
    else if (size == 2)
        gather_rows(op, call, 2);
    else
        gather_rows(op, call, sizeof(float));
}

const dnn_kernel DNN_PER_ISA(dnn_remap_any) = {"remap", accepts_remap, .run = run_remap};
const dnn_kernel DNN_PER_ISA(dnn_copy_any) = {"copy", accepts_copy, .run = run_copy};
const dnn_kernel DNN_PER_ISA(dnn_gather_any) = {"gather", accepts_gather, .run = run_gather};
