#include "io/npz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "io/zip.h"

static const char EXTENSION[] = ".npy";

struct dnn_npz {
    dnn_heap heap;
    dnn_zip *zip;
    dnn_zip_member *arrays; /* named without their extension */
    int count, next;
};

typedef struct name_list {
    char text[256];
} name_list;

static name_list list_names(const dnn_npz *self)
{
    enum { MOST_NAMES = 8 };
    name_list list = {""};
    for (int i = 0; i < self->count && i <= MOST_NAMES; i++) {
        size_t used = strlen(list.text);
        snprintf(list.text + used, sizeof list.text - used, "%s%s", i ? ", " : "",
                 i < MOST_NAMES ? self->arrays[i].name : "...");
    }
    return list;
}

static bool list_arrays(dnn_npz *self, dnn_error *error)
{
    if (!dnn_zip_list(self->zip, &self->heap, &self->arrays, &self->count, error))
        return false;
    for (int i = 0; i < self->count; i++) {
        char *name = self->arrays[i].name;
        if (!dnn_has_extension(name, EXTENSION))
            return dnn_fail(error, "is a zip file, but no npz file: it holds '%s'; unpack it",
                            name);
        name[strlen(name) - strlen(EXTENSION)] = '\0';
    }
    return self->count > 0 || dnn_fail(error, "holds no arrays");
}

static dnn_zip_member *find_array(const dnn_npz *self, const char *name)
{
    for (int i = 0; i < self->count; i++) {
        if (strcmp(self->arrays[i].name, name) == 0)
            return &self->arrays[i];
    }
    return NULL;
}

static bool choose_one(dnn_npz *self, const char *name, dnn_error *error)
{
    dnn_zip_member *array = find_array(self, name);
    if (!array)
        return dnn_fail(error, "has no array '%s', only %s", name, list_names(self).text);
    self->arrays = array;
    self->count = 1;
    return true;
}

static bool choose_by_names(dnn_npz *self, const char *file, const dnn_item_rules *rules,
                            dnn_error *error)
{
    int count = rules->taker_count;
    dnn_zip_member *chosen = dnn_heap_alloc(&self->heap, (size_t)count, sizeof *chosen, error);
    for (int i = 0; chosen && i < count; i++) {
        const dnn_zip_member *array = find_array(self, rules->takers[i].name);
        if (array) {
            chosen[i] = *array;
            continue;
        }
        /* NumPy numbers the arrays that were given no names. */
        if (self->count > 1 && !find_array(self, "arr_0"))
            dnn_note(error, "%s: has no array '%s', so %s are taken in turn; %s:NAME takes one",
                     file, rules->takers[i].name, list_names(self).text, file);
        return true;
    }
    if (chosen && count > 0) {
        self->arrays = chosen;
        self->count = count;
    }
    return chosen != NULL;
}

dnn_npz *dnn_npz_open(dnn_source *source, const char *chosen, const dnn_item_rules *rules,
                      dnn_error *error)
{
    dnn_npz *self = dnn_alloc(1, sizeof *self, error);
    if (self && dnn_source_spool(source, error) && (self->zip = dnn_zip_open(source, error)) &&
        list_arrays(self, error) &&
        (chosen ? choose_one(self, chosen, error)
                : choose_by_names(self, source->name, rules, error)))
        return self;
    dnn_npz_close(self);
    return NULL;
}

bool dnn_npz_has_more(const dnn_npz *npz)
{
    return npz->next < npz->count;
}

dnn_source *dnn_npz_next(dnn_npz *npz, const char **name, dnn_error *error)
{
    const dnn_zip_member *array = &npz->arrays[npz->next++];
    *name = array->name;
    return dnn_zip_unpack(npz->zip, array, error);
}

void dnn_npz_close(dnn_npz *npz)
{
    if (!npz)
        return;
    dnn_zip_close(npz->zip);
    dnn_heap_release(&npz->heap);
    free(npz);
}
