#include "import/protobuf/convert.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

typedef struct converter {
    const char *ignored;
    dnn_heap *heap;
    dnn_error *error;
} converter;

/* 0 for the types that none of our schemas has. */
static size_t size_of(ProtobufCType type)
{
    switch (type) {
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_ENUM:
    case PROTOBUF_C_TYPE_BOOL:
    case PROTOBUF_C_TYPE_FLOAT:
        return sizeof(int32_t);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return sizeof(int64_t);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    default:
        return 0;
    }
}

static bool convert_real(const char *text, ProtobufCType type, void *place)
{
    char *end;
    double number = strtod(text, &end);
    if (type == PROTOBUF_C_TYPE_FLOAT)
        *(float *)place = (float)number;
    else
        *(double *)place = number;
    return end != text && (!*end || strcmp(end, "f") == 0);
}

static bool convert_scalar(const dnn_text_field *item, const ProtobufCFieldDescriptor *field,
                           void *place)
{
    int64_t number = 0;
    bool is_integer = dnn_text_to_integer(item->value, &number);
    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
        *(const char **)place = item->value;
        return true;
    case PROTOBUF_C_TYPE_BYTES:
        *(ProtobufCBinaryData *)place =
            (ProtobufCBinaryData){item->value_length, (uint8_t *)item->value};
        return true;
    case PROTOBUF_C_TYPE_BOOL:
        *(protobuf_c_boolean *)place = dnn_text_lists("true True t 1", item->value);
        return dnn_text_lists("true True t 1 false False f 0", item->value);
    case PROTOBUF_C_TYPE_ENUM: {
        const ProtobufCEnumValue *named =
            protobuf_c_enum_descriptor_get_value_by_name(field->descriptor, item->value);
        *(int32_t *)place = named ? named->value : (int32_t)number;
        return true;
    }
    case PROTOBUF_C_TYPE_INT32:
        *(int32_t *)place = (int32_t)number;
        return is_integer && number == (int32_t)number;
    case PROTOBUF_C_TYPE_INT64:
        *(int64_t *)place = number;
        return is_integer;
    default:
        return convert_real(item->value, field->type, place);
    }
}

/* Where the field's next value goes. */
static void *next_place(const converter *self, char *message, const ProtobufCFieldDescriptor *field)
{
    void *place = message + field->offset;
    void *quantifier = message + field->quantifier_offset;
    if (field->label != PROTOBUF_C_LABEL_REPEATED) {
        if (field->quantifier_offset != 0)
            *(protobuf_c_boolean *)quantifier = true;
        return place;
    }
    size_t *count = quantifier;
    char *items =
        dnn_heap_extend(self->heap, *(void **)place, *count, size_of(field->type), self->error);
    if (!items)
        return NULL;
    *(void **)place = items;
    return items + (*count)++ * size_of(field->type);
}

/* The text parser has bounded the depth. */
static void *convert_message(const converter *self, const dnn_text_field *tree,
                             const ProtobufCMessageDescriptor *descriptor)
{
    char *message = dnn_heap_alloc(self->heap, 1, descriptor->sizeof_message, self->error);
    if (!message)
        return NULL;
    protobuf_c_message_init(descriptor, message);
    for (const dnn_text_field *item = tree->children; item; item = item->next) {
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field_by_name(descriptor, item->name);
        if (!field && dnn_text_lists(self->ignored, item->name))
            continue;
        if (!field || size_of(field->type) == 0) {
            dnn_error_set(self->error, "line %d: unknown field '%s'", item->line, item->name);
            return NULL;
        }
        void *place = next_place(self, message, field);
        if (!place)
            return NULL;
        bool is_message = field->type == PROTOBUF_C_TYPE_MESSAGE;
        if (is_message ? item->value != NULL
                       : !item->value || !convert_scalar(item, field, place)) {
            dnn_error_set(self->error, "line %d: '%s' has the wrong kind of value", item->line,
                          item->name);
            return NULL;
        }
        if (is_message) {
            void *child = convert_message(self, item, field->descriptor);
            if (!child)
                return NULL;
            *(void **)place = child;
        }
    }
    return message;
}

void *dnn_protobuf_from_text(const dnn_text_field *tree,
                             const ProtobufCMessageDescriptor *descriptor, const char *ignored,
                             dnn_heap *heap, dnn_error *error)
{
    return convert_message(&(converter){ignored, heap, error}, tree, descriptor);
}
