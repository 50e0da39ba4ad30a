#include "run/feed.h"

#include <stdlib.h>

#include "graph/metadata.h"
#include "run/history.h"
#include "run/photo_levels.h"

/* Passes a photo's sample on, and frees the pixels after its last element. */
typedef struct last_use {
    dnn_data data;
    const dnn_data *sample;
    dnn_image *image;
    size_t *unread;
} last_use;

typedef struct dnn_feed_slot {
    dnn_item *item;
    bool holds_photos;
    dnn_image photo; /* one of an array of them */
    dnn_image_shape image_shape;
    dnn_image_data resized;
    dnn_photo_levels levels;
    last_use last;
    size_t unread;
} slot;

bool dnn_feed_start(dnn_feed *feed, const dnn_graph *graph, dnn_inputs *inputs, dnn_error *error)
{
    *feed = (dnn_feed){.graph = graph, .inputs = inputs};
    if (dnn_given_count(graph) == 0)
        return dnn_fail(error, "the model has no inputs");
    bool is_stored;
    feed->slots = dnn_alloc(dnn_given_count(graph), sizeof *feed->slots, error);
    if (!feed->slots || !dnn_metadata_preprocess(graph, &feed->preprocess, &is_stored, error))
        return false;
    feed->owes_note = !is_stored;
    return true;
}

static void clear_slots(dnn_feed *feed)
{
    for (int i = 0; feed->slots && i < dnn_given_count(feed->graph); i++) {
        dnn_item_free(feed->slots[i].item);
        free(feed->slots[i].photo.pixels);
        feed->slots[i] = (slot){0};
    }
}

void dnn_feed_release(dnn_feed *feed)
{
    clear_slots(feed);
    free(feed->slots);
    dnn_history_destroy(feed->history);
    *feed = (dnn_feed){0};
}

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
    if (takes_one && given->rank == wanted->rank && has_same_tail(given, wanted, given->rank - 1)) {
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

static bool count_photos(slot *self, const dnn_value *input, int64_t *count, dnn_error *error)
{
    const int64_t *dims = self->item->shape.dims;
    bool takes_pixels = input->type == DNN_FLOAT32 || dnn_type_is_quantized(input->type);
    if (!takes_pixels || !dnn_image_shape_of(&input->shape, &self->image_shape) ||
        input->shape.dims[0] != 1)
        return dnn_fail(error, "input '%s' (%s, %s) does not take images", input->name,
                        dnn_type_name(input->type), dnn_shape_format(&input->shape).text);
    self->holds_photos = true;
    *count = dims[0];
    if (*count == 0)
        return dnn_fail(error, "the array holds no samples");
    return self->item->image.pixels ||
           dnn_image_allocate(&self->photo, dims[2], dims[1], (int)dims[3], error);
}

static bool count_samples(slot *self, const dnn_value *input, int64_t *count, dnn_error *error)
{
    const dnn_item *item = self->item;
    dnn_type type = item->data->type;
    bool is_like_photos = type == DNN_UINT8 && item->shape.rank == 4 &&
                          (item->shape.dims[3] == 1 || item->shape.dims[3] == 3);
    if (item->image.pixels || (is_like_photos && input->type == DNN_FLOAT32))
        return count_photos(self, input, count, error);
    if (type != input->type && !(dnn_type_is_float(type) && dnn_type_is_float(input->type)))
        return dnn_fail(error, "an array of %s does not fit input '%s', which is %s%s",
                        dnn_type_name(type), input->name, dnn_type_name(input->type),
                        type == DNN_UINT8 ? " (uint8 images must be shaped N,H,W,C)" : "");
    return count_array_samples(&item->shape, input, count, error);
}

bool dnn_feed_next_batch(dnn_feed *feed, dnn_error *error)
{
    const dnn_graph *graph = feed->graph;
    clear_slots(feed);
    feed->sample_count = 0;
    for (int i = 0; i < dnn_given_count(graph); i++) {
        slot *self = &feed->slots[i];
        if (!dnn_inputs_next(feed->inputs, &self->item, error))
            return false;
        if (!self->item)
            return (i == 0 && feed->batches > 0) ||
                   dnn_fail(error, "no data is left for input '%s'", graph->inputs[i]->name);
        int64_t count;
        if (!count_samples(self, graph->inputs[i], &count, error))
            return dnn_fail_at(error, "%s", self->item->name);
        if (i > 0 && count != feed->sample_count)
            return dnn_fail(error, "%s: the arrays for one run differ in their number of samples",
                            self->item->name);
        if (i + 1 < dnn_given_count(graph) && !dnn_item_spool(self->item, error))
            return false;
        feed->sample_count = count;
    }
    feed->name = feed->slots[0].item->name;
    feed->starts_file = feed->slots[0].item->starts_file;
    feed->batches++;
    return true;
}

const char *dnn_feed_file(const dnn_feed *feed, int input)
{
    return feed->slots[input].item->name;
}

static bool bind_photo(dnn_feed *feed, slot *self, const dnn_value *input, int64_t sample,
                       dnn_error *error)
{
    if (input->type != DNN_FLOAT32 &&
        !dnn_photo_levels_start(&self->levels, input, &feed->preprocess, &self->resized.data,
                                error))
        return false;
    if (self->levels.fills_type && feed->batches == 1)
        dnn_note(error, "input '%s' gets pixels spread over all of %s (see `mean` and `std`)",
                 input->name, dnn_type_name(input->type));
    else if (feed->owes_note)
        dnn_note(error, "the model does not say how it takes images: assuming RGB, pixel / 255, "
                        "stretched (see `mean`, `std`, `bgr` and `resize`)");
    feed->owes_note = false;
    const dnn_image *photo = self->photo.pixels ? &self->photo : &self->item->image;
    size_t size = (size_t)dnn_shape_product(&self->item->shape, 1, 4);
    self->resized = dnn_data_from_image(photo, &feed->preprocess, self->image_shape);
    return !self->photo.pixels || dnn_data_read(self->item->data, (size_t)sample * size, size,
                                                DNN_UINT8, photo->pixels, error);
}

static bool read_and_free(const dnn_data *data, size_t first, size_t count, void *elements,
                          dnn_error *error)
{
    const last_use *self = (const last_use *)data;
    if (count > *self->unread)
        return dnn_fail(error, "a photo was read twice");
    if (!dnn_data_read(self->sample, first, count, data->type, elements, error))
        return false;
    *self->unread -= count;
    if (*self->unread == 0) {
        free(self->image->pixels);
        self->image->pixels = NULL;
    }
    return true;
}

static const dnn_data *photo_data(const dnn_feed *feed, slot *self, const dnn_value *input)
{
    const dnn_data *sample = input->type == DNN_FLOAT32 ? &self->resized.data : &self->levels.data;
    if (!feed->frees_photos || !self->item->image.pixels)
        return sample;
    self->unread = sample->count;
    self->last = (last_use){{sample->type, sample->count, .read = read_and_free},
                            sample,
                            &self->item->image,
                            &self->unread};
    return &self->last.data;
}

bool dnn_feed_bind_given(dnn_feed *feed, int64_t sample, dnn_input_binding *bindings,
                         dnn_error *error)
{
    for (int i = 0; i < dnn_given_count(feed->graph); i++) {
        slot *self = &feed->slots[i];
        size_t size = (size_t)dnn_shape_count(&feed->graph->inputs[i]->shape);
        bindings[i] = (dnn_input_binding){self->item->data, (size_t)sample * size};
        if (!self->holds_photos)
            continue;
        const dnn_value *input = feed->graph->inputs[i];
        if (!bind_photo(feed, self, input, sample, error))
            return false;
        bindings[i] = (dnn_input_binding){photo_data(feed, self, input), 0};
    }
    return true;
}

bool dnn_feed_bind(dnn_feed *feed, int64_t sample, dnn_input_binding *bindings, dnn_error *error)
{
    if (!dnn_feed_bind_given(feed, sample, bindings, error))
        return false;
    if (feed->graph->state_count == 0)
        return true;
    if (!feed->history)
        feed->history = dnn_history_create(feed->graph, error);
    return feed->history &&
           dnn_history_bind(feed->history, feed->starts_file && sample == 0, bindings, error);
}
