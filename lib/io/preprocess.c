#include "io/preprocess.h"

#include <math.h>

#include "base/numbers.h"

static const float LETTERBOX_GREY = 127.5F;
static const float LUMA[3] = {0.299F, 0.587F, 0.114F}; /* ITU-R BT.601 */

static const double LEAST_CROP_FRACTION = 0.01;

static bool is_grey(dnn_grey grey)
{
    return grey.value >= 0 && grey.value <= UINT8_MAX;
}

bool dnn_preprocess_check(const dnn_preprocess *preprocess, dnn_error *error)
{
    for (int c = 0; c < 3; c++) {
        if (!isfinite(preprocess->mean[c]) || !isnormal(preprocess->std[c]))
            return dnn_fail(error, "the mean must be finite, and the std finite and not 0");
    }
    if (preprocess->resize < DNN_RESIZE_STRETCH || preprocess->resize > DNN_RESIZE_LETTERBOX)
        return dnn_fail(error, "no such way of resizing");
    if (!is_grey(preprocess->letterbox_fill))
        return dnn_fail_as(error, DNN_ERROR_OPTIONS, "`letterbox_fill` must be from 0 to 255");
    if (!is_grey(preprocess->background))
        return dnn_fail_as(error, DNN_ERROR_OPTIONS, "`background` must be from 0 to 255");
    double fraction = preprocess->crop_fraction;
    return fraction == 0 || (fraction >= LEAST_CROP_FRACTION && fraction <= 1) ||
           dnn_fail_as(error, DNN_ERROR_OPTIONS, "`crop_fraction` must be from %g to 1",
                       LEAST_CROP_FRACTION);
}

static int as_side(double length)
{
    return (int)fmax(1, fmin(length, INT32_MAX));
}

/* The margin lets a fraction such as 224/232, written with a few digits, give the size meant. */
static int before_crop(int size, double fraction)
{
    return fraction == 0 ? size : as_side(size / fraction + 0.001);
}

static int scale_side(int side, int from, int to, bool rounds)
{
    return as_side(rounds ? nearbyint(side * ((double)to / from)) : (double)side * to / from);
}

/* Half of an odd excess is rounded down, but by torchvision's crop to even. */
static int centre(int size, int placed_size, bool is_torchvision)
{
    int room = size - placed_size;
    return is_torchvision && room < 0 ? (int)nearbyint(room / 2.0) : room / 2;
}

dnn_placement dnn_place_image(const dnn_preprocess *preprocess, int image_width, int image_height,
                              int width, int height)
{
    double fraction = preprocess->crop_fraction;
    dnn_placement placed = {.width = before_crop(width, fraction),
                            .height = before_crop(height, fraction)};
    dnn_resize resize = preprocess->resize;
    if (resize == DNN_RESIZE_CROP || resize == DNN_RESIZE_LETTERBOX) {
        bool rounds = preprocess->rounds_size;
        bool is_wider = (int64_t)image_width * placed.height > (int64_t)image_height * placed.width;
        if (is_wider == (resize == DNN_RESIZE_LETTERBOX))
            placed.height = scale_side(image_height, image_width, placed.width, rounds);
        else
            placed.width = scale_side(image_width, image_height, placed.height, rounds);
    }
    placed.left = centre(width, placed.width, fraction != 0);
    placed.top = centre(height, placed.height, fraction != 0);
    return placed;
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

bool dnn_shape_as_pixels(const dnn_shape *shape, dnn_shape *pixels)
{
    const int64_t *dims = shape->dims;
    bool ends_in_channels =
        shape->rank >= 3 && (dims[shape->rank - 1] == 1 || dims[shape->rank - 1] == 3);
    if (shape->rank == 2)
        *pixels = (dnn_shape){4, {1, dims[0], dims[1], 1}};
    else if (shape->rank == 3 && ends_in_channels)
        *pixels = (dnn_shape){4, {1, dims[0], dims[1], dims[2]}};
    else if (shape->rank == 3)
        *pixels = (dnn_shape){4, {dims[0], dims[1], dims[2], 1}};
    else if (shape->rank == 4 && ends_in_channels)
        *pixels = *shape;
    else
        return false;
    return true;
}

/* The part of a side of `length` pixels from `start` on that lies within `size`. */
static dnn_visible_part visible_part(int start, int length, int size)
{
    return (dnn_visible_part){
        .length = length, .first = dnn_max(-start, 0), .count = dnn_min(length, size)};
}

bool dnn_fit_photo(dnn_photo *photo, const dnn_preprocess *preprocess, dnn_image_shape shape,
                   dnn_resampled *fitted, dnn_error *error)
{
    dnn_turn turn = dnn_photo_turn(photo);
    dnn_placement placed =
        dnn_place_image(preprocess, turn.width, turn.height, shape.width, shape.height);
    dnn_resampling wanted = {
        .rows = visible_part(placed.top, placed.height, shape.height),
        .columns = visible_part(placed.left, placed.width, shape.width),
        .align_corners = preprocess->align_corners,
        .antialias = preprocess->antialias,
    };
    photo->background = preprocess->background;
    return dnn_resample(photo, &wanted, fitted, error);
}

static float resized_pixel(const dnn_image_data *self, int row, int column, int colour)
{
    const dnn_placement *placement = &self->placement;
    row -= dnn_max(placement->top, 0);
    column -= dnn_max(placement->left, 0);
    if (row < 0 || row >= placement->height || column < 0 || column >= placement->width) {
        dnn_grey fill = self->preprocess.letterbox_fill;
        return fill.is_given ? fill.value : LETTERBOX_GREY;
    }
    if (self->fitted->channels == 1)
        return dnn_resampled_at(self->fitted, row, column, 0);
    if (self->shape.channels == 3)
        return dnn_resampled_at(self->fitted, row, column, colour);
    float grey = 0;
    for (int c = 0; c < 3; c++)
        grey += LUMA[c] * dnn_resampled_at(self->fitted, row, column, c);
    return grey;
}

int dnn_colour_of(const dnn_preprocess *preprocess, const dnn_image_shape *shape, int channel)
{
    return preprocess->bgr && shape->channels == 3 ? 2 - channel : channel;
}

float dnn_normalize(const dnn_preprocess *preprocess, int colour, float pixel)
{
    return (pixel - preprocess->mean[colour]) / preprocess->std[colour];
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
        int colour = dnn_colour_of(preprocess, shape, (int)*channel);
        float value = resized_pixel(self, (int)pixel[0], (int)pixel[1], colour);
        values[i] = dnn_normalize(preprocess, colour, value);
        dnn_layout_advance(&layout, &cursor, 1);
    }
    return true;
}

dnn_image_data dnn_data_from_image(const dnn_resampled *fitted, const dnn_preprocess *preprocess,
                                   dnn_image_shape shape)
{
    size_t count = (size_t)shape.width * (size_t)shape.height * (size_t)shape.channels;
    return (dnn_image_data){
        .data = {.type = DNN_FLOAT32, .count = count, .read = read_image},
        .fitted = fitted,
        .preprocess = *preprocess,
        .shape = shape,
        .placement = dnn_place_image(preprocess, fitted->photo_width, fitted->photo_height,
                                     shape.width, shape.height),
    };
}
