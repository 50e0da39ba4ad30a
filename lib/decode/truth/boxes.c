/* COCO's mean average precision (mAP) of boxes. A class's AP is its precision at 101 recalls, on
 * average, and AP50-95 is the mean of that over ten least overlaps with the true boxes. */
#include <stdlib.h>

#include "decode/truth/objects.h"

enum { OVERLAPS = 10, RECALLS = 101, MOST_PER_CLASS = 100, MOST_CLASSES = UINT16_MAX + 1 };

/* A box that was found. Its masks have a bit for each least overlap. */
typedef struct trial {
    int index;
    float score;
    int64_t photo_id;
    int rank; /* within its photo */
    uint16_t is_right, is_in_crowd;
} trial;

typedef struct judge {
    dnn_truth *truth;
    const dnn_coco *coco; /* NULL for a folder of YOLO's labels */
    trial *trials;
    size_t trial_count, unlabelled;
    int class_limit;
    size_t *object_counts; /* of each class, without crowds */
    int *found_counts;     /* of each class, in the current photo */
} judge;

static void *open_judge(dnn_truth *truth, const dnn_answer *answer)
{
    dnn_heap *heap = &truth->heap;
    judge *self = dnn_heap_alloc(heap, 1, sizeof *self, truth->error);
    if (!self)
        return NULL;
    self->truth = truth;
    self->class_limit = truth->class_count > 0 ? truth->class_count : MOST_CLASSES;
    self->object_counts = dnn_heap_alloc(heap, self->class_limit, sizeof(size_t), truth->error);
    self->found_counts = dnn_heap_alloc(heap, self->class_limit, sizeof(int), truth->error);
    if (!self->object_counts || !self->found_counts)
        return NULL;
    if (dnn_is_folder(truth->options->truth))
        return self;
    if (answer->is_oriented) {
        dnn_error_set(truth->error, "%s: oriented boxes need a folder of YOLO's label files",
                      truth->options->truth);
        return NULL;
    }
    self->coco = dnn_read_coco(truth);
    return self->coco ? self : NULL;
}

/* One photo's true objects, while its boxes are matched with them. */
typedef struct matching {
    dnn_objects objects;
    double *overlaps;   /* with the current box; -1 for another class */
    uint16_t *is_taken; /* a bit for each least overlap */
} matching;

static double overlap_with(const dnn_object *object, const dnn_finding *box, bool is_oriented)
{
    if (object->box.index != box->index)
        return -1;
    if (is_oriented)
        return dnn_oriented_overlap(&object->box, box);
    if (!object->is_crowd)
        return dnn_overlap(&object->box, box);
    double shared = dnn_shared_area(&object->box, box);
    return shared > 0 ? shared / dnn_box_area(box) : 0;
}

/* Takes the free object that overlaps most. The steps are computed as pycocotools has them, since
 * whole pixels often meet one exactly. */
static void match(matching *photo, int step, trial *result)
{
    uint16_t bit = (uint16_t)(1U << step);
    double least = 0.5 + step * ((0.95 - 0.5) / (OVERLAPS - 1));
    double most = least;
    uint16_t *best = NULL;
    bool is_in_crowd = false;
    for (size_t i = 0; i < photo->objects.count; i++) {
        if (photo->objects.items[i].is_crowd) {
            is_in_crowd = is_in_crowd || photo->overlaps[i] >= least;
        } else if (!(photo->is_taken[i] & bit) && photo->overlaps[i] >= most) {
            most = photo->overlaps[i];
            best = &photo->is_taken[i];
        }
    }
    if (best) {
        *best |= bit;
        result->is_right |= bit;
    } else if (is_in_crowd) {
        result->is_in_crowd |= bit;
    }
}

static bool try_box(judge *self, matching *photo, const dnn_answer *answer, int rank)
{
    const dnn_finding *box = &answer->findings.items[rank];
    if (self->found_counts[box->index]++ >= MOST_PER_CLASS)
        return true;
    self->trials = dnn_heap_extend(&self->truth->heap, self->trials, self->trial_count,
                                   sizeof(trial), self->truth->error);
    if (!self->trials)
        return false;
    trial *result = &self->trials[self->trial_count++];
    *result = (trial){.index = box->index,
                      .score = box->score,
                      .photo_id = photo->objects.photo_id,
                      .rank = rank};
    for (size_t i = 0; i < photo->objects.count; i++)
        photo->overlaps[i] = overlap_with(&photo->objects.items[i], box, answer->is_oriented);
    for (int step = 0; step < OVERLAPS; step++)
        match(photo, step, result);
    return true;
}

static bool try_boxes(judge *self, const dnn_answer *answer, const dnn_sample *sample,
                      dnn_heap *heap)
{
    const dnn_findings *boxes = &answer->findings;
    matching photo;
    if (!(self->coco ? dnn_coco_objects(self->coco, sample, heap, &photo.objects)
                     : dnn_read_yolo_labels(self->truth, answer, sample, heap, &photo.objects)))
        return false;
    size_t count = photo.objects.count;
    self->unlabelled += photo.objects.is_missing;
    for (size_t i = 0; i < count; i++)
        self->object_counts[photo.objects.items[i].box.index] += !photo.objects.items[i].is_crowd;
    for (size_t i = 0; i < boxes->count; i++)
        self->found_counts[boxes->items[i].index] = 0;
    photo.overlaps = dnn_heap_alloc(heap, count, sizeof *photo.overlaps, self->truth->error);
    photo.is_taken = dnn_heap_alloc(heap, count, sizeof *photo.is_taken, self->truth->error);
    bool ok = photo.overlaps && photo.is_taken;
    for (size_t i = 0; ok && i < boxes->count; i++)
        ok = try_box(self, &photo, answer, (int)i);
    return ok;
}

static bool add(void *state, const dnn_answer *answer, const dnn_sample *sample)
{
    judge *self = state;
    dnn_heap heap = {0};
    bool ok =
        dnn_truth_need_name(self->truth, sample, true) && try_boxes(self, answer, sample, &heap);
    dnn_heap_release(&heap);
    return ok;
}

static int by_class_and_score(const void *left, const void *right)
{
    const trial *a = left;
    const trial *b = right;
    if (a->index != b->index)
        return a->index - b->index;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    if (a->photo_id != b->photo_id)
        return a->photo_id < b->photo_id ? -1 : 1;
    return a->rank - b->rank;
}

/* The precision at a recall is the best that is reached at it or beyond. */
static double average_precision(const trial *trials, size_t count, size_t objects, int step)
{
    double precisions[RECALLS] = {0};
    size_t tried = 0;
    size_t right = 0;
    int reached = 0;
    for (size_t i = 0; i < count; i++) {
        if (trials[i].is_in_crowd >> step & 1)
            continue;
        tried++;
        right += trials[i].is_right >> step & 1;
        while (reached + 1 < RECALLS &&
               (reached + 1) * (1.0 / (RECALLS - 1)) <= (double)right / (double)objects)
            reached++;
        double precision = (double)right / (double)tried;
        precisions[reached] = precision > precisions[reached] ? precision : precisions[reached];
    }
    double best = 0;
    double total = 0;
    for (int i = RECALLS - 1; i >= 0; i--) {
        best = precisions[i] > best ? precisions[i] : best;
        total += best;
    }
    return total / RECALLS;
}

typedef struct figures {
    size_t objects, boxes;
    double at_all, at_half; /* AP50-95 and AP50 */
} figures;

static void describe(dnn_report_row *row, figures measured)
{
    dnn_row_count(row, "objects", (int64_t)measured.objects);
    dnn_row_count(row, "boxes", (int64_t)measured.boxes);
    dnn_row_number(row, "map50_95", measured.at_all);
    dnn_row_number(row, "map50", measured.at_half);
}

static figures measure_class(const trial *trials, size_t count, size_t objects)
{
    figures measured = {objects, count, .at_half = average_precision(trials, count, objects, 0)};
    for (int step = 0; step < OVERLAPS; step++)
        measured.at_all += average_precision(trials, count, objects, step);
    measured.at_all /= OVERLAPS;
    return measured;
}

/* Classes without a true object do not count. */
static bool conclude(void *state, dnn_verdict *verdict)
{
    judge *self = state;
    const dnn_truth *truth = self->truth;
    if (self->trial_count > 0)
        qsort(self->trials, self->trial_count, sizeof(trial), by_class_and_score);
    figures all = {.boxes = self->trial_count};
    int classes = 0;
    size_t end = 0;
    for (int index = 0; index < self->class_limit; index++) {
        size_t first = end;
        while (end < self->trial_count && self->trials[end].index == index)
            end++;
        if (self->object_counts[index] == 0)
            continue;
        figures own = measure_class(end > first ? self->trials + first : NULL, end - first,
                                    self->object_counts[index]);
        dnn_report_row row = dnn_class_row(index);
        describe(&row, own);
        dnn_add_class_row(truth, &row, index, verdict);
        all.objects += own.objects;
        all.at_all += own.at_all;
        all.at_half += own.at_half;
        classes++;
    }
    if (classes == 0)
        return dnn_fail(truth->error, "%s: has no %s any of the samples", truth->options->truth,
                        self->unlabelled == truth->samples ? "label file NAME.txt for"
                                                           : "object in");
    if (self->unlabelled > 0)
        dnn_note(truth->error, "%s: %zu of %zu photos have no label file, and count as empty",
                 truth->options->truth, self->unlabelled, truth->samples);
    verdict->accuracy = all.at_all /= classes;
    all.at_half /= classes;
    describe(&verdict->overall, all);
    return true;
}

const dnn_judge dnn_box_judge = {.open = open_judge, .add = add, .conclude = conclude};
