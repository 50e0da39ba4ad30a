/* Windows bitmaps without compression: two headers, a palette or bit masks, and padded rows. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "io/photo/formats.h"

/* Offsets from the start of the file, with a BITMAPINFOHEADER or one of its successors. */
enum { FILE_SIZE = 2, PIXELS_START = 10, HEADER_SIZE = 14, WIDTH = 18, HEIGHT = 22 };
enum { BITS = 28, COMPRESSION = 30, MASKS = 54 };
enum { INFO_HEADER_BYTES = 40, ALPHA_HEADER_BYTES = 56, LONGEST_HEADER_BYTES = 124 };
enum { PLAIN = 0, BIT_FIELDS = 3 };
enum { PALETTE_ENTRY_BYTES = 4, MOST_COLOURS = 256, BOTTOM_UP = 4 };

typedef struct decoder {
    uint8_t head[HEADER_SIZE + LONGEST_HEADER_BYTES + MOST_COLOURS * PALETTE_ENTRY_BYTES];
    const uint8_t *palette; /* blue, green, red and a spare byte for each colour */
    uint32_t colour_count, bits;
    uint32_t masks[4]; /* red, green, blue, alpha */
    uint64_t end;      /* as the header has it; a colour profile may follow the rows */
    size_t stride;
    uint8_t *stored;
} decoder;

static uint32_t field(const decoder *self, int offset)
{
    return dnn_little_endian(self->head + offset, 4);
}

static void unpack_masked(const dnn_photo *photo, const decoder *self, uint8_t *row)
{
    int bytes = (int)self->bits / 8;
    for (size_t x = 0; x < (size_t)photo->width; x++) {
        uint32_t pixel = dnn_little_endian(self->stored + x * (size_t)bytes, bytes);
        for (int c = 0; c < photo->channels + photo->has_alpha; c++) {
            uint32_t mask = self->masks[c];
            *row++ = (uint8_t)(((uint64_t)(pixel & mask) * UINT8_MAX + mask / 2) / mask);
        }
    }
}

static bool unpack_indexed(const dnn_photo *photo, const decoder *self, uint8_t *row,
                           dnn_error *error)
{
    for (size_t x = 0; x < (size_t)photo->width; x++) {
        size_t bit = x * self->bits;
        unsigned index =
            self->stored[bit / 8] >> (8 - self->bits - bit % 8) & ((1U << self->bits) - 1);
        if (index >= self->colour_count)
            return dnn_fail(error, "a pixel has colour %u, but the palette has %u", index,
                            self->colour_count);
        const uint8_t *colour = self->palette + (size_t)index * PALETTE_ENTRY_BYTES;
        for (int c = 0; c < photo->channels; c++)
            *row++ = photo->keeps_indices ? (uint8_t)index : colour[2 - c];
    }
    return true;
}

static bool read_row(dnn_photo *photo, uint8_t *row, dnn_error *error)
{
    const decoder *self = photo->decoder;
    if (!dnn_photo_take(photo, self->stride, self->stored, error))
        return false;
    if (self->palette)
        return unpack_indexed(photo, self, row, error);
    unpack_masked(photo, self, row);
    return true;
}

static bool finish(dnn_photo *photo, dnn_error *error)
{
    (void)error;
    const decoder *self = photo->decoder;
    if (self->end > photo->input->offset && self->end <= photo->input->source->size)
        photo->input->offset = self->end;
    return true;
}

static void release(dnn_photo *photo)
{
    decoder *self = photo->decoder;
    free(self->stored);
}

/* Reads all that comes before the pixels, and keeps what can matter. */
static bool read_head(dnn_photo *photo, decoder *self, dnn_error *error)
{
    uint64_t start = photo->input->offset;
    if (!dnn_photo_take(photo, WIDTH, self->head, error))
        return false;
    uint32_t size = field(self, HEADER_SIZE);
    if (size < INFO_HEADER_BYTES || size > LONGEST_HEADER_BYTES)
        return dnn_fail(error, "a header of %u bytes is not supported", size);
    uint32_t length = field(self, PIXELS_START);
    if (length < HEADER_SIZE + size)
        return dnn_fail(error, "the pixels start inside the header");
    if (!dnn_photo_take(photo, dnn_min_size(length, sizeof self->head) - WIDTH, self->head + WIDTH,
                        error))
        return false;
    photo->input->offset = start + length;
    self->end = start + field(self, FILE_SIZE);
    return true;
}

static bool find_masks(dnn_photo *photo, decoder *self, dnn_error *error)
{
    static const uint32_t five_bits[3] = {0x7c00, 0x3e0, 0x1f};
    static const uint32_t eight_bits[3] = {0xff0000, 0xff00, 0xff};
    memcpy(self->masks, self->bits == 16 ? five_bits : eight_bits, sizeof eight_bits);
    if (field(self, COMPRESSION) == BIT_FIELDS) {
        int count = field(self, HEADER_SIZE) >= ALPHA_HEADER_BYTES ? 4 : 3;
        for (int c = 0; c < count; c++)
            self->masks[c] = field(self, MASKS + 4 * c);
    }
    photo->channels = 3;
    photo->has_alpha = self->masks[3] != 0;
    return (self->masks[0] && self->masks[1] && self->masks[2]) ||
           dnn_fail(error, "a colour has no bits");
}

static bool find_colours(dnn_photo *photo, decoder *self, dnn_error *error)
{
    uint32_t compression = field(self, COMPRESSION);
    if (compression != PLAIN && compression != BIT_FIELDS)
        return dnn_fail(error, "compression %u is not supported: save it without, or as PNG",
                        compression);
    self->bits = dnn_little_endian(self->head + BITS, 2);
    if (self->bits == 16 || self->bits == 24 || self->bits == 32)
        return find_masks(photo, self, error);
    if (self->bits != 1 && self->bits != 4 && self->bits != 8)
        return dnn_fail(error, "%u bits a pixel are not supported", self->bits);
    uint32_t start = HEADER_SIZE + field(self, HEADER_SIZE);
    self->palette = self->head + start;
    self->colour_count = (field(self, PIXELS_START) - start) / PALETTE_ENTRY_BYTES;
    photo->channels = photo->keeps_indices ? 1 : 3;
    return true;
}

bool dnn_bmp_open(dnn_photo *photo, dnn_error *error)
{
    decoder *self = photo->decoder = dnn_alloc(1, sizeof *self, error);
    if (!self || !read_head(photo, self, error) || !find_colours(photo, self, error))
        return false;
    int64_t height = (int32_t)field(self, HEIGHT);
    if (!dnn_photo_set_size(photo, (int32_t)field(self, WIDTH), llabs(height), error))
        return false;
    photo->orientation = height > 0 ? BOTTOM_UP : 1;
    photo->read_row = read_row;
    photo->finish = finish;
    photo->release = release;
    self->stride = (size_t)dnn_divide_up((int64_t)photo->width * self->bits, 32) * 4;
    if (!dnn_photo_expect(photo, (uint64_t)photo->height * self->stride, error))
        return false;
    self->stored = dnn_alloc(self->stride, 1, error);
    return self->stored != NULL;
}
