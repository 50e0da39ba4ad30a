/* What lowering and the planner must know about the machine that will run a program. */
#ifndef DNN_PROGRAM_TARGET_H
#define DNN_PROGRAM_TARGET_H

#include "dnn/plan.h"
#include "program/op.h"

typedef struct dnn_target dnn_target;
struct dnn_target {
    const char *name; /* as --target takes it */
    dnn_target_kind kind;
    bool streams_weights;
    /* Each input and output is one gapless NHWC block of the arena, which the caller fills or
     * reads: its load or store step only marks a time, and needs no scratch. */
    bool has_contiguous_ports;
    /* Global pools become an accumulate and a mean operation, so that their input is never whole.
     */
    bool accumulates_pools;
    /* A row starts at a multiple of this power of two, or of the largest one that divides its
     * length if that is less. Nothing is padded. */
    size_t alignment;
    /* What one more step of an operation costs, in float multiply-adds: a fixed part, and as much
     * as computing this many pixels, for fetching the weights again. */
    uint64_t step_cost, step_pixels;
    int step_limit; /* if not 0, no plan has more steps, unless its layers alone come near that */
    /* The working memory of one thread for an operation. */
    size_t (*scratch_bytes)(const dnn_target *target, const dnn_op *op);
    /* Every step of an operation begins at a multiple of this many rows. NULL means 1. */
    int (*band_multiple)(const dnn_target *target, const dnn_op *op);
};

static inline bool dnn_op_is_port(const dnn_op *op)
{
    return op->family == &dnn_load_family || op->family == &dnn_store_family;
}

static inline dnn_tensor *dnn_port_tensor(const dnn_op *op)
{
    return op->output ? op->output : op->inputs[0];
}

/* The options must have passed dnn_check_plan_options. */
const dnn_target *dnn_target_for(const dnn_plan_options *options);

/* Fails on values out of range and on options that exclude each other. */
bool dnn_check_plan_options(const dnn_plan_options *options, dnn_error *error);

/* Only where weights are resident and memory is not what the options ask for. */
bool dnn_allows_winograd(const dnn_plan_options *options);

int dnn_band_multiple(const dnn_target *target, const dnn_op *op);

/* What the offset of a row of `bytes` is a multiple of. */
static inline size_t dnn_row_alignment(const dnn_target *target, size_t bytes)
{
    size_t bits = bytes | target->alignment;
    return bits & (~bits + 1);
}

#endif
