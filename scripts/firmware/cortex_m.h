/* The Arm part of board.c. The core decides the board: microbit for the M0 and M0+, mps2-an505 for
 * the M23 and M33, mps3-an547 for the M55 and M85, and otherwise an older mps2. */

enum { NANOSECONDS_PER_INSTRUCTION = 128 }; /* -icount shift=7 */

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
#elif __ARM_ARCH >= 8
#ifdef __ARM_FEATURE_MVE
enum { TIMER_MHZ = 20, COUNTER = 0x59302018 };
#else
enum { TIMER_MHZ = 20, COUNTER = 0x50302018 };
#endif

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

#define READ_STACK_POINTER "mov %0, sp"

static void reset(void)
{
#if defined(__ARM_FP) || defined(__ARM_FEATURE_MVE)
    *device(0xe000ed88) |= 0xfU << 20; /* CPACR: the FPU and Helium */
    __asm__ volatile("dsb\nisb" ::: "memory");
#endif
    start_timer();
    board_start();
}

__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    void (*handlers[3])(void);
} vectors = {stack_top, {reset, board_fault, board_fault}};
