/* Mutations that know a little of the formats, and so get extreme numbers past the parsers. */
#ifndef DNN_TESTS_MUTATE_H
#define DNN_TESTS_MUTATE_H

#include <stddef.h>
#include <stdint.h>

typedef struct fuzz_sample {
    uint8_t *bytes;
    size_t size, capacity;
    uint64_t random_state;
} fuzz_sample;

size_t fuzz_below(fuzz_sample *self, size_t end);

/* Changes one number, field or byte. */
void fuzz_mutate(fuzz_sample *self);

#endif
