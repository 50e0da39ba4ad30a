#include "plan/spans.h"

#include <string.h>

#include "base/numbers.h"

size_t dnn_spans_advance(dnn_spans *list, int step)
{
    int kept = 0;
    size_t bytes = 0;
    for (int i = 0; i < list->count; i++) {
        if (list->spans[i].last_step < step)
            continue;
        bytes += list->spans[i].end - list->spans[i].begin;
        list->spans[kept++] = list->spans[i];
    }
    list->count = kept;
    return bytes;
}

size_t dnn_spans_take(dnn_spans *list, size_t bytes, int last_step)
{
    size_t begin = 0;
    int at = 0;
    for (; at < list->count && begin + bytes > list->spans[at].begin; at++)
        begin = list->spans[at].end;
    memmove(list->spans + at + 1, list->spans + at,
            (size_t)(list->count++ - at) * sizeof(dnn_span));
    list->spans[at] = (dnn_span){begin, begin + bytes, last_step};
    list->peak = dnn_max_size(list->peak, begin + bytes);
    return begin;
}
