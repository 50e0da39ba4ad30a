#include "io/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

static const char MAGIC[] = "\x93NUMPY";
enum { MAGIC_BYTES = 6, MAX_HEADER_BYTES = 10000, HEADER_ALIGNMENT = 64 };

static const struct {
    dnn_type type;
    const char *code;
} CODES[] = {
    {DNN_FLOAT32, "f4"}, {DNN_FLOAT64, "f8"}, {DNN_FLOAT16, "f2"}, {DNN_UINT8, "u1"},
    {DNN_INT8, "i1"},    {DNN_UINT16, "u2"},  {DNN_INT16, "i2"},   {DNN_UINT32, "u4"},
    {DNN_INT32, "i4"},   {DNN_UINT64, "u8"},  {DNN_INT64, "i8"},   {DNN_BOOL, "b1"},
};

bool dnn_npy_probe(const uint8_t *head, size_t count)
{
    return count > 0 && memcmp(head, MAGIC, dnn_min_size(count, MAGIC_BYTES)) == 0;
}

/* What follows `key` and its colon in the header's dictionary; "" if it is absent. */
static const char *value_of(const char *dictionary, const char *key)
{
    const char *at = strstr(dictionary, key);
    if (!at)
        return "";
    at += strlen(key);
    at += strspn(at, "'\"");
    return at + strspn(at, ": ");
}

static bool parse_type(const char *text, dnn_npy_header *header, dnn_error *error)
{
    if (text[0] != '\'' && text[0] != '"')
        return dnn_fail(error, "the npy header names no plain element type");
    text++;
    int length = (int)strcspn(text, "'\"");
    header->is_big_endian = text[0] == '>';
    for (int i = 0; i < DNN_COUNT(CODES) && length == 3 && strchr("<>|=", text[0]); i++) {
        if (strncmp(text + 1, CODES[i].code, 2) == 0) {
            header->type = CODES[i].type;
            return true;
        }
    }
    return dnn_fail(error, "arrays of type '%.*s' are not supported%s", length, text,
                    length > 1 && text[1] == 'O' ? ": it holds pickled objects" : "");
}

static bool parse_shape(const char *text, dnn_shape *shape, dnn_error *error)
{
    if (*text++ != '(')
        return dnn_fail(error, "the npy header has no shape");
    int64_t dims[DNN_MAX_RANK + 1];
    size_t rank = 0;
    text += strspn(text, " ");
    while (isdigit((unsigned char)*text) && rank <= DNN_MAX_RANK) {
        char *end;
        dims[rank++] = strtoll(text, &end, 10);
        text = end + strspn(end, "L, "); /* Python 2 wrote "3L" */
    }
    if (*text != ')' && rank <= DNN_MAX_RANK)
        return dnn_fail(error, "the npy header has a malformed shape");
    return dnn_shape_from(shape, dims, rank, error);
}

static bool parse_order(const char *text, dnn_npy_header *header, dnn_error *error)
{
    header->is_fortran_order = strncmp(text, "True", 4) == 0;
    if (!header->is_fortran_order && strncmp(text, "False", 5) != 0)
        return dnn_fail(error, "the npy header has no fortran_order");
    return true;
}

bool dnn_npy_read_header(dnn_source *source, uint64_t offset, dnn_npy_header *header,
                         dnn_error *error)
{
    uint8_t start[MAGIC_BYTES + 2];
    if (!dnn_source_read(source, offset, sizeof start, start, error))
        return false;
    int version = start[MAGIC_BYTES];
    if (version < 1 || version > 3)
        return dnn_fail(error, "npy version %d is not supported", version);
    offset += sizeof start;

    uint32_t length = 0;
    size_t length_bytes = version == 1 ? 2 : 4;
    if (!dnn_source_read(source, offset, length_bytes, &length, error))
        return false;
    if (length > MAX_HEADER_BYTES)
        return dnn_fail(error, "the npy header claims %" PRIu32 " bytes", length);
    offset += length_bytes;

    char dictionary[MAX_HEADER_BYTES + 1];
    if (!dnn_source_read(source, offset, length, dictionary, error))
        return false;
    dictionary[length] = '\0';
    if (!parse_type(value_of(dictionary, "descr"), header, error) ||
        !parse_shape(value_of(dictionary, "shape"), &header->shape, error) ||
        !parse_order(value_of(dictionary, "fortran_order"), header, error))
        return false;
    header->data_offset = offset + length;
    header->end_offset = header->data_offset +
                         (uint64_t)dnn_shape_count(&header->shape) * dnn_type_size(header->type);
    return true;
}

const dnn_data *dnn_npy_data(dnn_heap *heap, dnn_source *source, const dnn_npy_header *header,
                             dnn_error *error)
{
    size_t count = (size_t)dnn_shape_count(&header->shape);
    const dnn_data *data =
        dnn_data_in_file(heap, source, header->data_offset, header->type, count, error);
    if (header->is_big_endian)
        data = dnn_data_byte_swapped(heap, data, error);
    if (!header->is_fortran_order)
        return data;
    dnn_order reversed = dnn_order_plain();
    for (int axis = 0; axis < header->shape.rank; axis++)
        reversed.axes[axis] = header->shape.rank - 1 - axis;
    dnn_layout layout = dnn_layout_ordered(&header->shape, reversed);
    return dnn_data_strided(heap, data, &layout, error);
}

bool dnn_npy_write_header(dnn_output *output, dnn_type type, const dnn_shape *shape,
                          dnn_error *error)
{
    enum { PREFIX_BYTES = MAGIC_BYTES + 4 };
    const char *code = "";
    for (int i = 0; i < DNN_COUNT(CODES); i++) {
        if (CODES[i].type == type)
            code = CODES[i].code;
    }
    char header[6 * HEADER_ALIGNMENT];
    char *end = header + PREFIX_BYTES;
    end += sprintf(end, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                   dnn_type_size(type) == 1 ? '|' : '<', code);
    for (int axis = 0; axis < shape->rank; axis++)
        end += sprintf(end, "%s%" PRId64, axis ? ", " : "", shape->dims[axis]);
    end += sprintf(end, "%s), }", shape->rank == 1 ? "," : "");

    size_t used = (size_t)(end - header);
    size_t total = dnn_round_up(used + 1, HEADER_ALIGNMENT);
    memset(end, ' ', total - used);
    header[total - 1] = '\n';
    uint16_t length = (uint16_t)(total - PREFIX_BYTES);
    memcpy(header, MAGIC, MAGIC_BYTES);
    header[MAGIC_BYTES] = 1;
    header[MAGIC_BYTES + 1] = 0;
    memcpy(header + MAGIC_BYTES + 2, &length, sizeof length);
    return dnn_output_write(output, header, total, error);
}
