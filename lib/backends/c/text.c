/* Comments, literals and arrays. */
#include <inttypes.h>
#include <stdarg.h>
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

void dnn_write_code(const dnn_writer *self, FILE *file, const char *format, ...)
{
    char code[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(code, sizeof code, format, arguments);
    va_end(arguments);
    for (const char *at = code; *at; at++) {
        if (*at == '^') {
            fputs(dnn_has_memories(self) ? "void *const *" : "void *", file);
            continue;
        }
        if (*at != '$' && *at != '@') {
            fputc(*at, file);
            continue;
        }
        for (const char *letter = self->name; *letter; letter++)
            fputc(*at == '@' && *letter >= 'a' ? *letter - 'a' + 'A' : *letter, file);
    }
}

dnn_c_text dnn_c_printf(const char *format, ...)
{
    dnn_c_text result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

static dnn_c_text real_text(double value, int digits, const char *suffix)
{
    if (!isfinite(value))
        return dnn_c_printf("%s", isnan(value) ? "NAN" : value < 0 ? "-INFINITY" : "INFINITY");
    dnn_c_text number = dnn_c_printf("%.*g", digits, value);
    return dnn_c_printf("%s%s%s", number.text, strpbrk(number.text, ".e") ? "" : ".0", suffix);
}

dnn_c_text dnn_c_float(float value)
{
    return real_text(value, 9, "f");
}

dnn_c_text dnn_c_element(dnn_type type, const void *elements, size_t index)
{
    if (type == DNN_FLOAT32)
        return dnn_c_float(((const float *)elements)[index]);
    if (type == DNN_FLOAT64)
        return real_text(((const double *)elements)[index], 17, "");
    int64_t value = dnn_element_integer(type == DNN_FLOAT16 ? DNN_UINT16 : type, elements, index);
    if (type == DNN_UINT64 || (type == DNN_UINT32 && value > UINT16_MAX))
        return dnn_c_printf("0x%08" PRIx64, (uint64_t)value);
    return value == INT64_MIN ? dnn_c_printf("INT64_MIN") : dnn_c_printf("%" PRId64, value);
}

/* Octal escapes have a fixed length, and "?" could start a trigraph. */
void dnn_write_string(FILE *file, const char *text, size_t length)
{
    fputc('"', file);
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)text[i];
        if (byte < ' ' || byte > '~' || strchr("\"\\?", byte))
            fprintf(file, "\\%03o", byte);
        else
            fputc(byte, file);
    }
    fputc('"', file);
}

static const struct {
    const char *in_c, *in_library;
} TYPES[] = {
    [DNN_FLOAT32] = {"float", "DNN_FLOAT32"},    [DNN_UINT8] = {"uint8_t", "DNN_UINT8"},
    [DNN_INT8] = {"int8_t", "DNN_INT8"},         [DNN_UINT16] = {"uint16_t", "DNN_UINT16"},
    [DNN_INT16] = {"int16_t", "DNN_INT16"},      [DNN_INT32] = {"int32_t", "DNN_INT32"},
    [DNN_INT64] = {"int64_t", "DNN_INT64"},      [DNN_BOOL] = {"uint8_t", "DNN_BOOL"},
    [DNN_FLOAT16] = {"uint16_t", "DNN_FLOAT16"}, [DNN_FLOAT64] = {"double", "DNN_FLOAT64"},
    [DNN_UINT32] = {"uint32_t", "DNN_UINT32"},   [DNN_UINT64] = {"uint64_t", "DNN_UINT64"},
};

const char *dnn_c_type(dnn_type type)
{
    return TYPES[type].in_c;
}

const char *dnn_library_type(dnn_type type)
{
    return TYPES[type].in_library;
}

static int format_element(char *text, size_t size, dnn_array array, size_t index)
{
    bool is_grouped = array.per_item > 1;
    const char *before = is_grouped && index % array.per_item == 0 ? "{" : "";
    const char *after = is_grouped && (index + 1) % array.per_item == 0 ? "}" : "";
    return snprintf(text, size, " %s%s%s,", before,
                    dnn_c_element(array.type, array.elements, index).text, after);
}

void dnn_write_array(FILE *file, const char *prefix, const char *name, dnn_array array)
{
    fprintf(file, "\n%sstatic const %s %s[] = {", prefix,
            array.item_type ? array.item_type : dnn_c_type(array.type), name);
    int column = LINE_COLUMNS;
    for (size_t i = 0; i < array.count; i++) {
        char text[40];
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
