/* Comments and arrays. */
#include <inttypes.h>
#include <string.h>

#include "backends/c/writer.h"

enum { LINE_COLUMNS = 100 };

/* Without "*" nothing ends or nests a comment; without "?" and "\" nothing joins lines. */
dnn_comment dnn_comment_on(const char *name)
{
    static const char harmless[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                   "0123456789_-+.,:;/ ";
    dnn_comment comment = {0};
    size_t length = dnn_min_size(strlen(name), sizeof comment.text - 1);
    for (size_t i = 0; i < length; i++)
        comment.text[i] = strchr(harmless, name[i]) ? name[i] : '_';
    return comment;
}

void dnn_write_banner(const dnn_writer *self, FILE *file)
{
    fprintf(file, DNN_BANNER DNN_VERSION " --cpu %s. */\n", self->program->target->name);
}

const char *dnn_c_type(dnn_type type)
{
    static const char *const names[] = {
        [DNN_INT8] = "int8_t",     [DNN_UINT8] = "uint8_t", [DNN_INT16] = "int16_t",
        [DNN_UINT16] = "uint16_t", [DNN_INT32] = "int32_t", [DNN_UINT32] = "uint32_t",
        [DNN_INT64] = "int64_t"};
    return names[type];
}

static int format_element(char *text, size_t size, dnn_array array, size_t index)
{
    int64_t value = dnn_element_integer(array.type, array.elements, index);
    bool is_grouped = array.per_item > 1;
    const char *before = is_grouped && index % array.per_item == 0 ? "{" : "";
    const char *after = is_grouped && (index + 1) % array.per_item == 0 ? "}" : "";
    if (array.type == DNN_UINT32 && value > UINT16_MAX)
        return snprintf(text, size, " %s0x%08" PRIx64 "%s,", before, (uint64_t)value, after);
    return snprintf(text, size, " %s%" PRId64 "%s,", before, value, after);
}

void dnn_write_array(FILE *file, const char *name, dnn_array array)
{
    fprintf(file, "\nstatic const %s %s[] = {",
            array.item_type ? array.item_type : dnn_c_type(array.type), name);
    int column = LINE_COLUMNS;
    for (size_t i = 0; i < array.count; i++) {
        char text[32];
        int length = format_element(text, sizeof text, array, i);
        bool starts_item = array.per_item <= 1 || i % array.per_item == 0;
        if (starts_item && column + length * (int)dnn_max_size(array.per_item, 1) > LINE_COLUMNS) {
            fputs("\n   ", file);
            column = 3;
        }
        fputs(text, file);
        column += length;
    }
    fputs("\n};\n", file);
}
