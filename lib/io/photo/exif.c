#include <string.h>

#include "io/photo/formats.h"

static uint32_t number_at(const uint8_t *tiff, size_t offset, int bytes)
{
    bool is_big_endian = tiff[0] == 'M';
    uint32_t number = 0;
    for (int i = 0; i < bytes; i++)
        number = number << 8 | tiff[offset + (size_t)(is_big_endian ? i : bytes - 1 - i)];
    return number;
}

uint32_t dnn_tiff_number(const uint8_t *tiff, size_t size, unsigned tag)
{
    enum { HEADER_BYTES = 8, ENTRY_BYTES = 12, TYPE_LONG = 4 };
    if (size < HEADER_BYTES)
        return 0;
    uint64_t directory = number_at(tiff, 4, 4);
    uint32_t entries = directory + 2 <= size ? number_at(tiff, directory, 2) : 0;
    for (size_t at = directory + 2; entries > 0 && at + ENTRY_BYTES <= size; at += ENTRY_BYTES) {
        if (number_at(tiff, at, 2) == tag)
            return number_at(tiff, at + 8, number_at(tiff, at + 2, 2) == TYPE_LONG ? 4 : 2);
        entries--;
    }
    return 0;
}

/* JPEG's signature is often copied to the other formats, which have none. */
int dnn_exif_orientation(const uint8_t *exif, size_t size)
{
    enum { ORIENTATION_TAG = 0x112 };
    static const char signature[] = "Exif\0";
    bool is_signed = size >= sizeof signature && memcmp(exif, signature, sizeof signature) == 0;
    size_t start = is_signed ? sizeof signature : 0;
    uint32_t value = dnn_tiff_number(exif + start, size - start, ORIENTATION_TAG);
    return value >= 1 && value <= 8 ? (int)value : 1;
}
