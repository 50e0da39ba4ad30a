/* Reports: aligned columns under one header line, or the same as JSON. */
#ifndef DNN_REPORT_TABLE_H
#define DNN_REPORT_TABLE_H

#include <jansson.h>
#include <stdint.h>

#include "base/output.h"

/* Each row is a JSON object of strings, numbers and nulls, with the same keys in the same order.
 * A zeroed table is empty. A failure to allocate is remembered and reported by the writers. */
typedef struct dnn_table {
    json_t *rows;
    bool failed;
    const bool *highlights; /* optional, for a terminal: the rows to write in red */
} dnn_table;

/* A row in the making, a column at a time. A zeroed one is empty. */
typedef struct dnn_report_row {
    json_t *json;
    bool failed;
} dnn_report_row;

void dnn_row_count(dnn_report_row *row, const char *key, int64_t count);
void dnn_row_number(dnn_report_row *row, const char *key, double number);  /* see dnn_json_number */
void dnn_row_text(dnn_report_row *row, const char *key, const char *text); /* NULL gives null */

/* Takes over `value`, which may be NULL after a failure. */
void dnn_row_put(dnn_report_row *row, const char *key, json_t *value);

/* Hands over the row's JSON object, or NULL after a failure, and leaves the row empty. */
json_t *dnn_row_finish(dnn_report_row *row);

/* A report of one row, which this finishes: columns under a header, or a JSON object. */
bool dnn_row_write(dnn_report_row *row, bool as_json, dnn_output *output, dnn_error *error);

/* Takes over `row`, which may be NULL after a failure. */
void dnn_table_add(dnn_table *table, json_t *row);

void dnn_table_release(dnn_table *table);

/* As columns, or as a JSON array. In columns, white space in a cell becomes "_" and null "-", so
 * that every line has as many fields; only the last column keeps its spaces. */
bool dnn_table_write(const dnn_table *table, bool as_json, dnn_output *output, dnn_error *error);

/* For a terminal: drops the columns that are empty, then the `spare` ones in order until a line
 * fits in `width`, which is 0 if unknown. A note names those. The list ends with NULL. */
void dnn_table_fit(dnn_table *table, int width, const char *const *spare, const dnn_error *error);

/* For long reports that come in parts: columns never get narrower than in `widths`, which starts
 * out as zeros, and the header is written once. */
enum { DNN_MAX_COLUMNS = 32 };
bool dnn_table_write_part(const dnn_table *table, int widths[DNN_MAX_COLUMNS], dnn_output *output,
                          dnn_error *error);

/* For a report without rows: the header that the table's first row would get. */
bool dnn_table_write_header(const dnn_table *table, dnn_output *output, dnn_error *error);

/* One line. Takes over `json`, which may be NULL after a failure. */
bool dnn_json_write(json_t *json, dnn_output *output, dnn_error *error);

/* JSON has no NaN or infinity: they become null, and the strings "inf" and "-inf". */
json_t *dnn_json_number(double number);

/* Bytes that are not UTF-8 become "?". */
json_t *dnn_json_text(const char *text);

#endif
