/* The kernel of every file that defines `compute`. */

#ifdef IN_TEAMS

/* A work group for each call. */
kernel void run(STEP_ARGUMENTS)
{
    local longs team[DNN_CL_LARGEST_TEAM];
    step_data data = STEP_DATA;
    data.team = team;
    int y = first_row + get_group_id(2);
    int channel = get_group_id(0) * LANES;
    if (y < end_row)
        compute(&data, y, get_group_id(1), channel, min(op->output.channels - channel, LANES));
}

#else

/* A GPU gets a work item for each call, with neighbours on adjacent channels. A CPU gets fewer
 * items, which then loop. */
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

#endif
