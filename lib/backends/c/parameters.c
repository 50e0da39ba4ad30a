/* Where each family's reference kernel is, and its parameters as an initializer. Fields come in
 * their declared order, as C++ requires. */
#include <inttypes.h>

#include "backends/c/writer.h"
#include "ops/compress.h"
#include "ops/elementwise.h"
#include "ops/float_product.h"
#include "ops/grid_sample.h"
#include "ops/indexed.h"
#include "ops/integer_lstm.h"
#include "ops/interpolate.h"
#include "ops/move.h"
#include "ops/normalize.h"
#include "ops/pool.h"
#include "ops/recurrent.h"
#include "ops/suppress.h"
#include "ops/top_k.h"
#include "ops/typed.h"
#include "ops/where.h"

static void integer_field(dnn_writer *self, const char *field, int64_t value)
{
    dnn_field(self, field, "%" PRId64, value);
}

static void flag_field(dnn_writer *self, const char *field, bool value)
{
    dnn_field(self, field, "%s", value ? "true" : "false");
}

static void enum_field(dnn_writer *self, const char *field, const char *type, int value)
{
    dnn_field(self, field, "(%s)%d", type, value);
}

static void float_field(dnn_writer *self, const char *field, float value)
{
    dnn_field(self, field, "%s", dnn_c_float(value).text);
}

static dnn_c_text unary_text(const dnn_unary *unary)
{
    return dnn_c_printf("{(dnn_unary_kind)%d, %s, %s}", unary->kind, dnn_c_float(unary->alpha).text,
                        dnn_c_float(unary->beta).text);
}

static dnn_c_text factor_text(dnn_factor factor)
{
    return dnn_c_printf("{%d, %d}", factor.multiplier, factor.shift);
}

static dnn_c_text list_text(const int64_t *values, int count)
{
    dnn_c_text list = dnn_c_printf("%" PRId64, count > 0 ? values[0] : 0);
    for (int i = 1; i < count; i++)
        list = dnn_c_printf("%s, %" PRId64, list.text, values[i]);
    return list;
}

static dnn_c_text layout_text(const dnn_layout *layout)
{
    int rank = layout->shape.rank;
    return dnn_c_printf("{%d, {%s}}, {%s}, %" PRId64, rank,
                        list_text(layout->shape.dims, rank).text,
                        list_text(layout->strides, rank).text, layout->offset);
}

static dnn_c_text weight_formats_text(dnn_writer *self, const dnn_weight_formats *formats,
                                      int count)
{
    dnn_c_text scales = dnn_add_floats(self, "scales", formats->scales, count);
    return dnn_c_printf("%s, %s", scales.text,
                        dnn_add_floats(self, "zero_points", formats->zero_points, count).text);
}

static void describe_product(dnn_writer *self)
{
    const dnn_conv *conv = dnn_conv_of(self->op);
    dnn_window_field(self, &conv->window);
    integer_field(self, "groups", conv->groups);
    flag_field(self, "is_transposed", conv->is_transposed);
    flag_field(self, "has_flipped_right", conv->has_flipped_right);
    if (conv->batch > 1)
        integer_field(self, "batch", conv->batch);
    dnn_field(self, "bias", "%s",
              dnn_add_floats(self, "bias", conv->bias, self->op->outputs[0]->channels).text);
}

static void describe_pooling(dnn_writer *self)
{
    const dnn_pooling *pooling = dnn_pooling_of(self->op);
    dnn_window_field(self, &pooling->window);
    enum_field(self, "kind", "dnn_pool_kind", pooling->kind);
    flag_field(self, "counts_padding", pooling->counts_padding);
}

static void describe_mean(dnn_writer *self)
{
    integer_field(self, "count", dnn_mean_of(self->op)->count);
}

static void describe_unary(dnn_writer *self)
{
    const dnn_unary *unary = dnn_unary_of(self->op);
    enum_field(self, "kind", "dnn_unary_kind", unary->kind);
    float_field(self, "alpha", unary->alpha);
    float_field(self, "beta", unary->beta);
}

static void describe_arithmetic(dnn_writer *self)
{
    enum_field(self, "function", "dnn_binary", dnn_arithmetic_of(self->op)->function);
}

static void describe_conversion(dnn_writer *self)
{
    dnn_quant_params format = dnn_conversion_of(self->op)->result_format;
    dnn_field(self, "result_format", "{%s, %d}", dnn_c_float(format.scale).text, format.zero_point);
}

static void describe_lookup(dnn_writer *self)
{
    const dnn_op *op = self->op;
    dnn_type type = op->outputs[0]->type;
    dnn_array_field(self, "table",
                    (dnn_array){NULL, type, dnn_lookup_of(op)->table,
                                dnn_op_table_bytes(op) / dnn_type_size(type)});
}

static void describe_transpose(dnn_writer *self)
{
    fprintf(self->source, "    %s,\n", layout_text(dnn_transpose_of(self->op)).text);
}

static void describe_gather(dnn_writer *self)
{
    const dnn_gather *gather = dnn_gather_of(self->op);
    const dnn_tensor *output = self->op->outputs[0];
    dnn_array_field(self, "rows", (dnn_array){"int", DNN_INT32, gather->rows, output->rows});
    dnn_array_field(self, "columns", (dnn_array){"int", DNN_INT32, gather->columns, output->width});
    dnn_array_field(self, "channels",
                    (dnn_array){"int", DNN_INT32, gather->channels, output->channels});
    float_field(self, "fill", gather->fill);
}

static void blends_field(dnn_writer *self, const char *field, const dnn_blend *blends, int count)
{
    dnn_field(self, field, "%s",
              dnn_begin_records(self, "dnn_blend", field, count * sizeof *blends).text);
    for (const dnn_blend *at = blends; at < blends + count; at++)
        fprintf(self->constants, "    {%d, %d, %s},\n", at->low, at->high,
                dnn_c_float(at->share).text);
    fputs("};\n", self->constants);
}

static void describe_interpolation(dnn_writer *self)
{
    const dnn_op *op = self->op;
    blends_field(self, "rows", dnn_interpolation_of(op)->rows, op->outputs[0]->rows);
    blends_field(self, "columns", dnn_interpolation_of(op)->columns, op->outputs[0]->width);
}

static void describe_lrn(dnn_writer *self)
{
    const dnn_lrn *lrn = dnn_lrn_of(self->op);
    integer_field(self, "size", lrn->size);
    float_field(self, "alpha", lrn->alpha);
    float_field(self, "beta", lrn->beta);
    float_field(self, "bias", lrn->bias);
}

static void describe_softmax(dnn_writer *self)
{
    flag_field(self, "is_log", dnn_softmax_of(self->op)->is_log);
}

static void describe_layer_norm(dnn_writer *self)
{
    float_field(self, "epsilon", dnn_layer_norm_of(self->op)->epsilon);
}

static void describe_recurrent(dnn_writer *self)
{
    const dnn_cell *cell = dnn_cell_of(self->op);
    dnn_field(self, "cell", "{(dnn_cell_kind)%d, %d, {%s, %s, %s}, %s, %s, %d, %d}", cell->kind,
              cell->units, unary_text(&cell->functions[0]).text,
              unary_text(&cell->functions[1]).text, unary_text(&cell->functions[2]).text,
              dnn_c_float(cell->gate_limit).text, dnn_c_float(cell->cell_limit).text,
              cell->couples_gates, cell->resets_product);
    dnn_field(self, "weight_formats", "{%s}",
              weight_formats_text(self, &dnn_recurrent_of(self->op)->weight_formats,
                                  cell->units * dnn_cell_gates(cell->kind))
                  .text);
    flag_field(self, "sums_in_floats", dnn_recurrent_of(self->op)->sums_in_floats);
}

static void describe_integer_lstm(dnn_writer *self)
{
    const dnn_integer_lstm *lstm = dnn_integer_lstm_of(self->op);
    const dnn_factor *factors = lstm->state_factors;
    integer_field(self, "units", lstm->units);
    dnn_field(self, "state_factors", "{%s, %s, %s, %s}", factor_text(factors[0]).text,
              factor_text(factors[1]).text, factor_text(factors[2]).text,
              factor_text(factors[3]).text);
    integer_field(self, "cell_whole_bits", lstm->cell_whole_bits);
    integer_field(self, "lowest_cell", lstm->lowest_cell);
    integer_field(self, "highest_cell", lstm->highest_cell);
    dnn_field(self, "hidden_factor", "%s", factor_text(lstm->hidden_factor).text);
    integer_field(self, "hidden_zero_point", lstm->hidden_zero_point);
}

static void describe_weight_formats(dnn_writer *self)
{
    const dnn_op *op = self->op;
    fprintf(self->source, "    %s,\n",
            weight_formats_text(self, dnn_weight_formats_of(op), op->outputs[0]->channels).text);
}

static void describe_function(dnn_writer *self)
{
    dnn_field(self, "unary", "%s", unary_text(&dnn_function_of(self->op)->unary).text);
    enum_field(self, "binary", "dnn_binary", dnn_function_of(self->op)->binary);
}

static void describe_reducing(dnn_writer *self)
{
    const dnn_reducing *reducing = dnn_reducing_of(self->op);
    const dnn_reduction *reduction = &reducing->reduction;
    dnn_field(self, "reduction", "{(dnn_binary)%d, %d, %d, (dnn_unary_kind)%d}", reduction->combine,
              reduction->power, reduction->averages, reduction->finish);
    flag_field(self, "finds_position", reducing->finds_position);
    flag_field(self, "takes_last", reducing->takes_last);
}

static void describe_running_sum(dnn_writer *self)
{
    flag_field(self, "is_exclusive", dnn_running_sum_of(self->op)->is_exclusive);
    flag_field(self, "is_reversed", dnn_running_sum_of(self->op)->is_reversed);
}

static void describe_indexed(dnn_writer *self)
{
    const dnn_indexing *indexing = &dnn_indexed_of(self->op)->indexing;
    dnn_field(self, "indexing", "{{%s}, {%s}, %d, %" PRId64 ", {%s}, {%s}}",
              layout_text(&indexing->data).text, layout_text(&indexing->indices).text,
              indexing->depth, indexing->index_stride,
              list_text(indexing->sizes, indexing->depth).text,
              list_text(indexing->strides, indexing->depth).text);
    enum_field(self, "combine", "dnn_binary", dnn_indexed_of(self->op)->combine);
}

static void describe_top_k(dnn_writer *self)
{
    flag_field(self, "takes_largest", dnn_top_k_of(self->op)->takes_largest);
}

static void describe_suppression(dnn_writer *self)
{
    flag_field(self, "has_centres", dnn_suppression_of(self->op)->has_centres);
}

static void describe_grid_sample(dnn_writer *self)
{
    const dnn_grid_sample *grid = dnn_grid_sample_of(self->op);
    integer_field(self, "samples", grid->samples);
    enum_field(self, "mode", "dnn_grid_mode", grid->mode);
    enum_field(self, "margin", "dnn_grid_margin", grid->margin);
    flag_field(self, "aligns_corners", grid->aligns_corners);
}

static const dnn_shared_kernel KERNELS[] = {
    {&dnn_accumulate_family, "ops/accumulate.c", "run_accumulate", "dnn_pooling", describe_pooling},
    {&dnn_mean_family, "ops/accumulate.c", "run_mean", "dnn_mean", describe_mean},
    {&dnn_compress_family, "ops/compress.c", "run"},
    {&dnn_dynamic_product_family, "ops/dynamic_product.c", "run", "dnn_weight_formats",
     describe_weight_formats},
    {&dnn_unary_family, "ops/elementwise.c", "run_unary", "dnn_unary", describe_unary},
    {&dnn_convert_family, "ops/elementwise.c", "run_convert", "dnn_conversion",
     describe_conversion},
    {&dnn_lookup_family, "ops/elementwise.c", "run_lookup", "dnn_lookup", describe_lookup},
    {&dnn_arithmetic_family, "ops/elementwise.c", "run_arithmetic", "dnn_arithmetic",
     describe_arithmetic},
    {&dnn_float_blend_family, "ops/float_blend.c", "run_rounded", "dnn_interpolation",
     describe_interpolation},
    {&dnn_truncated_blend_family, "ops/float_blend.c", "run_truncated", "dnn_interpolation",
     describe_interpolation},
    {&dnn_float_product_family, "ops/float_product.c", "run", "dnn_conv", describe_product},
    {&dnn_grid_sample_family, "ops/grid_sample.c", "run", "dnn_grid_sample", describe_grid_sample},
    {&dnn_take_family, "ops/indexed.c", "run_take", "dnn_indexed", describe_indexed},
    {&dnn_scatter_family, "ops/indexed.c", "run_scatter", "dnn_indexed", describe_indexed},
    {&dnn_integer_lstm_family, "ops/integer_lstm.c", "run", "dnn_integer_lstm",
     describe_integer_lstm},
    {&dnn_interpolate_family, "ops/interpolate.c", "run", "dnn_interpolation",
     describe_interpolation},
    {&dnn_copy_family, "ops/move.c", "run_copy"},
    {&dnn_transpose_family, "ops/move.c", "run_transpose", "dnn_layout", describe_transpose},
    {&dnn_gather_family, "ops/move.c", "run_gather", "dnn_gather", describe_gather},
    {&dnn_lrn_family, "ops/normalize.c", "run_lrn", "dnn_lrn", describe_lrn},
    {&dnn_softmax_family, "ops/normalize.c", "run_softmax", "dnn_softmax", describe_softmax},
    {&dnn_layer_norm_family, "ops/normalize.c", "run_layer_norm", "dnn_layer_norm",
     describe_layer_norm},
    {&dnn_pool_family, "ops/pool.c", "run_pool", "dnn_pooling", describe_pooling},
    {&dnn_unpool_family, "ops/pool.c", "run_unpool", "dnn_pooling", describe_pooling},
    {&dnn_recurrent_family, "ops/recurrent.c", "run", "dnn_recurrent", describe_recurrent},
    {&dnn_suppress_family, "ops/suppress.c", "run", "dnn_suppression", describe_suppression},
    {&dnn_top_k_family, "ops/top_k.c", "run", "dnn_top_k", describe_top_k},
    {&dnn_function_family, "ops/typed.c", "run_function", "dnn_function", describe_function},
    {&dnn_reduce_family, "ops/typed.c", "run_reduce", "dnn_reducing", describe_reducing},
    {&dnn_running_sum_family, "ops/typed.c", "run_running_sum", "dnn_running_sum",
     describe_running_sum},
    {&dnn_where_family, "ops/where.c", "run"},
};

const dnn_shared_kernel *dnn_shared_kernel_of(const dnn_op *op)
{
    for (int i = 0; i < DNN_COUNT(KERNELS); i++) {
        if (KERNELS[i].family == op->family)
            return &KERNELS[i];
    }
    return NULL;
}
