#ifndef DNN_BASE_ERROR_H
#define DNN_BASE_ERROR_H

#include <stdbool.h>

#include "dnn/error.h"

#define DNN_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define DNN_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

void dnn_error_set(dnn_error *error, const char *format, ...) DNN_PRINTF(2);

/* Puts "<place>: " before the message. */
void dnn_error_locate(dnn_error *error, const char *format, ...) DNN_PRINTF(2);

void dnn_note(const dnn_error *error, const char *format, ...) DNN_PRINTF(2);

/* For `return dnn_fail(...)`. Macros, so that compilers and analyzers see the false. */
#define dnn_fail(...) (dnn_error_set(__VA_ARGS__), false)
#define dnn_fail_at(...) (dnn_error_locate(__VA_ARGS__), false)

#endif
