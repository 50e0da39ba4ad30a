#include "report/svg.h"

#include <string.h>

#include "base/characters.h"
#include "base/numbers.h"

void dnn_svg_begin(FILE *stream, int width, int height)
{
    fprintf(stream,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
            "font-family='sans-serif' font-size='12'>\n"
            "<rect width='100%%' height='100%%' fill='#fff'/>\n",
            width, height, width, height);
}

static const char *next_character(const char *text)
{
    return text + dnn_max_size(dnn_printable_length(text), 1);
}

void dnn_svg_text(FILE *stream, const char *text, size_t most)
{
    size_t count = 0;
    for (const char *at = text; *at; at = next_character(at))
        count++;
    if (count > most) {
        fputs("&#8230;", stream);
        for (; *text && count >= most; count--)
            text = next_character(text);
    }
    for (; *text; text = next_character(text)) {
        size_t length = dnn_printable_length(text);
        if (length == 0)
            fputc('?', stream);
        else if (strchr("<>&'\"", *text))
            fprintf(stream, "&#%d;", *text);
        else
            fwrite(text, 1, length, stream);
    }
}
