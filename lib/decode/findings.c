#include "decode/findings.h"

#include <math.h>
#include <stdlib.h>

/* Darknet's default: the intersection over union beyond which two boxes are one object. */
static const float OVERLAP_LIMIT = 0.45F;

bool dnn_findings_add(dnn_findings *findings, dnn_finding finding, dnn_error *error)
{
    dnn_finding *items =
        dnn_pool_extend(&findings->pool, findings->items, findings->count, sizeof finding, error);
    if (!items)
        return false;
    items[findings->count++] = finding;
    findings->items = items;
    return true;
}

static int best_first(const void *left, const void *right)
{
    const dnn_finding *a = left;
    const dnn_finding *b = right;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    if (a->index != b->index)
        return a->index - b->index;
    if (a->top != b->top)
        return a->top < b->top ? -1 : 1;
    return (a->left > b->left) - (a->left < b->left);
}

void dnn_findings_sort(dnn_findings *findings)
{
    if (findings->count > 0)
        qsort(findings->items, findings->count, sizeof *findings->items, best_first);
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

/* One anchor at one cell: x, y, width, height, objectness, then a value per class. */
typedef struct prediction {
    const float *values;
    size_t step;
} prediction;

static double class_share(const dnn_head *head, prediction entry, int index)
{
    const float *logits = entry.values + 5 * entry.step;
    if (!head->has_softmax)
        return sigmoid(logits[index * entry.step]);
    double total = 0;
    for (int other = 0; other < head->classes; other++)
        total += exp((double)logits[other * entry.step] - logits[index * entry.step]);
    return 1 / total;
}

bool dnn_find_boxes(const dnn_head *head, const float *values, const dnn_shape *shape,
                    const dnn_image_shape *input, double threshold, dnn_findings *findings,
                    dnn_error *error)
{
    int64_t fields = 5 + (int64_t)head->classes;
    if (shape->rank != 4 || shape->dims[1] != head->anchor_count * fields)
        return dnn_fail(error, "output '%s' does not fit its anchors and classes", head->output);
    size_t columns = (size_t)shape->dims[3];
    size_t cells = (size_t)shape->dims[2] * columns;
    double cell_width = (double)input->width / (double)shape->dims[3];
    double cell_height = (double)input->height / (double)shape->dims[2];
    for (size_t i = 0; i < cells * (size_t)head->anchor_count; i++) {
        size_t anchor = i / cells;
        size_t row = i % cells / columns;
        prediction entry = {values + anchor * (size_t)fields * cells + i % cells, cells};
        double objectness = sigmoid(entry.values[4 * cells]);
        if (!(objectness >= threshold))
            continue;
        double x =
            ((double)(i % columns) + 0.5 + (sigmoid(entry.values[0]) - 0.5) * head->scale_xy) *
            cell_width;
        double y = ((double)row + 0.5 + (sigmoid(entry.values[cells]) - 0.5) * head->scale_xy) *
                   cell_height;
        double width = exp((double)entry.values[2 * cells]) * head->anchors[anchor][0] *
                       (head->kind == DNN_HEAD_REGION ? cell_width : 1);
        double height = exp((double)entry.values[3 * cells]) * head->anchors[anchor][1] *
                        (head->kind == DNN_HEAD_REGION ? cell_height : 1);
        for (int index = 0; index < head->classes; index++) {
            dnn_finding box = {index,
                               (float)(objectness * class_share(head, entry, index)),
                               (float)(x - width / 2),
                               (float)(y - height / 2),
                               (float)(x + width / 2),
                               (float)(y + height / 2)};
            if (box.score >= threshold && !dnn_findings_add(findings, box, error))
                return false;
        }
    }
    return true;
}

static float area_of(const dnn_finding *box)
{
    return fmaxf(box->right - box->left, 0) * fmaxf(box->bottom - box->top, 0);
}

static bool are_one_object(const dnn_finding *a, const dnn_finding *b)
{
    dnn_finding shared = {.left = fmaxf(a->left, b->left),
                          .top = fmaxf(a->top, b->top),
                          .right = fminf(a->right, b->right),
                          .bottom = fminf(a->bottom, b->bottom)};
    return area_of(&shared) > OVERLAP_LIMIT * (area_of(a) + area_of(b) - area_of(&shared));
}

void dnn_suppress_overlaps(dnn_findings *findings)
{
    dnn_finding *boxes = findings->items;
    size_t kept = 0;
    for (size_t i = 0; i < findings->count; i++) {
        size_t better = 0;
        while (better < kept && (boxes[better].index != boxes[i].index ||
                                 !are_one_object(&boxes[better], &boxes[i])))
            better++;
        if (better == kept)
            boxes[kept++] = boxes[i];
    }
    findings->count = kept;
}

static float to_photo(float position, int start, int extent, int size)
{
    return fmaxf(0, fminf((position - (float)start) * (float)size / (float)extent, (float)size));
}

void dnn_boxes_to_photo(dnn_findings *findings, dnn_placement placement, int width, int height)
{
    for (size_t i = 0; i < findings->count; i++) {
        dnn_finding *box = &findings->items[i];
        box->left = to_photo(box->left, placement.left, placement.width, width);
        box->right = to_photo(box->right, placement.left, placement.width, width);
        box->top = to_photo(box->top, placement.top, placement.height, height);
        box->bottom = to_photo(box->bottom, placement.top, placement.height, height);
    }
}
