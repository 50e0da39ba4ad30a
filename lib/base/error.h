#ifndef DNN_BASE_ERROR_H
#define DNN_BASE_ERROR_H

#include <stdbool.h>

#include "dnn/error.h"

#define DNN_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define DNN_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* A message names no flag of a tool. Either its code stands for the advice that the tools append,
 * or it names an option's field in backquotes, which they spell as their flag. Notes do that too.
 */
void dnn_error_set_as(dnn_error *error, dnn_error_code code, const char *format, ...) DNN_PRINTF(3);
#define dnn_error_set(error, ...) dnn_error_set_as(error, DNN_ERROR_OTHER, __VA_ARGS__)

/* Puts "<place>: " before the message, and keeps the code. */
void dnn_error_locate(dnn_error *error, const char *format, ...) DNN_PRINTF(2);

void dnn_note(const dnn_error *error, const char *format, ...) DNN_PRINTF(2);

/* For `return dnn_fail(...)`. Macros, so that compilers and analyzers see the false. */
#define dnn_fail(...) (dnn_error_set(__VA_ARGS__), false)
#define dnn_fail_as(...) (dnn_error_set_as(__VA_ARGS__), false)
#define dnn_fail_like(error, other) dnn_fail_as(error, (other)->code, "%s", (other)->message)
#define dnn_fail_at(...) (dnn_error_locate(__VA_ARGS__), false)

#endif
