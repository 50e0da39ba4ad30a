/* The raw heads of Darknet's detectors, YOLOv1 to YOLOv4. */
#include <math.h>

#include "base/numbers.h"
#include "decode/decoder.h"

/* Darknet's default: in a hierarchy, the share of belief that a narrower class must keep. */
static const double TREE_CONFIDENCE = 0.5;

typedef struct search {
    const dnn_head *head;
    const int *parents;   /* optional; a box then gets one class, and its objectness as its score */
    double width, height; /* of the model's input, in whose pixels boxes are given */
    double threshold;
    dnn_findings *findings;
    dnn_error *error;
} search;

/* One number per class, `step` apart. */
typedef struct class_values {
    const float *values;
    size_t step;
} class_values;

static double activated(const dnn_head *head, double x)
{
    return head->is_activated || head->kind == DNN_HEAD_DETECTION ? x : 1 / (1 + exp(-x));
}

/* The best of the classes `first` to `end` - 1; and the log of their exponentials' sum. */
static int best_of(class_values classes, int first, int end, double *log_total)
{
    int best = first;
    for (int i = first; i < end; i++)
        best = classes.values[i * classes.step] > classes.values[best * classes.step] ? i : best;
    double largest = classes.values[best * classes.step];
    double total = 0;
    for (int i = first; i < end; i++)
        total += exp(classes.values[i * classes.step] - largest);
    *log_total = largest + log(total);
    return best;
}

/* Goes down the hierarchy for as long as the best child is likely enough. */
static int narrowest_class(const search *self, class_values classes)
{
    const int *parents = self->parents;
    int count = self->head->classes;
    int found = -1;
    double belief = 1;
    for (int first = 0; first < count; first++) {
        if (parents[first] != found)
            continue;
        int end = first;
        while (end < count && parents[end] == found)
            end++;
        double log_total;
        int best = best_of(classes, first, end, &log_total);
        belief *= exp(classes.values[best * classes.step] - log_total);
        if (!(belief > TREE_CONFIDENCE))
            return found < 0 ? best : found;
        found = best;
        first = end - 1;
    }
    return found < 0 ? 0 : found;
}

/* `place` is the centre and the size. */
static bool add_boxes(const search *self, const double place[4], double objectness,
                      class_values classes)
{
    const dnn_head *head = self->head;
    dnn_finding box = {0,
                       (float)objectness,
                       (float)(place[0] - place[2] / 2),
                       (float)(place[1] - place[3] / 2),
                       (float)(place[0] + place[2] / 2),
                       (float)(place[1] + place[3] / 2)};
    if (self->parents) {
        box.index = narrowest_class(self, classes);
        return dnn_findings_add(self->findings, box, self->error);
    }
    double log_total = 0;
    if (head->has_softmax)
        best_of(classes, 0, head->classes, &log_total);
    for (; box.index < head->classes; box.index++) {
        double value = classes.values[box.index * classes.step];
        box.score = (float)(objectness *
                            (head->has_softmax ? exp(value - log_total) : activated(head, value)));
        if (box.score >= self->threshold && !dnn_findings_add(self->findings, box, self->error))
            return false;
    }
    return true;
}

/* Per anchor, planes of x, y, width, height, objectness and each class. */
static bool search_anchors(const search *self, const float *values, const dnn_shape *shape)
{
    const dnn_head *head = self->head;
    size_t fields = 5 + (size_t)head->classes;
    size_t columns = (size_t)shape->dims[3];
    size_t cells = (size_t)shape->dims[2] * columns;
    double cell_size[] = {self->width / (double)shape->dims[3],
                          self->height / (double)shape->dims[2]};
    for (size_t i = 0; i < cells * (size_t)head->anchor_count; i++) {
        size_t anchor = i / cells;
        size_t cell[] = {i % columns, i % cells / columns};
        const float *entry = values + anchor * fields * cells + i % cells;
        double objectness = activated(head, entry[4 * cells]);
        if (!(objectness >= self->threshold))
            continue;
        double place[4];
        for (size_t axis = 0; axis < 2; axis++) {
            double offset = (activated(head, entry[axis * cells]) - 0.5) * head->scale_xy;
            double size = entry[(2 + axis) * cells];
            place[axis] = ((double)cell[axis] + 0.5 + offset) * cell_size[axis];
            place[2 + axis] = (head->is_activated ? 4 * size * size : exp(size)) *
                              head->anchors[anchor][axis] *
                              (head->kind == DNN_HEAD_REGION ? cell_size[axis] : 1);
        }
        if (!add_boxes(self, place, objectness, (class_values){entry + 5 * cells, cells}))
            return false;
    }
    return true;
}

/* YOLOv1 lists every cell's classes, then every box's objectness, then every box. */
static bool search_list(const search *self, const float *values, size_t side)
{
    const dnn_head *head = self->head;
    size_t boxes = side * side * (size_t)head->anchor_count;
    const float *objectness = values + side * side * (size_t)head->classes;
    const double extent[] = {self->width, self->height};
    for (size_t i = 0; i < boxes; i++) {
        size_t index = i / (size_t)head->anchor_count;
        size_t cell[] = {index % side, index / side};
        const float *entry = objectness + boxes + 4 * i;
        double place[4];
        for (int axis = 0; axis < 2; axis++) {
            double size = entry[2 + axis];
            place[axis] = ((double)cell[axis] + entry[axis]) / (double)side * extent[axis];
            place[2 + axis] = (head->has_root_sizes ? size * size : size) * extent[axis];
        }
        if (!add_boxes(self, place, objectness[i],
                       (class_values){values + index * (size_t)head->classes, 1}))
            return false;
    }
    return true;
}

static bool search_head(const dnn_question *question, const dnn_result *result, dnn_answer *answer)
{
    const dnn_head *head = &result->head;
    const dnn_shape *shape = &result->shape;
    search self = {
        .head = head,
        .parents = result->parents,
        .width = question->framing.input_width,
        .height = question->framing.input_height,
        .threshold = question->threshold,
        .findings = &answer->findings,
        .error = question->error,
    };
    if (head->kind == DNN_HEAD_DETECTION) {
        int64_t per_cell = 5 * (int64_t)head->anchor_count + head->classes;
        int64_t side = llround(sqrt((double)dnn_shape_count(shape) / (double)per_cell));
        if (side * side * per_cell == dnn_shape_count(shape))
            return search_list(&self, result->values, (size_t)side);
    } else if (shape->rank == 4 &&
               shape->dims[1] == head->anchor_count * (5 + (int64_t)head->classes)) {
        return search_anchors(&self, result->values, shape);
    }
    return dnn_fail(self.error, "output '%s' does not fit its anchors and classes", head->output);
}

/* As in Darknet, the last head says how all boxes are suppressed. */
bool dnn_decode_darknet(const dnn_question *question, dnn_answer *answer)
{
    if (!dnn_need_input_size(question))
        return false;
    dnn_overlap_rule rule = {
        .iou = question->iou,
        .photo_width = question->framing.placement.width,
        .photo_height = question->framing.placement.height,
    };
    int classes = 0;
    for (int i = 0; i < question->result_count; i++) {
        const dnn_result *result = &question->results[i];
        if (!result->head.output)
            continue;
        classes = dnn_max(classes, result->head.classes);
        if (!dnn_set_class_count(answer, classes, question->error) ||
            !search_head(question, result, answer))
            return false;
        rule.distance_power = result->head.distance_power;
    }
    dnn_suppress_overlaps(&answer->findings, &rule, question->most);
    dnn_boxes_to_photo(&question->framing, answer);
    return true;
}
