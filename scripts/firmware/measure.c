/* Runs the model "net" on the arena in the host's file arena.bin, and writes the arena back. Prints
 * what the run cost as JSON, and fails if it wrote outside the arena. */
#include <string.h>

#include "board.h"
#include "net.h"

/* The arena is aligned as the header asks, and no better. */
enum { GUARD_BYTES = 1024 + NET_ARENA_ALIGNMENT, GUARD = 0xa5 };

static uint8_t memory[GUARD_BYTES + NET_ARENA_BYTES + GUARD_BYTES] __attribute__((aligned(8)));

int main(void)
{
    uint8_t *arena = memory + GUARD_BYTES;
    memset(memory, GUARD, sizeof memory);
    board_read_file("arena.bin", arena, NET_ARENA_BYTES);
    board_cost cost = board_measure(net_run, arena);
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
