/* What emitted code's net_trace sends, as a terminal has logged it. Each line is
 *
 *     dnn-trace 1                                              the start, and the version
 *     dnn-layer NUMBER TYPE SHAPE nhwc|plain SCALE ZERO NAME   numbered from 0, in order
 *     dnn-bytes NUMBER OFFSET HEX                              little-endian
 *     dnn-cycles NUMBER COUNT                                  these add up
 *     dnn-end
 *
 * after anything at all, such as a time stamp. Other lines are the firmware's own. */
#ifndef DNN_IO_TRACE_H
#define DNN_IO_TRACE_H

#include "io/dump.h"
#include "tensor/data.h"

typedef struct dnn_traced_layer {
    dnn_dump_layer layer; /* without a file */
    dnn_type type;
    dnn_shape shape;
    uint8_t *bytes;
    size_t byte_count, received;
    int64_t cycles;
} dnn_traced_layer;

typedef struct dnn_trace {
    dnn_traced_layer *layers;
    int count;
    bool has_cycles;
} dnn_trace;

/* Reads the first run in the file, which must be whole. */
bool dnn_trace_read(const char *path, dnn_heap *heap, dnn_trace *trace, dnn_error *error);

#endif
