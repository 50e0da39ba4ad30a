/* Depthwise convolution of bytes lays several taps of a channel in each lane, as a stack, so that
 * one product takes them all: four bytes where the CPU has exact dot products, else two int16. */
#ifndef DNN_CPU_INT_STACKS_H
#define DNN_CPU_INT_STACKS_H

#include "backends/cpu/simd/bytes.h"
#include "program/op.h"

#ifdef BYTE_INPUT
enum { STACKED = 4, CENTRED_TYPE = BYTE_INPUT };
#define add_stack_products add_byte_products
#else
enum { STACKED = 2, CENTRED_TYPE = DNN_UINT8 };
#define add_stack_products add_pair_products
#endif

enum { FIELD_BITS = 32 / STACKED };

/* What is taken off an input's level to make it one of CENTRED_TYPE. */
static inline int32_t stack_centre(const dnn_op *op)
{
    return (op->inputs[0]->type == DNN_INT8 ? INT8_MIN : 0) -
           ((dnn_type)CENTRED_TYPE == DNN_INT8 ? INT8_MIN : 0);
}

static inline uint32_t stack_field(int32_t weight, int field)
{
    return ((uint32_t)weight & ((1U << FIELD_BITS) - 1)) << field * FIELD_BITS;
}

#endif
