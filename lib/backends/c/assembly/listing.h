/* A kernel's assembly code in the making. Each instruction is counted as it is written, in bytes
 * and in cycles, so a listing without a file tells what a kernel would cost. */
#ifndef DNN_C_ASSEMBLY_LISTING_H
#define DNN_C_ASSEMBLY_LISTING_H

#include <stdio.h>

#include "backends/c/assembly/machine.h"

/* The words of a kernel's stack frame. */
enum {
    DNN_SLOT_RECORDS = 0, /* their start */
    DNN_SLOT_ROWS = 4,
    DNN_SLOT_PATCHES = 8,
    DNN_SLOT_FUNCTION = 12,
    DNN_SLOT_OUTPUT = 16,
    DNN_SLOT_TILES = 20,
    DNN_FIRST_FREE_SLOT = 24,
};

struct dnn_listing {
    const dnn_machine *machine;
    const dnn_tiled_conv *conv;
    FILE *file;     /* may be NULL */
    bool is_hashed; /* whether `hash` is to follow the text */
    uint64_t hash;
    int64_t bytes;
    double cycles, times; /* of one call: in all, and how often the next instruction runs */
    int label_count;
    int just_loaded;    /* the register that the last instruction loaded, or DNN_NO_REGISTER */
    int64_t far_offset; /* what Thumb-1 has in its register for offsets, or -1 */
};

/* Writes an instruction. */
void dnn_put(dnn_listing *code, int bytes, double cycles, const char *format, ...) DNN_PRINTF(4);

static inline const char *dnn_register_name(const dnn_listing *code, int number)
{
    return number == DNN_STACK ? "sp" : code->machine->names[number];
}

dnn_label dnn_new_label(dnn_listing *code);
void dnn_place_label(dnn_listing *code, dnn_label *label);

/* Branches are written at the cost of not being taken. This adds the rest, for a share of them. */
void dnn_count_taken(dnn_listing *code, double share);

void dnn_load_slot(dnn_listing *code, int to, int slot);
void dnn_store_slot(dnn_listing *code, int from, int slot);
void dnn_add_to_slot(dnn_listing *code, int slot, int64_t amount); /* destroys DNN_LEVEL */

/* A pointer that moves for free: its register lags behind, and accesses add the difference. */
typedef struct dnn_cursor {
    int base;
    int64_t lag;
} dnn_cursor;

/* Moves the register so that it lags by this much. */
void dnn_set_lag(dnn_listing *code, dnn_cursor *cursor, int64_t lag);

/* The offset from the register to `offset` bytes past the cursor. Moves the register up first, if
 * that brings the place within an instruction's reach. */
int64_t dnn_reach(dnn_listing *code, dnn_cursor *cursor, dnn_type type, int64_t offset);

void dnn_read(dnn_listing *code, dnn_type type, int to, dnn_cursor *cursor, int64_t offset);
void dnn_write(dnn_listing *code, dnn_type type, int from, dnn_cursor *cursor, int64_t offset);

/* A loop's counter is a register, or this. A counter in a slot destroys DNN_LEVEL. */
#define DNN_IN_SLOT(slot) (DNN_MOST_REGISTERS + (slot))

/* Code for a number of items, as a loop over `unroll` at a time and the rest after it:
 *
 *   for (dnn_loop loop = {items, unroll, counter, {&cursor}}; dnn_next_part(code, &loop);)
 *       write code for loop.count items, and move the cursors past them
 */
typedef struct dnn_loop {
    int64_t left;
    int unroll, counter;
    dnn_cursor *cursors[2];

    int count;
    int64_t turns; /* how often this part runs */
    int64_t lags[2];
    dnn_label start;
} dnn_loop;

bool dnn_next_part(dnn_listing *code, dnn_loop *loop);

#endif
