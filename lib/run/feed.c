#include "run/feed.h"

#include <stdio.h>
#include <stdlib.h>

#include "graph/metadata.h"
#include "run/history.h"
#include "run/photo_levels.h"
#include "run/samples.h"

/* Passes a photo's sample on, and frees the pixels after its last element. */
typedef struct last_use {
    dnn_data data;
    const dnn_data *sample;
    dnn_heap *pixels;
    size_t *unread;
} last_use;

typedef struct dnn_feed_slot {
    dnn_item *item;
    dnn_item_samples samples;
    dnn_image_data fitted;
    dnn_photo_levels levels;
    last_use last;
    size_t unread;
} slot;

static bool expect_inputs(const dnn_feed *feed, bool has_preprocess, dnn_error *error)
{
    int count = dnn_given_count(feed->graph);
    dnn_item_taker *takers = dnn_alloc(count, sizeof *takers, error);
    bool ok = takers != NULL;
    for (int i = 0; ok && i < count; i++)
        ok = dnn_describe_raw(feed->graph->inputs[i], dnn_inputs_format(feed->inputs),
                              has_preprocess, &takers[i], error);
    ok = ok && dnn_inputs_expect(feed->inputs, takers, count, error);
    free(takers);
    return ok;
}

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
    return expect_inputs(feed, is_stored, error);
}

static void clear_slots(dnn_feed *feed)
{
    for (int i = 0; feed->slots && i < dnn_given_count(feed->graph); i++) {
        dnn_item_free(feed->slots[i].item);
        feed->slots[i] = (slot){0};
    }
}

void dnn_feed_release(dnn_feed *feed)
{
    clear_slots(feed);
    dnn_item_free(feed->ahead);
    free(feed->slots);
    dnn_history_destroy(feed->history);
    *feed = (dnn_feed){0};
}

/* Reads the item's open photo, and closes it. */
static bool fit_photo(const dnn_feed *feed, dnn_item *item, dnn_image_shape shape, dnn_error *error)
{
    dnn_heap_release(&item->resampled.heap);
    bool ok = dnn_fit_photo(&item->photo, &feed->preprocess, shape, &item->resampled, error);
    dnn_photo_close(&item->photo);
    return ok;
}

/* Resampling keeps up to two rows and columns for each that the model takes. */
static uint64_t bytes_to_fit(const dnn_photo *photo, dnn_image_shape shape)
{
    uint64_t pixels = dnn_min_size((size_t)photo->width * (size_t)photo->height,
                                   4 * (size_t)shape.width * (size_t)shape.height);
    return photo->whole_bytes + pixels * (uint64_t)photo->channels * (photo->is_deep ? 2 : 1);
}

/* A photo is decoded at once, since what follows it in its file comes only then. */
static bool take_item(const dnn_feed *feed, int index, dnn_item **item, dnn_error *error)
{
    dnn_image_shape shape;
    if (!dnn_inputs_next_by_rows(feed->inputs, item, error))
        return false;
    if (!*item || (*item)->kind != DNN_ITEM_PHOTO ||
        !dnn_takes_images(feed->graph->inputs[index], &shape))
        return true;
    if (feed->make_room && item != &feed->ahead &&
        !feed->make_room(feed->context, bytes_to_fit(&(*item)->photo, shape), error))
        return false;
    return fit_photo(feed, *item, shape, error) || dnn_item_blame(*item, error);
}

bool dnn_feed_read_ahead(dnn_feed *feed, dnn_error *error)
{
    return take_item(feed, 0, &feed->ahead, error);
}

/* Each is said once, of the first photo that it holds for. */
static void note_photos(dnn_feed *feed, int index, const dnn_error *error)
{
    const slot *self = &feed->slots[index];
    const char *name = self->item->name;
    const int64_t *dims = self->samples.pixels.dims;
    dnn_image_shape input = self->samples.image_shape;
    if (self->item->photo.lost_alpha && !feed->has_noted_alpha) {
        dnn_note(error,
                 "%s: its transparency is dropped, and so is that of later images: "
                 "`background` 255 lays them on white",
                 name);
        feed->has_noted_alpha = true;
    }
    if (dnn_inputs_lent_size(feed->inputs) && !feed->has_noted_size &&
        (dims[1] != input.height || dims[2] != input.width)) {
        dnn_note(
            error,
            "%s: is resized from %dx%d to %dx%d, as are later images, since the model took the %s: "
            "run each alone for its own size, or give `shape`",
            name, (int)dims[2], (int)dims[1], input.width, input.height,
            dnn_inputs_lent_size(feed->inputs));
        feed->has_noted_size = true;
    }
}

static void weigh_photo(dnn_whole_photo *largest, const dnn_item *item)
{
    if (item->photo.whole_bytes <= largest->bytes)
        return;
    largest->bytes = item->photo.whole_bytes;
    snprintf(largest->description, sizeof largest->description, "%s, %s", item->name,
             item->photo.whole_kind);
}

/* Leaves the slot without an item at the end. */
static bool fill_slot(dnn_feed *feed, int index, dnn_error *error)
{
    slot *self = &feed->slots[index];
    self->item = feed->ahead;
    feed->ahead = NULL;
    if (!self->item && !take_item(feed, index, &self->item, error))
        return false;
    if (!self->item)
        return true;
    if (!dnn_divide_item(self->item, feed->graph->inputs[index], &self->samples, error))
        return dnn_item_blame(self->item, error);
    if (self->samples.are_photos)
        note_photos(feed, index, error);
    weigh_photo(&feed->largest_whole_photo, self->item);
    return index + 1 == dnn_given_count(feed->graph) || dnn_item_spool(self->item, error);
}

bool dnn_feed_next_batch(dnn_feed *feed, dnn_error *error)
{
    const dnn_graph *graph = feed->graph;
    clear_slots(feed);
    feed->sample_count = 0;
    for (int i = 0; i < dnn_given_count(graph); i++) {
        const slot *self = &feed->slots[i];
        if (!fill_slot(feed, i, error))
            return false;
        if (!self->item)
            return (i == 0 && feed->batches > 0) ||
                   dnn_fail(error,
                            "no data is left for input '%s': each pass takes an array or image for "
                            "every input, in turn",
                            graph->inputs[i]->name);
        if (i > 0 && self->samples.count != feed->sample_count)
            return dnn_fail(error, "%s: the arrays for one run differ in their number of samples",
                            self->item->name);
        feed->sample_count = self->samples.count;
    }
    feed->name = feed->slots[0].item->name;
    feed->starts_file = feed->slots[0].item->index == 0;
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
        !dnn_photo_levels_start(&self->levels, input, &feed->preprocess, &self->fitted.data, error))
        return false;
    if (self->levels.fills_type && feed->batches == 1 && sample == 0)
        dnn_note(error, "input '%s' gets pixels spread over all of %s (see `mean` and `std`)",
                 input->name, dnn_type_name(input->type));
    else if (feed->owes_note)
        dnn_note(error, "the model does not say how it takes images: assuming RGB, pixel / 255, "
                        "stretched (see `mean`, `std`, `bgr` and `resize`)");
    feed->owes_note = false;
    dnn_item *item = self->item;
    const dnn_item_samples *samples = &self->samples;
    if (item->kind != DNN_ITEM_PHOTO &&
        (!dnn_photo_open_array(&item->photo, item->data, &samples->pixels, sample, error) ||
         !fit_photo(feed, item, samples->image_shape, error)))
        return false;
    self->fitted = dnn_data_from_image(&item->resampled, &feed->preprocess, samples->image_shape);
    return true;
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
    if (*self->unread == 0)
        dnn_heap_release(self->pixels);
    return true;
}

static const dnn_data *photo_data(const dnn_feed *feed, slot *self, const dnn_value *input)
{
    const dnn_data *sample = input->type == DNN_FLOAT32 ? &self->fitted.data : &self->levels.data;
    if (!feed->frees_photos)
        return sample;
    self->unread = sample->count;
    self->last = (last_use){{sample->type, sample->count, .read = read_and_free},
                            sample,
                            &self->item->resampled.heap,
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
        if (!self->samples.are_photos)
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
