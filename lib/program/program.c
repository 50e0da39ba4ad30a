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
