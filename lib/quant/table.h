/* The table of formats that people edit. dnn-quantize(1) describes it. */
#ifndef DNN_QUANT_TABLE_H
#define DNN_QUANT_TABLE_H

#include "graph/gains.h"
#include "quant/plan.h"

#define DNN_FORMATS_TITLE "# dnn-quantize formats "

/* Version 2 has scales, the width 32, and rows for tensors. A table without those says 1. */
enum { DNN_FORMATS_VERSION = 2 };

typedef enum dnn_column {
    DNN_COLUMN_LAYER,
    DNN_COLUMN_FRAC_W,
    DNN_COLUMN_FRAC_DIN,
    DNN_COLUMN_FRAC_DOUT,
    DNN_COLUMN_SCALE_DIN, /* the affine scheme has these four in place of the fractions */
    DNN_COLUMN_ZERO_DIN,
    DNN_COLUMN_SCALE_DOUT,
    DNN_COLUMN_ZERO_DOUT,
    DNN_COLUMN_BITS_W, /* this and the rest are written only where they say something */
    DNN_COLUMN_BITS_DIN,
    DNN_COLUMN_BITS_DOUT,
    DNN_COLUMN_BIAS,
    DNN_COLUMN_EQUALISED,
    DNN_COLUMN_COUNT,
} dnn_column;

extern const char *const dnn_column_names[DNN_COLUMN_COUNT];

/* The columns of a row's input, or of its result. */
typedef struct dnn_table_side {
    dnn_column fraction, scale, zero_point, bits;
} dnn_table_side;

extern const dnn_table_side dnn_din_columns, dnn_dout_columns;

/* What a row is about. The tensors are NULL where there is none to round. */
typedef struct dnn_table_subject {
    const char *name;
    const dnn_node *layer; /* if it has weights */
    const dnn_value *input, *result;
    bool is_scaling; /* it only multiplies by constants, or adds them */
} dnn_table_subject;

/* The names that rows may have in one model. */
typedef struct dnn_table_names {
    const dnn_graph *graph;
    const dnn_quant_plan *plan;
    const dnn_node **layers;   /* those with weights */
    const dnn_node **numbered; /* those, and the scalings that could have been such layers */
    int layer_count, numbered_count;
} dnn_table_names;

bool dnn_table_names_start(dnn_table_names *names, const dnn_graph *graph,
                           const dnn_quant_plan *plan, dnn_heap *heap, dnn_error *error);

dnn_table_subject dnn_table_subject_of(const dnn_table_names *names, const dnn_value *value);

/* Layers with weights come first: by name, by their result's, then by number. Then any other tensor
 * or layer. The subject has no name if nothing is found. */
dnn_table_subject dnn_table_find(const dnn_table_names *names, const char *name);

/* NULL where a cell is absent, or leaves the choice open. */
typedef struct dnn_table_row {
    int line;
    const char *cells[DNN_COLUMN_COUNT];
} dnn_table_row;

/* Cuts up the text. NULL after a failure. */
dnn_table_row *dnn_parse_formats(char *text, dnn_heap *heap, int *count, dnn_error *error);

/* These read a row's cells into a zeroed pin, and check them against the scheme. */
bool dnn_read_weight_cells(const dnn_table_row *row, dnn_scheme scheme, dnn_pin *pin,
                           dnn_error *error);
bool dnn_read_tensor_cells(const dnn_table_row *row, const dnn_table_side *side, dnn_scheme scheme,
                           dnn_pin *pin, dnn_error *error);

/* Sets the pins of a plan that has its formats and their leaders. */
bool dnn_read_formats(const char *path, const dnn_graph *graph, dnn_quant_plan *plan,
                      bool *must_equalise, dnn_error *error);

/* `gains` is NULL unless the model is equalised. */
bool dnn_write_formats(const dnn_graph *graph, const dnn_quant_plan *plan, bool could_equalise,
                       const dnn_gains *gains, dnn_output *output, dnn_error *error);

#endif
