/* Answers as rows of a table, or as lines of JSON. */
#ifndef DNN_DECODE_REPORT_H
#define DNN_DECODE_REPORT_H

#include "decode/answer.h"
#include "report/table.h"

/* Zeroed but for its output and `as_json`, it is empty. */
typedef struct dnn_answer_report {
    dnn_output *output;
    bool as_json;
    dnn_table table; /* the rows that wait to be written */
    int widths[DNN_MAX_COLUMNS];
} dnn_answer_report;

/* The sample goes by its number unless it has a name. */
void dnn_report_answer(dnn_answer_report *self, const dnn_answer *answer, size_t number,
                       const char *name);

/* Replaces the numbers of the samples that wait. */
void dnn_report_name_samples(dnn_answer_report *self, const dnn_lines *names);

/* Writes the rows that wait, and flushes them. */
bool dnn_report_flush(dnn_answer_report *self, dnn_error *error);

/* Scripts skip the first line, so this writes it if no answer like this one had a row. */
bool dnn_report_finish(dnn_answer_report *self, const dnn_answer *answer, dnn_error *error);

#endif
