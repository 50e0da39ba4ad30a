/* Checked allocation, and pools whose blocks are all freed at once. */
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

/* A zeroed pool is empty. */
typedef struct dnn_pool {
    struct dnn_pool_chunk *chunks;
} dnn_pool;

/* Zeroed. */
void *dnn_pool_alloc(dnn_pool *pool, size_t count, size_t size, dnn_error *error);

void *dnn_pool_copy(dnn_pool *pool, const void *items, size_t count, size_t size, dnn_error *error);

/* Returns `items`, or a copy of it, with room for one more. Only this may have allocated it. */
void *dnn_pool_extend(dnn_pool *pool, void *items, size_t count, size_t size, dnn_error *error);

char *dnn_pool_printf(dnn_pool *pool, dnn_error *error, const char *format, ...) DNN_PRINTF(3);

void dnn_pool_release(dnn_pool *pool);

#endif
