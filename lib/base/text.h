/* Text files as people save them. */
#ifndef DNN_BASE_TEXT_H
#define DNN_BASE_TEXT_H

#include "base/characters.h"
#include "base/source.h"

enum { DNN_MAX_TEXT_BYTES = 64 << 20 };

/* Whether a file's first bytes could be text in an encoding that dnn_text_read takes. */
bool dnn_text_probe(const uint8_t *head, size_t count);

/* The whole source as UTF-8, from UTF-8, UTF-16 with a byte-order mark or Windows-1252. The
 * mark is dropped, every line ends in "\n" alone, and no-break spaces become spaces. */
char *dnn_text_read(dnn_source *source, dnn_heap *heap, dnn_error *error);

/* The same for `count` bytes with a zero after them, which it may change and return. */
char *dnn_text_decode(char *text, size_t count, dnn_heap *heap, dnn_error *error);

/* The same for a path; messages name it. */
char *dnn_text_read_file(const char *path, dnn_heap *heap, dnn_error *error);

/* Cuts the text at `*cursor` at the next `separator`, and returns that piece without the white
 * space around it. NULL after the last piece; a final separator starts no new one. */
char *dnn_text_next(char **cursor, char separator);

char *dnn_text_trim(char *text);

/* Both take the whole text or nothing. */
bool dnn_text_to_integer(const char *text, int64_t *value);
bool dnn_text_to_real(const char *text, double *value);

/* Whether `word` is one of the space-separated `words`. */
bool dnn_text_lists(const char *words, const char *word);

#endif
