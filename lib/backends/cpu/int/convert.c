/* Conversions from and to floats, for their own operation and for loads and stores. */
#include "backends/cpu/int/runs.h"
#include "ops/elementwise.h"
#include "program/port.h"

/* The levels of a type, less the zero point, and what values are divided by. */
typedef struct grid {
    vfloat low, high, scale, inverse;
    vint zero_point;
} grid;

/* As dnn_quantize_value with DNN_ROUND_EVEN. The limits are whole, so they may come before
 * rounding.
 */
DNN_INLINE vint quantize_lanes(const grid *to, vfloat values, const bool multiplies)
{
    vfloat steps = multiplies ? values * to->inverse : values / to->scale;
    vint is_number = steps == steps; /* NOLINT(misc-redundant-expression) */
    steps = smaller(larger((vfloat)((vint)steps & is_number), to->low), to->high);
    return round_to_int(steps) + to->zero_point;
}

DNN_INLINE void quantize_by(const grid to, const float *values, size_t count, dnn_type type,
                            uint8_t *levels, size_t step, const bool multiplies)
{
    size_t done = 0;
    for (; step == 1 && done + LANES <= count; done += LANES)
        store_levels(DNN_UINT8, levels + done, LANES,
                     quantize_lanes(&to, load_floats(values + done, LANES), multiplies));
    for (; is_byte(type) && done + LANES <= count; done += LANES)
        store_spaced(levels + done * step, step, LANES,
                     quantize_lanes(&to, load_floats(values + done, LANES), multiplies));
    for (; done < count; done += LANES) {
        int lanes = (int)dnn_min_size(LANES, count - done);
        vint some = quantize_lanes(&to, load_floats(values + done, lanes), multiplies);
        if (step == level_size(type))
            store_levels(type, levels + done * step, lanes, some);
        for (int lane = 0; step != level_size(type) && lane < lanes; lane++)
            dnn_level_set(type, levels + (done + lane) * step, 0, some[lane]);
    }
}

/* Dividing by a power of two is multiplying by another. */
static void quantize_values(const float *values, size_t count, dnn_quant_params format,
                            dnn_type type, dnn_rounding rounding, void *levels, size_t step)
{
    if (rounding != DNN_ROUND_EVEN) {
        dnn_quantize_values(values, count, format, type, rounding, levels, step);
        return;
    }
    int32_t span = is_byte(type) ? UINT8_MAX : UINT16_MAX;
    int32_t lowest = type == DNN_INT8 || type == DNN_INT16 ? ~(span / 2) : 0;
    grid to = {.low = splat((float)(lowest - format.zero_point)),
               .high = splat((float)(lowest + span - format.zero_point)),
               .scale = splat(format.scale),
               .inverse = splat(1 / format.scale),
               .zero_point = splat_int(format.zero_point)};
    if ((double)to.inverse[0] * format.scale == 1)
        quantize_by(to, values, count, type, levels, step, true);
    else
        quantize_by(to, values, count, type, levels, step, false);
}

DNN_INLINE void dequantize_as(const uint8_t *levels, size_t step, size_t count,
                              dnn_quant_params format, float *values, const dnn_type type)
{
    size_t done = 0;
    for (; done + LANES <= count; done += LANES) {
        vint some = step == level_size(type) ? load_levels(type, levels + done * step, LANES)
                                             : load_spaced(type, levels + done * step, step);
        store_floats(values + done, LANES,
                     __builtin_convertvector(some - format.zero_point, vfloat) * format.scale);
    }
    for (; done < count; done++)
        values[done] = dnn_dequantize_value(dnn_level_at(type, levels + done * step, 0), format);
}

static void dequantize_values(const void *levels, size_t step, size_t count,
                              dnn_quant_params format, dnn_type type, float *values)
{
    if (type == DNN_INT8)
        dequantize_as(levels, step, count, format, values, DNN_INT8);
    else if (type == DNN_UINT8)
        dequantize_as(levels, step, count, format, values, DNN_UINT8);
    else
        dequantize_as(levels, step, count, format, values, type);
}

const dnn_level_loops DNN_PER_ISA(dnn_level_loops) = {quantize_values, dequantize_values};

static void quantize(const dnn_op *op, const void *table, const void *in, void *out, size_t count)
{
    (void)table;
    dnn_type type = op->outputs[0]->type;
    quantize_values(in, count, dnn_conversion_of(op)->result_format, type,
                    op->epilogue.requant.rounding, out, level_size(type));
}

static void dequantize(const dnn_op *op, const void *table, const void *in, void *out, size_t count)
{
    (void)table;
    dnn_type type = op->inputs[0]->type;
    dequantize_values(in, level_size(type), count, op->formats[0], type, out);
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

const dnn_kernel DNN_PER_ISA(dnn_convert_integer) = {
    .name = "convert_integer",
    .family = &dnn_convert_family,
    .accepts = accepts_convert,
    .run = run_convert,
    .is_exact = true,
};
