#include "report/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "profile/rows.h"
#include "report/terminal.h"

enum { BAR_COUNT = 12, BAR_HEIGHTS = 9 };

/* A row that clips more than this share stands out on a terminal. */
static const double NOTABLE_CLIPPING = 0.01;

/* What a narrow terminal does without, in this order. */
static const char *const SPARE_COLUMNS[] = {"layer",    "median",   "shape",      "p0.1",
                                            "p99.9",    "kind",     "zero_point", "scale",
                                            "acc_bits", "acc_seen", "clipped",    NULL};
static const char *const SPARE_FOR_LAYERS[] = {
    "layer",     "median",     "p0.1", "p99.9",     "shape",   "acc_bits",
    "acc_seen",  "zero_point", "min",  "max",       "scale",   "kind",
    "saturated", "histogram",  "type", "frac_bits", "clipped", NULL};

/* The columns that only some reports have. */
typedef struct layout {
    bool has_scales, has_tallies;
    double total_ms;
    dnn_terminal terminal;
} layout;

/* From the least value to the greatest. Heights are logarithmic, so that outliers show. */
static json_t *bars_of(const dnn_histogram *histogram, bool has_unicode)
{
    static const char *const BLOCKS[BAR_HEIGHTS] = {"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const LETTERS[BAR_HEIGHTS] = {"_", ".", ":", "-", "=", "+", "*", "%", "#"};
    double width = ((double)histogram->max - histogram->min) / BAR_COUNT;
    if (!(width > 0))
        return json_null();
    double counts[BAR_COUNT] = {0};
    counts[dnn_clamp((int64_t)fmin(fmax(-histogram->min / width, 0), BAR_COUNT), 0,
                     BAR_COUNT - 1)] = (double)histogram->zeros;
    for (int i = 0; i < 2 * DNN_BIN_COUNT; i++) {
        int sign = i / DNN_BIN_COUNT;
        double count = (double)histogram->bins[sign][i % DNN_BIN_COUNT];
        double low, high;
        dnn_bin_span(histogram, sign, i % DNN_BIN_COUNT, &low, &high);
        double place = ((sign ? -0.5 : 0.5) * (low + high) - histogram->min) / width;
        counts[(int)fmin(fmax(place, 0), BAR_COUNT - 1)] += count;
    }
    double tallest = 2;
    for (int i = 0; i < BAR_COUNT; i++)
        tallest = fmax(tallest, counts[i]);
    char text[BAR_COUNT * sizeof "█"] = "";
    char *end = text;
    for (int i = 0; i < BAR_COUNT; i++) {
        int height =
            counts[i] > 0 ? 1 + (int)lround(log(counts[i]) / log(tallest) * (BAR_HEIGHTS - 2)) : 0;
        end = stpcpy(end, (has_unicode ? BLOCKS : LETTERS)[height]);
    }
    return json_string(text);
}

static json_t *count_if(bool is_known, int64_t count)
{
    return is_known ? json_integer(count) : json_null();
}

static json_t *rounded(double number, double parts)
{
    return dnn_json_number(round(number * parts) / parts);
}

/* On a terminal, a long name keeps only its two ends. */
static json_t *name_of(const char *name, const dnn_terminal *terminal)
{
    enum { END_BYTES = 16 };
    size_t length = strlen(name);
    char text[2 * END_BYTES + sizeof "..."];
    if (terminal->columns == 0 || length < sizeof text)
        return dnn_json_text(name);
    snprintf(text, sizeof text, "%.*s...%s", END_BYTES, name, name + length - END_BYTES);
    return dnn_json_text(text);
}

static void put_range(dnn_report_row *line, const dnn_profile_row *row)
{
    const dnn_histogram *histogram = row->histogram;
    dnn_row_number(line, "min", histogram->min + 0.0);
    dnn_row_number(line, "p0.1", dnn_histogram_quantile(histogram, 0.001));
    dnn_row_number(line, "median", dnn_histogram_quantile(histogram, 0.5));
    dnn_row_number(line, "p99.9", dnn_histogram_quantile(histogram, 0.999));
    dnn_row_number(line, "max", histogram->max + 0.0);
}

static void put_format(dnn_report_row *line, const dnn_profile_row *row, const layout *columns)
{
    dnn_quant_format format = row->format;
    dnn_integer_tally tally = row->entry ? row->entry->tally : (dnn_integer_tally){0};
    bool has_format = format.bits > 0;
    dnn_row_text(line, "type", dnn_name_format(format).text);
    dnn_row_put(line, "frac_bits",
                count_if(has_format, has_format ? dnn_fraction_bits(format.step) : 0));
    if (columns->has_scales) {
        dnn_row_number(line, "scale", has_format ? format.step : NAN);
        dnn_row_put(line, "zero_point", count_if(has_format, format.zero_point));
    }
    dnn_row_number(line, "clipped", row->clipped);
    if (columns->has_tallies)
        dnn_row_put(line, "saturated", count_if(tally.is_counted, (int64_t)tally.saturated));
    dnn_row_put(line, "acc_bits", count_if(row->sum_bits > 0, row->sum_bits));
    if (columns->has_tallies)
        dnn_row_put(line, "acc_seen", count_if(tally.seen_bits > 0, tally.seen_bits));
}

static void put_studies(dnn_report_row *line, const dnn_profile_row *row,
                        const dnn_profile *profile, const layout *columns)
{
    if (profile->has_costs) {
        const dnn_layer_cost *cost = &row->entry->cost;
        dnn_row_number(line, "ms", cost->ms);
        dnn_row_put(line, "time_share", rounded(cost->ms / columns->total_ms, 1000));
        dnn_row_count(line, "macs", (int64_t)cost->macs);
        dnn_row_count(line, "weight_bytes", (int64_t)cost->weight_bytes);
        dnn_row_put(line, "live_bytes", count_if(cost->live_bytes > 0, (int64_t)cost->live_bytes));
    }
    if (profile->has_errors) {
        dnn_row_put(line, "own_sqnr", rounded(dnn_decibels(row->entry->own_error), 100));
        dnn_row_put(line, "cumulative_sqnr", rounded(dnn_decibels(row->entry->total_error), 100));
        dnn_row_text(line, "mark", row->is_worst ? "worst" : NULL);
    }
}

static json_t *describe(const dnn_profile_row *row, const dnn_profile *profile,
                        const layout *columns)
{
    const dnn_histogram *histogram = row->histogram;
    dnn_report_row line = {0};
    dnn_row_count(&line, "row", row->number);
    dnn_row_put(&line, "tensor", name_of(row->name, &columns->terminal));
    dnn_row_text(&line, "kind", row->kind);
    dnn_row_text(&line, "shape", dnn_shape_format(&row->value->shape).text);
    put_range(&line, row);
    if (columns->terminal.is_present)
        dnn_row_put(&line, "histogram", bars_of(histogram, columns->terminal.has_unicode));
    dnn_row_put(&line, "not_finite",
                count_if(!columns->terminal.is_present || histogram->not_finite > 0,
                         (int64_t)histogram->not_finite));
    put_format(&line, row, columns);
    if (row->entry)
        put_studies(&line, row, profile, columns);
    dnn_row_put(&line, "layer",
                name_of(row->layer ? row->layer->name : row->name, &columns->terminal));
    return dnn_row_finish(&line);
}

static layout layout_for(const dnn_profile_rows *rows)
{
    layout columns = {0};
    for (int i = 0; i < rows->count; i++) {
        dnn_quant_format format = rows->items[i].format;
        columns.has_scales |=
            format.bits > 0 &&
            (format.zero_point != 0 || format.step != dnn_step_of(dnn_fraction_bits(format.step)));
    }
    for (int i = 0; i < rows->profile->entry_count; i++) {
        columns.has_tallies |= rows->profile->entries[i]->tally.is_counted;
        columns.total_ms += rows->profile->entries[i]->cost.ms;
    }
    return columns;
}

bool dnn_rows_write(const dnn_profile_rows *rows, bool as_json, dnn_output *output,
                    dnn_error *error)
{
    const dnn_profile *profile = rows->profile;
    bool is_by_layer = profile->has_costs || profile->has_errors;
    layout columns = layout_for(rows);
    if (!as_json)
        columns.terminal = dnn_terminal_of(output);
    bool *stands_out = dnn_alloc(rows->count, sizeof *stands_out, error);
    if (!stands_out)
        return false;
    dnn_table table = {.highlights = columns.terminal.has_colour ? stands_out : NULL};
    for (const dnn_profile_row *row = rows->items; row < rows->items + rows->count; row++) {
        if (is_by_layer && !row->entry)
            continue;
        stands_out[json_array_size(table.rows)] =
            row->histogram->not_finite > 0 ||
            (profile->has_errors ? row->is_worst : row->clipped > NOTABLE_CLIPPING);
        dnn_table_add(&table, describe(row, profile, &columns));
    }
    if (columns.terminal.is_present)
        dnn_table_fit(&table, columns.terminal.columns,
                      is_by_layer ? SPARE_FOR_LAYERS : SPARE_COLUMNS, error);
    bool ok = dnn_table_write(&table, as_json, output, error);
    dnn_table_release(&table);
    free(stands_out);
    return ok;
}
