#include "run/relay.h"

#include <unistd.h>

enum { CHUNK_ELEMENTS = 4096 };

struct dnn_relay {
    dnn_sink sink;
    const dnn_port *port;
    int step_count;
    bool is_in_strips;
    dnn_source file; /* opened when it is first needed */
    const dnn_data *data;
    dnn_output_binding destination; /* during a pass */
};

static int relay_count(const dnn_program *program)
{
    return program->input_count + program->model_output_count;
}

static bool write_file(dnn_sink *sink, size_t first, size_t count, const void *elements,
                       dnn_error *error)
{
    const dnn_relay *self = (const dnn_relay *)sink;
    size_t size = dnn_type_size(self->port->type);
    return dnn_temporary_write(self->file.descriptor, first * size, count * size, elements, error);
}

dnn_relay *dnn_relays_create(dnn_program *program, const dnn_plan *plan, dnn_error *error)
{
    dnn_relay *relays = dnn_heap_alloc(&program->heap, relay_count(program), sizeof *relays, error);
    for (int i = 0; relays && i < relay_count(program); i++) {
        int output = i - program->input_count;
        const dnn_port *port = output < 0 ? program->inputs[i] : program->outputs[output];
        relays[i] = (dnn_relay){
            {.write = write_file}, port, .file = {.name = "a temporary file", .size = UINT64_MAX}};
        relays[i].data = dnn_data_in_file(&program->heap, &relays[i].file, 0, port->type,
                                          (size_t)dnn_shape_count(&port->shape), error);
        if (!relays[i].data)
            return NULL;
    }
    for (int i = 0; relays && i < plan->step_count; i++) {
        const dnn_op *op = program->ops[plan->steps[i].op];
        if (!dnn_op_is_port(op))
            continue;
        int index = dnn_port_of(op)->index + (op->output_count > 0 ? 0 : program->input_count);
        if (index < relay_count(program)) {
            relays[index].step_count++;
            relays[index].is_in_strips = op->whole != NULL;
        }
    }
    return relays;
}

void dnn_relays_close(dnn_relay *relays, const dnn_program *program)
{
    for (int i = 0; relays && i < relay_count(program); i++) {
        if (relays[i].file.owns_descriptor)
            close(relays[i].file.descriptor);
    }
}

static bool is_scattered(const dnn_relay *self)
{
    return self->is_in_strips ||
           (self->port->is_planar && self->port->shape.dims[1] > 1 && self->step_count > 1);
}

static bool open_file(dnn_relay *self, dnn_error *error)
{
    if (!self->file.owns_descriptor)
        self->file.descriptor = dnn_temporary_file(error);
    self->file.owns_descriptor = self->file.descriptor >= 0;
    return self->file.owns_descriptor;
}

static bool copy_sample(const dnn_relay *self, dnn_input_binding from, dnn_output_binding to,
                        dnn_error *error)
{
    uint64_t elements[CHUNK_ELEMENTS];
    for (size_t done = 0; done < self->data->count; done += CHUNK_ELEMENTS) {
        size_t count = dnn_min_size(CHUNK_ELEMENTS, self->data->count - done);
        if (!dnn_data_read(from.data, from.first + done, count, self->port->type, elements,
                           error) ||
            !to.sink->write(to.sink, to.first + done, count, elements, error))
            return false;
    }
    return true;
}

bool dnn_relays_enter(dnn_relay *relays, const dnn_program *program, dnn_input_binding *inputs,
                      dnn_output_binding *outputs, dnn_error *error)
{
    for (int i = 0; i < program->input_count; i++) {
        dnn_relay *self = &relays[i];
        if (!is_scattered(self) || !inputs[i].data->is_sequential)
            continue;
        if (!open_file(self, error) ||
            !copy_sample(self, inputs[i], (dnn_output_binding){&self->sink, 0}, error))
            return false;
        inputs[i] = (dnn_input_binding){self->data, 0};
    }
    for (int i = 0; i < program->model_output_count; i++) {
        dnn_relay *self = &relays[program->input_count + i];
        if (!is_scattered(self) || !outputs[i].sink || !outputs[i].sink->is_sequential)
            continue;
        if (!open_file(self, error))
            return false;
        self->destination = outputs[i];
        outputs[i] = (dnn_output_binding){&self->sink, 0};
    }
    return true;
}

bool dnn_relays_leave(dnn_relay *relays, const dnn_program *program, dnn_output_binding *outputs,
                      bool ok, dnn_error *error)
{
    for (int i = 0; i < program->model_output_count; i++) {
        dnn_relay *self = &relays[program->input_count + i];
        if (outputs[i].sink != &self->sink)
            continue;
        outputs[i] = self->destination;
        ok = ok && copy_sample(self, (dnn_input_binding){self->data, 0}, outputs[i], error);
    }
    return ok;
}
