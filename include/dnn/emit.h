/* A quantized model as standalone source code, or as files for an FPGA. */
#ifndef DNN_EMIT_H
#define DNN_EMIT_H

#include "dnn/diff.h"
#include "dnn/inputs.h"
#include "dnn/plan.h"

typedef struct dnn_emit_options {
    const char *name; /* starts the names of all files and public symbols; "net" by default */
    /* By default, those of the model's stored plan. With no core among these, the stored plan's or
     * else DNN_TARGET_GENERIC is taken. */
    const dnn_plan_options *plan;
    dnn_target_kind cpu; /* unless DNN_TARGET_HOST, replaces the plan's target */
    bool has_self_test;
    dnn_inputs *inputs; /* the self-test takes the first sample; by default, seeded noise */
    bool integer_only;  /* refuses a model that needs floats */
    /* If not 0, the code is the fastest whose flash_bytes are within this. A miss is no error: see
     * `excess_flash_bytes`. */
    uint64_t flash_budget;
    bool lists_layers; /* in the figures */
} dnn_emit_options;

typedef struct dnn_emitted_layer {
    char name[128];
    const char *operation, *kernel;
    uint64_t macs, flash_bytes;
    uint64_t estimated_cycles; /* 0 if there is no estimate */
} dnn_emitted_layer;

typedef struct dnn_emit_figures {
    dnn_plan_figures plan;   /* the emitted arena holds the plan's arena, scratch and state */
    uint64_t constant_bytes; /* weights as they are packed, and tables; no code */
    uint64_t flash_bytes;    /* those, and an estimate of the code as GCC compiles it with -O2 */
    uint64_t excess_flash_bytes; /* by how much the smallest code misses the budget */
    /* Of one run without wait states, leaving out the layers that have no estimate. On any core
     * but the Cortex-M0, M3 and M4, that is all of them. */
    uint64_t estimated_cycles;
    int layer_count, untimed_layers;
    dnn_emitted_layer *layers; /* NULL unless asked for. Release with free(). */
    /* As given, or as taken from a stored plan. The target is the core. */
    dnn_plan_options plan_options;
} dnn_emit_figures;

/* Writes C into a folder, which is made if need be. Fold the model first. Nothing is written on a
 * failure, or if a budget is missed, which is none. `options` may be NULL. */
bool dnn_model_emit(const dnn_model *model, const dnn_emit_options *options, const char *folder,
                    dnn_emit_figures *figures, dnn_error *error);

/* The versions of PipeCNN that dnn-pipecnn(7) describes. */
typedef enum dnn_pipecnn_design {
    DNN_PIPECNN_392692B,
    DNN_PIPECNN_116EB73, /* with the older reader */
    DNN_PIPECNN_QWIK,    /* the fork of 2018 for tiny-YOLO */
} dnn_pipecnn_design;

typedef struct dnn_pipecnn_options {
    int channel_multiple; /* of the design's VEC_SIZE and LANE_NUM; 16 by default */
    dnn_inputs *inputs;   /* the image is the first sample; by default, seeded noise */
    dnn_pipecnn_design design;
} dnn_pipecnn_options;

/* Rewrites a folded float model's leaky ReLUs and 2x2 pools of stride 1 as layers that PipeCNN has,
 * with the same results. Notes give the cost, and what the design still cannot express. */
bool dnn_model_rewrite_for_pipecnn(dnn_model *model, dnn_error *error);

/* Writes the files for the PipeCNN FPGA design into a folder, or on a failure nothing. `options`
 * may be NULL. */
bool dnn_model_emit_pipecnn(const dnn_model *model, const dnn_pipecnn_options *options,
                            const char *folder, dnn_error *error);

typedef enum dnn_memory_format {
    DNN_MEMORY_HEX, /* for Verilog's $readmemh */
    DNN_MEMORY_COE, /* Xilinx's */
    DNN_MEMORY_MIF, /* Intel's */
} dnn_memory_format;

enum { DNN_MAX_WORD_BITS = 4096 };

typedef struct dnn_rtl_options {
    dnn_memory_format memory_format;
    int word_bits;           /* a word holds as many elements as fit; by default, one */
    dnn_image_layout layout; /* of tensors and filters; NHWC by default */
    dnn_inputs *inputs;      /* the golden tensors are the first sample's; by default, noise's */
} dnn_rtl_options;

/* Writes each layer's integers and golden tensors as memory files, with a manifest, into a folder;
 * or on a failure nothing. Fold the model first. `options` may be NULL. */
bool dnn_model_emit_rtl(const dnn_model *model, const dnn_rtl_options *options, const char *folder,
                        dnn_error *error);

/* Writes the figures as columns under a header, or as JSON. If they list layers, the columns are
 * those layers', and the JSON has them as "layers". */
bool dnn_emit_report(const dnn_emit_figures *figures, bool as_json, dnn_output *output,
                     dnn_error *error);

#endif
