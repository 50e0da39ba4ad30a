#include "plan/occupancy.h"

#include <string.h>

#include "base/numbers.h"

enum { MAX_NODES = 64 }; /* two for each level of the tree */

/* The nodes that make up a period, and the ancestors of those. */
typedef struct cover {
    int parts[MAX_NODES], ancestors[MAX_NODES];
    int part_count, ancestor_count;
} cover;

static void find_parts(const dnn_occupancy *self, dnn_period period, cover *nodes)
{
    size_t begin = (size_t)self->leaves + (size_t)period.first;
    size_t end = (size_t)self->leaves + (size_t)period.last + 1;
    nodes->part_count = 0;
    for (size_t low = begin, high = end; low < high; low /= 2, high /= 2) {
        if (low & 1)
            nodes->parts[nodes->part_count++] = (int)low++;
        if (high & 1)
            nodes->parts[nodes->part_count++] = (int)--high;
    }
}

static void find_ancestors(const dnn_occupancy *self, dnn_period period, cover *nodes)
{
    size_t begin = (size_t)self->leaves + (size_t)period.first;
    size_t end = (size_t)self->leaves + (size_t)period.last + 1;
    nodes->ancestor_count = 0;
    for (int level = 1; self->leaves >> level > 0; level++) {
        size_t mask = ((size_t)1 << level) - 1;
        bool cuts_left = begin & mask;
        if (cuts_left)
            nodes->ancestors[nodes->ancestor_count++] = (int)(begin >> level);
        if ((end & mask) && !(cuts_left && end >> level == begin >> level))
            nodes->ancestors[nodes->ancestor_count++] = (int)(end >> level);
    }
}

bool dnn_occupancy_start(dnn_occupancy *self, int steps, dnn_error *error)
{
    *self = (dnn_occupancy){.leaves = 1};
    if (steps > INT32_MAX / 4)
        return dnn_fail(error, "the plan has too many steps");
    while (self->leaves < steps)
        self->leaves *= 2;
    size_t nodes = 2 * (size_t)self->leaves;
    self->throughout = dnn_heap_alloc(&self->heap, nodes, sizeof *self->throughout, error);
    self->within = dnn_heap_alloc(&self->heap, nodes, sizeof *self->within, error);
    return self->throughout && self->within;
}

void dnn_occupancy_clear(dnn_occupancy *self)
{
    for (int node = 0; node < 2 * self->leaves; node++)
        self->throughout[node].count = self->within[node].count = 0;
}

void dnn_occupancy_release(dnn_occupancy *self)
{
    dnn_heap_release(&self->heap);
}

static bool grow(dnn_heap *heap, dnn_extent_set *set, dnn_error *error)
{
    int capacity = dnn_max(2 * set->capacity, 2);
    dnn_extent *extents = dnn_heap_alloc(heap, capacity, sizeof *extents, error);
    if (!extents)
        return false;
    for (int i = 0; i < set->count; i++)
        extents[i] = set->extents[i];
    *set = (dnn_extent_set){extents, set->count, capacity};
    return true;
}

/* The first of the set's extents that ends at `offset` or later. */
static int first_reaching(const dnn_extent_set *set, size_t offset)
{
    int first = 0;
    for (int high = set->count; first < high;) {
        int middle = (first + high) / 2;
        if (set->extents[middle].end < offset)
            first = middle + 1;
        else
            high = middle;
    }
    return first;
}

static bool add_at(dnn_heap *heap, dnn_extent_set *set, int first, dnn_extent extent,
                   dnn_error *error)
{
    int end = first;
    for (; end < set->count && set->extents[end].begin <= extent.end; end++) {
        extent.begin = dnn_min_size(extent.begin, set->extents[end].begin);
        extent.end = dnn_max_size(extent.end, set->extents[end].end);
    }
    if (end == first && set->count == set->capacity && !grow(heap, set, error))
        return false;
    if (end != first + 1)
        memmove(&set->extents[first + 1], &set->extents[end],
                (size_t)(set->count - end) * sizeof extent);
    set->extents[first] = extent;
    set->count += 1 - (end - first);
    return true;
}

static bool add(dnn_heap *heap, dnn_extent_set *set, dnn_extent extent, dnn_error *error)
{
    return add_at(heap, set, first_reaching(set, extent.begin), extent, error);
}

/* Enters the extent at the nodes that have `boundary` inside them. What one of them has already,
 * its ancestors have too. */
static bool add_above(dnn_occupancy *self, int boundary, dnn_extent extent, dnn_error *error)
{
    int node = self->leaves + boundary;
    while (node % 2 == 0)
        node /= 2;
    for (node /= 2; node > 0; node /= 2) {
        dnn_extent_set *set = &self->within[node];
        int first = first_reaching(set, extent.begin);
        if (first < set->count && set->extents[first].begin <= extent.begin &&
            set->extents[first].end >= extent.end)
            break;
        if (!add_at(&self->heap, set, first, extent, error))
            return false;
    }
    return true;
}

bool dnn_occupancy_take(dnn_occupancy *self, dnn_period period, dnn_extent extent, dnn_error *error)
{
    cover nodes;
    find_parts(self, period, &nodes);
    bool ok = true;
    for (int i = 0; ok && i < nodes.part_count; i++) {
        int node = nodes.parts[i];
        ok = add(&self->heap, &self->within[node], extent, error) &&
             (node >= self->leaves || add(&self->heap, &self->throughout[node], extent, error));
    }
    return ok && add_above(self, period.first, extent, error) &&
           add_above(self, period.last + 1, extent, error);
}

/* What is left of a set while a search moves up through it. */
typedef struct cursor {
    const dnn_extent *next;
    int left;
} cursor;

static int open_cursors(const dnn_extent_set *sets, const int *nodes, int count, cursor *cursors)
{
    int opened = 0;
    for (int i = 0; i < count; i++) {
        if (sets[nodes[i]].count > 0)
            cursors[opened++] = (cursor){sets[nodes[i]].extents, sets[nodes[i]].count};
    }
    return opened;
}

dnn_extent dnn_occupancy_find(const dnn_occupancy *self, dnn_period period, size_t from,
                              size_t bytes, size_t alignment)
{
    cover nodes;
    find_parts(self, period, &nodes);
    find_ancestors(self, period, &nodes);
    cursor cursors[2 * MAX_NODES];
    int count = open_cursors(self->within, nodes.parts, nodes.part_count, cursors);
    count += open_cursors(self->throughout, nodes.ancestors, nodes.ancestor_count, cursors + count);
    dnn_extent gap = {from, SIZE_MAX};
    for (bool has_moved = true; has_moved;) {
        has_moved = false;
        gap.end = SIZE_MAX;
        for (cursor *at = cursors; at < cursors + count; at++) {
            for (; at->left > 0 && at->next->begin < gap.begin + bytes; at->next++, at->left--) {
                if (at->next->end > gap.begin) {
                    gap.begin = (at->next->end + alignment - 1) & ~(alignment - 1);
                    has_moved = true;
                }
            }
            if (at->left > 0)
                gap.end = dnn_min_size(gap.end, at->next->begin);
        }
    }
    return gap;
}
