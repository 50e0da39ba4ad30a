/* First fit. Rows of a tensor that live and die together form a block. Blocks take turns, and each
 * row goes to the lowest gap that it fits. */
#ifndef DNN_PLAN_PLACER_H
#define DNN_PLAN_PLACER_H

#include "plan/occupancy.h"

typedef struct dnn_row_block {
    int first_slot, slot_count;
    dnn_period period;
    size_t row_bytes;
    bool is_port;    /* one piece, whose rows have lifetimes of their own */
    bool goes_first; /* whatever its turn */
    int64_t turn;    /* the lowest goes first */
    size_t top;      /* of its highest row, when it was last placed */
} dnn_row_block;

typedef struct dnn_placer {
    const dnn_program *program;
    dnn_lifetime *lives;
    dnn_error *error;
    dnn_period steps;
    dnn_row_block *blocks, *best_blocks;
    int block_count;
    size_t *offsets; /* by slot, for the rows that are their own home */
    dnn_occupancy occupancy;
    dnn_extent walls[DNN_MAX_MEMORIES]; /* where no row may ever lie */
    int wall_count;
} dnn_placer;

typedef enum dnn_turn_rule {
    DNN_LAST_TO_DIE,
    DNN_WIDEST_THEN_LAST_TO_DIE,
    DNN_EARLIEST,
    DNN_WIDEST_THEN_EARLIEST,
    DNN_LONGEST_LIVED,
    DNN_TURN_RULE_COUNT,
} dnn_turn_rule;

/* For a plan that has its steps. Release the placer also after a failure. */
bool dnn_placer_start(dnn_placer *self, const dnn_program *program, const dnn_plan *plan,
                      dnn_error *error);
void dnn_placer_release(dnn_placer *self);
size_t dnn_placer_work_bytes(const dnn_placer *self);

void dnn_placer_follow_rule(dnn_placer *self, dnn_turn_rule rule);

/* The second starts from the order that the first kept. Blocks that ended above the threshold move
 * forward by chance. */
void dnn_placer_keep_order(dnn_placer *self);
void dnn_placer_vary_turns(dnn_placer *self, size_t threshold, uint64_t seed);

/* Stops with the first block that takes the arena past `ceiling`. */
bool dnn_place_in_turn(dnn_placer *self, size_t ceiling, size_t *arena_bytes);

#endif
