/* Checked allocation, and heaps whose blocks are all freed at once. */
#ifndef DNN_BASE_MEMORY_H
#define DNN_BASE_MEMORY_H

#include <stddef.h>

#include "base/error.h"

enum { DNN_CACHE_LINE = 64 };

/* Zeroed. Release with free(). */
void *dnn_alloc(size_t count, size_t size, dnn_error *error);

/* Aligned to a cache line and not zeroed. Release with free(). */
void *dnn_alloc_aligned(size_t bytes, dnn_error *error);

/* A hint for a block that will be written all over: it then takes fewer faults and TLB entries. */
void dnn_prefer_huge_pages(void *block, size_t bytes);

/* A zeroed heap is empty. */
typedef struct dnn_heap {
    struct dnn_heap_chunk *chunks;
} dnn_heap;

/* Zeroed. */
void *dnn_heap_alloc(dnn_heap *heap, size_t count, size_t size, dnn_error *error);

void *dnn_heap_copy(dnn_heap *heap, const void *items, size_t count, size_t size, dnn_error *error);

/* Returns `items`, or a copy of it, with room for one more. Only this may have allocated it. */
void *dnn_heap_extend(dnn_heap *heap, void *items, size_t count, size_t size, dnn_error *error);

char *dnn_heap_printf(dnn_heap *heap, dnn_error *error, const char *format, ...) DNN_PRINTF(3);

/* What it has handed out. */
size_t dnn_heap_bytes(const dnn_heap *heap);

void dnn_heap_release(dnn_heap *heap);

#endif
