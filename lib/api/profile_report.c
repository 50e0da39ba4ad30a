/* dnn-profile's table. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "api/model.h"
#include "base/numbers.h"
#include "base/text.h"
#include "quant/quantize.h"
#include "report/table.h"

typedef struct reporter {
    const dnn_profile *profile;
    dnn_quantize_options options;
    dnn_design design;
    dnn_table table;
    dnn_error *error;
} reporter;

typedef struct row {
    const dnn_value *value;
    const char *layer, *kind;
    const dnn_histogram *histogram;
    dnn_qformat format; /* 0 bits without one */
    bool shows_clipping;
    int sum_bits; /* 0 without an accumulator */
} row;

static void add_row(reporter *self, row entry)
{
    const dnn_histogram *histogram = entry.histogram;
    bool has_format = entry.format.bits > 0;
    double clipped =
        has_format && entry.shows_clipping ? dnn_clipped_share(histogram, entry.format) : NAN;
    char type[16];
    snprintf(type, sizeof type, "%sint%d", entry.format.is_unsigned ? "u" : "", entry.format.bits);
    dnn_table_add(
        &self->table,
        json_pack(
            "{sisosssssfsfsfsfsfsIsssosososo}", "row", (int)json_array_size(self->table.rows) + 1,
            "tensor", dnn_json_text(entry.value->name), "kind", entry.kind, "shape",
            dnn_shape_format(&entry.value->shape).text, "min", histogram->min, "p0.1",
            dnn_histogram_quantile(histogram, 0.001), "median",
            dnn_histogram_quantile(histogram, 0.5), "p99.9",
            dnn_histogram_quantile(histogram, 0.999), "max", histogram->max, "not_finite",
            (json_int_t)histogram->not_finite, "type", has_format ? type : "float32", "frac_bits",
            has_format ? json_integer(dnn_fraction_bits(entry.format.step)) : json_null(),
            "clipped", dnn_json_number(clipped), "acc_bits",
            entry.sum_bits ? json_integer(entry.sum_bits) : json_null(), "layer",
            dnn_json_text(entry.layer)));
}

static void add_activation(reporter *self, const dnn_value *value, const dnn_node *layer,
                           int sum_bits)
{
    const dnn_histogram *histogram = dnn_profile_find(self->profile, value->name);
    if (histogram)
        add_row(self, (row){value, layer ? layer->name : value->name, layer ? layer->kind : "input",
                            histogram, self->design.formats[value->index], true, sum_bits});
}

/* Where channels have formats of their own, the rows give the coarsest. */
static bool add_parameters(reporter *self, const dnn_node *node, int *sum_bits)
{
    dnn_qformat input = self->design.formats[node->inputs[0]->index];
    dnn_pool work = {0};
    dnn_integer_layer layer = {0};
    dnn_layer_terms terms = dnn_terms_of(&self->design, node);
    bool ok = !input.bits || dnn_round_layer(node, &terms, &work, &layer, self->error);
    dnn_qformat format = {layer.bits};
    for (int i = 0; ok && i < layer.step_count; i++)
        format.step = fmaxf(format.step, layer.steps[i]);
    for (int i = 1; ok && i < node->input_count && node->inputs[i]; i++) {
        dnn_histogram histogram = {0};
        ok = dnn_histogram_add_data(&histogram, node->inputs[i]->constant, self->error);
        if (i == 2 && input.bits)
            format = (dnn_qformat){layer.sum_bits > 32 ? 64 : 32, false, format.step * input.step};
        add_row(self, (row){node->inputs[i], node->name, i == 1 ? "weights" : "bias", &histogram,
                            format, layer.step_count == 1, 0});
    }
    *sum_bits = layer.sum_bits;
    dnn_pool_release(&work);
    return ok || dnn_node_failed(node, self->error);
}

/* A layer's row is that of the first tensor after it that the profile has. */
static const dnn_value *visible_result(const reporter *self, const dnn_value *value)
{
    while (!dnn_profile_find(self->profile, value->name) && dnn_value_sole_reader(value))
        value = value->last_reader->outputs[0];
    return value;
}

static bool add_rows(reporter *self, const dnn_graph *graph)
{
    bool *is_listed = dnn_alloc(graph->value_count, sizeof *is_listed, self->error);
    bool ok = is_listed != NULL;
    for (int i = 0; ok && i < graph->input_count; i++) {
        const dnn_value *input = visible_result(self, graph->inputs[i]);
        add_activation(self, input, NULL, 0);
        is_listed[input->index] = true;
    }
    for (int i = 0; ok && i < graph->node_count; i++) {
        const dnn_node *node = graph->nodes[i];
        int sum_bits = 0;
        ok = !dnn_is_weighted(node) || add_parameters(self, node, &sum_bits);
        for (int j = 0; j < node->output_count && node->outputs[j]->type == DNN_FLOAT32 &&
                        !node->outputs[j]->constant;
             j++) {
            const dnn_value *result = visible_result(self, node->outputs[j]);
            if (!is_listed[result->index])
                add_activation(self, result, node, sum_bits);
            is_listed[result->index] = true;
        }
    }
    free(is_listed);
    return ok;
}

/* The first or last row with that number, tensor or layer; -1 if there is none. */
static int find_row(const json_t *rows, const char *name, bool wants_last)
{
    int count = (int)json_array_size(rows);
    if (!*name)
        return wants_last ? count - 1 : 0;
    int64_t number;
    if (dnn_text_to_integer(name, &number) && number >= 1 && number <= count)
        return (int)number - 1;
    for (int step = 0; step < count; step++) {
        int i = wants_last ? count - 1 - step : step;
        const json_t *entry = json_array_get(rows, i);
        if (strcmp(json_string_value(json_object_get(entry, "tensor")), name) == 0 ||
            strcmp(json_string_value(json_object_get(entry, "layer")), name) == 0)
            return i;
    }
    return -1;
}

/* Names may hold colons too, so each colon is tried as the separator. */
static bool keep_range(json_t *rows, const char *range, dnn_error *error)
{
    int first = find_row(rows, range, false);
    int last = find_row(rows, range, true);
    for (const char *colon = strchr(range, ':'); colon && (first < 0 || last < 0);
         colon = strchr(colon + 1, ':')) {
        char start[1024];
        snprintf(start, sizeof start, "%.*s", (int)(colon - range), range);
        first = find_row(rows, start, false);
        last = find_row(rows, colon + 1, true);
    }
    if (first < 0 || last < first)
        return dnn_fail(
            error,
            "--layers %s: give FIRST:LAST in the model's order, by tensor, layer or row number",
            range);
    while ((int)json_array_size(rows) > last + 1)
        json_array_remove(rows, json_array_size(rows) - 1);
    for (; first > 0; first--)
        json_array_remove(rows, 0);
    return true;
}

static bool can_suggest_formats(const dnn_graph *graph, const dnn_profile *profile)
{
    for (int i = 0; i < profile->entry_count; i++) {
        if (profile->entries[i]->histogram.not_finite > 0)
            return false;
    }
    return !dnn_graph_is_quantized(graph);
}

bool dnn_profile_report(const dnn_profile *profile, const dnn_model *model,
                        const dnn_profile_report_options *options, dnn_output *output,
                        dnn_error *error)
{
    const dnn_graph *graph = &model->graph;
    dnn_profile_report_options settings = options ? *options : (dnn_profile_report_options){0};
    reporter self = {.profile = profile, .error = error};
    if (!dnn_quantize_settings(&settings.formats, &self.options, error))
        return false;
    bool ok = dnn_design_start(&self.design, graph, &self.options, error) &&
              (!can_suggest_formats(graph, profile) ||
               dnn_choose_formats(graph, profile, &self.design, error));
    ok = dnn_model_locate(model, ok && add_rows(&self, graph), error) &&
         (!settings.layers || keep_range(self.table.rows, settings.layers, error)) &&
         dnn_table_write(&self.table, settings.as_json, output, error);
    dnn_design_release(&self.design);
    dnn_table_release(&self.table);
    return ok;
}
