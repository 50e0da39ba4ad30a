/* An example: runs a classifier's self-test, and prints the class of its sample. It needs the files
 * of dnn-emit --self-test, with the default name, "net". */
#include "board.h"
#include "net.h"

static NET_ARENA(arena);

static void print_figure(const char *name, uint32_t figure)
{
    board_print(name);
    board_print_number(figure);
    board_print("\n");
}

int main(void)
{
    /* Real firmware would copy a sample to NET_INPUT0_OFFSET and call net_run(arena). */
    uint32_t wrong = net_self_test(arena);

    const NET_OUTPUT0_TYPE *scores = (const void *)((const uint8_t *)arena + NET_OUTPUT0_OFFSET);
    uint32_t best = 0;
    for (uint32_t i = 1; i < NET_OUTPUT0_BYTES / sizeof *scores; i++) {
        if (scores[i] > scores[best])
            best = i;
    }

    board_cost cost = board_measure(net_run, arena);
    print_figure("wrong_outputs ", wrong);
    print_figure("class ", best);
    print_figure("instructions ", cost.instructions);
    print_figure("stack_bytes ", cost.stack_bytes);
    return wrong != 0;
}
