#include "io/preprocess.h"

#include <math.h>

#include "base/numbers.h"

static const float LETTERBOX_GREY = 127.5F;
static const float LUMA[3] = {0.299F, 0.587F, 0.114F}; /* ITU-R BT.601 */

dnn_placement dnn_place_image(dnn_resize resize, int image_width, int image_height, int width,
                              int height)
{
    dnn_placement placement = {.width = width, .height = height};
    if (resize == DNN_RESIZE_CROP || resize == DNN_RESIZE_LETTERBOX) {
        bool is_wider = (int64_t)image_width * height > (int64_t)image_height * width;
        if (is_wider == (resize == DNN_RESIZE_LETTERBOX))
            placement.height =
                (int)dnn_clamp((int64_t)image_height * width / image_width, 1, INT32_MAX);
        else
            placement.width =
                (int)dnn_clamp((int64_t)image_width * height / image_height, 1, INT32_MAX);
    }
    placement.left = (width - placement.width) / 2;
    placement.top = (height - placement.height) / 2;
    return placement;
}

bool dnn_image_shape_of(const dnn_shape *shape, dnn_image_shape *image_shape)
{
    if (shape->rank != 4)
        return false;
    const int64_t *dims = shape->dims;
    if (dims[1] == 1 || dims[1] == 3)
        *image_shape = (dnn_image_shape){(int)dims[3], (int)dims[2], (int)dims[1], true};
    else if (dims[3] == 1 || dims[3] == 3)
        *image_shape = (dnn_image_shape){(int)dims[2], (int)dims[1], (int)dims[3], false};
    else
        return false;
    return true;
}

/* The two pixels that a position lies between, and the share of the second. */
typedef struct neighbours {
    int low, high;
    float share;
} neighbours;

static neighbours locate(int position, int size, int image_size, bool align_corners)
{
    double place = (position + 0.5) * image_size / size - 0.5;
    if (align_corners)
        place = size > 1 ? (double)position * (image_size - 1) / (size - 1) : 0;
    place = place < 0 ? 0 : place;
    int low = dnn_min((int)place, image_size - 1);
    return (neighbours){low, dnn_min(low + 1, image_size - 1), (float)(place - low)};
}

static float blend(float a, float b, float share)
{
    return a + (b - a) * share;
}

static float interpolate(const dnn_image *image, neighbours y, neighbours x, int colour)
{
    size_t step = (size_t)image->channels;
    const uint8_t *upper = image->pixels + (size_t)y.low * image->width * step + colour;
    const uint8_t *lower = image->pixels + (size_t)y.high * image->width * step + colour;
    return blend(blend(upper[x.low * step], upper[x.high * step], x.share),
                 blend(lower[x.low * step], lower[x.high * step], x.share), y.share);
}

static float resized_pixel(const dnn_image_data *self, int row, int column, int colour)
{
    const dnn_placement *placement = &self->placement;
    const dnn_image *image = self->image;
    row -= placement->top;
    column -= placement->left;
    if (row < 0 || row >= placement->height || column < 0 || column >= placement->width)
        return LETTERBOX_GREY;
    neighbours y = locate(row, placement->height, image->height, self->preprocess.align_corners);
    neighbours x = locate(column, placement->width, image->width, self->preprocess.align_corners);
    if (image->channels == 1)
        return interpolate(image, y, x, 0);
    if (self->shape.channels == 3)
        return interpolate(image, y, x, colour);
    float grey = 0;
    for (int c = 0; c < 3; c++)
        grey += LUMA[c] * interpolate(image, y, x, c);
    return grey;
}

static bool read_image(const dnn_data *data, size_t first, size_t count, void *elements,
                       dnn_error *error)
{
    (void)error;
    const dnn_image_data *self = (const dnn_image_data *)data;
    const dnn_preprocess *preprocess = &self->preprocess;
    const dnn_image_shape *shape = &self->shape;
    dnn_shape planar = {3, {shape->channels, shape->height, shape->width}};
    dnn_shape interleaved = {3, {shape->height, shape->width, shape->channels}};
    dnn_layout layout = dnn_layout_plain(shape->is_planar ? &planar : &interleaved);
    dnn_layout_cursor cursor = dnn_layout_seek(&layout, (int64_t)first);
    const int64_t *channel = &cursor.position[shape->is_planar ? 0 : 2];
    const int64_t *pixel = &cursor.position[shape->is_planar ? 1 : 0];

    float *values = elements;
    for (size_t i = 0; i < count; i++) {
        int colour = (int)(preprocess->bgr && shape->channels == 3 ? 2 - *channel : *channel);
        float value = resized_pixel(self, (int)pixel[0], (int)pixel[1], colour);
        values[i] = (value - preprocess->mean[colour]) / preprocess->std[colour];
        dnn_layout_advance(&layout, &cursor, 1);
    }
    return true;
}

dnn_image_data dnn_data_from_image(const dnn_image *image, const dnn_preprocess *preprocess,
                                   dnn_image_shape shape)
{
    size_t count = (size_t)shape.width * (size_t)shape.height * (size_t)shape.channels;
    return (dnn_image_data){
        .data = {.type = DNN_FLOAT32, .count = count, .read = read_image},
        .image = image,
        .preprocess = *preprocess,
        .shape = shape,
        .placement = dnn_place_image(preprocess->resize, image->width, image->height, shape.width,
                                     shape.height),
    };
}
