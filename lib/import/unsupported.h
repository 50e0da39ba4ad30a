/* Layers that cannot run. A reader notes them and goes on, so that a cut may still leave them out
 * and one message can name them all. */
#ifndef DNN_IMPORT_UNSUPPORTED_H
#define DNN_IMPORT_UNSUPPORTED_H

#include "graph/builder.h"

/* Stands in for a layer of a `kind`, in the format's own words, that is not supported; or, if
 * `kind` is NULL, for a supported layer that cannot be built since it reads an unknown value.
 * Add its inputs with dnn_build_input, and its results with dnn_build_unknown. */
dnn_node *dnn_build_stand_in(dnn_builder *builder, const char *kind, const char *name);

/* A new result of a stand-in. It has no type and no shape. */
dnn_value *dnn_build_unknown(dnn_builder *builder, dnn_node *stand_in, const char *name);

/* False for NULL. */
bool dnn_value_is_unknown(const dnn_value *value);

/* Whether an inferred graph of fixed shapes can run. It may change the graph. */
typedef bool dnn_run_test(dnn_graph *graph, dnn_error *error);

/* The kinds of the layers that cannot run, each once. */
typedef struct dnn_faults {
    dnn_heap *heap;
    const char **kinds;
    int count;
} dnn_faults;

typedef struct dnn_cut_trial {
    dnn_run_test *can_run;
    int named_values;   /* the options cannot name later ones, which come from unrolling */
    dnn_faults *faults; /* optional; gets even those that only a trial of the graph shows */
} dnn_cut_trial;

/* Fails if a tidy graph cannot run, and names every kind at fault and a cut that has been tried.
 * Otherwise it leaves the error as it is. */
bool dnn_check_support(const dnn_graph *graph, dnn_cut_trial trial, dnn_error *error);

#endif
