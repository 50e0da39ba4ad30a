/* The programs of one run: each is built once, or taken from the cache on disk. */
#ifndef DNN_OPENCL_PROGRAMS_H
#define DNN_OPENCL_PROGRAMS_H

#include "backends/opencl/sources.h"
#include "backends/opencl/work.h"

/* A source, its -D options and its work. Shapes are never options, so there are few programs. */
typedef struct dnn_cl_variant {
    const char *source; /* as dnn_cl_source_text takes it */
    char options[256];
    bool needs_version_3; /* of OpenCL C, in place of 1.2 */
    int lanes;
    dnn_cl_work work;
    int stage_quads, block_channels; /* of kernels/blocks.cl */
} dnn_cl_variant;

__attribute__((format(printf, 2, 3))) void dnn_cl_add_options(dnn_cl_variant *variant,
                                                              const char *format, ...);

typedef struct dnn_cl_program {
    struct dnn_cl_program *next;
    dnn_cl_variant variant;
    const char *key;
    cl_program handle;
    bool is_new; /* built from source */
} dnn_cl_program;

/* Empty when zeroed. */
typedef struct dnn_cl_programs {
    dnn_heap heap;
    dnn_cl_program *first;
} dnn_cl_programs;

const dnn_cl_program *dnn_cl_programs_get(dnn_cl_programs *programs, const dnn_cl_device *device,
                                          const dnn_cl_variant *variant, dnn_error *error);

/* Puts the new programs in the cache. A failure is only worth a note. */
void dnn_cl_programs_save(const dnn_cl_programs *programs, const dnn_cl_device *device,
                          const dnn_error *error);

void dnn_cl_programs_release(dnn_cl_programs *programs, const dnn_cl_device *device);

#endif
