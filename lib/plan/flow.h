/* A program in a fixed order, with what the scheduler needs to know of each operation. */
#ifndef DNN_PLAN_FLOW_H
#define DNN_PLAN_FLOW_H

#include "plan/plan.h"

typedef struct dnn_stage dnn_stage;
typedef struct dnn_use dnn_use;

/* A root during a sweep. Its rows from `low` up to `high` count as alive. */
typedef struct dnn_flow_root {
    size_t row_bytes;
    int low, high;
    int kept_after;          /* the first row that is read after the group */
    dnn_use *reads, *writes; /* within the group */
    uint64_t sweep;          /* the last that set all this up */
} dnn_flow_root;

/* The band that ends at row `end` reads its input's root up to `read_end`. */
typedef struct dnn_band_reach {
    int end, read_end;
} dnn_band_reach;

/* An input or an output of an operation. Rows are those of the root. */
struct dnn_use {
    dnn_flow_root *root;
    int index; /* among the operation's inputs */
    const dnn_tensor *tensor;
    dnn_stage *stage;
    int written_before, kept_after;
    const int *oldest;       /* an input's first row still needed, by the number of rows done */
    dnn_band_reach *reaches; /* an input's latest band, by its first row: sweeps repeat bands */
    bool is_in_place;
    dnn_use *next;
};

struct dnn_stage {
    const dnn_op *op;
    int index; /* in the program */
    int rows, multiple;
    size_t row_load; /* the bytes that one more row in a band reads or writes, whichever is more */
    size_t weight_bytes;
    uint64_t step_cost;
    size_t output_bytes;
    /* Those of its tensors that are in the arena. */
    dnn_use *inputs, *outputs;
    int input_count, output_count;

    /* During a sweep. */
    int done, band;
    bool is_eager, is_waiting;
};

typedef struct dnn_flow {
    dnn_heap heap;
    dnn_stage *stages;
    int stage_count;
    int begin, end;    /* the stages that may be cut into bands; the others are ports */
    size_t *cut_bytes; /* by stage: what is alive when all before it have run */
    size_t whole_peak_bytes;
    uint64_t cost; /* of a pass by whole layers, in the units of a target's step_cost */
    uint64_t sweeps;
} dnn_flow;

/* Takes the order in which whole layers need least. Release the flow also after a failure. */
bool dnn_flow_make(const dnn_program *program, const dnn_plan_options *options, dnn_flow *flow,
                   dnn_error *error);
void dnn_flow_release(dnn_flow *flow);

/* Adjacent stages that run interleaved, no band moving more than `band_bytes` if it can help it. */
typedef struct dnn_group {
    int begin, end;
    size_t band_bytes;
} dnn_group;

enum { DNN_MAX_GROUP = 4096 }; /* a sweep recurses this deep */

/* What steps need, or may need at most. */
typedef struct dnn_demands {
    size_t peak_bytes;
    size_t held_bytes; /* the weights of the operations that take several steps */
    uint64_t overhead; /* the cost of the steps beyond each operation's first */
} dnn_demands;

#define DNN_NO_LIMITS ((dnn_demands){SIZE_MAX, SIZE_MAX, UINT64_MAX})

typedef struct dnn_sweep_result {
    dnn_demands demands;
    size_t final_bytes;
    int64_t step_count;
} dnn_sweep_result;

int dnn_band_rows(const dnn_stage *stage, size_t band_bytes);

/* Schedules a group, and lists its steps unless `steps` is NULL. Gives up, with false, once it
 * passes a limit. */
bool dnn_sweep(dnn_flow *flow, dnn_group group, dnn_demands limits, dnn_step *steps,
               dnn_sweep_result *result);

#endif
