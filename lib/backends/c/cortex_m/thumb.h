/* What the files for Arm's cores share. */
#ifndef DNN_C_CORTEX_M_THUMB_H
#define DNN_C_CORTEX_M_THUMB_H

#include <inttypes.h>

#include "backends/c/assembly/kernel.h"

enum { DNN_LOW_REGISTERS = 8, DNN_THUMB_REGISTERS = 14 };

extern const char *const dnn_thumb_names[DNN_THUMB_REGISTERS];

#define DNN_THUMB_PROLOGUE "    .syntax unified\n    .thumb\n"

/* In a function whose listing is `code`. */
#define R(number) dnn_register_name(code, number)

/* The ending of a load or a store: "sb", "h" and so on. */
const char *dnn_thumb_suffix(dnn_type type, bool is_load);

/* Whether a load or store with this offset has a form of 16 bits. */
bool dnn_thumb_is_narrow(dnn_type type, bool is_load, int data, int base, int64_t offset);

/* Compares if need be, and returns the branch's condition code. */
const char *dnn_thumb_compare(dnn_listing *code, dnn_condition condition, int a, int b);

void dnn_thumb_move(dnn_listing *code, int to, int from);
void dnn_thumb_add(dnn_listing *code, int to, int other);
void dnn_thumb_subtract(dnn_listing *code, int to, int a, int b);

#endif
