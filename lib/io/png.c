/* Writing PNG files. */
#include <png.h>

#include "io/image.h"

static void on_error(png_structp png, png_const_charp message)
{
    dnn_error_set(png_get_error_ptr(png), "PNG: %s", message);
    png_longjmp(png, 1);
}

/* libpng warns only of ancillary chunks, which do not touch the samples. */
static void on_warning(png_structp png, png_const_charp message)
{
    (void)png;
    (void)message;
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
    /* Photos hardly compress, and the default's search would hold up a video. */
    if (image->channels == 3) {
        png_set_compression_level(png, 1);
        png_set_filter(png, PNG_FILTER_TYPE_BASE, PNG_FILTER_SUB);
    }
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
