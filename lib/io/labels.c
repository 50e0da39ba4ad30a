#include "io/labels.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "io/item.h"
#include "io/labels/forms.h"

static const char BLANKS[] = " \t\n";

bool dnn_label_add(dnn_label_list *list, const char *name, int64_t number, dnn_error *error)
{
    char *copy = dnn_heap_printf(list->heap, error, "%s", name);
    dnn_class_name *items =
        dnn_heap_extend(list->heap, list->items, list->count, sizeof *items, error);
    if (!copy || !items)
        return false;
    for (char *at = copy; (at = strpbrk(at, "\r\n"));)
        *at = ' ';
    items[list->count] = (dnn_class_name){dnn_text_trim(copy), number, list->count};
    list->items = items;
    list->count++;
    return true;
}

/* Whether the text opens a list or a dictionary with one of `letters`, and closes one. A plain list
 * may start with a name like [PAD] or [0, 10), which is closed on its own line. */
static bool opens_with(const char *text, const char *letters)
{
    if (*text != '{' && *text != '[')
        return false;
    size_t length = strcspn(text, "\n");
    int depth = 0;
    for (size_t i = 0; i < length; i++)
        depth += (strchr("[{(", text[i]) != NULL) - (strchr("]})", text[i]) != NULL);
    if (depth == 0 && text[length])
        return false;
    char next = text[1 + strspn(text + 1, BLANKS)];
    return next && strchr(letters, next) && strchr("}]", text[strlen(text) - 1]);
}

static bool has_yaml_names(const char *text)
{
    return strstr(text, "names:") == text || strstr(text, "\nnames:");
}

/* The content decides where the name does not, as for a pipe. Python prints what YAML can read. */
static bool gather(char *text, const char *path, dnn_label_list *list, dnn_error *error)
{
    bool is_yaml = dnn_has_extension(path, ".yaml .yml");
    const char *start = text + strspn(text, BLANKS);
    for (size_t end = strlen(text); end > 0 && strchr(BLANKS, text[end - 1]);)
        text[--end] = '\0';
    bool is_json = !is_yaml && (dnn_has_extension(path, ".json") || opens_with(start, "\"[{"));
    if (!is_json && !is_yaml && !has_yaml_names(text) && !opens_with(start, "'0123456789"))
        return dnn_labels_from_lines(text, path, list, error);
    json_t *tree = is_json ? dnn_json_load(text, error) : dnn_yaml_load(text, error);
    bool ok = tree && dnn_labels_from_tree(tree, list, error);
    json_decref(tree);
    return ok;
}

static int compare_labels(const void *left, const void *right)
{
    const dnn_class_name *a = left;
    const dnn_class_name *b = right;
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    return a->place < b->place ? -1 : 1;
}

/* Numbers that repeat can only confirm the file's order. */
static bool put_in_order(dnn_label_list *list, const char *path, dnn_error *error)
{
    dnn_class_name *items = list->items;
    qsort(items, list->count, sizeof *items, compare_labels);
    bool has_moved = false;
    const dnn_class_name *repeat = NULL;
    for (size_t i = 0; i < list->count; i++) {
        has_moved = has_moved || items[i].place != i;
        if (i > 0 && items[i].number == items[i - 1].number)
            repeat = &items[i];
    }
    if (has_moved && repeat)
        return dnn_fail(error, "'%s' and '%s' both have the number %" PRId64, repeat[-1].name,
                        repeat->name, repeat->number);
    int64_t first = items[0].number;
    int64_t last = items[list->count - 1].number;
    if (!repeat && (uint64_t)last - (uint64_t)first >= list->count)
        dnn_note(error,
                 "%s: its %zu classes have numbers from %" PRId64 " to %" PRId64
                 ": they are renumbered from 0 in that order, without the gaps",
                 path, list->count, first, last);
    return true;
}

static char *join(const dnn_label_list *list, dnn_error *error)
{
    size_t size = 1;
    for (size_t i = 0; i < list->count; i++)
        size += strlen(list->items[i].name) + 1;
    char *lines = dnn_heap_alloc(list->heap, size, 1, error);
    char *end = lines;
    for (size_t i = 0; lines && i < list->count; i++)
        end = stpcpy(stpcpy(end, list->items[i].name), "\n");
    return lines;
}

char *dnn_read_labels(const char *path, dnn_heap *heap, dnn_error *error)
{
    char *text = dnn_text_read_file(path, heap, error);
    if (!text)
        return NULL;
    dnn_label_list list = {.heap = heap};
    if (gather(text, path, &list, error) &&
        (list.count > 0 || dnn_fail(error, "holds no labels")) && put_in_order(&list, path, error))
        return join(&list, error);
    dnn_error_locate(error, "%s", path);
    return NULL;
}
