#include "import/protobuf/wire.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

enum wire_type { VARINT = 0, FIXED64 = 1, DELIMITED = 2, FIXED32 = 5 };

enum { MAX_DEPTH = 32, MAX_MESSAGES = 1 << 21, LENGTH_BYTES = 5, MAX_SLIM_BYTES = 1 << 30 };

/* Copies a message from a file to memory, less its bulk and the fields the schema lacks. */
typedef struct slimmer {
    dnn_source *source;
    dnn_error *error;
    uint64_t position;
    uint8_t window[4096];
    uint64_t window_start, window_end;
    uint8_t *slim;
    size_t slim_count, slim_capacity;
    int message_count;
} slimmer;

static size_t encode_varint(uint64_t value, uint8_t *bytes)
{
    size_t count = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[count++] = (uint8_t)(value | 0x80);
    bytes[count++] = (uint8_t)value;
    return count;
}

size_t dnn_protobuf_field_start(uint32_t number, uint64_t length,
                                uint8_t bytes[2 * DNN_MAX_VARINT_BYTES])
{
    size_t count = encode_varint((uint64_t)number << 3 | DELIMITED, bytes);
    return count + encode_varint(length, bytes + count);
}

static bool damaged(const slimmer *self, uint64_t end)
{
    if (end > self->source->size)
        return dnn_fail(self->error,
                        "truncated: ends at byte %" PRIu64 ", but %" PRIu64 " are needed",
                        self->source->size, end);
    return dnn_fail(self->error, "damaged protobuf data at byte %" PRIu64, self->position);
}

static bool take(slimmer *self, size_t count, uint8_t *bytes)
{
    uint64_t start = self->position;
    self->position += count;
    if (count > sizeof self->window)
        return dnn_source_read(self->source, start, count, bytes, self->error);
    if (start < self->window_start || start + count > self->window_end) {
        size_t length = dnn_min_size(sizeof self->window, self->source->size - start);
        self->window_start = start;
        self->window_end = start + length;
        if (!dnn_source_read(self->source, start, length, self->window, self->error))
            return false;
    }
    memcpy(bytes, self->window + (start - self->window_start), count);
    return true;
}

static bool take_varint(slimmer *self, uint64_t end, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; shift < 64 && self->position < end; shift += 7) {
        uint8_t byte;
        if (!take(self, 1, &byte))
            return false;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return damaged(self, self->position + 1);
}

/* Appends `count` bytes for the caller to fill. */
static uint8_t *reserve(slimmer *self, size_t count)
{
    size_t needed = self->slim_count + count;
    if (needed > self->slim_capacity || !self->slim) {
        size_t capacity = dnn_max_size(2 * needed, 4096);
        uint8_t *larger = needed <= MAX_SLIM_BYTES ? realloc(self->slim, capacity) : NULL;
        if (!larger) {
            dnn_error_set_as(self->error, DNN_ERROR_OUT_OF_MEMORY,
                             "out of memory (%zu bytes of structure)", needed);
            return NULL;
        }
        self->slim = larger;
        self->slim_capacity = capacity;
    }
    self->slim_count = needed;
    return self->slim + needed - count;
}

static bool put_varint(slimmer *self, uint64_t value)
{
    uint8_t bytes[DNN_MAX_VARINT_BYTES];
    size_t count = encode_varint(value, bytes);
    uint8_t *place = reserve(self, count);
    if (place)
        memcpy(place, bytes, count);
    return place != NULL;
}

static bool put_number(slimmer *self, uint32_t field, uint64_t value)
{
    return put_varint(self, (uint64_t)field << 3 | VARINT) && put_varint(self, value);
}

static bool copy_bytes(slimmer *self, size_t count)
{
    uint8_t *place = reserve(self, count);
    return place && take(self, count, place);
}

static bool slim_message(slimmer *self, const ProtobufCMessageDescriptor *descriptor, uint64_t end,
                         int depth);

/* The length is known only afterwards, so it is written at a fixed width. */
static bool slim_nested(slimmer *self, const ProtobufCFieldDescriptor *field, uint64_t end,
                        int depth)
{
    if (depth == MAX_DEPTH)
        return dnn_fail(self->error, "messages are nested more than %d deep", MAX_DEPTH);
    if (++self->message_count > MAX_MESSAGES)
        return dnn_fail(self->error, "more than %d messages, which is the limit", MAX_MESSAGES);
    if (!reserve(self, LENGTH_BYTES))
        return false;
    size_t start = self->slim_count;
    if (!slim_message(self, field->descriptor, end, depth + 1))
        return false;
    size_t length = self->slim_count - start;
    for (size_t i = 0; i < LENGTH_BYTES; i++, length >>= 7)
        self->slim[start - LENGTH_BYTES + i] = (length & 0x7f) | (i + 1 < LENGTH_BYTES ? 0x80 : 0);
    return true;
}

static const ProtobufCFieldDescriptor *span_field(const ProtobufCMessageDescriptor *descriptor,
                                                  const ProtobufCFieldDescriptor *field)
{
    char name[64];
    if (field->type == PROTOBUF_C_TYPE_MESSAGE || field->type == PROTOBUF_C_TYPE_STRING)
        return NULL;
    snprintf(name, sizeof name, "%s_span", field->name);
    return protobuf_c_message_descriptor_get_field_by_name(descriptor, name);
}

static bool slim_field(slimmer *self, const ProtobufCMessageDescriptor *descriptor, uint64_t end,
                       int depth)
{
    uint64_t tag;
    if (!take_varint(self, end, &tag))
        return false;
    enum wire_type type = tag & 7;
    if (tag < 8 || tag > UINT32_MAX ||
        (type != VARINT && type != DELIMITED && type != FIXED32 && type != FIXED64))
        return damaged(self, 0);
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(descriptor, (unsigned)(tag >> 3));
    if (field && strstr(field->name, "_span")) /* ours to write, never the file's */
        field = NULL;

    uint64_t number = type == FIXED32 ? 4 : 8;
    if ((type == VARINT || type == DELIMITED) && !take_varint(self, end, &number))
        return false;
    if (type == VARINT)
        return !field || put_number(self, field->id, number);
    uint64_t start = self->position;
    if (number > end - start)
        return damaged(self, depth == 0 ? start + dnn_min_size(number, INT64_MAX) : 0);
    const ProtobufCFieldDescriptor *span =
        field && type == DELIMITED ? span_field(descriptor, field) : NULL;
    if (!field || span) {
        self->position += number;
        return !span || (put_number(self, span->id, start) && put_number(self, span->id, number));
    }
    if (!put_varint(self, tag))
        return false;
    if (type == DELIMITED && field->type == PROTOBUF_C_TYPE_MESSAGE)
        return slim_nested(self, field, start + number, depth);
    return (type != DELIMITED || put_varint(self, number)) && copy_bytes(self, number);
}

static bool slim_message(slimmer *self, const ProtobufCMessageDescriptor *descriptor, uint64_t end,
                         int depth)
{
    while (self->position < end) {
        if (!slim_field(self, descriptor, end, depth))
            return false;
    }
    return true;
}

typedef struct heap_allocator {
    dnn_heap *heap;
    dnn_error *error;
    bool failed;
} heap_allocator;

static void *allocate(void *context, size_t size)
{
    heap_allocator *self = context;
    void *block = dnn_heap_alloc(self->heap, size, 1, self->error);
    self->failed = self->failed || !block;
    return block;
}

static void keep(void *context, void *block)
{
    (void)context, (void)block;
}

void *dnn_protobuf_read(dnn_source *source, const ProtobufCMessageDescriptor *descriptor,
                        dnn_heap *heap, dnn_error *error)
{
    slimmer self = {.source = source, .error = error};
    void *message = NULL;
    if (slim_message(&self, descriptor, source->size, 0)) {
        heap_allocator context = {heap, error, false};
        ProtobufCAllocator allocator = {allocate, keep, &context};
        message = protobuf_c_message_unpack(descriptor, &allocator, self.slim_count, self.slim);
        if (!message && !context.failed)
            dnn_error_set(error, "damaged: its fields are not those of a %s",
                          descriptor->short_name);
    }
    free(self.slim);
    return message;
}

const dnn_data *dnn_protobuf_data(dnn_source *source, dnn_protobuf_array array, dnn_heap *heap,
                                  dnn_error *error)
{
    size_t size = dnn_type_size(array.type);
    size_t bytes = 0;
    for (size_t i = 0; i < array.span_numbers; i += 2)
        bytes += array.spans[i + 1];
    if (bytes % size != 0 || (bytes > 0 && array.loose_count > 0)) {
        dnn_error_set(error, "the data is damaged");
        return NULL;
    }
    if (array.span_numbers == 2 && array.loose_count == 0)
        return dnn_data_in_file(heap, source, array.spans[0], array.type, bytes / size, error);
    if (bytes == 0) {
        void *copy = dnn_heap_copy(heap, array.loose, array.loose_count, size, error);
        return dnn_data_in_memory(heap, array.type, array.loose_count, copy, error);
    }
    char *joined = dnn_heap_alloc(heap, bytes, 1, error);
    for (size_t i = 0, done = 0; joined && i < array.span_numbers; i += 2) {
        if (!dnn_source_read(source, array.spans[i], array.spans[i + 1], joined + done, error))
            return NULL;
        done += array.spans[i + 1];
    }
    return dnn_data_in_memory(heap, array.type, bytes / size, joined, error);
}
