/* The text of the kernels. */
#ifndef DNN_OPENCL_SOURCES_H
#define DNN_OPENCL_SOURCES_H

#include "base/memory.h"

/* Each is a file in kernels/, and makes a program with one kernel, called "run". */
typedef enum dnn_cl_source {
    DNN_CL_NO_SOURCE,
    DNN_CL_ARITHMETIC,
    DNN_CL_CONV,
    DNN_CL_CORRELATE,
    DNN_CL_DEPTHWISE,
    DNN_CL_FUNCTION,
    DNN_CL_INTEGER_SOFTMAX,
    DNN_CL_INTERPOLATE,
    DNN_CL_LAYER_NORM,
    DNN_CL_LRN,
    DNN_CL_MOVE,
    DNN_CL_POOL,
    DNN_CL_SOFTMAX,
    DNN_CL_UNPOOL,
} dnn_cl_source;

/* The whole program: the host's constants, the shared files and the kernel's own. */
char *dnn_cl_source_text(dnn_cl_source source, dnn_heap *heap, dnn_error *error);

/* Whether the kernels have a case for this value of the enumeration whose names start so. */
bool dnn_cl_source_knows(const char *prefix, int value);

#endif
