#include "decode/findings.h"

#include <math.h>
#include <stdlib.h>

/* Darknet's default: the intersection over union beyond which two boxes are one object. */
static const float OVERLAP_LIMIT = 0.45F;

bool dnn_findings_add(dnn_findings *findings, dnn_finding finding, dnn_error *error)
{
    dnn_finding *items =
        dnn_heap_extend(&findings->heap, findings->items, findings->count, sizeof finding, error);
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
