/* A line of text is a class, or a file and its class. A class is a number or a label. A table with
 * a header may have those two columns anywhere, and others too. */
#include "decode/truth/class_list.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/cells.h"
#include "base/text.h"
#include "decode/truth/names.h"
#include "io/npy.h"

static const char CLASS_HEADINGS[] =
    "class classes label labels target category truth classid classname labelid";
static const char FILE_HEADINGS[] =
    "file files filename filepath path image imageid imagename name photo sample";
/* This may as well count the rows, so it stands for files only if the samples have names. */
static const char ID_HEADINGS[] = "id";

typedef struct parser {
    dnn_truth *truth;
    dnn_class_list *list;
    char separator;                /* of the header; 0 without one */
    int class_column, file_column; /* the second is -1 if there is none */
    dnn_cells cells;
    bool has_class_numbers, has_number_labels; /* the second are labels of other classes */
} parser;

static int find_column(const dnn_cells *header, const char *headings)
{
    for (int i = 0; i < header->count; i++) {
        if (dnn_is_heading(header->items[i], headings))
            return i;
    }
    return -1;
}

/* Returns whether the line is a header. */
static bool read_header(parser *self, const char *line)
{
    for (const char *separator = DNN_CELL_SEPARATORS; *separator; separator++) {
        if (!dnn_split_text_cells(line, *separator, &self->cells))
            continue;
        self->class_column = find_column(&self->cells, CLASS_HEADINGS);
        self->file_column = find_column(&self->cells, FILE_HEADINGS);
        const dnn_decode_options *options = self->truth->options;
        if (self->file_column < 0 && (options->names || options->image))
            self->file_column = find_column(&self->cells, ID_HEADINGS);
        bool is_prose = *separator == ' ' && self->file_column < 0;
        if (self->class_column >= 0 && !is_prose) {
            self->separator = *separator;
            return true;
        }
    }
    return false;
}

/* NumPy writes whole numbers like 3.0e+00. */
static bool parse_class(parser *self, const char *text, int64_t *index)
{
    double number;
    bool is_number =
        dnn_text_to_real(text, &number) && number == floor(number) && fabs(number) <= INT32_MAX;
    *index = dnn_class_named(&self->truth->labels, text);
    if (*index >= 0) {
        self->has_number_labels |= is_number && (int64_t)number != *index;
        return true;
    }
    self->has_class_numbers |= is_number;
    *index = is_number ? (int64_t)number : -1;
    return is_number;
}

static bool add_in_order(parser *self, int64_t index)
{
    dnn_class_list *list = self->list;
    list->classes = dnn_heap_extend(&self->truth->heap, list->classes, list->count, sizeof index,
                                    self->truth->error);
    if (list->classes)
        list->classes[list->count++] = index;
    return list->classes != NULL;
}

static bool add_file(parser *self, const char *file, int64_t index)
{
    dnn_heap *heap = &self->truth->heap;
    dnn_error *error = self->truth->error;
    file += strncmp(file, "./", 2) == 0 ? 2 : 0;
    char *key = dnn_heap_printf(heap, error, "%s", file);
    int64_t *item = dnn_heap_copy(heap, &index, 1, sizeof index, error);
    if (!key || !item)
        return false;
    for (char *at = key; (at = strchr(at, '\\'));)
        *at = '/';
    const int64_t *earlier = dnn_map_get(&self->list->files, key);
    if (earlier && *earlier != index)
        return dnn_fail(error, "gives '%s' a second class", file);
    return dnn_map_put(&self->list->files, heap, key, item, error);
}

/* `file` may be NULL. */
static bool add(parser *self, const char *file, int64_t index)
{
    if (self->has_class_numbers && self->has_number_labels)
        return dnn_fail(self->truth->error, "some numbers are labels and some are not, so they are "
                                            "ambiguous: give class numbers as an npy array");
    if (file ? self->list->count > 0 : self->list->files.count > 0)
        return dnn_fail(self->truth->error, "names %s file, unlike the lines before it",
                        file ? "a" : "no");
    return dnn_truth_check_class(self->truth, index) &&
           (file ? add_file(self, file, index) : add_in_order(self, index));
}

static bool refuse_class(const parser *self, const char *text)
{
    return dnn_fail(self->truth->error, "'%.80s' is no class number, and not one of the `labels`",
                    text);
}

/* A column of photos' names is that of the files, whatever its header says. */
static void find_photos(parser *self)
{
    for (int i = 0; i < self->cells.count; i++) {
        bool is_known =
            self->file_column >= 0 && self->file_column < self->cells.count &&
            dnn_has_extension(self->cells.items[self->file_column], DNN_BINARY_EXTENSIONS);
        if (!is_known && dnn_has_extension(self->cells.items[i], DNN_BINARY_EXTENSIONS))
            self->file_column = i;
    }
}

static bool read_row(parser *self, const char *line)
{
    const dnn_cells *cells = &self->cells;
    int64_t index;
    if (!dnn_split_text_cells(line, self->separator, &self->cells))
        return dnn_fail(self->truth->error, "is too long, or leaves a quote open");
    find_photos(self);
    const int columns[] = {self->class_column, self->file_column};
    for (int i = 0; i < DNN_COUNT(columns); i++) {
        if (columns[i] >= cells->count || (columns[i] >= 0 && !*cells->items[columns[i]]))
            return dnn_fail(self->truth->error, "has nothing in column %d", columns[i] + 1);
    }
    if (!parse_class(self, cells->items[self->class_column], &index))
        return refuse_class(self, cells->items[self->class_column]);
    return add(self, self->file_column < 0 ? NULL : cells->items[self->file_column], index);
}

/* Labels and files may hold spaces and commas themselves. */
static bool read_bare_line(parser *self, char *line)
{
    const dnn_cells *cells = &self->cells;
    int64_t index;
    if (parse_class(self, line, &index))
        return add(self, NULL, index);
    for (const char *separator = DNN_CELL_SEPARATORS; *separator; separator++) {
        if (dnn_split_text_cells(line, *separator, &self->cells) && cells->count > 0 &&
            cells->count <= 2 && parse_class(self, cells->items[cells->count - 1], &index))
            return add(self, cells->count == 2 ? cells->items[0] : NULL, index);
    }
    for (char *space = strchr(line, ' '); space; space = strchr(space + 1, ' ')) {
        if (space - line < PATH_MAX && parse_class(self, space + 1, &index)) {
            *space = '\0';
            return add(self, dnn_text_trim(line), index);
        }
    }
    return refuse_class(self, line);
}

static bool is_blank_or_comment(const parser *self, const char *line)
{
    return !line[strspn(line, DNN_CELL_SEPARATORS)] ||
           (*line == '#' && dnn_class_named(&self->truth->labels, line) < 0);
}

/* Passes over a header and any title above it. Returns the number of lines up to there. */
static int skip_header(parser *self, char **text)
{
    enum { MOST_TITLE_LINES = 8 };
    char *at = *text;
    for (int number = 1; *at && number <= MOST_TITLE_LINES; number++) {
        char line[1024];
        size_t length = strcspn(at, "\n");
        snprintf(line, sizeof line, "%.*s", (int)length, at);
        at += length + (at[length] != '\0');
        int64_t index;
        if (parse_class(self, dnn_text_trim(line), &index))
            break;
        if (read_header(self, line)) {
            *text = at;
            return number;
        }
    }
    return 0;
}

static bool read_text(dnn_truth *truth, dnn_source *source, dnn_class_list *list)
{
    parser self = {.truth = truth, .list = list};
    char *text = dnn_text_read(source, &truth->heap, truth->error);
    if (!text)
        return false;
    char *line;
    for (int number = skip_header(&self, &text) + 1; (line = strsep(&text, "\n")); number++) {
        if (is_blank_or_comment(&self, line))
            continue;
        if (!(self.separator ? read_row(&self, line) : read_bare_line(&self, dnn_text_trim(line))))
            return dnn_fail_at(truth->error, "line %d", number);
    }
    return true;
}

static bool load_classes(dnn_truth *truth, const dnn_data *data, dnn_class_list *list)
{
    if (dnn_type_is_float(data->type))
        return dnn_fail(truth->error, "class numbers must be integers");
    list->classes = dnn_data_load(data, DNN_INT64, &truth->heap, truth->error);
    list->count = data->count;
    return list->classes != NULL;
}

static bool read_array(dnn_truth *truth, dnn_source *source, dnn_class_list *list)
{
    dnn_npy_header header;
    if (!dnn_npy_read_header(source, 0, &header, truth->error))
        return false;
    const dnn_data *data = dnn_npy_data(&truth->heap, source, &header, truth->error);
    return data && load_classes(truth, data, list);
}

/* For a path like mnist.npz:y_test. */
static bool read_archived(dnn_truth *truth, dnn_class_list *list)
{
    dnn_inputs *arrays = dnn_open_origin(truth->options->truth, truth->error);
    dnn_item *item = NULL;
    bool ok = arrays && dnn_inputs_next(arrays, &item, truth->error) &&
              (load_classes(truth, item->data, list) || dnn_item_blame(item, truth->error));
    dnn_item_free(item);
    dnn_inputs_close(arrays);
    return ok;
}

static bool read_list(dnn_truth *truth, dnn_source *source, dnn_class_list *list)
{
    uint8_t head[DNN_SOURCE_PEEK_BYTES];
    size_t count = sizeof head;
    if (!dnn_source_spool(source, truth->error) ||
        !dnn_source_peek(source, 0, head, &count, truth->error))
        return false;
    if (dnn_npy_probe(head, count))
        return read_array(truth, source, list);
    if (!dnn_text_probe(head, count))
        return dnn_fail(
            truth->error,
            "not an npy array, and not text; an npz file's array is named like FILE.npz:NAME");
    return read_text(truth, source, list);
}

bool dnn_read_class_list(dnn_truth *truth, dnn_class_list *list)
{
    if (strcasestr(truth->options->truth, ".npz:"))
        return read_archived(truth, list);
    dnn_source *source = dnn_source_open(truth->options->truth, truth->error);
    if (!source)
        return false;
    bool ok = read_list(truth, source, list);
    dnn_source_close(source);
    return ok || dnn_fail_at(truth->error, "%s", truth->options->truth);
}

const int64_t *dnn_class_of_file(const dnn_class_list *list, const char *path)
{
    for (const char *end = path; end; end = dnn_shorter_path(end)) {
        char stem[PATH_MAX];
        snprintf(stem, sizeof stem, "%.*s", dnn_stem_length(end), end);
        const int64_t *index = dnn_map_get(&list->files, end);
        if (index || (index = dnn_map_get(&list->files, stem)))
            return index;
    }
    return NULL;
}
