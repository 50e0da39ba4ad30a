/* A buffer holds its channels in vectors: [channel / VEC][row][column][channel % VEC]. */
#include "io/board.h"

#include <inttypes.h>
#include <string.h>

#include "base/source.h"
#include "io/npy.h"

/* Such as the host's result_dump.txt, which is long enough to pass for a buffer. */
static bool is_printed(const int8_t *bytes, size_t count)
{
    enum { LEAST_EVIDENCE = 8 };
    for (size_t i = 0; i < count; i++) {
        if (bytes[i] == 0 || !strchr("0123456789 \t\r\n+-.,:=()exz", bytes[i]))
            return false;
    }
    return count >= LEAST_EVIDENCE;
}

static const int8_t *read_bytes(dnn_source *source, const dnn_board_layer *layer, size_t count,
                                dnn_heap *heap, dnn_error *error)
{
    if (!dnn_source_spool(source, error))
        return NULL;
    if (source->size < count) {
        dnn_error_set(error, "holds %" PRIu64 " bytes, but layer '%s' has %zu with its padding",
                      source->size, layer->name, count);
        return NULL;
    }
    int8_t *bytes = dnn_heap_alloc(heap, count, 1, error);
    if (!bytes || !dnn_source_read(source, 0, count, bytes, error))
        return NULL;
    if (dnn_npy_probe((const uint8_t *)bytes, count) ||
        (source->size > count && is_printed(bytes, count))) {
        dnn_error_set(error, "is text or an npy array, and not the bytes of a buffer");
        return NULL;
    }
    return bytes;
}

static bool unpack(const int8_t *bytes, const dnn_board_layer *layer, size_t vec_size,
                   dnn_heap *heap, dnn_board_map *map, dnn_error *error)
{
    size_t pixels = (size_t)layer->height * (size_t)layer->width;
    int part_size = layer->channels + layer->padding_count;
    int8_t *next = map->levels;
    for (int channel = 0; channel < layer->parts * part_size; channel++) {
        const int8_t *plane = bytes + channel / vec_size * pixels * vec_size + channel % vec_size;
        int extra = channel % part_size - layer->channels;
        for (size_t pixel = 0; pixel < pixels; pixel++) {
            int8_t level = plane[pixel * vec_size];
            if (extra < 0) {
                *next++ = level;
            } else if (level != layer->padding[extra] && !map->flaw) {
                map->flaw = dnn_heap_printf(heap, error, "padding channel %d holds %d, not %d",
                                            channel, level, layer->padding[extra]);
                if (!map->flaw)
                    return false;
            }
        }
    }
    return true;
}

bool dnn_board_read_map(const char *path, const dnn_board_layer *layer, int vec_size,
                        dnn_heap *heap, dnn_board_map *map, dnn_error *error)
{
    int channels = layer->parts * (layer->channels + layer->padding_count);
    if (vec_size < 1 || channels % vec_size != 0)
        return dnn_fail_as(error, DNN_ERROR_OPTIONS,
                           "`vec_size` must divide the %d channels of layer '%s'", channels,
                           layer->name);
    dnn_source *source = dnn_source_open(path, error);
    if (!source)
        return false;
    size_t count = (size_t)channels * (size_t)layer->height * (size_t)layer->width;
    const int8_t *bytes = read_bytes(source, layer, count, heap, error);
    if (!bytes)
        dnn_error_locate(error, "%s", source->name);
    dnn_source_close(source);
    *map = (dnn_board_map){0};
    map->levels = bytes ? dnn_heap_alloc(heap, dnn_board_count(layer), 1, error) : NULL;
    return map->levels && unpack(bytes, layer, (size_t)vec_size, heap, map, error);
}
