/* Instruction sets, and the choice of a kernel. */
#ifndef DNN_CPU_KERNELS_H
#define DNN_CPU_KERNELS_H

#include "backends/cpu/product.h"
#include "program/kernel.h"

typedef struct dnn_isa {
    const char *name;
    bool (*is_supported)(void);
    /* Each list ends with NULL. Every instruction set has kernels of the same names, and may have a
     * faster form of one, which accepts less, before it. */
    const dnn_kernel *const *float_kernels;
    const dnn_kernel *const *integer_kernels;
    dnn_multiplier *multiply;
    const struct dnn_level_loops *level_loops;
    /* Optional: the convolution in bfloat16 for the CPUs of this set that have its instructions. */
    bool (*has_bf16)(void);
    const dnn_kernel *bf16_kernel;
} dnn_isa;

/* Those built, from the least to the most capable; the last has no name. */
extern const dnn_isa dnn_isas[];

/* The best that this CPU has, up to the one that the environment variable DNN_ISA names. */
const dnn_isa *dnn_choose_isa(dnn_error *error);

static inline bool dnn_isa_has_bf16(const dnn_isa *isa)
{
    return isa->has_bf16 && isa->has_bf16();
}

/* The kernel for an operation, the same on every machine; NULL for loads and stores. */
const dnn_kernel *dnn_cpu_kernel_for(const dnn_op *op);

/* An integer convolution with less scratch. It is chosen only by this name. */
#define DNN_LEAN_CONV "conv_integer_lean"

/* The instruction set's form of the kernel of that name, or with NULL of the first that
 * takes the operation. The reference kernel if there is none.
 */
const dnn_kernel *dnn_isa_kernel(const dnn_isa *isa, const char *name, const dnn_op *op);

static inline size_t dnn_kernel_scratch_bytes(const dnn_kernel *kernel, const dnn_op *op)
{
    return kernel->scratch_bytes ? kernel->scratch_bytes(op) : 0;
}

#endif
