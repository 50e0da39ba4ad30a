/* Lines of a table as people and spreadsheets write them. */
#ifndef DNN_BASE_CELLS_H
#define DNN_BASE_CELLS_H

#include <stdbool.h>

enum { DNN_MAX_CELLS = 64, DNN_MAX_LINE_BYTES = 16384 };

typedef struct dnn_cells {
    int count; /* without empty ones at the end */
    const char *items[DNN_MAX_CELLS];
    char text[DNN_MAX_LINE_BYTES + DNN_MAX_CELLS];
} dnn_cells;

/* Tab, semicolon, comma; and a space, which stands for any run of spaces and tabs. */
#define DNN_CELL_SEPARATORS "\t;, "

/* A cell may be in double quotes, in which "" is one. "#" or "//" at the start of a word starts a
 * comment. False if the line is too long, or leaves a quote open. */
bool dnn_split_cells(const char *line, char separator, dnn_cells *cells);

/* The same for cells of free text, in which nothing starts a comment. */
bool dnn_split_text_cells(const char *line, char separator, dnn_cells *cells);

/* Whether the text needs quotes to be one cell under every separator. */
bool dnn_cell_needs_quotes(const char *text);

/* Whether a header's cell is one of `words`, which are in lower case. Its own case, blanks, dashes
 * and underscores do not count. */
bool dnn_is_heading(const char *cell, const char *words);

#endif
