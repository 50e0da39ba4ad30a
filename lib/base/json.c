#include "base/json.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

/* Jansson collects each token in a buffer whose size doubles. If that fails it drops letters, and
 * then reads past the buffer. So the text goes in as ["   ...   ",TEXT]: the blank string grows
 * the buffer once and for all, a byte at a time, and the reading stops if memory runs out. */
typedef struct padded_text {
    size_t blanks, position;
    const char *rest;
    bool lacks_memory, is_closed;
} padded_text;

static size_t longest_token(const char *text)
{
    size_t longest = 0;
    bool is_in_string = false;
    for (size_t length = 1; *text; text++, length++) {
        longest = dnn_max_size(longest, length);
        if (*text == '\\' && text[1]) {
            text++;
            length++;
        } else if (*text == '"') {
            is_in_string = !is_in_string;
        } else if (*text == ',' && !is_in_string) {
            length = 0;
        }
    }
    return longest;
}

static const char FRAME[] = "[\"\","; /* the blanks go in its middle */

static char padding_at(size_t position, size_t blanks)
{
    if (position < 2)
        return FRAME[position];
    if (position < 2 + blanks)
        return ' ';
    return FRAME[position - blanks];
}

static size_t read_padded(void *buffer, size_t size, void *context)
{
    padded_text *self = context;
    char *letters = buffer;
    if (self->position < self->blanks + strlen(FRAME)) {
        self->lacks_memory = errno == ENOMEM;
        *letters = padding_at(self->position++, self->blanks);
        return self->lacks_memory ? 0 : 1;
    }
    size_t count = strnlen(self->rest, size);
    memcpy(letters, self->rest, count);
    self->rest += count;
    if (count == 0 && !self->is_closed) {
        letters[count++] = ']';
        self->is_closed = true;
    }
    return count;
}

json_t *dnn_json_load(const char *text, dnn_error *error)
{
    /* Just past a power of two, the closing quote finds room. */
    padded_text padded = {.blanks = 16, .rest = text};
    for (size_t needed = longest_token(text); padded.blanks < needed;)
        padded.blanks *= 2;
    json_error_t problem;
    errno = 0;
    json_t *pair = json_load_callback(read_padded, &padded, 0, &problem);
    json_t *json = json_array_size(pair) == 2 ? json_incref(json_array_get(pair, 1)) : NULL;
    if (!pair && (padded.lacks_memory || errno == ENOMEM || !problem.text[0]))
        dnn_error_set(error, "out of memory");
    else if (!pair && !padded.is_closed)
        dnn_error_set(error, "line %d: %s", problem.line, problem.text);
    else if (!json)
        dnn_error_set(error, "is not one whole JSON value");
    json_decref(pair);
    return json;
}

/* json_dumps can drop a key and still succeed. */
char *dnn_json_dump(const json_t *json, size_t flags)
{
    size_t length = json_dumpb(json, NULL, 0, flags);
    char *text = length > 0 ? calloc(length + 1, 1) : NULL;
    if (text && json_dumpb(json, text, length, flags) == length)
        return text;
    free(text);
    return NULL;
}
