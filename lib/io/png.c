/* Through libpng's full interface: the simplified one applies gamma and blends alpha. */
#include <png.h>

#include "io/image.h"

static void on_error(png_structp png, png_const_charp message)
{
    FILE *file = png_get_io_ptr(png);
    dnn_error_set(png_get_error_ptr(png), "PNG: %s", file && feof(file) ? "truncated" : message);
    png_longjmp(png, 1);
}

/* libpng warns only of ancillary chunks, which do not touch the samples. */
static void on_warning(png_structp png, png_const_charp message)
{
    (void)png;
    (void)message;
}

static bool could_hold_pixels(png_structp png, png_infop info)
{
    enum { BEST_DEFLATE_RATIO = 1032 };
    uint64_t bytes = (uint64_t)png_get_rowbytes(png, info) * png_get_image_height(png, info);
    return dnn_image_file_has(png_get_io_ptr(png), bytes / BEST_DEFLATE_RATIO);
}

static bool decode(png_structp png, png_infop info, dnn_image *image, dnn_error *error)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    png_read_info(png, info);
    if (!could_hold_pixels(png, info))
        return dnn_fail(error, "PNG: truncated: too short for the size in its header");
    png_set_expand(png);
    png_set_scale_16(png);
    png_set_strip_alpha(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    if (!dnn_image_allocate(image, png_get_image_width(png, info), png_get_image_height(png, info),
                            png_get_channels(png, info), error))
        return false;
    size_t row_bytes = png_get_rowbytes(png, info);
    for (int pass = 0; pass < passes; pass++) {
        for (int y = 0; y < image->height; y++)
            png_read_row(png, image->pixels + (size_t)y * row_bytes, NULL);
    }
    png_read_end(png, NULL);
    return true;
}

bool dnn_png_read(FILE *file, dnn_image *image, dnn_error *error)
{
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, error, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, file);
    bool ok = info ? decode(png, info, image, error)
                   : dnn_fail_as(error, DNN_ERROR_OUT_OF_MEMORY, "out of memory");
    png_destroy_read_struct(&png, &info, NULL);
    return ok;
}

static bool encode(png_structp png, png_infop info, const dnn_image *image, const uint8_t *palette)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    int grey = palette ? PNG_COLOR_TYPE_PALETTE : PNG_COLOR_TYPE_GRAY;
    png_set_IHDR(png, info, (png_uint_32)image->width, (png_uint_32)image->height, 8,
                 image->channels == 1 ? grey : PNG_COLOR_TYPE_RGB, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    if (palette)
        png_set_PLTE(png, info, (png_const_colorp)palette, PNG_MAX_PALETTE_LENGTH);
    png_write_info(png, info);
    for (int y = 0; y < image->height; y++)
        png_write_row(png, image->pixels + (size_t)y * image->width * image->channels);
    png_write_end(png, NULL);
    return true;
}

bool dnn_png_write(const dnn_image *image, const uint8_t *palette, dnn_output *output,
                   dnn_error *error)
{
    if (!dnn_output_expect_binary(output, error))
        return false;
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, error, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, dnn_output_stream(output));
    bool ok = info ? encode(png, info, image, palette)
                   : dnn_fail_as(error, DNN_ERROR_OUT_OF_MEMORY, "out of memory");
    png_destroy_write_struct(&png, &info);
    /* A failed write has a better message here than libpng's. */
    return dnn_output_flush(output, error) && ok;
}
