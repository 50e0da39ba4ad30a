/* Reads a model's outputs sample by sample, and reports what they say. */
#include "decode/decode.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/text.h"
#include "decode/findings.h"
#include "report/table.h"
#include "tensor/inputs.h"

enum { DEFAULT_CLASSES = 5 };
static const double DEFAULT_BOX_THRESHOLD = 0.25;

typedef struct lines {
    char **items;
    size_t count;
} lines;

typedef struct decoder {
    const dnn_graph *graph;
    const dnn_decode_options *options;
    dnn_output *output;
    dnn_error *error;
    dnn_pool pool;
    dnn_head *heads; /* by output */
    dnn_item **items;
    bool is_detector;
    lines labels, names;
    dnn_image photo;
    dnn_findings findings; /* of the last sample */
    dnn_table table;
    int widths[DNN_MAX_COLUMNS];
    size_t samples;
    const int64_t *truth;
    size_t truth_count, correct, correct_in_top;
} decoder;

static bool split_lines(decoder *self, char *text, lines *list)
{
    for (char *line; text && (line = dnn_text_next(&text, '\n'));) {
        list->items =
            dnn_pool_extend(&self->pool, list->items, list->count, sizeof line, self->error);
        if (!list->items)
            return false;
        list->items[list->count++] = line;
    }
    return text != NULL;
}

static bool read_truth(decoder *self, const char *path)
{
    dnn_source *source = dnn_source_open(path, self->error);
    if (!source)
        return false;
    uint8_t head[DNN_SOURCE_PEEK_BYTES];
    size_t count = sizeof head;
    dnn_npy_header header;
    const dnn_data *data = NULL;
    if (dnn_source_spool(source, self->error) &&
        dnn_source_peek(source, 0, head, &count, self->error) &&
        (dnn_npy_probe(head, count) || dnn_fail(self->error, "not an npy array")) &&
        dnn_npy_read_header(source, 0, &header, self->error) &&
        (!dnn_type_is_float(header.type) ||
         dnn_fail(self->error, "class numbers must be integers")))
        data = dnn_npy_data(&self->pool, source, &header, self->error);
    self->truth = data ? dnn_data_load(data, DNN_INT64, &self->pool, self->error) : NULL;
    self->truth_count = data ? data->count : 0;
    dnn_source_close(source);
    return self->truth || dnn_fail_at(self->error, "%s", path);
}

static bool start(decoder *self)
{
    const dnn_graph *graph = self->graph;
    const dnn_decode_options *options = self->options;
    dnn_error *error = self->error;
    self->heads = dnn_pool_alloc(&self->pool, graph->output_count, sizeof *self->heads, error);
    self->items = dnn_pool_alloc(&self->pool, graph->output_count, sizeof(dnn_item *), error);
    if (!self->heads || !self->items)
        return false;
    for (int i = 0; i < graph->output_count; i++) {
        if (!dnn_metadata_head(graph, graph->outputs[i]->name, &self->heads[i], error))
            return false;
        self->is_detector = self->is_detector || self->heads[i].output;
    }
    if (!self->is_detector && graph->output_count > 1)
        return dnn_fail(error,
                        "the model has %d outputs and is no YOLO detector: use --text, or cut "
                        "it to its scores with --to",
                        graph->output_count);
    if (options->draw && (!self->is_detector || !options->image))
        return dnn_fail(error, "--draw needs a detector and --image");
    if (options->truth && self->is_detector)
        return dnn_fail(error, "--truth needs a classifier");
    const char *labels = dnn_graph_property(graph, DNN_KEY_LABELS);
    return (!labels ||
            split_lines(self, dnn_pool_printf(&self->pool, error, "%s", labels), &self->labels)) &&
           (!options->image || dnn_image_read_file(options->image, &self->photo, error)) &&
           (!options->truth || read_truth(self, options->truth));
}

/* One sample of an output, and its shape. */
static float *read_sample(decoder *self, int output, int64_t sample, dnn_shape *shape)
{
    const dnn_item *item = self->items[output];
    *shape = item->shape;
    if (shape->rank > 1)
        shape->dims[0] = 1;
    size_t count = (size_t)dnn_shape_count(shape);
    float *values = dnn_pool_alloc(&self->findings.pool, count, sizeof *values, self->error);
    if (!values ||
        !dnn_data_read(item->data, (size_t)sample * count, count, DNN_FLOAT32, values, self->error))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        if (isnan(values[i])) {
            dnn_error_set(self->error, "%s: sample %zu holds NaN", item->name, self->samples);
            return NULL;
        }
    }
    return values;
}

static bool check_label_count(const decoder *self, int64_t classes)
{
    if (self->labels.count > 0 && (int64_t)self->labels.count != classes)
        return dnn_fail(self->error, "there are %zu labels, but the model has %lld classes",
                        self->labels.count, (long long)classes);
    return true;
}

static bool find_classes(decoder *self, int64_t sample)
{
    dnn_shape shape;
    const float *scores = read_sample(self, 0, sample, &shape);
    if (!scores)
        return false;
    int64_t count = dnn_shape_count(&shape);
    bool is_vector = shape.rank == 0;
    for (int axis = 0; axis < shape.rank; axis++)
        is_vector = is_vector || shape.dims[axis] == count;
    if (!is_vector)
        return dnn_fail(self->error, "an output of %s is no list of class scores: use --text",
                        dnn_shape_format(&shape).text);
    double threshold = self->options->threshold ? *self->options->threshold : -INFINITY;
    for (int i = 0; i < count; i++) {
        if (scores[i] >= threshold &&
            !dnn_findings_add(&self->findings, (dnn_finding){i, .score = scores[i]}, self->error))
            return false;
    }
    dnn_findings_sort(&self->findings);
    return check_label_count(self, count);
}

static bool find_boxes(decoder *self, int64_t sample)
{
    const dnn_graph *graph = self->graph;
    dnn_image_shape input;
    dnn_preprocess preprocess;
    bool is_stored;
    if (graph->input_count != 1 || !dnn_image_shape_of(&graph->inputs[0]->shape, &input) ||
        input.width < 1 || input.height < 1)
        return dnn_fail(self->error, "boxes need a model with one image input of a known size");
    if (!dnn_metadata_preprocess(graph, &preprocess, &is_stored, self->error))
        return false;
    double threshold = self->options->threshold ? *self->options->threshold : DEFAULT_BOX_THRESHOLD;
    for (int i = 0; i < graph->output_count; i++) {
        if (!self->heads[i].output)
            continue;
        dnn_shape shape;
        const float *values = read_sample(self, i, sample, &shape);
        if (!values || !check_label_count(self, self->heads[i].classes) ||
            !dnn_find_boxes(&self->heads[i], values, &shape, &input, threshold, &self->findings,
                            self->error))
            return false;
    }
    dnn_findings_sort(&self->findings);
    dnn_suppress_overlaps(&self->findings);
    int width = self->photo.pixels ? self->photo.width : input.width;
    int height = self->photo.pixels ? self->photo.height : input.height;
    dnn_boxes_to_photo(&self->findings,
                       dnn_place_image(preprocess.resize, width, height, input.width, input.height),
                       width, height);
    return true;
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
    if (!self->is_detector)
        return json_pack("{sisoso}", "index", finding->index, "score", score, "label", label);
    return json_pack("{sisosfsfsfsfso}", "index", finding->index, "score", score, "x",
                     finding->left, "y", finding->top, "width", finding->right - finding->left,
                     "height", finding->bottom - finding->top, "label", label);
}

static void add_rows(decoder *self)
{
    dnn_table items = {.rows = json_array()};
    for (size_t i = 0; i < self->findings.count; i++) {
        json_t *item = describe(self, &self->findings.items[i]);
        if (self->options->as_json) {
            dnn_table_add(&items, item);
            continue;
        }
        json_t *row = json_pack("{sI}", "sample", (json_int_t)self->samples);
        items.failed = json_object_update_new(row, item) != 0 || items.failed;
        dnn_table_add(&self->table, row);
    }
    if (self->options->as_json)
        dnn_table_add(&self->table, json_pack("{sIsO}", "sample", (json_int_t)self->samples,
                                              self->is_detector ? "boxes" : "classes", items.rows));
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

static bool decode_sample(decoder *self, int64_t sample)
{
    dnn_findings *findings = &self->findings;
    dnn_pool_release(&findings->pool);
    *findings = (dnn_findings){0};
    if (self->options->draw && self->samples > 0)
        return dnn_fail(self->error, "--draw takes one sample, and there are more");
    if (!(self->is_detector ? find_boxes(self, sample) : find_classes(self, sample)))
        return false;
    if (self->options->top > 0 || !self->is_detector)
        findings->count = dnn_min_size(
            findings->count, self->options->top > 0 ? (size_t)self->options->top : DEFAULT_CLASSES);
    for (size_t i = 0; i < findings->count && self->samples < self->truth_count; i++) {
        bool is_true = findings->items[i].index == self->truth[self->samples];
        self->correct += is_true && i == 0;
        self->correct_in_top += is_true;
    }
    if (!self->truth)
        add_rows(self);
    self->samples++;
    return is_deferred(self) || write_rows(self);
}

static bool check_shape(const decoder *self, int output)
{
    const dnn_value *value = self->graph->outputs[output];
    const dnn_item *item = self->items[output];
    if (!item)
        return dnn_fail(self->error, "the tensors end before output '%s'", value->name);
    bool fits = item->shape.rank == value->shape.rank &&
                (item->shape.rank < 2 || item->shape.dims[0] == self->items[0]->shape.dims[0]);
    for (int axis = item->shape.rank > 1; fits && axis < item->shape.rank; axis++)
        fits = value->shape.dims[axis] == DNN_OPEN ||
               value->shape.dims[axis] == item->shape.dims[axis];
    return fits || dnn_fail(self->error, "%s: an array of %s is not output '%s' of %s", item->name,
                            dnn_shape_format(&item->shape).text, value->name,
                            dnn_shape_format(&value->shape).text);
}

/* Decodes the arrays that one input gave; clears `*has_more` at the end. */
static bool decode_batch(decoder *self, dnn_inputs *tensors, bool *has_more)
{
    int count = self->graph->output_count;
    for (int i = 0; i < count; i++) {
        dnn_item_free(self->items[i]);
        if (!dnn_inputs_next(tensors, &self->items[i], self->error))
            return false;
        *has_more = i > 0 || self->items[i];
        if (!*has_more)
            return true;
        if (!check_shape(self, i) ||
            (i + 1 < count && !dnn_item_spool(self->items[i], self->error)))
            return false;
    }
    const dnn_shape *shape = &self->items[0]->shape;
    for (int64_t sample = 0; sample < (shape->rank > 1 ? shape->dims[0] : 1); sample++) {
        if (!decode_sample(self, sample))
            return false;
    }
    return true;
}

static bool report_accuracy(decoder *self)
{
    if (self->truth_count != self->samples || self->samples == 0)
        return dnn_fail(self->error, "%s has %zu class numbers, but there are %zu samples",
                        self->options->truth, self->truth_count, self->samples);
    double samples = (double)self->samples;
    dnn_table_add(&self->table,
                  json_pack("{sIsIsfsisf}", "samples", (json_int_t)self->samples, "correct",
                            (json_int_t)self->correct, "accuracy", (double)self->correct / samples,
                            "top", self->options->top > 0 ? self->options->top : DEFAULT_CLASSES,
                            "top_accuracy", (double)self->correct_in_top / samples));
    return write_rows(self);
}

static bool finish(decoder *self)
{
    const dnn_decode_options *options = self->options;
    if (self->truth)
        return report_accuracy(self);
    if (options->names) {
        if (!split_lines(self, dnn_text_read_file(options->names, &self->pool, self->error),
                         &self->names))
            return false;
        if (self->names.count != self->samples)
            return dnn_fail(self->error, "%s has %zu names, but there are %zu samples",
                            options->names, self->names.count, self->samples);
    }
    return write_rows(self) && (!options->draw || dnn_draw_boxes(&self->photo, &self->findings,
                                                                 options->draw, self->error));
}

bool dnn_decode_outputs(const dnn_graph *graph, dnn_inputs *tensors,
                        const dnn_decode_options *options, dnn_output *output, dnn_error *error)
{
    if (options->as_text)
        return dnn_print_tensors(tensors, output, error);
    decoder self = {.graph = graph, .options = options, .output = output, .error = error};
    bool ok = start(&self);
    for (bool has_more = true; ok && has_more;)
        ok = decode_batch(&self, tensors, &has_more);
    ok = ok && finish(&self);
    for (int i = 0; self.items && i < graph->output_count; i++)
        dnn_item_free(self.items[i]);
    free(self.photo.pixels);
    dnn_table_release(&self.table);
    dnn_pool_release(&self.findings.pool);
    dnn_pool_release(&self.pool);
    return ok;
}
