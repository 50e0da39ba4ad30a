#include "backends/opencl/launch.h"

#include <string.h>

#include "backends/opencl/conv.h"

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
    uint64_t bits = operand->pixel_bytes | DNN_CL_TABLE_ALIGNMENT;
    for (int row = 0; offsets && row < tensor->rows; row++) {
        offsets[row] = root->constant ? start + (tensor->root_row + row) * dnn_row_bytes(root) +
                                            tensor->row_offset * size
                                      : dnn_cl_arena_offset(arena, tensor, row);
        bits |= offsets[row];
    }
    operand->alignment = 1 << __builtin_ctzll(bits);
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

bool dnn_cl_launcher_create(dnn_cl_launcher *launcher, dnn_cl_description *description,
                            dnn_cl_device *device, const dnn_cl_arena *arena, dnn_error *error)
{
    const dnn_op *op = description->op;
    *launcher = (dnn_cl_launcher){0};
    if (!upload_constants(launcher, description, device, arena, error))
        return false;
    const dnn_tensor *operands[DNN_CL_BUFFERS] = {[OUTPUT] = op->outputs[0]};
    for (int i = 0; i < op->input_count; i++)
        operands[FIRST_INPUT + i] = op->inputs[i];
    for (int i = 0; i < DNN_CL_BUFFERS; i++)
        launcher->buffers[i] = dnn_tensor_is_in_arena(operands[i])
                                   ? dnn_cl_arena_buffer(arena, operands[i])
                                   : launcher->constants;
    return true;
}

static cl_int create_kernel(dnn_cl_launcher *self, const dnn_cl_device *device, cl_program program)
{
    const dnn_cl_api *cl = &device->cl;
    cl_int status;
    if (self->kernel)
        cl->ReleaseKernel(self->kernel);
    self->kernel = cl->CreateKernel(program, "run", &status);
    for (int i = 0; i < DNN_CL_BUFFERS && status == CL_SUCCESS; i++)
        status = cl->SetKernelArg(self->kernel, i, sizeof(cl_mem), &self->buffers[i]);
    size_t limit = 1;
    if (status == CL_SUCCESS)
        status = cl->GetKernelWorkGroupInfo(self->kernel, device->id, CL_KERNEL_WORK_GROUP_SIZE,
                                            sizeof limit, &limit, NULL);
    self->group_limit = dnn_min_size(limit, device->group_limit);
    return status;
}

/* `event` may be NULL. */
static bool enqueue(const dnn_cl_launcher *self, const dnn_cl_device *device, dnn_rows rows,
                    cl_event *event, dnn_error *error)
{
    const dnn_cl_api *cl = &device->cl;
    dnn_cl_grid grid =
        dnn_cl_grid_of(&self->work, device, self->group_limit, dnn_max(rows.end - rows.begin, 1));
    cl_int status = cl->SetKernelArg(self->kernel, FIRST_ROW, sizeof rows.begin, &rows.begin);
    if (status == CL_SUCCESS)
        status = cl->SetKernelArg(self->kernel, END_ROW, sizeof rows.end, &rows.end);
    if (status == CL_SUCCESS)
        status = cl->EnqueueNDRangeKernel(device->queue, self->kernel, 3, NULL, grid.items,
                                          grid.group, 0, NULL, event);
    return dnn_cl_check(status, "start the kernel", error);
}

bool dnn_cl_launcher_use(dnn_cl_launcher *launcher, const dnn_cl_variant *variant,
                         const dnn_cl_device *device, dnn_cl_programs *programs, dnn_error *error)
{
    const dnn_cl_program *program = dnn_cl_programs_get(programs, device, variant, error);
    launcher->work = variant->work;
    /* Some drivers finish compiling at the first launch, so one of no rows is made here. */
    return program &&
           dnn_cl_check(create_kernel(launcher, device, program->handle), "create the kernel",
                        error) &&
           enqueue(launcher, device, (dnn_rows){0, 0}, NULL, error);
}

void dnn_cl_launcher_release(dnn_cl_launcher *launcher, const dnn_cl_device *device)
{
    if (launcher->kernel)
        device->cl.ReleaseKernel(launcher->kernel);
    dnn_cl_release(device, launcher->constants);
    *launcher = (dnn_cl_launcher){0};
}

/* Releases the event. */
static bool add_time(const dnn_cl_device *device, cl_event event, double *ms, dnn_error *error)
{
    const dnn_cl_api *cl = &device->cl;
    cl_ulong start = 0;
    cl_ulong end = 0;
    cl_int status = cl->Finish(device->queue);
    if (status == CL_SUCCESS)
        status = cl->GetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start,
                                           NULL);
    if (status == CL_SUCCESS)
        status = cl->GetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    cl->ReleaseEvent(event);
    *ms += (double)(end - start) / 1e6;
    return dnn_cl_check(status, "time a kernel", error);
}

bool dnn_cl_launch(const dnn_cl_launcher *launcher, const dnn_cl_device *device, dnn_rows rows,
                   double *ms, dnn_error *error)
{
    int most_rows = dnn_cl_launch_rows(&launcher->work);
    for (dnn_rows part = {rows.begin}; part.begin < rows.end; part.begin = part.end) {
        cl_event event = NULL;
        part.end = part.begin + dnn_min(most_rows, rows.end - part.begin);
        if (!enqueue(launcher, device, part, ms ? &event : NULL, error) ||
            (ms && !add_time(device, event, ms, error)))
            return false;
    }
    return true;
}
