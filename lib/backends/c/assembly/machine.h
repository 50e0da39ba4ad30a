/* The few instructions that kernels are made of. Each instruction set spells and counts them. */
#ifndef DNN_C_ASSEMBLY_MACHINE_H
#define DNN_C_ASSEMBLY_MACHINE_H

#include "backends/c/assembly/records.h"

typedef struct dnn_listing dnn_listing;

/* Registers are numbered from the first argument's. Sums are in the last ones. */
enum {
    DNN_NO_REGISTER = -2,
    DNN_STACK = -1,
    DNN_RECORDS = 0,
    DNN_SOURCE = 1,
    DNN_LEVEL = 2, /* holds an input, or anything else for a short while */
    /* Three for weights, and then for the constants that finish a channel. */
    DNN_FIRST_WEIGHT = 3,
    DNN_MULTIPLIER = 3,
    DNN_ADDEND = 4,
    DNN_SHIFT = 5,
    DNN_MOST_REGISTERS = 32,
};

/* What a branch that is taken adds: the middle of the range in Arm's manuals. */
enum { DNN_REFILL_CYCLES = 2 };

typedef struct dnn_label {
    int number;
    int64_t position; /* -1 until it is placed */
} dnn_label;

static inline char dnn_label_direction(dnn_label label)
{
    return label.position < 0 ? 'f' : 'b';
}

typedef enum dnn_condition {
    DNN_ALWAYS,
    DNN_IF_DIFFERENT,
    DNN_IF_NOT_BELOW, /* as unsigned numbers */
    DNN_IF_NOT_ZERO,
    DNN_IF_COUNT_REMAINS, /* the same, of a register that add_constant has just taken 1 from */
} dnn_condition;

/* Where a channel's finishing constants are, in bytes from DNN_RECORDS. */
typedef struct dnn_finish_place {
    int64_t shift, words;
} dnn_finish_place;

typedef struct dnn_machine {
    const char *const *names;
    int register_count;
    int free_registers;    /* those below this can do anything; the others only hold sums */
    int first_sum;         /* finishing may destroy the registers from DNN_LEVEL up to this */
    int output;            /* one that it leaves alone, and that no depthwise sum is in */
    int reach;             /* the largest offset in a load or store */
    bool scales_offsets;   /* that is in elements, of which an offset must be a whole number */
    bool prefers_unsigned; /* bytes load faster so */
    bool has_pairs, has_vectors;
    const char *prologue; /* of the file */

    /* `frame` is in bytes. */
    void (*enter)(dnn_listing *code, int frame);
    void (*leave)(dnn_listing *code, int frame);
    void (*branch)(dnn_listing *code, dnn_condition condition, int a, int b, dnn_label label);
    void (*constant)(dnn_listing *code, int to, int64_t value);
    void (*add_constant)(dnn_listing *code, int to, int64_t amount);
    void (*move)(dnn_listing *code, int to, int from);
    void (*add)(dnn_listing *code, int to, int other);
    void (*shift_right)(dnn_listing *code, int sum, int bits); /* rounds down */
    void (*subtract)(dnn_listing *code, int to, int a, int b);

    /* Offsets are not negative, and may lie beyond the reach. */
    void (*load)(dnn_listing *code, dnn_type type, int to, int base, int64_t offset);
    void (*store)(dnn_listing *code, dnn_type type, int from, int base, int64_t offset);
    void (*load_nibble)(dnn_listing *code, int to, int base, int64_t offset, bool is_high);

    /* sum = addend + a * b. Its last use may destroy `a`. */
    void (*multiply_add)(dnn_listing *code, int sum, int addend, int a, int b, bool is_last_use);

    void (*keep_larger)(dnn_listing *code, int largest, int level);

    /* Loads a channel's constants. `finish` returns the register with a sum's output level. */
    void (*begin_finish)(dnn_listing *code, dnn_finish_place place);
    int (*finish)(dnn_listing *code, int sum, dnn_finish_place place);
} dnn_machine;

/* In cortex_m/ and riscv/. */
extern const dnn_machine dnn_thumb1, dnn_thumb2, dnn_thumb2_dsp, dnn_thumb2_helium, dnn_rv32;

/* NULL if the target has no assembly kernels. */
const dnn_machine *dnn_machine_for(const dnn_target *target);

#endif
