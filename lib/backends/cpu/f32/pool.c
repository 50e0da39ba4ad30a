/* Pooling and unpooling, some vectors of channels at a time. */
#include "ops/pool.h"

#include "backends/cpu/f32/floats.h"

enum { WIDE = 4, FLOAT_SUM_TAPS = 256 };

static bool accepts_pool(const dnn_op *op)
{
    const dnn_window *window = &dnn_pooling_of(op)->window;
    return op->inputs[0]->type == DNN_FLOAT32 && window->y.dilation == 1 && window->x.dilation == 1;
}

/* The part of one window that lies inside the input. */
typedef struct region {
    dnn_view input;
    dnn_rows rows, columns;
} region;

DNN_INLINE void combine_vectors(const region *area, int channel, vfloat *results, const bool is_max,
                                const int vectors, const int count)
{
    DNN_UNROLL
    for (int v = 0; v < vectors; v++)
        results[v] = splat(is_max ? -INFINITY : 0);
    for (int row = area->rows.begin; row < area->rows.end; row++) {
        for (int column = area->columns.begin; column < area->columns.end; column++) {
            const float *pixel = float_pixel(&area->input, row, column) + channel;
            DNN_UNROLL
            for (int v = 0; v < vectors; v++) {
                vfloat values = load_floats(pixel + v * LANES, count);
                if (is_max)
                    results[v] = larger(values, results[v]);
                else
                    results[v] += values;
            }
        }
    }
}

DNN_INLINE void pool_vectors(const region *area, int channel, float *out, float divisor,
                             const bool is_max, const int vectors, const int count)
{
    vfloat results[WIDE];
    combine_vectors(area, channel, results, is_max, vectors, count);
    DNN_UNROLL
    for (int v = 0; v < vectors; v++)
        store_floats(out + channel + v * LANES, count, results[v] / (is_max ? 1 : divisor));
}

DNN_INLINE void pool_pixel(const region *area, int channels, float *out, float divisor,
                           const bool is_max)
{
    int c = 0;
    for (; c + WIDE * LANES <= channels; c += WIDE * LANES)
        pool_vectors(area, c, out, divisor, is_max, WIDE, LANES);
    for (; c + LANES <= channels; c += LANES)
        pool_vectors(area, c, out, divisor, is_max, 1, LANES);
    if (c < channels)
        pool_vectors(area, c, out, divisor, is_max, 1, channels - c);
}

/* A reduction over the channels has each element as a pixel, so the lanes go along the row. */
static float largest_of_run(const region *area)
{
    vfloat largest = splat(-INFINITY);
    for (int row = area->rows.begin; row < area->rows.end; row++) {
        for (int column = area->columns.begin; column < area->columns.end; column += LANES) {
            int first = dnn_min(column, area->columns.end - LANES);
            largest = larger(load_floats(float_pixel(&area->input, row, first), LANES), largest);
        }
    }
    return largest_of_lanes(largest)[0];
}

/* Large windows are summed in double. Their taps go to so many sums in turn, which lets a run of
 * adjacent ones fill vectors and still give the same bits. */
enum { PARTS = 8 };

static double total_of_parts(const double *parts, size_t step)
{
    double total = 0;
    for (int i = 0; i < PARTS; i++)
        total += parts[i * step];
    return total;
}

DNN_INLINE void add_to_doubles(double sums[LANES], vfloat values)
{
    for (int lane = 0; lane < LANES; lane++)
        sums[lane] += values[lane];
}

static double sum_of_run(const float *run, int length)
{
    double parts[PARTS] = {0};
    int done = 0;
    for (; done + PARTS <= length; done += PARTS) {
        for (int i = 0; i < PARTS; i++)
            parts[i] += run[done + i];
    }
    for (int i = 0; done + i < length; i++)
        parts[i] += run[done + i];
    return total_of_parts(parts, 1);
}

static void average_precisely(const region *area, int channels, float *out, double divisor)
{
    if (area->input.pixel_bytes == sizeof(float) && area->rows.end - area->rows.begin == 1) {
        const float *run = float_pixel(&area->input, area->rows.begin, area->columns.begin);
        *out = (float)(sum_of_run(run, area->columns.end - area->columns.begin) / divisor);
        return;
    }
    for (int c = 0; c < channels; c += LANES) {
        int count = dnn_min(LANES, channels - c);
        _Alignas(vfloat) double parts[PARTS][LANES] = {0};
        unsigned tap = 0;
        for (int row = area->rows.begin; row < area->rows.end; row++) {
            for (int column = area->columns.begin; column < area->columns.end; column++)
                add_to_doubles(parts[tap++ % PARTS],
                               load_floats(float_pixel(&area->input, row, column) + c, count));
        }
        for (int lane = 0; lane < count; lane++)
            out[c + lane] = (float)(total_of_parts(&parts[0][lane], LANES) / divisor);
    }
}

static void find_largest(const dnn_op *op, const region *area, int y, int x, char *out)
{
    const dnn_window *window = &dnn_pooling_of(op)->window;
    int origin = dnn_window_position(&window->y, y, 0) * window->x.size +
                 dnn_window_position(&window->x, x, 0);
    size_t size = op->outputs[0]->type == DNN_UINT8 ? 1 : 2;
    for (int c = 0; c < op->outputs[0]->channels; c += LANES) {
        int count = dnn_min(LANES, op->outputs[0]->channels - c);
        vfloat largest = splat(-INFINITY);
        vint taps = splat_int(area->rows.begin * window->x.size + area->columns.begin - origin);
        for (int row = area->rows.begin; row < area->rows.end; row++) {
            for (int column = area->columns.begin; column < area->columns.end; column++) {
                vfloat values = load_floats(float_pixel(&area->input, row, column) + c, count);
                taps = select_int(values > largest,
                                  splat_int(row * window->x.size + column - origin), taps);
                largest = larger(values, largest);
            }
        }
        store_levels(op->outputs[0]->type, out + c * size, count, taps);
    }
}

static dnn_rows inside(const dnn_window_axis *axis, int output, int size)
{
    int first = dnn_window_position(axis, output, 0);
    return (dnn_rows){dnn_max(first, 0), dnn_min(first + axis->size, size)};
}

static bool tiles_exactly(const dnn_window_axis *axis)
{
    return axis->size == axis->stride && axis->dilation == 1 && axis->pad_before == 0;
}

static bool tiles_input(const dnn_window_axis *axis, int outputs, int inputs)
{
    return tiles_exactly(axis) && (int64_t)outputs * axis->size <= inputs;
}

/* A sum over the channels has a short run of elements for each window. */
static bool sums_short_runs(const dnn_op *op, const dnn_call *call)
{
    const dnn_pooling *pooling = dnn_pooling_of(op);
    const dnn_window *window = &pooling->window;
    return (pooling->kind == DNN_POOL_MEAN || pooling->kind == DNN_POOL_SUM) &&
           call->inputs[0].pixel_bytes == sizeof(float) &&
           call->outputs[0].pixel_bytes == sizeof(float) && window->y.size == 1 &&
           window->x.size <= FLOAT_SUM_TAPS &&
           tiles_input(&window->y, op->outputs[0]->rows, op->inputs[0]->rows) &&
           tiles_input(&window->x, op->outputs[0]->width, op->inputs[0]->width);
}

/* Each run gets a lane, so that its terms are added in the usual order. */
static void sum_short_runs(const dnn_op *op, const dnn_call *call, int y)
{
    const dnn_window *window = &dnn_pooling_of(op)->window;
    size_t length = (size_t)window->x.size;
    const float *runs = float_pixel(&call->inputs[0], y, 0);
    float divisor = (float)dnn_pool_divisor(op, y, 0);
    for (int x = 0; x < op->outputs[0]->width; x += LANES) {
        int count = dnn_min(LANES, op->outputs[0]->width - x);
        vfloat sums = splat(0);
        for (size_t done = 0; done < length; done += LANES) {
            vfloat terms[LANES];
            load_transposed(runs + x * length + done, length, count,
                            (int)dnn_min_size(LANES, length - done), terms);
            DNN_UNROLL_FULLY
            for (int i = 0; i < LANES; i++)
                sums += terms[i];
        }
        store_floats(float_pixel(&call->outputs[0], y, x), count, sums / divisor);
    }
}

static void run_pool(const dnn_op *op, const dnn_call *call)
{
    const dnn_pooling *pooling = dnn_pooling_of(op);
    const dnn_window *window = &pooling->window;
    int channels = op->outputs[0]->channels;
    region area = {call->inputs[0]};
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        if (sums_short_runs(op, call)) {
            sum_short_runs(op, call, y);
            continue;
        }
        area.rows = inside(&window->y, y, op->inputs[0]->rows);
        for (int x = 0; x < op->outputs[0]->width; x++) {
            area.columns = inside(&window->x, x, op->inputs[0]->width);
            void *out = dnn_pixel(&call->outputs[0], y, x);
            bool is_run = area.input.pixel_bytes == sizeof(float) &&
                          area.columns.end - area.columns.begin >= LANES;
            if (pooling->kind == DNN_POOL_MAX && is_run)
                *(float *)out = largest_of_run(&area);
            else if (pooling->kind == DNN_POOL_MAX)
                pool_pixel(&area, channels, out, 1, true);
            else if (pooling->kind == DNN_POOL_ARGMAX)
                find_largest(op, &area, y, x, out);
            else if ((int64_t)window->y.size * window->x.size <= FLOAT_SUM_TAPS)
                pool_pixel(&area, channels, out, (float)dnn_pool_divisor(op, y, x), false);
            else
                average_precisely(&area, channels, out, (double)dnn_pool_divisor(op, y, x));
        }
    }
}

/* As the reference, this sums each row on its own first. */
DNN_INLINE void accumulate_vectors(const region *row, int channel, float *totals, const bool is_max,
                                   const int vectors, const int count)
{
    vfloat results[WIDE];
    combine_vectors(row, channel, results, is_max, vectors, count);
    DNN_UNROLL
    for (int v = 0; v < vectors; v++) {
        float *total = totals + channel + v * LANES;
        if (row->rows.begin > 0 && is_max)
            results[v] = larger(results[v], load_floats(total, count));
        else if (row->rows.begin > 0)
            results[v] += load_floats(total, count);
        store_floats(total, count, results[v]);
    }
}

DNN_INLINE void accumulate_rows(const dnn_op *op, const dnn_call *call, const bool is_max)
{
    float *totals = float_pixel(&call->outputs[0], 0, 0);
    int channels = op->outputs[0]->channels;
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        region row = {call->inputs[0], {y, y + 1}, {0, op->inputs[0]->width}};
        int c = 0;
        for (; c + WIDE * LANES <= channels; c += WIDE * LANES)
            accumulate_vectors(&row, c, totals, is_max, WIDE, LANES);
        for (; c + 2 * LANES <= channels; c += 2 * LANES)
            accumulate_vectors(&row, c, totals, is_max, 2, LANES);
        for (; c < channels; c += LANES)
            accumulate_vectors(&row, c, totals, is_max, 1, dnn_min(LANES, channels - c));
    }
}

static void run_accumulate(const dnn_op *op, const dnn_call *call)
{
    if (dnn_pooling_of(op)->kind == DNN_POOL_MAX)
        accumulate_rows(op, call, true);
    else
        accumulate_rows(op, call, false);
}

static bool accepts_unpool(const dnn_op *op)
{
    return dnn_op_is_float(op) && op->inputs[1]->type == DNN_UINT8 &&
           tiles_exactly(&dnn_pooling_of(op)->window.y) &&
           tiles_exactly(&dnn_pooling_of(op)->window.x);
}

static void run_unpool(const dnn_op *op, const dnn_call *call)
{
    const dnn_window *window = &dnn_pooling_of(op)->window;
    int channels = op->outputs[0]->channels;
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        int row = y / window->y.size;
        for (int x = 0; x < op->outputs[0]->width; x++) {
            int column = x / window->x.size;
            float *out = float_pixel(&call->outputs[0], y, x);
            if (row >= op->inputs[0]->rows || column >= op->inputs[0]->width) {
                memset(out, 0, channels * sizeof *out);
                continue;
            }
            const float *values = float_pixel(&call->inputs[0], row, column);
            const uint8_t *taps = dnn_pixel(&call->inputs[1], row, column);
            int tap = y % window->y.size * window->x.size + x % window->x.size;
            for (int c = 0; c < channels; c += LANES) {
                int count = dnn_min(LANES, channels - c);
                vint is_chosen = load_levels(DNN_UINT8, taps + c, count) == tap;
                store_floats(out + c, count,
                             select_floats(is_chosen, load_floats(values + c, count), splat(0)));
            }
        }
    }
}

const dnn_kernel DNN_PER_ISA(dnn_pool_float) = {
    .name = "pool_float",
    .family = &dnn_pool_family,
    .accepts = accepts_pool,
    .run = run_pool,
};

const dnn_kernel DNN_PER_ISA(dnn_accumulate_float) = {
    .name = "accumulate_float",
    .family = &dnn_accumulate_family,
    .accepts = dnn_op_is_float,
    .run = run_accumulate,
    .is_exact = true,
};

const dnn_kernel DNN_PER_ISA(dnn_unpool_float) = {
    .name = "unpool_float",
    .family = &dnn_unpool_family,
    .accepts = accepts_unpool,
    .run = run_unpool,
    .is_exact = true,
};
