/* A segmenter's mean intersection over union (mIoU): of each class over all photos, on average. */
#include <limits.h>

#include "decode/truth/truth.h"
#include "io/class_image.h"

/* Data sets mark pixels of no class with this. Masks of two classes may use it for the second. */
enum { UNLABELLED = 255, MOST_CLASSES = UINT16_MAX + 1 };

/* Pixels. */
typedef struct tally {
    uint64_t labelled, found, shared;
} tally;

typedef struct judge {
    dnn_truth *truth;
    int class_limit;
    tally *classes;
    uint64_t unlabelled[2]; /* of two classes: by what was found there */
} judge;

static void *open_judge(dnn_truth *truth, const dnn_answer *answer)
{
    if (!dnn_is_folder(truth->options->truth)) {
        dnn_error_set(truth->error, "%s: a segmenter needs a folder of masks",
                      truth->options->truth);
        return NULL;
    }
    judge *self = dnn_heap_alloc(&truth->heap, 1, sizeof *self, truth->error);
    if (!self)
        return NULL;
    self->truth = truth;
    self->class_limit = answer->class_count > 0 ? answer->class_count : MOST_CLASSES;
    self->classes = dnn_heap_alloc(&truth->heap, self->class_limit, sizeof(tally), truth->error);
    return self->classes ? self : NULL;
}

/* Pixels that a crop kept from the model do not count. */
static bool count_pixels(judge *self, const dnn_mask *mask, const dnn_class_image *labels)
{
    bool has_unlabelled = self->truth->class_count <= UNLABELLED;
    for (size_t i = 0; i < dnn_mask_pixels(mask); i++) {
        int found = mask->classes[i];
        int labelled = labels->classes[i];
        if (found < 0)
            continue;
        if (labelled == UNLABELLED && has_unlabelled) {
            self->unlabelled[found != 0]++;
            continue;
        }
        if (labelled >= self->class_limit)
            return dnn_truth_check_class(self->truth, labelled);
        self->classes[labelled].labelled++;
        self->classes[found].found++;
        self->classes[found].shared += found == labelled;
    }
    return true;
}

static bool add(void *state, const dnn_answer *answer, const dnn_sample *sample)
{
    judge *self = state;
    const dnn_truth *truth = self->truth;
    char path[PATH_MAX];
    if (!dnn_truth_need_name(truth, sample, true))
        return false;
    if (!dnn_truth_find_file(truth, sample->name, ".png", path, sizeof path))
        return dnn_fail(truth->error, "%s: has no PNG of the same name as %s",
                        truth->options->truth, sample->name);
    dnn_heap heap = {0};
    dnn_class_image labels = {.width = answer->mask.width, .height = answer->mask.height};
    bool ok = dnn_read_class_image(path, &labels, &heap, truth->error) &&
              (count_pixels(self, &answer->mask, &labels) || dnn_fail_at(truth->error, "%s", path));
    dnn_heap_release(&heap);
    return ok;
}

/* Masks that have only 0 and 255 are black and white. */
static void count_white(judge *self)
{
    tally *classes = self->classes;
    if (self->truth->class_count != 2 || classes[1].labelled > 0)
        return;
    classes[1].labelled = self->unlabelled[0] + self->unlabelled[1];
    classes[1].shared = self->unlabelled[1];
    for (int i = 0; i < 2; i++)
        classes[i].found += self->unlabelled[i];
}

/* Classes that are neither labelled nor found do not count. */
static bool conclude(void *state, dnn_verdict *verdict)
{
    judge *self = state;
    count_white(self);
    tally all = {0};
    double total = 0;
    int classes = 0;
    for (int i = 0; i < self->class_limit; i++) {
        tally own = self->classes[i];
        uint64_t either = own.labelled + own.found - own.shared;
        if (either == 0)
            continue;
        dnn_report_row row = dnn_class_row(i);
        dnn_row_count(&row, "pixels", (int64_t)own.labelled);
        dnn_row_number(&row, "iou", (double)own.shared / (double)either);
        dnn_add_class_row(self->truth, &row, i, verdict);
        total += (double)own.shared / (double)either;
        all.labelled += own.labelled;
        all.shared += own.shared;
        classes++;
    }
    if (classes == 0)
        return dnn_fail(self->truth->error, "%s: no pixel has a class",
                        self->truth->options->truth);
    verdict->accuracy = total / classes;
    dnn_row_count(&verdict->overall, "pixels", (int64_t)all.labelled);
    dnn_row_number(&verdict->overall, "miou", verdict->accuracy);
    dnn_row_number(&verdict->overall, "pixel_accuracy", (double)all.shared / (double)all.labelled);
    return true;
}

const dnn_judge dnn_mask_judge = {.open = open_judge, .add = add, .conclude = conclude};
