#include "report/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/numbers.h"
#include "base/text.h"

enum { MAX_CELL_BYTES = 1024 };

void dnn_row_put(dnn_report_row *row, const char *key, json_t *value)
{
    if (!row->json)
        row->json = json_object();
    row->failed = json_object_set_new(row->json, key, value) != 0 || row->failed;
}

void dnn_row_count(dnn_report_row *row, const char *key, int64_t count)
{
    dnn_row_put(row, key, json_integer(count));
}

void dnn_row_number(dnn_report_row *row, const char *key, double number)
{
    dnn_row_put(row, key, dnn_json_number(number));
}

void dnn_row_text(dnn_report_row *row, const char *key, const char *text)
{
    dnn_row_put(row, key, text ? dnn_json_text(text) : json_null());
}

json_t *dnn_row_finish(dnn_report_row *row)
{
    json_t *json = row->failed ? NULL : row->json;
    if (row->failed)
        json_decref(row->json);
    *row = (dnn_report_row){0};
    return json;
}

bool dnn_row_write(dnn_report_row *row, bool as_json, dnn_output *output, dnn_error *error)
{
    if (as_json)
        return dnn_json_write(dnn_row_finish(row), output, error);
    dnn_table table = {0};
    dnn_table_add(&table, dnn_row_finish(row));
    bool ok = dnn_table_write(&table, false, output, error);
    dnn_table_release(&table);
    return ok;
}

void dnn_table_add(dnn_table *table, json_t *row)
{
    if (!table->rows)
        table->rows = json_array();
    table->failed = json_array_append_new(table->rows, row) != 0 || table->failed;
}

void dnn_table_release(dnn_table *table)
{
    json_decref(table->rows);
    *table = (dnn_table){0};
}

/* Returns the cell's width in characters. */
static int format_cell(const json_t *value, bool keeps_spaces, char cell[MAX_CELL_BYTES])
{
    if (json_is_integer(value))
        snprintf(cell, MAX_CELL_BYTES, "%lld", json_integer_value(value));
    else if (json_is_real(value))
        snprintf(cell, MAX_CELL_BYTES, "%.5g", json_real_value(value));
    else
        snprintf(cell, MAX_CELL_BYTES, "%s",
                 json_string_length(value) ? json_string_value(value) : "-");
    dnn_make_printable(cell, '_');
    int width = 0;
    for (char *at = cell; *at; at++) {
        if (*at == ' ' && !keeps_spaces)
            *at = '_';
        width += (*at & 0xc0) != 0x80;
    }
    return width;
}

/* Measures a row into `widths`, or writes it if there is a stream. Text goes left, numbers right.
 */
static void put_row(json_t *row, bool as_header, int *widths, FILE *stream)
{
    int count = dnn_min((int)json_object_size(row), DNN_MAX_COLUMNS);
    void *field = json_object_iter(row);
    for (int column = 0; column < count; column++, field = json_object_iter_next(row, field)) {
        const json_t *value = json_object_iter_value(field);
        bool is_last = column + 1 == count;
        char cell[MAX_CELL_BYTES];
        int width = as_header ? snprintf(cell, sizeof cell, "%s", json_object_iter_key(field))
                              : format_cell(value, is_last, cell);
        widths[column] = dnn_max(widths[column], width);
        int gap = widths[column] - width;
        bool goes_left =
            json_is_string(value) && !dnn_text_lists("inf -inf", json_string_value(value));
        if (stream)
            fprintf(stream, "%*s%s%*s%s", goes_left ? 0 : gap, "", cell,
                    goes_left && !is_last ? gap : 0, "", is_last ? "" : "  ");
    }
}

static int line_width(const dnn_table *table)
{
    int widths[DNN_MAX_COLUMNS] = {0};
    put_row(json_array_get(table->rows, 0), true, widths, NULL);
    for (size_t i = 0; i < json_array_size(table->rows); i++)
        put_row(json_array_get(table->rows, i), false, widths, NULL);
    int total = -2;
    for (int column = 0; column < DNN_MAX_COLUMNS && widths[column] > 0; column++)
        total += widths[column] + 2;
    return total;
}

/* From the last row on, since `key` may belong to the first. */
static void drop_column(dnn_table *table, const char *key)
{
    for (size_t i = json_array_size(table->rows); i > 0; i--)
        json_object_del(json_array_get(table->rows, i - 1), key);
}

void dnn_table_fit(dnn_table *table, int width, const char *const *spare, const dnn_error *error)
{
    json_t *first = json_array_get(table->rows, 0);
    for (void *field = json_object_iter(first); field;) {
        const char *key = json_object_iter_key(field);
        field = json_object_iter_next(first, field);
        bool is_empty = true;
        for (size_t i = 0; is_empty && i < json_array_size(table->rows); i++)
            is_empty = json_is_null(json_object_get(json_array_get(table->rows, i), key));
        if (is_empty)
            drop_column(table, key);
    }
    char dropped[MAX_CELL_BYTES] = "";
    for (; *spare && width > 0 && line_width(table) > width; spare++) {
        size_t used = strlen(dropped);
        if (json_object_get(first, *spare))
            snprintf(dropped + used, sizeof dropped - used, " %s", *spare);
        drop_column(table, *spare);
    }
    if (dropped[0])
        dnn_note(error, "a wider terminal or a pipe also gets the columns:%s", dropped);
}

bool dnn_table_write_part(const dnn_table *table, int widths[DNN_MAX_COLUMNS], dnn_output *output,
                          dnn_error *error)
{
    if (table->failed)
        return dnn_fail_as(error, DNN_ERROR_OUT_OF_MEMORY, "out of memory");
    size_t count = json_array_size(table->rows);
    bool is_first_part = widths[0] == 0;
    for (size_t i = 0; i < count; i++)
        put_row(json_array_get(table->rows, i), false, widths, NULL);
    FILE *stream = dnn_output_stream(output);
    if (count > 0 && is_first_part) {
        put_row(json_array_get(table->rows, 0), true, widths, stream);
        fputc('\n', stream);
    }
    for (size_t i = 0; i < count; i++) {
        bool is_red = table->highlights && table->highlights[i];
        fputs(is_red ? "\033[31m" : "", stream);
        put_row(json_array_get(table->rows, i), false, widths, stream);
        fputs(is_red ? "\033[m\n" : "\n", stream);
    }
    return dnn_output_flush(output, error);
}

bool dnn_table_write(const dnn_table *table, bool as_json, dnn_output *output, dnn_error *error)
{
    if (as_json && !table->failed)
        return dnn_json_write(table->rows ? json_incref(table->rows) : json_array(), output, error);
    int widths[DNN_MAX_COLUMNS] = {0};
    return dnn_table_write_part(table, widths, output, error);
}

bool dnn_table_write_header(const dnn_table *table, dnn_output *output, dnn_error *error)
{
    if (table->failed)
        return dnn_fail_as(error, DNN_ERROR_OUT_OF_MEMORY, "out of memory");
    int widths[DNN_MAX_COLUMNS] = {0};
    FILE *stream = dnn_output_stream(output);
    put_row(json_array_get(table->rows, 0), true, widths, stream);
    fputc('\n', stream);
    return dnn_output_flush(output, error);
}

bool dnn_json_write(json_t *json, dnn_output *output, dnn_error *error)
{
    char *text = dnn_json_dump(json, JSON_REAL_PRECISION(9));
    if (text && !dnn_text_is_printable(text)) {
        free(text);
        text = dnn_json_dump(json, JSON_REAL_PRECISION(9) | JSON_ENSURE_ASCII);
    }
    json_decref(json);
    if (!text)
        return dnn_fail_as(error, DNN_ERROR_OUT_OF_MEMORY, "out of memory");
    fprintf(dnn_output_stream(output), "%s\n", text);
    free(text);
    return dnn_output_flush(output, error);
}

json_t *dnn_json_number(double number)
{
    if (isinf(number))
        return json_string(number > 0 ? "inf" : "-inf");
    return isnan(number) ? json_null() : json_real(number);
}

json_t *dnn_json_text(const char *text)
{
    if (dnn_text_is_utf8(text))
        return json_string(text);
    char plain[MAX_CELL_BYTES];
    snprintf(plain, sizeof plain, "%s", text);
    dnn_make_printable(plain, '?');
    return json_string(plain);
}
