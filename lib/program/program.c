#include "program/program.h"

void dnn_program_release(dnn_program *program)
{
    dnn_heap_release(&program->heap);
    *program = (dnn_program){0};
}

size_t dnn_program_scratch_bytes(const dnn_program *program)
{
    size_t bytes = 0;
    for (int i = 0; i < program->op_count; i++)
        bytes = dnn_max_size(bytes, program->ops[i]->kernel.scratch_bytes);
    return dnn_round_up(bytes, program->target->alignment);
}

uint64_t dnn_program_macs(const dnn_program *program)
{
    uint64_t macs = 0;
    for (int i = 0; i < program->op_count; i++)
        macs += dnn_op_macs(program->ops[i]);
    return macs;
}

bool dnn_has_port_in_strips(const dnn_program *program, const dnn_family *family)
{
    for (int i = 0; i < program->op_count; i++) {
        if (program->ops[i]->family == family && program->ops[i]->whole)
            return true;
    }
    return false;
}

dnn_op *dnn_state_port(const dnn_program *program, const dnn_family *family, int index)
{
    int end = family == &dnn_load_family ? program->input_count : program->model_output_count;
    dnn_op **op = program->ops;
    while ((*op)->family != family || dnn_port_of(*op)->index != end - program->state_count + index)
        op++;
    return *op;
}

/* Emitted code keeps it as its first layers read it, which may be in integers. */
size_t dnn_program_state_bytes(const dnn_program *program)
{
    size_t bytes = 0;
    for (int i = 0; i < program->state_count; i++) {
        const dnn_op *load = dnn_state_port(program, &dnn_load_family, i);
        const dnn_port *port = dnn_port_of(load);
        bytes += dnn_target_has(program->target, DNN_CONTIGUOUS_PORTS)
                     ? dnn_tensor_bytes(load->outputs[0])
                     : (size_t)dnn_shape_count(&port->shape) * dnn_type_size(port->type);
    }
    return bytes;
}

size_t dnn_program_fixed_bytes(const dnn_program *program)
{
    bool holds_state = dnn_target_has(program->target, DNN_CONTIGUOUS_PORTS);
    return dnn_program_scratch_bytes(program) +
           (holds_state ? dnn_program_state_bytes(program) : 0);
}
