#include "base/cells.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

static bool is_blank(char letter)
{
    return letter == ' ' || letter == '\t';
}

/* A spreadsheet's error in a cell is no comment. */
static bool starts_comment(const char *at)
{
    static const char *const errors[] = {"#DIV/0!", "#N/A",  "#NAME?", "#NULL!",
                                         "#NUM!",   "#REF!", "#VALUE!"};
    for (size_t i = 0; i < sizeof errors / sizeof errors[0]; i++) {
        if (strncmp(at, errors[i], strlen(errors[i])) == 0)
            return false;
    }
    return at[0] == '#' || (at[0] == '/' && at[1] == '/');
}

static bool separates(char letter, char separator)
{
    return separator == ' ' ? is_blank(letter) : letter == separator;
}

/* Both return where the cell ends in the line, and move `*out` past its text. */
static const char *copy_quoted(const char *at, char **out)
{
    for (at++; *at; at++) {
        if (*at == '"' && *++at != '"')
            return at;
        *(*out)++ = *at;
    }
    return NULL;
}

static const char *copy_plain(const char *at, char separator, bool has_comments, char **out)
{
    char *end = *out;
    for (bool starts_word = true; *at && !separates(*at, separator); at++) {
        if (has_comments && starts_word && starts_comment(at)) {
            at += strlen(at);
            break;
        }
        starts_word = is_blank(*at);
        *end++ = *at;
        *out = starts_word ? *out : end;
    }
    return at;
}

static bool split(const char *line, char separator, bool has_comments, dnn_cells *cells)
{
    cells->count = 0;
    if (strlen(line) >= DNN_MAX_LINE_BYTES)
        return false;
    char *out = cells->text;
    const char *at = line;
    for (int index = 0; *at; index++) {
        while (is_blank(*at) && (separator != '\t' || *at == ' '))
            at++;
        char *start = out;
        at = *at == '"' ? copy_quoted(at, &out) : at;
        if (!at)
            return false;
        at = copy_plain(at, separator, has_comments, &out);
        at += *at != '\0';
        if (index >= DNN_MAX_CELLS && out > start)
            return false;
        if (index < DNN_MAX_CELLS) {
            cells->items[index] = start;
            cells->count = out > start ? index + 1 : cells->count;
            *out++ = '\0';
        }
    }
    return true;
}

bool dnn_split_cells(const char *line, char separator, dnn_cells *cells)
{
    return split(line, separator, true, cells);
}

bool dnn_split_text_cells(const char *line, char separator, dnn_cells *cells)
{
    return split(line, separator, false, cells);
}

bool dnn_cell_needs_quotes(const char *text)
{
    return !*text || strpbrk(text, DNN_CELL_SEPARATORS "\"") || starts_comment(text);
}

bool dnn_is_heading(const char *cell, const char *words)
{
    char word[32] = "";
    for (size_t length = 0; *cell && length + 1 < sizeof word; cell++) {
        if (!strchr(" -_", *cell))
            word[length++] = (char)tolower((unsigned char)*cell);
    }
    return dnn_text_lists(words, word);
}
