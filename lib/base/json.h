/* JSON as text. */
#ifndef DNN_BASE_JSON_H
#define DNN_BASE_JSON_H

#include <jansson.h>

/* As json_dumps, which can drop a key and still succeed when an allocation fails. This returns
 * NULL then. Release with free(). */
char *dnn_json_dump(const json_t *json, size_t flags);

#endif
