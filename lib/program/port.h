/* Loads and stores: the operations that bring a model its inputs and take its outputs. */
#ifndef DNN_PROGRAM_PORT_H
#define DNN_PROGRAM_PORT_H

#include "program/kernel.h"

/* An input or output as the outside sees it. Without a format, a type other than its tensor's is
 * converted as by ONNX's Cast. */
typedef struct dnn_port {
    const char *name;
    int index; /* among the inputs, or among the outputs */
    dnn_type type;
    dnn_shape shape;
    bool is_planar;           /* NCHW outside; otherwise in the tensor's own order */
    dnn_quant_params format;  /* if it has a scale: floats outside, these integers inside */
    dnn_quant_params meaning; /* of the integers inside, converted or not; no scale if unknown */
    bool has_moved_channels;  /* NHWC outside, though the model has it as NCHW */
    bool varies; /* in its length along `varying_axis`; the axes before that have the size 1 */
    int varying_axis;
} dnn_port;

/* The length is absent unless the port varies. */
enum { DNN_STORE_DATA, DNN_STORE_LENGTH, DNN_STORE_INPUTS };

extern const dnn_family dnn_load_family, dnn_store_family;

static inline dnn_port *dnn_port_of(const dnn_op *op)
{
    return op->parameters;
}

static inline bool dnn_op_is_port(const dnn_op *op)
{
    return op->family == &dnn_load_family || op->family == &dnn_store_family;
}

/* The shape of the result that `sink` last got, at its true length. */
dnn_shape dnn_stored_shape(const dnn_port *port, const dnn_sink *sink);

size_t dnn_port_scratch_bytes(const dnn_op *op);

/* Faster forms of dnn_quantize_values and its reverse, whose levels lie `step` bytes apart. */
typedef struct dnn_level_loops {
    void (*quantize)(const float *values, size_t count, dnn_quant_params format, dnn_type type,
                     dnn_rounding rounding, void *levels, size_t step);
    void (*dequantize)(const void *levels, size_t step, size_t count, dnn_quant_params format,
                       dnn_type type, float *values);
} dnn_level_loops;

/* These need the outside world, so they are no kernels. `first` is where the sample starts in the
 * data or the sink. A strip moves only its window of each row. In place of packed weights, the call
 * may have dnn_level_loops. */
bool dnn_load_rows(const dnn_op *op, const dnn_call *call, const dnn_data *data, size_t first,
                   dnn_error *error);
bool dnn_store_rows(const dnn_op *op, const dnn_call *call, dnn_sink *sink, size_t first,
                    dnn_error *error);

/* Whether they copy straight from or to memory. They then need no scratch and cannot fail, so that
 * threads may share their rows. */
bool dnn_loads_directly(const dnn_op *op, const dnn_data *data, size_t first);
bool dnn_stores_directly(const dnn_op *op, dnn_sink *sink);

#endif
