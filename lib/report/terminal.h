/* What the terminal that a report goes to can show. */
#ifndef DNN_REPORT_TERMINAL_H
#define DNN_REPORT_TERMINAL_H

#include "base/output.h"

/* All zero for a file or a pipe. */
typedef struct dnn_terminal {
    bool is_present;
    bool has_colour;  /* unless NO_COLOR is set, or TERM is dumb */
    bool has_unicode; /* the locale's name says UTF-8 */
    int columns;      /* 0 if unknown */
} dnn_terminal;

dnn_terminal dnn_terminal_of(const dnn_output *output);

#endif
