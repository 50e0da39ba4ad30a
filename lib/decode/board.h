/* The last buffer of a PipeCNN board, as the output of the model that was exported. */
#ifndef DNN_DECODE_BOARD_H
#define DNN_DECODE_BOARD_H

#include "dnn/decode.h"
#include "graph/graph.h"
#include "io/board.h"
#include "io/inputs.h"

/* Reads the index of the export that the options name, and checks that it is this graph's. */
bool dnn_open_board(const dnn_graph *graph, const dnn_decode_options *options, dnn_heap *heap,
                    dnn_board_index *index, dnn_error *error);

/* Floats in the shape of `output`, before any trailing softmax. Release with dnn_item_free. */
dnn_item *dnn_read_board_output(const dnn_board_index *index, const dnn_value *output,
                                const char *path, int vec_size, dnn_error *error);

#endif
