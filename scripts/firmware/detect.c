/* An example: runs a detector's self-test, and prints the boxes of its sample as dnn-decode would,
 * in hundredths. It needs the files of dnn-emit --self-test, with the default name, "net". */
#include "board.h"
#include "net.h"

enum { MOST_BOXES = 20 };

static NET_ARENA(arena);

static void print_hundredths(float value)
{
    board_print(" ");
    board_print_number((uint32_t)(value * 100 + 0.5F));
}

int main(void)
{
    /* Real firmware would call net_input0_from_pixels and net_run(arena). */
    uint32_t wrong = net_self_test(arena);

    static net_box boxes[MOST_BOXES];
    int count = net_find_boxes(arena, NET_THRESHOLD, NET_IOU, boxes, MOST_BOXES);
    board_print("index score x y width height\n");
    for (const net_box *box = boxes; box < boxes + count; box++) {
        board_print_number((uint32_t)box->index);
        print_hundredths(box->score);
        print_hundredths(box->left);
        print_hundredths(box->top);
        print_hundredths(box->right - box->left);
        print_hundredths(box->bottom - box->top);
        board_print("\n");
    }
    return wrong != 0;
}
