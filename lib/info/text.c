/* The description for a reader: a heading at the start of each line, and what it says beside it. */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/characters.h"
#include "info/info.h"
#include "report/terminal.h"
#include "report/units.h"

enum { INDENT = 15, SHOWN_LABELS = 5, SHOWN_METADATA_BYTES = 60, WIDEST_ALIGNED_NAME = 40 };

/* Lines are broken on a terminal only, and between phrases. */
typedef struct page {
    FILE *stream;
    int width, column;
} page;

typedef struct phrase {
    char text[1024];
} phrase;

DNN_PRINTF(2) static void extend(phrase *self, const char *format, ...)
{
    size_t used = strlen(self->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(self->text + used, sizeof self->text - used, format, arguments);
    va_end(arguments);
}

static void start_line(page *self, const char *heading)
{
    fprintf(self->stream, "%s%-*s", self->column ? "\n" : "", INDENT, heading);
    self->column = INDENT;
}

DNN_PRINTF(2) static void put(page *self, const char *format, ...)
{
    phrase next;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(next.text, sizeof next.text, format, arguments);
    va_end(arguments);
    dnn_make_printable(next.text, '?');
    if (self->column > INDENT) {
        bool fits = self->width == 0 || self->column + 3 + (int)strlen(next.text) <= self->width;
        self->column += fprintf(self->stream, fits ? ", " : ",");
        if (!fits)
            start_line(self, "");
    }
    self->column += fprintf(self->stream, "%s", next.text);
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* Lists have `separator` between their items. */
static phrase spell(const json_t *value, const char *separator)
{
    phrase result = {""};
    if (json_is_string(value))
        extend(&result, "%s", json_string_value(value));
    else if (json_is_integer(value))
        extend(&result, "%lld", json_integer_value(value));
    else if (json_is_real(value))
        extend(&result, "%g", json_real_value(value));
    else if (json_is_boolean(value))
        extend(&result, json_is_true(value) ? "yes" : "no");
    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *item = json_array_get(value, i);
        extend(&result, "%s%s", i ? separator : "",
               json_is_array(item) ? "..." : spell(item, "").text);
    }
    return result;
}

static phrase spell_shape(const json_t *dims)
{
    phrase result = {""};
    if (json_array_size(dims) == 0)
        extend(&result, json_is_array(dims) ? "scalar" : "of unknown shape");
    for (size_t axis = 0; axis < json_array_size(dims); axis++) {
        const json_t *size = json_array_get(dims, axis);
        extend(&result, "%s", axis ? "x" : "");
        if (json_is_string(size))
            extend(&result, "[%s]", json_string_value(size));
        else
            extend(&result, "%s", json_integer_value(size) < 0 ? "?" : spell(size, "").text);
    }
    return result;
}

static void put_port(page *self, const json_t *port, int name_width)
{
    const json_t *shape = json_object_get(port, "shape");
    const json_t *declared = json_object_get(port, "declared_shape");
    const char *type = text_at(port, "type");
    put(self, "%-*s  %s %s", name_width, text_at(port, "name"), type ? type : "?",
        spell_shape(shape).text);
    if (json_is_array(declared) && !json_equal(declared, shape))
        put(self, "declared as %s", spell_shape(declared).text);
    if (json_object_get(port, "scale"))
        put(self, "scale %s, zero point %s", spell(json_object_get(port, "scale"), "").text,
            spell(json_object_get(port, "zero_point"), "").text);
    if (text_at(port, "signature_name"))
        put(self, "'%s' and number %lld in the signature", text_at(port, "signature_name"),
            json_integer_value(json_object_get(port, "signature_index")) + 1);
    if (text_at(port, "output"))
        put(self, "from %s", text_at(port, "output"));
}

static void put_ports(page *self, const json_t *info)
{
    static const char *const KEYS[] = {"inputs", "outputs", "state"};
    static const char *const HEADINGS[] = {"input", "output", "state"};
    int name_width = 0;
    for (int kind = 0; kind < DNN_COUNT(KEYS); kind++) {
        const json_t *ports = json_object_get(info, KEYS[kind]);
        for (size_t i = 0; i < json_array_size(ports); i++) {
            size_t length = strlen(text_at(json_array_get(ports, i), "name"));
            if (length <= WIDEST_ALIGNED_NAME && (int)length > name_width)
                name_width = (int)length;
        }
    }
    for (int kind = 0; kind < DNN_COUNT(KEYS); kind++) {
        const json_t *ports = json_object_get(info, KEYS[kind]);
        for (size_t i = 0; i < json_array_size(ports); i++) {
            start_line(self, HEADINGS[kind]);
            put_port(self, json_array_get(ports, i), name_width);
        }
    }
}

static void put_format(page *self, const json_t *info)
{
    start_line(self, "format");
    put(self, "%s", text_at(info, "format"));
    if (json_is_integer(json_object_get(info, "opset")))
        put(self, "opset %s", spell(json_object_get(info, "opset"), "").text);
    if (text_at(info, "producer"))
        put(self, "from %s", text_at(info, "producer"));
    if (json_is_true(json_object_get(info, "has_plan")))
        put(self, "with a memory plan");
}

/* A line of "KEY VALUE" phrases, if the object has any. */
static void put_pairs(page *self, const char *heading, json_t *object)
{
    const char *key;
    json_t *value;
    if (json_object_size(object) > 0)
        start_line(self, heading);
    json_object_foreach(object, key, value) put(self, "%s %s", key, spell(value, ",").text);
}

static void put_list(page *self, const char *heading, const json_t *list, size_t most)
{
    size_t count = json_array_size(list);
    if (count > 0)
        start_line(self, heading);
    for (size_t i = 0; i < count && i < most; i++)
        put(self, "%s", json_string_value(json_array_get(list, i)));
    if (count > most)
        put(self, "... (%zu in all)", count);
}

static void put_metadata(page *self, json_t *metadata)
{
    const char *key;
    json_t *value;
    json_object_foreach(metadata, key, value)
    {
        phrase shown = {""};
        extend(&shown, "%s: %s", key, json_string_value(value));
        size_t end = SHOWN_METADATA_BYTES;
        while ((shown.text[end] & 0xc0) == 0x80) /* within a character */
            end--;
        start_line(self, "metadata");
        put(self, "%.*s%s", (int)end, shown.text, strlen(shown.text) > end ? "..." : "");
    }
}

static void put_sizes(page *self, const json_t *info)
{
    const json_t *parameters = json_object_get(info, "parameters");
    const json_t *weights = json_object_get(info, "weight_bytes");
    const json_t *macs = json_object_get(info, "macs");
    start_line(self, "size");
    put(self, "%s file",
        dnn_format_bytes((uint64_t)json_integer_value(json_object_get(info, "file_bytes"))).text);
    if (json_is_integer(parameters))
        put(self, "%s parameters", dnn_format_count((uint64_t)json_integer_value(parameters)).text);
    if (!json_is_integer(macs))
        return;
    put(self, "%s of weights", dnn_format_bytes((uint64_t)json_integer_value(weights)).text);
    put(self, "%s multiplications", dnn_format_count((uint64_t)json_integer_value(macs)).text);
}

bool dnn_write_description(json_t *info, dnn_output *output, dnn_error *error)
{
    page self = {.stream = dnn_output_stream(output), .width = dnn_terminal_of(output).columns};
    put_format(&self, info);
    put_ports(&self, info);
    put_pairs(&self, "preprocessing", json_object_get(info, "preprocessing"));
    put_list(&self, "labels", json_object_get(info, "labels"), SHOWN_LABELS);
    put_metadata(&self, json_object_get(info, "metadata"));
    put_pairs(&self, "operators", json_object_get(info, "operators"));
    put_sizes(&self, info);
    put_list(&self, "unsupported", json_object_get(info, "unsupported"), SIZE_MAX);
    const json_t *runs = json_object_get(info, "runs");
    start_line(&self, "runs");
    put(&self, "%s", json_is_null(runs) ? "not known until its shapes are" : spell(runs, "").text);
    fputc('\n', self.stream);
    return dnn_output_flush(output, error);
}
