#include "io/image.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

bool dnn_image_allocate(dnn_image *image, int64_t width, int64_t height, int channels,
                        dnn_error *error)
{
    if (width < 1 || height < 1 || width > DNN_MAX_IMAGE_PIXELS / height)
        return dnn_fail(error, "an image of %" PRId64 "x%" PRId64 " pixels is not supported", width,
                        height);
    *image = (dnn_image){(int)width, (int)height, channels, NULL};
    image->pixels = dnn_alloc((size_t)(width * height), (size_t)channels, error);
    return image->pixels != NULL;
}

static void place_row(const dnn_photo *photo, int y, const void *row, dnn_image *image)
{
    size_t channels = (size_t)image->channels;
    if (photo->orientation == 1 && !photo->is_deep) {
        size_t length = (size_t)image->width * channels;
        memcpy(image->pixels + (size_t)y * length, row, length);
        return;
    }
    for (int x = 0; x < photo->width; x++) {
        uint8_t *out = image->pixels + dnn_photo_upright_index(photo, x, y) * channels;
        for (size_t c = 0; c < channels; c++) {
            float sample = dnn_sample_at(row, (size_t)x * channels + c, photo->is_deep);
            dnn_sample_set(out, c, false, photo->is_deep ? sample / DNN_DEEP_PER_BYTE : sample);
        }
    }
}

bool dnn_image_decode(dnn_photo *photo, dnn_image *image, dnn_error *error)
{
    dnn_turn turn = dnn_photo_turn(photo);
    *image = (dnn_image){0};
    bool ok = dnn_image_allocate(image, turn.width, turn.height, photo->channels, error);
    for (int y = 0; ok && y < photo->height; y++) {
        const void *row = dnn_photo_next_row(photo, error);
        ok = row != NULL;
        if (ok)
            place_row(photo, y, row, image);
    }
    if (!ok) {
        free(image->pixels);
        *image = (dnn_image){0};
    }
    return ok;
}

bool dnn_image_read_file(const char *path, dnn_image *image, dnn_error *error)
{
    dnn_source_cursor input = {dnn_source_open(path, error)};
    if (!input.source)
        return false;
    dnn_photo photo = {0};
    bool ok = (dnn_photo_open(&photo, &input, error) && dnn_image_decode(&photo, image, error)) ||
              dnn_fail_at(error, "%s", input.source->name);
    dnn_photo_close(&photo);
    dnn_source_close(input.source);
    return ok;
}
