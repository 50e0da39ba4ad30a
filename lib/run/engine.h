/* A graph that is lowered, planned and ready to run. */
#ifndef DNN_RUN_ENGINE_H
#define DNN_RUN_ENGINE_H

#include "lower/lower.h"
#include "run/relay.h"

enum { DNN_KEPT_LATENCIES = 1024 };

/* What a backend may allocate, or DNN_NO_LIMIT. */
typedef struct dnn_room {
    uint64_t at_most;      /* by an estimate that errs on the low side */
    uint64_t doubt_bytes;  /* by up to this much */
    uint64_t for_all;      /* with a margin: for holding all the weights */
    uint64_t for_some;     /* for holding as many as fit, which leaves no more than the margin */
    bool is_set_by_system; /* and not by the options */
} dnn_room;

/* A zeroed engine is empty. It borrows its graph. */
typedef struct dnn_engine {
    const dnn_graph *graph;
    dnn_program program;
    dnn_plan plan;
    dnn_run_options options; /* without the plan's */
    dnn_backend *backend;
    dnn_relay *relays;
    uint64_t resident_limit; /* of the weights: see dnn_cpu_create */
    dnn_room room;           /* as it was when the plan had been made */
    uint64_t reserved_bytes; /* of that room, for something else */
    bool may_stream_later;   /* the options do not ask for resident weights */
    bool may_hold_later;     /* they are streamed only because one sample is expected */
    /* One per port, for the caller to fill before each pass. */
    dnn_input_binding *inputs;
    dnn_output_binding *outputs;

    uint64_t passes, expected_passes;
    double min_ms, max_ms;
    float latencies[DNN_KEPT_LATENCIES]; /* a fair sample, so that memory does not grow */
} dnn_engine;

/* Release the engine also after a failure. */
bool dnn_engine_start(dnn_engine *engine, const dnn_graph *graph, dnn_lower_options lowering,
                      const dnn_run_options *options, dnn_error *error);

void dnn_engine_release(dnn_engine *engine);

/* For when a pipe brings more than the one sample that was expected: holds the weights from now on,
 * as far as they fit. The program stays, and so do the results. */
bool dnn_engine_expect_more(dnn_engine *engine, dnn_error *error);

/* For before a sample whose decoding takes that much memory: streams more of the weights from now
 * on, if it would not fit beside them. The results stay the same here too. */
bool dnn_engine_reserve(dnn_engine *engine, uint64_t bytes, dnn_error *error);

/* For the options' `on_progress`: a batch of that many samples begins. What is left of the inputs
 * is taken to hold batches of the same size. */
void dnn_engine_expect_samples(dnn_engine *engine, int64_t count, const dnn_inputs *inputs);

bool dnn_engine_pass(dnn_engine *engine, dnn_error *error);

/* All but the load time. */
dnn_run_stats dnn_engine_stats(const dnn_engine *engine);

#endif
