/* Maxima over windows and over whole images. */
#include "ops/pool.h"
#include "backends/cpu/int/integers.h"
#include "backends/cpu/int/region.h"

static bool accepts(const dnn_op *op)
{
    return dnn_pooling_of(op)->kind == DNN_POOL_MAX && dnn_type_is_quantized(op->outputs[0]->type);
}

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

/* Adjacent outputs whose windows are small, square and all inside an image of bytes. */
typedef struct inner_run {
    const uint8_t *rows[3];
    size_t pixel_bytes, window_bytes; /* from one column to the next, and one window */
    uint8_t *out;
    size_t out_bytes;
    int count;
    uint8_t flip;
} inner_run;

DNN_INLINE void pool_channels(const inner_run *run, size_t first, size_t count, const int side,
                              const int parts)
{
    for (int x = 0; x < run->count; x++) {
        vbyte largest = {0};
        DNN_UNROLL
        for (int tap = 0; tap < side * side; tap++) {
            const uint8_t *in = run->rows[tap / side] + x * run->window_bytes +
                                tap % side * run->pixel_bytes + first;
            vbyte levels = parts == 1 ? load_part(in, count) : load_bytes(in, count);
            largest = larger_bytes(largest, levels ^ run->flip);
        }
        store_part(run->out + x * run->out_bytes + first, count, largest ^ run->flip, 0, parts);
    }
}

DNN_INLINE void pool_inner_run(const inner_run run, size_t channels, const int side)
{
    size_t done = 0;
    for (; done + sizeof(vbyte) <= channels; done += sizeof(vbyte))
        pool_channels(&run, done, sizeof(vbyte), side, 1);
    size_t rest = channels % sizeof(vbyte);
    if (rest > SEGMENT_BYTES)
        pool_channels(&run, done, rest, side, 1);
    else if (rest > 0)
        pool_channels(&run, done, rest, side, SEGMENTS);
}

/* Pools the outputs from `x` on for as long as they are such, and returns their number. */
static int pool_inside(const dnn_op *op, const region *area, int x, const dnn_view *output,
                       uint8_t *out)
{
    const dnn_window *window = &dnn_pooling_of(op)->window;
    int side = window->x.size;
    if (!is_byte(op->inputs[0]->type) || (side != 2 && side != 3) || count_of(area->rows) != side ||
        count_of(area->columns) != side)
        return 0;
    int room = (op->inputs[0]->width - area->columns.end) / window->x.stride + 1;
    inner_run run = {.pixel_bytes = area->input.pixel_bytes * window->x.dilation,
                     .window_bytes = area->input.pixel_bytes * window->x.stride,
                     .out = out,
                     .out_bytes = output->pixel_bytes,
                     .count = dnn_min(room, op->outputs[0]->width - x),
                     .flip = op->inputs[0]->type == DNN_INT8 ? 0x80 : 0};
    for (int i = 0; i < side; i++)
        run.rows[i] =
            dnn_pixel(&area->input, area->rows.begin + i * area->rows.step, area->columns.begin);
    if (side == 2)
        pool_inner_run(run, (size_t)op->inputs[0]->channels, 2);
    else
        pool_inner_run(run, (size_t)op->inputs[0]->channels, 3);
    return run.count;
}

static void run_pool(const dnn_op *op, const dnn_call *call)
{
    const dnn_window window = dnn_pooling_of(op)->window;
    const dnn_tensor *input = op->inputs[0];
    size_t bytes = (size_t)input->channels * level_size(input->type);
    region area = {.input = call->inputs[0]};
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        area.rows = inside(&window.y, y, input->rows);
        for (int x = 0, done; x < op->outputs[0]->width; x += dnn_max(done, 1)) {
            uint8_t *out = dnn_pixel(&call->outputs[0], y, x);
            area.columns = inside(&window.x, x, input->width);
            done = pool_inside(op, &area, x, &call->outputs[0], out);
            if (done == 0)
                store_maxima(&area, input->type, bytes, false, out);
        }
    }
}

static void run_global(const dnn_op *op, const dnn_call *call)
{
    const dnn_tensor *input = op->inputs[0];
    region area = {call->inputs[0], {call->rows.begin, call->rows.end, 1}, {0, input->width, 1}};
    store_maxima(&area, input->type, input->channels * level_size(input->type),
                 call->rows.begin > 0, dnn_pixel(&call->outputs[0], 0, 0));
}

const dnn_kernel DNN_PER_ISA(dnn_max_pool_integer) = {
    .name = "max_pool_integer",
    .family = &dnn_pool_family,
    .accepts = accepts,
    .run = run_pool,
};

const dnn_kernel DNN_PER_ISA(dnn_accumulate_maxima_integer) = {
    .name = "accumulate_integer",
    .family = &dnn_accumulate_family,
    .accepts = accepts,
    .run = run_global,
};
