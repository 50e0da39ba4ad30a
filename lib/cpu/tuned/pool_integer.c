/* Pooling, a vector of channels at a time. */
#include "cpu/tuned/tuned.h"
#include "ops/pool.h"

/* Integer sums stay within 32 bits.  */
enum { MAX_INTEGER_TAPS = 1 << 14 };

static bool accepts(const dnn_op *op)
{
    const dnn_window *window = &op->pooling.window;
    return op->family == &dnn_pool_family && op->pooling.kind != DNN_POOL_ARGMAX &&
           window->y.dilation == 1 && window->x.dilation == 1 && !dnn_op_is_float(op) &&
           (int64_t)window->y.size * window->x.size <= MAX_INTEGER_TAPS;
}

typedef struct region {
    const dnn_view *input;
    dnn_rows rows, columns;
    int64_t divisor;
} region;

static void pool_integers(const dnn_op *op, const region *area, int channel, int count, char *out)
{
    dnn_type type = op->inputs[0]->type;
    size_t offset = (size_t)channel * (type == DNN_INT8 || type == DNN_UINT8 ? 1 : 2);
    vint largest = splat_int(INT16_MIN);
    vint sum = {0};
    for (int row = area->rows.begin; row < area->rows.end; row++) {
        for (int column = area->columns.begin; column < area->columns.end; column++) {
            vint levels = load_levels(
                type, (const char *)dnn_pixel(area->input, row, column) + offset, count);
            largest = select_int(levels > largest, levels, largest);
            sum += levels - op->formats[0].zero_point;
        }
    }
    if (op->pooling.kind == DNN_POOL_MAX) {
        store_levels(type, out + offset, count, largest);
        return;
    }
    for (int lane = 0; lane < count; lane++)
        dnn_level_set(op->output->type, out, (size_t)channel + lane,
                      dnn_requantize_mean(&op->requant, channel + lane, sum[lane], area->divisor));
}

static dnn_rows inside(const dnn_window_axis *axis, int output, int size)
{
    int first = dnn_window_position(axis, output, 0);
    return (dnn_rows){dnn_max(first, 0), dnn_min(first + axis->size, size)};
}

static void run(const dnn_op *op, const dnn_call *call)
{
    int channels = op->output->channels;
    bool is_max = op->pooling.kind == DNN_POOL_MAX;
    region area = {.input = &call->inputs[0]};
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        area.rows = inside(&op->pooling.window.y, y, op->inputs[0]->rows);
        for (int x = 0; x < op->output->width; x++) {
            area.columns = inside(&op->pooling.window.x, x, op->inputs[0]->width);
            area.divisor = is_max ? 1 : dnn_pool_divisor(op, y, x);
            void *out = dnn_pixel(&call->output, y, x);
            for (int c = 0; c < channels; c += LANES) {
                int count = dnn_min(LANES, channels - c);
                pool_integers(op, &area, c, count, out);
            }
        }
    }
}

const dnn_kernel DNN_PER_ISA(dnn_pool_integer) = {"pool_integer", accepts, .run = run};
