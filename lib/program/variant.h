/* The ways of lowering a graph that save memory and cost time. All give the same bits. */
#ifndef DNN_PROGRAM_VARIANT_H
#define DNN_PROGRAM_VARIANT_H

#include <stdbool.h>
#include <string.h>

enum { DNN_MOST_RELIEVED = 64, DNN_MOST_CUTS = 32, DNN_MOST_STRIPS = 32 };

/* The operations from `begin` to `end` - 1, in the planner's order, run once for each of `count`
 * strips of columns. The inner strips are `width` columns of the narrowest of those operations, and
 * the two outer ones share the rest. */
typedef struct dnn_strips {
    int begin, end;
    int count, width;
} dnn_strips;

/* A zeroed variant is the plain one. */
typedef struct dnn_variant {
    /* Values keep their rows through reshapes and transposes; see lower/keep.c. */
    bool keeps_rows;
    /* Where a tensor would be one row, each pixel becomes a row: a time step, a token or a column.
     * Such layers can then go by bands. */
    bool turns_rows;
    /* Functions such as Swish stay operations of their own, as in the plans of release 0.1.0. */
    bool is_unfused;
    /* The serials of tensors that are not to be held whole; see lower/passes/relieve.c. */
    int relieved[DNN_MOST_RELIEVED];
    int relieved_count;
    dnn_strips cuts[DNN_MOST_CUTS]; /* in order; see lower/passes/cut.c */
    int cut_count;
} dnn_variant;

static inline bool dnn_have_same_cuts(const dnn_variant *a, const dnn_variant *b)
{
    return a->cut_count == b->cut_count &&
           memcmp(a->cuts, b->cuts, (size_t)a->cut_count * sizeof *a->cuts) == 0;
}

#endif
