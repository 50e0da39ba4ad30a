/* When and where: the steps of a program, and the arena offset of every row. Pure data. */
#ifndef DNN_PLAN_PLAN_H
#define DNN_PLAN_PLAN_H

#include "dnn/plan.h"
#include "lower/program.h"

typedef struct dnn_step {
    int op;
    dnn_rows rows;
} dnn_step;

/* A zeroed plan is empty. */
typedef struct dnn_plan {
    dnn_plan_options options;
    dnn_step *steps;
    int step_count;
    size_t *offsets; /* by slot; see dnn_tensor */
    size_t arena_bytes;
} dnn_plan;

/* Makes a plan and checks it. It depends on the program and the options alone. */
bool dnn_plan_make(const dnn_program *program, const dnn_plan_options *options, dnn_plan *plan,
                   dnn_error *error);

void dnn_plan_release(dnn_plan *plan);

/* Fills in the offsets and the arena's size for a plan that has its steps. */
bool dnn_plan_place(const dnn_program *program, dnn_plan *plan, dnn_error *error);

/* Proves that every read finds its row and that no step writes what it reads, apart from an
 * allowed alias. Shares no logic with the planner. */
bool dnn_plan_check(const dnn_program *program, const dnn_plan *plan, dnn_error *error);

/* The bytes alive at each step, whose maximum no placement can beat. Release with free(). */
size_t *dnn_plan_live_bytes(const dnn_program *program, const dnn_plan *plan, dnn_error *error);

size_t dnn_program_scratch_bytes(const dnn_program *program);

bool dnn_plan_figures_of(const dnn_program *program, const dnn_plan *plan,
                         dnn_plan_figures *figures, dnn_error *error);

/* The text stored under dnn.plan. Release with free(). */
char *dnn_plan_encode(const dnn_program *program, const dnn_plan *plan, dnn_error *error);

/* Uses a stored plan if it passes the checker. Otherwise plans again from its recorded options,
 * with a note. */
bool dnn_plan_restore(const dnn_program *program, const char *text, dnn_plan *plan,
                      dnn_error *error);

#endif
