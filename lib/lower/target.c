#include "program/target.h"

#include "lower/cortex_m.h"
#include "ops/winograd.h"

static size_t host_scratch(const dnn_target *target, const dnn_op *op)
{
    (void)target;
    return dnn_op_scratch_bytes(op);
}

/* Kernels keep their working memory on the chip; only loads and stores need the host's. */
static size_t device_scratch(const dnn_target *target, const dnn_op *op)
{
    (void)target;
    return dnn_op_is_port(op) ? dnn_op_scratch_bytes(op) : 0;
}

static size_t emitted_scratch(const dnn_target *target, const dnn_op *op)
{
    return dnn_tiling_for(target, op).scratch_bytes;
}

#define HOST                                                            \
    .name = "host", .kind = DNN_TARGET_HOST, .accumulates_pools = true, \
    .alignment = DNN_CACHE_LINE, .step_cost = 60000, .step_pixels = 4,  \
    .scratch_bytes = host_scratch
#define EMITTED                                                                               \
    .has_contiguous_ports = true, .accumulates_pools = true, .alignment = 4, .step_cost = 20, \
    .scratch_bytes = emitted_scratch

static int host_band_multiple(const dnn_target *target, const dnn_op *op)
{
    (void)target;
    return dnn_winograd_band_multiple(op);
}

static const dnn_target RESIDENT_HOST = {HOST, .band_multiple = host_band_multiple};

static const dnn_target TARGETS[] = {
    [DNN_TARGET_HOST] = {HOST, .streams_weights = true},
    [DNN_TARGET_DEVICE] = {"device", DNN_TARGET_DEVICE, .alignment = DNN_CACHE_LINE,
                           .step_cost = 20000000, .step_limit = 250,
                           .scratch_bytes = device_scratch},
    [DNN_TARGET_GENERIC] = {"generic", DNN_TARGET_GENERIC, EMITTED},
    [DNN_TARGET_CORTEX_M0] = {"cortex-m0", DNN_TARGET_CORTEX_M0, EMITTED},
    [DNN_TARGET_CORTEX_M3] = {"cortex-m3", DNN_TARGET_CORTEX_M3, EMITTED},
    [DNN_TARGET_CORTEX_M4] = {"cortex-m4", DNN_TARGET_CORTEX_M4, EMITTED},
    [DNN_TARGET_CORTEX_M7] = {"cortex-m7", DNN_TARGET_CORTEX_M7, EMITTED},
    [DNN_TARGET_CORTEX_M55] = {"cortex-m55", DNN_TARGET_CORTEX_M55, EMITTED},
};

const dnn_target *dnn_target_for(const dnn_plan_options *options)
{
    if (options->target == DNN_TARGET_HOST && options->weight_mode == DNN_WEIGHTS_RESIDENT)
        return &RESIDENT_HOST;
    return &TARGETS[options->target];
}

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
    if (options->stream_rows && options->target != DNN_TARGET_HOST)
        return dnn_fail_as(error, DNN_ERROR_OPTIONS, "`stream_rows` is for `target` host, not %s",
                           name);
    if (options->weight_mode == DNN_WEIGHTS_STREAM && options->target != DNN_TARGET_HOST)
        return dnn_fail_as(error, DNN_ERROR_OPTIONS,
                           "`weight_mode` stream is for `target` host, not %s", name);
    if (options->stream_rows && (options->schedule == DNN_SCHEDULE_WHOLE_LAYERS ||
                                 options->schedule == DNN_SCHEDULE_NO_REUSE))
        return dnn_fail_as(error, DNN_ERROR_OPTIONS,
                           "`stream_rows` needs a plan by rows, not by whole layers");
    return true;
}

bool dnn_allows_winograd(const dnn_plan_options *options)
{
    return dnn_target_for(options) == &RESIDENT_HOST && !options->direct_convolution &&
           options->schedule != DNN_SCHEDULE_SMALLEST && !options->budget && !options->stream_rows;
}

int dnn_band_multiple(const dnn_target *target, const dnn_op *op)
{
    return target->band_multiple ? target->band_multiple(target, op) : 1;
}
