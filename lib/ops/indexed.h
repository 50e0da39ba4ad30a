/* Gathering and scattering by indices that are inputs. An index outside its axis fails the run. */
#ifndef DNN_OPS_INDEXED_H
#define DNN_OPS_INDEXED_H

#include "program/kernel.h"
#include "tensor/function.h"
#include "tensor/indexing.h"

/* A scatter's data, updates and result are one pixel each. */
enum { DNN_INDEXED_DATA, DNN_INDEXED_INDICES, DNN_INDEXED_UPDATES };

extern const dnn_family dnn_take_family, dnn_scatter_family;

typedef struct dnn_indexed {
    dnn_indexing indexing; /* in the sequence of a take's output, or of a scatter's updates */
    dnn_binary combine;    /* of a scatter's element and its update; none replaces */
} dnn_indexed;

static inline dnn_indexed *dnn_indexed_of(const dnn_op *op)
{
    return op->parameters;
}

#endif
