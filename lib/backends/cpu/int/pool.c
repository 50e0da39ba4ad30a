/* Pooling, a vector of channels at a time. */
#include "ops/pool.h"
#include "backends/cpu/int/integers.h"

/* Integer sums stay within 32 bits. */
enum { MAX_SUMMED_TAPS = 1 << 14 };

static bool accepts_max(const dnn_op *op)
{
    return dnn_pooling_of(op)->kind == DNN_POOL_MAX && dnn_type_is_quantized(op->outputs[0]->type);
}

static bool accepts_mean(const dnn_op *op)
{
    const dnn_pooling *pooling = dnn_pooling_of(op);
    const dnn_window *window = &pooling->window;
    return dnn_op_is_quantized(op) &&
           (pooling->kind == DNN_POOL_MEAN || pooling->kind == DNN_POOL_SUM) &&
           (int64_t)window->y.size * window->x.size <= MAX_SUMMED_TAPS;
}

static bool accepts_accumulate(const dnn_op *op)
{
    return dnn_type_is_quantized(op->inputs[0]->type);
}

/* The positions under a window that lie inside the input. */
typedef struct positions {
    int begin, end, step;
} positions;

DNN_INLINE positions inside(const dnn_window_axis *axis, int output, int size)
{
    int first = dnn_window_position(axis, output, 0);
    int end = dnn_min(dnn_window_position(axis, output, axis->size - 1) + 1, size);
    if (first < 0)
        first += (int)dnn_divide_up(-first, axis->dilation) * axis->dilation;
    return (positions){first, end, axis->dilation};
}

typedef struct region {
    dnn_view input;
    positions rows, columns;
} region;

/* Flipping the top bit makes signed levels compare as unsigned ones. With `extends`, the maxima
 * that are in `out` count too. */
DNN_INLINE void store_maxima(const region *area, dnn_type type, size_t bytes, bool extends,
                             uint8_t *out)
{
    vbyte flips = type == DNN_INT8    ? 0x80 + (vbyte){0}
                  : type == DNN_INT16 ? (vbyte)(0x8000 + (vword){0})
                                      : (vbyte){0};
    for (size_t done = 0; done < bytes; done += sizeof(vbyte)) {
        size_t count = dnn_min_size(sizeof(vbyte), bytes - done);
        vbyte largest = extends ? load_bytes(out + done, count) ^ flips : (vbyte){0};
        for (int y = area->rows.begin; y < area->rows.end; y += area->rows.step) {
            const uint8_t *row = (const uint8_t *)dnn_pixel(&area->input, y, 0) + done;
            for (int x = area->columns.begin; x < area->columns.end; x += area->columns.step) {
                vbyte levels = load_bytes(row + x * area->input.pixel_bytes, count) ^ flips;
                largest = is_byte(type) ? larger_bytes(largest, levels)
                                        : (vbyte)larger_words((vword)largest, (vword)levels);
            }
        }
        store_bytes(out + done, count, largest ^ flips);
    }
}

static void run_max(const dnn_op *op, const dnn_call *call)
{
    const dnn_window window = dnn_pooling_of(op)->window;
    const dnn_tensor input = *op->inputs[0];
    const dnn_view output = call->outputs[0];
    size_t bytes = (size_t)input.channels * level_size(input.type);
    region area = {.input = call->inputs[0]};
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        area.rows = inside(&window.y, y, input.rows);
        uint8_t *out = dnn_pixel(&output, y, 0);
        for (int x = 0, width = op->outputs[0]->width; x < width; x++, out += output.pixel_bytes) {
            area.columns = inside(&window.x, x, input.width);
            store_maxima(&area, input.type, bytes, false, out);
        }
    }
}

static vint sum_region(const dnn_op *op, const region *area, int channel, int count)
{
    dnn_type type = op->inputs[0]->type;
    vint sum = {0};
    for (int y = area->rows.begin; y < area->rows.end; y += area->rows.step) {
        const uint8_t *row =
            (const uint8_t *)dnn_pixel(&area->input, y, 0) + channel * level_size(type);
        for (int x = area->columns.begin; x < area->columns.end; x += area->columns.step)
            sum += load_levels(type, row + x * area->input.pixel_bytes, count) -
                   op->formats[0].zero_point;
    }
    return sum;
}

static void run_mean(const dnn_op *op, const dnn_call *call)
{
    int channels = op->outputs[0]->channels;
    region area = {.input = call->inputs[0]};
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        area.rows = inside(&dnn_pooling_of(op)->window.y, y, op->inputs[0]->rows);
        for (int x = 0; x < op->outputs[0]->width; x++) {
            area.columns = inside(&dnn_pooling_of(op)->window.x, x, op->inputs[0]->width);
            int64_t divisor = dnn_pool_divisor(op, y, x);
            void *out = dnn_pixel(&call->outputs[0], y, x);
            for (int c = 0; c < channels; c += LANES) {
                int count = dnn_min(LANES, channels - c);
                vint sum = sum_region(op, &area, c, count);
                for (int lane = 0; lane < count; lane++)
                    dnn_level_set(
                        op->outputs[0]->type, out, (size_t)c + lane,
                        dnn_requantize_mean(&op->epilogue.requant, c + lane, sum[lane], divisor));
            }
        }
    }
}

static void run_accumulate(const dnn_op *op, const dnn_call *call)
{
    const dnn_tensor *input = op->inputs[0];
    region area = {call->inputs[0], {call->rows.begin, call->rows.end, 1}, {0, input->width, 1}};
    uint8_t *totals = dnn_pixel(&call->outputs[0], 0, 0);
    bool extends = call->rows.begin > 0;
    if (dnn_pooling_of(op)->kind == DNN_POOL_MAX) {
        store_maxima(&area, input->type, input->channels * level_size(input->type), extends,
                     totals);
        return;
    }
    for (int c = 0; c < input->channels; c += LANES, totals += sizeof(vint)) {
        int count = dnn_min(LANES, input->channels - c);
        size_t bytes = count * sizeof(int32_t);
        vint before = extends ? (vint)load_bytes(totals, bytes) : splat_int(0);
        store_bytes(totals, bytes, (vbyte)(before + sum_region(op, &area, c, count)));
    }
}

const dnn_kernel DNN_PER_ISA(dnn_max_pool_integer) = {
    .name = "max_pool_integer",
    .family = &dnn_pool_family,
    .accepts = accepts_max,
    .run = run_max,
};

const dnn_kernel DNN_PER_ISA(dnn_mean_pool_integer) = {
    .name = "mean_pool_integer",
    .family = &dnn_pool_family,
    .accepts = accepts_mean,
    .run = run_mean,
};

const dnn_kernel DNN_PER_ISA(dnn_accumulate_integer) = {
    .name = "accumulate_integer",
    .family = &dnn_accumulate_family,
    .accepts = accepts_accumulate,
    .run = run_accumulate,
};
