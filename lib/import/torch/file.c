#include "import/torch/file.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/map.h"
#include "import/torch/stream.h"

enum tag { NIL, NUMBER, STRING, TABLE, OBJECT, BOOLEAN, FUNCTION, OLD_CLOSURE, CLOSURE };

/* An nngraph nests as deep as its longest path. */
enum { MAX_DEPTH = 4096, MAX_ENTRIES = 1 << 21 };

static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";

typedef struct dnn_torch_storage {
    dnn_source *source;
    uint64_t offset;
    size_t count;
    dnn_type type;
    bool is_ascii;
    const dnn_data *data; /* once something has asked for it */
} storage;

typedef struct parser {
    dnn_torch_stream stream;
    dnn_heap *heap;
    dnn_type long_type;   /* as wide as on the machine that wrote the file */
    dnn_map seen;         /* tables, objects and closures, by their index */
    uint64_t entry_count; /* of all the tables so far */
    int depth;
} parser;

static size_t mark_length(const uint8_t *head, size_t count)
{
    size_t length = sizeof BYTE_ORDER_MARK - 1;
    return count >= length && memcmp(head, BYTE_ORDER_MARK, length) == 0 ? length : 0;
}

static bool starts_as_ascii(const uint8_t *head, size_t count)
{
    size_t mark = mark_length(head, count);
    const char *const starts[] = {"3\n1\n", "4\n1\n", "3\r\n1\r", "4\r\n1\r"};
    for (int i = 0; i < DNN_COUNT(starts); i++) {
        size_t length = strlen(starts[i]);
        if (count >= mark + length && memcmp(head + mark, starts[i], length) == 0)
            return true;
    }
    return false;
}

/* There is no magic number, but a file starts with a table or an object whose index is 1. */
bool dnn_torch_probe(const uint8_t *head, size_t count)
{
    static const uint8_t rest[] = {0, 0, 0, 1, 0, 0, 0};
    return starts_as_ascii(head, count) ||
           (count > sizeof rest && (head[0] == TABLE || head[0] == OBJECT) &&
            memcmp(head + 1, rest, sizeof rest) == 0);
}

static void *allocate(parser *self, size_t count, size_t size)
{
    void *block =
        self->stream.failed ? NULL : dnn_heap_alloc(self->heap, count, size, self->stream.error);
    self->stream.failed = !block;
    return block;
}

static int64_t read_integer(parser *self, dnn_type type)
{
    double number = dnn_torch_read_number(&self->stream, type);
    if (fabs(number) <= (double)DNN_MAX_ELEMENTS && number == floor(number))
        return (int64_t)number;
    dnn_torch_damaged(&self->stream, "a count is out of range");
    return 0;
}

static const char *read_string(parser *self)
{
    int64_t length = read_integer(self, DNN_INT32);
    if (!dnn_torch_expect(&self->stream, length, 1))
        return "";
    char *text = allocate(self, (size_t)length + 1, 1);
    dnn_torch_read_bytes(&self->stream, length, text);
    return text ? text : "";
}

static dnn_lua_value read_value(parser *self);

static void read_table(parser *self, dnn_lua_value *value)
{
    int64_t count = read_integer(self, DNN_INT32);
    /* An entry takes four bytes at least, and the tables around this one need room too. */
    if (dnn_torch_expect(&self->stream, count, 4))
        self->entry_count += (uint64_t)count;
    if (self->entry_count > self->stream.source->size / 4)
        dnn_torch_damaged(&self->stream, "its tables have more entries than fit in the file");
    if (self->entry_count > MAX_ENTRIES)
        dnn_torch_damaged(&self->stream, "its tables have more entries than the limit of 2^21");
    dnn_lua_table *table = allocate(self, 1, sizeof *table);
    dnn_lua_entry *entries = allocate(self, (size_t)count, sizeof *entries);
    if (!table || !entries)
        return;
    *table = (dnn_lua_table){.entries = entries, .count = (int)count};
    *value = (dnn_lua_value){DNN_LUA_TABLE, .table = table};
    for (int i = 0; i < count && !self->stream.failed; i++) {
        entries[i].key = read_value(self);
        entries[i].value = read_value(self);
    }
}

static void read_storage(parser *self, dnn_type type, dnn_lua_tensor *tensor)
{
    int64_t count = read_integer(self, self->long_type);
    tensor->storage = count == 0 ? NULL : allocate(self, 1, sizeof(storage));
    if (!tensor->storage)
        return;
    dnn_torch_stream *stream = &self->stream;
    *tensor->storage = (storage){stream->source,
                                 stream->position,
                                 (size_t)count,
                                 type,
                                 stream->is_ascii && dnn_type_size(type) > 1,
                                 NULL};
    tensor->layout = (dnn_layout){.shape = {1, {count}}, .strides = {1}};
    dnn_torch_skip_numbers(stream, type, count);
}

static bool lies_within(const dnn_layout *layout, const storage *elements)
{
    dnn_error ignored = {0};
    if (!elements || layout->offset < 0 || !dnn_shape_check(&layout->shape, &ignored))
        return false;
    double last = (double)layout->offset;
    for (int axis = 0; axis < layout->shape.rank; axis++) {
        if (layout->shape.dims[axis] < 1 || layout->strides[axis] < 0)
            return false;
        last += (double)(layout->shape.dims[axis] - 1) * (double)layout->strides[axis];
    }
    return last < (double)elements->count;
}

static void read_tensor(parser *self, dnn_lua_tensor *tensor)
{
    int64_t rank = read_integer(self, DNN_INT32);
    if (rank < 0 || rank > DNN_MAX_RANK) {
        dnn_torch_damaged(&self->stream, "a tensor has too many dimensions");
        return;
    }
    dnn_layout layout = {.shape.rank = (int)rank};
    for (int axis = 0; axis < rank; axis++)
        layout.shape.dims[axis] = read_integer(self, self->long_type);
    for (int axis = 0; axis < rank; axis++)
        layout.strides[axis] = read_integer(self, self->long_type);
    layout.offset = read_integer(self, self->long_type) - 1;
    dnn_lua_value stored = read_value(self);
    /* Stale buffers may have lost their storage. They count as empty, which no weight may be. */
    if (rank > 0 && stored.kind == DNN_LUA_TENSOR && lies_within(&layout, stored.tensor->storage))
        *tensor = (dnn_lua_tensor){layout, stored.tensor->storage};
}

/* The element type of a class such as torch.CudaHalfStorage, given its `ending`; or none. */
static dnn_type element_type(const parser *self, const char *class_name, const char *ending)
{
    const struct {
        const char *word;
        dnn_type type;
    } types[] = {
        {"Byte", DNN_UINT8},    {"Char", DNN_INT8},        {"Short", DNN_INT16},
        {"Int", DNN_INT32},     {"Long", self->long_type}, {"Half", DNN_FLOAT16},
        {"Float", DNN_FLOAT32}, {"Double", DNN_FLOAT64},   {"Cl", DNN_FLOAT32},
        {"", DNN_FLOAT32},
    };
    if (strncmp(class_name, "torch.", 6) != 0)
        return DNN_NO_TYPE;
    const char *rest = class_name + (strncmp(class_name, "torch.Cuda", 10) == 0 ? 10 : 6);
    for (int i = 0; i < DNN_COUNT(types); i++) {
        size_t length = strlen(types[i].word);
        if (strncmp(rest, types[i].word, length) == 0 && strcmp(rest + length, ending) == 0)
            return types[i].type;
    }
    return DNN_NO_TYPE;
}

static void read_object(parser *self, dnn_lua_value *value)
{
    const char *class_name = read_string(self);
    const char *version = "V 0"; /* the oldest files have none */
    if (strncmp(class_name, "V ", 2) == 0) {
        version = class_name;
        class_name = read_string(self);
    }
    dnn_type stored_type = element_type(self, class_name, "Storage");
    if (stored_type != DNN_NO_TYPE || element_type(self, class_name, "Tensor") != DNN_NO_TYPE) {
        dnn_lua_tensor *tensor = allocate(self, 1, sizeof *tensor);
        if (!tensor)
            return;
        if (stored_type != DNN_NO_TYPE)
            read_storage(self, stored_type, tensor);
        else
            read_tensor(self, tensor);
        *value = (dnn_lua_value){DNN_LUA_TENSOR, .tensor = tensor};
        return;
    }
    dnn_lua_table *object = allocate(self, 1, sizeof *object);
    if (!object)
        return;
    object->class_name = class_name;
    *value = (dnn_lua_value){DNN_LUA_TABLE, .table = object};
    /* These two store the numbers of their GPUs before their fields. */
    if (strcmp(class_name, "nn.GPU") == 0 ||
        (strcmp(class_name, "nn.DataParallelTable") == 0 && strcmp(version, "V 2") >= 0))
        read_value(self);
    dnn_lua_table *fields = dnn_lua_as_table(read_value(self));
    if (!fields) {
        dnn_torch_damaged(&self->stream, "a class stores itself in a way of its own");
        return;
    }
    object->entries = fields->entries;
    object->count = fields->count;
}

/* Bytecode, then upvalues. */
static void skip_function(parser *self)
{
    dnn_torch_read_bytes(&self->stream, read_integer(self, DNN_INT32), NULL);
    read_value(self);
}

/* An index that was seen before has no body, and means the same thing again. */
static dnn_lua_value read_indexed(parser *self, enum tag tag)
{
    enum { KEY_BYTES = 16 };
    char key[KEY_BYTES];
    snprintf(key, sizeof key, "%" PRIx64, read_integer(self, DNN_INT32) & UINT32_MAX);
    struct record {
        dnn_lua_value value;
        char key[KEY_BYTES];
    } *record = dnn_map_get(&self->seen, key);
    if (record)
        return record->value;
    record = allocate(self, 1, sizeof *record);
    if (!record)
        return (dnn_lua_value){0};
    memcpy(record->key, key, sizeof key);
    self->stream.failed =
        !dnn_map_put(&self->seen, self->heap, record->key, record, self->stream.error);
    if (tag == TABLE)
        read_table(self, &record->value);
    else if (tag == OBJECT)
        read_object(self, &record->value);
    else
        skip_function(self);
    return record->value;
}

static dnn_lua_value read_value(parser *self)
{
    dnn_lua_value value = {0};
    if (self->depth == MAX_DEPTH)
        dnn_torch_damaged(&self->stream, "tables are nested too deep");
    int64_t tag = read_integer(self, DNN_INT32);
    self->depth++;
    if (tag == NUMBER || tag == BOOLEAN) {
        value.kind = DNN_LUA_NUMBER;
        value.number =
            dnn_torch_read_number(&self->stream, tag == NUMBER ? DNN_FLOAT64 : DNN_INT32);
    } else if (tag == STRING) {
        value = (dnn_lua_value){DNN_LUA_STRING, .string = read_string(self)};
    } else if (tag == FUNCTION) {
        skip_function(self);
    } else if (tag == TABLE || tag == OBJECT || tag == OLD_CLOSURE || tag == CLOSURE) {
        value = read_indexed(self, (enum tag)tag);
    } else if (tag != NIL) {
        dnn_torch_damaged(&self->stream, "no kind of value has this tag");
    }
    self->depth--;
    return value;
}

bool dnn_torch_parse(dnn_source *source, dnn_heap *heap, dnn_lua_value *root, dnn_error *error)
{
    uint8_t head[DNN_SOURCE_PEEK_BYTES];
    size_t count = sizeof head;
    if (!dnn_source_peek(source, 0, head, &count, error))
        return false;
    parser wide = {
        .stream = {source, error, starts_as_ascii(head, count),
                   .position = mark_length(head, count)},
        .heap = heap,
        .long_type = DNN_INT64,
    };
    /* Nothing says how wide a long was. Only the right guess gets to the end of the file. */
    dnn_error narrow_error = *error;
    parser narrow = wide;
    narrow.stream.error = &narrow_error;
    narrow.long_type = DNN_INT32;
    *root = read_value(&wide);
    if (wide.stream.is_ascii || (!wide.stream.failed && wide.stream.position == source->size))
        return !wide.stream.failed;
    dnn_lua_value narrow_root = read_value(&narrow);
    bool is_narrow = !narrow.stream.failed && narrow.stream.position == source->size;
    if (is_narrow)
        *root = narrow_root;
    else if (wide.stream.failed && narrow.stream.failed &&
             narrow.stream.position > wide.stream.position)
        *error = narrow_error;
    return is_narrow || !wide.stream.failed;
}

static const dnn_data *parse_elements(const storage *stored, dnn_heap *heap, dnn_error *error)
{
    dnn_torch_stream stream = {stored->source, error, true, .position = stored->offset};
    dnn_type type = dnn_type_is_float(stored->type) ? DNN_FLOAT32 : DNN_INT64;
    void *elements = dnn_heap_alloc(heap, stored->count, dnn_type_size(type), error);
    for (size_t i = 0; elements && i < stored->count; i++)
        dnn_element_set_real(type, elements, i, dnn_torch_read_number(&stream, type));
    return stream.failed ? NULL : dnn_data_in_memory(heap, type, stored->count, elements, error);
}

const dnn_data *dnn_torch_elements(const dnn_lua_tensor *tensor, dnn_heap *heap, dnn_error *error)
{
    storage *stored = tensor->storage;
    if (!stored->data && stored->is_ascii)
        stored->data = parse_elements(stored, heap, error);
    else if (!stored->data)
        stored->data = dnn_data_in_file(heap, stored->source, stored->offset, stored->type,
                                        stored->count, error);
    return dnn_data_strided(heap, stored->data, &tensor->layout, error);
}

dnn_lua_value dnn_lua_field(const dnn_lua_table *table, const char *name)
{
    for (int i = 0; table && i < table->count; i++) {
        const dnn_lua_value *key = &table->entries[i].key;
        if (key->kind == DNN_LUA_STRING && strcmp(key->string, name) == 0)
            return table->entries[i].value;
    }
    return (dnn_lua_value){0};
}

dnn_lua_value dnn_lua_item(const dnn_lua_table *table, int index)
{
    /* Lists are nearly always stored in order, so the search starts where the item should be. */
    for (int i = 0; table && index > 0 && i < table->count; i++) {
        const dnn_lua_entry *entry = &table->entries[((int64_t)index - 1 + i) % table->count];
        if (entry->key.kind == DNN_LUA_NUMBER && entry->key.number == index)
            return entry->value;
    }
    return (dnn_lua_value){0};
}
