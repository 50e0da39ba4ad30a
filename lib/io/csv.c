#include "io/csv.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/c_locale.h"
#include "base/text.h"

typedef struct table {
    const char *separators;
    bool has_decimal_commas;
    bool has_row_names; /* in its first column */
    double *values;
    size_t count, columns;
    int first_line, last_line; /* of the numbers */
    int gap_line;              /* the first between those that was skipped; 0 if none was */
} table;

/* What a line's cells are. Its numbers are added after the table's. */
typedef struct row {
    size_t numbers;
    bool starts_empty;
    const char *other; /* the first cell that is no number; empty ones at the end do not count */
    size_t other_column;
} row;

static bool is_blank_or_comment(const char *line)
{
    return line[strspn(line, " \t,;\"")] == '\0' || (line[0] == '#' && !strchr("DNRV", line[1]));
}

static char **split_lines(char *text, int *count, dnn_heap *heap, dnn_error *error)
{
    *count = 1;
    for (const char *at = text; *at; at++)
        *count += *at == '\n';
    char **lines = dnn_heap_alloc(heap, (size_t)*count, sizeof *lines, error);
    for (int i = 0; lines && i < *count; i++) {
        lines[i] = strsep(&text, "\n");
        if (is_blank_or_comment(lines[i]) || strcmp(lines[i], "#") == 0)
            lines[i] = NULL;
    }
    return lines;
}

/* By the last line, since a title may have any punctuation. */
static const char *find_separators(char *const *lines, int count)
{
    while (count > 0 && !lines[count - 1])
        count--;
    const char *line = count > 0 ? dnn_text_trim(lines[count - 1]) : "";
    if (strchr(line, ';'))
        return ";";
    if (strchr(line, '|'))
        return "|";
    const char *tab = strchr(line, '\t');
    if (tab && tab[-1] != ',' && tab[strspn(tab, " \t")] != ',')
        return "\t";
    return strchr(line, ',') ? "," : " \t";
}

/* Where commas do not separate, one that is not followed by just three digits is a decimal comma.
 */
static bool finds_decimal_comma(char *const *lines, int count, char separator)
{
    for (int i = 0; i < count; i++) {
        bool is_quoted = false;
        for (const char *at = lines[i]; at && *at; at++) {
            is_quoted ^= *at == '"';
            if (*at != ',' || (separator == ',' && !is_quoted) || at == lines[i] ||
                !isdigit((unsigned char)at[-1]) || !isdigit((unsigned char)at[1]))
                continue;
            bool follows_lone_zero =
                at[-1] == '0' && (at - 1 == lines[i] || !isdigit((unsigned char)at[-2]));
            if (follows_lone_zero || strspn(at + 1, "0123456789") != 3)
                return true;
        }
    }
    return false;
}

/* NULL after the last. */
static char *next_cell(char **line, const char *separators)
{
    if (!*line)
        return NULL;
    char *start = *line + strspn(*line, separators[0] == ' ' ? " \t" : " ");
    char *closing = *start == '"' ? strchr(start + 1, '"') : NULL;
    *line = closing ? closing : start;
    strsep(line, separators);
    if (closing && closing[1 + strspn(closing + 1, " ")] == '\0') {
        *closing = '\0';
        start++;
    }
    return dnn_text_trim(start);
}

static bool read_number(const table *self, char *cell, double *value)
{
    char *comma = self->has_decimal_commas ? strchr(cell, ',') : NULL;
    if (self->has_decimal_commas && strchr(cell, '.'))
        return false;
    if (comma)
        *comma = '.';
    bool ok = !strpbrk(cell, "xX") && dnn_text_to_real(cell, value);
    if (comma)
        *comma = ',';
    return ok;
}

static row read_row(const table *self, char *line)
{
    row cells = {0};
    size_t column = 0, first_empty = 0;
    for (char *cell; (cell = next_cell(&line, self->separators));) {
        if (++column == 1)
            cells.starts_empty = !*cell;
        if (column == 1 && (self->has_row_names || (!*cell && self->columns == 0)))
            continue;
        if (!*cell) {
            first_empty = first_empty ? first_empty : column;
            continue;
        }
        bool is_number = read_number(self, cell, &self->values[self->count + cells.numbers]);
        cells.numbers += is_number;
        if (!cells.other && (first_empty || !is_number)) {
            cells.other = first_empty ? "" : cell;
            cells.other_column = first_empty ? first_empty : column;
        }
    }
    return cells;
}

/* pandas names its columns so, unless it is told otherwise. */
static bool counts_from_zero(const double *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i] != (double)i)
            return false;
    }
    return count > 0;
}

static bool refuse_cell(const row *cells, dnn_error *error)
{
    if (!*cells->other)
        return dnn_fail(error, "column %zu is empty", cells->other_column);
    return dnn_fail(error, "column %zu: '%.40s' is no number%s", cells->other_column, cells->other,
                    strchr(cells->other, ',') ? ", or may have a separator of thousands" : "");
}

static bool is_word(const char *cell)
{
    if (dnn_text_lists("NaN NAN nan -nan NA N/A n/a null NULL None inf -inf Inf -Inf", cell) ||
        *cell == '#')
        return false;
    while (*cell && !isalpha((unsigned char)*cell) && isascii(*cell))
        cell++;
    return *cell != '\0';
}

/* A line with a missing value is none. Where blanks separate, a title may have a number in it. */
static bool is_heading(const table *self, const row *cells)
{
    if (!cells->other)
        return cells->starts_empty && counts_from_zero(self->values, cells->numbers);
    bool is_prose = self->separators[0] == ' ' && cells->other_column == 1;
    return is_word(cells->other) && (cells->numbers == 0 || is_prose);
}

static bool add_line(table *self, char *line, int number, dnn_error *error)
{
    row cells = read_row(self, line);
    if (self->columns == 0) {
        if (is_heading(self, &cells)) {
            self->has_row_names = self->has_row_names || cells.starts_empty;
            return true;
        }
        if (cells.starts_empty && !self->has_row_names)
            return dnn_fail(error, "column 1 is empty");
        self->columns = cells.numbers;
        self->first_line = number;
    }
    if (cells.other)
        return refuse_cell(&cells, error);
    if (cells.numbers != self->columns)
        return dnn_fail(error, "has %zu numbers, but line %d has %zu", cells.numbers,
                        self->first_line, self->columns);
    if (self->count > 0 && self->gap_line == 0 && number > self->last_line + 1)
        self->gap_line = self->last_line + 1;
    self->last_line = number;
    self->count += cells.numbers;
    return true;
}

static bool read_table(table *self, char *text, dnn_heap *work, dnn_error *error)
{
    int count;
    char **lines = split_lines(text, &count, work, error);
    if (!lines)
        return false;
    self->separators = find_separators(lines, count);
    self->has_decimal_commas = finds_decimal_comma(lines, count, self->separators[0]);
    for (int i = 0; i < count; i++) {
        if (lines[i] && !add_line(self, lines[i], i + 1, error))
            return dnn_fail_at(error, "line %d", i + 1);
    }
    return self->count > 0 ||
           dnn_fail(error,
                    "not an npy array, an image or a table: it is text without rows of numbers");
}

static void note_doubts(const table *self, const char *name, dnn_error *error)
{
    if (self->columns > 1 && self->count > self->columns &&
        counts_from_zero(self->values, self->columns))
        dnn_note(error,
                 "%s: line %d counts from 0 as a header of pandas does, but is taken as data", name,
                 self->first_line);
    if (self->columns == 1 && self->gap_line > 0)
        dnn_note(error,
                 "%s: line %d has no number, and is skipped: if it is a missing value, fill it in",
                 name, self->gap_line);
}

bool dnn_csv_read(char *text, dnn_item *item, dnn_error *error)
{
    DNN_USE_C_LOCALE;
    dnn_heap work = {0};
    table self = {0};
    /* A number and its separator take two bytes or more. */
    self.values = dnn_heap_alloc(&item->heap, strlen(text) / 2 + 2, sizeof(double), error);
    bool ok = self.values && read_table(&self, text, &work, error);
    dnn_heap_release(&work);
    if (!ok)
        return false;
    note_doubts(&self, item->name, error);
    item->kind = DNN_ITEM_TABLE;
    item->shape = (dnn_shape){2, {(int64_t)(self.count / self.columns), (int64_t)self.columns}};
    item->data = dnn_data_in_memory(&item->heap, DNN_FLOAT64, self.count, self.values, error);
    return item->data != NULL;
}
