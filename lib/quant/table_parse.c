/* From the text of a table of formats to its cells. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/cells.h"
#include "base/text.h"
#include "quant/table.h"

const char *const dnn_column_names[DNN_COLUMN_COUNT] = {
    "layer",     "frac_w", "frac_din", "frac_dout", "scale_din", "zero_din",  "scale_dout",
    "zero_dout", "bits_w", "bits_din", "bits_dout", "bias",      "equalised",
};

const dnn_table_side dnn_din_columns = {DNN_COLUMN_FRAC_DIN, DNN_COLUMN_SCALE_DIN,
                                        DNN_COLUMN_ZERO_DIN, DNN_COLUMN_BITS_DIN};
const dnn_table_side dnn_dout_columns = {DNN_COLUMN_FRAC_DOUT, DNN_COLUMN_SCALE_DOUT,
                                         DNN_COLUMN_ZERO_DOUT, DNN_COLUMN_BITS_DOUT};

/* The header is sought among so many lines. */
enum { MOST_TITLE_LINES = 1000 };

typedef struct parser {
    char **lines;
    int line_count;
    dnn_cells cells;
    int header_line; /* from 0 */
    char separator;
    int width;
    int columns[DNN_MAX_CELLS]; /* -1 for those that mean nothing here */
    dnn_heap *heap;
    dnn_error *error;
} parser;

/* Case, spaces and punctuation do not count. */
static bool is_same_word(const char *text, const char *word)
{
    for (;; text++, word++) {
        text += strspn(text, " _-.");
        word += *word == '_';
        if (tolower((unsigned char)*text) != *word)
            return false;
        if (!*word)
            return true;
    }
}

static int column_named(const char *name)
{
    for (int column = 0; column < DNN_COLUMN_COUNT; column++) {
        if (is_same_word(name, dnn_column_names[column]))
            return column;
    }
    if (is_same_word(name, "name") || is_same_word(name, "layer_name"))
        return DNN_COLUMN_LAYER;
    return is_same_word(name, "equalized") ? DNN_COLUMN_EQUALISED : -1;
}

static bool holds_numbers(int column)
{
    return column > DNN_COLUMN_LAYER && column < DNN_COLUMN_BIAS;
}

static bool is_open(const char *cell)
{
    return !*cell || strcmp(cell, "-") == 0 || strcasecmp(cell, "auto") == 0;
}

/* A title may name columns too, but among other words. */
static int header_score(const dnn_cells *cells)
{
    int known = 0;
    bool has_format = false;
    for (int i = 0; i < cells->count; i++) {
        int column = column_named(cells->items[i]);
        known += column >= 0;
        has_format = has_format || holds_numbers(column);
    }
    return has_format ? (known + 1) * DNN_MAX_CELLS - (cells->count - known) : 0;
}

static bool find_header(parser *self)
{
    int best = 0;
    for (int line = 0; line < self->line_count && line < MOST_TITLE_LINES; line++) {
        for (const char *separator = DNN_CELL_SEPARATORS; *separator; separator++) {
            bool splits = dnn_split_cells(self->lines[line], *separator, &self->cells);
            int score = splits ? header_score(&self->cells) : 0;
            if (score > best) {
                best = score;
                self->header_line = line;
                self->separator = *separator;
            }
        }
    }
    return best > 0 ||
           dnn_fail(self->error, "no line is a header like 'layer frac_w frac_din frac_dout'");
}

static bool read_header(parser *self)
{
    bool is_present[DNN_COLUMN_COUNT] = {0};
    dnn_split_cells(self->lines[self->header_line], self->separator, &self->cells);
    self->width = self->cells.count;
    for (int i = 0; i < self->width; i++) {
        const char *name = self->cells.items[i];
        int column = self->columns[i] = column_named(name);
        if (column >= 0 && is_present[column])
            return dnn_fail(self->error, "line %d: column '%s' comes twice: remove one",
                            self->header_line + 1, name);
        if (column < 0 && (strncasecmp(name, "frac", 4) == 0 || strncasecmp(name, "bits", 4) == 0))
            return dnn_fail(self->error,
                            "line %d: there is no column '%s': end it in _w, _din or _dout",
                            self->header_line + 1, name);
        if (column < 0 &&
            (strncasecmp(name, "scale_", 6) == 0 || strncasecmp(name, "zero_", 5) == 0))
            dnn_note(self->error,
                     "the table's column '%s' is skipped: those that count are "
                     "scale_din, zero_din, scale_dout and zero_dout",
                     name);
        if (column >= 0)
            is_present[column] = true;
    }
    return true;
}

/* A row may stop before columns that hold neither its name, a fraction nor a scale. */
static bool has_enough_cells(const parser *self)
{
    for (int i = self->cells.count; i < self->width; i++) {
        if (self->columns[i] >= 0 && self->columns[i] <= DNN_COLUMN_ZERO_DOUT)
            return false;
    }
    return self->cells.count <= self->width;
}

static int count_separators(const char *line, char separator)
{
    int count = 0;
    for (; *line; line++)
        count += *line == separator;
    return count;
}

/* A row that was typed in may have another separator than the header. */
static bool split_row(parser *self, int line)
{
    const char *text = self->lines[line];
    if (!dnn_split_cells(text, self->separator, &self->cells))
        return dnn_fail(self->error, "line %d is too long, or leaves a quote open", line + 1);
    int count = self->cells.count;
    bool ends_in_empty_cells = self->separator != ' ' && count < self->width &&
                               count_separators(text, self->separator) >= self->width - 1;
    if (count == 0 || has_enough_cells(self) || ends_in_empty_cells)
        return true;
    for (const char *separator = DNN_CELL_SEPARATORS; *separator; separator++) {
        if (dnn_split_cells(text, *separator, &self->cells) &&
            (self->cells.count == 0 || has_enough_cells(self)))
            return true;
    }
    return dnn_fail(self->error,
                    "line %d has %d cell%s, and the header %d: write - for a free choice, and # "
                    "before a comment",
                    line + 1, count, count == 1 ? "" : "s", self->width);
}

/* Sorting a table can move rows above its header, where they would pass for titles. */
static bool looks_like_row(parser *self, int line)
{
    if (!dnn_split_cells(self->lines[line], self->separator, &self->cells) ||
        self->cells.count > self->width)
        return false;
    bool has_number = false;
    for (int i = 0; i < self->cells.count; i++) {
        const char *text = self->cells.items[i];
        if (!holds_numbers(self->columns[i]) || is_open(text))
            continue;
        if (text[strspn(text, "+-.,0123456789eE")] || !strpbrk(text, "0123456789"))
            return false;
        has_number = true;
    }
    return has_number;
}

static bool check_titles(parser *self)
{
    for (int line = 0; line < self->header_line; line++) {
        if (looks_like_row(self, line))
            return dnn_fail(self->error,
                            "line %d is a row above the header on line %d: move it, or write # "
                            "before a comment",
                            line + 1, self->header_line + 1);
    }
    return true;
}

static bool keep_row(parser *self, int line, dnn_table_row *row)
{
    row->line = line + 1;
    for (int i = 0; i < self->cells.count; i++) {
        const char *text = self->cells.items[i];
        int column = self->columns[i];
        if (column < 0 || (is_open(text) && column != DNN_COLUMN_LAYER))
            continue;
        row->cells[column] = dnn_heap_printf(self->heap, self->error, "%s", text);
        if (!row->cells[column])
            return false;
    }
    return true;
}

static bool split_lines(parser *self, char *text)
{
    self->lines =
        dnn_heap_alloc(self->heap, count_separators(text, '\n') + 1, sizeof(char *), self->error);
    for (char *line; self->lines && (line = strsep(&text, "\n"));) {
        self->lines[self->line_count++] = line;
        size_t length = strlen(DNN_FORMATS_TITLE);
        if (strncmp(line, DNN_FORMATS_TITLE, length) == 0 &&
            strtol(line + length, NULL, 10) > DNN_FORMATS_VERSION)
            return dnn_fail(self->error, "line %d: this version needs a newer dnn-tools",
                            self->line_count);
    }
    return self->lines != NULL;
}

dnn_table_row *dnn_parse_formats(char *text, dnn_heap *heap, int *count, dnn_error *error)
{
    parser self = {.heap = heap, .error = error};
    if (!split_lines(&self, text) || !find_header(&self) || !read_header(&self) ||
        !check_titles(&self))
        return NULL;
    dnn_table_row *rows = dnn_heap_alloc(heap, self.line_count, sizeof *rows, error);
    *count = 0;
    for (int line = self.header_line + 1; rows && line < self.line_count; line++) {
        if (!split_row(&self, line))
            return NULL;
        bool is_row = self.cells.count > 0 && header_score(&self.cells) == 0;
        if (is_row && !keep_row(&self, line, &rows[(*count)++]))
            return NULL;
    }
    return rows;
}
