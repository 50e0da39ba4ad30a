#include "io/listing.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/map.h"

enum { MOST_NOTES = 5 };

typedef struct walk {
    const dnn_item_rules *rules;
    bool takes_tables; /* npz and CSV files, in place of arrays and images */
    dnn_heap *heap;
    dnn_file_list *listing;
    const char *skipped[MOST_NOTES];
    size_t skipped_count;
    dnn_error *error;
} walk;

/* The folders that lead to the current one, which a symlink may name again. */
typedef struct trail {
    struct stat status;
    const struct trail *parent;
} trail;

static bool add_file(dnn_file_list *listing, const char *path, dnn_heap *heap, dnn_error *error)
{
    const char **paths =
        dnn_heap_extend(heap, listing->paths, listing->count, sizeof *paths, error);
    if (!path || !paths)
        return false;
    listing->paths = paths;
    paths[listing->count++] = path;
    return true;
}

/* A damaged file that is named like an input is an error later, not a stray to skip. */
static bool is_input(const walk *self, const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return false;
    if (self->rules->format != DNN_INPUT_AUTO)
        return true;
    if (self->takes_tables)
        return dnn_has_extension(path, ".npz .csv .tsv");
    if (dnn_has_extension(path, DNN_BINARY_EXTENSIONS))
        return true;
    dnn_error ignored = {0};
    dnn_source *source = dnn_source_open(path, &ignored);
    uint8_t head[DNN_SOURCE_PEEK_BYTES];
    size_t count = sizeof head;
    bool is_readable = source && dnn_source_peek(source, 0, head, &count, &ignored);
    dnn_source_close(source);
    return is_readable && (dnn_npy_probe(head, count) || dnn_photo_probe(head, count) ||
                           self->rules->other_format.probe(head, count));
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static int compare_names(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static const char **list_entries(const walk *self, const char *folder, int *count)
{
    struct dirent **entries;
    *count = scandir(folder, &entries, is_visible, compare_names);
    if (*count < 0) {
        dnn_error_set(self->error, "%s: %s", folder, strerror(errno));
        return NULL;
    }
    const char *separator = folder[strlen(folder) - 1] == '/' ? "" : "/";
    const char **paths = dnn_heap_alloc(self->heap, (size_t)*count, sizeof *paths, self->error);
    for (int i = 0; i < *count; i++) {
        if (paths && !(paths[i] = dnn_heap_printf(self->heap, self->error, "%s%s%s", folder,
                                                  separator, entries[i]->d_name)))
            paths = NULL;
        free(entries[i]);
    }
    free(entries);
    return paths;
}

static bool is_new_folder(const char *path, trail *here)
{
    if (stat(path, &here->status) != 0 || !S_ISDIR(here->status.st_mode))
        return false;
    for (const trail *above = here->parent; above; above = above->parent) {
        if (above->status.st_dev == here->status.st_dev &&
            above->status.st_ino == here->status.st_ino)
            return false;
    }
    return true;
}

static bool add_folder(walk *self, const char *folder, const trail *here)
{
    int count;
    const char **paths = list_entries(self, folder, &count);
    if (!paths)
        return false;
    size_t count_before = self->listing->count;
    int others = 0;
    for (int i = 0; i < count; i++) {
        if (!is_input(self, paths[i]))
            paths[others++] = paths[i];
        else if (!add_file(self->listing, paths[i], self->heap, self->error))
            return false;
    }
    bool descends = self->listing->count == count_before;
    for (int i = 0; i < others; i++) {
        trail below = {.parent = here};
        if (descends && is_new_folder(paths[i], &below)) {
            if (!add_folder(self, paths[i], &below))
                return false;
        } else if (self->skipped_count++ < MOST_NOTES) {
            self->skipped[self->skipped_count - 1] = paths[i];
        }
    }
    return true;
}

static void note_skipped(const walk *self)
{
    for (size_t i = 0; i < self->skipped_count && i < MOST_NOTES; i++) {
        bool is_folder = is_new_folder(self->skipped[i], &(trail){0});
        dnn_note(self->error, "%s: skipped: %s", self->skipped[i],
                 is_folder ? "subfolders count only where a folder has no inputs of its own"
                           : "not an npy array or an image");
    }
    if (self->skipped_count > MOST_NOTES)
        dnn_note(self->error, "%s: skipped %zu more", self->listing->operand,
                 self->skipped_count - MOST_NOTES);
}

static bool list_folder(walk *self, const trail *top)
{
    const char *folder = self->listing->operand;
    self->listing->is_folder = true;
    if (!add_folder(self, folder, top))
        return false;
    if (self->listing->count == 0) {
        self->takes_tables = true;
        self->skipped_count = 0;
        if (!add_folder(self, folder, top))
            return false;
    }
    note_skipped(self);
    return self->listing->count > 0 ||
           dnn_fail(self->error, "%s: the folder holds no arrays or images", folder);
}

bool dnn_list_operand(const char *operand, const dnn_item_rules *rules, dnn_heap *heap,
                      dnn_file_list *listing, dnn_error *error)
{
    static const char archive_mark[] = ".npz:";
    char *path = dnn_heap_printf(heap, error, "%s", operand);
    if (!path)
        return false;
    *listing = (dnn_file_list){.operand = path};
    trail top = {0};
    char *mark = strcasestr(path, archive_mark);
    if (mark && stat(path, &top.status) != 0) {
        listing->array = mark + strlen(archive_mark);
        mark[strlen(archive_mark) - 1] = '\0';
    }
    if (strcmp(path, "-") != 0 && stat(path, &top.status) != 0)
        return dnn_fail(error, "%s: %s", path, strerror(errno));
    walk self = {.rules = rules, .heap = heap, .listing = listing, .error = error};
    return S_ISDIR(top.status.st_mode) ? list_folder(&self, &top)
                                       : add_file(listing, path, heap, error);
}

/* The path below the folder, without its extension. */
static char *stem_of(const dnn_file_list *listing, size_t index, dnn_heap *heap, dnn_error *error)
{
    const char *name = listing->paths[index] + strlen(listing->operand);
    name += *name == '/';
    const char *dot = strrchr(name, '.');
    size_t length = dot && !strchr(dot, '/') ? (size_t)(dot - name) : strlen(name);
    return dnn_heap_printf(heap, error, "%.*s", (int)length, name);
}

/* Names need not agree, but where they do and the order parts them, a file is missing. */
static bool check_names(const dnn_file_list *first, const dnn_file_list *second, dnn_heap *heap,
                        dnn_error *error)
{
    dnn_map namesakes = {0};
    for (size_t i = 0; i < second->count; i++) {
        const char *stem = stem_of(second, i, heap, error);
        if (!stem || !dnn_map_put(&namesakes, heap, stem, (void *)second->paths[i], error))
            return false;
    }
    for (size_t i = 0; i < first->count; i++) {
        const char *stem = stem_of(first, i, heap, error);
        const char *partner = stem_of(second, i, heap, error);
        if (!stem || !partner)
            return false;
        const char *namesake = dnn_map_get(&namesakes, stem);
        if (namesake && strcmp(stem, partner) != 0)
            return dnn_fail(error, "%s: would be paired with %s, not with %s: a file is missing",
                            first->paths[i], second->paths[i], namesake);
    }
    return true;
}

bool dnn_file_lists_pair_up(const dnn_file_list *first, const dnn_file_list *second,
                            dnn_error *error)
{
    if (!first->is_folder || !second->is_folder)
        return true;
    if (first->count != second->count)
        return dnn_fail(error, "%s has %zu files and %s has %zu, so they cannot be paired",
                        first->operand, first->count, second->operand, second->count);
    dnn_heap heap = {0};
    bool ok = check_names(first, second, &heap, error);
    dnn_heap_release(&heap);
    return ok;
}
