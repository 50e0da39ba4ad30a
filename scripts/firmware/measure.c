/* Runs the model "net" on the arena in the host's file arena.bin, and writes the arena back. Prints
 * what the run cost as JSON, and fails if it wrote outside the arena. Streamed inputs and outputs
 * are in ports.bin, at the places that ports.h lists, and copying their rows is part of the cost.
 */
#include <string.h>

#include "board.h"
#include "net.h"

/* The arena is aligned as the header asks, and no better. */
enum { GUARD_BYTES = 1024 + NET_ARENA_ALIGNMENT, GUARD = 0xa5 };

static uint8_t memory[GUARD_BYTES + NET_ARENA_BYTES + GUARD_BYTES] __attribute__((aligned(8)));

#ifdef NET_STREAMS_ROWS
typedef struct port {
    size_t offset, columns, column_bytes;
} port;

#include "ports.h"

static uint8_t ports[PORT_BYTES] __attribute__((aligned(8)));

static uint8_t *place_of(const port *port, int32_t row, int32_t column)
{
    return ports + port->offset +
           ((size_t)row * port->columns + (size_t)column) * port->column_bytes;
}

static int read_row(void *context, int input, int32_t row, int32_t first_column, int32_t columns,
                    void *elements)
{
    (void)context;
    const port *from = &inputs[input];
    memcpy(elements, place_of(from, row, first_column), (size_t)columns * from->column_bytes);
    return 1;
}

static int write_row(void *context, int output, int32_t row, int32_t first_column, int32_t columns,
                     const void *elements)
{
    (void)context;
    const port *to = &outputs[output];
    memcpy(place_of(to, row, first_column), elements, (size_t)columns * to->column_bytes);
    return 1;
}

static void run_streamed(void *arena)
{
    static const net_io io = {.read = read_row, .write = write_row};
    net_run(arena, &io);
}

static board_cost measure(void *arena)
{
    board_read_file("ports.bin", ports, sizeof ports);
    board_cost cost = board_measure(run_streamed, arena);
    board_write_file("ports.bin", ports, sizeof ports);
    return cost;
}
#else
static board_cost measure(void *arena)
{
    return board_measure(net_run, arena);
}
#endif

int main(void)
{
    uint8_t *arena = memory + GUARD_BYTES;
    memset(memory, GUARD, sizeof memory);
    board_read_file("arena.bin", arena, NET_ARENA_BYTES);
    board_cost cost = measure(arena);
    for (int i = 0; i < GUARD_BYTES; i++) {
        if (memory[i] != GUARD || arena[NET_ARENA_BYTES + i] != GUARD) {
            board_print("a byte outside the arena was written\n");
            return 1;
        }
    }
    board_write_file("arena.bin", arena, NET_ARENA_BYTES);
    board_print("{\"instructions\": ");
    board_print_number(cost.instructions);
    board_print(", \"stack_bytes\": ");
    board_print_number(cost.stack_bytes);
    board_print("}\n");
    return 0;
}
