/* Parsing protobuf files without loading their bulk.
 *
 * Where a schema has a field X and a `repeated uint64 X_span`, a length-delimited X is not copied:
 * its offset and length in the file are appended to X_span instead. */
#ifndef DNN_IMPORT_PROTOBUF_WIRE_H
#define DNN_IMPORT_PROTOBUF_WIRE_H

#include <protobuf-c/protobuf-c.h>

#include "tensor/data.h"

/* The message lives in `heap`. */
void *dnn_protobuf_read(dnn_source *source, const ProtobufCMessageDescriptor *descriptor,
                        dnn_heap *heap, dnn_error *error);

/* A repeated fixed-size field, as it was found: in spans of the file, or written one by one. */
typedef struct dnn_protobuf_array {
    dnn_type type;
    const uint64_t *spans;
    size_t span_numbers;
    const void *loose;
    size_t loose_count;
} dnn_protobuf_array;

const dnn_data *dnn_protobuf_data(dnn_source *source, dnn_protobuf_array array, dnn_heap *heap,
                                  dnn_error *error);

enum { DNN_MAX_VARINT_BYTES = 10 };

/* Writes the tag and length that start a length-delimited field, and returns their size. */
size_t dnn_protobuf_field_start(uint32_t number, uint64_t length,
                                uint8_t bytes[2 * DNN_MAX_VARINT_BYTES]);

#endif
