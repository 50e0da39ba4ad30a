/* A plan as tables, JSON and a picture. dnn-plan(1) describes them. */
#ifndef DNN_REPORT_PLAN_H
#define DNN_REPORT_PLAN_H

#include <jansson.h>

#include "dnn/baseline.h"
#include "graph/graph.h"
#include "plan/plan.h"
#include "report/table.h"

/* One operation, or the total. Bytes that change from step to step are the most. */
typedef struct dnn_layer_row {
    const dnn_op *op; /* NULL for the total */
    const char *name, *operation, *kernel;
    char shape[40];
    char memory[DNN_MAX_MEMORIES * (DNN_MAX_MEMORY_NAME + 1)]; /* of its result, joined by "+" */
    uint64_t macs, weight_bytes, steps, scratch_bytes, live_bytes, arena_bytes;
} dnn_layer_row;

/* A row for each operation, in the order in which they start, and room for one more. Release with
 * free(). */
dnn_layer_row *dnn_plan_layer_rows(const dnn_program *program, const dnn_plan *plan,
                                   dnn_error *error);

/* The model that a program was lowered from. */
typedef struct dnn_plan_origin {
    const dnn_graph *graph;
    bool is_channels_last; /* its file has images as NHWC */
} dnn_plan_origin;

/* Adds `memories`, if there are any: for JSON a list, and otherwise NAME=BYTES with commas. */
void dnn_row_memories(dnn_report_row *row, const dnn_plan_figures *figures, bool as_json);

bool dnn_write_plan_figures(const dnn_plan_figures *figures, bool as_json, dnn_output *output,
                            dnn_error *error);

/* A row for each operation, and the figures. */
bool dnn_write_plan_layers(const dnn_program *program, const dnn_plan *plan,
                           const dnn_plan_figures *figures, const dnn_plan_origin *origin,
                           bool as_json, dnn_output *output, dnn_error *error);

/* What those two write to a terminal. `row` has the figures by name. */
bool dnn_show_plan_figures(const dnn_plan_figures *figures, json_t *row, dnn_output *output,
                           dnn_error *error);
bool dnn_show_plan_layers(const dnn_layer_row *rows, int count, const dnn_plan_origin *origin,
                          dnn_output *output, dnn_error *error);

bool dnn_note_plan_growth(const dnn_baseline *baseline, const dnn_program *program,
                          const dnn_plan *plan, dnn_error *error);

bool dnn_plan_draw(const dnn_program *program, const dnn_plan *plan, dnn_output *output,
                   dnn_error *error);

#endif
