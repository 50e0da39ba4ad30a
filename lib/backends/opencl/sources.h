/* The text of the kernels. */
#ifndef DNN_OPENCL_SOURCES_H
#define DNN_OPENCL_SOURCES_H

#include "base/memory.h"

/* The whole program: the host's constants, the shared files and the file of that name in kernels/.
 * It has one kernel, called "run". */
char *dnn_cl_source_text(const char *name, dnn_heap *heap, dnn_error *error);

/* Whether the kernels have a case for this value of the enumeration whose names start so. */
bool dnn_cl_source_knows(const char *prefix, int value);

#endif
