/* A plan over several memories. A plan without any counts as one, of number 0. */
#ifndef DNN_PLAN_MEMORIES_H
#define DNN_PLAN_MEMORIES_H

#include "plan/lifetime.h"

/* Places the rows of a plan again, over its options' memories, and checks it. What none has room
 * for overfills the last. */
bool dnn_plan_spread(const dnn_program *program, dnn_plan *plan, dnn_error *error);

/* For a plan in bands that has been spread and fits: gives it shorter bands, if it still fits with
 * those and leaves less to its slow memories. */
bool dnn_plan_shorten_bands(const dnn_program *program, dnn_plan *plan, dnn_error *error);

/* The memory that holds an offset of the arena, and the offset at which a memory's rows end. */
int dnn_plan_memory_at(const dnn_plan *plan, size_t offset);
size_t dnn_plan_memory_end(const dnn_plan *plan, int memory);

/* The scratch and the state, as far as they are in this memory. */
size_t dnn_fixed_bytes_in(const dnn_program *program, const dnn_memory_map *map, int memory);

/* Those and its rows. */
size_t dnn_plan_memory_bytes(const dnn_program *program, const dnn_plan *plan, int memory);

/* By how much the last memory, or else the budget, is missed. */
uint64_t dnn_plan_excess(const dnn_program *program, const dnn_plan *plan);

/* By slot: how often the elements of that row are written or read in a pass. Release with free().
 */
uint64_t *dnn_row_accesses(const dnn_program *program, dnn_error *error);

bool dnn_add_memory_figures(const dnn_program *program, const dnn_plan *plan,
                            dnn_plan_figures *figures, dnn_error *error);

#endif
