/* A hash map from names to pointers. Its storage lives in a heap; a zeroed map is empty. */
#ifndef DNN_BASE_MAP_H
#define DNN_BASE_MAP_H

#include "base/memory.h"

typedef struct dnn_map {
    struct dnn_map_entry *entries;
    size_t count, capacity;
} dnn_map;

/* NULL if absent. */
void *dnn_map_get(const dnn_map *map, const char *name);

/* Adds or replaces. `name` is not copied. */
bool dnn_map_put(dnn_map *map, dnn_heap *heap, const char *name, void *item, dnn_error *error);

#endif
