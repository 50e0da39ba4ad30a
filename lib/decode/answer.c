#include "decode/answer.h"

#include "base/text.h"

bool dnn_split_lines(char *text, bool keeps_blank, dnn_lines *lines, dnn_heap *heap,
                     dnn_error *error)
{
    for (char *line; text && (line = dnn_text_next(&text, '\n'));) {
        if (!*line && !keeps_blank)
            continue;
        lines->items =
            dnn_heap_extend(heap, (void *)lines->items, lines->count, sizeof line, error);
        if (!lines->items)
            return false;
        lines->items[lines->count++] = line;
    }
    return text != NULL;
}

const char *dnn_label_of(const dnn_lines *labels, int index, dnn_label *room)
{
    if ((size_t)index < labels->count)
        return labels->items[index];
    snprintf(room->number, sizeof room->number, "%d", index);
    return room->number;
}
