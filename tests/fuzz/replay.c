/* replay TARGET COUNT FILE...: a driver for any compiler. Tries each file, and prints whether it
 * was accepted; then COUNT mutations of the files, the same each time. After a crash, the input
 * is in the file last-input. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "fuzz.h"

enum { MAX_BYTES = 1 << 18, MAX_SPAN = 16, MAX_EDITS = 3 };

typedef struct sample {
    uint8_t bytes[MAX_BYTES];
    size_t size;
} sample;

static void load(sample *self, const char *path)
{
    FILE *file = fopen(path, "rb");
    if (!file) {
        perror(path);
        exit(2);
    }
    self->size = fread(self->bytes, 1, sizeof self->bytes, file);
    fclose(file);
}

static size_t below(uint64_t *state, size_t end)
{
    return dnn_scramble((*state)++) % end;
}

/* Most edits keep the size, since binary formats hold offsets and lengths. */
static void edit(sample *self, uint64_t *state)
{
    static const uint8_t TELLING[] = {0, 1, 2, 0x7f, 0x80, 0xff, '0', '9', '-', '\n'};
    size_t at = below(state, self->size);
    size_t from = below(state, self->size);
    size_t span = dnn_min_size(1 + below(state, MAX_SPAN), self->size - dnn_max_size(at, from));
    switch (below(state, 8)) {
    case 0:
        memmove(self->bytes + at, self->bytes + at + span, self->size - at - span);
        self->size -= span;
        break;
    case 1:
        memmove(self->bytes + at, self->bytes + from, span);
        break;
    case 2:
    case 3:
    case 4:
        self->bytes[at] ^= 1U << below(state, 8);
        break;
    default:
        self->bytes[at] = TELLING[below(state, sizeof TELLING)];
    }
}

static bool try(fuzz_target *target, const sample *input)
{
    fuzz_bytes bytes = {input->bytes, input->size};
    fuzz_save("last-input", bytes);
    return fuzz_try(target, bytes);
}

int main(int argc, char **argv)
{
    static sample input;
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
    uint64_t state = 0;
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
        load(&input, paths[below(&state, path_count)]);
        for (size_t edits = 1 + below(&state, MAX_EDITS); edits > 0 && input.size > 0; edits--)
            edit(&input, &state);
        try(target, &input);
    }
    return 0;
}
