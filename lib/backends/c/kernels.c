/* The files of kernels/, embedded at build time and copied as they are. */
#include <string.h>

#include "backends/c/writer.h"

static const char TENSOR_H[] = {
#include "tensor.h.inc"
    0};
static const char REQUANT_H[] = {
#include "requant.h.inc"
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
static const char ASSEMBLY_H[] = {
#include "assembly.h.inc"
    0};
static const char DEPTHWISE_H[] = {
#include "depthwise.h.inc"
    0};
static const char MATRIX_H[] = {
#include "matrix.h.inc"
    0};
static const char LAYER_INC[] = {
#include "layer.inc.inc"
    0};
static const char THUMB1_INC[] = {
#include "thumb1.inc.inc"
    0};
static const char THUMB2_INC[] = {
#include "thumb2.inc.inc"
    0};
static const char DEPTHWISE_INC[] = {
#include "depthwise.inc.inc"
    0};
static const char DEPTHWISE_THUMB1_INC[] = {
#include "depthwise_thumb1.inc.inc"
    0};
static const char DEPTHWISE_THUMB2_INC[] = {
#include "depthwise_thumb2.inc.inc"
    0};
static const char DEPTHWISE_HELIUM_INC[] = {
#include "depthwise_helium.inc.inc"
    0};
static const char MATRIX_INC[] = {
#include "matrix.inc.inc"
    0};
static const char MATRIX_THUMB1_INC[] = {
#include "matrix_thumb1.inc.inc"
    0};
static const char MATRIX_THUMB2_INC[] = {
#include "matrix_thumb2.inc.inc"
    0};
static const char MATRIX_HELIUM_INC[] = {
#include "matrix_helium.inc.inc"
    0};

/* Each after those it needs. */
static const struct {
    const char *name, *text;
    unsigned features; /* a target needs one of them, if there are any */
} FILES[] = {
    {"tensor.h", TENSOR_H, 0},
    {"requant.h", REQUANT_H, 0},
    {"conv.h", CONV_H, 0},
    {"elementwise.h", ELEMENTWISE_H, 0},
    {"move.h", MOVE_H, 0},
    {"pool.h", POOL_H, 0},
    {"softmax.h", SOFTMAX_H, 0},
    {"assembly.h", ASSEMBLY_H, DNN_HAS_THUMB},
    {"depthwise.h", DEPTHWISE_H, DNN_HAS_THUMB},
    {"matrix.h", MATRIX_H, DNN_HAS_THUMB},
    {"layer.inc", LAYER_INC, DNN_HAS_THUMB},
    {"thumb1.inc", THUMB1_INC, DNN_HAS_THUMB1_ONLY},
    {"thumb2.inc", THUMB2_INC, DNN_HAS_THUMB2},
    {"depthwise.inc", DEPTHWISE_INC, DNN_HAS_THUMB},
    {"depthwise_thumb1.inc", DEPTHWISE_THUMB1_INC, DNN_HAS_THUMB1_ONLY},
    {"depthwise_thumb2.inc", DEPTHWISE_THUMB2_INC, DNN_HAS_THUMB2},
    {"depthwise_helium.inc", DEPTHWISE_HELIUM_INC, DNN_HAS_HELIUM},
    {"matrix.inc", MATRIX_INC, DNN_HAS_THUMB},
    {"matrix_thumb1.inc", MATRIX_THUMB1_INC, DNN_HAS_THUMB1_ONLY},
    {"matrix_thumb2.inc", MATRIX_THUMB2_INC, DNN_HAS_THUMB2},
    {"matrix_helium.inc", MATRIX_HELIUM_INC, DNN_HAS_HELIUM},
};

bool dnn_write_kernels(dnn_writer *self)
{
    for (int i = 0; i < DNN_COUNT(FILES); i++) {
        if (FILES[i].features && !dnn_target_has(self->program->target, FILES[i].features))
            continue;
        const char *name = FILES[i].name;
        FILE *copy = dnn_folder_add(&self->folder, self->error, "%s_kernels/%s", self->name, name);
        if (!copy)
            return false;
        fputs(FILES[i].text, copy);
        fprintf(strstr(name, ".inc") ? self->assembly : self->source,
                "#include \"%s_kernels/%s\"\n", self->name, name);
    }
    return true;
}
