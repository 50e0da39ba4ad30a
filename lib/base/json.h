/* JSON as text. Jansson overlooks some failed allocations; these functions do not. */
#ifndef DNN_BASE_JSON_H
#define DNN_BASE_JSON_H

#include <jansson.h>

#include "base/error.h"

/* The flag for files that we read back: dnn_text_read changes some characters unless escaped. */
enum { DNN_JSON_STORED = JSON_ENSURE_ASCII };

/* A message gives the line and the cause. */
json_t *dnn_json_load(const char *text, dnn_error *error);

/* Returns NULL if memory runs out. Release with free(). */
char *dnn_json_dump(const json_t *json, size_t flags);

#endif
