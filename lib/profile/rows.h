/* The rows of a profile's report, as a table and as a plot. */
#ifndef DNN_PROFILE_ROWS_H
#define DNN_PROFILE_ROWS_H

#include "base/output.h"
#include "dnn/profile.h"
#include "quant/format.h"
#include "quant/profile.h"

typedef struct dnn_profile_row {
    int number;       /* from 1; it stays when other rows are left out */
    const char *name; /* the value's; but an input keeps its own when it is rounded */
    const dnn_value *value;
    const dnn_node *layer; /* NULL for an input */
    const char *kind;
    const dnn_profile_entry *entry; /* NULL for weights and biases */
    bool is_worst;

    /* Set by dnn_rows_complete. */
    const dnn_histogram *histogram;
    dnn_quant_format format; /* 0 bits without one */
    double clipped;          /* a share; NaN if unknown */
    int sum_bits;            /* 0 without an accumulator */

    double rank; /* for dnn_rows_sort: the greatest comes first */
} dnn_profile_row;

/* A zeroed list is empty. */
typedef struct dnn_profile_rows {
    dnn_heap heap;
    const dnn_profile *profile;
    dnn_profile_row *items;
    int count;
} dnn_profile_rows;

/* Needs the profile's entries, but no samples yet. Release the heap also after a failure. */
bool dnn_rows_list(dnn_profile_rows *rows, const dnn_profile *profile, const dnn_graph *graph,
                   dnn_error *error);

/* Keeps "FIRST:LAST", each a row's number, tensor or layer. NULL keeps all. */
bool dnn_rows_keep(dnn_profile_rows *rows, const char *range, dnn_error *error);

/* With a quantized graph's own formats, or else those that the options would lead to. */
bool dnn_rows_complete(dnn_profile_rows *rows, const dnn_graph *graph,
                       const dnn_quantize_options *options, dnn_error *error);

void dnn_rows_sort(dnn_profile_rows *rows, dnn_layer_order order);

/* The costs of the rows together, and the kinds of layer that take the most time. */
bool dnn_rows_note_totals(const dnn_profile_rows *rows, dnn_error *error);

/* NaN if nothing was compared. */
static inline double dnn_decibels(dnn_energies energies)
{
    return 10 * log10(energies.signal / energies.noise);
}

/* "uint8", "int12", "float32". Returned by value, for use within one expression. */
typedef struct dnn_format_name {
    char text[16];
} dnn_format_name;

dnn_format_name dnn_name_format(dnn_quant_format format);

bool dnn_rows_write(const dnn_profile_rows *rows, bool as_json, dnn_output *output,
                    dnn_error *error);

/* As SVG. */
bool dnn_rows_plot(const dnn_profile_rows *rows, dnn_output *output, dnn_error *error);

#endif
