#include "import/torch/stream.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"

void dnn_torch_damaged(dnn_torch_stream *stream, const char *cause)
{
    if (!stream->failed)
        dnn_error_set(stream->error, "damaged at byte %" PRIu64 ": %s", stream->position, cause);
    stream->failed = true;
}

bool dnn_torch_expect(dnn_torch_stream *stream, int64_t count, size_t size)
{
    if (count < 0)
        dnn_torch_damaged(stream, "a size is negative");
    if (!stream->failed && (uint64_t)count > (stream->source->size - stream->position) / size) {
        dnn_error_set(stream->error,
                      "truncated: ends at byte %" PRIu64 ", in what starts at byte %" PRIu64,
                      stream->source->size, stream->position);
        stream->failed = true;
    }
    return !stream->failed;
}

static int peek(dnn_torch_stream *stream)
{
    uint64_t at = stream->position;
    if (stream->failed || at >= stream->source->size)
        return EOF;
    if (at >= stream->window_end) {
        size_t length = dnn_min_size(sizeof stream->window, stream->source->size - at);
        stream->window_start = at;
        stream->window_end = at + length;
        stream->failed =
            !dnn_source_read(stream->source, at, length, stream->window, stream->error);
    }
    return stream->failed ? EOF : stream->window[at - stream->window_start];
}

static void skip_line_end(dnn_torch_stream *stream)
{
    stream->position += peek(stream) == '\r';
    stream->position += peek(stream) == '\n';
}

void dnn_torch_read_bytes(dnn_torch_stream *stream, int64_t count, void *bytes)
{
    if (!dnn_torch_expect(stream, count, 1))
        return;
    if (!bytes)
        stream->position += (uint64_t)count;
    for (int64_t i = 0; bytes && i < count; i++, stream->position++)
        ((uint8_t *)bytes)[i] = (uint8_t)peek(stream);
    if (stream->is_ascii && count > 0)
        skip_line_end(stream);
}

enum { MAX_WORD = 64 };

static void read_word(dnn_torch_stream *stream, char word[MAX_WORD])
{
    while (isspace(peek(stream)))
        stream->position++;
    dnn_torch_expect(stream, 1, 1);
    size_t length = 0;
    for (int next; length + 1 < MAX_WORD && isgraph(next = peek(stream)); stream->position++)
        word[length++] = (char)next;
    word[length] = '\0';
    if (length == 0 || isgraph(peek(stream)))
        dnn_torch_damaged(stream, "a number should follow");
    skip_line_end(stream);
}

double dnn_torch_read_number(dnn_torch_stream *stream, dnn_type type)
{
    if (!stream->is_ascii) {
        uint64_t bits = 0;
        dnn_torch_read_bytes(stream, (int64_t)dnn_type_size(type), &bits);
        return stream->failed ? 0 : dnn_element_real(type, &bits, 0);
    }
    char word[MAX_WORD];
    read_word(stream, word);
    char *end;
    double number = strtod(word, &end);
    if (*end)
        dnn_torch_damaged(stream, "a number is malformed");
    return stream->failed ? 0 : number;
}

void dnn_torch_skip_numbers(dnn_torch_stream *stream, dnn_type type, int64_t count)
{
    size_t size = dnn_type_size(type);
    if (!stream->is_ascii || size == 1) {
        if (dnn_torch_expect(stream, count, size))
            dnn_torch_read_bytes(stream, count * (int64_t)size, NULL);
        return;
    }
    char word[MAX_WORD];
    dnn_torch_expect(stream, count, 1);
    for (int64_t i = 0; i < count && !stream->failed; i++)
        read_word(stream, word);
}
