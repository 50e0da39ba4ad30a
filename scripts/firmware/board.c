/* QEMU's boards, which reach the host's console and files by semihosting. */
#include "board.h"

#include <string.h>

enum { SYS_OPEN = 1, SYS_CLOSE, SYS_WRITE0 = 4, SYS_WRITE, SYS_READ, SYS_EXIT_EXTENDED = 0x20 };
enum { READ_BINARY = 1, WRITE_BINARY = 5, APPLICATION_EXIT = 0x20026 };
enum { WATCHED_STACK_WORDS = 2048, UNUSED_STACK = 0x5ca1ab1e };

/* From board.ld. */
extern uint8_t data_start[], data_end[], data_in_flash[], bss_start[], bss_end[], stack_top[];

int main(void);
void board_start(void);
void board_fault(void);

#ifdef __riscv
#include "riscv.h"
#else
#include "cortex_m.h"
#endif

static void leave(int status)
{
    const uint32_t reason[] = {APPLICATION_EXIT, (uint32_t)status};
    ask_host(SYS_EXIT_EXTENDED, reason);
}

void board_print(const char *text)
{
    ask_host(SYS_WRITE0, text);
}

void board_print_number(uint32_t number)
{
    char digits[11] = {0};
    char *first = &digits[10];
    do {
        *--first = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    board_print(first);
}

static void transfer(uint32_t request, uint32_t mode, const char *path, const void *bytes,
                     size_t count)
{
    const uint32_t opening[] = {(uint32_t)path, mode, strlen(path)};
    const uint32_t block[] = {ask_host(SYS_OPEN, opening), (uint32_t)bytes, count};
    if (block[0] == UINT32_MAX || ask_host(request, block) != 0) {
        board_print(path);
        board_print(": cannot be read or written in full\n");
        leave(2);
    }
    ask_host(SYS_CLOSE, block);
}

void board_read_file(const char *path, void *bytes, size_t count)
{
    transfer(SYS_READ, READ_BINARY, path, bytes, count);
}

void board_write_file(const char *path, const void *bytes, size_t count)
{
    transfer(SYS_WRITE, WRITE_BINARY, path, bytes, count);
}

__attribute__((noinline)) static board_cost cost_of(void (*volatile function)(void *),
                                                    void *argument)
{
    volatile uint32_t *stack;
    __asm__ volatile(READ_STACK_POINTER : "=r"(stack));
    for (int i = 1; i <= WATCHED_STACK_WORDS; i++)
        stack[-i] = UNUSED_STACK;
    uint32_t start = read_timer();
    function(argument);
    uint32_t ticks = read_timer() - start;
    int words = WATCHED_STACK_WORDS;
    while (words > 0 && stack[-words] == UNUSED_STACK)
        words--;
    const uint32_t scale = TIMER_MHZ * NANOSECONDS_PER_INSTRUCTION;
    return (board_cost){(uint32_t)((ticks * UINT64_C(1000) + scale / 2) / scale), 4U * words};
}

static void do_nothing(void *argument)
{
    (void)argument;
}

board_cost board_measure(void (*function)(void *), void *argument)
{
    board_cost cost = cost_of(function, argument);
    cost.instructions -= cost_of(do_nothing, argument).instructions;
    return cost;
}

void board_start(void)
{
    memcpy(data_start, data_in_flash, (size_t)(data_end - data_start));
    memset(bss_start, 0, (size_t)(bss_end - bss_start));
    leave(main());
}

void board_fault(void)
{
    board_print("hard fault\n");
    leave(3);
}
