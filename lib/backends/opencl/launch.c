#include "backends/opencl/launch.h"

#include <string.h>

#include "backends/opencl/conv.h"
#include "ops/conv.h"

enum { GPU_GROUP_ITEMS = 64 }; /* a whole number of warps or wavefronts */

/* In the order of STEP_ARGUMENTS in kernels/common.cl. */
enum { CONSTANTS, FIRST_INPUT, OUTPUT = FIRST_INPUT + DNN_CL_MAX_INPUTS, FIRST_ROW, END_ROW };

/* A constant operand joins the tables. */
static void add_rows(dnn_cl_tables *tables, const dnn_cl_arena *arena, const dnn_tensor *tensor,
                     dnn_cl_operand *operand)
{
    if (!tensor)
        return;
    const dnn_tensor *root = tensor->root;
    size_t size = dnn_type_size(root->type);
    dnn_cl_table start = 0;
    void *elements =
        root->constant ? dnn_cl_tables_add(tables, root->constant->count, size, &start) : NULL;
    if (elements && !dnn_data_read(root->constant, 0, root->constant->count, root->type, elements,
                                   tables->error))
        tables->failed = true;
    uint64_t *offsets =
        dnn_cl_tables_add(tables, tensor->rows, sizeof *offsets, &operand->row_offsets);
    for (int row = 0; offsets && row < tensor->rows; row++) {
        offsets[row] = root->constant ? start + (tensor->root_row + row) * dnn_row_bytes(root) +
                                            tensor->row_offset * size
                                      : dnn_cl_arena_offset(arena, tensor, row);
    }
}

static bool upload_constants(dnn_cl_launcher *self, dnn_cl_description *description,
                             dnn_cl_device *device, const dnn_cl_arena *arena, dnn_error *error)
{
    dnn_cl_tables *tables = &description->tables;
    dnn_cl_layer *layer = &description->layer;
    for (int i = 0; i < description->op->input_count; i++) {
        if (!dnn_op_packs(description->op, i))
            add_rows(tables, arena, description->op->inputs[i], &layer->inputs[i]);
    }
    add_rows(tables, arena, description->op->outputs[0], &layer->output);
    if (tables->failed)
        return false;
    if (description->weight_bytes > 0)
        dnn_cl_conv_of(description)->weights = (dnn_cl_table)tables->size;
    memcpy(tables->bytes, layer, sizeof *layer);
    memcpy(tables->bytes + sizeof *layer, description->parameters, DNN_CL_PARAMETER_BYTES);
    self->constants = dnn_cl_allocate(
        device, CL_MEM_READ_ONLY, tables->size + description->weight_bytes, "the weights", error);
    return self->constants &&
           dnn_cl_upload(device, self->constants, 0, tables->size, tables->bytes, error) &&
           (description->weight_bytes == 0 ||
            dnn_cl_upload_weights(description, self->constants, error));
}

static cl_int create_kernel(dnn_cl_launcher *self, const dnn_cl_device *device, cl_program program,
                            const dnn_cl_arena *arena, const dnn_op *op)
{
    const dnn_cl_api *cl = &device->cl;
    const dnn_tensor *operands[] = {[OUTPUT] = op->outputs[0]};
    for (int i = 0; i < op->input_count; i++)
        operands[FIRST_INPUT + i] = op->inputs[i];
    cl_int status;
    self->kernel = cl->CreateKernel(program, "run", &status);
    for (int i = 0; i < DNN_COUNT(operands) && status == CL_SUCCESS; i++) {
        cl_mem buffer = dnn_tensor_is_in_arena(operands[i])
                            ? dnn_cl_arena_buffer(arena, operands[i])
                            : self->constants;
        status = cl->SetKernelArg(self->kernel, i, sizeof buffer, &buffer);
    }
    size_t limit = 1;
    if (status == CL_SUCCESS && device->tuning.is_gpu)
        status = cl->GetKernelWorkGroupInfo(self->kernel, device->id, CL_KERNEL_WORK_GROUP_SIZE,
                                            sizeof limit, &limit, NULL);
    self->group_limit = dnn_min_size(GPU_GROUP_ITEMS, dnn_min_size(limit, device->group_limit));
    return status;
}

bool dnn_cl_launcher_create(dnn_cl_launcher *launcher, dnn_cl_description *description,
                            dnn_cl_device *device, const dnn_cl_arena *arena,
                            dnn_cl_programs *programs, dnn_error *error)
{
    const dnn_cl_layer *layer = &description->layer;
    *launcher = (dnn_cl_launcher){.pixel_items = layer->pixel_items,
                                  .row_items = layer->row_items,
                                  .recurs = description->op->family->recurs};
    if (strcmp(description->variant.source, "conv") == 0) {
        launcher->channel_tiles =
            dnn_cl_conv_of(description)->group_tiles * dnn_conv_of(description->op)->groups;
        launcher->near_tiles = dnn_cl_conv_of(description)->near_tiles;
        launcher->tile_pixels = description->tile_pixels;
    }
    if (!upload_constants(launcher, description, device, arena, error))
        return false;
    const dnn_cl_program *program =
        dnn_cl_programs_get(programs, device, &description->variant, error);
    if (!program ||
        !dnn_cl_check(create_kernel(launcher, device, program->handle, arena, description->op),
                      "create the kernel", error))
        return false;
    /* Some drivers finish compiling at the first launch. That belongs in the cache, not in a pass.
     */
    return dnn_cl_launch(launcher, device, (dnn_rows){0, 0}, NULL, error);
}

void dnn_cl_launcher_release(dnn_cl_launcher *launcher, const dnn_cl_device *device)
{
    if (launcher->kernel)
        device->cl.ReleaseKernel(launcher->kernel);
    dnn_cl_release(device, launcher->constants);
    *launcher = (dnn_cl_launcher){0};
}

/* The work items along each axis, before they are made into whole groups. */
static void count_items(const dnn_cl_launcher *self, const dnn_cl_device *device, int rows,
                        size_t items[3])
{
    if (self->channel_tiles > 0) {
        items[0] = device->tuning.is_gpu ? self->near_tiles : 1;
        items[1] = dnn_divide_up((int64_t)rows * self->row_items, self->tile_pixels);
        items[2] = dnn_divide_up(self->channel_tiles, self->near_tiles);
        return;
    }
    items[0] = self->pixel_items;
    items[1] = self->row_items;
    items[2] = rows;
    if (!device->tuning.is_gpu) {
        int64_t per_row = dnn_divide_up(device->tuning.least_items, rows);
        items[1] = dnn_min_size(items[1], per_row);
        items[0] = dnn_min_size(items[0], dnn_divide_up(per_row, (int64_t)items[1]));
    }
}

/* `group` starts as ones. A recurrent layer has one group for each sequence. */
static void make_groups(const dnn_cl_launcher *self, const dnn_cl_device *device, int rows,
                        size_t items[3], size_t group[3])
{
    size_t room = self->group_limit;
    if (self->recurs) {
        items[0] = group[0] = dnn_min_size(room, self->pixel_items);
        items[1] = self->row_items;
        items[2] = 1;
        return;
    }
    count_items(self, device, rows, items);
    for (int axis = 0; axis < 3; axis++) {
        for (; room > 1 && group[axis] < items[axis]; room /= 2)
            group[axis] *= 2;
        items[axis] = dnn_round_up(items[axis], group[axis]);
    }
}

bool dnn_cl_launch(const dnn_cl_launcher *launcher, const dnn_cl_device *device, dnn_rows rows,
                   cl_event *event, dnn_error *error)
{
    const dnn_cl_api *cl = &device->cl;
    size_t items[3];
    size_t group[] = {1, 1, 1};
    make_groups(launcher, device, dnn_max(rows.end - rows.begin, 1), items, group);
    cl_int status = cl->SetKernelArg(launcher->kernel, FIRST_ROW, sizeof rows.begin, &rows.begin);
    if (status == CL_SUCCESS)
        status = cl->SetKernelArg(launcher->kernel, END_ROW, sizeof rows.end, &rows.end);
    if (status == CL_SUCCESS)
        status = cl->EnqueueNDRangeKernel(device->queue, launcher->kernel, 3, NULL, items, group, 0,
                                          NULL, event);
    return dnn_cl_check(status, "start the kernel", error);
}
