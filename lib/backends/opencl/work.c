#include "backends/opencl/work.h"

#include <limits.h>

enum { GPU_GROUP_ITEMS = 128 }; /* a whole number of warps or wavefronts */

static int64_t calls_per_item(const dnn_cl_work *work)
{
    return dnn_clamp(DNN_CL_MOST_TURNS / work->turns, 1, INT_MAX);
}

/* Enough items to keep the cores busy and the loops short. */
static dnn_cl_grid sweep_for_cpu(const dnn_cl_work *work, const dnn_cl_tuning *tuning, int rows)
{
    int64_t calls = calls_per_item(work);
    size_t for_cores = dnn_divide_up(tuning->least_items, rows);
    int64_t pixels_per_item = dnn_clamp(calls / work->pixel_items, 1, INT_MAX);
    size_t across = dnn_max_size(for_cores, dnn_divide_up(work->row_items, pixels_per_item));
    across = dnn_min_size(across, work->row_items);
    size_t within = dnn_max_size(dnn_divide_up((int64_t)for_cores, (int64_t)across),
                                 dnn_divide_up(work->pixel_items, calls));
    return (dnn_cl_grid){{dnn_min_size(within, work->pixel_items), across, rows}, {1, 1, 1}};
}

static dnn_cl_grid in_groups(dnn_cl_grid grid, size_t room, size_t depth_limit)
{
    for (int axis = 0; axis < 3; axis++) {
        room = axis == 0 ? room : dnn_min_size(room, depth_limit);
        for (; room > 1 && grid.group[axis] < grid.items[axis]; room /= 2)
            grid.group[axis] *= 2;
        grid.items[axis] = dnn_round_up(grid.items[axis], grid.group[axis]);
    }
    return grid;
}

static size_t pixel_tiles(const dnn_cl_work *work, int rows)
{
    return dnn_divide_up((int64_t)rows * work->row_items, work->tile_pixels);
}

dnn_cl_grid dnn_cl_grid_of(const dnn_cl_work *work, const dnn_cl_device *device, size_t group_limit,
                           int rows)
{
    const dnn_cl_tuning *tuning = &device->tuning;
    size_t room = tuning->is_gpu ? dnn_min_size(GPU_GROUP_ITEMS, group_limit) : 1;
    size_t members = work->group_items;
    while (members > group_limit && work->spread != DNN_CL_BLOCKS)
        members /= 2;
    switch (work->spread) {
    case DNN_CL_TEAMS:
        return (dnn_cl_grid){{members * work->pixel_items, work->row_items, rows}, {members, 1, 1}};
    case DNN_CL_STEPS:
        return (dnn_cl_grid){{members, work->row_items, 1}, {members, 1, 1}};
    case DNN_CL_TILES:
        return in_groups(
            (dnn_cl_grid){{pixel_tiles(work, rows), work->channel_tiles, 1}, {1, 1, 1}}, room,
            device->depth_limit);
    case DNN_CL_BLOCKS:
        return (dnn_cl_grid){{members * pixel_tiles(work, rows), work->channel_tiles, work->groups},
                             {members, 1, 1}};
    default:
        if (!tuning->is_gpu)
            return sweep_for_cpu(work, tuning, rows);
        return in_groups((dnn_cl_grid){{work->pixel_items, work->row_items, rows}, {1, 1, 1}}, room,
                         device->depth_limit);
    }
}

int dnn_cl_launch_rows(const dnn_cl_work *work)
{
    return work->spread == DNN_CL_STEPS ? (int)calls_per_item(work) : INT_MAX;
}
