/* Files of class names: one a line, or a table with a header. */
#include <ctype.h>
#include <string.h>

#include "api/model.h"
#include "base/text.h"
#include "graph/metadata.h"

enum { MAX_HEADER = 256 };

/* A table's column of names. The separator is 0 for a plain list. */
typedef struct column {
    char separator;
    int index;
} column;

/* Cuts off the next field, without its quotes if it has any; NULL after the last. */
static char *next_field(char **cursor, char separator)
{
    char *start = *cursor;
    char *closing = start && *start == '"' ? strchr(start + 1, '"') : NULL;
    if (!closing)
        return dnn_text_next(cursor, separator);
    *closing = '\0';
    *cursor = closing + 1;
    dnn_text_next(cursor, separator);
    return start + 1;
}

static column find_column(const char *line)
{
    column found = {line[strcspn(line, ",;\t")], 0};
    char header[MAX_HEADER] = "";
    for (size_t i = 0; line[i] && i + 1 < sizeof header; i++)
        header[i] = (char)tolower((unsigned char)line[i]);
    char *cursor = header;
    int best = -1;
    for (char *word; found.separator && (word = next_field(&cursor, found.separator));
         found.index++) {
        if (dnn_text_lists("name names display_name class_name", word))
            return found;
        if (best < 0 && dnn_text_lists("class classes label labels", word))
            best = found.index;
    }
    return best >= 0 ? (column){found.separator, best} : (column){0};
}

static bool gather_labels(char *text, char *labels, dnn_error *error)
{
    char *end = labels;
    column names = {0};
    char *line;
    for (int number = 1; (line = dnn_text_next(&text, '\n')); number++) {
        if (line[0] == '\0' || (line[0] == '#' && line[1] != '\0')) /* a lone # may be a class */
            continue;
        if (end == labels && !names.separator && (names = find_column(line)).separator)
            continue;
        if (names.separator && line[strspn(line, ",; \t")] == '\0') /* a spreadsheet's empty row */
            continue;
        char *label = line;
        for (int i = 0; names.separator && label && i <= names.index; i++)
            label = next_field(&line, names.separator);
        if (!label || !*label)
            return dnn_fail(error, "line %d: has no name in column %d", number, names.index + 1);
        end = stpcpy(stpcpy(end, label), "\n");
    }
    return end > labels || dnn_fail(error, "holds no labels");
}

bool dnn_store_labels(dnn_graph *graph, const char *path, dnn_error *error)
{
    dnn_pool pool = {0};
    char *text = dnn_text_read_file(path, &pool, error);
    char *labels = text ? dnn_pool_alloc(&pool, strlen(text) + 2, 1, error) : NULL;
    bool ok = labels && (gather_labels(text, labels, error) || dnn_fail_at(error, "%s", path)) &&
              dnn_graph_set_property(graph, DNN_KEY_LABELS, labels, error);
    dnn_pool_release(&pool);
    return ok;
}
