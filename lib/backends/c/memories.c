/* Where things lie in the firmware's one arena, or in its several memories. */
#include <string.h>

#include "backends/c/writer.h"
#include "plan/memories.h"

int dnn_place_bits(const dnn_program *program, const dnn_plan *plan)
{
    size_t most = 0;
    for (int i = 0; i < dnn_max(plan->options.memory_count, 1); i++)
        most = dnn_max_size(most, dnn_plan_memory_bytes(program, plan, i));
    return dnn_bit_length(most);
}

static size_t start_of(const dnn_writer *self, int memory)
{
    return (size_t)memory << self->place_bits;
}

/* For an offset of the plan that is within this memory's rows, or at their end. */
static size_t place_in(const dnn_writer *self, int memory, size_t offset)
{
    const dnn_memory_map *map = &self->plan->map;
    size_t scratch = memory == map->scratch_home ? dnn_program_scratch_bytes(self->program) : 0;
    return start_of(self, memory) + scratch + offset - map->starts[memory];
}

static size_t end_of_rows(const dnn_writer *self, int memory)
{
    return place_in(self, memory, dnn_plan_memory_end(self->plan, memory));
}

size_t dnn_highest_place(const dnn_writer *self)
{
    return end_of_rows(self, dnn_max(self->plan->options.memory_count - 1, 0));
}

size_t dnn_row_place(const dnn_writer *self, const dnn_tensor *tensor, int row)
{
    size_t within = (size_t)tensor->row_offset * dnn_type_size(tensor->type);
    if (tensor->root->constant)
        return (size_t)(tensor->root_row + row) * dnn_row_bytes(tensor->root) + within;
    size_t offset = self->plan->offsets[tensor->first_slot + row];
    return place_in(self, dnn_plan_memory_at(self->plan, offset), offset) + within;
}

size_t dnn_state_home(const dnn_writer *self, int state)
{
    size_t home = end_of_rows(self, self->plan->map.state_home);
    for (int i = 0; i < state; i++)
        home += dnn_port_bytes(dnn_state_port(self->program, &dnn_load_family, i));
    return home;
}

void dnn_define_places(const dnn_writer *self, FILE *file)
{
    if (dnn_has_memories(self))
        fprintf(file, "#define MCU_PLACE_BITS %d\n#define MCU_SCRATCH %zuu\n", self->place_bits,
                start_of(self, self->plan->map.scratch_home));
}

static const char ONE_ARENA[] =
    "/* The arena's size and alignment. Between runs, only its last @_STATE_BYTES are needed. */\n"
    "#define @_ARENA_BYTES %zu\n"
    "#define @_ARENA_ALIGNMENT %zu\n"
    "#define @_STATE_BYTES %zu\n"
    "\n"
    "/* `static @_ARENA(arena);` defines an arena. If the build defines @_ARENA_SECTION or\n"
    " * @_CONSTANTS_SECTION as a string, the arena or the weights go in that section. */\n"
    "#ifdef @_ARENA_SECTION\n"
    "#define @_IN_ARENA_SECTION __attribute__((section(@_ARENA_SECTION)))\n"
    "#else\n"
    "#define @_IN_ARENA_SECTION\n"
    "#endif\n"
    "#define @_ARENA(name) uint%zu_t name[(@_ARENA_BYTES + %zu) / %zu] @_IN_ARENA_SECTION\n";

static const char SEVERAL_MEMORIES[] =
    "/* The arena is an array of pointers to these memories, each aligned to @_ARENA_ALIGNMENT.\n"
    " * `static @_MEMORY0(name);` defines one. Between runs, only the last @_STATE_BYTES of\n"
    " * memory @_STATE_MEMORY are needed. */\n"
    "#define @_MEMORIES %d\n"
    "#define @_ARENA_ALIGNMENT %zu\n"
    "#define @_STATE_BYTES %zu\n"
    "#define @_STATE_MEMORY %d\n";

static void declare_memory(const dnn_writer *self, FILE *file, int memory)
{
    const char *name = self->plan->options.memories[memory].name;
    size_t bytes = dnn_plan_memory_bytes(self->program, self->plan, memory);
    size_t alignment = self->program->target->alignment;
    dnn_write_code(self, file, "\n#define @_MEMORY%d_NAME ", memory);
    dnn_write_string(file, name, strlen(name));
    dnn_write_code(self, file,
                   "\n#define @_MEMORY%d_BYTES %zu\n#define @_MEMORY%d(name) uint%zu_t name[%zu]\n",
                   memory, bytes, memory, 8 * alignment,
                   dnn_round_up(dnn_max_size(bytes, 1), alignment) / alignment);
}

void dnn_declare_arena(const dnn_writer *self, FILE *file)
{
    size_t alignment = self->program->target->alignment;
    size_t state_bytes = dnn_program_state_bytes(self->program);
    if (!dnn_has_memories(self)) {
        dnn_write_code(self, file, ONE_ARENA, dnn_plan_memory_bytes(self->program, self->plan, 0),
                       alignment, state_bytes, 8 * alignment, alignment - 1, alignment);
        return;
    }
    dnn_write_code(self, file, SEVERAL_MEMORIES, self->plan->options.memory_count, alignment,
                   state_bytes, self->plan->map.state_home);
    for (int i = 0; i < self->plan->options.memory_count; i++)
        declare_memory(self, file, i);
}

void dnn_declare_place(const dnn_writer *self, FILE *file, const char *stem, size_t place)
{
    int memory = (int)(place >> self->place_bits);
    if (dnn_has_memories(self))
        dnn_write_code(self, file, "#define @_%s_MEMORY %d\n", stem, memory);
    dnn_write_code(self, file, "#define @_%s_OFFSET %zu\n", stem, place - start_of(self, memory));
}

dnn_c_text dnn_declared_address(const dnn_writer *self, const char *side, int index)
{
    dnn_c_text memory = dnn_c_printf("[@_%s%d_MEMORY]", side, index);
    return dnn_c_printf("(uint8_t *)arena%s + @_%s%d_OFFSET",
                        dnn_has_memories(self) ? memory.text : "", side, index);
}
