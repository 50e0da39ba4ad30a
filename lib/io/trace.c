#include "io/trace.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

typedef struct reader {
    dnn_trace *trace;
    dnn_heap *heap;
    size_t room; /* for bytes that the text can still hold */
    dnn_error *error;
} reader;

static bool take_number(char **cursor, int64_t least, int64_t most, int64_t *number)
{
    const char *word = dnn_text_next(cursor, ' ');
    return word && dnn_text_to_integer(word, number) && *number >= least && *number <= most;
}

static dnn_type type_named(const char *name)
{
    for (dnn_type type = DNN_FLOAT32; name && type <= DNN_UINT64; type++) {
        if (dnn_type_size(type) > 0 && strcmp(name, dnn_type_name(type)) == 0)
            return type;
    }
    return DNN_NO_TYPE;
}

static bool read_shape(char *text, dnn_shape *shape)
{
    int64_t count = 1;
    for (const char *size; text && (size = dnn_text_next(&text, 'x')); shape->rank++) {
        int64_t *dim = &shape->dims[shape->rank];
        if (shape->rank == DNN_MAX_RANK || !dnn_text_to_integer(size, dim) || *dim < 1 ||
            *dim > INT32_MAX / count)
            return false;
        count *= *dim;
    }
    return shape->rank > 0;
}

static bool parse_layer(char *fields, int expected, dnn_traced_layer *result)
{
    int64_t number, zero_point;
    if (!take_number(&fields, expected, expected, &number) ||
        !(result->type = type_named(dnn_text_next(&fields, ' '))) ||
        !read_shape(dnn_text_next(&fields, ' '), &result->shape))
        return false;
    const char *order = dnn_text_next(&fields, ' ');
    const char *scale = dnn_text_next(&fields, ' ');
    if (!scale || !dnn_text_lists("nhwc plain", order) ||
        !dnn_text_to_real(scale, &result->layer.scale) ||
        !(result->layer.scale >= 0 && result->layer.scale <= FLT_MAX) ||
        !take_number(&fields, INT16_MIN, UINT16_MAX, &zero_point))
        return false;
    result->layer.scale = (float)result->layer.scale;
    result->layer.zero_point = (int)zero_point;
    result->layer.has_moved_channels = strcmp(order, "nhwc") == 0;
    result->layer.name = fields ? fields : "";
    result->byte_count = (size_t)dnn_shape_count(&result->shape) * dnn_type_size(result->type);
    return true;
}

static bool read_layer(reader *self, char *fields)
{
    dnn_trace *trace = self->trace;
    dnn_traced_layer layer = {0};
    if (!parse_layer(fields, trace->count, &layer))
        return dnn_fail(self->error, "does not declare layer %d: a line is damaged or lost",
                        trace->count);
    if (layer.byte_count > self->room)
        return dnn_fail(self->error, "the log is too short to hold layer '%s'", layer.layer.name);
    self->room -= layer.byte_count;
    layer.bytes = dnn_heap_alloc(self->heap, layer.byte_count, 1, self->error);
    trace->layers = layer.bytes ? dnn_heap_extend(self->heap, trace->layers, trace->count,
                                                  sizeof layer, self->error)
                                : NULL;
    if (trace->layers)
        trace->layers[trace->count++] = layer;
    return trace->layers != NULL;
}

/* A layer's bytes come in order. One that accumulates sends them again from its start. */
static bool read_bytes(const reader *self, dnn_traced_layer *layer, size_t offset, const char *hex)
{
    size_t count = hex ? strlen(hex) / 2 : 0;
    if (offset != layer->received && (offset > 0 || layer->received < layer->byte_count))
        return dnn_fail(self->error, "layer '%s' goes on at byte %zu, not %zu: data was lost",
                        layer->layer.name, offset, layer->received);
    if (count == 0 || strspn(hex, "0123456789abcdefABCDEF") != 2 * count || hex[2 * count] ||
        count > layer->byte_count - offset)
        return dnn_fail(self->error, "the bytes of layer '%s' are damaged", layer->layer.name);
    for (size_t i = 0; i < count; i++)
        layer->bytes[offset + i] =
            (uint8_t)strtol((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
    layer->received = offset + count;
    return true;
}

static bool read_entry(reader *self, const char *word, char *fields)
{
    if (strcmp(word, "dnn-layer") == 0)
        return read_layer(self, fields);
    bool has_cycles = strcmp(word, "dnn-cycles") == 0;
    if (!has_cycles && strcmp(word, "dnn-bytes") != 0)
        return strcmp(word, "dnn-trace") != 0 ||
               dnn_fail(self->error, "a new trace starts before the first has ended");
    int64_t number, value;
    if (!take_number(&fields, 0, self->trace->count - 1, &number) ||
        !take_number(&fields, 0, UINT32_MAX, &value))
        return dnn_fail(self->error, "the numbers after %s are damaged", word);
    dnn_traced_layer *layer = &self->trace->layers[number];
    self->trace->has_cycles |= has_cycles;
    layer->cycles += has_cycles ? value : 0;
    return has_cycles || read_bytes(self, layer, (size_t)value, fields);
}

static bool check_whole(const reader *self)
{
    for (int i = 0; i < self->trace->count; i++) {
        const dnn_traced_layer *layer = &self->trace->layers[i];
        if (layer->received < layer->byte_count)
            return dnn_fail(self->error, "layer '%s' has %zu of its %zu bytes: data was lost",
                            layer->layer.name, layer->received, layer->byte_count);
    }
    return true;
}

static bool read_lines(reader *self, char *text)
{
    bool has_started = false;
    char *line;
    for (int number = 1; (line = dnn_text_next(&text, '\n')); number++) {
        char *fields = strstr(line, has_started ? "dnn-" : "dnn-trace ");
        const char *word = fields ? dnn_text_next(&fields, ' ') : NULL;
        if (!word)
            continue;
        if (has_started && strcmp(word, "dnn-end") == 0)
            return check_whole(self);
        bool ok = has_started ? read_entry(self, word, fields)
                              : (fields && strcmp(fields, "1") == 0) ||
                                    dnn_fail(self->error, "the trace's version is not 1");
        if (!ok)
            return dnn_fail_at(self->error, "line %d", number);
        has_started = true;
    }
    return dnn_fail(self->error, has_started ? "the trace is cut short: it has no line dnn-end"
                                             : "holds no trace, which starts with dnn-trace 1");
}

bool dnn_trace_read(const char *path, dnn_heap *heap, dnn_trace *trace, dnn_error *error)
{
    *trace = (dnn_trace){0};
    char *text = dnn_text_read_file(path, heap, error);
    if (!text)
        return false;
    reader self = {.trace = trace, .heap = heap, .room = strlen(text) / 2, .error = error};
    return read_lines(&self, text) || dnn_fail_at(error, "%s", path);
}
