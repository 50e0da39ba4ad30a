#include "backends/opencl/sources.h"

#include <stdio.h>
#include <string.h>

#include "ops/elementwise.h"
#include "ops/integer_lstm.h"
#include "ops/interpolate.h"
#include "ops/level_norm.h"
#include "ops/level_recurrent.h"
#include "ops/level_softmax.h"
#include "ops/pool.h"

static const char layer_file[] = {
#include "layer.h.inc"
    0};
static const char arithmetic_file[] = {
#include "arithmetic.cl.inc"
    0};
static const char bias_file[] = {
#include "bias.cl.inc"
    0};
static const char blocks_file[] = {
#include "blocks.cl.inc"
    0};
static const char common_file[] = {
#include "common.cl.inc"
    0};
static const char conv_file[] = {
#include "conv.cl.inc"
    0};
static const char matmul_file[] = {
#include "matmul.cl.inc"
    0};
static const char depthwise_file[] = {
#include "depthwise.cl.inc"
    0};
static const char fixed_file[] = {
#include "fixed.cl.inc"
    0};
static const char function_file[] = {
#include "function.cl.inc"
    0};
static const char integer_lstm_file[] = {
#include "integer_lstm.cl.inc"
    0};
static const char integer_softmax_file[] = {
#include "integer_softmax.cl.inc"
    0};
static const char interpolate_file[] = {
#include "interpolate.cl.inc"
    0};
static const char layer_norm_file[] = {
#include "layer_norm.cl.inc"
    0};
static const char level_norm_file[] = {
#include "level_norm.cl.inc"
    0};
static const char level_recurrent_file[] = {
#include "level_recurrent.cl.inc"
    0};
static const char level_softmax_file[] = {
#include "level_softmax.cl.inc"
    0};
static const char lrn_file[] = {
#include "lrn.cl.inc"
    0};
static const char move_file[] = {
#include "move.cl.inc"
    0};
static const char pool_file[] = {
#include "pool.cl.inc"
    0};
static const char quads_file[] = {
#include "quads.cl.inc"
    0};
static const char recurrent_file[] = {
#include "recurrent.cl.inc"
    0};
static const char softmax_file[] = {
#include "softmax.cl.inc"
    0};
static const char steps_file[] = {
#include "steps.cl.inc"
    0};
static const char sums_file[] = {
#include "sums.cl.inc"
    0};
static const char sweep_file[] = {
#include "sweep.cl.inc"
    0};
static const char team_file[] = {
#include "team.cl.inc"
    0};
static const char unary_file[] = {
#include "unary.cl.inc"
    0};
static const char unpool_file[] = {
#include "unpool.cl.inc"
    0};

enum { MOST_FILES = 5 };

/* What each program has after the files that all share. The last file has the kernel. */
static const struct {
    const char *name;
    const char *files[MOST_FILES];
} programs[] = {
    {"arithmetic", {arithmetic_file, sweep_file}},
    {"blocks", {unary_file, bias_file, sums_file, quads_file, blocks_file}},
    {"conv", {unary_file, bias_file, sums_file, conv_file}},
    {"depthwise", {unary_file, bias_file, sums_file, depthwise_file, sweep_file}},
    {"function", {unary_file, function_file, sweep_file}},
    {"integer_lstm", {integer_lstm_file, steps_file}},
    {"integer_softmax", {team_file, integer_softmax_file, sweep_file}},
    {"interpolate", {interpolate_file, sweep_file}},
    {"layer_norm", {team_file, layer_norm_file, sweep_file}},
    {"level_norm", {team_file, level_norm_file, sweep_file}},
    {"level_recurrent", {level_recurrent_file, steps_file}},
    {"level_softmax", {team_file, level_softmax_file, sweep_file}},
    {"lrn", {lrn_file, sweep_file}},
    {"matmul", {bias_file, matmul_file, sweep_file}},
    {"move", {move_file, sweep_file}},
    {"pool", {team_file, pool_file, sweep_file}},
    {"recurrent", {unary_file, recurrent_file, steps_file}},
    {"softmax", {team_file, softmax_file, sweep_file}},
    {"unpool", {unpool_file, sweep_file}},
};

/* clang-format off */
#define NAMED(constant) {#constant, constant}
#define QUOTED(text) #text
#define DEFINITION(macro) "#define " #macro " " QUOTED(macro) "\n"

/* What the kernels know of the host's enumerations. The host runs what needs any other value. */
static const struct {
    const char *name;
    int value;
} constants[] = {
    NAMED(DNN_FLOAT32), NAMED(DNN_INT8), NAMED(DNN_INT16), NAMED(DNN_SHARE_BITS),
    NAMED(DNN_ROUND_EVEN), NAMED(DNN_ROUND_UP), NAMED(DNN_ROUND_FLOOR), NAMED(DNN_ROUND_AWAY),
    NAMED(DNN_ROUND_TWICE),
    NAMED(DNN_CELL_GRU), NAMED(DNN_CELL_LSTM), NAMED(DNN_GATE_WHOLE_BITS), NAMED(DNN_Q0_EXP_CENTRE),
    NAMED(DNN_Q0_THIRD), NAMED(DNN_Q2_ONE), NAMED(DNN_Q2_FIRST_GUESS), NAMED(DNN_Q2_GUESS_SLOPE),
    NAMED(DNN_SHARE_OF_ONE_BITS), NAMED(DNN_LOG_STEP_BITS), NAMED(DNN_LOG2_BITS),
    NAMED(DNN_UNIT_BITS), NAMED(DNN_MEAN_BITS), NAMED(DNN_QUOTIENT_BITS), NAMED(DNN_REAL_BITS),
    NAMED(DNN_TANH_STEP_BITS), NAMED(DNN_TANH_POINTS),
    NAMED(DNN_POOL_MAX), NAMED(DNN_POOL_MEAN), NAMED(DNN_POOL_SUM), NAMED(DNN_POOL_ARGMAX),
    NAMED(DNN_BINARY_ADD), NAMED(DNN_BINARY_DIV), NAMED(DNN_BINARY_MAX), NAMED(DNN_BINARY_MIN),
    NAMED(DNN_BINARY_MUL), NAMED(DNN_BINARY_POW), NAMED(DNN_BINARY_PRELU), NAMED(DNN_BINARY_SUB),
    NAMED(DNN_UNARY_NONE), NAMED(DNN_UNARY_ABS), NAMED(DNN_UNARY_CEIL), NAMED(DNN_UNARY_CELU),
    NAMED(DNN_UNARY_CLIP), NAMED(DNN_UNARY_COS), NAMED(DNN_UNARY_ELU), NAMED(DNN_UNARY_ERF),
    NAMED(DNN_UNARY_EXP), NAMED(DNN_UNARY_FLOOR), NAMED(DNN_UNARY_GELU), NAMED(DNN_UNARY_GELU_TANH),
    NAMED(DNN_UNARY_HARD_SIGMOID), NAMED(DNN_UNARY_HARD_SWISH), NAMED(DNN_UNARY_LEAKY_RELU),
    NAMED(DNN_UNARY_LOG), NAMED(DNN_UNARY_MISH), NAMED(DNN_UNARY_NEG), NAMED(DNN_UNARY_RECIPROCAL),
    NAMED(DNN_UNARY_RELU), NAMED(DNN_UNARY_ROUND), NAMED(DNN_UNARY_SELU), NAMED(DNN_UNARY_SIGMOID),
    NAMED(DNN_UNARY_SIGN), NAMED(DNN_UNARY_SIN), NAMED(DNN_UNARY_SOFTPLUS),
    NAMED(DNN_UNARY_SOFTSIGN), NAMED(DNN_UNARY_SQRT), NAMED(DNN_UNARY_SWISH), NAMED(DNN_UNARY_TANH),
    NAMED(DNN_UNARY_THRESHOLDED_RELU), NAMED(DNN_UNARY_SHRINK), NAMED(DNN_UNARY_TAN),
    NAMED(DNN_UNARY_ACOS), NAMED(DNN_UNARY_ACOSH), NAMED(DNN_UNARY_ASIN), NAMED(DNN_UNARY_ASINH),
    NAMED(DNN_UNARY_ATAN), NAMED(DNN_UNARY_ATANH), NAMED(DNN_UNARY_COSH), NAMED(DNN_UNARY_SINH),
};
/* clang-format on */

char *dnn_cl_source_text(const char *name, dnn_heap *heap, dnn_error *error)
{
    char definitions[DNN_COUNT(constants) * 64] =
        DEFINITION(DNN_GELU_SLOPE) DEFINITION(DNN_GELU_CUBIC);
    for (int i = 0; i < DNN_COUNT(constants); i++) {
        size_t length = strlen(definitions);
        snprintf(definitions + length, sizeof definitions - length, "#define %s %d\n",
                 constants[i].name, constants[i].value);
    }
    int found = 0;
    while (strcmp(programs[found].name, name) != 0)
        found++;
    const char *const *files = programs[found].files;
    char *text =
        dnn_heap_printf(heap, error, "%s%s%s%s", definitions, layer_file, common_file, fixed_file);
    for (int i = 0; text && i < MOST_FILES && files[i]; i++)
        text = dnn_heap_printf(heap, error, "%s%s", text, files[i]);
    return text;
}

bool dnn_cl_source_knows(const char *prefix, int value)
{
    for (int i = 0; i < DNN_COUNT(constants); i++) {
        if (constants[i].value == value && strncmp(constants[i].name, prefix, strlen(prefix)) == 0)
            return true;
    }
    return false;
}
