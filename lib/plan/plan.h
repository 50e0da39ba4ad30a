/* When and where: the steps of a program, and the arena offset of every row. Pure data. */
#ifndef DNN_PLAN_PLAN_H
#define DNN_PLAN_PLAN_H

#include "dnn/plan.h"
#include "program/program.h"

/* The steps of one operation come in the order of their rows. */
typedef struct dnn_step {
    int op;
    dnn_rows rows;
} dnn_step;

/* The arena is one range of offsets, cut into a piece for each of the options' memories. No row
 * lies in two. Without memories, it is zeros. */
typedef struct dnn_memory_map {
    size_t starts[DNN_MAX_MEMORIES];
    int scratch_home, state_home; /* the memories that also hold those */
} dnn_memory_map;

/* A zeroed plan is empty. */
typedef struct dnn_plan {
    dnn_plan_options options;
    dnn_step *steps;
    int step_count;
    size_t *offsets; /* by slot; see dnn_tensor */
    size_t arena_bytes;
    /* With separate buffers, buffer i is the offsets from buffer_starts[i] up to the next start or
     * the arena's end, and all rows of a root are in one buffer. Otherwise there are none. */
    size_t *buffer_starts;
    int buffer_count;
    dnn_memory_map map;
    size_t work_bytes; /* about the most that making it took; 0 if it was restored */
} dnn_plan;

/* The buffer that holds an offset, in a plan with separate buffers. */
int dnn_plan_buffer_at(const dnn_plan *plan, size_t offset);

/* Makes a plan and checks it. It depends on the program and the options alone. The program must
 * have been lowered with the same options. They may have no memories: see dnn_plan_spread. */
bool dnn_plan_make(const dnn_program *program, const dnn_plan_options *options, dnn_plan *plan,
                   dnn_error *error);

/* The same, but takes no pains over an arena that cannot get below `useless_bytes`. */
bool dnn_plan_make_rival(const dnn_program *program, const dnn_plan_options *options,
                         size_t useless_bytes, dnn_plan *plan, dnn_error *error);

/* Puts the operations in the order that a plan would give them, and makes that final. */
bool dnn_plan_settle_order(dnn_program *program, const dnn_plan_options *options, dnn_error *error);

void dnn_plan_release(dnn_plan *plan);

typedef struct dnn_placement_effort {
    int attempts;        /* the most orders of turns to try */
    int64_t turns;       /* the most in all attempts but the first */
    size_t enough_bytes; /* an arena this small ends the search */
} dnn_placement_effort;

/* These fill in the offsets and the arena's size for a plan that has its steps. */
bool dnn_plan_place(const dnn_program *program, dnn_plan *plan, dnn_placement_effort effort,
                    dnn_error *error);
bool dnn_plan_place_in_buffers(const dnn_program *program, dnn_plan *plan, dnn_error *error);

/* Proves that every read finds its row and that no step writes what it reads, apart from an
 * allowed alias. Shares no logic with the planner. */
bool dnn_plan_check(const dnn_program *program, const dnn_plan *plan, dnn_error *error);

/* The bytes alive at each step, whose maximum no placement can beat. Release with free(). */
size_t *dnn_plan_live_bytes(const dnn_program *program, const dnn_plan *plan, dnn_error *error);

/* An estimate of the time of a pass, in float multiply-adds. */
uint64_t dnn_plan_cost(const dnn_program *program, const dnn_plan *plan);

typedef struct dnn_burden {
    int serial;
    size_t bytes;
} dnn_burden;

/* What is alive when the arena is at its fullest. */
typedef struct dnn_burdens {
    bool has_one_row; /* a tensor of one row and several pixels */
    /* Those of many rows that are whole then, and concatenations of which much is; largest first.
     */
    dnn_burden tensors[DNN_MOST_RELIEVED];
    int count;
} dnn_burdens;

bool dnn_plan_burdens(const dnn_program *program, const dnn_plan *plan, dnn_burdens *found,
                      dnn_error *error);

bool dnn_plan_figures_of(const dnn_program *program, const dnn_plan *plan,
                         dnn_plan_figures *figures, dnn_error *error);

/* The text stored under dnn.plan. Release with free(). */
char *dnn_plan_encode(const dnn_program *program, const dnn_plan *plan, dnn_error *error);

/* The options that a stored plan was made with: lower the graph with these to restore it. */
bool dnn_plan_stored_options(const char *text, dnn_plan_options *options, dnn_error *error);

/* The same for its variant. */
bool dnn_plan_stored_variant(const char *text, dnn_variant *variant, dnn_error *error);

/* Uses a stored plan if it passes the checker. Otherwise plans again from its recorded options,
 * with a note. */
bool dnn_plan_restore(const dnn_program *program, const char *text, dnn_plan *plan,
                      dnn_error *error);

#endif
