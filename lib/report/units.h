/* Large numbers as people read them: three digits and a power of 1000. */
#ifndef DNN_REPORT_UNITS_H
#define DNN_REPORT_UNITS_H

#include <stdint.h>

/* Returned by value, for use within one expression. */
typedef struct dnn_amount_text {
    char text[24];
} dnn_amount_text;

/* "512 B", "1.43 MB" */
dnn_amount_text dnn_format_bytes(uint64_t bytes);

/* "512", "4.09 G" */
dnn_amount_text dnn_format_count(uint64_t count);

#endif
