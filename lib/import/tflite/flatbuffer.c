#include "import/tflite/flatbuffer.h"

#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "base/text.h"

enum { MAX_STRING_BYTES = 1 << 16 };

static bool check_reach(dnn_flat_file *file, uint64_t position, uint64_t count)
{
    uint64_t size = file->source->size;
    if (position > size || count > size - position)
        dnn_build_fail(file->builder,
                       "truncated or damaged: it refers to byte %" PRIu64 " and has %" PRIu64,
                       position + count, size);
    return !file->builder->failed;
}

/* Gives zeros after a failure. */
static void read_bytes(dnn_flat_file *file, uint64_t position, size_t count, void *bytes)
{
    memset(bytes, 0, count);
    for (size_t done = 0; done < count && check_reach(file, position + done, count - done);) {
        uint64_t at = position + done;
        uint64_t start = at - at % DNN_FLAT_PAGE_BYTES;
        size_t length = dnn_min_size(DNN_FLAT_PAGE_BYTES, file->source->size - start);
        size_t slot = at / DNN_FLAT_PAGE_BYTES % DNN_FLAT_PAGES;
        if (file->page_ends[slot] != start + length &&
            !dnn_build_check(file->builder,
                             dnn_source_read(file->source, start, length, file->pages[slot],
                                             file->builder->error)))
            return;
        file->page_ends[slot] = start + length;
        size_t part = dnn_min_size(count - done, start + length - at);
        memcpy((char *)bytes + done, file->pages[slot] + (at - start), part);
        done += part;
    }
}

static int64_t read_integer(dnn_flat_file *file, uint64_t position, dnn_type type)
{
    uint64_t bytes[1];
    read_bytes(file, position, dnn_type_size(type), bytes);
    return dnn_element_integer(type, bytes, 0);
}

/* Where the offset at `position` leads. */
static uint64_t follow(dnn_flat_file *file, uint64_t position)
{
    uint64_t target = position + (uint64_t)read_integer(file, position, DNN_UINT32);
    return check_reach(file, target, sizeof(uint32_t)) ? target : 0;
}

/* 0 if the field is absent. */
static uint64_t locate(dnn_flat_table table, int field)
{
    if (table.position == 0)
        return 0;
    uint64_t layout =
        table.position - (uint64_t)read_integer(table.file, table.position, DNN_INT32);
    int entry = 2 * (2 + field); /* after the sizes of the layout and of the table */
    if (entry + 2 > read_integer(table.file, layout, DNN_UINT16))
        return 0;
    uint64_t offset = (uint64_t)read_integer(table.file, layout + (uint64_t)entry, DNN_UINT16);
    return offset ? table.position + offset : 0;
}

dnn_flat_table dnn_flat_root(dnn_flat_file *file)
{
    return dnn_flat_root_at(file, 0);
}

dnn_flat_table dnn_flat_root_at(dnn_flat_file *file, uint64_t position)
{
    return (dnn_flat_table){file, follow(file, position)};
}

int64_t dnn_flat_integer(dnn_flat_table table, int field, dnn_type type, int64_t fallback)
{
    uint64_t position = locate(table, field);
    return position ? read_integer(table.file, position, type) : fallback;
}

float dnn_flat_float(dnn_flat_table table, int field)
{
    uint64_t position = locate(table, field);
    float number = 0;
    if (position)
        read_bytes(table.file, position, sizeof number, &number);
    return number;
}

dnn_flat_table dnn_flat_child(dnn_flat_table table, int field)
{
    uint64_t position = locate(table, field);
    return (dnn_flat_table){table.file, position ? follow(table.file, position) : 0};
}

dnn_flat_vector dnn_flat_numbers(dnn_flat_table table, int field, dnn_type type)
{
    uint64_t start = dnn_flat_child(table, field).position;
    int64_t count = start ? read_integer(table.file, start, DNN_UINT32) : 0;
    dnn_flat_vector vector = {table.file, start + sizeof(uint32_t), 0, type};
    if (count > INT32_MAX)
        dnn_build_fail(table.file->builder, "damaged: the list at byte %" PRIu64 " is too long",
                       start);
    if (check_reach(table.file, vector.position, (uint64_t)count * dnn_type_size(type)))
        vector.count = (int)count;
    return vector;
}

dnn_flat_vector dnn_flat_tables(dnn_flat_table table, int field)
{
    return dnn_flat_numbers(table, field, DNN_UINT32);
}

const char *dnn_flat_string(dnn_flat_table table, int field)
{
    dnn_builder *builder = table.file->builder;
    dnn_flat_vector bytes = dnn_flat_numbers(table, field, DNN_UINT8);
    size_t length = dnn_min_size((size_t)bytes.count, MAX_STRING_BYTES);
    char *text = dnn_build_alloc(builder, length + 1, 1);
    if (!text)
        return "";
    read_bytes(table.file, bytes.position, length, text);
    if (!dnn_text_is_utf8(text))
        dnn_build_fail(builder, "damaged: the name at byte %" PRIu64 " is not UTF-8",
                       bytes.position);
    return builder->failed ? "" : text;
}

bool dnn_flat_string_is(dnn_flat_table table, int field, const char *text)
{
    dnn_flat_vector bytes = dnn_flat_numbers(table, field, DNN_UINT8);
    bool is_same = (size_t)bytes.count == strlen(text);
    for (int i = 0; is_same && i < bytes.count; i++)
        is_same = dnn_flat_integer_at(bytes, i) == (uint8_t)text[i];
    return is_same;
}

static uint64_t item_position(dnn_flat_vector vector, int64_t index)
{
    if (index < 0 || index >= vector.count)
        dnn_build_fail(vector.file->builder,
                       "damaged: it refers to item %" PRId64 " of a list of %d", index,
                       vector.count);
    return vector.position + (uint64_t)index * dnn_type_size(vector.type);
}

int64_t dnn_flat_integer_at(dnn_flat_vector vector, int64_t index)
{
    return read_integer(vector.file, item_position(vector, index), vector.type);
}

float dnn_flat_float_at(dnn_flat_vector vector, int64_t index)
{
    float number;
    read_bytes(vector.file, item_position(vector, index), sizeof number, &number);
    return number;
}

dnn_flat_table dnn_flat_table_at(dnn_flat_vector vector, int64_t index)
{
    return (dnn_flat_table){vector.file, follow(vector.file, item_position(vector, index))};
}
