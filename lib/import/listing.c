/* Listing the operators that a format reads. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "graph/operator.h"
#include "import/import.h"
#include "report/table.h"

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

/* Sorted, and each once. */
static dnn_kind_list kinds_of(const dnn_model_format *format, dnn_heap *heap, dnn_error *error)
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

bool dnn_operator_report(dnn_output *output, dnn_error *error)
{
    dnn_heap heap = {0};
    dnn_table table = {0};
    bool ok = true;
    for (int i = 0; ok && dnn_model_format_at(i); i++) {
        const dnn_model_format *format = dnn_model_format_at(i);
        dnn_kind_list list = kinds_of(format, &heap, error);
        ok = !list.failed;
        for (size_t j = 0; j < list.count; j++) {
            const dnn_operator *op =
                format == &dnn_onnx_format ? dnn_operator_named(list.kinds[j]) : NULL;
            dnn_report_row row = {0};
            dnn_row_text(&row, "format", format->name);
            dnn_row_text(&row, "operator", list.kinds[j]);
            dnn_row_text(&row, "inputs", op && op->needs_constants ? "constant" : "any");
            dnn_table_add(&table, dnn_row_finish(&row));
        }
    }
    ok = ok && dnn_table_write(&table, false, output, error);
    dnn_table_release(&table);
    dnn_heap_release(&heap);
    return ok;
}
