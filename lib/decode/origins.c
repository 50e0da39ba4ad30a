#include "decode/origins.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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

dnn_inputs *dnn_open_origin(const char *path, dnn_error *error)
{
    return dnn_inputs_create(&path, 1, (dnn_array_format){.probe = is_no_array}, error);
}

bool dnn_origins_look_ahead(dnn_origins *self)
{
    const char *path = self->options->image;
    if (!path || self->next_photo)
        return true;
    if (!self->photos) {
        self->photos = dnn_open_origin(path, self->error);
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

/* A name that repeats means the file's next frame, or after its last one the file anew. */
static bool read_named_photo(dnn_origins *self, const char *name)
{
    bool repeats = self->photo && strcmp(self->photo->name, name) == 0;
    if (repeats && !dnn_inputs_next(self->named_file, &self->next_photo, self->error))
        return false;
    if (self->next_photo)
        return true;
    if (strcmp(name, "standard input") == 0 && access(name, F_OK) != 0)
        return dnn_fail(self->error, "came through a pipe: give the frames as `image`");
    dnn_inputs_close(self->named_file);
    self->named_file = dnn_open_origin(name, self->error);
    return self->named_file && dnn_inputs_next(self->named_file, &self->next_photo, self->error) &&
           (self->next_photo || dnn_fail(self->error, "%s: holds no photo", name));
}

static bool take_named_photo(dnn_origins *self, const char *name)
{
    return (read_named_photo(self, name) && take_photo(self)) ||
           dnn_fail_at(self->error, "%s: the photo of sample %zu", self->options->names,
                       self->count - 1);
}

/* A sample that was a photo itself must meet its namesake in a folder. */
static bool check_namesake(const dnn_origins *self, const char *name)
{
    if (!dnn_has_extension(name, ".png .jpg .jpeg .bmp .webp"))
        return true;
    const char *own = dnn_base_name(name);
    const char *given = dnn_base_name(self->photo->name);
    int length = dnn_stem_length(own);
    return (length == dnn_stem_length(given) && strncmp(own, given, (size_t)length) == 0) ||
           dnn_fail(self->error,
                    "%s: sample %zu is %s, but `image` has %s in that place: run the folder itself",
                    self->options->names, self->count - 1, name, self->photo->name);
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
    if (self->are_photos_files && sample->name && !check_namesake(self, sample->name))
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
    dnn_inputs_close(self->named_file);
    dnn_heap_release(&self->heap);
}
