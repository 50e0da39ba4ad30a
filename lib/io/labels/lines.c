#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/cells.h"
#include "base/numbers.h"
#include "base/text.h"
#include "io/item.h"
#include "io/labels/forms.h"

enum { MOST_TITLE_LINES = 4 };

static const char SEPARATORS[] = ",;\t|";

/* Headers, from the surest to the least sure. */
static const char *const NAME_WORDS[] = {
    "name names displayname classname labelname categoryname",
    "class classes label labels category",
};
static const char NUMBER_WORDS[] =
    "id idx index classid classidx classindex labelid labelindex categoryid";
static const char LIKELY_NUMBER_WORDS[] = "class classes label labels target targets number no nr";

typedef struct line {
    char *text;
    int number;
} line;

typedef struct table {
    const char *path;
    const line *rows;
    size_t count;
    char separator;
    dnn_cells header; /* may be empty */
    dnn_cells cells;  /* of the row that was split last */
    dnn_heap *heap;
    dnn_error *error;
} table;

/* A lone # may be a class. */
static bool is_blank_or_comment(const char *text)
{
    const char *start = text + strspn(text, " \t");
    return !*start || (*start == '#' && start[1 + strspn(start + 1, " \t")]);
}

/* Whether most lines are one character, so that a line of one space is a label too. */
static bool is_alphabet(const char *text)
{
    int balance = 0;
    for (int characters = 0;; text++) {
        if (*text && *text != '\n') {
            bool continues_character = (*text & 0xC0) == 0x80;
            characters += !continues_character && *text != ' ';
            continue;
        }
        balance += (characters == 1) - (characters > 1);
        characters = 0;
        if (!*text)
            return balance > 0;
    }
}

static line *split_lines(char *text, size_t *count, dnn_heap *heap, dnn_error *error)
{
    size_t most = 1;
    for (const char *at = text; *at; at++)
        most += *at == '\n';
    line *lines = dnn_heap_alloc(heap, most, sizeof *lines, error);
    *count = 0;
    bool has_space = is_alphabet(text);
    char *next;
    for (int number = 1; lines && (next = strsep(&text, "\n")); number++) {
        if (!is_blank_or_comment(next) || (has_space && strcmp(next, " ") == 0))
            lines[(*count)++] = (line){next, number};
    }
    return lines;
}

static bool is_headed(const table *self, int column, const char *words)
{
    return column < self->header.count && dnn_is_heading(self->header.items[column], words);
}

/* NULL if the row cannot be split. */
static const char *cell_at(table *self, size_t row, int column)
{
    if (!dnn_split_text_cells(self->rows[row].text, self->separator, &self->cells))
        return NULL;
    return column < self->cells.count ? self->cells.items[column] : "";
}

/* pandas and spreadsheets may write 3 as 3.0. */
static bool number_at(table *self, size_t row, int column, int64_t *number)
{
    const char *cell = cell_at(self, row, column);
    if (!cell)
        return false;
    char *end;
    *number = strtoll(cell, &end, 10);
    return end != cell && (!*end || dnn_text_lists(".0 .00 ,0 ,00", end));
}

/* Spreadsheets save an empty row as its separators. */
static void drop_empty_rows(table *self, line *rows, size_t count)
{
    self->rows = rows;
    self->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!cell_at(self, i, 0) || self->cells.count > 0)
            rows[self->count++] = rows[i];
    }
}

static bool has_only_numbers(table *self, int column)
{
    int64_t number;
    size_t row = 0;
    while (row < self->count && number_at(self, row, column, &number))
        row++;
    return row == self->count;
}

/* A column of words beats one of numbers, whatever their headers. -1 if no header means names. */
static int find_name_column(table *self)
{
    int found = -1;
    for (int rank = 0; rank < DNN_COUNT(NAME_WORDS); rank++) {
        for (int column = 0; column < self->header.count; column++) {
            if (!is_headed(self, column, NAME_WORDS[rank]))
                continue;
            if (rank == 0 || !has_only_numbers(self, column))
                return column;
            found = found < 0 ? column : found;
        }
    }
    return found;
}

static bool all_have(const line *lines, size_t count, char separator)
{
    for (size_t i = 0; i < count; i++) {
        if (!strchr(lines[i].text, separator))
            return false;
    }
    return count > 0;
}

/* In a plain list, such a word may be a class. */
static bool heads_lone_column(table *self, const line *lines, size_t count)
{
    self->separator = '\t';
    return count > 1 && dnn_has_extension(self->path, ".csv .tsv") &&
           dnn_split_text_cells(lines[0].text, self->separator, &self->header) &&
           self->header.count == 1 && !strpbrk(lines[0].text, SEPARATORS) &&
           (is_headed(self, 0, NAME_WORDS[0]) || is_headed(self, 0, NAME_WORDS[1]));
}

/* Returns the header's place among the lines, or -1. A list may have a name like "label, tag". */
static int find_header(table *self, const line *lines, size_t count)
{
    if (heads_lone_column(self, lines, count))
        return 0;
    for (size_t i = 0; i < count && i <= MOST_TITLE_LINES; i++) {
        const char *text = lines[i].text;
        self->separator = text[strcspn(text, SEPARATORS)];
        if (self->separator && dnn_split_text_cells(text, self->separator, &self->header) &&
            find_name_column(self) >= 0 &&
            (i == 0 || all_have(lines + i + 1, count - i - 1, self->separator)))
            return (int)i;
    }
    self->header.count = 0;
    return -1;
}

/* Sets `*numbers` to NULL unless every row has one there. */
static bool read_numbers(table *self, int column, int64_t **numbers)
{
    *numbers = NULL;
    if (self->count == 0 || !has_only_numbers(self, column))
        return true;
    *numbers = dnn_heap_alloc(self->heap, self->count, sizeof **numbers, self->error);
    for (size_t row = 0; *numbers && row < self->count; row++)
        number_at(self, row, column, &(*numbers)[row]);
    return *numbers != NULL;
}

/* Whether they are `first`, `first + 1` and so on, in any order. The sums of their 64-bit
 * hashes tell that without memory. */
static bool count_from(const int64_t *numbers, size_t count, int64_t first)
{
    uint64_t difference = 0;
    for (size_t i = 0; i < count; i++)
        difference += dnn_scramble((uint64_t)numbers[i]) - dnn_scramble((uint64_t)first + i);
    return count > 1 && difference == 0;
}

typedef enum certainty { NOT_NUMBERS, MAYBE_RANKS, UNNAMED_NUMBERS, NAMED_NUMBERS } certainty;

static certainty judge_column(const table *self, int column, const int64_t *numbers)
{
    if (!numbers)
        return NOT_NUMBERS;
    bool from_zero = count_from(numbers, self->count, 0);
    bool counts = from_zero || count_from(numbers, self->count, 1);
    if (is_headed(self, column, NUMBER_WORDS) ||
        (counts && is_headed(self, column, LIKELY_NUMBER_WORDS)))
        return NAMED_NUMBERS;
    if (from_zero || (counts && self->header.count == 0))
        return UNNAMED_NUMBERS;
    return counts ? MAYBE_RANKS : NOT_NUMBERS;
}

static bool is_ascending(const int64_t *numbers, size_t count)
{
    size_t i = 1;
    while (i < count && numbers[i] > numbers[i - 1])
        i++;
    return i >= count;
}

static bool rise_together(const int64_t *a, const int64_t *b, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if ((a[i] < a[i - 1]) != (b[i] < b[i - 1]))
            return false;
    }
    return true;
}

/* A column that is headed as the classes' numbers must have nothing else, or they could be lost. */
static bool check_numbers(table *self, int column)
{
    size_t numbered = 0, faulty = 0;
    for (size_t row = self->count; row-- > 0;) {
        int64_t number;
        if (number_at(self, row, column, &number))
            numbered++;
        else
            faulty = row;
    }
    return 2 * numbered <= self->count ||
           dnn_fail(self->error, "line %d: has no class number in column %d",
                    self->rows[faulty].number, column + 1);
}

/* Sets `*order` to NULL if no column but that of the names has the classes' numbers. */
static bool find_order(table *self, int columns, int name_column, int64_t **order)
{
    certainty best = NOT_NUMBERS;
    int chosen = 0, doubtful = -1;
    *order = NULL;
    for (int column = 0; column < columns; column++) {
        int64_t *numbers = NULL;
        if (column != name_column && !read_numbers(self, column, &numbers))
            return false;
        if (!numbers && is_headed(self, column, NUMBER_WORDS) && !check_numbers(self, column))
            return false;
        certainty found = judge_column(self, column, numbers);
        if (found == MAYBE_RANKS) {
            doubtful = is_ascending(numbers, self->count) ? doubtful : column;
            continue;
        }
        if (numbers && *order && found == best && !rise_together(*order, numbers, self->count))
            return dnn_fail(self->error,
                            "columns %d and %d number the classes differently: remove one",
                            chosen + 1, column + 1);
        if (found > best) {
            best = found;
            chosen = column;
            *order = numbers;
        }
    }
    if (!*order && doubtful >= 0)
        dnn_note(self->error,
                 "%s: its classes are numbered by the order of the rows: if column %d has the "
                 "classes' numbers, call it "
                 "id",
                 self->path, doubtful + 1);
    return true;
}

static bool add_rows(table *self, int name_column, const int64_t *order, dnn_label_list *list)
{
    for (size_t row = 0; row < self->count; row++) {
        const char *name = cell_at(self, row, name_column);
        int number = self->rows[row].number;
        if (!name)
            return dnn_fail(self->error, "line %d: is too long, or leaves a quote open", number);
        if (!*name)
            return dnn_fail(self->error, "line %d: has no name in column %d", number,
                            name_column + 1);
        if (!dnn_label_add(list, name, order ? order[row] : -1, self->error))
            return false;
    }
    return true;
}

/* Without a known header, two columns are a table if one of them counts the rows. */
static bool try_bare_table(table *self, line *lines, size_t count, dnn_label_list *list)
{
    self->separator = lines[0].text[strcspn(lines[0].text, SEPARATORS)];
    self->rows = lines;
    self->count = count;
    if (!self->separator || !cell_at(self, 0, 0) || self->cells.count != 2)
        return true;
    line *rows = dnn_heap_copy(self->heap, lines, count, sizeof *lines, self->error);
    if (!rows)
        return false;
    drop_empty_rows(self, rows, count);
    for (int name_column = 1; name_column >= 0; name_column--) {
        int64_t *order;
        if (has_only_numbers(self, name_column)) /* as in a list of amounts like 1,000 */
            continue;
        if (!find_order(self, 2, name_column, &order))
            return false;
        if (order)
            return add_rows(self, name_column, order, list);
    }
    return true;
}

/* Whether the first line has two cells and may be a header in words of its own, like "Nr;Art". */
static bool may_be_header(table *self, const line *lines, size_t count)
{
    self->separator = lines[0].text[strcspn(lines[0].text, SEPARATORS)];
    self->rows = lines;
    return count > 1 && self->separator && strchr(lines[1].text, self->separator) &&
           cell_at(self, 0, 0) && self->cells.count == 2;
}

/* Such numbers may be part of the names, as in "2 fingers", so they do not move anything. */
static bool note_numbered_lines(const line *lines, size_t count, table *self)
{
    int64_t *numbers = dnn_heap_alloc(self->heap, count, sizeof *numbers, self->error);
    bool is_in_order = true, rises_from_zero = true;
    for (size_t i = 0; numbers && i < count; i++) {
        char *end;
        numbers[i] = strtoll(lines[i].text, &end, 10);
        if (end == lines[i].text || !*end)
            return true;
        is_in_order = is_in_order && numbers[i] == (int64_t)i;
        rises_from_zero = rises_from_zero && isblank((unsigned char)*end) &&
                          (i == 0 ? numbers[i] == 0 : numbers[i] > numbers[i - 1]);
    }
    if (numbers && !is_in_order && count_from(numbers, count, 0))
        dnn_note(self->error,
                 "%s: its classes are numbered by the order of the lines, not by the numbers that "
                 "they start with: for that, make it a table with a header like id,name",
                 self->path);
    else if (numbers && !is_in_order && rises_from_zero)
        dnn_note(self->error,
                 "%s: its classes are numbered by the order of the lines, though the numbers that "
                 "they start with "
                 "have gaps: if the model has those too, add a line for each",
                 self->path);
    return numbers != NULL;
}

bool dnn_labels_from_lines(char *text, const char *path, dnn_label_list *list, dnn_error *error)
{
    size_t count;
    line *lines = split_lines(text, &count, list->heap, error);
    if (!lines || count == 0)
        return lines != NULL;
    table self = {.path = path, .heap = list->heap, .error = error};
    int header = find_header(&self, lines, count);
    if (header >= 0) {
        drop_empty_rows(&self, lines + header + 1, count - (size_t)header - 1);
        int name_column = find_name_column(&self);
        int64_t *order;
        return find_order(&self, self.header.count, name_column, &order) &&
               add_rows(&self, name_column, order, list);
    }
    if (!try_bare_table(&self, lines, count, list))
        return false;
    if (list->count == 0 && may_be_header(&self, lines, count) &&
        !try_bare_table(&self, lines + 1, count - 1, list))
        return false;
    if (list->count > 0)
        return true;
    for (size_t i = 0; i < count; i++) {
        if (!dnn_label_add(list, lines[i].text, -1, error))
            return false;
    }
    return note_numbered_lines(lines, count, &self);
}
