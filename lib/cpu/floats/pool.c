/* Pooling, a vector of channels at a time. */
#include "ops/pool.h"
#include "cpu/floats/floats.h"

/* Sums are kept in double, since windows can be large. */

typedef double vdouble __attribute__((vector_size(8 * LANES)));

static bool accepts(const dnn_op *op)
{
    const dnn_window *window = &op->pooling.window;
    return op->family == &dnn_pool_family && op->pooling.kind != DNN_POOL_ARGMAX &&
           window->y.dilation == 1 && window->x.dilation == 1 && dnn_op_is_float(op);
}

typedef struct region {
    const dnn_view *input;
    dnn_rows rows, columns;
    int64_t divisor;
} region;

DNN_INLINE void pool_floats(const region *area, int channel, int count, float *out,
                            const bool is_max)
{
    vfloat largest = splat(-INFINITY);
    vdouble sum = {0};
    for (int row = area->rows.begin; row < area->rows.end; row++) {
        for (int column = area->columns.begin; column < area->columns.end; column++) {
            vfloat values =
                load_floats((const float *)dnn_pixel(area->input, row, column) + channel, count);
            largest = larger(values, largest);
            sum += __builtin_convertvector(values, vdouble);
        }
    }
    store_floats(out + channel, count,
                 is_max ? largest : __builtin_convertvector(sum / (double)area->divisor, vfloat));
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
                if (is_max)
                    pool_floats(&area, c, count, out, true);
                else
                    pool_floats(&area, c, count, out, false);
            }
        }
    }
}

const dnn_kernel DNN_PER_ISA(dnn_pool_float) = {"pool_float", accepts, .run = run};
