#include "profile/rows.h"

#include <string.h>

#include "base/guess.h"
#include "base/text.h"
#include "profile/study.h"
#include "quant/plan.h"
#include "quant/quantize.h"

enum { MOST_WORST = 3, ROWS_PER_WORST = 5 };

dnn_format_name dnn_name_format(dnn_quant_format format)
{
    dnn_format_name name = {"float32"};
    if (format.bits > 0)
        snprintf(name.text, sizeof name.text, "%sint%d", format.is_unsigned ? "u" : "",
                 format.bits);
    return name;
}

static bool add_row(dnn_profile_rows *rows, dnn_profile_row row, dnn_error *error)
{
    dnn_profile_row *items =
        dnn_heap_extend(&rows->heap, rows->items, rows->count, sizeof row, error);
    if (!items)
        return false;
    row.number = rows->count + 1;
    items[rows->count++] = row;
    rows->items = items;
    return true;
}

static bool add_result(dnn_profile_rows *rows, const dnn_value *value, const dnn_node *layer,
                       bool *is_listed, dnn_error *error)
{
    const char *input_name = layer ? NULL : value->name;
    value = dnn_visible_result(rows->profile, value);
    const dnn_profile_entry *entry = dnn_map_get(&rows->profile->by_name, value->name);
    if (!entry || is_listed[value->index])
        return true;
    is_listed[value->index] = true;
    return add_row(rows,
                   (dnn_profile_row){0, input_name ? input_name : value->name, value, layer,
                                     layer ? layer->kind : "input", entry},
                   error);
}

static void mark_worst(dnn_profile_rows *rows)
{
    int compared = 0;
    for (int i = 0; i < rows->count; i++)
        compared += rows->items[i].entry && rows->items[i].entry->own_error.noise > 0;
    for (int rank = 0; rank < MOST_WORST && rank * ROWS_PER_WORST < compared; rank++) {
        dnn_profile_row *worst = NULL;
        double lowest = INFINITY;
        for (dnn_profile_row *row = rows->items; row < rows->items + rows->count; row++) {
            if (row->entry && !row->is_worst && dnn_decibels(row->entry->own_error) < lowest) {
                worst = row;
                lowest = dnn_decibels(row->entry->own_error);
            }
        }
        if (worst)
            worst->is_worst = true;
    }
}

bool dnn_rows_list(dnn_profile_rows *rows, const dnn_profile *profile, const dnn_graph *graph,
                   dnn_error *error)
{
    rows->profile = profile;
    bool *is_listed = dnn_heap_alloc(&rows->heap, graph->value_count, sizeof *is_listed, error);
    bool ok = is_listed != NULL;
    for (int i = 0; ok && i < graph->input_count; i++)
        ok = add_result(rows, graph->inputs[i], NULL, is_listed, error);
    for (int i = 0; ok && i < graph->node_count; i++) {
        const dnn_node *node = graph->nodes[i];
        for (int j = 1; ok && dnn_is_weighted(node) && dnn_node_input(node, j); j++)
            ok = add_row(rows,
                         (dnn_profile_row){0, node->inputs[j]->name, node->inputs[j], node,
                                           j == 1 ? "weights" : "bias"},
                         error);
        for (int j = 0; ok && j < node->output_count; j++) {
            const dnn_value *result = node->outputs[j];
            ok = result->constant || result->type != DNN_FLOAT32 ||
                 add_result(rows, result, node, is_listed, error);
        }
    }
    for (int i = 0; ok && i < profile->entry_count; i++) {
        if (!dnn_map_get(&graph->values, profile->entries[i]->name))
            return dnn_fail(error, "the profile is of another model: this one has no tensor '%s'",
                            profile->entries[i]->name);
    }
    mark_worst(rows);
    return ok;
}

/* The first or last row with that number, tensor or layer; -1 if there is none. */
static int find_row(const dnn_profile_rows *rows, const char *name, bool wants_last)
{
    if (!*name)
        return wants_last ? rows->count - 1 : 0;
    int64_t number;
    if (dnn_text_to_integer(name, &number) && number >= 1 && number <= rows->count)
        return (int)number - 1;
    for (int step = 0; step < rows->count; step++) {
        int i = wants_last ? rows->count - 1 - step : step;
        const dnn_profile_row *row = &rows->items[i];
        if (strcmp(row->name, name) == 0 || (row->layer && strcmp(row->layer->name, name) == 0))
            return i;
    }
    return -1;
}

static bool refuse_row(const dnn_profile_rows *rows, const char *range, const char *name,
                       dnn_error *error)
{
    dnn_guess guess = {.typed = name};
    for (const dnn_profile_row *row = rows->items; row < rows->items + rows->count; row++) {
        dnn_guess_offer(&guess, row->name);
        if (row->layer)
            dnn_guess_offer(&guess, row->layer->name);
    }
    dnn_error_set_as(error, DNN_ERROR_OPTIONS,
                     "`layers` %s: '%s' is no tensor, layer or row number from 1 to %d", range,
                     name, rows->count);
    return dnn_fail_with_guess(error, &guess);
}

/* Names may hold colons too, so each colon is tried as the separator. */
bool dnn_rows_keep(dnn_profile_rows *rows, const char *range, dnn_error *error)
{
    if (!range)
        return true;
    int first = find_row(rows, range, false);
    int last = find_row(rows, range, true);
    char start[1024];
    const char *unknown = range;
    for (const char *colon = strchr(range, ':'); colon && (first < 0 || last < 0);
         colon = strchr(colon + 1, ':')) {
        snprintf(start, sizeof start, "%.*s", (int)(colon - range), range);
        first = find_row(rows, start, false);
        last = find_row(rows, colon + 1, true);
        unknown = first < 0 ? start : colon + 1;
    }
    if (first < 0 || last < 0)
        return refuse_row(rows, range, unknown, error);
    if (last < first)
        return dnn_fail_as(error, DNN_ERROR_OPTIONS, "`layers` %s: row %d comes after row %d",
                           range, first + 1, last + 1);
    rows->items += first;
    rows->count = last - first + 1;
    return true;
}

static bool can_suggest_formats(const dnn_profile *profile)
{
    for (int i = 0; i < profile->entry_count; i++) {
        if (profile->entries[i]->histogram.not_finite > 0)
            return false;
    }
    return true;
}

/* The formats of the last layer that was asked for, since its rows come one after another. */
typedef struct layer_formats {
    const dnn_node *node;
    dnn_quant_format weights, bias; /* the coarsest, where channels have their own */
    bool has_one_step;
    int sum_bits;
} layer_formats;

static bool suggest_for_layer(const dnn_quant_plan *plan, const dnn_node *node,
                              layer_formats *formats, dnn_error *error)
{
    if (node == formats->node)
        return true;
    *formats = (layer_formats){node};
    if (!node || !dnn_rounds_weights(plan, node))
        return true;
    dnn_heap work = {0};
    dnn_integer_layer layer = {0};
    dnn_layer_terms terms = dnn_terms_of(plan, node);
    bool ok = dnn_round_layer(node, &terms, &work, &layer, error);
    float step = 0;
    for (int i = 0; ok && i < layer.step_count; i++)
        step = fmaxf(step, layer.steps[i]);
    *formats = (layer_formats){node,
                               {layer.bits, false, step},
                               {layer.sum_bits > 32 ? 64 : 32, false, step * terms.input.step},
                               layer.step_count == 1,
                               layer.sum_bits};
    dnn_heap_release(&work);
    return ok || dnn_node_failed(node, error);
}

static bool suggest_formats(dnn_profile_rows *rows, const dnn_graph *graph,
                            const dnn_quantize_options *options, dnn_error *error)
{
    dnn_quant_plan plan = {0};
    layer_formats layer = {0};
    bool ok = dnn_quant_plan_start(&plan, graph, options, error) &&
              dnn_choose_formats(graph, rows->profile, &plan, error);
    for (dnn_profile_row *row = rows->items; ok && row < rows->items + rows->count; row++) {
        ok = suggest_for_layer(&plan, row->layer, &layer, error);
        row->format = strcmp(row->kind, "bias") == 0 ? layer.bias : layer.weights;
        if (row->entry) {
            row->format = plan.formats[row->value->index];
            row->sum_bits = layer.sum_bits;
        }
        if (row->format.bits > 0 && row->format.bits <= 16 && (row->entry || layer.has_one_step))
            row->clipped = dnn_clipped_share(row->histogram, row->format);
    }
    dnn_quant_plan_release(&plan);
    return ok;
}

static bool read_formats(dnn_profile_rows *rows, const dnn_graph *graph, dnn_error *error)
{
    const dnn_stored_format *formats = dnn_stored_formats(graph, &rows->heap, error);
    for (dnn_profile_row *row = rows->items; formats && row < rows->items + rows->count; row++) {
        const dnn_node *producer = row->value->producer;
        row->format = formats[row->value->index].format;
        /* A wide bias is the sum of two parts, the finer one last. */
        if (!row->entry && dnn_is_binary(producer, DNN_BINARY_ADD) &&
            formats[producer->inputs[1]->index].format.bits)
            row->format =
                (dnn_quant_format){64, false, formats[producer->inputs[1]->index].format.step};
        if (!row->entry)
            continue;
        row->sum_bits = row->entry->tally.sum_bits;
        if (row->entry->tally.is_counted)
            row->clipped = (double)row->entry->tally.saturated / (double)row->histogram->count;
    }
    return formats != NULL;
}

bool dnn_rows_complete(dnn_profile_rows *rows, const dnn_graph *graph,
                       const dnn_quantize_options *options, dnn_error *error)
{
    for (dnn_profile_row *row = rows->items; row < rows->items + rows->count; row++) {
        row->clipped = NAN;
        if (row->entry) {
            row->histogram = &row->entry->histogram;
            continue;
        }
        dnn_histogram *histogram = dnn_heap_alloc(&rows->heap, 1, sizeof *histogram, error);
        if (!histogram || !dnn_histogram_add_data(histogram, row->value->constant, error))
            return false;
        row->histogram = histogram;
    }
    if (dnn_graph_is_quantized(graph))
        return read_formats(rows, graph, error);
    return !can_suggest_formats(rows->profile) || suggest_formats(rows, graph, options, error);
}
