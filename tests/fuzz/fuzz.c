#include "fuzz.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

/* Models are recognised by content, so most formats differ only in their seeds. */
static const struct {
    const char *name;
    fuzz_target *target;
} TARGETS[] = {
    {"arrays", fuzz_arrays},
    {"caffe", fuzz_two_files},
    {"darknet", fuzz_two_files},
    {"formats", fuzz_formats},
    {"labels", fuzz_labels},
    {"metadata", fuzz_metadata},
    {"onnx", fuzz_one_file},
    {"plan", fuzz_plan},
    {"profile", fuzz_profile},
    {"tensorflow", fuzz_one_file},
    {"tensorflow-text", fuzz_one_file},
    {"tflite", fuzz_one_file},
    {"torch", fuzz_torch},
};

fuzz_target *fuzz_target_named(const char *name)
{
    for (int i = 0; name && i < DNN_COUNT(TARGETS); i++) {
        if (strcmp(name, TARGETS[i].name) == 0)
            return TARGETS[i].target;
    }
    fputs("name one of these targets:", stderr);
    for (int i = 0; i < DNN_COUNT(TARGETS); i++)
        fprintf(stderr, " %s", TARGETS[i].name);
    fputc('\n', stderr);
    exit(2);
}

static void check_line(void *context, const char *line)
{
    (void)context;
    bool is_printable = true;
    for (const char *at = line; *at; at++)
        is_printable = is_printable && (unsigned char)*at >= ' ';
    size_t length = strlen(line);
    bool lacks_cause = length < 2 || strcmp(line + length - 2, ": ") == 0;
    if (!is_printable || lacks_cause || strstr(line, "internal error")) {
        fprintf(stderr, "bad message: '%s'\n", line);
        abort();
    }
}

bool fuzz_try(fuzz_target *target, fuzz_bytes input)
{
    dnn_error error = {.on_note = check_line};
    dnn_output *sink = dnn_output_open("/dev/null", &error);
    if (!sink)
        abort();
    bool is_accepted = target(input, sink, &error);
    dnn_output_abandon(sink);
    if (!is_accepted)
        check_line(NULL, error.message);
    return is_accepted;
}

const char *fuzz_save(const char *path, fuzz_bytes bytes)
{
    unlink(path); /* some file systems flush a file that is truncated and rewritten */
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(bytes.data, 1, bytes.size, file) != bytes.size || fclose(file) != 0) {
        perror(path);
        abort();
    }
    return path;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_try(fuzz_target_named(getenv("DNN_FUZZ_TARGET")), (fuzz_bytes){data, size});
    return 0;
}
