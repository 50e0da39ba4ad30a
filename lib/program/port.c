/* Loads and stores: layout and type change between the outside and the arena, a chunk at a time. */
#include "program/port.h"

#include <string.h>

#include "program/planes.h"

enum { CHUNK_ELEMENTS = 2048 };

/* One of `data` and `sink` is set. */
typedef struct transfer {
    const dnn_port *port;
    const dnn_tensor *tensor;
    const dnn_view *view;
    dnn_rounding rounding;
    char *chunk;
    const dnn_data *data;
    dnn_sink *sink;
    size_t first;
    const dnn_level_loops *loops; /* optional */
    size_t width;                 /* of a row outside */
    int first_column;             /* the one of those with which the tensor starts */
} transfer;

/* Elements that are adjacent outside, and evenly spaced inside. */
typedef struct run {
    char *inside;
    size_t step, count;
} run;

/* Of one image; for a turned one, its width. */
static int plane_rows(const transfer *self)
{
    return self->tensor->rows / (int)self->port->shape.dims[0];
}

static run run_at(const transfer *self, size_t index)
{
    const dnn_tensor *tensor = self->tensor;
    size_t size = dnn_type_size(tensor->type);
    size_t width = self->width;
    size_t channels = (size_t)tensor->channels;
    int first_column = self->first_column;
    if (self->port->is_planar) {
        size_t height = (size_t)plane_rows(self);
        size_t plane = index / width / height;
        size_t row = plane / channels * height + index / width % height;
        char *pixel = dnn_pixel(self->view, (int)row, (int)(index % width) - first_column);
        return (run){pixel + plane % channels * size, self->view->pixel_bytes,
                     width - index % width};
    }
    size_t column = index / channels % width;
    char *pixel =
        dnn_pixel(self->view, (int)(index / channels / width), (int)column - first_column);
    size_t pixels = self->view->pixel_bytes == channels * size ? width - column : 1;
    return (run){pixel + index % channels * size, size, pixels * channels - index % channels};
}

static void copy_spaced(char *to, size_t to_step, const char *from, size_t from_step, size_t count,
                        size_t size)
{
    if (to_step == size && from_step == size) {
        memcpy(to, from, count * size);
    } else if (size == sizeof(float)) { /* a constant length compiles to one move */
        for (size_t i = 0; i < count; i++)
            memcpy(to + i * to_step, from + i * from_step, sizeof(float));
    } else if (size == 1) {
        for (size_t i = 0; i < count; i++)
            to[i * to_step] = from[i * from_step];
    } else {
        for (size_t i = 0; i < count; i++)
            memcpy(to + i * to_step, from + i * from_step, size);
    }
}

static void convert_run(const transfer *self, run inside, char *outside)
{
    dnn_type inner = self->tensor->type;
    dnn_type outer = self->port->type;
    for (size_t i = 0; i < inside.count; i++, outside += dnn_type_size(outer)) {
        if (self->data)
            dnn_convert(outer, outside, inner, inside.inside + i * inside.step, 1);
        else
            dnn_convert(inner, inside.inside + i * inside.step, outer, outside, 1);
    }
}

static void move_run(const transfer *self, run inside, void *outside)
{
    dnn_quant_params format = self->port->format;
    dnn_type type = self->tensor->type;
    size_t size = dnn_type_size(type);
    float *reals = outside;
    if (format.scale == 0 && self->port->type != type) {
        convert_run(self, inside, outside);
    } else if (format.scale == 0 && self->data) {
        copy_spaced(inside.inside, inside.step, outside, size, inside.count, size);
    } else if (format.scale == 0) {
        copy_spaced(outside, size, inside.inside, inside.step, inside.count, size);
    } else if (self->data && self->loops) {
        self->loops->quantize(reals, inside.count, format, type, self->rounding, inside.inside,
                              inside.step);
    } else if (self->loops) {
        self->loops->dequantize(inside.inside, inside.step, inside.count, format, type, reals);
    } else if (self->data) {
        dnn_quantize_values(reals, inside.count, format, type, self->rounding, inside.inside,
                            inside.step);
    } else {
        for (size_t i = 0; i < inside.count; i++)
            reals[i] = dnn_dequantize_value(dnn_level_at(type, inside.inside + i * inside.step, 0),
                                            format);
    }
}

/* Moves the elements that the outside numbers from `begin` to `end` - 1. */
static bool move_span(const transfer *self, size_t begin, size_t end, dnn_error *error)
{
    dnn_type type = self->port->type;
    for (size_t start = begin; start < end; start += CHUNK_ELEMENTS) {
        size_t count = dnn_min_size(CHUNK_ELEMENTS, end - start);
        if (self->data &&
            !dnn_data_read(self->data, self->first + start, count, type, self->chunk, error))
            return false;
        for (size_t done = 0; done < count;) {
            run next = run_at(self, start + done);
            next.count = dnn_min_size(next.count, count - done);
            move_run(self, next, self->chunk + done * dnn_type_size(type));
            done += next.count;
        }
        if (self->sink &&
            !self->sink->write(self->sink, self->first + start, count, self->chunk, error))
            return false;
    }
    return true;
}

/* Moves the tensor's columns of `count` rows, which the outside numbers from `row` on. */
static bool move_windows(const transfer *self, size_t row, size_t count, size_t pixel_elements,
                         dnn_error *error)
{
    size_t row_length = self->width * pixel_elements;
    size_t length = (size_t)self->tensor->width * pixel_elements;
    size_t begin = row * row_length + (size_t)self->first_column * pixel_elements;
    if (length == row_length)
        return move_span(self, begin, begin + count * length, error);
    for (; count > 0; count--, begin += row_length) {
        if (!move_span(self, begin, begin + length, error))
            return false;
    }
    return true;
}

/* Planes of floats that are in memory need no chunks. */
static bool has_float_planes(const dnn_port *port, const dnn_tensor *tensor)
{
    return port->is_planar && port->type == DNN_FLOAT32 && tensor->type == DNN_FLOAT32;
}

bool dnn_loads_directly(const dnn_op *op, const dnn_data *data, size_t first)
{
    const dnn_tensor *tensor = op->outputs[0];
    return has_float_planes(dnn_port_of(op), tensor) && dnn_data_elements(data, DNN_FLOAT32) &&
           tensor->pixel_stride == tensor->channels &&
           first + (size_t)dnn_shape_count(&dnn_port_of(op)->shape) <= data->count;
}

bool dnn_stores_directly(const dnn_op *op, dnn_sink *sink)
{
    return has_float_planes(dnn_port_of(op), op->inputs[0]) && !dnn_port_of(op)->varies &&
           dnn_sink_elements(sink);
}

static void move_directly(const transfer *self, dnn_rows rows)
{
    size_t channels = (size_t)self->tensor->channels;
    size_t height = (size_t)plane_rows(self);
    size_t plane_length = height * self->width;
    size_t width = (size_t)self->tensor->width;
    for (int row = rows.begin; row < rows.end; row++) {
        size_t start = self->first + row / height * channels * plane_length +
                       row % height * self->width + self->first_column;
        float *pixels = dnn_pixel(self->view, row, 0);
        if (self->data)
            dnn_interleave_planes((const float *)dnn_data_elements(self->data, DNN_FLOAT32) + start,
                                  plane_length, channels, width, pixels);
        else
            dnn_split_planes(pixels, self->view->pixel_bytes / sizeof(float), channels, width,
                             (float *)dnn_sink_elements(self->sink) + start, plane_length);
    }
}

static bool move_rows(const transfer *self, dnn_rows rows, bool is_sequential, dnn_error *error)
{
    size_t channels = (size_t)self->tensor->channels;
    if (!self->port->is_planar)
        return move_windows(self, rows.begin, rows.end - rows.begin, channels, error);
    /* Where the outside allows, a band gets all its planes while it is in the cache. */
    int height = plane_rows(self);
    int band = is_sequential ? height : dnn_max(CHUNK_ELEMENTS / self->tensor->width, 1);
    for (int row = rows.begin, count; row < rows.end; row += count) {
        count = dnn_min(dnn_min(band, rows.end - row), height - row % height);
        for (size_t c = 0; c < channels; c++) {
            size_t outer_row = (row / height * channels + c) * height + row % height;
            if (!move_windows(self, outer_row, count, 1, error))
                return false;
        }
    }
    return true;
}

bool dnn_load_rows(const dnn_op *op, const dnn_call *call, const dnn_data *data, size_t first,
                   dnn_error *error)
{
    transfer self = {dnn_port_of(op),
                     op->outputs[0],
                     &call->outputs[0],
                     op->epilogue.requant.rounding,
                     call->scratch,
                     .data = data,
                     .first = first,
                     .loops = call->packed,
                     .width = dnn_op_width(dnn_whole_op(op)),
                     .first_column = op->first_column};
    if (!dnn_loads_directly(op, data, first))
        return move_rows(&self, call->rows, data->is_sequential, error);
    move_directly(&self, call->rows);
    return true;
}

bool dnn_store_rows(const dnn_op *op, const dnn_call *call, dnn_sink *sink, size_t first,
                    dnn_error *error)
{
    transfer self = {dnn_port_of(op),
                     op->inputs[0],
                     &call->inputs[0],
                     .chunk = call->scratch,
                     .sink = sink,
                     .first = first,
                     .loops = call->packed,
                     .width = dnn_op_width(dnn_whole_op(op)),
                     .first_column = op->first_column};
    if (dnn_port_of(op)->varies)
        sink->length = *(const int64_t *)dnn_pixel(&call->inputs[DNN_STORE_LENGTH], 0, 0);
    if (!dnn_stores_directly(op, sink))
        return move_rows(&self, call->rows, sink->is_sequential, error);
    move_directly(&self, call->rows);
    return true;
}

dnn_shape dnn_stored_shape(const dnn_port *port, const dnn_sink *sink)
{
    dnn_shape shape = port->shape;
    if (port->varies)
        shape.dims[port->varying_axis] = sink->length;
    return shape;
}

size_t dnn_port_scratch_bytes(const dnn_op *op)
{
    size_t count = (size_t)dnn_shape_count(&dnn_port_of(op)->shape);
    return dnn_min_size(count, CHUNK_ELEMENTS) * dnn_type_size(dnn_port_of(op)->type);
}

const dnn_family dnn_load_family = {
    .name = "load",
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_port),
};

const dnn_family dnn_store_family = {
    .name = "store",
    .input_count = DNN_STORE_INPUTS,
    .parameter_bytes = sizeof(dnn_port),
    .rows_read = dnn_same_rows,
    .columns_read = dnn_same_columns,
};
