/* The numbers and bytes of a Torch7 file. After a failure, reads do nothing and give 0. */
#ifndef DNN_IMPORT_TORCH_STREAM_H
#define DNN_IMPORT_TORCH_STREAM_H

#include "base/source.h"
#include "tensor/type.h"

typedef struct dnn_torch_stream {
    dnn_source *source;
    dnn_error *error;
    bool is_ascii;
    bool failed;
    uint64_t position;
    uint64_t window_start, window_end;
    uint8_t window[4096];
} dnn_torch_stream;

/* Records that the file is damaged at this position, unless there already is a failure. */
void dnn_torch_damaged(dnn_torch_stream *stream, const char *cause);

/* Whether `count` things of at least `size` bytes each can still follow; fails if not. */
bool dnn_torch_expect(dnn_torch_stream *stream, int64_t count, size_t size);

double dnn_torch_read_number(dnn_torch_stream *stream, dnn_type type);

void dnn_torch_skip_numbers(dnn_torch_stream *stream, dnn_type type, int64_t count);

/* Bytes are raw in ASCII files too. NULL skips them. */
void dnn_torch_read_bytes(dnn_torch_stream *stream, int64_t count, void *bytes);

#endif
