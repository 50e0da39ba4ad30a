#include "fuzz.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "mutate.h"

/* Models are recognised by content, so most formats differ only in their seeds. */
static const struct {
    const char *name;
    fuzz_target *target;
} TARGETS[] = {
    {"arrays", fuzz_arrays},
    {"caffe", fuzz_two_files},
    {"darknet", fuzz_two_files},
    {"dump", fuzz_dump},
    {"formats", fuzz_formats},
    {"labels", fuzz_labels},
    {"metadata", fuzz_metadata},
    {"baseline", fuzz_baseline},
    {"onnx", fuzz_one_file},
    {"photos", fuzz_photos},
    {"plan", fuzz_plan},
    {"profile", fuzz_profile},
    {"results", fuzz_results},
    {"settings", fuzz_settings},
    {"tensorflow", fuzz_one_file},
    {"tensorflow-text", fuzz_one_file},
    {"tflite", fuzz_one_file},
    {"torch", fuzz_torch},
    {"trace", fuzz_trace},
    {"truth-classes", fuzz_truth_classes},
    {"truth-coco", fuzz_truth_coco},
    {"truth-masks", fuzz_truth_masks},
    {"truth-yolo", fuzz_truth_yolo},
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

static bool holds(const fuzz_bytes *input, const char *text)
{
    return memmem(input->data, input->size, text, strlen(text)) != NULL;
}

/* libFuzzer soon learns to write the words that are looked for, even around a byte-order mark
 * that reading drops, and messages quote the input. */
static bool blames_us(const char *line, const fuzz_bytes *input)
{
    return strstr(line, "internal error") && !holds(input, "internal") && !holds(input, "\ufeff");
}

static void check_line(void *input, const char *line)
{
    bool is_printable = true;
    for (const char *at = line; *at; at++)
        is_printable = is_printable && (unsigned char)*at >= ' ';
    if (!is_printable || !*line || blames_us(line, input)) {
        fprintf(stderr, "bad message: '%s'\n", line);
        abort();
    }
}

bool fuzz_try(fuzz_target *target, fuzz_bytes input)
{
    dnn_error error = {.on_note = check_line, .context = &input};
    dnn_output *sink = dnn_output_open("/dev/null", &error);
    if (!sink)
        abort();
    bool is_accepted = target(input, sink, &error);
    dnn_output_abandon(sink);
    if (!is_accepted)
        check_line(&input, error.message);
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

#ifdef DNN_LIBFUZZER
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    fuzz_sample sample = {data, size, capacity, (uint64_t)seed << 32};
    if (size == 0 || fuzz_below(&sample, 3) == 0)
        return LLVMFuzzerMutate(data, size, capacity);
    fuzz_mutate(&sample);
    return sample.size;
}
#endif
