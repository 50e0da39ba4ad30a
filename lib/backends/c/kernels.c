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

/* Sets of targets. */
enum {
    THUMB1 = 1 << DNN_TARGET_CORTEX_M0,
    HELIUM = 1 << DNN_TARGET_CORTEX_M55,
    THUMB2 =
        1 << DNN_TARGET_CORTEX_M3 | 1 << DNN_TARGET_CORTEX_M4 | 1 << DNN_TARGET_CORTEX_M7 | HELIUM,
    CORES = THUMB1 | THUMB2,
    ALL = CORES | 1 << DNN_TARGET_GENERIC,
};

/* Each after those it needs. */
static const struct {
    const char *name, *text;
    int targets;
} FILES[] = {
    {"tensor.h", TENSOR_H, ALL},
    {"requant.h", REQUANT_H, ALL},
    {"conv.h", CONV_H, ALL},
    {"elementwise.h", ELEMENTWISE_H, ALL},
    {"move.h", MOVE_H, ALL},
    {"pool.h", POOL_H, ALL},
    {"softmax.h", SOFTMAX_H, ALL},
    {"assembly.h", ASSEMBLY_H, CORES},
    {"depthwise.h", DEPTHWISE_H, CORES},
    {"matrix.h", MATRIX_H, CORES},
    {"layer.inc", LAYER_INC, CORES},
    {"thumb1.inc", THUMB1_INC, THUMB1},
    {"thumb2.inc", THUMB2_INC, THUMB2},
    {"depthwise.inc", DEPTHWISE_INC, CORES},
    {"depthwise_thumb1.inc", DEPTHWISE_THUMB1_INC, THUMB1},
    {"depthwise_thumb2.inc", DEPTHWISE_THUMB2_INC, THUMB2},
    {"depthwise_helium.inc", DEPTHWISE_HELIUM_INC, HELIUM},
    {"matrix.inc", MATRIX_INC, CORES},
    {"matrix_thumb1.inc", MATRIX_THUMB1_INC, THUMB1},
    {"matrix_thumb2.inc", MATRIX_THUMB2_INC, THUMB2},
    {"matrix_helium.inc", MATRIX_HELIUM_INC, HELIUM},
};

bool dnn_write_kernels(dnn_writer *self)
{
    for (int i = 0; i < DNN_COUNT(FILES); i++) {
        if (!(FILES[i].targets >> self->program->target->kind & 1))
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
