/* Small arithmetic that is needed everywhere. */
#ifndef DNN_BASE_NUMBERS_H
#define DNN_BASE_NUMBERS_H

#include <stddef.h>
#include <stdint.h>

static inline int dnn_min(int a, int b)
{
    return a < b ? a : b;
}

static inline int dnn_max(int a, int b)
{
    return a > b ? a : b;
}

static inline size_t dnn_min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t dnn_max_size(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline int64_t dnn_clamp(int64_t value, int64_t low, int64_t high)
{
    if (value < low)
        return low;
    return value > high ? high : value;
}

/* For value >= 0 and divisor > 0. */
static inline int64_t dnn_divide_up(int64_t value, int64_t divisor)
{
    return value / divisor + (value % divisor != 0);
}

static inline size_t dnn_round_up(size_t value, size_t multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}

/* The number of bits that hold `value`; 0 for 0. */
static inline int dnn_bit_length(uint64_t value)
{
    return value ? 64 - __builtin_clzll(value) : 0;
}

/* SplitMix64's output function: consecutive arguments give unrelated results. */
static inline uint64_t dnn_scramble(uint64_t value)
{
    value += 0x9e3779b97f4a7c15U;
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9U;
    value = (value ^ (value >> 27)) * 0x94d049bb133111ebU;
    return value ^ (value >> 31);
}

static inline uint64_t dnn_hash_text(const char *text)
{
    uint64_t hash = 0;
    for (; *text; text++)
        hash = hash * 1099511628211U + (unsigned char)*text;
    return dnn_scramble(hash);
}

#endif
