/* The variants of kernels/blocks.cl. All take the same constants. */
#ifndef DNN_OPENCL_BLOCKS_H
#define DNN_OPENCL_BLOCKS_H

#include "backends/opencl/description.h"

enum { DNN_CL_MOST_VARIANTS = 16 };

/* Whether the device has room for the work groups of some variant. */
bool dnn_cl_runs_blocks(const dnn_cl_device *device);

/* The turns of the variant that makes the fewest. */
int64_t dnn_cl_least_block_turns(const dnn_cl_description *description);

/* The variants that the device can run for a description; 1 unless it goes by blocks. */
int dnn_cl_list_variants(const dnn_cl_description *description,
                         dnn_cl_variant variants[DNN_CL_MOST_VARIANTS]);

/* Drops those that are not worth timing on so many rows, and returns how many are left. */
int dnn_cl_keep_likely(const dnn_cl_description *description, int rows, dnn_cl_variant *variants,
                       int count);

#endif
