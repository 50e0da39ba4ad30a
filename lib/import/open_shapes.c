#include "import/open_shapes.h"

#include "graph/metadata.h"
#include "import/settle.h"
#include "io/inputs.h"

/* Bytes of fewer than four axes are photos only for an input that is known to have four. */
static bool offers_photos(const dnn_item *item, const dnn_value *input, dnn_shape *pixels)
{
    bool has_image_rank =
        item->shape.rank == 4 || (item->shape.rank == 3 && input->shape.rank == 4);
    return item->data->type == DNN_UINT8 && has_image_rank &&
           (item->kind == DNN_ITEM_PHOTO || input->type != DNN_UINT8) &&
           dnn_shape_as_pixels(&item->shape, pixels);
}

/* Fills the open dimensions from `first_axis` on, from the data that this input will get. */
static void fill_from_item(dnn_value *input, const dnn_item *item, int first_axis)
{
    dnn_shape offered = item->shape;
    dnn_image_shape image;
    bool is_photo = offers_photos(item, input, &offered);
    /* An NHWC array gets the shape that was meant, so that it is refused for its order. */
    bool is_interleaved = offered.rank == 4 && offered.dims[1] != input->shape.dims[1] &&
                          offered.dims[3] == input->shape.dims[1];
    if ((is_photo || is_interleaved) && dnn_image_shape_of(&input->shape, &image) &&
        image.is_planar)
        offered =
            (dnn_shape){4, {offered.dims[0], offered.dims[3], offered.dims[1], offered.dims[2]}};
    /* A table's single column is a run of elements, such as a recording. */
    if (item->kind == DNN_ITEM_TABLE && offered.dims[1] == 1 && input->shape.rank > 1 &&
        input->shape.dims[input->shape.rank - 1] == DNN_OPEN)
        offered = (dnn_shape){2, {1, offered.dims[0]}};
    if (input->shape.rank == DNN_UNKNOWN_RANK)
        input->shape = offered;
    /* A lone sample may come without its leading axis. */
    int missing = input->shape.rank - offered.rank;
    for (int axis = first_axis; axis < input->shape.rank && (missing == 0 || missing == 1);
         axis++) {
        if (input->shape.dims[axis] == DNN_OPEN)
            input->shape.dims[axis] = axis < missing ? 1 : offered.dims[axis - missing];
    }
}

bool dnn_fill_open_shape(dnn_value *input, dnn_inputs *inputs, int index, int first_axis,
                         dnn_error *error)
{
    const dnn_item *item = NULL;
    bool is_open = input->shape.rank == DNN_UNKNOWN_RANK || dnn_shape_is_open(&input->shape);
    if (is_open && inputs && !dnn_inputs_peek(inputs, index, &item, error))
        return false;
    if (!item)
        return true;
    dnn_shape pixels;
    dnn_image_shape image;
    bool has_size =
        dnn_image_shape_of(&input->shape, &image) && image.width > 0 && image.height > 0;
    if (!has_size && offers_photos(item, input, &pixels))
        dnn_inputs_lend_size(inputs, item->name, pixels.dims[2], pixels.dims[1]);
    fill_from_item(input, item, first_axis);
    return true;
}

bool dnn_take_preferred_size(dnn_graph *graph, dnn_inputs *inputs, dnn_error *error)
{
    dnn_image_shape image;
    int width, height;
    if (!inputs || dnn_given_count(graph) == 0 ||
        !dnn_metadata_image_size(graph, &width, &height) ||
        !dnn_image_shape_of(&graph->inputs[0]->shape, &image) || image.width > 0 ||
        image.height > 0)
        return true;
    const dnn_item *item;
    dnn_shape pixels;
    if (!dnn_inputs_peek(inputs, 0, &item, error))
        return false;
    if (!item || offers_photos(item, graph->inputs[0], &pixels)) {
        int64_t *size = graph->inputs[0]->shape.dims + (image.is_planar ? 2 : 1);
        size[0] = height;
        size[1] = width;
    }
    return true;
}

bool dnn_blame_lent_size(const dnn_inputs *inputs, dnn_error *error)
{
    const char *size = inputs ? dnn_inputs_lent_size(inputs) : NULL;
    if (!size || error->code != DNN_ERROR_OTHER)
        return false;
    dnn_error cause = *error;
    return dnn_fail_as(error, DNN_ERROR_OPEN_SHAPE,
                       "%s; its open size became the %s, which it may not take", cause.message,
                       size);
}

bool dnn_fill_open_shapes(dnn_graph *graph, dnn_inputs *inputs, int first_axis, dnn_error *error)
{
    for (int i = 0; i < graph->input_count; i++) {
        dnn_value *input = graph->inputs[i];
        if (!dnn_fill_open_shape(input, input->is_state ? NULL : inputs, i, first_axis, error))
            return false;
        if (input->shape.rank == DNN_UNKNOWN_RANK)
            return dnn_fail_as(error, DNN_ERROR_OPEN_SHAPE, "input '%s' has no shape", input->name);
        if (!dnn_shape_check(&input->shape, error))
            return dnn_fail_at(error, "input '%s'", input->name);
    }
    return true;
}
