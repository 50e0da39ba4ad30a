#include "import/class_names.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "graph/metadata.h"

/* Each of these moves `*at` past what it has read, and returns whether that was there. */

static bool skip(const char **at, const char *expected)
{
    *at += strspn(*at, " \n");
    size_t length = strlen(expected);
    bool is_there = strncmp(*at, expected, length) == 0;
    *at += is_there ? length : 0;
    return is_there;
}

/* Python escapes only quotes, backslashes and what cannot be printed. That becomes a space. */
static char read_escape(const char **at)
{
    char letter = *(*at)++;
    size_t digits = 0;
    if (strchr("\\'\"", letter))
        return letter;
    if (letter == 'x')
        digits = 2;
    else if (letter == 'u' || letter == 'U')
        digits = letter == 'u' ? 4 : 8;
    *at += strnlen(*at, digits);
    return ' ';
}

static bool copy_string(const char **at, char **out)
{
    if (!skip(at, "'") && !skip(at, "\""))
        return false;
    char quote = (*at)[-1];
    while (**at && **at != quote && **at != '\n') {
        char letter = *(*at)++;
        *(*out)++ = (char)(letter == '\\' && **at ? read_escape(at) : letter);
    }
    return *(*at)++ == quote;
}

/* One a line. They take no more room than the dictionary. */
static bool copy_names(const char *at, char *out)
{
    if (!skip(&at, "{"))
        return false;
    int index = 0;
    do {
        char key[16];
        snprintf(key, sizeof key, "%d:", index++);
        if (!skip(&at, key) || !copy_string(&at, &out))
            return false;
        *out++ = '\n';
    } while (skip(&at, ","));
    return skip(&at, "}");
}

bool dnn_parse_class_names(const char *text, dnn_heap *heap, const char **labels, dnn_error *error)
{
    char *lines = dnn_heap_alloc(heap, strlen(text) + 1, 1, error);
    *labels = lines && copy_names(text, lines) && dnn_text_is_utf8(lines) ? lines : NULL;
    return lines != NULL;
}

/* A list of scores or a stack of planes has an axis of classes. A lone plane stands for two. */
static bool scores_other_classes(const dnn_shape *shape, int64_t count)
{
    int long_axes = 0;
    for (int axis = 1; axis < shape->rank; axis++) {
        if (shape->dims[axis] == count && count > 1)
            return false;
        long_axes += shape->dims[axis] != 1;
    }
    return shape->rank == 4 ? long_axes != 2 || count != 2 : long_axes <= 1;
}

bool dnn_adopt_class_names(dnn_graph *graph, const char *labels, dnn_error *error)
{
    int64_t count = 0;
    for (const char *at = labels; *at; at++)
        count += *at == '\n';
    if (dnn_graph_property(graph, DNN_KEY_LABELS) ||
        (dnn_result_count(graph) == 1 && scores_other_classes(&graph->outputs[0]->shape, count)))
        return true;
    return dnn_graph_set_property(graph, DNN_KEY_LABELS, labels, error);
}
