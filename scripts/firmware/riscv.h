/* The RISC-V part of board.c, for QEMU's virt. */

/* Under -icount shift=0, minstret advances by one for each instruction. */
enum { TIMER_MHZ = 1000, NANOSECONDS_PER_INSTRUCTION = 1 };

static uint32_t read_timer(void)
{
    uint32_t count;
    __asm__ volatile(".insn i 0x73, 2, %0, zero, -1278" : "=r"(count)); /* csrr minstret */
    return count;
}

/* The host knows a request by these three instructions, uncompressed and in one page. */
static uint32_t ask_host(uint32_t request, const void *parameters)
{
    register uint32_t result __asm__("a0") = request;
    register const void *block __asm__("a1") = parameters;
    __asm__ volatile(".balign 16\n"
                     ".option push\n"
                     ".option norvc\n"
                     "slli zero, zero, 31\n"
                     "ebreak\n"
                     "srai zero, zero, 7\n"
                     ".option pop"
                     : "+r"(result)
                     : "r"(block)
                     : "memory");
    return result;
}

#define READ_STACK_POINTER "mv %0, sp"

__asm__(".pushsection .vectors, \"ax\"\n"
        "la sp, stack_top\n"
        "la t0, 1f\n"
        ".insn i 0x73, 1, zero, t0, 0x305\n" /* csrw mtvec */
        "tail board_start\n"
        ".balign 4\n"
        "1: tail board_fault\n"
        ".popsection");
