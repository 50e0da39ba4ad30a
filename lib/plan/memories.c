#include "plan/memories.h"

#include <stdlib.h>

int dnn_plan_memory_at(const dnn_plan *plan, size_t offset)
{
    int memory = 0;
    while (memory + 1 < plan->options.memory_count && plan->map.starts[memory + 1] <= offset)
        memory++;
    return memory;
}

size_t dnn_plan_memory_end(const dnn_plan *plan, int memory)
{
    return memory + 1 < plan->options.memory_count ? plan->map.starts[memory + 1]
                                                   : plan->arena_bytes;
}

size_t dnn_fixed_bytes_in(const dnn_program *program, const dnn_memory_map *map, int memory)
{
    size_t scratch = dnn_program_scratch_bytes(program);
    size_t state = dnn_program_fixed_bytes(program) - scratch;
    return (memory == map->scratch_home ? scratch : 0) + (memory == map->state_home ? state : 0);
}

size_t dnn_plan_memory_bytes(const dnn_program *program, const dnn_plan *plan, int memory)
{
    return dnn_plan_memory_end(plan, memory) - plan->map.starts[memory] +
           dnn_fixed_bytes_in(program, &plan->map, memory);
}

uint64_t dnn_plan_excess(const dnn_program *program, const dnn_plan *plan)
{
    const dnn_plan_options *options = &plan->options;
    int last = options->memory_count - 1;
    uint64_t in_last = last >= 0 ? dnn_plan_memory_bytes(program, plan, last) : 0;
    if (last >= 0 && in_last > options->memories[last].bytes)
        return in_last - options->memories[last].bytes;
    uint64_t total = plan->arena_bytes + dnn_program_fixed_bytes(program);
    return options->budget && total > options->budget ? total - options->budget : 0;
}

/* Each element is touched at least once. */
static void share_out(uint64_t *accesses, const dnn_tensor *tensor, uint64_t count)
{
    uint64_t row_elements = (uint64_t)tensor->width * (uint64_t)tensor->channels;
    for (int row = 0; row < tensor->rows; row++)
        accesses[tensor->first_slot + row] +=
            dnn_max_size(row_elements, count / (uint64_t)tensor->rows);
}

/* A multiplication reads one element of each input. */
uint64_t *dnn_row_accesses(const dnn_program *program, dnn_error *error)
{
    uint64_t *accesses = dnn_alloc(program->slot_count, sizeof *accesses, error);
    for (int index = 0; accesses && index < program->op_count; index++) {
        const dnn_op *op = program->ops[index];
        for (int i = 0; i < op->input_count; i++) {
            bool is_added = op->family->pointwise_inputs >> i & 1;
            if (dnn_tensor_is_in_arena(op->inputs[i]))
                share_out(accesses, op->inputs[i], is_added ? 0 : dnn_op_macs(op));
        }
        for (int i = 0; i < op->output_count; i++)
            share_out(accesses, op->outputs[i], 0);
    }
    return accesses;
}

bool dnn_add_memory_figures(const dnn_program *program, const dnn_plan *plan,
                            dnn_plan_figures *figures, dnn_error *error)
{
    figures->memory_count = plan->options.memory_count;
    if (figures->memory_count == 0)
        return true;
    uint64_t *accesses = dnn_row_accesses(program, error);
    if (!accesses)
        return false;
    for (int i = 0; i < figures->memory_count; i++)
        figures->memories[i] = (dnn_memory_figures){
            .given = plan->options.memories[i], .bytes = dnn_plan_memory_bytes(program, plan, i)};
    for (int slot = 0; slot < program->slot_count; slot++)
        figures->memories[dnn_plan_memory_at(plan, plan->offsets[slot])].accesses += accesses[slot];
    free(accesses);
    return true;
}
