/* Instruction sets, and the choice of a kernel. */
#ifndef DNN_CPU_KERNELS_H
#define DNN_CPU_KERNELS_H

#include "backends/cpu/product.h"
#include "program/kernel.h"

typedef struct dnn_isa {
    const char *name;
    bool (*is_supported)(void);
    /* Each list ends with NULL; the first kernel that accepts an operation runs it. */
    const dnn_kernel *const *float_kernels;
    const dnn_kernel *const *kernels;
    dnn_multiplier *multiply;
} dnn_isa;

/* Those built, from the least to the most capable; the last has no name. */
extern const dnn_isa dnn_isas[];

/* The best that this CPU has, up to the one that the environment variable DNN_ISA names. */
const dnn_isa *dnn_choose_isa(dnn_error *error);

/* A NULL instruction set gives the reference kernel; loads and stores have none. */
const dnn_kernel *dnn_choose_kernel(const dnn_isa *isa, const dnn_op *op);

#endif
