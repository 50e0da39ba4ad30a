/* The table of formats that people edit. dnn-quantize(1) describes it. */
#ifndef DNN_QUANT_TABLE_H
#define DNN_QUANT_TABLE_H

#include "graph/gains.h"
#include "quant/plan.h"

#define DNN_FORMATS_TITLE "# dnn-quantize formats "
enum { DNN_FORMATS_VERSION = 1 };

typedef enum dnn_column {
    DNN_COLUMN_LAYER,
    DNN_COLUMN_FRAC_W,
    DNN_COLUMN_FRAC_DIN,
    DNN_COLUMN_FRAC_DOUT,
    DNN_COLUMN_BITS_W, /* this and the rest are written only where they say something */
    DNN_COLUMN_BITS_DIN,
    DNN_COLUMN_BITS_DOUT,
    DNN_COLUMN_BIAS,
    DNN_COLUMN_EQUALISED,
    DNN_COLUMN_COUNT,
} dnn_column;

extern const char *const dnn_column_names[DNN_COLUMN_COUNT];

/* NULL where a cell is absent, or leaves the choice open. */
typedef struct dnn_table_row {
    int line;
    const char *cells[DNN_COLUMN_COUNT];
} dnn_table_row;

/* Cuts up the text. NULL after a failure. */
dnn_table_row *dnn_parse_formats(char *text, dnn_heap *heap, int *count, dnn_error *error);

/* Sets the pins of a plan that has its formats and their leaders. */
bool dnn_read_formats(const char *path, const dnn_graph *graph, dnn_quant_plan *plan,
                      bool *must_equalise, dnn_error *error);

/* `gains` is NULL unless the model is equalised. */
bool dnn_write_formats(const dnn_graph *graph, const dnn_quant_plan *plan, bool could_equalise,
                       double *const *gains, dnn_output *output, dnn_error *error);

#endif
