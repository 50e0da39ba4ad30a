#include "decode/interpret.h"

#include <math.h>
#include <stdlib.h>

#include "graph/operator.h"

static const double DEFAULT_BOX_THRESHOLD = 0.25;
static const double DEFAULT_MASK_THRESHOLD = 0.5;

bool dnn_interpreter_start(dnn_interpreter *self, dnn_heap *heap)
{
    const dnn_graph *graph = self->graph;
    dnn_error *error = self->error;
    dnn_preprocess preprocess;
    bool is_stored;
    self->outputs = dnn_heap_alloc(heap, dnn_result_count(graph), sizeof *self->outputs, error);
    if (!self->outputs || !dnn_metadata_preprocess(graph, &preprocess, &is_stored, error))
        return false;
    self->preprocess = preprocess;
    for (int i = 0; i < dnn_result_count(graph); i++) {
        const dnn_value *value = graph->outputs[i];
        dnn_decoded_output *output = &self->outputs[i];
        if (!dnn_metadata_head(graph, value->name, &output->head, error))
            return false;
        self->is_detector = self->is_detector || output->head.output;
        int64_t classes = output->head.output
                              ? output->head.classes
                              : dnn_shape_product(&value->shape, 1, value->shape.rank);
        if (!dnn_metadata_tree(graph, value->name, (int)classes, heap, &output->parents, error))
            return false;
    }
    if (!self->is_detector && dnn_result_count(graph) > 1)
        return dnn_fail(error,
                        "the model has %d outputs and is no YOLO detector: use `text`, or cut "
                        "it to its scores with `to`",
                        dnn_result_count(graph));
    return !self->options->image || dnn_image_read_file(self->options->image, &self->photo, error);
}

void dnn_interpreter_release(dnn_interpreter *self)
{
    for (int i = 0; self->outputs && i < dnn_result_count(self->graph); i++)
        dnn_item_free(self->outputs[i].item);
    free(self->photo.pixels);
    dnn_heap_release(&self->findings.heap);
}

static double threshold_or(const dnn_interpreter *self, double fallback)
{
    return self->options->threshold ? *self->options->threshold : fallback;
}

static float *read_output(dnn_interpreter *self, int index, int64_t sample)
{
    const dnn_decoded_output *output = &self->outputs[index];
    return dnn_read_sample(&output->reading, output->item, sample, &self->findings.heap,
                           self->error);
}

static bool check_label_count(const dnn_interpreter *self, int64_t classes)
{
    if (self->label_count > 0 && (int64_t)self->label_count != classes)
        return dnn_fail(self->error, "there are %zu labels, but the model has %lld classes",
                        self->label_count, (long long)classes);
    return true;
}

static bool find_boxes(dnn_interpreter *self, int64_t sample)
{
    const dnn_graph *graph = self->graph;
    dnn_image_shape input;
    if (dnn_given_count(graph) != 1 || !dnn_image_shape_of(&graph->inputs[0]->shape, &input) ||
        input.width < 1 || input.height < 1)
        return dnn_fail(self->error, "boxes need a model with one image input of a known size");
    for (int i = 0; i < dnn_result_count(graph); i++) {
        const dnn_decoded_output *output = &self->outputs[i];
        if (!output->head.output)
            continue;
        dnn_box_query query = {input.width, input.height, threshold_or(self, DEFAULT_BOX_THRESHOLD),
                               output->parents};
        const float *values = read_output(self, i, sample);
        if (!values || !check_label_count(self, output->head.classes) ||
            !dnn_find_boxes(&output->head, values, &output->reading.shape, &query, &self->findings,
                            self->error))
            return false;
    }
    dnn_findings_sort(&self->findings);
    dnn_suppress_overlaps(&self->findings);
    int width = self->photo.pixels ? self->photo.width : input.width;
    int height = self->photo.pixels ? self->photo.height : input.height;
    dnn_boxes_to_photo(&self->findings,
                       dnn_place_image(&self->preprocess, width, height, input.width, input.height),
                       width, height);
    return true;
}

static bool find_classes(dnn_interpreter *self, float *scores, int count)
{
    const dnn_decoded_output *output = &self->outputs[0];
    self->class_count = count;
    if (output->reading.softmax)
        dnn_apply_softmax(scores, count,
                          dnn_has_trait(output->reading.softmax, DNN_IS_LOGARITHMIC));
    if (output->parents)
        dnn_score_leaves(scores, output->parents, count);
    for (int i = 0; i < count; i++) {
        if (scores[i] >= threshold_or(self, -INFINITY) &&
            !dnn_findings_add(&self->findings, (dnn_finding){i, .score = scores[i]}, self->error))
            return false;
    }
    return check_label_count(self, count);
}

static bool find_mask(dnn_interpreter *self, const float *values)
{
    const dnn_reading *reading = &self->outputs[0].reading;
    const dnn_shape *shape = &reading->shape;
    dnn_heap *heap = &self->findings.heap;
    dnn_mask *mask = &self->mask;
    bool is_one_plane = shape->rank == 3 || (shape->rank == 4 && shape->dims[1] == 1);
    if (reading->holds_indices && is_one_plane) {
        if (!dnn_mask_of_indices(values, (int)shape->dims[shape->rank - 1],
                                 (int)shape->dims[shape->rank - 2], mask, heap, self->error))
            return false;
        if ((size_t)mask->class_count < self->label_count)
            mask->class_count = (int)self->label_count;
    } else if (shape->rank != 4) {
        return dnn_fail(self->error, "an output of %s holds no class scores: use `text`",
                        dnn_shape_format(shape).text);
    } else if (!dnn_mask_of_scores(values, shape, threshold_or(self, DEFAULT_MASK_THRESHOLD), mask,
                                   heap, self->error)) {
        return false;
    }
    bool has_used_threshold = is_one_plane && !reading->holds_indices;
    double least_share = has_used_threshold ? 0 : threshold_or(self, 0);
    return check_label_count(self, mask->class_count) &&
           (!self->photo.pixels || dnn_mask_to_photo(mask, &self->preprocess, self->photo.width,
                                                     self->photo.height, heap, self->error)) &&
           dnn_find_mask_classes(mask, least_share, &self->findings, self->error);
}

bool dnn_interpret(dnn_interpreter *self, int64_t sample)
{
    dnn_heap_release(&self->findings.heap);
    self->findings = (dnn_findings){0};
    self->mask = (dnn_mask){0};
    if (self->is_detector)
        return find_boxes(self, sample);
    const dnn_reading *reading = &self->outputs[0].reading;
    int64_t count = dnn_shape_count(&reading->shape);
    bool is_list = reading->shape.rank == 0;
    for (int axis = 0; axis < reading->shape.rank; axis++)
        is_list = is_list || reading->shape.dims[axis] == count;
    if (count == 0 || (is_list && reading->holds_indices))
        return dnn_fail(self->error, "the output holds no class scores: use `text`");
    float *values = read_output(self, 0, sample);
    if (!values || !(is_list ? find_classes(self, values, (int)count) : find_mask(self, values)))
        return false;
    dnn_findings_sort(&self->findings);
    return true;
}
