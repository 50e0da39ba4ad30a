/* Reads a model's outputs sample by sample, and reports what they say. */
#include "decode/decode.h"

#include "base/numbers.h"
#include "base/text.h"
#include "decode/accuracy.h"
#include "decode/board.h"
#include "decode/draw.h"
#include "decode/interpret.h"
#include "report/table.h"

enum { DEFAULT_CLASSES = 5 };

typedef struct lines {
    char **items;
    size_t count;
} lines;

typedef struct decoder {
    const dnn_graph *graph;
    const dnn_decode_options *options;
    dnn_output *output;
    dnn_error *error;
    dnn_heap heap;
    dnn_interpreter interpreter;
    lines labels, names;
    dnn_table table;
    int widths[DNN_MAX_COLUMNS];
    size_t samples;
    dnn_accuracy accuracy;
    dnn_inputs *tensors;
    dnn_board_index board; /* in their place */
    int buffers_read;
} decoder;

static bool split_lines(decoder *self, char *text, bool keeps_blank, lines *list)
{
    for (char *line; text && (line = dnn_text_next(&text, '\n'));) {
        if (!*line && !keeps_blank)
            continue;
        list->items =
            dnn_heap_extend(&self->heap, list->items, list->count, sizeof line, self->error);
        if (!list->items)
            return false;
        list->items[list->count++] = line;
    }
    return text != NULL;
}

static bool start(decoder *self)
{
    const dnn_decode_options *options = self->options;
    dnn_error *error = self->error;
    const char *labels = dnn_graph_property(self->graph, DNN_KEY_LABELS);
    if (labels &&
        !split_lines(self, dnn_heap_printf(&self->heap, error, "%s", labels), true, &self->labels))
        return false;
    self->interpreter =
        (dnn_interpreter){self->graph, options, .label_count = self->labels.count, .error = error};
    return dnn_interpreter_start(&self->interpreter, &self->heap) &&
           (!options->truth ||
            dnn_accuracy_start(&self->accuracy, options->truth, &self->heap, error));
}

/* dnn-run puts its names in place when it ends, so they are read after the last tensor. */
static bool is_deferred(const decoder *self)
{
    return self->options->names != NULL;
}

static json_t *describe(const decoder *self, const dnn_finding *finding)
{
    char number[16];
    snprintf(number, sizeof number, "%d", finding->index);
    json_t *label = dnn_json_text(self->labels.count ? self->labels.items[finding->index] : number);
    json_t *score = dnn_json_number(finding->score);
    if (!self->interpreter.is_detector)
        return json_pack("{sisoso}", "index", finding->index, "score", score, "label", label);
    return json_pack("{sisosfsfsfsfso}", "index", finding->index, "score", score, "x",
                     finding->left, "y", finding->top, "width", finding->right - finding->left,
                     "height", finding->bottom - finding->top, "label", label);
}

static void add_row(decoder *self, const dnn_finding *finding)
{
    json_t *row = json_pack("{sI}", "sample", (json_int_t)self->samples);
    if (json_object_update_new(row, describe(self, finding)) != 0)
        self->table.failed = true;
    dnn_table_add(&self->table, row);
}

/* A row for each finding; or as JSON, one for them all. */
static void add_rows(decoder *self)
{
    const dnn_findings *findings = &self->interpreter.findings;
    if (!self->options->as_json) {
        for (size_t i = 0; i < findings->count; i++)
            add_row(self, &findings->items[i]);
        return;
    }
    dnn_table items = {.rows = json_array()};
    for (size_t i = 0; i < findings->count; i++)
        dnn_table_add(&items, describe(self, &findings->items[i]));
    dnn_table_add(&self->table,
                  json_pack("{sIsO}", "sample", (json_int_t)self->samples,
                            self->interpreter.is_detector ? "boxes" : "classes", items.rows));
    self->table.failed = self->table.failed || items.failed;
    dnn_table_release(&items);
}

static bool write_rows(decoder *self)
{
    dnn_table *table = &self->table;
    for (size_t i = 0; i < json_array_size(table->rows) && self->names.count > 0; i++) {
        json_t *row = json_array_get(table->rows, i);
        const char *name = self->names.items[json_integer_value(json_object_get(row, "sample"))];
        table->failed =
            json_object_set_new(row, "sample", dnn_json_text(name)) != 0 || table->failed;
    }
    bool by_lines = self->options->as_json && !table->failed;
    bool ok = by_lines || dnn_table_write_part(table, self->widths, self->output, self->error);
    for (size_t i = 0; by_lines && ok && i < json_array_size(table->rows); i++)
        ok = dnn_json_write(json_incref(json_array_get(table->rows, i)), self->output, self->error);
    dnn_table_release(table);
    return ok;
}

static bool check_options(const decoder *self)
{
    const dnn_decode_options *options = self->options;
    bool is_mask = self->interpreter.mask.classes != NULL;
    if (options->draw && self->samples > 0)
        return dnn_fail(self->error, "`draw` takes one sample, and there are more");
    if (options->draw && !options->image && !is_mask)
        return dnn_fail(self->error, "`draw` needs `image`");
    if (options->truth && (is_mask || self->interpreter.is_detector))
        return dnn_fail(self->error, "`truth` needs a classifier");
    if (options->image && self->samples == 1 && (is_mask || self->interpreter.is_detector))
        dnn_note(self->error,
                 "assuming that every sample is of %dx%d pixels, as `image` is: decode photos of "
                 "other sizes one by one",
                 self->interpreter.photo.width, self->interpreter.photo.height);
    return true;
}

static size_t most_findings(const decoder *self)
{
    if (self->options->top > 0)
        return (size_t)self->options->top;
    bool is_classifier = !self->interpreter.is_detector && !self->interpreter.mask.classes;
    return is_classifier ? DEFAULT_CLASSES : SIZE_MAX;
}

static bool decode_sample(decoder *self, int64_t sample)
{
    dnn_interpreter *interpreter = &self->interpreter;
    dnn_findings *findings = &interpreter->findings;
    if (!dnn_interpret(interpreter, sample) || !check_options(self))
        return false;
    findings->count = dnn_min_size(findings->count, most_findings(self));
    if (!self->options->truth)
        add_rows(self);
    else if (!dnn_accuracy_add(&self->accuracy, findings, interpreter->class_count, self->error))
        return false;
    self->samples++;
    return is_deferred(self) || write_rows(self);
}

/* Sets `*item` to NULL at the end. */
static bool next_array(decoder *self, dnn_item **item)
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

/* Decodes the arrays that one input gave; clears `*has_more` at the end. */
static bool decode_batch(decoder *self, bool *has_more)
{
    int count = dnn_result_count(self->graph);
    dnn_decoded_output *outputs = self->interpreter.outputs;
    for (int i = 0; i < count; i++) {
        const dnn_value *value = self->graph->outputs[i];
        dnn_item_free(outputs[i].item);
        if (!next_array(self, &outputs[i].item))
            return false;
        dnn_item *item = outputs[i].item;
        *has_more = item != NULL;
        if (!item)
            return i == 0 ||
                   dnn_fail(self->error, "the tensors end before output '%s'", value->name);
        if (!dnn_reading_start(&outputs[i].reading, self->graph, value, item, self->error) ||
            (i + 1 < count && !dnn_item_spool(item, self->error)))
            return false;
        if (self->options->pipecnn)
            outputs[i].reading.softmax = dnn_trailing_softmax_of(value);
        if (outputs[i].reading.sample_count != outputs[0].reading.sample_count)
            return dnn_fail(self->error, "%s: the outputs differ in their number of samples",
                            item->name);
    }
    for (int64_t sample = 0; sample < outputs[0].reading.sample_count; sample++) {
        if (!decode_sample(self, sample))
            return false;
    }
    return true;
}

static bool draw(const decoder *self)
{
    const dnn_interpreter *interpreter = &self->interpreter;
    dnn_scene scene = {
        .photo = interpreter->photo.pixels ? &interpreter->photo : NULL,
        .findings = &interpreter->findings,
        .has_boxes = interpreter->is_detector,
        .mask = interpreter->mask.classes ? &interpreter->mask : NULL,
        .labels = self->labels.items,
    };
    if (self->samples == 0)
        return dnn_fail(self->error, "`draw` takes one sample, and there is none");
    return dnn_draw_scene(&scene, self->options->draw, self->error);
}

static bool read_names(decoder *self)
{
    const char *path = self->options->names;
    char *text = dnn_text_read_file(path, &self->heap, self->error);
    if (!split_lines(self, text, false, &self->names))
        return false;
    return self->names.count == self->samples ||
           dnn_fail(self->error, "%s has %zu names, but there are %zu samples", path,
                    self->names.count, self->samples);
}

/* Scripts skip the first line, so it is there even if nothing was found. */
static bool write_missing_header(decoder *self)
{
    if (self->options->as_json || self->widths[0] > 0)
        return true;
    add_row(self, &(dnn_finding){0});
    return dnn_table_write_header(&self->table, self->output, self->error);
}

static bool finish(decoder *self)
{
    const dnn_decode_options *options = self->options;
    if (options->truth) {
        if (!dnn_accuracy_report(&self->accuracy, most_findings(self), &self->table, self->error))
            return false;
    } else if (options->names && !read_names(self)) {
        return false;
    }
    return write_rows(self) && write_missing_header(self) && (!options->draw || draw(self));
}

static bool print_arrays(decoder *self)
{
    dnn_item *item;
    bool ok = true;
    while (ok && (ok = next_array(self, &item)) && item) {
        ok = dnn_print_array(item, self->output, self->error);
        dnn_item_free(item);
    }
    return ok;
}

static bool decode_arrays(decoder *self)
{
    bool ok = start(self);
    for (bool has_more = true; ok && has_more;)
        ok = decode_batch(self, &has_more);
    return ok && finish(self);
}

bool dnn_decode_outputs(const dnn_graph *graph, dnn_inputs *tensors,
                        const dnn_decode_options *options, dnn_output *output, dnn_error *error)
{
    decoder self = {
        .graph = graph, .options = options, .output = output, .error = error, .tensors = tensors};
    bool ok =
        (!options->pipecnn || dnn_open_board(graph, options, &self.heap, &self.board, error)) &&
        (options->as_text ? print_arrays(&self) : decode_arrays(&self));
    dnn_interpreter_release(&self.interpreter);
    dnn_table_release(&self.table);
    dnn_heap_release(&self.heap);
    return ok;
}
