/* Checks calibration samples for what would silently spoil the ranges. */
#ifndef DNN_QUANT_SCREEN_H
#define DNN_QUANT_SCREEN_H

#include "quant/profile.h"
#include "run/feed.h"

/* A zeroed screen is empty. */
typedef struct dnn_screen {
    dnn_heap heap;
    const dnn_graph *graph;
    struct dnn_screened_input *inputs;
    int64_t next_in_file;
} dnn_screen;

bool dnn_screen_start(dnn_screen *screen, const dnn_graph *graph, dnn_error *error);

void dnn_screen_release(dnn_screen *screen);

/* Looks at the sample that the feed has just bound, and binds a copy in its place. Fails on NaN and
 * infinities. */
bool dnn_screen_sample(dnn_screen *screen, const dnn_feed *feed, int64_t sample,
                       dnn_input_binding *bindings, dnn_error *error);

/* Notes constant samples, outliers, and samples far from the range that the model expects. */
bool dnn_screen_report(const dnn_screen *screen, dnn_error *error);

/* Notes a saved profile whose inputs are far from that range. */
bool dnn_screen_profile(const dnn_graph *graph, const dnn_profile *profile, dnn_error *error);

#endif
