/* What plots share. */
#ifndef DNN_REPORT_SVG_H
#define DNN_REPORT_SVG_H

#include <stdio.h>

/* Opens the document, with a white ground and 12-pixel type. The caller closes it. */
void dnn_svg_begin(FILE *stream, int width, int height);

/* Escapes a name for use as content. Beyond `most` characters, its start becomes an ellipsis. */
void dnn_svg_text(FILE *stream, const char *text, size_t most);

#endif
