/* UTF-8, and the characters that are safe to show. */
#ifndef DNN_BASE_CHARACTERS_H
#define DNN_BASE_CHARACTERS_H

#include <stdbool.h>
#include <stddef.h>

bool dnn_text_is_utf8(const char *text);

/* Names come from files. A printable one is UTF-8 that XML allows, and can neither command a
 * terminal, nor split a line, nor reorder the text around it. */
bool dnn_text_is_printable(const char *text);

/* The bytes of the character that `text` starts with, or 0 if it is not printable. */
size_t dnn_printable_length(const char *text);

/* Puts `stand_in` in place of each byte that is no part of a printable character. */
void dnn_make_printable(char *text, char stand_in);

#endif
