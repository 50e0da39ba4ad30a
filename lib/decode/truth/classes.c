/* How often a classifier finds the true class: top-1 and top-k accuracy. */
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "decode/truth/class_list.h"
#include "decode/truth/names.h"

typedef struct tally {
    size_t samples, correct, correct_in_top;
} tally;

typedef struct judge {
    dnn_truth *truth;
    dnn_class_list list;
    dnn_lines folders; /* in its place: one for each class, sorted by bytes */
    const int *folder_classes;
    tally all, *classes;
} judge;

static int by_bytes(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool add_folder(judge *self, const char *name)
{
    dnn_truth *truth = self->truth;
    dnn_lines *folders = &self->folders;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", truth->options->truth, name);
    if (name[0] == '.' || strcmp(name, "__MACOSX") == 0 || !dnn_is_folder(path))
        return true;
    folders->items = dnn_heap_extend(&truth->heap, (void *)folders->items, folders->count,
                                     sizeof name, truth->error);
    name = dnn_heap_printf(&truth->heap, truth->error, "%s", name);
    if (folders->items)
        folders->items[folders->count++] = name;
    return folders->items && name;
}

static bool read_folders(judge *self)
{
    const char *path = self->truth->options->truth;
    DIR *folder = opendir(path);
    if (!folder)
        return dnn_fail(self->truth->error, "%s: %s", path, strerror(errno));
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(folder));)
        ok = add_folder(self, entry->d_name);
    closedir(folder);
    if (!ok || self->folders.count == 0)
        return ok && dnn_fail(self->truth->error, "%s: holds no folder for each class", path);
    qsort((void *)self->folders.items, self->folders.count, sizeof path, by_bytes);
    self->folder_classes = dnn_match_classes(self->truth, &self->folders, "folders");
    return self->folder_classes != NULL;
}

static void *open_judge(dnn_truth *truth, const dnn_answer *answer)
{
    judge *self = dnn_heap_alloc(&truth->heap, 1, sizeof *self, truth->error);
    if (!self)
        return NULL;
    self->truth = truth;
    self->classes = dnn_heap_alloc(&truth->heap, answer->class_count, sizeof(tally), truth->error);
    bool ok = self->classes &&
              (dnn_is_folder(truth->options->truth) ? read_folders(self)
                                                    : dnn_read_class_list(truth, &self->list));
    return ok ? self : NULL;
}

static bool class_by_folder(const judge *self, const char *sample, int64_t *index)
{
    const dnn_truth *truth = self->truth;
    char path[PATH_MAX];
    const char *end = dnn_truth_find_file(truth, sample, NULL, path, sizeof path);
    snprintf(path, sizeof path, "%.*s", end ? (int)strcspn(end, "/") : 0, end ? end : "");
    const char *key = path;
    const char **folder = bsearch((const void *)&key, (const void *)self->folders.items,
                                  self->folders.count, sizeof key, by_bytes);
    if (!folder)
        return dnn_fail(truth->error, "%s: no class's folder holds %s", truth->options->truth,
                        sample);
    *index = self->folder_classes[folder - self->folders.items];
    return *index >= 0 || dnn_fail(truth->error, "%s: no label is '%s', which holds %s",
                                   truth->options->truth, *folder, sample);
}

static bool find_class(const judge *self, const dnn_sample *sample, int64_t *index)
{
    const dnn_truth *truth = self->truth;
    const char *path = truth->options->truth;
    if (self->folder_classes)
        return dnn_truth_need_name(truth, sample, false) &&
               class_by_folder(self, sample->name, index);
    if (self->list.files.count == 0) {
        *index = self->list.classes[sample->number];
        return (*index >= 0 && *index < truth->class_count) ||
               dnn_fail(truth->error,
                        "%s: sample %zu has class %" PRId64 ", but the model's are 0 to %d", path,
                        sample->number, *index, truth->class_count - 1);
    }
    if (!dnn_truth_need_name(truth, sample, false))
        return false;
    const int64_t *listed = dnn_class_of_file(&self->list, sample->name);
    *index = listed ? *listed : -1;
    return listed || dnn_fail(truth->error, "%s: has no line for %s", path, sample->name);
}

static bool is_by_order(const judge *self)
{
    return !self->folder_classes && self->list.files.count == 0;
}

static void count_sample(tally *counts, const dnn_findings *best, int64_t index)
{
    counts->samples++;
    for (size_t i = 0; i < best->count; i++) {
        bool is_true = best->items[i].index == index;
        counts->correct += is_true && i == 0;
        counts->correct_in_top += is_true;
    }
}

static bool add(void *state, const dnn_answer *answer, const dnn_sample *sample)
{
    judge *self = state;
    int64_t index;
    if (is_by_order(self) && sample->number >= self->list.count)
        return true; /* the conclusion refuses that, once it knows both counts */
    if (!find_class(self, sample, &index))
        return false;
    count_sample(&self->all, &answer->findings, index);
    count_sample(&self->classes[index], &answer->findings, index);
    return true;
}

static double describe(dnn_report_row *row, const tally *counts, size_t top)
{
    double accuracy = (double)counts->correct / (double)counts->samples;
    dnn_row_count(row, "samples", (int64_t)counts->samples);
    dnn_row_count(row, "correct", (int64_t)counts->correct);
    dnn_row_number(row, "accuracy", accuracy);
    dnn_row_count(row, "top", (int64_t)top);
    dnn_row_number(row, "top_accuracy", (double)counts->correct_in_top / (double)counts->samples);
    return accuracy;
}

static bool conclude(void *state, dnn_verdict *verdict)
{
    const judge *self = state;
    const dnn_truth *truth = self->truth;
    if (is_by_order(self) && self->list.count != truth->samples)
        return dnn_fail(truth->error, "%s has %zu class numbers, but there are %zu samples",
                        truth->options->truth, self->list.count, truth->samples);
    verdict->accuracy = describe(&verdict->overall, &self->all, truth->top);
    for (int i = 0; i < truth->class_count; i++) {
        if (self->classes[i].samples == 0)
            continue;
        dnn_report_row row = dnn_class_row(i);
        describe(&row, &self->classes[i], truth->top);
        dnn_add_class_row(truth, &row, i, verdict);
    }
    return true;
}

const dnn_judge dnn_class_judge = {.open = open_judge, .add = add, .conclude = conclude};
