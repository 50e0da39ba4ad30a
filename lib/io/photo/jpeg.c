#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jerror.h>
#include <jpeglib.h>

#include "io/photo/formats.h"

enum { EXIF_MARKER = JPEG_APP0 + 1, MULTI_PICTURE_MARKER = JPEG_APP0 + 2 };

/* Each call into libjpeg sets the jump and the error anew, as the caller may be another thread. */
typedef struct decoder {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr handlers;
    struct jpeg_source_mgr bytes;
    jmp_buf on_failure;
    dnn_error *error;
    dnn_source_cursor
        *input; /* stands after the buffer's bytes, of which a pipe has consumed none */
    bool may_lack_end, has_ended;
    JSAMPARRAY inks;
    uint8_t buffer[DNN_SOURCE_ARRIVED_BYTES];
} decoder;

static void on_error(j_common_ptr jpeg)
{
    decoder *self = jpeg->client_data;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    dnn_error_set(self->error, "%s", self->has_ended ? "truncated" : message);
    longjmp(self->on_failure, 1);
}

/* libjpeg only warns of missing or corrupt data, and makes up the pixels. The harmless warnings are
 * of odd headers and of padding, as cameras write them. */
static void on_message(j_common_ptr jpeg, int level)
{
    int code = jpeg->err->msg_code;
    bool is_harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR ||
                       code == JWRN_NOT_SEQUENTIAL || code == JWRN_ADOBE_XFORM;
    if (level < 0 && !is_harmless)
        on_error(jpeg);
}

/* A frame is decoded from what has arrived, so that it does not wait for the next. A missing end
 * marker is supplied: libjpeg then warns if it still lacks pixels. */
static boolean fill_buffer(j_decompress_ptr jpeg)
{
    decoder *self = jpeg->client_data;
    dnn_source_cursor *input = self->input;
    size_t count;
    if (!dnn_source_peek_arrived(input->source, input->offset, self->buffer, &count, self->error))
        longjmp(self->on_failure, 1);
    input->offset += count;
    if (count == 0) {
        bool may_go_on = self->may_lack_end && !self->has_ended;
        self->has_ended = true;
        if (!may_go_on)
            ERREXIT(jpeg, JERR_INPUT_EOF);
        self->buffer[count++] = 0xff;
        self->buffer[count++] = JPEG_EOI;
    }
    self->bytes.next_input_byte = self->buffer;
    self->bytes.bytes_in_buffer = count;
    return TRUE;
}

static void skip_bytes(j_decompress_ptr jpeg, long count)
{
    struct jpeg_source_mgr *bytes = jpeg->src;
    while (count > (long)bytes->bytes_in_buffer) {
        count -= (long)bytes->bytes_in_buffer;
        fill_buffer(jpeg);
    }
    if (count > 0) {
        bytes->next_input_byte += count;
        bytes->bytes_in_buffer -= (size_t)count;
    }
}

static void do_nothing(j_decompress_ptr jpeg)
{
    (void)jpeg;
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

static void start_decoding(decoder *self)
{
    j_decompress_ptr jpeg = &self->jpeg;
    jpeg_start_decompress(jpeg);
    if (jpeg->out_color_space == JCS_CMYK)
        self->inks =
            jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, jpeg->output_width * 4, 1);
}

static bool read_row(dnn_photo *photo, uint8_t *row, dnn_error *error)
{
    decoder *self = photo->decoder;
    self->error = error;
    if (setjmp(self->on_failure))
        return false;
    if (self->jpeg.output_scanline == 0)
        start_decoding(self);
    jpeg_read_scanlines(&self->jpeg, self->inks ? self->inks : &row, 1);
    if (self->inks)
        cmyk_to_rgb(self->inks[0], self->jpeg.saw_Adobe_marker, photo->width, row);
    return true;
}

static bool finish(dnn_photo *photo, dnn_error *error)
{
    decoder *self = photo->decoder;
    self->error = error;
    if (setjmp(self->on_failure))
        return false;
    jpeg_finish_decompress(&self->jpeg);
    if (!self->has_ended)
        self->input->offset -= self->bytes.bytes_in_buffer;
    return true;
}

static void release(dnn_photo *photo)
{
    decoder *self = photo->decoder;
    jpeg_destroy_decompress(&self->jpeg);
}

static jpeg_saved_marker_ptr find_marker(j_decompress_ptr jpeg, int kind, const char *signature)
{
    size_t size = strlen(signature) + 1;
    jpeg_saved_marker_ptr marker = jpeg->marker_list;
    while (marker && (marker->marker != kind || marker->data_length < size ||
                      memcmp(marker->data, signature, size) != 0))
        marker = marker->next;
    return marker;
}

static void read_markers(dnn_photo *photo, j_decompress_ptr jpeg)
{
    enum { NUMBER_OF_IMAGES_TAG = 0xb001 };
    jpeg_saved_marker_ptr exif = find_marker(jpeg, EXIF_MARKER, "Exif");
    if (exif)
        photo->orientation = dnn_exif_orientation(exif->data, exif->data_length);
    jpeg_saved_marker_ptr index = find_marker(jpeg, MULTI_PICTURE_MARKER, "MPF");
    uint32_t images = index
                          ? dnn_tiff_number(index->data + sizeof "MPF",
                                            index->data_length - sizeof "MPF", NUMBER_OF_IMAGES_TAG)
                          : 0;
    photo->attachments = images > 1 && images <= INT16_MAX ? (int)images - 1 : 0;
}

/* With several scans, libjpeg holds all the coefficients until the last. */
static void count_coefficients(dnn_photo *photo, j_decompress_ptr jpeg)
{
    photo->whole_kind = jpeg->progressive_mode ? "a progressive JPEG" : "a JPEG of several scans";
    for (int i = 0; i < jpeg->num_components; i++) {
        const jpeg_component_info *plane = &jpeg->comp_info[i];
        photo->whole_bytes +=
            (uint64_t)plane->width_in_blocks * plane->height_in_blocks * sizeof(JBLOCK);
    }
}

/* Huffman codes take at least a bit for each block of 8x8 pixels. */
static bool check_length(const dnn_photo *photo, const decoder *self)
{
    uint64_t bytes = (uint64_t)photo->width * (uint64_t)photo->height / DCTSIZE2 / 8;
    return self->jpeg.arith_code || bytes <= self->bytes.bytes_in_buffer ||
           dnn_photo_expect(photo, bytes - self->bytes.bytes_in_buffer, self->error);
}

static bool read_header(dnn_photo *photo, decoder *self)
{
    enum { INDEX_BYTES = 256 };
    j_decompress_ptr jpeg = &self->jpeg;
    if (setjmp(self->on_failure))
        return false;
    jpeg_create_decompress(jpeg);
    jpeg->src = &self->bytes;
    jpeg_save_markers(jpeg, EXIF_MARKER, UINT16_MAX);
    jpeg_save_markers(jpeg, MULTI_PICTURE_MARKER, INDEX_BYTES);
    jpeg_read_header(jpeg, TRUE);
    if (jpeg->out_color_space == JCS_UNKNOWN)
        return dnn_fail(self->error, "%d components are not supported", jpeg->num_components);
    photo->channels = jpeg->out_color_space == JCS_GRAYSCALE ? 1 : 3;
    read_markers(photo, jpeg);
    if (jpeg_has_multiple_scans(jpeg))
        count_coefficients(photo, jpeg);
    self->may_lack_end = !photo->whole_kind && !jpeg->arith_code;
    return dnn_photo_set_size(photo, jpeg->image_width, jpeg->image_height, self->error) &&
           check_length(photo, self);
}

bool dnn_jpeg_open(dnn_photo *photo, dnn_error *error)
{
    decoder *self = photo->decoder = dnn_alloc(1, sizeof *self, error);
    if (!self)
        return false;
    photo->read_row = read_row;
    photo->finish = finish;
    photo->release = release;
    self->error = error;
    self->input = photo->input;
    self->jpeg.err = jpeg_std_error(&self->handlers);
    self->jpeg.client_data = self;
    self->handlers.error_exit = on_error;
    self->handlers.emit_message = on_message;
    self->bytes = (struct jpeg_source_mgr){
        .init_source = do_nothing,
        .fill_input_buffer = fill_buffer,
        .skip_input_data = skip_bytes,
        .resync_to_restart = jpeg_resync_to_restart,
        .term_source = do_nothing,
    };
    return read_header(photo, self);
}
