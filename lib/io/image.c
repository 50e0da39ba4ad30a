#include "io/image.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_png(const uint8_t *head, size_t count)
{
    return count >= 4 && memcmp(head, "\x89PNG", 4) == 0;
}

bool dnn_image_probe(const uint8_t *head, size_t count)
{
    return is_png(head, count) || (count >= 3 && memcmp(head, "\xff\xd8\xff", 3) == 0);
}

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

bool dnn_image_file_has(FILE *file, uint64_t bytes)
{
    struct stat status;
    return fstat(fileno(file), &status) != 0 || !S_ISREG(status.st_mode) ||
           bytes <= (uint64_t)status.st_size;
}

/* Turns the image upright. EXIF's orientations 5 to 8 are stored transposed. */
static bool orient(dnn_image *image, int orientation, dnn_error *error)
{
    bool transposed = orientation >= 5;
    bool mirror_x = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
    bool mirror_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    dnn_image upright;
    if (!dnn_image_allocate(&upright, transposed ? image->height : image->width,
                            transposed ? image->width : image->height, image->channels, error))
        return false;
    size_t size = (size_t)image->channels;
    uint8_t *out = upright.pixels;
    for (int y = 0; y < upright.height; y++) {
        for (int x = 0; x < upright.width; x++, out += size) {
            int column = transposed ? y : x;
            int row = transposed ? x : y;
            column = mirror_x ? image->width - 1 - column : column;
            row = mirror_y ? image->height - 1 - row : row;
            memcpy(out, image->pixels + ((size_t)row * image->width + column) * size, size);
        }
    }
    free(image->pixels);
    *image = upright;
    return true;
}

static FILE *open_stream(const dnn_source *source, uint64_t offset, dnn_error *error)
{
    int descriptor = dup(source->descriptor);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "rb");
    if (file && fseeko(file, (off_t)offset + source->bias, SEEK_SET) == 0)
        return file;
    dnn_error_set(error, "cannot read: %s", strerror(errno));
    if (file)
        fclose(file);
    else if (descriptor >= 0)
        close(descriptor);
    return NULL;
}

bool dnn_image_read(dnn_source *source, uint64_t offset, dnn_image *image, dnn_error *error)
{
    *image = (dnn_image){0};
    uint8_t head[4];
    size_t count = sizeof head;
    bool is_pipe = source->is_pipe;
    if (!dnn_source_spool(source, error) || !dnn_source_peek(source, offset, head, &count, error))
        return false;
    if (!dnn_image_probe(head, count))
        return dnn_fail(error, "not a PNG or JPEG image");
    FILE *file = open_stream(source, offset, error);
    if (!file)
        return false;
    int orientation = 1;
    bool ok = is_png(head, count) ? dnn_png_read(file, image, error)
                                  : dnn_jpeg_read(file, image, &orientation, error);
    /* No error, and no news in a file: cameras append previews and gain maps. */
    if (ok && is_pipe && dnn_image_probe(head, fread(head, 1, sizeof head, file)))
        dnn_note(error, "%s: only the first of its images is read: name the files or their folder",
                 source->name);
    fclose(file);
    if (ok && (orientation == 1 || orient(image, orientation, error)))
        return true;
    free(image->pixels);
    *image = (dnn_image){0};
    return false;
}

bool dnn_image_read_file(const char *path, dnn_image *image, dnn_error *error)
{
    dnn_source *source = dnn_source_open(path, error);
    if (!source)
        return false;
    bool ok = dnn_image_read(source, 0, image, error) || dnn_fail_at(error, "%s", source->name);
    dnn_source_close(source);
    return ok;
}
