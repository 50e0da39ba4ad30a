#include "io/photo/photo.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "io/photo/formats.h"

typedef struct format {
    const char *name;
    bool (*probe)(const uint8_t *head, size_t count);
    bool (*open)(dnn_photo *photo, dnn_error *error);
} format;

static bool is_png(const uint8_t *head, size_t count)
{
    return count >= 4 && memcmp(head, "\x89PNG", 4) == 0;
}

static bool is_jpeg(const uint8_t *head, size_t count)
{
    return count >= 3 && memcmp(head, "\xff\xd8\xff", 3) == 0;
}

static bool is_ppm(const uint8_t *head, size_t count)
{
    return count >= 3 && head[0] == 'P' && head[1] >= '1' && head[1] <= '7' && head[2] != '\0' &&
           strchr(" \r\n#", head[2]);
}

/* The size of the second header, which is small, tells it from text. */
static bool is_bmp(const uint8_t *head, size_t count)
{
    return count >= 16 && memcmp(head, "BM", 2) == 0 && head[15] == 0;
}

static bool is_webp(const uint8_t *head, size_t count)
{
    return count >= 12 && memcmp(head, "RIFF", 4) == 0 && memcmp(head + 8, "WEBP", 4) == 0;
}

static const format FORMATS[] = {
    {"PNG", is_png, dnn_png_open}, {"JPEG", is_jpeg, dnn_jpeg_open}, {"PPM", is_ppm, dnn_ppm_open},
    {"BMP", is_bmp, dnn_bmp_open}, {"WebP", is_webp, dnn_webp_open},
};

static const format *find_format(const uint8_t *head, size_t count)
{
    for (int i = 0; i < DNN_COUNT(FORMATS); i++) {
        if (FORMATS[i].probe(head, count))
            return &FORMATS[i];
    }
    return NULL;
}

bool dnn_photo_probe(const uint8_t *head, size_t count)
{
    return find_format(head, count) != NULL;
}

bool dnn_photo_open(dnn_photo *photo, dnn_source_cursor *input, dnn_error *error)
{
    uint8_t head[DNN_SOURCE_PEEK_BYTES];
    size_t count = sizeof head;
    if (!dnn_source_peek(input->source, input->offset, head, &count, error))
        return false;
    const format *found = find_format(head, count);
    if (!found)
        return dnn_fail(error, "not a " DNN_PHOTO_FORMATS " image");
    photo->format = found->name;
    photo->input = input;
    photo->orientation = 1;
    return found->open(photo, error) || dnn_fail_at(error, "%s", photo->format);
}

typedef struct array_rows {
    const dnn_data *data;
    size_t next;
} array_rows;

static bool read_array_row(dnn_photo *photo, uint8_t *row, dnn_error *error)
{
    array_rows *rows = photo->decoder;
    size_t count = dnn_photo_row_bytes(photo);
    rows->next += count;
    return dnn_data_read(rows->data, rows->next - count, count, DNN_UINT8, row, error);
}

bool dnn_photo_open_array(dnn_photo *photo, const dnn_data *data, const dnn_shape *shape,
                          int64_t index, dnn_error *error)
{
    array_rows *rows = dnn_alloc(1, sizeof *rows, error);
    if (!rows)
        return false;
    *rows = (array_rows){data, (size_t)(index * dnn_shape_product(shape, 1, 4))};
    *photo = (dnn_photo){.orientation = 1,
                         .channels = (int)shape->dims[3],
                         .read_row = read_array_row,
                         .decoder = rows};
    return dnn_photo_set_size(photo, shape->dims[2], shape->dims[1], error);
}

static void release_decoder(dnn_photo *photo)
{
    if (photo->decoder && photo->release)
        photo->release(photo);
    free(photo->decoder);
    photo->decoder = NULL;
}

void dnn_photo_close(dnn_photo *photo)
{
    release_decoder(photo);
    free(photo->row);
    free(photo->held_rows);
    photo->row = photo->held_rows = NULL;
}

bool dnn_photo_set_size(dnn_photo *photo, int64_t width, int64_t height, dnn_error *error)
{
    if (width < 1 || height < 1 || width > DNN_MAX_IMAGE_PIXELS / height)
        return dnn_fail(error, "an image of %" PRId64 "x%" PRId64 " pixels is not supported", width,
                        height);
    photo->width = (int)width;
    photo->height = (int)height;
    return true;
}

size_t dnn_photo_row_bytes(const dnn_photo *photo)
{
    return (size_t)photo->width * (size_t)(photo->channels + photo->has_alpha) << photo->is_deep;
}

bool dnn_photo_take(dnn_photo *photo, size_t count, void *bytes, dnn_error *error)
{
    dnn_source_cursor *input = photo->input;
    input->offset += count;
    if (dnn_source_read(input->source, input->offset - count, count, bytes, error))
        return true;
    /* How far the decoder happened to read tells the user nothing. */
    return strncmp(error->message, "truncated:", strlen("truncated:")) == 0 &&
           dnn_fail(error, "truncated");
}

bool dnn_photo_expect(const dnn_photo *photo, uint64_t bytes, dnn_error *error)
{
    const dnn_source_cursor *input = photo->input;
    return input->offset + bytes <= input->source->size ||
           dnn_fail(error, "truncated: too short for the size in its header");
}

static bool end_decoding(dnn_photo *photo, dnn_error *error)
{
    bool ok = !photo->finish || photo->finish(photo, error);
    release_decoder(photo);
    return ok;
}

static bool blame_format(const dnn_photo *photo, dnn_error *error)
{
    return photo->format && dnn_fail_at(error, "%s", photo->format);
}

bool dnn_photo_hold(dnn_photo *photo, dnn_error *error)
{
    if (photo->rows_read > 0 || photo->held_rows)
        return true;
    size_t row_bytes = dnn_photo_row_bytes(photo);
    photo->held_rows = dnn_alloc((size_t)photo->height, row_bytes, error);
    if (!photo->held_rows)
        return false;
    bool ok = !photo->read_whole || photo->read_whole(photo, photo->held_rows, error);
    for (int y = 0; ok && !photo->read_whole && y < photo->height; y++)
        ok = photo->read_row(photo, photo->held_rows + (size_t)y * row_bytes, error);
    return (ok && end_decoding(photo, error)) || blame_format(photo, error);
}

/* Works in place. */
static void remove_alpha(dnn_photo *photo, void *row)
{
    float white = photo->is_deep ? UINT16_MAX : UINT8_MAX;
    float ground = photo->background.value * (white / UINT8_MAX);
    size_t channels = (size_t)photo->channels;
    for (size_t x = 0; x < (size_t)photo->width; x++) {
        size_t first = x * (channels + 1);
        float opacity = dnn_sample_at(row, first + channels, photo->is_deep) / white;
        photo->lost_alpha |= opacity < 1 && !photo->background.is_given;
        for (size_t c = 0; c < channels; c++) {
            float value = dnn_sample_at(row, first + c, photo->is_deep);
            if (photo->background.is_given)
                value = ground + (value - ground) * opacity;
            dnn_sample_set(row, x * channels + c, photo->is_deep, value);
        }
    }
}

static uint8_t *decode_row(dnn_photo *photo, dnn_error *error)
{
    if (!photo->row && !(photo->row = dnn_alloc(dnn_photo_row_bytes(photo), 1, error)))
        return NULL;
    bool is_last = photo->rows_read == photo->height - 1;
    if (photo->read_row(photo, photo->row, error) && (!is_last || end_decoding(photo, error)))
        return photo->row;
    blame_format(photo, error);
    return NULL;
}

const void *dnn_photo_next_row(dnn_photo *photo, dnn_error *error)
{
    if (photo->read_whole && !dnn_photo_hold(photo, error))
        return NULL;
    uint8_t *row = photo->held_rows
                       ? photo->held_rows + (size_t)photo->rows_read * dnn_photo_row_bytes(photo)
                       : decode_row(photo, error);
    photo->rows_read++;
    if (row && photo->has_alpha)
        remove_alpha(photo, row);
    return row;
}

dnn_turn dnn_photo_turn(const dnn_photo *photo)
{
    int number = photo->orientation;
    bool is_transposed = number >= 5;
    return (dnn_turn){
        .width = is_transposed ? photo->height : photo->width,
        .height = is_transposed ? photo->width : photo->height,
        .is_transposed = is_transposed,
        .mirrors_columns = number == 2 || number == 3 || number == 7 || number == 8,
        .mirrors_rows = number == 3 || number == 4 || number == 6 || number == 7,
    };
}

size_t dnn_photo_upright_index(const dnn_photo *photo, int x, int y)
{
    dnn_turn turn = dnn_photo_turn(photo);
    size_t row = (size_t)(turn.mirrors_rows ? photo->height - 1 - y : y);
    size_t column = (size_t)(turn.mirrors_columns ? photo->width - 1 - x : x);
    return turn.is_transposed ? column * (size_t)turn.width + row
                              : row * (size_t)turn.width + column;
}
