/* How a kernel's work is spread over work items. */
#ifndef DNN_OPENCL_WORK_H
#define DNN_OPENCL_WORK_H

#include "backends/opencl/device.h"

/* Mesa's llvmpipe silently ends every loop once a work item's loops have made 65,535 turns in all.
 * Our counts of turns are rough, so they are kept to half of that. */
enum { DNN_CL_MOST_TURNS = 1 << 15 };

typedef enum dnn_cl_spread {
    DNN_CL_SWEEP,  /* kernels/sweep.cl */
    DNN_CL_TEAMS,  /* the same, with a work group for each call of `compute` */
    DNN_CL_STEPS,  /* kernels/steps.cl */
    DNN_CL_TILES,  /* kernels/conv.cl */
    DNN_CL_BLOCKS, /* kernels/blocks.cl */
} dnn_cl_spread;

typedef struct dnn_cl_work {
    dnn_cl_spread spread;
    int pixel_items, row_items; /* as in dnn_cl_layer */
    int64_t turns;              /* that an item's loops make for one call, tile or block */
    int group_items;            /* of a team, a block or a sequence */
    int tile_pixels;            /* of a tile or block */
    int channel_tiles, groups;  /* sets of near tiles; or blocks, in each group of channels */
} dnn_cl_work;

typedef struct dnn_cl_grid {
    size_t items[3], group[3];
} dnn_cl_grid;

/* `group_limit` is the most work items that the kernel allows in a group. */
dnn_cl_grid dnn_cl_grid_of(const dnn_cl_work *work, const dnn_cl_device *device, size_t group_limit,
                           int rows);

/* The most rows that one launch may take. */
int dnn_cl_launch_rows(const dnn_cl_work *work);

#endif
