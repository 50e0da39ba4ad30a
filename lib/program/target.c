#include "program/target.h"

#include <string.h>

#include "base/characters.h"
#include "base/memory.h"

#define HOST(more, cost)                                                   \
    {                                                                      \
        .name = "host", .backend = DNN_RUNS_ON_CPU,                        \
        .features = DNN_ACCUMULATES_POOLS | DNN_FUSES_FUNCTIONS | (more),  \
        .alignment = DNN_CACHE_LINE, .step_cost = (cost), .step_pixels = 4 \
    }

#define EMITTED(core, instructions)                                                         \
    {                                                                                       \
        .name = (core), .backend = DNN_RUNS_AS_C,                                           \
        .features = DNN_CONTIGUOUS_PORTS | DNN_ACCUMULATES_POOLS | DNN_CONSTANTS_IN_PLACE | \
                    DNN_HAS_SLOW_FLOATS | (instructions),                                   \
        .alignment = 4, .step_cost = 20                                                     \
    }

/* Its steps read no file. */
static const dnn_target RESIDENT_HOST = HOST(0, 20000);

static const dnn_target TARGETS[] = {
    [DNN_TARGET_HOST] = HOST(DNN_STREAMS_WEIGHTS, 60000),
    [DNN_TARGET_DEVICE] = {.name = "device",
                           .backend = DNN_RUNS_ON_OPENCL,
                           .features = DNN_FUSES_FUNCTIONS,
                           .alignment = DNN_CACHE_LINE,
                           .step_cost = 20000000,
                           .step_limit = 250},
    [DNN_TARGET_GENERIC] = EMITTED("generic", 0),
    [DNN_TARGET_CORTEX_M0] = EMITTED("cortex-m0", DNN_HAS_THUMB1_ONLY | DNN_HAS_TIMING_TABLE),
    [DNN_TARGET_CORTEX_M3] = EMITTED("cortex-m3", DNN_HAS_THUMB2 | DNN_HAS_TIMING_TABLE),
    [DNN_TARGET_CORTEX_M4] =
        EMITTED("cortex-m4", DNN_HAS_THUMB2 | DNN_HAS_PAIRED_MULTIPLY | DNN_HAS_TIMING_TABLE),
    [DNN_TARGET_CORTEX_M7] = EMITTED("cortex-m7", DNN_HAS_THUMB2 | DNN_HAS_PAIRED_MULTIPLY),
    [DNN_TARGET_CORTEX_M55] =
        EMITTED("cortex-m55", DNN_HAS_THUMB2 | DNN_HAS_PAIRED_MULTIPLY | DNN_HAS_HELIUM),
    [DNN_TARGET_CORTEX_M0PLUS] = EMITTED("cortex-m0plus", DNN_HAS_THUMB1_ONLY),
    [DNN_TARGET_CORTEX_M23] = EMITTED("cortex-m23", DNN_HAS_THUMB1_ONLY),
    [DNN_TARGET_CORTEX_M33] = EMITTED("cortex-m33", DNN_HAS_THUMB2 | DNN_HAS_PAIRED_MULTIPLY),
    [DNN_TARGET_CORTEX_M85] =
        EMITTED("cortex-m85", DNN_HAS_THUMB2 | DNN_HAS_PAIRED_MULTIPLY | DNN_HAS_HELIUM),
    [DNN_TARGET_RV32IMC] = EMITTED("rv32imc", DNN_HAS_RV32IM),
};

const dnn_target *dnn_target_at(int kind)
{
    return kind >= 0 && kind < DNN_COUNT(TARGETS) ? &TARGETS[kind] : NULL;
}

const dnn_target *dnn_target_for(const dnn_plan_options *options)
{
    if (options->target == DNN_TARGET_HOST && options->weight_mode == DNN_WEIGHTS_RESIDENT)
        return &RESIDENT_HOST;
    return &TARGETS[options->target];
}

static bool check_memory(const dnn_memory *memories, int index, dnn_error *error)
{
    const char *name = memories[index].name;
    if (!*name || !memchr(name, 0, sizeof memories->name) || !dnn_text_is_printable(name))
        return dnn_fail_as(error, DNN_ERROR_OPTIONS,
                           "the name of `memory` %d is not 1 to %d bytes of printable UTF-8",
                           index + 1, DNN_MAX_MEMORY_NAME);
    if (memories[index].bytes == 0)
        return dnn_fail_as(error, DNN_ERROR_OPTIONS, "`memory` '%s' has no size", name);
    for (int i = 0; i < index; i++) {
        if (strcmp(memories[i].name, name) == 0)
            return dnn_fail_as(error, DNN_ERROR_OPTIONS, "`memory` '%s' is given twice", name);
    }
    return true;
}

static bool check_memories(const dnn_plan_options *options, dnn_error *error)
{
    if (options->memory_count < 0 || options->memory_count > DNN_MAX_MEMORIES)
        return dnn_fail_as(error, DNN_ERROR_OPTIONS, "`memory_count` must be from 0 to %d",
                           DNN_MAX_MEMORIES);
    if (options->memory_count > 0 && options->separate_buffers)
        return dnn_fail_as(error, DNN_ERROR_OPTIONS,
                           "`memory` and `separate_buffers` exclude each other");
    for (int i = 0; i < options->memory_count; i++) {
        if (!check_memory(options->memories, i, error))
            return false;
    }
    return true;
}

dnn_plan_options dnn_portable_plan_options(const dnn_plan_options *options)
{
    dnn_plan_options portable = {.schedule = options->schedule,
                                 .budget = options->budget,
                                 .recompute = options->recompute,
                                 .memory_count = options->memory_count};
    memcpy(portable.memories, options->memories, sizeof portable.memories);
    return portable;
}

enum { DNN_MOST_RECOMPUTE = 10000 }; /* percent */

bool dnn_check_plan_options(const dnn_plan_options *options, dnn_error *error)
{
    if ((unsigned)options->schedule > DNN_SCHEDULE_SMALLEST ||
        (unsigned)options->target >= DNN_COUNT(TARGETS) ||
        (unsigned)options->weight_mode > DNN_WEIGHTS_RESIDENT)
        return dnn_fail(error, "the plan's schedule, target or weight mode is unknown");
    const char *name = TARGETS[options->target].name;
    if (options->separate_buffers && options->target != DNN_TARGET_DEVICE)
        return dnn_fail_as(error, DNN_ERROR_OPTIONS,
                           "`separate_buffers` is for `target` device, not %s", name);
    if (options->weight_mode == DNN_WEIGHTS_STREAM && options->target != DNN_TARGET_HOST)
        return dnn_fail_as(error, DNN_ERROR_OPTIONS,
                           "`weight_mode` stream is for `target` host, not %s", name);
    bool has_bands = !options->separate_buffers && (options->schedule == DNN_SCHEDULE_DEFAULT ||
                                                    options->schedule == DNN_SCHEDULE_SMALLEST);
    if (options->stream_rows && !has_bands)
        return dnn_fail_as(error, DNN_ERROR_OPTIONS,
                           "`stream_rows` needs a plan by rows, not by whole layers");
    if (!(options->recompute >= 0 && options->recompute <= DNN_MOST_RECOMPUTE))
        return dnn_fail_as(error, DNN_ERROR_OPTIONS, "`recompute` must be from 0 to %d",
                           DNN_MOST_RECOMPUTE);
    if (options->recompute > 0 && !has_bands)
        return dnn_fail_as(error, DNN_ERROR_OPTIONS,
                           "`recompute` needs a plan by rows, not by whole layers");
    return check_memories(options, error);
}
