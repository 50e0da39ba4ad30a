#include <stdlib.h>
#include <string.h>
#include <webp/decode.h>

#include "io/photo/formats.h"

enum { CHUNK_HEADER_BYTES = 8, FIRST_CHUNK = 12, LOSSLESS = 2 };

typedef struct decoder {
    size_t size;
    uint8_t bytes[];
} decoder;

static bool check(VP8StatusCode status, dnn_error *error)
{
    if (status == VP8_STATUS_OUT_OF_MEMORY)
        return dnn_fail_as(error, DNN_ERROR_OUT_OF_MEMORY, "out of memory");
    return status == VP8_STATUS_OK ||
           dnn_fail(error, status == VP8_STATUS_NOT_ENOUGH_DATA ? "truncated" : "damaged");
}

static bool read_whole(dnn_photo *photo, uint8_t *rows, dnn_error *error)
{
    const decoder *self = photo->decoder;
    WebPDecoderConfig config;
    if (!WebPInitDecoderConfig(&config))
        return dnn_fail(error, "libwebp is of another version than this build's");
    size_t stride = dnn_photo_row_bytes(photo);
    config.output.colorspace = photo->has_alpha ? MODE_RGBA : MODE_RGB;
    config.output.is_external_memory = true;
    config.output.u.RGBA = (WebPRGBABuffer){rows, (int)stride, stride * (size_t)photo->height};
    return check(WebPDecode(self->bytes, self->size, &config), error);
}

static int find_orientation(const decoder *self)
{
    for (uint64_t at = FIRST_CHUNK; at + CHUNK_HEADER_BYTES <= self->size;) {
        uint64_t start = at + CHUNK_HEADER_BYTES;
        uint64_t size = dnn_little_endian(self->bytes + at + 4, 4);
        if (memcmp(self->bytes + at, "EXIF", 4) == 0 && start + size <= self->size)
            return dnn_exif_orientation(self->bytes + start, size);
        at = start + size + size % 2;
    }
    return 1;
}

static decoder *read_file(dnn_photo *photo, dnn_error *error)
{
    uint8_t head[CHUNK_HEADER_BYTES];
    if (!dnn_photo_take(photo, sizeof head, head, error))
        return NULL;
    size_t rest = dnn_little_endian(head + 4, 4);
    if (!dnn_photo_expect(photo, rest, error))
        return NULL;
    decoder *self = photo->decoder = dnn_alloc(1, sizeof *self + sizeof head + rest, error);
    if (!self)
        return NULL;
    self->size = sizeof head + rest;
    memcpy(self->bytes, head, sizeof head);
    return dnn_photo_take(photo, rest, self->bytes + sizeof head, error) ? self : NULL;
}

bool dnn_webp_open(dnn_photo *photo, dnn_error *error)
{
    const decoder *self = read_file(photo, error);
    WebPBitstreamFeatures features;
    if (!self || !check(WebPGetFeatures(self->bytes, self->size, &features), error) ||
        !dnn_photo_set_size(photo, features.width, features.height, error))
        return false;
    if (features.has_animation)
        return dnn_fail(error, "animations are not supported");
    photo->channels = 3;
    photo->has_alpha = features.has_alpha;
    photo->orientation = find_orientation(self);
    photo->read_whole = read_whole;
    photo->whole_kind = "a WebP image";
    /* The lossless decoder works on a copy of its own, at four bytes a pixel. */
    size_t copy_bytes = features.format == LOSSLESS ? 4 * (size_t)photo->width : 0;
    photo->whole_bytes =
        self->size + (uint64_t)photo->height * (dnn_photo_row_bytes(photo) + copy_bytes);
    return true;
}
