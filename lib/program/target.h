/* What lowering and the planner must know about the machine that will run a program. */
#ifndef DNN_PROGRAM_TARGET_H
#define DNN_PROGRAM_TARGET_H

#include <stddef.h>

#include "base/error.h"
#include "dnn/plan.h"

typedef enum dnn_target_backend {
    DNN_RUNS_ON_CPU,
    DNN_RUNS_ON_OPENCL,
    DNN_RUNS_AS_C, /* that dnn-emit writes */
} dnn_target_backend;

enum {
    DNN_STREAMS_WEIGHTS = 1 << 0,
    /* Each input and output is one gapless NHWC block of the arena, which the caller fills or
     * reads: its load or store step only marks a time, and needs no scratch. If rows are streamed,
     * that holds for each row, and the step hands it to the caller. */
    DNN_CONTIGUOUS_PORTS = 1 << 1,
    /* Global pools become an accumulate and a mean operation, so that their input is never whole.
     */
    DNN_ACCUMULATES_POOLS = 1 << 2,
    DNN_CONSTANTS_IN_PLACE = 1 << 3, /* as in flash, where reading them takes no memory */
    DNN_HAS_SLOW_FLOATS = 1 << 4,    /* and slower doubles, so its products are summed in floats */
    DNN_FUSES_FUNCTIONS = 1 << 24,   /* its float convolutions apply their epilogue's function */

    /* Instructions. */
    DNN_HAS_THUMB1_ONLY = 1 << 5,
    DNN_HAS_THUMB2 = 1 << 6,
    DNN_HAS_PAIRED_MULTIPLY = 1 << 7, /* SMLAD and its kin */
    DNN_HAS_HELIUM = 1 << 8,
    DNN_HAS_RV32IM = 1 << 9,
    DNN_HAS_THUMB = DNN_HAS_THUMB1_ONLY | DNN_HAS_THUMB2,
    DNN_HAS_TIMING_TABLE = 1 << 16, /* the cycles that dnn-emit counts are this very core's */
};

typedef struct dnn_target {
    const char *name; /* as the tools and a stored plan spell it */
    dnn_target_backend backend;
    unsigned features;
    /* A row starts at a multiple of this power of two, or of the largest one that divides its
     * length if that is less. Nothing is padded. */
    size_t alignment;
    /* What one more step of an operation costs, in float multiply-adds: a fixed part, and as much
     * as computing this many pixels, for fetching the weights again. */
    uint64_t step_cost, step_pixels;
    int step_limit; /* if not 0, no plan has more steps, unless its layers alone come near that */
} dnn_target;

/* Whether it has any of the features. */
static inline bool dnn_target_has(const dnn_target *target, unsigned features)
{
    return (target->features & features) != 0;
}

/* By dnn_target_kind; NULL after the last. */
const dnn_target *dnn_target_at(int kind);

/* The options must have passed dnn_check_plan_options. */
const dnn_target *dnn_target_for(const dnn_plan_options *options);

/* Fails on values out of range and on options that exclude each other. */
bool dnn_check_plan_options(const dnn_plan_options *options, dnn_error *error);

/* What the options of one target lend to a plan for another: what they ask of its memory. */
dnn_plan_options dnn_portable_plan_options(const dnn_plan_options *options);

/* What the offset of a row of `bytes` is a multiple of. */
static inline size_t dnn_row_alignment(const dnn_target *target, size_t bytes)
{
    size_t bits = bytes | target->alignment;
    return bits & (~bits + 1);
}

#endif
