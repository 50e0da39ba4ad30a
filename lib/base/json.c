#include "base/json.h"

#include <errno.h>
#include <stdlib.h>

#include "dnn/dnn.h"

void dnn_set_json_allocator(void *(*allocate)(size_t size))
{
    json_set_alloc_funcs(allocate, free);
}

json_t *dnn_json_load(const char *text, dnn_error *error)
{
    json_error_t problem;
    errno = 0;
    json_t *json = json_loads(text, JSON_DECODE_ANY, &problem);
    /* Jansson drops the letters that it has no memory for, and may still succeed. */
    if (errno == ENOMEM || (!json && !problem.text[0])) {
        json_decref(json);
        dnn_error_set_as(error, DNN_ERROR_OUT_OF_MEMORY, "out of memory");
        return NULL;
    }
    if (!json)
        dnn_error_set(error, "line %d: %s", problem.line, problem.text);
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

bool dnn_json_store(json_t *json, FILE *out, dnn_error *error)
{
    char *text = dnn_json_dump(json, DNN_JSON_STORED | JSON_INDENT(1));
    json_decref(json);
    if (!text)
        return dnn_fail_as(error, DNN_ERROR_OUT_OF_MEMORY, "out of memory");
    fprintf(out, "%s\n", text);
    free(text);
    return true;
}

json_t *dnn_json_append(json_t *list, json_t *item)
{
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

json_t *dnn_json_integers(const int64_t *numbers, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        list = dnn_json_append(list, json_integer(numbers[i]));
    return list;
}
