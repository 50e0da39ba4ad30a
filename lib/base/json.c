#include "base/json.h"

#include <stdlib.h>

char *dnn_json_dump(const json_t *json, size_t flags)
{
    size_t length = json_dumpb(json, NULL, 0, flags);
    char *text = length > 0 ? calloc(length + 1, 1) : NULL;
    if (text && json_dumpb(json, text, length, flags) == length)
        return text;
    free(text);
    return NULL;
}
