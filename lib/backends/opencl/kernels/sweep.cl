/* The kernel of every file that defines `compute`. A GPU gets a work item for each call, with
 * neighbours on adjacent channels. A CPU gets fewer items, which then loop. */

kernel void run(STEP_ARGUMENTS)
{
    step_data data = STEP_DATA;
    int y = first_row + get_global_id(2);
    if (y >= end_row)
        return;
    for (int x = get_global_id(1); x < op->row_items; x += get_global_size(1)) {
        for (int item = get_global_id(0); item < op->pixel_items; item += get_global_size(0))
            compute(&data, y, x, item * LANES, min(op->output.channels - item * LANES, LANES));
    }
}
