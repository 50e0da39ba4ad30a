/* Listing the operators that a format reads. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "import/import.h"

void dnn_list_kinds(dnn_kind_list *list, const char *kinds)
{
    char *rest = list->failed ? NULL : dnn_heap_printf(list->heap, list->error, "%s", kinds);
    list->failed = !rest;
    for (const char *kind; !list->failed && (kind = dnn_text_next(&rest, ' '));) {
        const char **longer =
            dnn_heap_extend(list->heap, list->kinds, list->count, sizeof kind, list->error);
        list->failed = !longer;
        if (longer) {
            longer[list->count++] = kind;
            list->kinds = longer;
        }
    }
}

static int compare_kinds(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

dnn_kind_list dnn_kinds_of(const dnn_model_format *format, dnn_heap *heap, dnn_error *error)
{
    dnn_kind_list list = {.heap = heap, .error = error};
    format->list(&list);
    if (list.count > 0)
        qsort(list.kinds, list.count, sizeof *list.kinds, compare_kinds);
    size_t kept = 0;
    for (size_t i = 0; i < list.count; i++) {
        if (kept == 0 || strcmp(list.kinds[i], list.kinds[kept - 1]) != 0)
            list.kinds[kept++] = list.kinds[i];
    }
    list.count = kept;
    return list;
}
