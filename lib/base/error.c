#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/characters.h"

void dnn_error_set_as(dnn_error *error, dnn_error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    dnn_make_printable(error->message, '?');
    error->code = code;
}

void dnn_error_locate(dnn_error *error, const char *format, ...)
{
    char place[sizeof error->message / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(place, sizeof place, format, arguments);
    va_end(arguments);

    char cause[sizeof error->message];
    memcpy(cause, error->message, sizeof cause);
    dnn_error_set_as(error, error->code, "%s: %s", place, cause);
}

void dnn_note(const dnn_error *error, const char *format, ...)
{
    if (!error->on_note)
        return;
    char note[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    dnn_make_printable(note, '?');
    error->on_note(error->context, note);
}
