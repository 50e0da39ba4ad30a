/* SSD and its kin, once the model has applied its anchors. The shapes tell whose layout it is. */
#include "decode/decoders/ssd.h"

#include <math.h>

#include "base/numbers.h"

static const char NEEDS[] = "boxes with lists of classes and scores, boxes with scores for each "
                            "class, or Caffe's rows of 7";

typedef struct search {
    const dnn_question *question;
    dnn_answer *answer;
    dnn_ssd_outputs outputs;
} search;

static int64_t last_size(const dnn_result *result)
{
    return result->shape.rank > 0 ? result->shape.dims[result->shape.rank - 1] : 1;
}

static int64_t size_of(const dnn_result *result)
{
    return dnn_shape_count(&result->shape);
}

static bool add_box(const search *self, const float *corners, int row, float index, float score)
{
    const dnn_question *question = self->question;
    if (score <= 0 || score < question->threshold)
        return true;
    float width = self->outputs.is_in_pixels ? 1 : (float)question->framing.input_width;
    float height = self->outputs.is_in_pixels ? 1 : (float)question->framing.input_height;
    int x = self->outputs.is_y_first;
    int y = !self->outputs.is_y_first;
    dnn_finding box = {
        .score = score,
        .left = corners[x] * width,
        .top = corners[y] * height,
        .right = corners[2 + x] * width,
        .bottom = corners[2 + y] * height,
        .row = row,
    };
    return dnn_read_class(self->answer, index, &box.index, question->error) &&
           dnn_findings_add(&self->answer->findings, box, question->error);
}

/* Caffe's DetectionOutput. */
static bool read_rows(const search *self, const dnn_result *rows)
{
    enum { CLASS = 1, SCORE, CORNERS, FIELDS = 7 };
    for (int i = 0; i < size_of(rows) / FIELDS; i++) {
        const float *row = rows->values + (size_t)i * FIELDS;
        if (!add_box(self, row + CORNERS, i, row[CLASS], row[SCORE]))
            return false;
    }
    return true;
}

static bool holds_whole_numbers(const dnn_result *result)
{
    for (int64_t i = 0; i < size_of(result); i++) {
        if (result->values[i] != floorf(result->values[i]))
            return false;
    }
    return true;
}

/* TensorFlow's lists have a batch axis, and fractions with y first. The classes come before the
 * scores if the boxes come first, as TensorFlow 1 has it. Torchvision's have pixels and no batch.
 */
static dnn_ssd_outputs sort_lists(const dnn_result *boxes, const dnn_result *lists[2],
                                  const dnn_result *count)
{
    bool is_in_pixels = boxes->shape.rank == 2;
    int classes = !is_in_pixels && boxes < lists[0] ? 0 : 1;
    if (lists[!classes]->holds_indices || !holds_whole_numbers(lists[classes]))
        classes = !classes;
    return (dnn_ssd_outputs){.boxes = boxes,
                             .classes = lists[classes],
                             .scores = lists[!classes],
                             .count = count,
                             .is_y_first = !is_in_pixels,
                             .is_in_pixels = is_in_pixels};
}

static bool read_lists(const search *self)
{
    const dnn_ssd_outputs *lists = &self->outputs;
    for (int i = 0;
         i < size_of(lists->scores) && (!lists->count || (float)i < lists->count->values[0]); i++) {
        if (!add_box(self, lists->boxes->values + 4 * (size_t)i, i, lists->classes->values[i],
                     lists->scores->values[i]))
            return false;
    }
    return true;
}

static bool are_corners(const dnn_result *boxes)
{
    for (int64_t i = 0; i < size_of(boxes); i += 4) {
        if (boxes->values[i + 2] < boxes->values[i] || boxes->values[i + 3] < boxes->values[i + 1])
            return false;
    }
    return true;
}

/* A box and a score per class for each anchor, where class 0 is the background. */
static bool read_anchors(const search *self, const dnn_result *boxes, const dnn_result *scores)
{
    dnn_answer *answer = self->answer;
    dnn_error *error = self->question->error;
    int classes = (int)last_size(scores);
    if (!are_corners(boxes) || !dnn_are_probabilities(scores))
        return dnn_fail(error,
                        "output '%s' holds offsets from anchors, which the model does not have: "
                        "export it with its post-processing",
                        boxes->name);
    if (!dnn_count_with_background(answer, classes, error))
        return false;
    for (int row = 0; row < size_of(boxes) / 4; row++) {
        for (int i = 1; i < classes; i++) {
            if (!add_box(self, boxes->values + 4 * (size_t)row, row, (float)i,
                         scores->values[(size_t)row * classes + i]))
                return false;
        }
    }
    return true;
}

static bool is_table(const dnn_result *result)
{
    return result->shape.rank == 2 || result->shape.rank == 3;
}

/* The last that has the shape, and of the most axes: a list of four detections has it too. */
static const dnn_result *find_boxes(const dnn_question *question)
{
    const dnn_result *boxes = NULL;
    for (int i = 0; i < question->result_count; i++) {
        const dnn_result *result = &question->results[i];
        if (is_table(result) && last_size(result) == 4 &&
            (!boxes || result->shape.rank >= boxes->shape.rank))
            boxes = result;
    }
    return boxes;
}

dnn_ssd_outputs dnn_find_ssd_outputs(const dnn_question *question)
{
    if (question->result_count == 1 && last_size(&question->results[0]) == 7)
        return (dnn_ssd_outputs){.rows = &question->results[0]};
    const dnn_result *boxes = find_boxes(question);
    const dnn_result *lists[2], *count = NULL, *scores = NULL;
    int list_count = 0;
    for (int i = 0; boxes && i < question->result_count; i++) {
        const dnn_result *result = &question->results[i];
        int rank = result->shape.rank;
        if (rank == boxes->shape.rank - 1 && size_of(result) * 4 == size_of(boxes) &&
            list_count < 2)
            lists[list_count++] = result;
        else if (rank <= 1 && size_of(result) == 1)
            count = result;
        else if (result != boxes && rank == 3 && last_size(result) > 1 &&
                 size_of(result) / last_size(result) * 4 == size_of(boxes))
            scores = result;
    }
    if (list_count == 2)
        return sort_lists(boxes, lists, count);
    return (dnn_ssd_outputs){.boxes = scores ? boxes : NULL, .scores = scores};
}

static bool read_results(const search *self, double *iou)
{
    const dnn_ssd_outputs *outputs = &self->outputs;
    if (outputs->rows)
        return read_rows(self, outputs->rows);
    if (outputs->classes)
        return read_lists(self);
    *iou = self->question->has_iou ? *iou : DNN_SSD_IOU;
    return outputs->scores ? read_anchors(self, outputs->boxes, outputs->scores)
                           : dnn_refuse_results(self->question, NEEDS);
}

bool dnn_decode_ssd(const dnn_question *question, dnn_answer *answer)
{
    search self = {
        .question = question, .answer = answer, .outputs = dnn_find_ssd_outputs(question)};
    dnn_overlap_rule rule = {.iou = question->iou};
    if (!dnn_need_input_size(question) || !read_results(&self, &rule.iou))
        return false;
    dnn_suppress_overlaps(&answer->findings, &rule, question->most);
    dnn_boxes_to_photo(&question->framing, answer);
    return true;
}
