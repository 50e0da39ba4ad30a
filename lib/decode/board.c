#include "decode/board.h"

#include <math.h>
#include <string.h>

static dnn_shape shape_of_sample(const dnn_value *output)
{
    dnn_shape shape = output->shape;
    if (shape.rank > 1)
        shape.dims[0] = 1;
    return shape;
}

bool dnn_open_board(const dnn_graph *graph, const dnn_decode_options *options, dnn_heap *heap,
                    dnn_board_index *index, dnn_error *error)
{
    if (!dnn_board_read_index(options->pipecnn, heap, index, error))
        return false;
    const dnn_value *output = dnn_result_count(graph) == 1 ? graph->outputs[0] : NULL;
    if (!output || (index->output && strcmp(index->output, output->name) != 0))
        return dnn_fail(error, "%s: is the export of another model, whose one output is '%s'",
                        options->pipecnn, index->output ? index->output : "?");
    dnn_shape shape = shape_of_sample(output);
    size_t count = dnn_board_count(&index->layers[index->count - 1]);
    return dnn_shape_count(&shape) == (int64_t)count ||
           dnn_fail(error,
                    "%s: its last layer has %zu elements, but output '%s' is %s: repeat the "
                    "model options of the export",
                    options->pipecnn, count, output->name, dnn_shape_format(&shape).text);
}

static bool fill(dnn_item *item, const dnn_board_index *index, const char *path, int vec_size,
                 dnn_error *error)
{
    const dnn_board_layer *layer = &index->layers[index->count - 1];
    dnn_board_map map;
    if (!dnn_board_read_map(path, layer, vec_size, &item->heap, &map, error))
        return false;
    if (map.flaw)
        return dnn_fail(error, "%s: is not the result of layer '%s' at `vec_size` %d: %s", path,
                        layer->name, vec_size, map.flaw);
    size_t count = dnn_board_count(layer);
    float *values = dnn_heap_alloc(&item->heap, count, sizeof *values, error);
    if (!values)
        return false;
    for (size_t i = 0; i < count; i++) {
        size_t place = index->output_order ? (size_t)index->output_order[i] : i;
        values[i] = ldexpf(map.levels[place], -layer->frac_bits);
    }
    item->data = dnn_data_in_memory(&item->heap, DNN_FLOAT32, count, values, error);
    return item->data != NULL;
}

dnn_item *dnn_read_board_output(const dnn_board_index *index, const dnn_value *output,
                                const char *path, int vec_size, dnn_error *error)
{
    dnn_item *item = dnn_alloc(1, sizeof *item, error);
    if (!item)
        return NULL;
    *item = (dnn_item){.name = path, .shape = shape_of_sample(output)};
    if (fill(item, index, path, vec_size, error))
        return item;
    dnn_item_free(item);
    return NULL;
}
