/* Running models. */
#ifndef DNN_RUN_H
#define DNN_RUN_H

#include "dnn/plan.h"

typedef struct dnn_runner dnn_runner;

typedef enum dnn_backend_kind {
    DNN_BACKEND_CPU,
    DNN_BACKEND_REFERENCE, /* slow kernels that read like the definitions */
    DNN_BACKEND_OPENCL,    /* always runs a plan for DNN_TARGET_DEVICE */
} dnn_backend_kind;

typedef enum dnn_state_reset_rule {
    DNN_RESET_EACH_FILE, /* a pipe is one file */
    DNN_RESET_EACH_SAMPLE,
    DNN_RESET_NEVER,
} dnn_state_reset_rule;

typedef enum dnn_precision {
    DNN_PRECISION_F32,
    /* Convolutions and dense layers round their weights and inputs to bfloat16, and sum in float32.
     * For host plans on the CPU and reference backends. */
    DNN_PRECISION_BF16,
} dnn_precision;

typedef struct dnn_run_options {
    const dnn_plan_options *plan; /* by default, the model's stored plan or else the default one */
    dnn_backend_kind backend;
    int threads; /* by default, the CPUs allowed */
    int device;  /* for OpenCL, as dnn_device_report numbers them; 0 is a GPU if there is one */
    /* Unless the plan's options say otherwise, weights are resident. They are streamed if `inputs`,
     * which are only looked at, hold one sample, and as far as the process would otherwise pass
     * `max_rss` bytes, its resource limits or its cgroup's. */
    dnn_inputs *inputs;
    uint64_t max_rss;
    /* Outputs as a device gives them: before any trailing float softmax, as integers where they are
     * quantized, and images as NHWC. None is larger than the model's own. */
    bool raw;

    /* For dnn_runner_run_inputs. */
    int repeat;        /* passes per sample, for timing */
    dnn_output *names; /* gets each sample's source, one a line */
    const char *dump;  /* a folder that gets an array per layer, with all the samples */
    dnn_state_reset_rule reset_state;
    /* Optional; called after each pass. `expected` counts those that are known to come as well,
     * which on a pipe may be none. */
    void (*on_progress)(void *context, uint64_t done, uint64_t expected);
    void *context;

    dnn_precision precision;
} dnn_run_options;

typedef struct dnn_run_stats {
    uint64_t arena_bytes, scratch_bytes; /* as allocated; the scratch is per thread */
    uint64_t peak_rss_bytes;             /* of the whole process */
    const char *weight_mode, *backend;
    const char *isa; /* or the OpenCL device's name, which lasts as long as the runner */
    int threads, host_fallbacks;
    uint64_t passes;
    double load_ms; /* opening and folding the model, and creating the runner */
    double min_latency_ms, median_latency_ms, max_latency_ms;
    uint64_t state_bytes;
    uint64_t resident_weight_bytes; /* packed once, even if `weight_mode` is "stream" */
    uint64_t spooled_bytes; /* of a piped model whose copy had to go to a file system in RAM */
    /* Of the images that had to be decoded whole, the largest: the memory that it took, or 0; and
     * its file and kind, which last as long as the runner. */
    uint64_t whole_photo_bytes;
    const char *whole_photo;
} dnn_run_stats;

/* Runs the model as it is, so fold it first. It must stay open and unchanged while the runner
 * lives. `options` may be NULL. */
dnn_runner *dnn_runner_create(const dnn_model *model, const dnn_run_options *options,
                              dnn_error *error);

/* Accepts NULL. */
void dnn_runner_destroy(dnn_runner *runner);

/* One pass, on arrays with the types and shapes that dnn_model_input and dnn_model_output give.
 * Allocates nothing. */
bool dnn_runner_run(dnn_runner *runner, const void *const *inputs, void *const *outputs,
                    dnn_error *error);

/* The shape of an output after dnn_runner_run. It is the model's, except that suppression and
 * Compress fill only the start of their array. */
dnn_shape dnn_runner_output_shape(const dnn_runner *runner, int index);

/* Gives the model's state its first value again. Otherwise it carries from pass to pass. */
void dnn_runner_reset(dnn_runner *runner);

/* For each array or image, writes one npy array per output, samples along the leading axis. */
bool dnn_runner_run_inputs(dnn_runner *runner, dnn_inputs *inputs, dnn_output *output,
                           dnn_error *error);

/* Of the plan that it runs. */
bool dnn_runner_figures(const dnn_runner *runner, dnn_plan_figures *figures, dnn_error *error);

dnn_run_stats dnn_runner_stats(const dnn_runner *runner);

/* Writes the statistics as JSON. */
bool dnn_run_report(const dnn_run_stats *stats, dnn_output *output, dnn_error *error);

/* Lists the OpenCL devices as columns under a header. Fails if there are none. */
bool dnn_device_report(dnn_output *output, dnn_error *error);

#endif
