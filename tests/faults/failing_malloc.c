/* Preloaded into a tool, this makes the allocation numbered FAILING_ALLOCATION fail, counted
 * from 1; if that is negative, all from there on fail. At exit it writes the number of allocations,
 * and of blocks not freed, to allocations.txt.
 */
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the GNU C library's own allocator */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);
/* NOLINTEND(bugprone-reserved-identifier) */

static atomic_long allocations, live_blocks;

static int must_fail(void)
{
    const char *text = getenv("FAILING_ALLOCATION");
    long chosen = text ? strtol(text, NULL, 10) : 0;
    long number = ++allocations;
    if (chosen < 0 ? number < -chosen : number != chosen)
        return 0;
    errno = ENOMEM;
    return 1;
}

static void *counted(void *block)
{
    live_blocks += block != NULL;
    return block;
}

void *malloc(size_t size)
{
    return must_fail() ? NULL : counted(__libc_malloc(size));
}

void *calloc(size_t count, size_t size)
{
    return must_fail() ? NULL : counted(__libc_calloc(count, size));
}

void *realloc(void *block, size_t size)
{
    if (!block)
        return malloc(size);
    return must_fail() ? NULL : __libc_realloc(block, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return must_fail() ? NULL : counted(__libc_memalign(alignment, size));
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
    *block = aligned_alloc(alignment, size);
    return *block ? 0 : ENOMEM;
}

void free(void *block)
{
    live_blocks -= block != NULL;
    __libc_free(block);
}

__attribute__((destructor)) static void report(void)
{
    long made = allocations;
    long live = live_blocks;
    unsetenv("FAILING_ALLOCATION");
    FILE *file = fopen("allocations.txt", "w");
    if (file) {
        fprintf(file, "%ld %ld\n", made, live);
        fclose(file);
    }
}
