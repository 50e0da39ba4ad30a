#include "backends/opencl/opencl.h"

#include <stdlib.h>

#include "backends/opencl/host.h"
#include "backends/opencl/tune.h"
#include "base/threads.h"

typedef struct opencl {
    dnn_backend backend;
    const dnn_program *program;
    const dnn_plan *plan;
    dnn_cl_device device;
    dnn_cl_arena arena;
    dnn_cl_programs programs;
    dnn_cl_host host;
    dnn_cl_launcher *launchers; /* per operation; without a kernel for the host's */
} opencl;

static bool run_on_host(const opencl *self, const dnn_step *step, const dnn_input_binding *inputs,
                        const dnn_output_binding *outputs, dnn_error *error)
{
    const dnn_op *op = self->program->ops[step->op];
    if (op->family == &dnn_store_family && !outputs[dnn_port_of(op)->index].sink)
        return true;
    double *op_ms = self->backend.op_ms;
    double start = dnn_clock_ms();
    bool ok = dnn_cl_host_run(&self->host, op, step->rows, inputs, outputs, error);
    if (op_ms)
        op_ms[step->op] += dnn_clock_ms() - start;
    return ok;
}

static bool run(dnn_backend *backend, const dnn_input_binding *inputs,
                const dnn_output_binding *outputs, dnn_error *error)
{
    const opencl *self = (const opencl *)backend;
    bool ok = true;
    for (int i = 0; ok && i < self->plan->step_count; i++) {
        const dnn_step *step = &self->plan->steps[i];
        const dnn_cl_launcher *launcher = &self->launchers[step->op];
        double *ms = backend->op_ms ? &backend->op_ms[step->op] : NULL;
        if (!launcher->kernel)
            ok = run_on_host(self, step, inputs, outputs, error);
        else if (!dnn_cl_launch(launcher, &self->device, step->rows, ms, error))
            ok = dnn_fail_at(error, "layer '%s'", self->program->ops[step->op]->name);
    }
    return ok && dnn_cl_finish(&self->device, error);
}

static bool leave_to_host(opencl *self, const dnn_op *op, dnn_error *error)
{
    if (op->family->reference->pack)
        return dnn_fail_as(error, DNN_ERROR_NOT_FOR_OPENCL, "%s cannot run this %s",
                           self->device.facts.name, op->family->name);
    dnn_note(error, "layer '%s' runs on the host: %s has no kernel for this %s", op->name,
             self->device.facts.name, op->family->name);
    self->backend.facts.host_fallbacks++;
    return true;
}

static dnn_rows largest_band(const dnn_plan *plan, int op)
{
    dnn_rows largest = {0, 0};
    for (const dnn_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        if (step->op == op && step->rows.end - step->rows.begin > largest.end - largest.begin)
            largest = step->rows;
    }
    return largest;
}

static bool prepare_operations(opencl *self, dnn_error *error)
{
    for (int i = 0; i < self->program->op_count; i++) {
        const dnn_op *op = self->program->ops[i];
        if (dnn_op_is_port(op))
            continue;
        dnn_cl_description description = {.op = op, .device = &self->device, .tables.error = error};
        dnn_cl_describe(&description);
        bool ok = !description.tables.failed;
        if (ok && description.variant.source)
            ok = dnn_cl_launcher_create(&self->launchers[i], &description, &self->device,
                                        &self->arena, error) &&
                 dnn_cl_tune(&self->launchers[i], &description, largest_band(self->plan, i),
                             &self->programs, error);
        else if (ok)
            ok = leave_to_host(self, op, error);
        dnn_cl_description_release(&description);
        if (!ok)
            return dnn_fail_at(error, "layer '%s'", op->name);
    }
    return true;
}

static bool prepare_host(opencl *self, dnn_error *error)
{
    self->host = (dnn_cl_host){&self->device, &self->arena};
    for (int i = 0; i < self->plan->step_count; i++) {
        const dnn_step *step = &self->plan->steps[i];
        if (!self->launchers[step->op].kernel)
            dnn_cl_host_expect(&self->host, self->program->ops[step->op], step->rows);
    }
    return dnn_cl_host_start(&self->host, error);
}

static void destroy(dnn_backend *backend)
{
    opencl *self = (opencl *)backend;
    if (self->device.queue) /* a failed pass may have left copies to the host in it */
        self->device.cl.Finish(self->device.queue);
    for (int i = 0; self->launchers && i < self->program->op_count; i++)
        dnn_cl_launcher_release(&self->launchers[i], &self->device);
    free(self->launchers);
    dnn_cl_host_release(&self->host);
    dnn_cl_programs_release(&self->programs, &self->device);
    dnn_cl_arena_release(&self->arena, &self->device);
    dnn_cl_device_close(&self->device);
    free(self);
}

dnn_backend *dnn_opencl_create(const dnn_program *program, const dnn_plan *plan,
                               const dnn_run_options *options, dnn_error *error)
{
    opencl *self = dnn_alloc(1, sizeof *self, error);
    if (!self)
        return NULL;
    *self = (opencl){{.run = run, .destroy = destroy}, program, plan};
    self->launchers = dnn_alloc(program->op_count, sizeof *self->launchers, error);
    if (!self->launchers || !dnn_cl_device_open(&self->device, options->device, error) ||
        !dnn_cl_arena_create(&self->arena, &self->device, plan, error) ||
        !prepare_operations(self, error) || !prepare_host(self, error) ||
        !dnn_cl_finish(&self->device, error)) {
        destroy(&self->backend);
        return NULL;
    }
    dnn_cl_programs_save(&self->programs, &self->device, error);
    dnn_run_stats *facts = &self->backend.facts;
    facts->arena_bytes = plan->arena_bytes;
    facts->scratch_bytes = self->host.scratch_bytes;
    facts->weight_mode = "resident";
    facts->backend = "opencl";
    facts->isa = self->device.facts.name;
    facts->threads = self->device.facts.compute_units;
    return &self->backend;
}
