#include "decode/origins.h"

#include <string.h>
#include <sys/stat.h>

#include "base/text.h"

bool dnn_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

const char *dnn_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *dnn_shorter_path(const char *path)
{
    const char *slash = strpbrk(path, "/\\");
    return slash ? slash + 1 : NULL;
}

int dnn_stem_length(const char *path)
{
    const char *dot = strrchr(dnn_base_name(path), '.');
    return (int)(dot ? (size_t)(dot - path) : strlen(path));
}

bool dnn_origins_read_names(dnn_origins *self)
{
    char *text = dnn_text_read_file(self->options->names, &self->heap, self->error);
    self->has_names = true;
    return dnn_split_lines(text, false, &self->names, &self->heap, self->error);
}

static bool is_no_array(const uint8_t *head, size_t count)
{
    (void)head, (void)count;
    return false;
}

static dnn_inputs *open_photos(const char *path, dnn_error *error)
{
    return dnn_inputs_create(&path, 1, (dnn_array_format){.probe = is_no_array}, error);
}

bool dnn_origins_look_ahead(dnn_origins *self)
{
    const char *path = self->options->image;
    if (!path || self->next_photo)
        return true;
    if (!self->photos) {
        self->photos = open_photos(path, self->error);
        self->are_photos_files = dnn_is_folder(path);
    }
    return self->photos && dnn_inputs_next(self->photos, &self->next_photo, self->error);
}

/* Keeps the last photo if there is no next one. */
static bool take_photo(dnn_origins *self)
{
    if (!self->next_photo)
        return true;
    dnn_item_free(self->photo);
    self->photo = self->next_photo;
    self->next_photo = NULL;
    self->photo_count++;
    return self->photo->kind == DNN_ITEM_PHOTO ||
           dnn_fail(self->error, "%s: is an array, not a photo", self->photo->name);
}

/* A lone file serves for every sample. */
static bool take_given_photo(dnn_origins *self)
{
    if (!dnn_origins_look_ahead(self) || !take_photo(self))
        return false;
    return self->photo_count == self->count ||
           (self->photo_count == 1 && !self->are_photos_files) ||
           dnn_fail(self->error, "%s has %zu photos, but there are more samples",
                    self->options->image, self->photo_count);
}

static bool take_named_photo(dnn_origins *self, const char *name)
{
    dnn_inputs *photos = open_photos(name, self->error);
    bool ok = photos && dnn_inputs_next(photos, &self->next_photo, self->error) &&
              (self->next_photo || dnn_fail(self->error, "%s: holds none", name)) &&
              take_photo(self);
    dnn_inputs_close(photos);
    return ok || dnn_fail_at(self->error, "%s: the photo of sample %zu", self->options->names,
                             self->count - 1);
}

bool dnn_origins_next(dnn_origins *self, bool wants_photo, dnn_sample *sample)
{
    *sample = (dnn_sample){.number = self->count++};
    if (self->has_names && sample->number == self->names.count)
        return dnn_fail(self->error, "%s has %zu names, but there are more samples",
                        self->options->names, self->names.count);
    if (self->has_names)
        sample->name = self->names.items[sample->number];
    if (!self->photos && !(wants_photo && sample->name))
        return true;
    if (!(self->photos ? take_given_photo(self) : take_named_photo(self, sample->name)))
        return false;
    sample->photo = &self->photo->image;
    if (self->are_photos_files && !self->options->names)
        sample->name = self->photo->name;
    return true;
}

bool dnn_origins_finish(dnn_origins *self)
{
    if (self->has_names && self->names.count != self->count)
        return dnn_fail(self->error, "%s has %zu names, but there are %zu samples",
                        self->options->names, self->names.count, self->count);
    return !self->next_photo || self->count == 0 ||
           dnn_fail(self->error, "%s has more photos than the %zu samples", self->options->image,
                    self->count);
}

void dnn_origins_release(dnn_origins *self)
{
    dnn_item_free(self->photo);
    dnn_item_free(self->next_photo);
    dnn_inputs_close(self->photos);
    dnn_heap_release(&self->heap);
}
