/* What the library's reference kernels need in order to run here. Each layer inlines its kernel,
 * and its description is a constant, so only the cases that it takes remain. */
#ifndef MCU_REFERENCE_H
#define MCU_REFERENCE_H

#include <math.h> /* for its macros only */

#include "tensor.h"

#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "These layers need IEEE floats: compile this file with -fno-fast-math."
#endif

/* A fused multiply-add would round differently. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("fp-contract=off")
#else
#pragma STDC FP_CONTRACT OFF
#endif

#ifdef __GNUC__
#pragma GCC diagnostic ignored "-Wdouble-promotion"
#define MCU_SHARED static inline __attribute__((unused))
#define MCU_MATH static __attribute__((noinline, unused))
#define MCU_FLATTEN __attribute__((flatten))
#else
#define MCU_SHARED static inline
#define MCU_MATH static
#define MCU_FLATTEN
#endif

/* The kernels are C, in which a void * converts to any pointer. In C++, this type does. */
#ifdef __cplusplus
#ifndef restrict
#define restrict __restrict
#endif
#ifdef __clang__
#pragma clang diagnostic ignored "-Wc99-designator"
#pragma clang diagnostic ignored "-Wc++11-narrowing"
#endif
struct mcu_pointer {
    const void *address;
    constexpr mcu_pointer(const void *to) : address(to)
    {
    }
    template <class type> operator type *() const
    {
        return (type *)address;
    }
};
#else
typedef void *mcu_pointer;
#endif

#endif
