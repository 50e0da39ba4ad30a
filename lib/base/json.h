/* JSON as text. Jansson overlooks some failed allocations; these functions do not. */
#ifndef DNN_BASE_JSON_H
#define DNN_BASE_JSON_H

#include <jansson.h>

#include "base/error.h"

/* A message gives the line and the cause. */
json_t *dnn_json_load(const char *text, dnn_error *error);

/* Returns NULL if memory runs out. Release with free(). */
char *dnn_json_dump(const json_t *json, size_t flags);

#endif
