#include "base/memory.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

/* Clang has another way of saying so than GCC. */
#ifdef __has_feature
#define HAS_FEATURE(name) __has_feature(name)
#else
#define HAS_FEATURE(name) 0
#endif

/* Under AddressSanitizer each block is a chunk of its own, so that overruns are seen. */
#if defined(__SANITIZE_ADDRESS__) || HAS_FEATURE(address_sanitizer)
enum { CHUNK_BYTES = 0 };
#else
enum { CHUNK_BYTES = 32 * 1024 };
#endif

typedef struct dnn_heap_chunk {
    struct dnn_heap_chunk *next;
    size_t used, capacity;
    max_align_t bytes[];
} chunk;

static void *out_of_memory(size_t count, size_t size, dnn_error *error)
{
    dnn_error_set_as(error, DNN_ERROR_OUT_OF_MEMORY, "out of memory (%.0f bytes wanted)",
                     (double)count * (double)size);
    return NULL;
}

static bool is_too_large(size_t count, size_t size)
{
    return size != 0 && count > (SIZE_MAX / 4) / size;
}

void *dnn_alloc(size_t count, size_t size, dnn_error *error)
{
    void *block = is_too_large(count, size) ? NULL : calloc(dnn_max_size(count * size, 1), 1);
    return block ? block : out_of_memory(count, size, error);
}

void *dnn_alloc_aligned(size_t bytes, dnn_error *error)
{
    void *block = NULL;
    if (posix_memalign(&block, DNN_CACHE_LINE, dnn_max_size(bytes, 1)) != 0)
        return out_of_memory(bytes, 1, error);
    return block;
}

static chunk *add_chunk(dnn_heap *heap, size_t bytes, dnn_error *error)
{
    bool is_private = bytes > CHUNK_BYTES / 4;
    size_t capacity = is_private ? bytes : CHUNK_BYTES;
    chunk *fresh = dnn_alloc(1, sizeof(chunk) + capacity, error);
    if (!fresh)
        return NULL;
    fresh->capacity = capacity;
    /* A private chunk goes second, so that the first goes on serving small blocks. */
    chunk **link = is_private && heap->chunks ? &heap->chunks->next : &heap->chunks;
    fresh->next = *link;
    *link = fresh;
    return fresh;
}

void *dnn_heap_alloc(dnn_heap *heap, size_t count, size_t size, dnn_error *error)
{
    if (is_too_large(count, size))
        return out_of_memory(count, size, error);
    size_t bytes = count * size;
    chunk *home = heap->chunks;
    if (!home || home->used + bytes > home->capacity)
        home = add_chunk(heap, bytes, error);
    if (!home)
        return NULL;
    void *block = (char *)home->bytes + home->used;
    home->used += dnn_round_up(bytes, _Alignof(max_align_t));
    return block;
}

void *dnn_heap_copy(dnn_heap *heap, const void *items, size_t count, size_t size, dnn_error *error)
{
    void *copy = dnn_heap_alloc(heap, count, size, error);
    if (copy && count > 0)
        memcpy(copy, items, count * size);
    return copy;
}

void *dnn_heap_extend(dnn_heap *heap, void *items, size_t count, size_t size, dnn_error *error)
{
    /* The capacity is implied: the count, rounded up to a power of two. */
    if ((count & (count - 1)) != 0)
        return items;
    void *larger = dnn_heap_alloc(heap, count ? 2 * count : 1, size, error);
    if (larger && count > 0)
        memcpy(larger, items, count * size);
    return larger;
}

char *dnn_heap_printf(dnn_heap *heap, dnn_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    char *text = dnn_heap_alloc(heap, length < 0 ? SIZE_MAX : (size_t)length + 1, 1, error);
    if (!text)
        return NULL;
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

size_t dnn_heap_bytes(const dnn_heap *heap)
{
    size_t bytes = 0;
    for (const chunk *at = heap->chunks; at; at = at->next)
        bytes += at->used;
    return bytes;
}

void dnn_heap_release(dnn_heap *heap)
{
    while (heap->chunks) {
        chunk *next = heap->chunks->next;
        free(heap->chunks);
        heap->chunks = next;
    }
}
