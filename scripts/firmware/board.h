/* What firmware needs of a board: board.c is for QEMU's, and host.c stands in for one. */
#ifndef BOARD_H
#define BOARD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct board_cost {
    uint32_t instructions, stack_bytes;
} board_cost;

/* Calls a function. The count is exact under run-firmware, and leaves out the call itself. */
board_cost board_measure(void (*function)(void *), void *argument);

void board_print(const char *text);
void board_print_number(uint32_t number);

/* These end the program if they fail. */
void board_read_file(const char *path, void *bytes, size_t count);
void board_write_file(const char *path, const void *bytes, size_t count);

#ifdef __cplusplus
}
#endif

#endif
