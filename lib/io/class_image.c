#include "io/class_image.h"

#include <errno.h>
#include <png.h>
#include <string.h>

static void on_error(png_structp png, png_const_charp message)
{
    dnn_error_set(png_get_error_ptr(png), "PNG: %s", message);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp message)
{
    (void)png;
    (void)message;
}

static bool copy_classes(const uint8_t *pixels, size_t channels, size_t sample_bytes,
                         dnn_class_image *image, dnn_error *error)
{
    for (size_t i = 0; i < (size_t)image->width * (size_t)image->height; i++) {
        const uint8_t *pixel = pixels + i * channels * sample_bytes;
        if (channels == 3 && memcmp(pixel, pixel + sample_bytes, 2 * sample_bytes) != 0)
            return dnn_fail(error, "has colours, but a mask needs a palette, or class numbers as "
                                   "its greys");
        image->classes[i] = (uint16_t)(sample_bytes == 2 ? pixel[0] << 8 | pixel[1] : pixel[0]);
    }
    return true;
}

static bool read_pixels(png_structp png, png_infop info, dnn_class_image *image, dnn_heap *heap,
                        dnn_error *error)
{
    png_read_info(png, info);
    png_uint_32 width = png_get_image_width(png, info);
    png_uint_32 height = png_get_image_height(png, info);
    if (width != (png_uint_32)image->width || height != (png_uint_32)image->height)
        return dnn_fail(error, "has %ux%u pixels, but its photo has %dx%d", (unsigned)width,
                        (unsigned)height, image->width, image->height);
    png_set_packing(png);
    png_set_strip_alpha(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    size_t row_bytes = png_get_rowbytes(png, info);
    uint8_t *pixels = dnn_heap_alloc(heap, height, row_bytes, error);
    image->classes = dnn_heap_alloc(heap, (size_t)width * height, sizeof *image->classes, error);
    if (!pixels || !image->classes)
        return false;
    for (int pass = 0; pass < passes; pass++) {
        for (size_t y = 0; y < height; y++)
            png_read_row(png, pixels + y * row_bytes, NULL);
    }
    return copy_classes(pixels, png_get_channels(png, info), png_get_bit_depth(png, info) / 8U,
                        image, error);
}

static bool read_guarded(png_structp png, png_infop info, dnn_class_image *image, dnn_heap *heap,
                         dnn_error *error)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    return read_pixels(png, info, image, heap, error);
}

bool dnn_read_class_image(const char *path, dnn_class_image *image, dnn_heap *heap,
                          dnn_error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return dnn_fail(error, "%s: %s", path, strerror(errno));
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, error, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, file);
    bool ok = info ? read_guarded(png, info, image, heap, error)
                   : dnn_fail_as(error, DNN_ERROR_OUT_OF_MEMORY, "out of memory");
    png_destroy_read_struct(&png, &info, NULL);
    fclose(file);
    return ok || dnn_fail_at(error, "%s", path);
}
