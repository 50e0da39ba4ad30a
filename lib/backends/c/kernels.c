/* The files of kernels/, embedded at build time and copied as they are. */
#include "backends/c/writer.h"

static const char TENSOR_H[] = {
#include "tensor.h.inc"
    0};
static const char REQUANT_H[] = {
#include "requant.h.inc"
    0};
static const char BLOCKS_H[] = {
#include "blocks.h.inc"
    0};
static const char REFERENCE_H[] = {
#include "reference.h.inc"
    0};
static const char TRACE_H[] = {
#include "trace.h.inc"
    0};
static const char CONV_H[] = {
#include "conv.h.inc"
    0};
static const char ELEMENTWISE_H[] = {
#include "elementwise.h.inc"
    0};
static const char MOVE_H[] = {
#include "move.h.inc"
    0};
static const char POOL_H[] = {
#include "pool.h.inc"
    0};
static const char SOFTMAX_H[] = {
#include "softmax.h.inc"
    0};
static const char NORMALIZE_H[] = {
#include "normalize.h.inc"
    0};
static const char RECURRENT_H[] = {
#include "recurrent.h.inc"
    0};
static const char ASSEMBLY_H[] = {
#include "assembly.h.inc"
    0};

/* Each after those it needs. */
static const struct {
    const char *name, *text;
    unsigned features; /* a target needs one of them, if there are any */
} FILES[] = {
    {"tensor.h", TENSOR_H, 0},
    {"requant.h", REQUANT_H, 0},
    {"blocks.h", BLOCKS_H, 0},
    {"conv.h", CONV_H, 0},
    {"elementwise.h", ELEMENTWISE_H, 0},
    {"move.h", MOVE_H, 0},
    {"pool.h", POOL_H, 0},
    {"softmax.h", SOFTMAX_H, 0},
    {"normalize.h", NORMALIZE_H, 0},
    {"recurrent.h", RECURRENT_H, 0},
    {"assembly.h", ASSEMBLY_H, DNN_HAS_THUMB | DNN_HAS_RV32IM},
};

static bool copy_file(dnn_writer *self, const char *name, const char *text)
{
    FILE *copy = dnn_folder_add(&self->folder, self->error, "%s_kernels/%s", self->name, name);
    if (copy)
        fputs(text, copy);
    return copy != NULL;
}

bool dnn_write_kernels(dnn_writer *self)
{
    for (int i = 0; i < DNN_COUNT(FILES); i++) {
        if (FILES[i].features && !dnn_target_has(self->program->target, FILES[i].features))
            continue;
        if (!copy_file(self, FILES[i].name, FILES[i].text))
            return false;
        dnn_write_code(self, self->source, "#include \"$_kernels/%s\"\n", FILES[i].name);
    }
    if (self->excerpt.file) {
        dnn_write_banner(self, self->excerpt.file);
        dnn_write_code(self, self->excerpt.file, "#include \"$_kernels/reference.h\"\n");
        dnn_write_code(self, self->source, "#include \"$_reference.h\"\n");
    }
    return copy_file(self, "reference.h", REFERENCE_H) && copy_file(self, "trace.h", TRACE_H);
}
