/* JSON as text. Jansson overlooks some failed allocations; these functions do not. */
#ifndef DNN_BASE_JSON_H
#define DNN_BASE_JSON_H

#include <jansson.h>
#include <stdint.h>

#include "base/error.h"

/* The flag for files that we read back: dnn_text_read changes some characters unless escaped. */
enum { DNN_JSON_STORED = JSON_ENSURE_ASCII };

/* A message gives the line and the cause. */
json_t *dnn_json_load(const char *text, dnn_error *error);

/* Returns NULL if memory runs out. Release with free(). */
char *dnn_json_dump(const json_t *json, size_t flags);

/* Writes an indented file. Takes over `json`, which may be NULL after a failure. */
bool dnn_json_store(json_t *json, FILE *out, dnn_error *error);

/* Takes over both, either of which may be NULL after a failure. Returns the list, or NULL. */
json_t *dnn_json_append(json_t *list, json_t *item);

/* NULL if memory runs out. */
json_t *dnn_json_integers(const int64_t *numbers, size_t count);

#endif
