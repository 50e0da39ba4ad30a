#include "base/map.h"

#include <string.h>

#include "base/guess.h"
#include "base/numbers.h"

typedef struct dnn_map_entry {
    const char *name;
    void *item;
} entry;

static entry *slot_for(const dnn_map *map, const char *name)
{
    size_t mask = map->capacity - 1;
    size_t index = dnn_hash_text(name) & mask;
    while (map->entries[index].name && strcmp(map->entries[index].name, name) != 0)
        index = (index + 1) & mask;
    return &map->entries[index];
}

void *dnn_map_get(const dnn_map *map, const char *name)
{
    return map->capacity ? slot_for(map, name)->item : NULL;
}

static bool grow(dnn_map *map, dnn_heap *heap, dnn_error *error)
{
    dnn_map larger = {.count = map->count, .capacity = map->capacity ? 4 * map->capacity : 64};
    larger.entries = dnn_heap_alloc(heap, larger.capacity, sizeof(entry), error);
    if (!larger.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->entries[i].name)
            *slot_for(&larger, map->entries[i].name) = map->entries[i];
    }
    *map = larger;
    return true;
}

bool dnn_map_put(dnn_map *map, dnn_heap *heap, const char *name, void *item, dnn_error *error)
{
    if (4 * map->count >= 3 * map->capacity && !grow(map, heap, error))
        return false;
    entry *slot = slot_for(map, name);
    map->count += slot->name == NULL;
    *slot = (entry){name, item};
    return true;
}

void dnn_guess_offer_keys(dnn_guess *guess, const dnn_map *map)
{
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->entries[i].item)
            dnn_guess_offer(guess, map->entries[i].name);
    }
}
