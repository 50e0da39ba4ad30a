/* The kernel of recurrent layers. A work group takes one sequence through its steps, and its items
 * share the units. Each step has two phases, and the second sees all that the first has stored. */

kernel void run(STEP_ARGUMENTS)
{
    step_data data = STEP_DATA;
    int x = get_group_id(1);
    int units = parameters(op)->units;
    for (int y = first_row; y < end_row; y++) {
        for (int phase = 0; phase < 2; phase++) {
            for (int item = get_local_id(0); item * LANES < units; item += get_local_size(0))
                compute(&data, phase, y, x, item * LANES, min(units - item * LANES, LANES));
            barrier(CLK_GLOBAL_MEM_FENCE);
        }
    }
}
