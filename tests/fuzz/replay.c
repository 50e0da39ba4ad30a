/* replay TARGET COUNT FILE...: a driver for any compiler. Tries each file, and prints whether it
 * was accepted; then COUNT mutations of the files, the same each time. After a crash, the input
 * is in the file last-input. */
#include <stdlib.h>

#include "fuzz.h"
#include "mutate.h"

enum { MAX_BYTES = 1 << 16, MAX_EDITS = 3 };

static void load(fuzz_sample *sample, const char *path)
{
    FILE *file = fopen(path, "rb");
    if (!file) {
        perror(path);
        exit(2);
    }
    sample->size = fread(sample->bytes, 1, sample->capacity, file);
    fclose(file);
}

static bool try(fuzz_target *target, const fuzz_sample *input)
{
    fuzz_bytes bytes = {input->bytes, input->size};
    fuzz_save("last-input", bytes);
    return fuzz_try(target, bytes);
}

int main(int argc, char **argv)
{
    static uint8_t bytes[MAX_BYTES];
    fuzz_sample input = {bytes, .capacity = sizeof bytes};
    if (argc < 4) {
        fputs("usage: replay TARGET COUNT FILE...\n", stderr);
        return 2;
    }
    fuzz_target *target = fuzz_target_named(argv[1]);
    char **paths = argv + 3;
    size_t path_count = (size_t)argc - 3;
    for (size_t i = 0; i < path_count; i++) {
        load(&input, paths[i]);
        printf("%s %s\n", try(target, &input) ? "accepted" : "refused", paths[i]);
    }
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
        load(&input, paths[fuzz_below(&input, path_count)]);
        for (size_t edits = 1 + fuzz_below(&input, MAX_EDITS); edits > 0; edits--)
            fuzz_mutate(&input);
        try(target, &input);
    }
    return 0;
}
