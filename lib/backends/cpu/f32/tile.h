/* The product at the heart of float convolution: a tile of pixels times a block of channels, held
 * in registers. Each result is summed in the same order, wherever in a tile it falls. */
#ifndef DNN_CPU_F32_TILE_H
#define DNN_CPU_F32_TILE_H

#include "backends/cpu/f32/floats.h"

enum { MAX_VECTORS = ACCUMULATORS >= 24 ? 4 : 3, TILE = DNN_FLOAT_TILE_PIXELS };

/* Few channels leave lanes idle, and cost a load for each multiplication. A tile with a fold of 2
 * or 4 gives each channel that many adjacent lanes, which take as many adjacent values in one step,
 * and adds them up at the end. A run has at least one such step. Each value that is left over takes
 * a step of its own, with its weight split evenly among the lanes. */
enum { MOST_FOLD = 4 };

static inline size_t folded_steps(size_t run_length, int fold)
{
    return run_length / fold + run_length % fold;
}

static inline int folded_vectors(int channels, int fold)
{
    return (int)dnn_divide_up((int64_t)channels * fold, LANES);
}

/* How far a tile lies from another, in floats. Bias and slopes move with the weights. */
typedef struct tile_shift {
    size_t inputs, weights, addends, outputs;
} tile_shift;

typedef struct tile {
    /* Each pixel's input is some runs of adjacent values: TILE pointers per run. A run whose first
     * pointer is NULL is skipped. Only the values from `begin` to `end` - 1 count. */
    const float **runs;
    int run_count;
    size_t begin, end;

    int vectors, last_lanes; /* of channels */
    int fold;                /* 0 or 1 for none; `vectors` counts those of the weights */
    const vfloat *weights;   /* by run, value and vector */
    const vfloat *bias;      /* optional, as are the next two */
    const vfloat *slopes;
    float *const *addends;
    float low, high;
    const dnn_unary *function; /* optional */
    float *outputs[TILE];

    /* So many more tiles follow, each shifted from the one before. */
    int repeats;
    tile_shift shift;
    tile_shift moved; /* so far */

    /* Weights that will be needed next. The address moves on by a step per value. */
    const char *upcoming;
    size_t upcoming_step;
} tile;

void DNN_PER_ISA(dnn_multiply_tile)(tile *self, int pixels);

static inline int pixels_per_tile(int vectors)
{
    return dnn_min(TILE, ACCUMULATORS / vectors);
}

/* The step that fetches as many weights as one tile uses over the course of `pixels`. */
static inline size_t upcoming_step(int vectors, int pixels)
{
    size_t tiles = (size_t)dnn_divide_up(pixels, pixels_per_tile(vectors));
    return dnn_min_size(DNN_CACHE_LINE, (vectors * sizeof(vfloat) + tiles - 1) / tiles);
}

/* Fills all TILE pointers, `step` bytes apart. They are numbers since some may be out of range. */
DNN_INLINE void space_pointers(void *pointers, const void *first, size_t step)
{
    uintptr_t addresses[TILE];
    for (int p = 0; p < TILE; p++)
        addresses[p] = (uintptr_t)first + p * step;
    memcpy(pointers, addresses, sizeof addresses);
}

/* Output channels go in blocks of one width, but for the last of each group. */
typedef struct float_block {
    int group, first, count, vectors;
} float_block;

static inline int float_blocks_per_group(const dnn_op *op, int width)
{
    return (int)dnn_divide_up(dnn_conv_group_outputs(op), width);
}

static inline int even_block_width(const dnn_op *op, int most_vectors)
{
    int blocks = float_blocks_per_group(op, most_vectors * LANES);
    return (int)dnn_divide_up(dnn_conv_group_outputs(op), blocks * LANES) * LANES;
}

static inline float_block float_block_at(const dnn_op *op, int width, int block)
{
    int outputs = dnn_conv_group_outputs(op);
    int group = block / float_blocks_per_group(op, width);
    int first = block % float_blocks_per_group(op, width) * width;
    int count = dnn_min(width, outputs - first);
    return (float_block){group, group * outputs + first, count, (count + LANES - 1) / LANES};
}

#endif
