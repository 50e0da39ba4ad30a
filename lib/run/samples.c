#include "run/samples.h"

#include <inttypes.h>
#include <math.h>

static bool has_same_tail(const dnn_shape *given, const dnn_shape *wanted, int count)
{
    for (int back = 1; back <= count; back++) {
        if (given->dims[given->rank - back] != wanted->dims[wanted->rank - back])
            return false;
    }
    return true;
}

static bool count_array_samples(const dnn_shape *given, const dnn_value *input, int64_t *count,
                                dnn_error *error)
{
    const dnn_shape *wanted = &input->shape;
    bool takes_one = wanted->rank > 0 && wanted->dims[0] == 1;
    bool lacks_leading_axis = takes_one && given->rank == wanted->rank - 1;
    *count = 1;
    if (dnn_shape_equal(given, wanted) ||
        (lacks_leading_axis && has_same_tail(given, wanted, given->rank)))
        return true;
    bool is_stack = given->rank == wanted->rank + 1 || (takes_one && given->rank == wanted->rank);
    if (is_stack && has_same_tail(given, wanted, given->rank - 1)) {
        *count = given->dims[0];
        return *count > 0 || dnn_fail(error, "the array holds no samples");
    }
    const int64_t *a = given->dims + (given->rank == 4);
    const int64_t *b = wanted->dims + 1;
    bool are_images = (given->rank == 3 || given->rank == 4) && wanted->rank == 4;
    const char *cause = "";
    if (are_images && a[2] == b[0] && a[0] == b[1] && a[1] == b[2])
        cause = ": it is NHWC, and the model takes NCHW";
    else if (are_images && a[0] == b[2] && a[1] == b[0] && a[2] == b[1])
        cause = ": it is NCHW, and the model takes NHWC";
    return dnn_fail(error, "an array of %s does not fit input '%s' of %s%s",
                    dnn_shape_format(given).text, input->name, dnn_shape_format(wanted).text,
                    cause);
}

static bool check_whole_numbers(const dnn_item *table, const dnn_value *input, dnn_error *error)
{
    size_t columns = (size_t)table->shape.dims[1];
    for (size_t i = 0; i < table->data->count; i++) {
        double value;
        if (!dnn_data_read(table->data, i, 1, DNN_FLOAT64, &value, error))
            return false;
        if (value != floor(value) || value < (double)dnn_type_min(input->type) ||
            value > (double)dnn_type_max(input->type))
            return dnn_fail(error, "row %zu of the numbers has %g, but input '%s' is %s",
                            i / columns + 1, value, input->name, dnn_type_name(input->type));
    }
    return true;
}

/* A row is a sample, or its last axes, or one element. */
static bool count_table_samples(const dnn_item *table, const dnn_value *input, int64_t *count,
                                dnn_error *error)
{
    const dnn_shape *wanted = &input->shape;
    int64_t size = dnn_shape_count(wanted);
    int64_t total = dnn_shape_count(&table->shape);
    bool fits_row = false;
    for (int axis = 0; axis <= wanted->rank; axis++)
        fits_row =
            fits_row || dnn_shape_product(wanted, axis, wanted->rank) == table->shape.dims[1];
    bool takes_one = wanted->rank > 0 && wanted->dims[0] == 1;
    if (!fits_row || size == 0 || total % size != 0 || (total > size && !takes_one))
        return dnn_fail(
            error,
            "a table of %" PRId64 " rows and %" PRId64 " columns does not fit input '%s' of %s%s",
            table->shape.dims[0], table->shape.dims[1], input->name, dnn_shape_format(wanted).text,
            table->shape.dims[1] == size + 1 ? ": remove the column of labels or names" : "");
    *count = total / size;
    return dnn_type_is_float(input->type) || check_whole_numbers(table, input, error);
}

bool dnn_takes_images(const dnn_value *input, dnn_image_shape *shape)
{
    bool takes_pixels = input->type == DNN_FLOAT32 || dnn_type_is_quantized(input->type);
    return takes_pixels && dnn_image_shape_of(&input->shape, shape) && input->shape.dims[0] == 1;
}

static bool refuse_images(const dnn_value *input, dnn_error *error)
{
    return dnn_fail(error, "input '%s' (%s, %s) does not take images", input->name,
                    dnn_type_name(input->type), dnn_shape_format(&input->shape).text);
}

/* Three planes for an input of three channels are more likely C,H,W than three grey images, a last
 * axis of 2 or 4 is more likely channels with alpha than a width, and a matrix of another size than
 * the input's is more likely flattened samples than one image. */
static bool are_bytes_photos(const dnn_item *item, const dnn_value *input, dnn_shape *pixels)
{
    const dnn_shape *given = &item->shape;
    dnn_image_shape image;
    if (item->data->type != DNN_UINT8 || input->type == DNN_UINT8 ||
        !dnn_shape_as_pixels(given, pixels))
        return false;
    if (!dnn_takes_images(input, &image))
        return given->rank == 4 && input->type == DNN_FLOAT32;
    if (given->rank == 2)
        return given->dims[0] == image.height && given->dims[1] == image.width;
    if (given->rank == 3 && (given->dims[2] == 2 || given->dims[2] == 4) &&
        (given->dims[1] != image.height || given->dims[2] != image.width))
        return false;
    return given->rank == 4 || pixels->dims[0] != 3 || image.channels != 3;
}

bool dnn_divide_item(const dnn_item *item, const dnn_value *input, dnn_item_samples *samples,
                     dnn_error *error)
{
    *samples = (dnn_item_samples){.pixels = item->shape};
    if (item->kind == DNN_ITEM_TABLE)
        return count_table_samples(item, input, &samples->count, error);
    samples->are_photos =
        item->kind != DNN_ITEM_ARRAY || are_bytes_photos(item, input, &samples->pixels);
    if (samples->are_photos) {
        samples->count = samples->pixels.dims[0];
        return (dnn_takes_images(input, &samples->image_shape) || refuse_images(input, error)) &&
               (samples->count > 0 || dnn_fail(error, "the array holds no samples"));
    }
    dnn_type type = item->data->type;
    if (type != input->type && !(dnn_type_is_float(type) && dnn_type_is_float(input->type)))
        return dnn_fail(
            error, "an array of %s does not fit input '%s', which is %s%s", dnn_type_name(type),
            input->name, dnn_type_name(input->type),
            type == DNN_UINT8
                ? " (uint8 images must be shaped N,H,W,C, N,H,W or H,W,C, with 1 or 3 channels)"
                : "");
    return count_array_samples(&item->shape, input, &samples->count, error);
}

/* Spectrograms have the shape of a grey image, so one channel alone is no sign of images. */
bool dnn_describe_raw(const dnn_value *input, dnn_input_format format, bool has_preprocess,
                      dnn_item_taker *taker, dnn_error *error)
{
    *taker = (dnn_item_taker){input->name, DNN_ITEM_ARRAY, input->type, input->shape};
    dnn_image_shape image;
    if (format == DNN_INPUT_AUTO || format == DNN_INPUT_TENSOR)
        return true;
    if (!dnn_takes_images(input, &image))
        return format == DNN_INPUT_RAW || refuse_images(input, error);
    if (format == DNN_INPUT_RAW && !has_preprocess && image.channels == 1)
        return true;
    dnn_shape pixels = {4, {1, image.height, image.width, format == DNN_INPUT_GREY ? 1 : 3}};
    *taker = (dnn_item_taker){input->name, DNN_ITEM_PIXELS, DNN_UINT8, pixels};
    if (format == DNN_INPUT_RAW && (!has_preprocess || image.channels == 1))
        dnn_note(error,
                 "input '%s' takes raw samples as %dx%d pixels of RGB bytes (see `input_format`)",
                 input->name, image.width, image.height);
    return true;
}
