/* The description of each kind of layer, as the kernels in portable/ declare it. */
#include <inttypes.h>

#include "backends/c/writer.h"
#include "ops/byte_bias.h"
#include "ops/elementwise.h"
#include "ops/integer_softmax.h"
#include "ops/interpolate.h"
#include "ops/level_norm.h"
#include "ops/level_recurrent.h"
#include "ops/level_softmax.h"
#include "ops/matmul.h"
#include "ops/move.h"
#include "ops/pool.h"

static bool describe_pool(dnn_writer *self)
{
    static const char *const kinds[] = {[DNN_POOL_MAX] = "MAX",
                                        [DNN_POOL_MEAN] = "MEAN",
                                        [DNN_POOL_SUM] = "SUM",
                                        [DNN_POOL_ARGMAX] = "ARGMAX"};
    const dnn_pooling *pooling = dnn_pooling_of(self->op);
    dnn_window_field(self, &pooling->window);
    dnn_field(self, "kind", "MCU_POOL_%s", kinds[pooling->kind]);
    if (pooling->counts_padding)
        dnn_field(self, "counts_padding", "true");
    bool is_scaled = pooling->kind == DNN_POOL_MEAN || pooling->kind == DNN_POOL_SUM;
    return !is_scaled || dnn_requant_field(self);
}

static bool describe_totals(dnn_writer *self)
{
    dnn_field(self, "is_max", "%s",
              dnn_pooling_of(self->op)->kind == DNN_POOL_MAX ? "true" : "false");
    return true;
}

static bool describe_mean(dnn_writer *self)
{
    dnn_field(self, "count", "%" PRId64, dnn_mean_of(self->op)->count);
    return dnn_requant_field(self);
}

static bool describe_lookup(dnn_writer *self)
{
    const dnn_op *op = self->op;
    dnn_array_field(
        self, "table",
        (dnn_array){NULL, op->outputs[0]->type, dnn_lookup_of(op)->table, dnn_lookup_size(op)});
    if (dnn_lookup_of(op)->choices)
        dnn_array_field(
            self, "choices",
            (dnn_array){NULL, DNN_UINT8, dnn_lookup_of(op)->choices, op->outputs[0]->channels});
    return true;
}

static bool describe_byte_bias(dnn_writer *self)
{
    const dnn_op *op = self->op;
    dnn_array_field(
        self, "biases",
        (dnn_array){NULL, DNN_INT8, dnn_wrapping_bias_of(op)->biases, op->outputs[0]->channels});
    return true;
}

/* TFLite's terms take a long multiplication each, which for 8 bits a table saves. */
static dnn_c_text describe_term(dnn_writer *self, int input)
{
    const dnn_op *op = self->op;
    const dnn_arithmetic *sum = dnn_arithmetic_of(op);
    dnn_type type = op->inputs[input]->type;
    dnn_factor factor = sum->term_factors[input];
    if (sum->term_shift == 0)
        return dnn_c_printf("{.weight = %d}", sum->weights[input]);
    if (dnn_type_size(type) > 1)
        return dnn_c_printf("{.weight = %d, .shift = %d, .factor = {%d, %d}}", sum->weights[input],
                            sum->term_shift, factor.multiplier, factor.shift);
    int32_t terms[256];
    int64_t lowest = dnn_type_min(type) - op->formats[input].zero_point;
    for (int i = 0; i < DNN_COUNT(terms); i++)
        terms[i] = (int32_t)dnn_arithmetic_term(sum, input, lowest + i);
    dnn_c_text name = dnn_c_printf("layer%d_terms%d", self->layer, input);
    dnn_add_constant(self, name.text, (dnn_array){NULL, DNN_INT32, terms, DNN_COUNT(terms)});
    return dnn_c_printf("{.shift = %d, .table = %s}", sum->term_shift, name.text);
}

static bool describe_arithmetic(dnn_writer *self)
{
    static const char *const names[] = {
        [DNN_BINARY_ADD] = "SUM",      [DNN_BINARY_SUB] = "SUM",     [DNN_BINARY_MUL] = "PRODUCT",
        [DNN_BINARY_DIV] = "QUOTIENT", [DNN_BINARY_MAX] = "MAXIMUM", [DNN_BINARY_MIN] = "MINIMUM"};
    dnn_binary function = dnn_arithmetic_of(self->op)->function;
    dnn_field(self, "function", "MCU_%s", names[function]);
    if (function != DNN_BINARY_MUL && function != DNN_BINARY_DIV) {
        dnn_c_text first = describe_term(self, 0);
        dnn_field(self, "terms", "{%s, %s}", first.text, describe_term(self, 1).text);
    }
    return dnn_requant_field(self);
}

static void integers_field(dnn_writer *self, const char *field, const int32_t *values, int count)
{
    dnn_array_field(self, field, (dnn_array){NULL, DNN_INT32, values, (size_t)count});
}

static bool describe_transpose(dnn_writer *self)
{
    const dnn_layout *layout = dnn_transpose_of(self->op);
    int32_t sizes[DNN_MAX_RANK];
    int32_t strides[DNN_MAX_RANK];
    for (int axis = 0; axis < layout->shape.rank; axis++) {
        sizes[axis] = (int32_t)layout->shape.dims[axis];
        strides[axis] = (int32_t)layout->strides[axis];
    }
    dnn_field(self, "rank", "%d", layout->shape.rank);
    dnn_field(self, "offset", "%" PRId64, layout->offset);
    dnn_field(self, "run", "%" PRId64, dnn_transpose_run(self->op));
    integers_field(self, "sizes", sizes, layout->shape.rank);
    integers_field(self, "strides", strides, layout->shape.rank);
    return true;
}

static bool describe_gather(dnn_writer *self)
{
    const dnn_op *op = self->op;
    integers_field(self, "ys", dnn_gather_of(op)->rows, op->outputs[0]->rows);
    integers_field(self, "xs", dnn_gather_of(op)->columns, op->outputs[0]->width);
    integers_field(self, "channels", dnn_gather_of(op)->channels, op->outputs[0]->channels);
    int64_t fill = 0;
    dnn_element_set_real(op->outputs[0]->type, &fill, 0, dnn_gather_of(op)->fill);
    dnn_field(self, "fill", "%" PRId64, dnn_element_integer(op->outputs[0]->type, &fill, 0));
    return true;
}

static bool blends_field(dnn_writer *self, const char *field, const dnn_blend *blends, int count)
{
    int32_t(*items)[3] = dnn_heap_alloc(&self->work, count, sizeof *items, self->error);
    if (!items)
        return false;
    for (int i = 0; i < count; i++) {
        items[i][0] = blends[i].low;
        items[i][1] = blends[i].high;
        items[i][2] = (int32_t)rint(ldexp(blends[i].share, DNN_SHARE_BITS));
    }
    dnn_array_field(self, field, (dnn_array){"mcu_blend", DNN_INT32, items, 3 * (size_t)count, 3});
    return true;
}

static bool describe_resize(dnn_writer *self)
{
    const dnn_op *op = self->op;
    return blends_field(self, "ys", dnn_interpolation_of(op)->rows, op->outputs[0]->rows) &&
           blends_field(self, "xs", dnn_interpolation_of(op)->columns, op->outputs[0]->width) &&
           dnn_requant_field(self);
}

static bool describe_softmax(dnn_writer *self)
{
    const dnn_integer_softmax *softmax = dnn_integer_softmax_of(self->op);
    if (softmax->powers) {
        int last = DNN_SOFTMAX_POWERS - 1;
        while (last > 0 && softmax->powers[last - 1] == softmax->powers[last])
            last--;
        integers_field(self, "powers", softmax->powers, last + 1);
        dnn_field(self, "last_power", "%d", last);
        return true;
    }
    dnn_field(self, "factor", "{%d, %d}", softmax->factor.multiplier, softmax->factor.shift);
    dnn_array_field(self, "exponential",
                    (dnn_array){NULL, DNN_INT16, softmax->exponential, DNN_CURVE_POINTS});
    dnn_array_field(self, "reciprocal",
                    (dnn_array){NULL, DNN_INT16, softmax->reciprocal, DNN_CURVE_POINTS});
    return true;
}

static bool describe_level_softmax(dnn_writer *self)
{
    const dnn_level_softmax *softmax = dnn_level_softmax_of(self->op);
    integers_field(self, "powers", softmax->powers, (int)dnn_power_count(self->op));
    if (softmax->is_log) {
        dnn_field(self, "is_log", "true");
        dnn_field(self, "log_factor", "{%d, %d}", softmax->log_factor.multiplier,
                  softmax->log_factor.shift);
    }
    return dnn_requant_field(self);
}

static bool describe_norm(dnn_writer *self)
{
    const dnn_level_norm *norm = dnn_level_norm_of(self->op);
    dnn_field(self, "spread_bits", "%d", norm->spread_bits);
    dnn_field(self, "epsilon", "%" PRId64, norm->epsilon);
    integers_field(self, "gains", norm->gains, norm->count);
    dnn_array_field(self, "offsets", (dnn_array){NULL, DNN_INT64, norm->offsets, norm->count});
    dnn_field(self, "period", "%d", norm->is_per_pixel ? norm->count : 0);
    dnn_field(self, "gain_shift", "%d", norm->gain_shift);
    return dnn_requant_field(self);
}

static bool describe_length(dnn_writer *self)
{
    const dnn_level_length *length = dnn_level_length_of(self->op);
    dnn_field(self, "squares", "%s", length->squares ? "true" : "false");
    dnn_field(self, "takes_root", "%s", length->takes_root ? "true" : "false");
    dnn_field(self, "root_bits", "%d", length->root_bits);
    return dnn_requant_field(self);
}

static void gate_terms_field(dnn_writer *self, const char *field, const dnn_gate_term *terms)
{
    size_t channels = (size_t)self->op->inputs[DNN_LEVEL_INPUT_WEIGHTS]->width;
    dnn_array_field(self, field, (dnn_array){"mcu_gate_term", DNN_INT32, terms, 3 * channels, 3});
}

static bool describe_recurrence(dnn_writer *self)
{
    static const char *const kinds[] = {
        [DNN_CELL_RNN] = "RNN", [DNN_CELL_GRU] = "GRU", [DNN_CELL_LSTM] = "LSTM"};
    const dnn_level_recurrent *cell = dnn_level_recurrent_of(self->op);
    dnn_tensor *const *inputs = self->op->inputs;
    if (!dnn_tensor_field(self, "state_weights", inputs[DNN_LEVEL_STATE_WEIGHTS], 0) ||
        !dnn_tensor_field(self, "first_hidden", inputs[DNN_LEVEL_FIRST_HIDDEN], 0) ||
        !dnn_tensor_field(self, "first_cell", inputs[DNN_LEVEL_FIRST_CELL], 0))
        return false;
    dnn_field(self, "kind", "MCU_CELL_%s", kinds[cell->kind]);
    dnn_field(self, "units", "%d", cell->units);
    dnn_field(self, "couples_gates", "%s", cell->couples_gates ? "true" : "false");
    dnn_field(self, "resets_product", "%s", cell->resets_product ? "true" : "false");
    dnn_field(self, "gate_limit", "%d", cell->gate_limit);
    dnn_field(self, "cell_limit", "%d", cell->cell_limit);
    dnn_field(self, "hidden_bits", "%d", cell->hidden_bits);
    dnn_field(self, "first_cell_bits", "%d", cell->first_cell_bits);
    dnn_field(self, "shown_cell_bits", "%d", cell->shown_cell_bits);
    gate_terms_field(self, "input_terms", cell->input_terms);
    gate_terms_field(self, "state_terms", cell->state_terms);
    dnn_array_field(self, "tanh", (dnn_array){NULL, DNN_UINT16, cell->tanh, DNN_TANH_POINTS});
    return true;
}

typedef struct layer_kind {
    const dnn_family *family;
    const char *kernel;                 /* NULL if `describe` writes the whole layer */
    bool (*describe)(dnn_writer *self); /* the fields after the tensors, if any */
} layer_kind;

static const layer_kind KINDS[] = {
    {&dnn_conv_family, NULL, dnn_write_conv},
    {&dnn_matmul_family, NULL, dnn_write_matmul},
    {&dnn_pool_family, "pool", describe_pool},
    {&dnn_accumulate_family, "totals", describe_totals},
    {&dnn_mean_family, "mean", describe_mean},
    {&dnn_convert_family, "map", dnn_requant_field},
    {&dnn_lookup_family, "map", describe_lookup},
    {&dnn_byte_bias_family, "byte_bias", describe_byte_bias},
    {&dnn_arithmetic_family, "arithmetic", describe_arithmetic},
    {&dnn_copy_family, "copy", NULL},
    {&dnn_transpose_family, "gather", describe_transpose},
    {&dnn_gather_family, "remap", describe_gather},
    {&dnn_interpolate_family, "resize", describe_resize},
    {&dnn_integer_softmax_family, "softmax", describe_softmax},
    {&dnn_level_softmax_family, "level_softmax", describe_level_softmax},
    {&dnn_level_norm_family, "norm", describe_norm},
    {&dnn_level_length_family, "length", describe_length},
    {&dnn_level_recurrent_family, "recurrent", describe_recurrence},
};

static const layer_kind *kind_of(const dnn_op *op)
{
    for (int i = 0; i < DNN_COUNT(KINDS); i++) {
        if (KINDS[i].family == op->family)
            return &KINDS[i];
    }
    return NULL;
}

static bool are_levels(dnn_tensor *const *tensors, int count)
{
    for (int i = 0; i < count; i++) {
        if (tensors[i] && !dnn_type_is_quantized(tensors[i]->type) && tensors[i]->type != DNN_INT32)
            return false;
    }
    return true;
}

bool dnn_has_portable_kernel(const dnn_op *op)
{
    return kind_of(op) && are_levels(op->inputs, op->input_count) &&
           are_levels(op->outputs, op->output_count);
}

bool dnn_write_layer(dnn_writer *self)
{
    const layer_kind *kind = kind_of(self->op);
    fprintf(self->source, "\n/* %s */\n", dnn_comment_on(self->op->name).text);
    if (!dnn_has_portable_kernel(self->op)) {
        dnn_count_reference(self->cost);
        return dnn_write_reference(self);
    }
    if (!kind->kernel)
        return kind->describe(self);
    bool is_written;
    if (!dnn_try_pointwise(self, &is_written) ||
        (!is_written && !dnn_try_max_pool(self, &is_written)))
        return false;
    if (is_written)
        return true;
    dnn_count_portable(self->cost);
    if (!dnn_begin_layer(self, kind->kernel) || (kind->describe && !kind->describe(self)))
        return false;
    return dnn_end_layer(self, kind->kernel);
}
