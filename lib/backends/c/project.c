/* What a firmware project needs around the code: a check of its compiler options, and a build file.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "backends/c/writer.h"

/* The first row whose feature the target has. */
static const struct {
    unsigned feature;
    const char *condition, *need;
} NEEDS[] = {
    {DNN_HAS_HELIUM, "defined(__ARM_FEATURE_MVE)", "Helium, so -mfloat-abi must not be soft"},
    {DNN_HAS_PAIRED_MULTIPLY, "defined(__thumb2__) && defined(__ARM_FEATURE_DSP)",
     "the DSP extension"},
    {DNN_HAS_THUMB2, "defined(__thumb2__)", "Thumb-2"},
    {DNN_HAS_THUMB1_ONLY, "defined(__thumb__)", "Thumb"},
    {DNN_HAS_RV32IM, "defined(__riscv_mul) && __riscv_xlen == 32 && !defined(__riscv_32e)",
     "RV32I with the M extension"},
};

static int needs_of(const dnn_writer *self)
{
    for (int i = 0; i < DNN_COUNT(NEEDS); i++) {
        if (dnn_target_has(self->program->target, NEEDS[i].feature))
            return i;
    }
    return -1;
}

void dnn_begin_core_check(const dnn_writer *self, FILE *file)
{
    int row = needs_of(self);
    if (row < 0)
        return;
    const dnn_target *target = self->program->target;
    fprintf(file,
            "#if !(%s) || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__\n"
            "#error \"Compile with %s=%s, little-endian: this needs %s. For another core, change "
            "dnn-emit's --cpu.\"\n"
            "#else\n\n",
            NEEDS[row].condition,
            dnn_target_has(target, DNN_HAS_THUMB) ? "-mthumb -mcpu" : "-march", target->name,
            NEEDS[row].need);
}

void dnn_end_core_check(const dnn_writer *self, FILE *file)
{
    if (needs_of(self) >= 0)
        fputs("\n#endif\n", file);
}

static const char BUILD_BANNER[] = "# Written by dnn-emit.";

static const char BUILD_FILE[] = {
#include "emitted.cmake.inc"
    0};

bool dnn_write_build_file(dnn_writer *self)
{
    if (dnn_is_foreign_file(self->job->folder, "CMakeLists.txt", BUILD_BANNER)) {
        dnn_note(self->error, "%s/CMakeLists.txt is someone else's, and stays as it is",
                 self->job->folder);
        return true;
    }
    FILE *file = dnn_folder_add(&self->folder, self->error, "CMakeLists.txt");
    if (file)
        fprintf(file, "%s\n%s", BUILD_BANNER, BUILD_FILE);
    return file != NULL;
}

bool dnn_is_foreign_file(const char *folder, const char *name, const char *banner)
{
    char path[FILENAME_MAX];
    char head[64] = {0};
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int file = open(path, O_RDONLY | O_CLOEXEC); /* a stream could fail for lack of memory */
    if (file < 0)
        return errno != ENOENT;
    bool is_ours = read(file, head, strlen(banner)) > 0 && strcmp(head, banner) == 0;
    close(file);
    return !is_ours;
}
