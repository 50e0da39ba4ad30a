#include "decode/findings.h"

#include <math.h>
#include <stdlib.h>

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
    if (a->row != b->row)
        return a->row - b->row;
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

/* A box's centre and size. */
typedef struct extent {
    double x, y, width, height;
} extent;

static extent extent_of(const dnn_finding *box)
{
    return (extent){((double)box->left + box->right) / 2, ((double)box->top + box->bottom) / 2,
                    (double)box->right - box->left, (double)box->bottom - box->top};
}

void dnn_box_corners(const dnn_finding *box, dnn_point corners[4])
{
    extent whole = extent_of(box);
    double cosine = cos((double)box->angle);
    double sine = sin((double)box->angle);
    for (int i = 0; i < 4; i++) {
        double across = (i == 1 || i == 2 ? 0.5 : -0.5) * whole.width;
        double down = (i >= 2 ? 0.5 : -0.5) * whole.height;
        corners[i] = (dnn_point){(float)(whole.x + across * cosine - down * sine),
                                 (float)(whole.y + across * sine + down * cosine), 1};
    }
}

static double shared_length(double start, double end, double other_start, double other_end)
{
    double length =
        (end < other_end ? end : other_end) - (start > other_start ? start : other_start);
    return length > 0 ? length : 0;
}

double dnn_shared_area(const dnn_finding *a, const dnn_finding *b)
{
    return shared_length(a->left, a->right, b->left, b->right) *
           shared_length(a->top, a->bottom, b->top, b->bottom);
}

double dnn_box_area(const dnn_finding *box)
{
    return dnn_shared_area(box, box);
}

double dnn_overlap(const dnn_finding *a, const dnn_finding *b)
{
    double shared = dnn_shared_area(a, b);
    return shared > 0 ? shared / (dnn_box_area(a) + dnn_box_area(b) - shared) : 0;
}

typedef struct covariance {
    double xx, yy, xy;
} covariance;

/* Of points that are spread evenly over the box. */
static covariance covariance_of(const dnn_finding *box)
{
    extent whole = extent_of(box);
    double along = whole.width * whole.width / 12;
    double across = whole.height * whole.height / 12;
    double cosine = cos((double)box->angle);
    double sine = sin((double)box->angle);
    return (covariance){along * cosine * cosine + across * sine * sine,
                        along * sine * sine + across * cosine * cosine,
                        (along - across) * cosine * sine};
}

static double determinant(covariance matrix)
{
    return matrix.xx * matrix.yy - matrix.xy * matrix.xy;
}

double dnn_oriented_overlap(const dnn_finding *a, const dnn_finding *b)
{
    covariance first = covariance_of(a);
    covariance second = covariance_of(b);
    double spreads = determinant(first) * determinant(second);
    if (!(spreads > 0))
        return 0;
    covariance mean = {(first.xx + second.xx) / 2, (first.yy + second.yy) / 2,
                       (first.xy + second.xy) / 2};
    double x = extent_of(a).x - extent_of(b).x;
    double y = extent_of(a).y - extent_of(b).y;
    double mahalanobis =
        (mean.yy * x * x - 2 * mean.xy * x * y + mean.xx * y * y) / determinant(mean);
    double bhattacharyya = mahalanobis / 8 + log(determinant(mean) / sqrt(spreads)) / 2;
    return 1 - sqrt(1 - exp(-fmax(bhattacharyya, 0)));
}

static double distance_penalty(const dnn_finding *a, const dnn_finding *b,
                               const dnn_overlap_rule *rule)
{
    double distance = hypot((extent_of(a).x - extent_of(b).x) / rule->photo_width,
                            (extent_of(a).y - extent_of(b).y) / rule->photo_height);
    double diagonal =
        hypot((fmaxf(a->right, b->right) - fminf(a->left, b->left)) / rule->photo_width,
              (fmaxf(a->bottom, b->bottom) - fminf(a->top, b->top)) / rule->photo_height);
    return pow(distance / diagonal, 2 * rule->distance_power);
}

static bool are_one_object(const dnn_finding *a, const dnn_finding *b, const dnn_overlap_rule *rule)
{
    if (a->index != b->index)
        return false;
    double overlap = rule->is_oriented ? dnn_oriented_overlap(a, b) : dnn_overlap(a, b);
    if (overlap > rule->iou && rule->distance_power > 0)
        overlap -= distance_penalty(a, b, rule);
    return overlap > rule->iou;
}

/* Those that are kept move to the front, and the dropped ones stay behind them. */
void dnn_suppress_overlaps(dnn_findings *findings, const dnn_overlap_rule *rule, size_t most)
{
    dnn_findings_sort(findings);
    dnn_finding *boxes = findings->items;
    size_t kept = 0;
    for (size_t i = 0; i < findings->count && kept < most; i++) {
        dnn_finding box = boxes[i];
        size_t rivals = rule->is_oriented ? i : kept;
        size_t rival = 0;
        while (rival < rivals && !are_one_object(&boxes[rival], &box, rule))
            rival++;
        if (rival == rivals) {
            boxes[i] = boxes[kept];
            boxes[kept++] = box;
        }
    }
    findings->count = kept;
}
