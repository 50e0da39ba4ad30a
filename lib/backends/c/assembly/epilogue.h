/* The cheapest instructions that turn a layer's sums into exactly its levels. */
#ifndef DNN_C_ASSEMBLY_EPILOGUE_H
#define DNN_C_ASSEMBLY_EPILOGUE_H

#include "program/op.h"

/* No sum of a channel, its bias included, lies outside this range. */
typedef struct dnn_sum_range {
    int64_t low, high;
} dnn_sum_range;

typedef enum dnn_epilogue_form {
    /* ((sum * multiplier >> 32) + addend) >> shift, with those two words. Sums are below 2^30. */
    DNN_EPILOGUE_LINEAR,
    /* TFLite's two roundings, with the multiplier as its word. Sums are below 2^29. */
    DNN_EPILOGUE_TWICE,
    /* sum >> shift. To round to even, the lowest bit that stays is added first. */
    DNN_EPILOGUE_SHIFTS,
    /* A function in C, with the channel's number as its word. */
    DNN_EPILOGUE_CALL,
    DNN_EPILOGUE_NONE, /* sums need more than 32 bits */
} dnn_epilogue_form;

enum { DNN_SHIFT_PER_CHANNEL = -1 };

typedef struct dnn_channel_epilogue {
    int64_t offset; /* to be added to the bias */
    int32_t words[2];
    int shift;
} dnn_channel_epilogue;

typedef struct dnn_tiled_epilogue {
    dnn_epilogue_form form;
    int shift;
    int word_count;
} dnn_tiled_epilogue;

/* Fills in one of `channels` for each of `ranges`. */
dnn_tiled_epilogue dnn_choose_epilogue(const dnn_requant *requant, const dnn_sum_range *ranges,
                                       int count, dnn_channel_epilogue *channels);

/* The same for TFLite's rule as it is, which is slower than a line and has fewer constants. Any
 * other rule gives DNN_EPILOGUE_NONE. */
dnn_tiled_epilogue dnn_twice_epilogue(const dnn_requant *requant, const dnn_sum_range *ranges,
                                      int count, dnn_channel_epilogue *channels);

static inline bool dnn_range_fits_word(dnn_sum_range range)
{
    return range.low >= INT32_MIN && range.high <= INT32_MAX;
}

#endif
