/* Protobuf's text format, as a tree without a schema. */
#ifndef DNN_IMPORT_PROTOBUF_TEXT_H
#define DNN_IMPORT_PROTOBUF_TEXT_H

#include "base/memory.h"

/* A list such as `dim: [1, 2]` becomes one field per item. */
typedef struct dnn_text_field dnn_text_field;
struct dnn_text_field {
    const char *name;
    const char *value; /* unquoted and unescaped; NULL for a message */
    size_t value_length;
    int line;
    bool is_used; /* set by dnn_text_find, so that what nobody asked for can be refused */
    dnn_text_field *children, *next;
};

/* Whether the first word that is no comment is one of the space-separated `names`. */
bool dnn_text_starts_with_field(const char *text, const char *names);

/* Returns the outermost message. */
dnn_text_field *dnn_text_parse(const char *text, dnn_heap *heap, dnn_error *error);

/* The first field of that name in `message`, which may be NULL; and the one after `field`. */
dnn_text_field *dnn_text_find(const dnn_text_field *message, const char *name);
dnn_text_field *dnn_text_find_next(const dnn_text_field *field);

#endif
