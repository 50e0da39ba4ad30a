/* Netpbm's binary PPM and PGM: a header of text, and then the samples. */
#include <ctype.h>

#include "io/photo/formats.h"

enum { MAX_HEADER_BYTES = 4096 };

typedef struct decoder {
    int64_t white;
    int header_bytes;
} decoder;

/* A comment counts as the line end that closes it. */
static bool next_letter(dnn_photo *photo, uint8_t *letter, dnn_error *error)
{
    decoder *self = photo->decoder;
    bool is_comment = false;
    do {
        if (++self->header_bytes > MAX_HEADER_BYTES)
            return dnn_fail(error, "the header has more than %d bytes", MAX_HEADER_BYTES);
        if (!dnn_photo_take(photo, 1, letter, error))
            return false;
        is_comment = *letter == '#' || (is_comment && *letter != '\n' && *letter != '\r');
    } while (is_comment);
    return true;
}

/* Takes the one blank after the number too. */
static bool read_number(dnn_photo *photo, const char *name, int64_t *number, dnn_error *error)
{
    *number = 0;
    for (bool has_digits = false;;) {
        uint8_t letter;
        if (!next_letter(photo, &letter, error))
            return false;
        if (isspace(letter) && has_digits)
            return true;
        if (isspace(letter))
            continue;
        if (!isdigit(letter) || *number > INT32_MAX)
            return dnn_fail(error, "the header has no proper %s", name);
        *number = *number * 10 + (letter - '0');
        has_digits = true;
    }
}

static size_t stored_row_bytes(const dnn_photo *photo)
{
    const decoder *self = photo->decoder;
    return (size_t)photo->width * (size_t)photo->channels * (self->white > UINT8_MAX ? 2 : 1);
}

/* Any other white than 255 is stretched to 65535, in place and so from the row's end. */
static bool read_row(dnn_photo *photo, uint8_t *row, dnn_error *error)
{
    const decoder *self = photo->decoder;
    if (!dnn_photo_take(photo, stored_row_bytes(photo), row, error))
        return false;
    for (size_t i = (size_t)photo->width * (size_t)photo->channels; photo->is_deep && i-- > 0;) {
        int64_t sample = self->white > UINT8_MAX ? row[2 * i] << 8 | row[2 * i + 1] : row[i];
        if (sample > self->white)
            return dnn_fail(error, "a sample is above the header's maximum of %d",
                            (int)self->white);
        dnn_sample_set(row, i, true, (float)((double)sample * UINT16_MAX / (double)self->white));
    }
    return true;
}

bool dnn_ppm_open(dnn_photo *photo, dnn_error *error)
{
    decoder *self = photo->decoder = dnn_alloc(1, sizeof *self, error);
    char magic[2];
    if (!self || !dnn_photo_take(photo, sizeof magic, magic, error))
        return false;
    if (magic[1] != '5' && magic[1] != '6')
        return dnn_fail(error, "P%c is not supported, only the binary P5 and P6", magic[1]);
    int64_t width, height;
    if (!read_number(photo, "width", &width, error) ||
        !read_number(photo, "height", &height, error) ||
        !read_number(photo, "maximum", &self->white, error))
        return false;
    if (self->white < 1 || self->white > UINT16_MAX)
        return dnn_fail(error, "the header's maximum must be from 1 to %d", UINT16_MAX);
    photo->channels = magic[1] == '6' ? 3 : 1;
    photo->is_deep = self->white != UINT8_MAX;
    photo->read_row = read_row;
    return dnn_photo_set_size(photo, width, height, error) &&
           dnn_photo_expect(photo, (uint64_t)height * stored_row_bytes(photo), error);
}
