/* The trade of memory against time: the plans from the fastest to the smallest. */
#ifndef DNN_TRADE_H
#define DNN_TRADE_H

#include "dnn/plan.h"

enum { DNN_MAX_TRADE_POINTS = 24 };

typedef struct dnn_trade_point {
    dnn_plan_options options; /* with which dnn_model_plan makes this plan */
    uint64_t bytes;           /* what a budget covers: arena, scratch and emitted state */
    uint64_t arena_bytes, scratch_bytes, macs, steps;
    uint64_t estimated_cycles; /* as dnn_model_emit gives them; 0 unless all points have them */
    double relative_time;      /* an estimate; the first point has 1 */
    char label[160];           /* empty; the caller may spell the options here, for the reports */
} dnn_trade_point;

/* Each point is smaller and slower than the one before it. */
typedef struct dnn_trade {
    dnn_trade_point points[DNN_MAX_TRADE_POINTS];
    int point_count;
} dnn_trade;

/* Makes many plans, and keeps those that no other beats in both memory and time. Fold the model
 * first. In `options`, which may be NULL, `stream_rows` and `recompute` are what a plan may use; a
 * schedule, a budget, memories and separate buffers are refused. */
bool dnn_model_trade(const dnn_model *model, const dnn_plan_options *options, dnn_trade *trade,
                     dnn_error *error);

/* Writes the points as columns under a header, or as JSON. The plot is SVG. */
bool dnn_trade_report(const dnn_trade *trade, bool as_json, dnn_output *output, dnn_error *error);
bool dnn_trade_plot(const dnn_trade *trade, dnn_output *output, dnn_error *error);

#endif
