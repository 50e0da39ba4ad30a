#include "io/labels.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/cells.h"
#include "base/text.h"

typedef struct label_table {
    char separator;                 /* 0 for a plain list */
    int name_column, number_column; /* -1 if there is none */
    int64_t last_number;
    dnn_cells cells;
} label_table;

/* The first cell that is one of the `words`, in any case; -1 if none is. */
static int find_column(const dnn_cells *header, const char *words)
{
    for (int i = 0; i < header->count; i++) {
        char word[32] = "";
        for (size_t j = 0; header->items[i][j] && j + 1 < sizeof word; j++)
            word[j] = (char)tolower((unsigned char)header->items[i][j]);
        if (dnn_text_lists(words, word))
            return i;
    }
    return -1;
}

/* Returns whether the line is a table's header. */
static bool read_header(label_table *table, const char *line)
{
    char separator = line[strcspn(line, ",;\t")];
    if (!separator || !dnn_split_text_cells(line, separator, &table->cells))
        return false;
    table->name_column = find_column(&table->cells, "name names display_name class_name");
    if (table->name_column < 0)
        table->name_column = find_column(&table->cells, "class classes label labels");
    if (table->name_column < 0)
        return false;
    table->number_column = find_column(&table->cells, "id idx index class_id");
    table->last_number = INT64_MIN;
    table->separator = separator;
    return true;
}

static const char *cell_at(const label_table *table, int column)
{
    return column >= 0 && column < table->cells.count ? table->cells.items[column] : "";
}

/* Rows count by their order, so a table that was sorted by name would give wrong labels. */
static bool check_order(label_table *table, dnn_error *error)
{
    int64_t number;
    if (!dnn_text_to_integer(cell_at(table, table->number_column), &number) || number < 0)
        return true;
    if (number < table->last_number)
        return dnn_fail(error,
                        "class %" PRId64 " comes after class %" PRId64
                        ": put the rows in the model's order, or remove column %d if they are",
                        number, table->last_number, table->number_column + 1);
    table->last_number = number;
    return true;
}

/* The label is empty for a spreadsheet's empty row. */
static bool read_row(label_table *table, const char *line, const char **label, dnn_error *error)
{
    if (!dnn_split_text_cells(line, table->separator, &table->cells))
        return dnn_fail(error, "is too long, or leaves a quote open");
    *label = cell_at(table, table->name_column);
    if (table->cells.count > 0 && !**label)
        return dnn_fail(error, "has no name in column %d", table->name_column + 1);
    return check_order(table, error);
}

/* A lone # may be a class. */
static bool is_blank_or_comment(const char *line)
{
    const char *start = line + strspn(line, " \t");
    return !*start || (*start == '#' && start[1 + strspn(start + 1, " \t")]);
}

static bool gather_labels(char *text, char *labels, dnn_error *error)
{
    char *end = labels;
    label_table table = {0};
    char *line;
    for (int number = 1; (line = strsep(&text, "\n")); number++) {
        bool is_first = end == labels && !table.separator;
        if (is_blank_or_comment(line) || (is_first && read_header(&table, line)))
            continue;
        const char *label;
        if (!table.separator)
            label = dnn_text_trim(line);
        else if (!read_row(&table, line, &label, error))
            return dnn_fail_at(error, "line %d", number);
        if (*label)
            end = stpcpy(stpcpy(end, label), "\n");
    }
    return end > labels || dnn_fail(error, "holds no labels");
}

char *dnn_read_labels(const char *path, dnn_heap *heap, dnn_error *error)
{
    char *text = dnn_text_read_file(path, heap, error);
    char *labels = text ? dnn_heap_alloc(heap, strlen(text) + 2, 1, error) : NULL;
    bool ok = labels && (gather_labels(text, labels, error) || dnn_fail_at(error, "%s", path));
    return ok ? labels : NULL;
}
