/* Which columns each operation and tensor has in a strip. The planner weighs strips by this, and
 * lower/passes/cut.c makes them. */
#ifndef DNN_PROGRAM_STRIPS_H
#define DNN_PROGRAM_STRIPS_H

#include "program/program.h"

/* The part of a root that a strip makes, and holds in a tensor of its own. */
typedef struct dnn_piece {
    dnn_columns columns;
    int first_channel, channels;
    bool is_kept; /* for an operation after the strips */
} dnn_piece;

typedef struct dnn_strip_map {
    const dnn_program *program;
    const struct dnn_reading **readings; /* by root */
    int *first_writers;                  /* by root; the count of operations for a constant */
    bool *may_be_cut;                    /* by operation: whether it can be in any strips at all */

    /* Of the strip that was mapped last. */
    dnn_columns *columns; /* by operation: those that it computes, with the halo */
    dnn_piece *pieces;    /* by root, for those that the strip writes */
} dnn_strip_map;

/* For a finished program. Allocates in `heap`. */
bool dnn_strip_map_start(dnn_strip_map *map, const dnn_program *program, dnn_heap *heap,
                         dnn_error *error);

/* The width of the narrowest of the operations from `begin` to `end` - 1, in whose columns their
 * strips are measured; 0 if they cannot be cut. */
int dnn_strips_span(const dnn_strip_map *map, int begin, int end);

/* The columns of an operation that are one strip's share, without a halo. */
dnn_columns dnn_strip_share(const dnn_strips *strips, int span, int strip, const dnn_op *op);

/* False if there is no such strip, as where a window would lie wholly in the padding. */
bool dnn_map_strip(dnn_strip_map *map, const dnn_strips *strips, int span, int strip);

/* Whether an operation from `end` on reads what operation `index` writes. */
bool dnn_is_read_from(const dnn_strip_map *map, int index, int end);

/* Of one operation in the strip that was mapped last. */
uint64_t dnn_strip_macs(const dnn_strip_map *map, int index);

#endif
