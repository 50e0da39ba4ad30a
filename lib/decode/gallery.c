#include "decode/gallery.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "decode/draw.h"

static bool is_folder(const char *path)
{
    return (*path && path[strlen(path) - 1] == '/') || dnn_is_folder(path);
}

static bool is_stream(const char *path)
{
    struct stat status;
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0 ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

static bool holds_file(const char *folder, const char *file)
{
    char parent[PATH_MAX];
    snprintf(parent, sizeof parent, "%.*s.", (int)(dnn_base_name(file) - file), file);
    struct stat one, other;
    return stat(folder, &one) == 0 && stat(parent, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

/* The photo's name if it has one, and the sample's number if it has none or shares it. */
static bool name_file(dnn_gallery *self, const dnn_sample *sample, char path[PATH_MAX],
                      dnn_error *error)
{
    const char *slash = self->path[strlen(self->path) - 1] == '/' ? "" : "/";
    if (!sample->name) {
        snprintf(path, PATH_MAX, "%s%s%06zu.png", self->path, slash, sample->number);
        return true;
    }
    if (holds_file(self->path, sample->name))
        return dnn_fail(error, "%s: holds %s: `draw` needs a folder of its own", self->path,
                        sample->name);
    const char *base = dnn_base_name(sample->name);
    char *stem = dnn_heap_printf(&self->heap, error, "%.*s", dnn_stem_length(base), base);
    while (stem && dnn_map_get(&self->taken, stem))
        stem = dnn_heap_printf(&self->heap, error, "%s-%zu", stem, sample->number);
    if (!stem)
        return false;
    snprintf(path, PATH_MAX, "%s%s%s.png", self->path, slash, stem);
    return dnn_map_put(&self->taken, &self->heap, stem, stem, error);
}

static bool add_to_folder(dnn_gallery *self, const dnn_answer *answer, const dnn_sample *sample,
                          dnn_error *error)
{
    char path[PATH_MAX];
    if (mkdir(self->path, 0777) != 0 && errno != EEXIST)
        return dnn_fail(error, "%s: cannot make the folder: %s", self->path, strerror(errno));
    dnn_output *file = name_file(self, sample, path, error) ? dnn_output_open(path, error) : NULL;
    bool ok = file && dnn_draw_answer(answer, sample->photo, file, error);
    return dnn_outputs_commit(&file, 1, ok, error);
}

bool dnn_gallery_add(dnn_gallery *self, const dnn_answer *answer, const dnn_sample *sample,
                     dnn_error *error)
{
    if (!sample->photo && answer->kind != DNN_ANSWER_MASK && answer->kind != DNN_ANSWER_IMAGE)
        return dnn_fail(error, "`draw` needs `image` or `names`, to find the photos to draw on");
    self->count++;
    if (is_folder(self->path))
        return add_to_folder(self, answer, sample, error);
    if (self->count > 1 && !is_stream(self->path))
        return dnn_fail(error, "`draw` takes one sample for a file, and there are more: name a "
                               "folder, with / at its end");
    if (!self->output)
        self->output = dnn_output_open(self->path, error);
    return self->output && dnn_draw_answer(answer, sample->photo, self->output, error);
}

bool dnn_gallery_close(dnn_gallery *self, bool ok, dnn_error *error)
{
    if (ok && self->path && self->count == 0)
        ok = dnn_fail(error, "`draw` takes one sample, and there is none");
    dnn_heap_release(&self->heap);
    if (ok && self->output)
        return dnn_output_commit(self->output, error);
    dnn_output_abandon(self->output);
    return ok;
}
