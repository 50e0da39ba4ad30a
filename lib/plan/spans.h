/* Places in one buffer for what is needed over a range of steps, such as streamed weights. */
#ifndef DNN_PLAN_SPANS_H
#define DNN_PLAN_SPANS_H

#include <stddef.h>

typedef struct dnn_span {
    size_t begin, end;
    int last_step;
} dnn_span;

/* The spans in use, by their place. The caller provides room for as many as are in use at once. */
typedef struct dnn_spans {
    dnn_span *spans;
    int count;
    size_t peak;
} dnn_spans;

/* Frees the spans that end before `step`, and returns the bytes of the others. */
size_t dnn_spans_advance(dnn_spans *list, int step);

/* Takes the first gap that fits, and returns its offset. */
size_t dnn_spans_take(dnn_spans *list, size_t bytes, int last_step);

#endif
