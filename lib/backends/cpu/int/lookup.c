/* Tables of results, by level. */
#include "backends/cpu/int/integers.h"
#include "backends/cpu/int/runs.h"
#include "ops/elementwise.h"

static int32_t flip_of(const dnn_op *op)
{
    return (int32_t)-dnn_type_min(op->inputs[0]->type);
}

/* Flipping a signed level's top bit gives its place in the table. */
DNN_INLINE void look_up_as(const dnn_op *op, const uint8_t *table, const void *in, uint8_t *out,
                           size_t count, const dnn_type from, const size_t size)
{
    size_t flip = (size_t)flip_of(op);
    DNN_UNROLL
    for (size_t i = 0; i < count; i++)
        memcpy(out + i * size, table + (dnn_level_at(from, in, i) ^ flip) * size, size);
}

static void look_up_byte_run(const dnn_op *op, const void *table, const void *in, void *out,
                             size_t count)
{
    const vbyte flips = (uint8_t)flip_of(op) + (vbyte){0};
    const byte_table entries = load_table(table);
    size_t done = 0;
    for (const size_t whole = sizeof(vbyte); done + whole <= count; done += whole)
        store_bytes((uint8_t *)out + done, whole,
                    look_up_bytes(&entries, load_bytes((const uint8_t *)in + done, whole) ^ flips));
    size_t rest = count - done;
    if (rest > 0)
        store_bytes((uint8_t *)out + done, rest,
                    look_up_bytes(&entries, load_bytes((const uint8_t *)in + done, rest) ^ flips));
}

static void look_up(const dnn_op *op, const void *table, const void *in, void *out, size_t count)
{
    bool takes_bytes = is_byte(op->inputs[0]->type);
    if (takes_bytes && dnn_op_is_float(op))
        look_up_as(op, table, in, out, count, DNN_UINT8, sizeof(float));
    else if (takes_bytes && is_byte(op->outputs[0]->type))
        look_up_byte_run(op, table, in, out, count);
    else if (takes_bytes)
        look_up_as(op, table, in, out, count, DNN_UINT8, sizeof(uint16_t));
    else if (is_byte(op->outputs[0]->type))
        look_up_as(op, table, in, out, count, DNN_UINT16, 1);
    else
        look_up_as(op, table, in, out, count, DNN_UINT16, sizeof(uint16_t));
}

/* As many pixels as a vector has bytes. */
typedef struct batch {
    const uint8_t *in[sizeof(vbyte)];
    uint8_t *out[sizeof(vbyte)];
    size_t count;
} batch;

/* The channels from `first` on, one level at a time. */
DNN_INLINE void look_up_singly(const dnn_op *op, const batch *pixels, size_t first,
                               const size_t size)
{
    const dnn_lookup lookup = *dnn_lookup_of(op);
    const size_t flip = (size_t)flip_of(op);
    for (size_t c = first, channels = (size_t)op->outputs[0]->channels; c < channels; c++) {
        const uint8_t *table = (const uint8_t *)lookup.table + (size << 8) * lookup.choices[c];
        for (size_t p = 0, count = pixels->count; p < count; p++)
            memcpy(pixels->out[p] + c * size, table + (pixels->in[p][c] ^ flip) * size, size);
    }
}

/* Turns each square of bytes that the vectors' segments make up. */
DNN_INLINE void turn_segments(vbyte rows[SEGMENT_BYTES])
{
    DNN_UNROLL
    for (int round = 1; round < SEGMENT_BYTES; round *= 2) {
        vbyte mixed[SEGMENT_BYTES];
        DNN_UNROLL_FULLY
        for (int i = 0; i < SEGMENT_BYTES; i++)
            mixed[i] = interleave_bytes(rows[i / 2], rows[(SEGMENT_BYTES + i) / 2], i % 2);
        DNN_UNROLL_FULLY
        for (int i = 0; i < SEGMENT_BYTES; i++)
            rows[i] = mixed[i];
    }
}

/* A segment of channels is turned, so that each vector has one channel and so one table. */
static void look_up_turned(const dnn_op *op, const batch *pixels, size_t first)
{
    const dnn_lookup lookup = *dnn_lookup_of(op);
    const vbyte flips = (uint8_t)flip_of(op) + (vbyte){0};
    vbyte rows[SEGMENT_BYTES];
    DNN_UNROLL_FULLY
    for (size_t i = 0; i < SEGMENT_BYTES; i++)
        rows[i] = load_segments(pixels->in + i * SEGMENTS, first) ^ flips;
    turn_segments(rows);
    for (size_t i = 0; i < SEGMENT_BYTES; i++) {
        size_t choice = lookup.choices[first + i];
        const byte_table entries = load_table((const uint8_t *)lookup.table + (choice << 8));
        rows[i] = look_up_bytes(&entries, rows[i]);
    }
    turn_segments(rows);
    DNN_UNROLL_FULLY
    for (size_t i = 0; i < SEGMENT_BYTES; i++) {
        DNN_UNROLL
        for (int part = 0; part < SEGMENTS; part++)
            store_part(pixels->out[i * SEGMENTS + part] + first, SEGMENT_BYTES, rows[i], part,
                       SEGMENTS);
    }
}

/* A batch that is not full repeats its first pixel. */
static void look_up_batch(const dnn_op *op, batch *pixels)
{
    if (!is_byte(op->outputs[0]->type)) {
        look_up_singly(op, pixels, 0, sizeof(uint16_t));
        return;
    }
    size_t done = 0;
    size_t turned = pixels->count > sizeof(vbyte) / 3 ? (size_t)op->outputs[0]->channels : 0;
    for (size_t p = pixels->count; p < sizeof(vbyte); p++) {
        pixels->in[p] = pixels->in[0];
        pixels->out[p] = pixels->out[0];
    }
    for (; done + SEGMENT_BYTES <= turned; done += SEGMENT_BYTES)
        look_up_turned(op, pixels, done);
    look_up_singly(op, pixels, done, 1);
}

static void look_up_by_channel(const dnn_op *op, const dnn_call *call)
{
    const dnn_view input = call->inputs[0];
    const dnn_view output = call->outputs[0];
    batch pixels;
    size_t count = 0;
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0, width = op->outputs[0]->width; x < width; x++) {
            pixels.in[count] = dnn_pixel(&input, y, x);
            pixels.out[count++] = dnn_pixel(&output, y, x);
            if (count < sizeof(vbyte) && (x < width - 1 || y < call->rows.end - 1))
                continue;
            pixels.count = count;
            look_up_batch(op, &pixels);
            count = 0;
        }
    }
}

static bool accepts_lookup(const dnn_op *op)
{
    return dnn_op_is_quantized(op) ||
           (dnn_op_is_float(op) && is_byte(op->inputs[0]->type) && !dnn_lookup_of(op)->choices);
}

static void run_lookup(const dnn_op *op, const dnn_call *call)
{
    if (dnn_lookup_of(op)->choices)
        look_up_by_channel(op, call);
    else
        map_runs(op, call, dnn_lookup_of(op)->table, look_up);
}

/* A change of format from bytes to bytes is a table too, if all channels are scaled alike. */
static bool accepts_table(const dnn_op *op)
{
    return is_byte(op->inputs[0]->type) && is_byte(op->outputs[0]->type) && has_uniform_scalers(op);
}

static dnn_blocking table_blocking(const dnn_op *op)
{
    return (dnn_blocking){1, op->outputs[0]->channels, UINT8_MAX + 1, 0};
}

static bool pack_table(const dnn_op *op, int block, void *packed, void *staging, dnn_error *error)
{
    (void)block, (void)staging, (void)error;
    int64_t lowest = dnn_type_min(op->inputs[0]->type) - op->formats[0].zero_point;
    for (int i = 0; i <= UINT8_MAX; i++)
        dnn_level_set(DNN_UINT8, packed, i, dnn_requantize(&op->epilogue.requant, 0, lowest + i));
    return true;
}

static void run_table(const dnn_op *op, const dnn_call *call)
{
    map_runs(op, call, call->packed, look_up_byte_run);
}

const dnn_kernel DNN_PER_VARIANT(dnn_lookup_integer) = {
    .name = "lookup_integer",
    .family = &dnn_lookup_family,
    .accepts = accepts_lookup,
    .run = run_lookup,
    .is_exact = true,
};

const dnn_kernel DNN_PER_VARIANT(dnn_table_integer) = {
    .name = "table_integer",
    .family = &dnn_convert_family,
    .accepts = accepts_table,
    .run = run_table,
    .blocking = table_blocking,
    .pack = pack_table,
};
