/* Functions of one level: tables, and conversions from and to floats. */
#include "backends/cpu/int/integers.h"
#include "ops/elementwise.h"

typedef void run_function(const dnn_op *op, const void *table, const void *in, void *out,
                          size_t count);

static void map_runs(const dnn_op *op, const dnn_call *call, const void *table,
                     run_function *function)
{
    int pixels = has_flat_rows(op, call) ? op->outputs[0]->width : 1;
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x += pixels)
            function(op, table, dnn_pixel(&call->inputs[0], y, x),
                     dnn_pixel(&call->outputs[0], y, x), (size_t)pixels * op->outputs[0]->channels);
    }
}

/* Flipping a signed level's top bit gives its place in the table. */
DNN_INLINE void look_up_as(const dnn_op *op, const void *in, void *out, size_t count,
                           const dnn_type from, const dnn_type to)
{
    const void *table = dnn_lookup_of(op)->table;
    int32_t flip = (int32_t)-dnn_type_min(op->inputs[0]->type);
    _Pragma("GCC unroll 4") for (size_t i = 0; i < count; i++)
        dnn_level_set(to, out, i, dnn_level_at(to, table, dnn_level_at(from, in, i) ^ flip));
}

static void look_up_byte_run(const dnn_op *op, const void *table, const void *in, void *out,
                             size_t count)
{
    uint8_t flip = op->inputs[0]->type == DNN_INT8 ? 0x80 : 0;
    for (size_t done = 0; done < count; done += sizeof(vbyte)) {
        size_t bytes = dnn_min_size(sizeof(vbyte), count - done);
        vbyte places = load_bytes((const uint8_t *)in + done, bytes) ^ flip;
        store_bytes((uint8_t *)out + done, bytes, look_up_bytes(table, places));
    }
}

/* `count` is whole pixels. Vectors work out the places in the tables, a run at a time, which leaves
 * two loads and a store for each level. */
DNN_INLINE void look_up_by_channel(const dnn_op *op, const uint8_t *in, uint8_t *out, size_t count,
                                   const dnn_type to)
{
    enum { RUN = 256 };
    const dnn_lookup lookup = *dnn_lookup_of(op);
    int channels = op->outputs[0]->channels;
    int32_t flip = op->inputs[0]->type == DNN_INT8 ? 0x80 : 0;
    uint16_t places[RUN + 2 * LANES];
    for (int channel = 0; count > 0;) {
        size_t filled = 0;
        while (filled < RUN && filled < count) {
            int lanes = dnn_min(LANES, channels - channel);
            vint levels = load_levels(DNN_UINT8, in + filled, lanes) ^ flip;
            vint tables = load_levels(DNN_UINT8, lookup.choices + channel, lanes);
            store_levels(DNN_UINT16, places + filled, LANES, tables << 8 | levels);
            filled += (size_t)lanes;
            channel = channel + lanes < channels ? channel + lanes : 0;
        }
        _Pragma("GCC unroll 8") for (size_t i = 0; i < filled; i++)
            dnn_level_set(to, out, i, dnn_level_at(to, lookup.table, places[i]));
        in += filled;
        out += filled * level_size(to);
        count -= filled;
    }
}

static void look_up(const dnn_op *op, const void *table, const void *in, void *out, size_t count)
{
    bool takes_bytes = is_byte(op->inputs[0]->type);
    if (dnn_lookup_of(op)->choices && is_byte(op->outputs[0]->type))
        look_up_by_channel(op, in, out, count, DNN_UINT8);
    else if (dnn_lookup_of(op)->choices)
        look_up_by_channel(op, in, out, count, DNN_UINT16);
    else if (takes_bytes && is_byte(op->outputs[0]->type))
        look_up_byte_run(op, table, in, out, count);
    else if (takes_bytes)
        look_up_as(op, in, out, count, DNN_UINT8, DNN_UINT16);
    else if (is_byte(op->outputs[0]->type))
        look_up_as(op, in, out, count, DNN_UINT16, DNN_UINT8);
    else
        look_up_as(op, in, out, count, DNN_UINT16, DNN_UINT16);
}

static void quantize(const dnn_op *op, const void *table, const void *in, void *out, size_t count)
{
    (void)table;
    dnn_type type = op->outputs[0]->type;
    dnn_quantize_values(in, count, dnn_conversion_of(op)->result_format, type,
                        op->epilogue.requant.rounding, out, level_size(type));
}

static void dequantize(const dnn_op *op, const void *table, const void *in, void *out, size_t count)
{
    (void)table;
    dnn_type type = op->inputs[0]->type;
    dnn_quant_params format = op->formats[0];
    for (size_t done = 0; done < count; done += LANES) {
        int lanes = (int)dnn_min_size(LANES, count - done);
        vint levels = load_levels(type, (const uint8_t *)in + done * level_size(type), lanes);
        store_floats((float *)out + done, lanes,
                     __builtin_convertvector(levels - format.zero_point, vfloat) * format.scale);
    }
}

static void run_lookup(const dnn_op *op, const dnn_call *call)
{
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

static bool accepts_convert(const dnn_op *op)
{
    return dnn_op_is_float(op) ? dnn_type_is_quantized(op->inputs[0]->type)
                               : op->inputs[0]->type == DNN_FLOAT32;
}

static void run_convert(const dnn_op *op, const dnn_call *call)
{
    map_runs(op, call, NULL, dnn_op_is_float(op) ? dequantize : quantize);
}

const dnn_kernel DNN_PER_ISA(dnn_lookup_integer) = {
    .name = "lookup_integer",
    .family = &dnn_lookup_family,
    .accepts = dnn_op_is_quantized,
    .run = run_lookup,
};

const dnn_kernel DNN_PER_ISA(dnn_convert_integer) = {
    .name = "convert_integer",
    .family = &dnn_convert_family,
    .accepts = accepts_convert,
    .run = run_convert,
    .is_exact = true,
};

const dnn_kernel DNN_PER_ISA(dnn_table_integer) = {
    .name = "table_integer",
    .family = &dnn_convert_family,
    .accepts = accepts_table,
    .run = run_table,
    .blocking = table_blocking,
    .pack = pack_table,
};
