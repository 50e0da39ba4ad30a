#include "report/svg.h"

#include <string.h>

#include "base/text.h"

void dnn_svg_begin(FILE *stream, int width, int height)
{
    fprintf(stream,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
            "font-family='sans-serif' font-size='12'>\n"
            "<rect width='100%%' height='100%%' fill='#fff'/>\n",
            width, height, width, height);
}

static bool starts_character(char byte, bool is_utf8)
{
    return !is_utf8 || (byte & 0xc0) != 0x80;
}

/* XML allows no control characters, and neither U+FFFE nor U+FFFF. */
static size_t forbidden_bytes(const char *at, bool is_utf8)
{
    if (strncmp(at, "\xef\xbf\xbe", 3) == 0 || strncmp(at, "\xef\xbf\xbf", 3) == 0)
        return 3;
    unsigned char byte = (unsigned char)*at;
    return byte < ' ' || byte == 0x7f || (byte > 0x7f && !is_utf8);
}

void dnn_svg_text(FILE *stream, const char *text, size_t most)
{
    bool is_utf8 = dnn_text_is_utf8(text);
    size_t count = 0;
    for (const char *at = text; *at; at++)
        count += starts_character(*at, is_utf8);
    if (count > most) {
        fputs("&#8230;", stream);
        for (; *text && (count >= most || !starts_character(*text, is_utf8)); text++)
            count -= starts_character(*text, is_utf8);
    }
    while (*text) {
        size_t forbidden = forbidden_bytes(text, is_utf8);
        if (forbidden)
            fputc('?', stream);
        else if (strchr("<>&'\"", *text))
            fprintf(stream, "&#%d;", *text);
        else
            fputc(*text, stream);
        text += forbidden ? forbidden : 1;
    }
}
