#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jerror.h>
#include <jpeglib.h>

#include "io/image.h"

typedef struct decoder {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr handlers;
    jmp_buf on_failure;
    dnn_error *error;
} decoder;

static void on_error(j_common_ptr jpeg)
{
    decoder *self = jpeg->client_data;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    dnn_error_set(self->error, "JPEG: %s",
                  jpeg->err->msg_code == JWRN_JPEG_EOF ? "truncated" : message);
    longjmp(self->on_failure, 1);
}

/* libjpeg only warns of missing or corrupt data, and makes up the pixels. */
static void on_message(j_common_ptr jpeg, int level)
{
    int code = jpeg->err->msg_code;
    bool is_harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR;
    if (level < 0 && !is_harmless)
        on_error(jpeg);
}

static uint32_t tiff_number(const uint8_t *tiff, size_t offset, int bytes)
{
    bool is_big_endian = tiff[0] == 'M';
    uint32_t number = 0;
    for (int i = 0; i < bytes; i++)
        number = number << 8 | tiff[offset + (size_t)(is_big_endian ? i : bytes - 1 - i)];
    return number;
}

/* Looks for the orientation tag in the first directory of the TIFF structure in an EXIF marker. */
static int exif_orientation(jpeg_saved_marker_ptr marker)
{
    enum { SIGNATURE_BYTES = 6, TIFF_HEADER_BYTES = 8, ENTRY_BYTES = 12, ORIENTATION_TAG = 0x112 };
    while (marker && (marker->data_length < SIGNATURE_BYTES + TIFF_HEADER_BYTES ||
                      memcmp(marker->data, "Exif\0", SIGNATURE_BYTES) != 0))
        marker = marker->next;
    if (!marker)
        return 1;
    const uint8_t *tiff = marker->data + SIGNATURE_BYTES;
    size_t size = marker->data_length - SIGNATURE_BYTES;
    size_t directory = tiff_number(tiff, 4, 4);
    uint32_t entries = directory + 2 <= size ? tiff_number(tiff, directory, 2) : 0;
    for (size_t at = directory + 2; entries > 0 && at + ENTRY_BYTES <= size; at += ENTRY_BYTES) {
        uint32_t value = tiff_number(tiff, at + 8, 2);
        if (tiff_number(tiff, at, 2) == ORIENTATION_TAG && value >= 1 && value <= 8)
            return (int)value;
        entries--;
    }
    return 1;
}

/* Adobe's programs store 255 for no ink; the standard stores 0. */
static void cmyk_to_rgb(const uint8_t *cmyk, bool is_inverted, int width, uint8_t *rgb)
{
    for (int x = 0; x < width; x++, cmyk += 4) {
        int paper = is_inverted ? cmyk[3] : 255 - cmyk[3];
        for (int c = 0; c < 3; c++)
            *rgb++ = (uint8_t)(((is_inverted ? cmyk[c] : 255 - cmyk[c]) * paper + 127) / 255);
    }
}

/* Huffman codes take at least a bit for each block of 8x8 pixels. */
static bool could_hold_pixels(j_decompress_ptr jpeg, FILE *file)
{
    uint64_t blocks = (uint64_t)jpeg->image_width * jpeg->image_height / DCTSIZE2;
    return jpeg->arith_code || dnn_image_file_has(file, blocks / 8);
}

static bool decode(decoder *self, FILE *file, dnn_image *image, int *orientation)
{
    j_decompress_ptr jpeg = &self->jpeg;
    if (setjmp(self->on_failure))
        return false;
    jpeg_create_decompress(jpeg);
    jpeg_stdio_src(jpeg, file);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(jpeg, TRUE);
    *orientation = exif_orientation(jpeg->marker_list);

    bool is_cmyk = jpeg->out_color_space == JCS_CMYK;
    if (jpeg->out_color_space == JCS_UNKNOWN)
        return dnn_fail(self->error, "JPEG: %d components are not supported", jpeg->num_components);
    if (!could_hold_pixels(jpeg, file))
        return dnn_fail(self->error, "JPEG: truncated: too short for the size in its header");
    if (!dnn_image_allocate(image, jpeg->image_width, jpeg->image_height,
                            jpeg->out_color_space == JCS_GRAYSCALE ? 1 : 3, self->error))
        return false;
    jpeg_start_decompress(jpeg);
    JSAMPARRAY inks =
        jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, jpeg->output_width * 4, 1);
    for (int y = 0; y < image->height; y++) {
        JSAMPROW row = image->pixels + (size_t)y * image->width * image->channels;
        jpeg_read_scanlines(jpeg, is_cmyk ? inks : &row, 1);
        if (is_cmyk)
            cmyk_to_rgb(inks[0], jpeg->saw_Adobe_marker, image->width, row);
    }
    jpeg_finish_decompress(jpeg);
    fseeko(file, -(off_t)jpeg->src->bytes_in_buffer, SEEK_CUR);
    return true;
}

bool dnn_jpeg_read(FILE *file, dnn_image *image, int *orientation, dnn_error *error)
{
    decoder self = {.error = error};
    self.jpeg.err = jpeg_std_error(&self.handlers);
    self.jpeg.client_data = &self;
    self.handlers.error_exit = on_error;
    self.handlers.emit_message = on_message;
    bool ok = decode(&self, file, image, orientation);
    jpeg_destroy_decompress(&self.jpeg);
    return ok;
}
