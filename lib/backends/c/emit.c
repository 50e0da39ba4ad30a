/* The model's own source file: its layers, and the steps that run them. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backends/c/emit.h"
#include "backends/c/writer.h"
#include "ops/elementwise.h"

bool dnn_check_emitted_name(const char *name, dnn_error *error)
{
    static const char allowed[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789";
    size_t length = strlen(name);
    if (length == 0 || length > DNN_MAX_EMITTED_NAME || strspn(name, allowed) != length ||
        strchr("_0123456789", name[0]))
        return dnn_fail(error,
                        "the name '%s' is not a letter and up to %d more letters, digits or '_'",
                        dnn_comment_on(name).text, DNN_MAX_EMITTED_NAME - 1);
    return true;
}

static const dnn_tensor *first_foreign(dnn_tensor *const *tensors, int count)
{
    for (int i = 0; i < count; i++) {
        if (tensors[i] && !dnn_type_is_quantized(tensors[i]->type) && tensors[i]->type != DNN_INT32)
            return tensors[i];
    }
    return NULL;
}

static const dnn_tensor *foreign_tensor(const dnn_op *op)
{
    const dnn_tensor *output = first_foreign(op->outputs, op->output_count);
    return output ? output : first_foreign(op->inputs, op->input_count);
}

dnn_kernel_choice dnn_c_choose_kernel(dnn_op *op, const dnn_plan_options *options)
{
    static const char *const names[] = {
        [DNN_TILING_NONE] = "portable",
        [DNN_TILING_DEPTHWISE] = "depthwise_assembly",
        [DNN_TILING_MATRIX] = "matrix_assembly",
    };
    const dnn_target *target = dnn_target_for(options);
    dnn_kernel_choice choice = {.name = names[dnn_tiling_kind_for(target, op)],
                                .scratch_bytes = dnn_tiling_scratch(target, op),
                                .band_multiple = 1};
    if (dnn_op_is_port(op))
        choice.name = "port";
    else if (foreign_tensor(op) || !dnn_can_write_layer(op))
        choice.name = "none";
    return choice;
}

static bool check_op(const dnn_op *op, dnn_error *error)
{
    const dnn_tensor *foreign = foreign_tensor(op);
    if (foreign)
        return dnn_fail_as(error, DNN_ERROR_NOT_QUANTIZED,
                           "'%s' (%s) works on %s, and emitted code has only integers", op->name,
                           op->family->name, dnn_type_name(foreign->type));
    if (!dnn_op_is_port(op) && !dnn_can_write_layer(op))
        return dnn_fail(error, "'%s' (%s) cannot be emitted", op->name, op->family->name);
    if (dnn_op_is_port(op) && !dnn_tensor_is_in_arena(dnn_op_result(op)))
        return dnn_fail(error, "output '%s' is a constant, which cannot be emitted", op->name);
    return true;
}

/* A conversion is only ever the edge of the layers that are to blame, so it comes last. */
bool dnn_check_emittable(const dnn_program *program, dnn_error *error)
{
    if (program->state_count > 0)
        return dnn_fail(error, "'%s' is state that lasts between passes, which cannot be emitted",
                        program->inputs[program->input_count - 1]->name);
    for (int takes_edges = 0; takes_edges < 2; takes_edges++) {
        for (int i = 0; i < program->op_count; i++) {
            const dnn_op *op = program->ops[i];
            bool is_edge = dnn_op_is_port(op) || op->family == &dnn_convert_family;
            if (is_edge == takes_edges && !check_op(op, error))
                return false;
        }
    }
    return true;
}

/* Writes each operation that is no port, and gives it its number in `layers`. */
static bool write_layers(dnn_writer *self, int *layers)
{
    for (int i = 0; i < self->program->op_count; i++) {
        self->op = self->program->ops[i];
        if (dnn_op_is_port(self->op))
            continue;
        layers[i] = self->layer;
        bool ok = dnn_write_layer(self);
        dnn_heap_release(&self->work);
        if (!ok)
            return false;
        self->layer++;
    }
    return true;
}

/* Three numbers a step: the layer, its first row and the end of its rows. */
static bool write_steps(dnn_writer *self, const int *layers)
{
    const dnn_plan *plan = self->plan;
    int32_t *steps = dnn_heap_alloc(&self->work, plan->step_count, 3 * sizeof *steps, self->error);
    uint16_t *narrow =
        dnn_heap_alloc(&self->work, plan->step_count, 3 * sizeof *narrow, self->error);
    if (!steps || !narrow)
        return false;
    size_t count = 0;
    int largest = self->layer;
    for (const dnn_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        if (dnn_op_is_port(self->program->ops[step->op]))
            continue;
        steps[count++] = layers[step->op];
        steps[count++] = step->rows.begin;
        steps[count++] = step->rows.end;
        largest = dnn_max(largest, step->rows.end);
    }
    dnn_convert(DNN_INT32, steps, DNN_UINT16, narrow, count);
    dnn_array table = {"struct step", DNN_UINT16, narrow, count, 3};
    if (largest > UINT16_MAX)
        table = (dnn_array){"struct step", DNN_INT32, steps, count, 3};
    fprintf(self->constants, "\nstruct step {\n    %s layer, begin, end;\n};\n",
            dnn_c_type(table.type));
    dnn_add_constant(self, "steps", table);
    return true;
}

static bool write_run(dnn_writer *self, const int *layers)
{
    FILE *file = self->source;
    if (self->layer == 0) {
        fprintf(file, "\nvoid %s_run(void *arena)\n{\n    (void)arena;\n}\n", self->name);
        return true;
    }
    fputs("\nstatic void (*const layers[])(uint8_t *arena, int32_t begin, int32_t end) = {\n",
          file);
    for (int i = 0; i < self->layer; i++)
        fprintf(file, "    run_layer%d,\n", i);
    fprintf(file,
            "};\n\n"
            "/* Each step computes some rows of one layer. */\n"
            "void %s_run(void *arena)\n"
            "{\n"
            "    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)\n"
            "        layers[steps[i].layer]((uint8_t *)arena, steps[i].begin, steps[i].end);\n"
            "}\n",
            self->name);
    return write_steps(self, layers);
}

static bool open_files(dnn_writer *self)
{
    dnn_folder *folder = &self->folder;
    self->source = dnn_folder_add(folder, self->error, "%s.c", self->name);
    self->constants =
        self->source ? dnn_folder_add(folder, self->error, "%s_constants.h", self->name) : NULL;
    if (!self->constants)
        return false;
    dnn_write_banner(self, self->source);
    dnn_write_banner(self, self->constants);
    fprintf(self->source, "#include \"%s.h\"\n\n", self->name);
    if (dnn_machine_for(self->program->target)) {
        self->assembly = dnn_folder_add(folder, self->error, "%s_kernels.S", self->name);
        if (!self->assembly)
            return false;
        dnn_write_banner(self, self->assembly);
    }
    if (!dnn_write_kernels(self))
        return false;
    fprintf(self->source, "\n#include \"%s_constants.h\"\n", self->name);
    return true;
}

/* An earlier run's file would be compiled along with the new ones. */
static void remove_if_ours(const dnn_c_job *job, const char *ending)
{
    char path[FILENAME_MAX];
    char head[sizeof DNN_BANNER] = {0};
    snprintf(path, sizeof path, "%s/%s%s", job->folder, job->name, ending);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    if (fread(head, 1, sizeof head - 1, file) > 0 && strcmp(head, DNN_BANNER) == 0)
        unlink(path);
    fclose(file);
}

bool dnn_emit_c(const dnn_c_job *job, uint64_t *constant_bytes, dnn_error *error)
{
    const dnn_program *program = job->program;
    dnn_writer self = {program,
                       job->plan,
                       job->name,
                       {job->folder},
                       .scratch_bytes = dnn_program_scratch_bytes(program),
                       .error = error};
    if (self.scratch_bytes + job->plan->arena_bytes > INT32_MAX)
        return dnn_fail(error, "an arena of %zu bytes is too large to emit",
                        job->plan->arena_bytes);
    dnn_heap heap = {0};
    int *layers = dnn_heap_alloc(&heap, program->op_count, sizeof *layers, error);
    self.is_placed = dnn_heap_alloc(&heap, program->tensor_count, sizeof *self.is_placed, error);
    self.paddings = dnn_heap_alloc(&heap, program->op_count, sizeof *self.paddings, error);
    self.kernels = dnn_heap_alloc(&heap, program->op_count, sizeof *self.kernels, error);
    self.byte_price = 8;
    bool ok = layers && self.kernels && self.is_placed && self.paddings && open_files(&self) &&
              write_layers(&self, layers) && write_run(&self, layers) &&
              dnn_write_header(&self, job->trial != NULL) &&
              (!job->trial || dnn_write_self_test(&self, job->trial));
    ok = dnn_folder_close(&self.folder, ok, error);
    if (ok && !self.assembly)
        remove_if_ours(job, "_kernels.S");
    if (ok && !job->trial)
        remove_if_ours(job, "_self_test.c");
    *constant_bytes = self.constant_bytes;
    dnn_heap_release(&self.work);
    dnn_heap_release(&heap);
    return ok;
}
