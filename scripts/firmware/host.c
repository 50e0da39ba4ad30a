/* The host as a board. It counts nothing. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "board.h"

board_cost board_measure(void (*function)(void *), void *argument)
{
    function(argument);
    return (board_cost){0, 0};
}

void board_print(const char *text)
{
    fputs(text, stdout);
}

void board_print_number(uint32_t number)
{
    printf("%" PRIu32, number);
}

static void close_or_fail(FILE *file, const char *path, int is_complete)
{
    if (!file || fclose(file) != 0 || !is_complete) {
        printf("%s: cannot be read or written in full\n", path);
        exit(2);
    }
}

void board_read_file(const char *path, void *bytes, size_t count)
{
    FILE *file = fopen(path, "rb");
    close_or_fail(file, path, file && fread(bytes, 1, count, file) == count);
}

void board_write_file(const char *path, const void *bytes, size_t count)
{
    FILE *file = fopen(path, "wb");
    close_or_fail(file, path, file && fwrite(bytes, 1, count, file) == count);
}
