/* Reads a model's outputs sample by sample, and reports, draws or judges what they say. */
#include "decode/decode.h"

#include "decode/board.h"
#include "decode/gallery.h"
#include "decode/interpret.h"
#include "decode/reading.h"
#include "decode/report.h"
#include "decode/truth/truth.h"

/* An output's array for the current batch. */
typedef struct array {
    dnn_item *item;
    dnn_reading reading;
} array;

typedef struct session {
    const dnn_graph *graph;
    const dnn_decode_options *options;
    dnn_error *error;
    dnn_heap heap;
    dnn_inputs *tensors;
    dnn_board_index board; /* in their place */
    int buffers_read;
    array *arrays;
    dnn_origins origins;
    dnn_interpreter interpreter;
    dnn_answer_report report;
    dnn_gallery gallery;
    dnn_truth truth;
} session;

/* Sets `*item` to NULL at the end. */
static bool next_array(session *self, dnn_item **item)
{
    const dnn_decode_options *options = self->options;
    if (!options->pipecnn)
        return dnn_inputs_next(self->tensors, item, self->error);
    *item = NULL;
    if (self->buffers_read >= options->buffer_count)
        return true;
    *item = dnn_read_board_output(&self->board, self->graph->outputs[0],
                                  options->buffers[self->buffers_read++], options->vec_size,
                                  self->error);
    return *item != NULL;
}

/* dnn-run puts its names in place when it ends. Where they only label the rows, those wait for
 * them. Where they find photos or their truth, tensors from a pipe wait in a temporary file. */
static bool needs_names_first(const dnn_decode_options *options)
{
    bool has_folder = options->image && dnn_is_folder(options->image);
    return options->names && (options->truth || options->draw || has_folder);
}

static bool await_names(session *self)
{
    const dnn_item *first = NULL;
    if (!self->options->pipecnn && !dnn_inputs_peek(self->tensors, 0, &first, self->error))
        return false;
    if (first && first->pipe && !dnn_source_spool(first->pipe, self->error))
        return dnn_fail_at(self->error, "%s", first->name);
    return dnn_origins_read_names(&self->origins);
}

static bool wants_photo(const session *self, dnn_answer_kind kind)
{
    bool has_places = kind == DNN_ANSWER_BOXES || kind == DNN_ANSWER_MASK;
    bool is_picture = kind == DNN_ANSWER_MASK || kind == DNN_ANSWER_IMAGE;
    return (self->options->truth && has_places) || (self->options->draw && !is_picture);
}

static void note_shared_photo(const session *self, const dnn_sample *sample, dnn_answer_kind kind)
{
    bool is_shared = sample->number == 1 && self->origins.photo_count == 1;
    if (is_shared && sample->photo && (kind == DNN_ANSWER_BOXES || kind == DNN_ANSWER_MASK))
        dnn_note(self->error,
                 "assuming that every sample is of %dx%d pixels, as `image` is: give a folder for "
                 "photos of other sizes",
                 sample->photo->width, sample->photo->height);
}

static void note_clipping(const session *self, const dnn_sample *sample, const dnn_answer *answer)
{
    const dnn_image *image = &answer->image;
    size_t values = (size_t)image->width * (size_t)image->height * (size_t)image->channels;
    if (sample->number == 0 && 2 * answer->clipped > values)
        dnn_note(self->error, "most of the image is beyond black or white: the model may need "
                              "another `mean` and `std`");
}

static bool read_results(session *self, int64_t place, dnn_heap *heap)
{
    for (int i = 0; i < dnn_result_count(self->graph); i++) {
        const dnn_reading *reading = &self->arrays[i].reading;
        dnn_result *result = &self->interpreter.question.results[i];
        result->shape = reading->shape;
        result->holds_indices = reading->holds_indices;
        result->softmax = reading->softmax;
        result->values = dnn_read_sample(reading, self->arrays[i].item, place, heap, self->error);
        if (!result->values)
            return false;
    }
    return true;
}

static bool answer_sample(session *self)
{
    const dnn_decode_options *options = self->options;
    const dnn_answer *answer = &self->interpreter.answer;
    dnn_answer_kind kind = dnn_expected_answer(&self->interpreter);
    dnn_sample sample;
    if (kind == DNN_ANSWER_IMAGE && !options->draw)
        return dnn_fail(self->error, "the model gives an image: write it with `draw`");
    if (!dnn_origins_next(&self->origins, wants_photo(self, kind), &sample) ||
        !dnn_interpret(&self->interpreter, sample.photo ? sample.photo->width : 0,
                       sample.photo ? sample.photo->height : 0) ||
        (options->draw && !dnn_gallery_add(&self->gallery, answer, &sample, self->error)))
        return false;
    note_shared_photo(self, &sample, kind);
    note_clipping(self, &sample, answer);
    if (options->truth)
        return dnn_truth_add(&self->truth, answer, &sample);
    dnn_report_answer(&self->report, answer, sample.number, sample.name);
    bool lacks_name = options->names && !self->origins.has_names;
    return lacks_name || dnn_report_flush(&self->report, self->error);
}

/* Reads the arrays that one input gave; clears `*has_more` at the end. */
static bool read_batch(session *self, bool *has_more)
{
    int count = dnn_result_count(self->graph);
    for (int i = 0; i < count; i++) {
        const dnn_value *value = self->graph->outputs[i];
        dnn_reading *reading = &self->arrays[i].reading;
        dnn_item_free(self->arrays[i].item);
        if (!next_array(self, &self->arrays[i].item))
            return false;
        dnn_item *item = self->arrays[i].item;
        *has_more = item != NULL;
        if (!item)
            return i == 0 || dnn_fail(self->error,
                                      "the tensors end before output '%s': they must come from a "
                                      "complete run of this model",
                                      value->name);
        if (!dnn_reading_start(reading, self->graph, value, item, self->error) ||
            (i + 1 < count && !dnn_item_spool(item, self->error)))
            return false;
        if (self->options->pipecnn)
            reading->softmax = dnn_trailing_softmax_of(value);
        if (reading->sample_count != self->arrays[0].reading.sample_count)
            return dnn_fail(self->error, "%s: the outputs differ in their number of samples",
                            item->name);
    }
    return true;
}

static bool decode_batch(session *self, bool *has_more)
{
    bool ok = dnn_origins_look_ahead(&self->origins) && read_batch(self, has_more);
    for (int64_t place = 0; ok && *has_more && place < self->arrays[0].reading.sample_count;
         place++) {
        dnn_heap values = {0};
        ok = read_results(self, place, &values) && answer_sample(self);
        dnn_heap_release(&values);
    }
    return ok;
}

static bool finish(session *self)
{
    dnn_origins *origins = &self->origins;
    bool lacks_names = self->options->names && !origins->has_names;
    if ((lacks_names && !dnn_origins_read_names(origins)) || !dnn_origins_finish(origins))
        return false;
    if (self->options->truth)
        return dnn_truth_report(&self->truth, self->interpreter.question.most, self->report.output);
    if (lacks_names)
        dnn_report_name_samples(&self->report, &origins->names);
    return dnn_report_finish(&self->report, &self->interpreter.answer, self->error);
}

static bool decode_arrays(session *self)
{
    const dnn_decode_options *options = self->options;
    self->arrays =
        dnn_heap_alloc(&self->heap, dnn_result_count(self->graph), sizeof(array), self->error);
    bool ok = self->arrays &&
              dnn_interpreter_start(&self->interpreter, self->graph, options, self->error) &&
              (!needs_names_first(options) || await_names(self));
    for (bool has_more = true; ok && has_more;)
        ok = decode_batch(self, &has_more);
    return dnn_gallery_close(&self->gallery, ok && finish(self), self->error);
}

static bool print_arrays(session *self)
{
    dnn_item *item;
    bool ok = true;
    while (ok && (ok = next_array(self, &item)) && item) {
        ok = dnn_print_array(item, self->report.output, self->error);
        dnn_item_free(item);
    }
    return ok;
}

bool dnn_decode_outputs(const dnn_graph *graph, dnn_inputs *tensors,
                        const dnn_decode_options *options, dnn_output *output, dnn_error *error)
{
    session self = {
        .graph = graph,
        .options = options,
        .error = error,
        .tensors = tensors,
        .origins = {.options = options, .error = error},
        .report = {.output = output, .as_json = options->as_json},
        .gallery = {.path = options->draw},
        .truth = {.options = options, .error = error},
    };
    bool ok =
        (!options->pipecnn || dnn_open_board(graph, options, &self.heap, &self.board, error)) &&
        (options->as_text ? print_arrays(&self) : decode_arrays(&self));
    for (int i = 0; self.arrays && i < dnn_result_count(graph); i++)
        dnn_item_free(self.arrays[i].item);
    dnn_truth_release(&self.truth);
    dnn_origins_release(&self.origins);
    dnn_interpreter_release(&self.interpreter);
    dnn_table_release(&self.report.table);
    dnn_heap_release(&self.heap);
    return ok;
}
