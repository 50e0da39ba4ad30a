/* NumPy's .npy format. */
#ifndef DNN_IO_NPY_H
#define DNN_IO_NPY_H

#include "base/output.h"
#include "tensor/data.h"

typedef struct dnn_npy_header {
    dnn_type type;
    dnn_shape shape;
    bool is_big_endian, is_fortran_order;
    uint64_t data_offset, end_offset;
} dnn_npy_header;

bool dnn_npy_probe(const uint8_t *head, size_t count);

bool dnn_npy_read_header(dnn_source *source, uint64_t offset, dnn_npy_header *header,
                         dnn_error *error);

/* The elements in C order and the host's byte order. Fortran order needs a seekable source. */
const dnn_data *dnn_npy_data(dnn_heap *heap, dnn_source *source, const dnn_npy_header *header,
                             dnn_error *error);

bool dnn_npy_write_header(dnn_output *output, dnn_type type, const dnn_shape *shape,
                          dnn_error *error);

#endif
