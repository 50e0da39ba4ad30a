/* Through libpng's full interface: the simplified one applies gamma and blends alpha. */
#include <png.h>

#include "io/photo/formats.h"

/* Each call into libpng sets the jump and the error anew, as the caller may be another thread. */
typedef struct decoder {
    png_structp png;
    png_infop info;
    int passes;
    dnn_error *error;
} decoder;

static void on_error(png_structp png, png_const_charp message)
{
    decoder *self = png_get_error_ptr(png);
    dnn_error_set(self->error, "%s", message);
    png_longjmp(png, 1);
}

/* libpng warns only of ancillary chunks, which do not touch the samples. */
static void on_warning(png_structp png, png_const_charp message)
{
    (void)png;
    (void)message;
}

static void read_bytes(png_structp png, png_bytep bytes, size_t count)
{
    decoder *self = png_get_error_ptr(png);
    if (!dnn_photo_take(png_get_io_ptr(png), count, bytes, self->error))
        png_longjmp(png, 1);
}

static bool read_row(dnn_photo *photo, uint8_t *row, dnn_error *error)
{
    decoder *self = photo->decoder;
    self->error = error;
    if (setjmp(png_jmpbuf(self->png)))
        return false;
    png_read_row(self->png, row, NULL);
    return true;
}

static bool read_interlaced(dnn_photo *photo, uint8_t *rows, dnn_error *error)
{
    const decoder *self = photo->decoder;
    for (int pass = 0; pass < self->passes; pass++) {
        for (int y = 0; y < photo->height; y++) {
            if (!read_row(photo, rows + (size_t)y * dnn_photo_row_bytes(photo), error))
                return false;
        }
    }
    return true;
}

static int orientation_of(const decoder *self)
{
    png_uint_32 size = 0;
    png_bytep exif = NULL;
    return png_get_eXIf_1(self->png, self->info, &size, &exif) ? dnn_exif_orientation(exif, size)
                                                               : 1;
}

static bool finish(dnn_photo *photo, dnn_error *error)
{
    decoder *self = photo->decoder;
    self->error = error;
    if (setjmp(png_jmpbuf(self->png)))
        return false;
    png_read_end(self->png, self->info);
    if (orientation_of(self) != photo->orientation)
        dnn_note(error, "%s: is not turned upright, as its EXIF orientation comes after its pixels",
                 photo->input->source->name);
    return true;
}

static void release(dnn_photo *photo)
{
    decoder *self = photo->decoder;
    png_destroy_read_struct(&self->png, &self->info, NULL);
}

static void choose_transforms(decoder *self, bool keeps_indices)
{
    if (keeps_indices)
        png_set_packing(self->png);
    else
        png_set_expand(self->png);
    png_set_swap(self->png);
    self->passes = png_set_interlace_handling(self->png);
    png_read_update_info(self->png, self->info);
}

static bool read_header(dnn_photo *photo, decoder *self)
{
    enum { BEST_DEFLATE_RATIO = 1032 };
    png_structp png = self->png;
    png_infop info = self->info;
    if (setjmp(png_jmpbuf(png)))
        return false;
    png_set_read_fn(png, photo, read_bytes);
    png_read_info(png, info);
    uint64_t bytes = (uint64_t)png_get_rowbytes(png, info) * png_get_image_height(png, info);
    if (!dnn_photo_expect(photo, bytes / BEST_DEFLATE_RATIO, self->error) ||
        !dnn_photo_set_size(photo, png_get_image_width(png, info), png_get_image_height(png, info),
                            self->error))
        return false;
    choose_transforms(self, photo->keeps_indices);
    photo->has_alpha = png_get_color_type(png, info) & PNG_COLOR_MASK_ALPHA;
    photo->channels = png_get_channels(png, info) - photo->has_alpha;
    photo->is_deep = png_get_bit_depth(png, info) == 16;
    photo->orientation = orientation_of(self);
    return true;
}

bool dnn_png_open(dnn_photo *photo, dnn_error *error)
{
    decoder *self = photo->decoder = dnn_alloc(1, sizeof *self, error);
    if (!self)
        return false;
    photo->read_row = read_row;
    photo->finish = finish;
    photo->release = release;
    self->error = error;
    self->png = png_create_read_struct(PNG_LIBPNG_VER_STRING, self, on_error, on_warning);
    self->info = png_create_info_struct(self->png);
    if (!self->info)
        return dnn_fail_as(error, DNN_ERROR_OUT_OF_MEMORY, "out of memory");
    if (!read_header(photo, self))
        return false;
    if (self->passes > 1) {
        photo->read_whole = read_interlaced;
        photo->whole_kind = "an interlaced PNG";
        photo->whole_bytes = (uint64_t)photo->height * dnn_photo_row_bytes(photo);
    }
    return true;
}
