/* Pooling and unpooling. */
#include "ops/pool.h"

typedef struct tap_range {
    int begin, end;
} tap_range;

static int taps_before(const dnn_window_axis *axis, int output, int position)
{
    int distance = dnn_max(position - dnn_window_position(axis, output, 0), 0);
    return dnn_min((int)dnn_divide_up(distance, axis->dilation), axis->size);
}

/* The taps of one axis that lie from `low` to `high` - 1. A window may be nearly all padding. */
static tap_range taps_within(const dnn_window_axis *axis, int output, int low, int high)
{
    return (tap_range){taps_before(axis, output, low), taps_before(axis, output, high)};
}

static int64_t axis_divisor(const dnn_op *op, const dnn_window_axis *axis, int output, int size)
{
    tap_range counted = dnn_pooling_of(op)->counts_padding
                            ? taps_within(axis, output, -axis->pad_before, size + axis->pad_after)
                            : taps_within(axis, output, 0, size);
    return dnn_max(counted.end - counted.begin, 1);
}

int64_t dnn_pool_divisor(const dnn_op *op, int y, int x)
{
    const dnn_pooling *pooling = dnn_pooling_of(op);
    if (pooling->kind != DNN_POOL_MEAN)
        return 1;
    return axis_divisor(op, &pooling->window.y, y, op->inputs[0]->rows) *
           axis_divisor(op, &pooling->window.x, x, op->inputs[0]->width);
}

/* Doubles hold every level and every sum of levels exactly. */
typedef struct summary {
    double max, sum;
    int argmax;
} summary;

static summary summarize(const dnn_op *op, const dnn_call *call, int y, int x, int channel)
{
    const dnn_window *window = &dnn_pooling_of(op)->window;
    const dnn_tensor *input = op->inputs[0];
    bool is_float = input->type == DNN_FLOAT32;
    summary result = {is_float ? -INFINITY : (double)dnn_type_min(input->type), 0, -1};
    tap_range down = taps_within(&window->y, y, 0, input->rows);
    tap_range across = taps_within(&window->x, x, 0, input->width);
    for (int tap_y = down.begin; tap_y < down.end; tap_y++) {
        for (int tap_x = across.begin; tap_x < across.end; tap_x++) {
            int row = dnn_window_position(&window->y, y, tap_y);
            int column = dnn_window_position(&window->x, x, tap_x);
            double value =
                dnn_element_real(input->type, dnn_pixel(&call->inputs[0], row, column), channel);
            result.sum += value - op->formats[0].zero_point;
            if (value > result.max || result.argmax < 0)
                result.argmax = tap_y * window->x.size + tap_x;
            if (value > result.max)
                result.max = value;
        }
    }
    return result;
}

static void run_pool(const dnn_op *op, const dnn_call *call)
{
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++) {
            int64_t divisor = dnn_pool_divisor(op, y, x);
            for (int c = 0; c < op->outputs[0]->channels; c++) {
                summary window = summarize(op, call, y, x, c);
                double result = window.sum / (double)divisor;
                if (dnn_pooling_of(op)->kind == DNN_POOL_MAX)
                    result = window.max;
                else if (dnn_pooling_of(op)->kind == DNN_POOL_ARGMAX)
                    result = window.argmax;
                else if (dnn_op_is_quantized(op))
                    result =
                        dnn_requantize_mean(&op->epilogue.requant, c, (int64_t)window.sum, divisor);
                dnn_element_set_real(op->outputs[0]->type, dnn_pixel(&call->outputs[0], y, x), c,
                                     result);
            }
        }
    }
}

static dnn_rows pool_rows_read(const dnn_op *op, int input, dnn_rows output)
{
    return dnn_window_rows(&dnn_pooling_of(op)->window.y, output, op->inputs[input]->rows);
}

/* Where windows overlap and chose the same cell, the last in row order wins. */
static void unpool_pixel(const dnn_op *op, const dnn_call *call, int y, int x)
{
    const dnn_window *window = &dnn_pooling_of(op)->window;
    float *out = dnn_pixel(&call->outputs[0], y, x);
    for (int c = 0; c < op->outputs[0]->channels; c++)
        out[c] = 0;
    for (int tap_y = window->y.size - 1; tap_y >= 0; tap_y--) {
        for (int tap_x = window->x.size - 1; tap_x >= 0; tap_x--) {
            int row = dnn_tap_source(&window->y, true, y, tap_y, op->inputs[0]->rows);
            int column = dnn_tap_source(&window->x, true, x, tap_x, op->inputs[0]->width);
            if (row < 0 || column < 0)
                continue;
            const float *values = dnn_pixel(&call->inputs[0], row, column);
            const uint8_t *taps = dnn_pixel(&call->inputs[1], row, column);
            int tap = tap_y * window->x.size + tap_x;
            for (int c = 0; c < op->outputs[0]->channels; c++)
                out[c] = taps[c] == tap ? values[c] : out[c];
        }
    }
}

static void run_unpool(const dnn_op *op, const dnn_call *call)
{
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++)
            unpool_pixel(op, call, y, x);
    }
}

static dnn_rows unpool_rows_read(const dnn_op *op, int input, dnn_rows output)
{
    return dnn_transposed_window_rows(&dnn_pooling_of(op)->window.y, output,
                                      op->inputs[input]->rows);
}

static dnn_columns columns_read(const dnn_op *op, int input, dnn_columns output)
{
    return dnn_window_columns(&dnn_pooling_of(op)->window.x, op->family == &dnn_unpool_family,
                              output, op->inputs[input]->width);
}

static bool narrow(dnn_op *part, dnn_columns output, dnn_heap *heap, dnn_error *error)
{
    (void)heap, (void)error;
    dnn_window_axis *axis = &dnn_pooling_of(part)->window.x;
    *axis = dnn_narrowed_window(axis, part->family == &dnn_unpool_family, output,
                                part->whole->inputs[0]->width);
    return true;
}

static const dnn_kernel pool_reference = {.name = "reference", .run = run_pool};
static const dnn_kernel unpool_reference = {.name = "reference", .run = run_unpool};

const dnn_family dnn_pool_family = {
    .name = "pool",
    .input_count = 1,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_pooling),
    .reference = &pool_reference,
    .rows_read = pool_rows_read,
    .columns_read = columns_read,
    .narrow = narrow,
};

const dnn_family dnn_unpool_family = {
    .name = "unpool",
    .input_count = 2,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_pooling),
    .reference = &unpool_reference,
    .rows_read = unpool_rows_read,
    .columns_read = columns_read,
    .narrow = narrow,
};
