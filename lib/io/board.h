/* The buffers of a PipeCNN board, and the index that an export leaves to read them by.
 * dnn-pipecnn(7) describes both. */
#ifndef DNN_IO_BOARD_H
#define DNN_IO_BOARD_H

#include <stdint.h>
#include <stdio.h>

#include "base/memory.h"

#define DNN_BOARD_INDEX "buffers.json"

/* The result of a row of layer_config. Its channels are `parts` runs, each of `channels` of the
 * model's and then the padding. */
typedef struct dnn_board_layer {
    const char *name;
    const char *tensor; /* of the model, with these values; NULL if there is none */
    int buffer;
    int parts, channels, height, width;
    const int8_t *padding; /* what each further channel holds */
    int padding_count;
    int frac_bits;
} dnn_board_layer;

typedef struct dnn_board_index {
    dnn_board_layer *layers;
    int count;
    const char *output; /* the model's */
    /* For each element of that output, the one of the last layer. NULL if they are in order. */
    const int32_t *output_order;
} dnn_board_index;

bool dnn_board_write_index(const dnn_board_index *index, FILE *out, dnn_error *error);

bool dnn_board_read_index(const char *folder, dnn_heap *heap, dnn_board_index *index,
                          dnn_error *error);

typedef struct dnn_board_map {
    int8_t *levels;   /* the model's channels, by channel, row and column */
    const char *flaw; /* in words, if the padding does not hold what it should */
} dnn_board_map;

/* From a file that starts with the layer's buffer, which has `vec_size` channels to a vector. */
bool dnn_board_read_map(const char *path, const dnn_board_layer *layer, int vec_size,
                        dnn_heap *heap, dnn_board_map *map, dnn_error *error);

/* The model's elements in the layer. */
static inline size_t dnn_board_count(const dnn_board_layer *layer)
{
    return (size_t)layer->parts * (size_t)layer->channels * (size_t)layer->height *
           (size_t)layer->width;
}

#endif
