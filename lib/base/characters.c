#include "base/characters.h"

#include <stdint.h>

/* Returns the character's length, or 0 if it is not UTF-8. */
static size_t decode(const char *text, uint32_t *character)
{
    static const uint32_t least_code[] = {0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    uint32_t code = *character = bytes[0];
    if (code < 0x80)
        return 1;
    if (code < 0xc0 || code >= 0xf8)
        return 0;
    size_t followers = 1 + (code >= 0xe0) + (code >= 0xf0);
    code &= 0x3fU >> followers;
    for (size_t i = 1; i <= followers; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    *character = code;
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < least_code[followers] || code > 0x10ffff || is_surrogate ? 0 : 1 + followers;
}

bool dnn_text_is_utf8(const char *text)
{
    uint32_t code;
    for (size_t length = 1; *text && length > 0; text += length)
        length = decode(text, &code);
    return !*text;
}

size_t dnn_printable_length(const char *text)
{
    uint32_t code;
    size_t length = decode(text, &code);
    bool is_control = code < ' ' || (code >= 0x7f && code <= 0x9f);
    bool steers_lines = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    bool marks_direction = code == 0x061c || code == 0x200e || code == 0x200f;
    bool is_no_character = code == 0xfeff || code == 0xfffe || code == 0xffff;
    return is_control || steers_lines || marks_direction || is_no_character ? 0 : length;
}

bool dnn_text_is_printable(const char *text)
{
    for (size_t length = 1; length > 0; text += length)
        length = dnn_printable_length(text);
    return !*text;
}

void dnn_make_printable(char *text, char stand_in)
{
    while (*text) {
        size_t length = dnn_printable_length(text);
        if (length == 0)
            *text++ = stand_in;
        text += length;
    }
}
