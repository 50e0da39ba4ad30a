/* Memory plans. */
#ifndef DNN_PLAN_H
#define DNN_PLAN_H

#include <stdint.h>

#include "dnn/model.h"

typedef enum dnn_schedule {
    DNN_SCHEDULE_DEFAULT, /* the smallest plan that costs no speed */
    DNN_SCHEDULE_WHOLE_LAYERS,
    DNN_SCHEDULE_NO_REUSE, /* whole layers, and every tensor in a place of its own */
    DNN_SCHEDULE_SMALLEST,
} dnn_schedule;

typedef enum dnn_target_kind {
    DNN_TARGET_HOST,
    DNN_TARGET_DEVICE,
    DNN_TARGET_GENERIC, /* emitted C, as are all the rest */
    DNN_TARGET_CORTEX_M0,
    DNN_TARGET_CORTEX_M3,
    DNN_TARGET_CORTEX_M4,
    DNN_TARGET_CORTEX_M7,
    DNN_TARGET_CORTEX_M55,
    DNN_TARGET_CORTEX_M0PLUS,
    DNN_TARGET_CORTEX_M23,
    DNN_TARGET_CORTEX_M33, /* with the DSP extension */
    DNN_TARGET_CORTEX_M85,
    DNN_TARGET_RV32IMC,
} dnn_target_kind;

typedef enum dnn_weight_mode {
    DNN_WEIGHTS_DEFAULT, /* plans are made for streaming; a runner decides for itself */
    DNN_WEIGHTS_STREAM,
    DNN_WEIGHTS_RESIDENT,
} dnn_weight_mode;

enum { DNN_MAX_MEMORIES = 8, DNN_MAX_MEMORY_NAME = 63 };

typedef struct dnn_memory {
    char name[DNN_MAX_MEMORY_NAME + 1]; /* printable UTF-8 */
    uint64_t bytes;
} dnn_memory;

typedef struct dnn_plan_options {
    dnn_schedule schedule;
    /* A limit on arena and scratch together. The default schedule becomes the fastest that fits,
     * or else the smallest. A miss is no error: see `excess_bytes`. */
    uint64_t budget;
    bool stream_rows; /* inputs are read and outputs written a band at a time */
    dnn_target_kind target;
    bool separate_buffers; /* for a device: whole tensors in whole buffers */
    dnn_weight_mode weight_mode;
    bool direct_convolution; /* no Winograd, which is faster but has larger resident weights */
    /* The percentage of multiplications that may be added, where computing a tensor twice saves
     * memory. */
    double recompute;
    /* If there are any, the plan is spread over these, which are listed fastest first. The default
     * schedule gives way to a smaller one if it does not fit them. A miss is no error. */
    dnn_memory memories[DNN_MAX_MEMORIES];
    int memory_count;
} dnn_plan_options;

typedef struct dnn_memory_figures {
    dnn_memory given;
    uint64_t bytes;    /* that are used; only the last memory can be missed */
    uint64_t accesses; /* an estimate of the reads and writes of its rows' elements in one pass */
} dnn_memory_figures;

/* These depend on the model and the options alone, never on the machine. */
typedef struct dnn_plan_figures {
    uint64_t arena_bytes;       /* inputs, outputs and all activations */
    uint64_t scratch_bytes;     /* all other working memory of one thread, weights aside */
    uint64_t lower_bound_bytes; /* the most that is alive at once under this schedule */
    uint64_t unshared_bytes;    /* the arena if nothing were reused */
    uint64_t weight_bytes;
    uint64_t held_weight_bytes; /* the most that interleaved layers need at once */
    uint64_t macs;
    uint64_t tensors; /* in the arena, views not counted */
    uint64_t steps, buffers;
    uint64_t excess_bytes; /* by how much the last memory, or else the budget, is missed */
    char peak_layers[448]; /* the layers whose results fill the arena at its fullest */
    uint64_t state_bytes;  /* what is kept between passes, beside the arena */
    /* From dnn_model_plan, for the host: about the peak RSS of a process that runs an array. */
    uint64_t rss_bytes;
    dnn_memory_figures memories[DNN_MAX_MEMORIES];
    int memory_count;
} dnn_plan_figures;

/* Plans the model as it is, so fold it first. The plan is stored in the model, where
 * dnn_model_write and dnn_runner_create find it. `options` and `figures` may be NULL. */
bool dnn_model_plan(dnn_model *model, const dnn_plan_options *options, dnn_plan_figures *figures,
                    dnn_error *error);

/* Writes the figures as columns under a header, or as JSON. */
bool dnn_plan_report(const dnn_plan_figures *figures, bool as_json, dnn_output *output,
                     dnn_error *error);

/* These describe the plan that is stored in the model. The report has a row for each operation;
 * as JSON it is the figures, with those rows as "layers". The plot is SVG. */
bool dnn_plan_report_layers(const dnn_model *model, bool as_json, dnn_output *output,
                            dnn_error *error);
bool dnn_plan_plot(const dnn_model *model, dnn_output *output, dnn_error *error);

#endif
