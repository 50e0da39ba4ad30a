/* FOMO: a coarse grid of class scores, where class 0 is the background. Cells of one class that
 * touch, at a side or a corner, are one object. */
#include <math.h>

#include "base/numbers.h"
#include "decode/decoder.h"

typedef struct grid {
    int width, height;
    float *scores; /* of one class; a cell that has been visited gets NaN */
    double threshold;
    int *pending;
    int pending_count;
} grid;

/* Adds the cell to the box, which is in cells, if it is part of an object. */
static void visit(grid *self, int x, int y, dnn_finding *box)
{
    if (x < 0 || x >= self->width || y < 0 || y >= self->height)
        return;
    int cell = y * self->width + x;
    if (!(self->scores[cell] >= self->threshold))
        return;
    box->score = fmaxf(box->score, self->scores[cell]);
    box->left = fminf(box->left, (float)x);
    box->top = fminf(box->top, (float)y);
    box->right = fmaxf(box->right, (float)x + 1);
    box->bottom = fmaxf(box->bottom, (float)y + 1);
    self->scores[cell] = NAN;
    self->pending[self->pending_count++] = cell;
}

static dnn_finding gather(grid *self, int first, const dnn_framing *framing)
{
    dnn_finding box = {.left = INFINITY, .top = INFINITY};
    visit(self, first % self->width, first / self->width, &box);
    while (self->pending_count > 0) {
        int cell = self->pending[--self->pending_count];
        for (int i = 0; i < 9; i++)
            visit(self, cell % self->width + i % 3 - 1, cell / self->width + i / 3 - 1, &box);
    }
    box.left *= (float)framing->input_width / (float)self->width;
    box.right *= (float)framing->input_width / (float)self->width;
    box.top *= (float)framing->input_height / (float)self->height;
    box.bottom *= (float)framing->input_height / (float)self->height;
    return box;
}

bool dnn_decode_fomo(const dnn_question *question, dnn_answer *answer)
{
    const dnn_result *result = &question->results[0];
    const int64_t *dims = result->shape.dims;
    dnn_error *error = question->error;
    if (question->result_count != 1 || result->shape.rank != 4 || dims[1] < 2)
        return dnn_refuse_results(question, "one grid with the background and the classes");
    int classes = (int)dims[1];
    int cells = (int)(dims[2] * dims[3]);
    grid self = {.width = (int)dims[3], .height = (int)dims[2], .threshold = question->threshold};
    self.pending = dnn_heap_alloc(&answer->findings.heap, cells, sizeof(int), error);
    if (!self.pending || !dnn_need_input_size(question) ||
        !dnn_count_with_background(answer, classes, error))
        return false;
    bool has_logits = !dnn_are_probabilities(result);
    for (int cell = 0; has_logits && cell < cells; cell++)
        dnn_apply_softmax(result->values + cell, classes, (size_t)cells, false);
    for (int index = 1; index < classes; index++) {
        self.scores = result->values + (size_t)index * cells;
        for (int cell = 0; cell < cells; cell++) {
            if (!(self.scores[cell] >= self.threshold))
                continue;
            dnn_finding box = gather(&self, cell, &question->framing);
            box.index = index;
            if (!dnn_findings_add(&answer->findings, box, error))
                return false;
        }
    }
    dnn_suppress_overlaps(&answer->findings, &(dnn_overlap_rule){.iou = question->iou},
                          question->most);
    dnn_boxes_to_photo(&question->framing, answer);
    return true;
}
