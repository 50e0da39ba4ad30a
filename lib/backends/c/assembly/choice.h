/* The choice of a layer's kernel: every tiling that suits it is listed and counted. */
#ifndef DNN_C_ASSEMBLY_CHOICE_H
#define DNN_C_ASSEMBLY_CHOICE_H

#include "backends/c/assembly/listing.h"

/* A kernel that has been written. A layer that would get the same text shares it. */
typedef struct dnn_known_kernel {
    uint64_t hash;
    int64_t bytes;
    int layer;
} dnn_known_kernel;

typedef struct dnn_kernel_terms {
    const dnn_target *target;
    double byte_price; /* the cycles that a byte of flash is worth */
    const dnn_known_kernel *known;
    int known_count;
    const dnn_tiled_conv *packing; /* optional: only tilings with the same records will do */
} dnn_kernel_terms;

/* Writes the kernel for a tiling, or without a file only counts. */
dnn_listing dnn_list_kernel(const dnn_machine *machine, const dnn_tiled_conv *conv, FILE *file,
                            bool is_hashed);

/* NULL if there is none with the text of this hashed listing. */
const dnn_known_kernel *dnn_find_kernel(const dnn_kernel_terms *terms, const dnn_listing *code);

/* Gives `conv`, which has its epilogue, the tiling with the least sum of cycles and priced bytes,
 * and returns that sum, or infinity if there is none. `weight_bits` is the least that the weights'
 * values need. */
double dnn_choose_tiling(const dnn_kernel_terms *terms, const dnn_sum_range *ranges,
                         int weight_bits, dnn_tiled_conv *conv);

#endif
