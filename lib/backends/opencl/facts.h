/* What is known of the OpenCL devices, in terms that need no OpenCL headers. */
#ifndef DNN_OPENCL_FACTS_H
#define DNN_OPENCL_FACTS_H

#include <stdint.h>

#include "base/error.h"

enum { DNN_CL_MAX_DEVICES = 64, DNN_CL_TEXT_BYTES = 128 };

/* The texts are printable ASCII. */
typedef struct dnn_cl_device_facts {
    const char *type;
    char name[DNN_CL_TEXT_BYTES], version[DNN_CL_TEXT_BYTES], driver[DNN_CL_TEXT_BYTES];
    char platform[DNN_CL_TEXT_BYTES];
    int compute_units;
    uint64_t memory_bytes, largest_buffer_bytes;
} dnn_cl_device_facts;

/* The devices of all platforms, GPUs first. Fails if there are none. */
bool dnn_opencl_devices(dnn_cl_device_facts devices[DNN_CL_MAX_DEVICES], int *count,
                        dnn_error *error);

#endif
