/* Runs of elements that are read on demand: weights that stay in their file, and samples. */
#ifndef DNN_TENSOR_DATA_H
#define DNN_TENSOR_DATA_H

#include "base/source.h"
#include "tensor/layout.h"
#include "tensor/type.h"

typedef struct dnn_data dnn_data;

/* Each kind of data has this as its first member. */
struct dnn_data {
    dnn_type type;
    size_t count;
    bool is_sequential; /* comes through a pipe: each element once, in order */
    bool (*read)(const dnn_data *data, size_t first, size_t count, void *elements,
                 dnn_error *error);
    bool is_transposed; /* in its base, so that many rows take no more reads than one */
};

/* Reads a range as `type`. Allocates nothing. */
bool dnn_data_read(const dnn_data *data, size_t first, size_t count, dnn_type type, void *elements,
                   dnn_error *error);

/* Reads everything into the heap. */
void *dnn_data_load(const dnn_data *data, dnn_type type, dnn_heap *heap, dnn_error *error);

typedef struct dnn_memory_data {
    dnn_data data;
    const void *elements;
} dnn_memory_data;

/* Borrows `elements`. */
dnn_memory_data dnn_data_borrow(dnn_type type, size_t count, const void *elements);

/* Its elements, if it has them in memory as that type; otherwise NULL. */
const void *dnn_data_elements(const dnn_data *data, dnn_type type);

/* These allocate in `heap` and borrow the rest. Those that wrap data pass a NULL on. */

const dnn_data *dnn_data_in_memory(dnn_heap *heap, dnn_type type, size_t count,
                                   const void *elements, dnn_error *error);

/* Fails if the source is known to be too short. */
const dnn_data *dnn_data_in_file(dnn_heap *heap, dnn_source *source, uint64_t offset, dnn_type type,
                                 size_t count, dnn_error *error);

/* Floats spread evenly from `low` to `high`, fixed by the seed. */
const dnn_data *dnn_data_random(dnn_heap *heap, uint64_t seed, size_t count, float low, float high,
                                dnn_error *error);

const dnn_data *dnn_data_converted(dnn_heap *heap, const dnn_data *base, dnn_type type,
                                   dnn_error *error);

const dnn_data *dnn_data_byte_swapped(dnn_heap *heap, const dnn_data *base, dnn_error *error);

/* Element i belongs to channel (i / run) % count. */
typedef struct dnn_channel_scales {
    size_t run, count;
    const double *scales;
    const double *zero_points; /* optional */
} dnn_channel_scales;

/* The floats (element - zero point) * scale. */
const dnn_data *dnn_data_scaled(dnn_heap *heap, const dnn_data *base, dnn_channel_scales channels,
                                dnn_error *error);

/* The elements that `layout` picks. Reads are fastest in whole indices of its first axis. */
const dnn_data *dnn_data_strided(dnn_heap *heap, const dnn_data *base, const dnn_layout *layout,
                                 dnn_error *error);

/* Where results go. Each kind of sink has this as its first member. */
typedef struct dnn_sink dnn_sink;
struct dnn_sink {
    bool is_sequential; /* must get its elements in order */
    bool (*write)(dnn_sink *sink, size_t first, size_t count, const void *elements,
                  dnn_error *error);
    int64_t length; /* set with a result of varying length, which is written at its capacity */
};

typedef struct dnn_memory_sink {
    dnn_sink sink;
    size_t element_size;
    void *elements;
} dnn_memory_sink;

dnn_memory_sink dnn_sink_to_memory(dnn_type type, void *elements);

/* NULL unless the sink is one to memory. */
void *dnn_sink_elements(dnn_sink *sink);

#endif
