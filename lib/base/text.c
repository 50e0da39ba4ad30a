#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool has_utf16_mark(const uint8_t *head, size_t count)
{
    return count >= 2 && (memcmp(head, "\xff\xfe", 2) == 0 || memcmp(head, "\xfe\xff", 2) == 0);
}

bool dnn_text_probe(const uint8_t *head, size_t count)
{
    if (has_utf16_mark(head, count))
        return true;
    for (size_t i = 0; i < count; i++) {
        bool is_dos_end_mark = head[i] == '\x1a' && i + 1 == count;
        if (head[i] < ' ' && !isspace(head[i]) && !is_dos_end_mark)
            return false;
    }
    return true;
}

static char *to_utf8(const char *encoding, char *bytes, size_t *count, dnn_heap *heap,
                     dnn_error *error)
{
    size_t room = 3 * *count;
    char *text = dnn_heap_alloc(heap, room + 1, 1, error);
    if (!text)
        return NULL;
    char *end = text;
    iconv_t converter = iconv_open("UTF-8", encoding);
    bool ok = (intptr_t)converter != -1;
    if (ok) {
        ok = iconv(converter, &bytes, count, &end, &room) != (size_t)-1;
        iconv_close(converter);
    }
    if (!ok) {
        dnn_error_set(error, "is neither UTF-8 nor %s text", encoding);
        return NULL;
    }
    *count = (size_t)(end - text);
    return text;
}

static void normalize(char *text)
{
    char *out = text;
    for (const char *in = text; *in; in++) {
        if (strncmp(in, "\xef\xbb\xbf", 3) == 0) {
            in += 2;
        } else if (strncmp(in, "\xc2\xa0", 2) == 0) {
            *out++ = ' ';
            in++;
        } else if (*in == '\r') {
            if (in[strspn(in, "\r")] != '\n')
                *out++ = '\n';
        } else if (strcmp(in, "\x1a") != 0) {
            *out++ = *in;
        }
    }
    *out = '\0';
}

char *dnn_text_decode(char *text, size_t count, dnn_heap *heap, dnn_error *error)
{
    if (has_utf16_mark((const uint8_t *)text, count))
        text = to_utf8("UTF-16", text, &count, heap, error);
    else if (!dnn_text_is_utf8(text))
        text = to_utf8("WINDOWS-1252", text, &count, heap, error);
    if (!text)
        return NULL;
    if (strlen(text) != count) {
        dnn_error_set(error, "is not text: it has a zero byte");
        return NULL;
    }
    normalize(text);
    return text;
}

static bool check_size(uint64_t size, dnn_error *error)
{
    return size <= DNN_MAX_TEXT_BYTES ||
           dnn_fail(error, "text files may have %d MiB at most", DNN_MAX_TEXT_BYTES >> 20);
}

/* Stops at the limit, as a pipe may never end. */
static bool copy_pipe(dnn_source *pipe, dnn_source *copy, dnn_error *error)
{
    copy->size = 0;
    for (size_t count = 1; count > 0; copy->size += count) {
        uint8_t bytes[DNN_SOURCE_ARRIVED_BYTES];
        if (!check_size(copy->size, error) ||
            !dnn_source_peek_arrived(pipe, copy->size, bytes, &count, error) ||
            !dnn_temporary_write(copy->descriptor, copy->size, count, bytes, error))
            return false;
    }
    return true;
}

static char *read_whole(dnn_source *source, dnn_heap *heap, dnn_error *error)
{
    if (!check_size(source->size, error))
        return NULL;
    size_t count = source->size;
    char *text = dnn_heap_alloc(heap, count + 1, 1, error);
    if (!text || !dnn_source_read(source, 0, count, text, error))
        return NULL;
    return dnn_text_decode(text, count, heap, error);
}

char *dnn_text_read(dnn_source *source, dnn_heap *heap, dnn_error *error)
{
    if (!source->is_pipe)
        return read_whole(source, heap, error);
    dnn_source *copy = dnn_source_temporary(source->name, error);
    char *text = copy && copy_pipe(source, copy, error) ? read_whole(copy, heap, error) : NULL;
    dnn_source_close(copy);
    return text;
}

char *dnn_text_read_file(const char *path, dnn_heap *heap, dnn_error *error)
{
    dnn_source *source = dnn_source_open(path, error);
    if (!source)
        return NULL;
    char *text = dnn_text_read(source, heap, error);
    if (!text)
        dnn_error_locate(error, "%s", source->name);
    dnn_source_close(source);
    return text;
}

char *dnn_text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    char *end = text + strlen(text);
    while (end > text && isspace((unsigned char)end[-1]))
        *--end = '\0';
    return text;
}

char *dnn_text_next(char **cursor, char separator)
{
    char *piece = *cursor;
    if (!*piece)
        return NULL;
    char *end = strchrnul(piece, separator);
    *cursor = *end ? end + 1 : end;
    *end = '\0';
    return dnn_text_trim(piece);
}

bool dnn_text_to_integer(const char *text, int64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return end != text && !*end && errno == 0;
}

bool dnn_text_to_real(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    return end != text && !*end && isfinite(*value);
}

bool dnn_text_lists(const char *words, const char *word)
{
    size_t length = strlen(word);
    while (*words) {
        size_t span = strcspn(words, " ");
        if (span == length && strncmp(words, word, length) == 0)
            return true;
        words += span + (words[span] == ' ');
    }
    return false;
}
