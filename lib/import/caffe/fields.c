#include <string.h>

#include "base/text.h"
#include "import/caffe/caffe.h"

enum { MAX_NUMBER = 1 << 24 };

static void wrong_kind(dnn_caffe *net, const dnn_text_field *field, const char *kind)
{
    dnn_build_fail(net->builder, "%s (line %d) must be %s", field->name, field->line, kind);
}

const char *dnn_caffe_word(dnn_caffe *net, const dnn_text_field *field, const char *fallback)
{
    if (!field)
        return fallback;
    if (field->value && dnn_text_is_utf8(field->value))
        return field->value;
    wrong_kind(net, field, "a word or a string");
    return fallback;
}

int dnn_caffe_int(dnn_caffe *net, const dnn_text_field *field, int fallback)
{
    int64_t number;
    if (!field)
        return fallback;
    if (field->value && dnn_text_to_integer(field->value, &number) && number >= -MAX_NUMBER &&
        number <= MAX_NUMBER)
        return (int)number;
    wrong_kind(net, field, "a whole number of a sensible size");
    return fallback;
}

float dnn_caffe_real(dnn_caffe *net, const dnn_text_field *field, float fallback)
{
    if (!field)
        return fallback;
    char text[64] = "";
    if (field->value && field->value_length > 0 && field->value_length < sizeof text)
        memcpy(text, field->value,
               field->value_length - (field->value[field->value_length - 1] == 'f'));
    double number;
    if (dnn_text_to_real(text, &number))
        return (float)number;
    wrong_kind(net, field, "a number");
    return fallback;
}

bool dnn_caffe_flag(dnn_caffe *net, const dnn_text_field *field, bool fallback)
{
    if (!field)
        return fallback;
    const char *word = dnn_caffe_word(net, field, "");
    if (!dnn_text_lists("true True t 1 false False f 0", word))
        wrong_kind(net, field, "true or false");
    return dnn_text_lists("true True t 1", word);
}

dnn_shape dnn_caffe_dims(dnn_caffe *net, const dnn_text_field *first)
{
    dnn_shape shape = {0};
    for (const dnn_text_field *field = first; field; field = dnn_text_find_next(field)) {
        if (shape.rank == DNN_MAX_RANK) {
            wrong_kind(net, field, "given fewer times");
            break;
        }
        shape.dims[shape.rank++] = dnn_caffe_int(net, field, 1);
    }
    return shape;
}

void dnn_caffe_refuse_unknown(dnn_caffe *net, const dnn_text_field *message, const char *ignored)
{
    for (const dnn_text_field *field = message ? message->children : NULL; field;
         field = field->next) {
        if (!field->is_used && !dnn_text_lists(ignored, field->name))
            dnn_build_fail(net->builder, "%s (line %d) is not supported here, or is repeated",
                           field->name, field->line);
    }
}
