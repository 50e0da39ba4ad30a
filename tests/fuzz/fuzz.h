/* Fuzz targets. They work in the current folder, which tests/tools/fuzz_seeds.py prepares. */
#ifndef DNN_TESTS_FUZZ_H
#define DNN_TESTS_FUZZ_H

#include <stddef.h>

#include "dnn/dnn.h"

typedef struct fuzz_bytes {
    const uint8_t *data;
    size_t size;
} fuzz_bytes;

/* Returns whether the input was accepted; if not, it has filled the error. */
typedef bool fuzz_target(fuzz_bytes input, dnn_output *sink, dnn_error *error);

fuzz_target fuzz_one_file, fuzz_two_files, fuzz_torch;
fuzz_target fuzz_arrays, fuzz_photos, fuzz_dump, fuzz_trace, fuzz_formats, fuzz_labels;
fuzz_target fuzz_baseline, fuzz_metadata, fuzz_plan, fuzz_profile;
fuzz_target fuzz_results, fuzz_settings;
fuzz_target fuzz_truth_classes, fuzz_truth_coco, fuzz_truth_masks, fuzz_truth_yolo;

/* Exits if there is none. */
fuzz_target *fuzz_target_named(const char *name);

/* Aborts unless the target accepts the input, or refuses it with one line that blames it. */
bool fuzz_try(fuzz_target *target, fuzz_bytes input);

/* libFuzzer's entry point. DNN_FUZZ_TARGET names the target. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Returns `path`, or aborts. */
const char *fuzz_save(const char *path, fuzz_bytes bytes);

#endif
