/* The steps that the endings of single-shot detectors share, as finished nodes. These follow the
 * builder's rule: after a failure they do nothing and return NULL. */
#ifndef DNN_IMPORT_DETECTION_H
#define DNN_IMPORT_DETECTION_H

#include "import/compose.h"

enum { DNN_MAX_PICKS = 1 << 20 };

/* Boxes along the last axis. Offsets hold a shift in units of the anchor's size, and then the
 * logarithm of a growth. Centres and sizes have two numbers a box; the result has two corners. */
dnn_value *dnn_decode_boxes(dnn_builder *builder, const char *name, dnn_value *offsets,
                            dnn_value *centres, dnn_value *sizes);

typedef struct dnn_suppression_rule {
    int64_t per_class;
    float overlap;
    float threshold; /* a score must be above it */
    int64_t total;   /* the best of all classes */
} dnn_suppression_rule;

/* `rule.total` rows of the indices of a score, filled up with rows of -1. If there are more picks
 * than that, the best are kept. They come by falling score if `by_score`, and otherwise by class.
 */
dnn_value *dnn_suppress(dnn_builder *builder, const char *name, dnn_value *boxes, dnn_value *scores,
                        dnn_suppression_rule rule, bool by_score);

/* That filling: a constant of `count` rows. */
dnn_value *dnn_no_picks(dnn_builder *builder, const char *name, int64_t count);

/* One field of the picks, as a list. */
dnn_value *dnn_pick_field(dnn_builder *builder, const char *name, dnn_value *picks, int field);

/* A float for each pick: 1, or 0 for the filling. */
dnn_value *dnn_mark_picks(dnn_builder *builder, const char *name, dnn_value *picks);

/* `table` with one more entry along that axis, which the index -1 then finds. */
dnn_value *dnn_append_filling(dnn_builder *builder, const char *name, dnn_value *table, int axis,
                              float filling);

dnn_value *dnn_compose_gather(dnn_builder *builder, const char *name, dnn_value *table,
                              dnn_value *indices, int axis);

dnn_value *dnn_compose_cast(dnn_builder *builder, const char *name, dnn_value *input,
                            dnn_type type);

typedef struct dnn_ranking {
    dnn_value *values, *indices;
} dnn_ranking;

/* The largest or smallest along the last axis. */
dnn_ranking dnn_compose_top(dnn_builder *builder, const char *name, dnn_value *input, int64_t count,
                            bool takes_largest);

#endif
