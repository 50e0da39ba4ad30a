#include "io/class_image.h"

#include "io/photo/photo.h"

static bool copy_classes(const dnn_photo *photo, const void *row, int y, dnn_class_image *image,
                         dnn_error *error)
{
    size_t channels = (size_t)photo->channels;
    for (int x = 0; x < photo->width; x++) {
        float number = dnn_sample_at(row, (size_t)x * channels, photo->is_deep);
        for (size_t c = 1; c < channels; c++) {
            if (dnn_sample_at(row, (size_t)x * channels + c, photo->is_deep) != number)
                return dnn_fail(error, "has colours, but a mask needs a palette, or class numbers "
                                       "as its greys");
        }
        image->classes[dnn_photo_upright_index(photo, x, y)] = (uint16_t)number;
    }
    return true;
}

static bool read_pixels(dnn_photo *photo, dnn_class_image *image, dnn_heap *heap, dnn_error *error)
{
    dnn_turn turn = dnn_photo_turn(photo);
    if (turn.width != image->width || turn.height != image->height)
        return dnn_fail(error, "has %dx%d pixels, but its photo has %dx%d", turn.width, turn.height,
                        image->width, image->height);
    image->classes = dnn_heap_alloc(heap, (size_t)turn.width * (size_t)turn.height,
                                    sizeof *image->classes, error);
    for (int y = 0; image->classes && y < photo->height; y++) {
        const void *row = dnn_photo_next_row(photo, error);
        if (!row || !copy_classes(photo, row, y, image, error))
            return false;
    }
    return image->classes != NULL;
}

bool dnn_read_class_image(const char *path, dnn_class_image *image, dnn_heap *heap,
                          dnn_error *error)
{
    dnn_source_cursor input = {dnn_source_open(path, error)};
    if (!input.source)
        return false;
    dnn_photo photo = {.keeps_indices = true};
    bool ok = dnn_photo_open(&photo, &input, error) && read_pixels(&photo, image, heap, error);
    dnn_photo_close(&photo);
    dnn_source_close(input.source);
    return ok || dnn_fail_at(error, "%s", path);
}
