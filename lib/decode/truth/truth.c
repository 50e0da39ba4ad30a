#include "decode/truth/truth.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

static const dnn_judge *const JUDGES[DNN_ANSWER_IMAGE + 1] = {
    [DNN_ANSWER_CLASSES] = &dnn_class_judge,
    [DNN_ANSWER_BOXES] = &dnn_box_judge,
    [DNN_ANSWER_MASK] = &dnn_mask_judge,
};

static bool open_judge(dnn_truth *self, const dnn_answer *answer)
{
    const dnn_lines *labels = &answer->labels;
    self->judge = JUDGES[answer->kind];
    if (!self->judge)
        return dnn_fail(
            self->error,
            "`truth` needs classes, boxes or masks, but this model gives none of those");
    self->class_count = answer->class_count;
    self->labels = (dnn_lines){dnn_heap_copy(&self->heap, (const void *)labels->items,
                                             labels->count, sizeof *labels->items, self->error),
                               labels->count};
    self->state = self->labels.items ? self->judge->open(self, answer) : NULL;
    return self->state != NULL;
}

bool dnn_truth_add(dnn_truth *self, const dnn_answer *answer, const dnn_sample *sample)
{
    if (!self->judge && !open_judge(self, answer))
        return false;
    if (self->judge != JUDGES[answer->kind] || self->class_count != answer->class_count)
        return dnn_fail(self->error, "sample %zu has other classes than the first", sample->number);
    self->samples++;
    return self->judge->add(self->state, answer, sample);
}

static bool write_verdict(const dnn_truth *self, dnn_verdict *verdict, dnn_output *output)
{
    const dnn_decode_options *options = self->options;
    if (options->per_class && !options->as_json)
        return dnn_table_write(&verdict->classes, false, output, self->error);
    if (options->as_json)
        dnn_row_put(&verdict->overall, "classes",
                    verdict->classes.failed ? NULL : json_incref(verdict->classes.rows));
    return dnn_row_write(&verdict->overall, options->as_json, output, self->error);
}

bool dnn_truth_report(dnn_truth *self, size_t top, dnn_output *output)
{
    if (self->samples == 0)
        return dnn_fail(self->error, "%s: there are 0 samples to compare", self->options->truth);
    dnn_verdict verdict = {0};
    self->top = top;
    dnn_row_count(&verdict.overall, "samples", (int64_t)self->samples);
    bool ok = self->judge->conclude(self->state, &verdict) && write_verdict(self, &verdict, output);
    if (ok && self->options->accuracy)
        *self->options->accuracy = verdict.accuracy;
    json_decref(dnn_row_finish(&verdict.overall));
    dnn_table_release(&verdict.classes);
    return ok;
}

void dnn_truth_release(dnn_truth *self)
{
    dnn_heap_release(&self->heap);
}

bool dnn_truth_need_name(const dnn_truth *self, const dnn_sample *sample, bool with_photo)
{
    return (sample->name && (sample->photo || !with_photo)) ||
           dnn_fail(self->error,
                    "%s: is matched with the samples by their file names: give `names`, or their "
                    "folder as `image`",
                    self->options->truth);
}

static bool exists(char *path, size_t extension_length)
{
    if (access(path, F_OK) == 0)
        return true;
    for (char *at = path + strlen(path) - extension_length; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return extension_length > 0 && access(path, F_OK) == 0;
}

const char *dnn_truth_find_file(const dnn_truth *self, const char *sample, const char *extension,
                                char *path, size_t size)
{
    const char *folder = self->options->truth;
    const char *separator = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (const char *end = sample; end; end = strchr(end, '/')) {
        end += strspn(end, "/");
        if (strncmp(end, "./", 2) == 0 || strstr(end, "../"))
            continue;
        snprintf(path, size, "%s%s%.*s%s", folder, separator,
                 extension ? dnn_stem_length(end) : (int)strlen(end), end,
                 extension ? extension : "");
        if (exists(path, extension ? strlen(extension) : 0))
            return end;
    }
    return NULL;
}

bool dnn_truth_check_class(const dnn_truth *self, int64_t index)
{
    int last = self->class_count > 0 ? self->class_count - 1 : UINT16_MAX;
    return (index >= 0 && index <= last) ||
           dnn_fail(self->error, "has class %" PRId64 ", but the model's are 0 to %d", index, last);
}

dnn_report_row dnn_class_row(int index)
{
    dnn_report_row row = {0};
    dnn_row_count(&row, "index", index);
    return row;
}

void dnn_add_class_row(const dnn_truth *self, dnn_report_row *row, int index, dnn_verdict *verdict)
{
    dnn_label room;
    dnn_row_text(row, "label", dnn_label_of(&self->labels, index, &room));
    dnn_table_add(&verdict->classes, dnn_row_finish(row));
}
