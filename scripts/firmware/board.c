/* The core decides the board: microbit for the M0, mps3-an547 for the M55, and otherwise mps2. */
#include "board.h"

#include <string.h>

enum { SYS_OPEN = 1, SYS_CLOSE, SYS_WRITE0 = 4, SYS_WRITE, SYS_READ, SYS_EXIT_EXTENDED = 0x20 };
enum { READ_BINARY = 1, WRITE_BINARY = 5, APPLICATION_EXIT = 0x20026 };
enum { NANOSECONDS_PER_INSTRUCTION = 128, WATCHED_STACK_WORDS = 2048, UNUSED_STACK = 0x5ca1ab1e };

/* From board.ld. */
extern uint8_t data_start[], data_end[], data_in_flash[], bss_start[], bss_end[], stack_top[];

int main(void);

static volatile uint32_t *device(uint32_t address)
{
    return (volatile uint32_t *)address; // NOLINT(performance-no-int-to-ptr)
}

#if defined(__ARM_ARCH_6M__)
enum { TIMER_MHZ = 16, TIMER = 0x40008000 };

static void start_timer(void)
{
    *device(TIMER + 0x508) = 3; /* 32 bits */
    *device(TIMER + 0x510) = 0; /* no prescaler */
    *device(TIMER) = 1;
}

static uint32_t read_timer(void)
{
    *device(TIMER + 0x40) = 1; /* capture */
    return *device(TIMER + 0x540);
}
#elif defined(__ARM_FEATURE_MVE)
enum { TIMER_MHZ = 20, COUNTER = 0x59302018 };

static void start_timer(void)
{
    *device(COUNTER) = 0;
}

static uint32_t read_timer(void)
{
    return *device(COUNTER);
}
#else
enum { TIMER_MHZ = 25, TIMER = 0x40000000 };

static void start_timer(void)
{
    *device(TIMER + 8) = UINT32_MAX; /* it counts down from here */
    *device(TIMER) = 1;
}

static uint32_t read_timer(void)
{
    return ~*device(TIMER + 4);
}
#endif

static uint32_t ask_host(uint32_t request, const void *parameters)
{
    register uint32_t result __asm__("r0") = request;
    register const void *block __asm__("r1") = parameters;
    __asm__ volatile("bkpt 0xab" : "+r"(result) : "r"(block) : "memory");
    return result;
}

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
    __asm__ volatile("mov %0, sp" : "=r"(stack));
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

static void reset(void)
{
#if defined(__ARM_FP) || defined(__ARM_FEATURE_MVE)
    *device(0xe000ed88) |= 0xfU << 20; /* CPACR: the FPU and Helium */
    __asm__ volatile("dsb\nisb" ::: "memory");
#endif
    memcpy(data_start, data_in_flash, (size_t)(data_end - data_start));
    memset(bss_start, 0, (size_t)(bss_end - bss_start));
    start_timer();
    leave(main());
}

static void fault(void)
{
    board_print("hard fault\n");
    leave(3);
}

__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};
