/* What the layers that call assembly kernels share. */
#ifndef MCU_ASSEMBLY_H
#define MCU_ASSEMBLY_H

#include "requant.h"

#if !defined(__thumb__) || defined(__ARM_BIG_ENDIAN)
#error "This code is for a little-endian Cortex-M. For anything else, use dnn-emit --cpu generic."
#endif

/* From a sum to a level, for a layer whose rule the kernels do not have. */
typedef int32_t mcu_finish(int32_t sum, int32_t channel);

#endif
