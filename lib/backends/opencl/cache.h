/* Compiled programs on disk. An entry holds its whole key and a checksum, and is replaced in one
 * step, so neither damage nor another run can make it give the wrong binary. */
#ifndef DNN_OPENCL_CACHE_H
#define DNN_OPENCL_CACHE_H

#include "base/memory.h"

/* The binary kept for `key`; NULL if there is no sound one. Release with free(). */
unsigned char *dnn_cl_cache_read(const char *key, size_t *size);

bool dnn_cl_cache_write(const char *key, const unsigned char *binary, size_t size,
                        dnn_error *error);

#endif
