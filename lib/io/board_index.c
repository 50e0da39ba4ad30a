/* buffers.json. */
#include "base/json.h"
#include "base/text.h"
#include "io/board.h"

enum { VERSION = 1, MOST_SIZE = 255, MOST_CHANNELS = UINT16_MAX, MOST_FRAC_BITS = 127 };

/* A name that JSON cannot hold is left out, as a dump's index does. */
static const char *storable(const char *name)
{
    return name && dnn_text_is_utf8(name) ? name : NULL;
}

static json_t *describe_layer(const dnn_board_layer *layer)
{
    json_t *padding = json_array();
    for (int i = 0; i < layer->padding_count; i++)
        padding = dnn_json_append(padding, json_integer(layer->padding[i]));
    return json_pack("{s:s, s:s?, s:i, s:i, s:i, s:i, s:i, s:i, s:o}", "name",
                     storable(layer->name) ? layer->name : "?", "tensor", storable(layer->tensor),
                     "buffer", layer->buffer, "parts", layer->parts, "channels", layer->channels,
                     "height", layer->height, "width", layer->width, "frac_bits", layer->frac_bits,
                     "padding", padding);
}

bool dnn_board_write_index(const dnn_board_index *index, FILE *out, dnn_error *error)
{
    json_t *layers = json_array();
    for (int i = 0; i < index->count; i++)
        layers = dnn_json_append(layers, describe_layer(&index->layers[i]));
    json_t *order = json_array();
    size_t count = index->output_order ? dnn_board_count(&index->layers[index->count - 1]) : 0;
    for (size_t i = 0; i < count; i++)
        order = dnn_json_append(order, json_integer(index->output_order[i]));
    json_t *json = json_pack("{s:i, s:o, s:s?, s:o}", "version", VERSION, "layers", layers,
                             "output", storable(index->output), "output_order", order);
    return dnn_json_store(json, out, error);
}

static bool read_number(const json_t *json, const char *what, int least, int most, int *number,
                        dnn_error *error)
{
    json_int_t value = json_integer_value(json);
    if (!json_is_integer(json) || value < least || value > most)
        return dnn_fail(error, "'%s' must be a whole number from %d to %d", what, least, most);
    *number = (int)value;
    return true;
}

/* Null gives NULL. */
static bool read_name(const json_t *json, const char *key, dnn_heap *heap, const char **name,
                      dnn_error *error)
{
    const json_t *value = json_object_get(json, key);
    if (json_is_null(value))
        return true;
    if (!json_is_string(value))
        return dnn_fail(error, "'%s' must be a string", key);
    *name = dnn_heap_printf(heap, error, "%s", json_string_value(value));
    return *name != NULL;
}

static bool read_padding(const json_t *list, dnn_heap *heap, dnn_board_layer *layer,
                         dnn_error *error)
{
    if (!json_is_array(list) || json_array_size(list) > MOST_CHANNELS)
        return dnn_fail(error, "'padding' must be a list of at most %d bytes", MOST_CHANNELS);
    layer->padding_count = (int)json_array_size(list);
    int8_t *padding = dnn_heap_alloc(heap, layer->padding_count, 1, error);
    layer->padding = padding;
    for (int i = 0, byte; padding && i < layer->padding_count; i++) {
        if (!read_number(json_array_get(list, i), "padding", INT8_MIN, INT8_MAX, &byte, error))
            return false;
        padding[i] = (int8_t)byte;
    }
    return padding != NULL;
}

static bool read_layer(const json_t *json, dnn_heap *heap, dnn_board_layer *layer, dnn_error *error)
{
    const struct {
        const char *key;
        int *number;
        int least, most;
    } fields[] = {
        {"buffer", &layer->buffer, 0, MOST_SIZE},
        {"parts", &layer->parts, 1, 2},
        {"channels", &layer->channels, 1, MOST_CHANNELS},
        {"height", &layer->height, 1, MOST_SIZE},
        {"width", &layer->width, 1, MOST_SIZE},
        {"frac_bits", &layer->frac_bits, -MOST_FRAC_BITS, MOST_FRAC_BITS},
    };
    for (int i = 0; i < DNN_COUNT(fields); i++) {
        if (!read_number(json_object_get(json, fields[i].key), fields[i].key, fields[i].least,
                         fields[i].most, fields[i].number, error))
            return false;
    }
    return read_name(json, "name", heap, &layer->name, error) &&
           (layer->name || dnn_fail(error, "'name' must be a string")) &&
           read_name(json, "tensor", heap, &layer->tensor, error) &&
           read_padding(json_object_get(json, "padding"), heap, layer, error);
}

static bool read_order(const json_t *list, dnn_heap *heap, dnn_board_index *index, dnn_error *error)
{
    size_t count = dnn_board_count(&index->layers[index->count - 1]);
    if (json_is_array(list) && json_array_size(list) == 0)
        return true;
    if (json_array_size(list) != count)
        return dnn_fail(error, "'output_order' must be a list of %zu numbers, or of none", count);
    int32_t *order = dnn_heap_alloc(heap, count, sizeof *order, error);
    index->output_order = order;
    for (size_t i = 0; order && i < count; i++) {
        if (!read_number(json_array_get(list, i), "output_order", 0, (int)count - 1, &order[i],
                         error))
            return false;
    }
    return order != NULL;
}

static bool read_index(const json_t *json, dnn_heap *heap, dnn_board_index *index, dnn_error *error)
{
    const json_t *layers = json_object_get(json, "layers");
    if (json_integer_value(json_object_get(json, "version")) != VERSION ||
        json_array_size(layers) == 0)
        return dnn_fail(error, "is no index of PipeCNN's buffers in version %d", VERSION);
    *index = (dnn_board_index){.count = (int)json_array_size(layers)};
    index->layers = dnn_heap_alloc(heap, index->count, sizeof *index->layers, error);
    for (int i = 0; index->layers && i < index->count; i++) {
        if (!read_layer(json_array_get(layers, i), heap, &index->layers[i], error))
            return dnn_fail_at(error, "layer %d", i + 1);
    }
    return index->layers && read_name(json, "output", heap, &index->output, error) &&
           read_order(json_object_get(json, "output_order"), heap, index, error);
}

bool dnn_board_read_index(const char *folder, dnn_heap *heap, dnn_board_index *index,
                          dnn_error *error)
{
    const char *path = dnn_heap_printf(heap, error, "%s/" DNN_BOARD_INDEX, folder);
    const char *text = path ? dnn_text_read_file(path, heap, error) : NULL;
    if (!text)
        return false;
    json_t *json = dnn_json_load(text, error);
    bool ok = json && read_index(json, heap, index, error);
    json_decref(json);
    return ok || dnn_fail_at(error, "%s", path);
}
