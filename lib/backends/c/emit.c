/* The model's own source file: its layers, and the steps that run them. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backends/c/emit.h"
#include "backends/c/writer.h"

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

static bool runs_reference(const dnn_op *op)
{
    return !dnn_op_is_port(op) && !dnn_has_portable_kernel(op);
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
    else if (runs_reference(op))
        choice = (dnn_kernel_choice){.name = "reference", .band_multiple = 1};
    return choice;
}

bool dnn_check_emittable(const dnn_program *program, const dnn_plan *plan, dnn_error *error)
{
    for (int i = 0; i < program->op_count; i++) {
        const dnn_op *op = program->ops[i];
        if (runs_reference(op) && !dnn_shared_kernel_of(op))
            return dnn_fail(error, "'%s' (%s) cannot be emitted", op->name, op->family->name);
    }
    int last_memory = dnn_max(plan->options.memory_count - 1, 0);
    return dnn_place_bits(program, plan) + dnn_bit_length((uint64_t)last_memory) < 32 ||
           dnn_fail(error, "an arena of %zu bytes is too large to emit", plan->arena_bytes);
}

/* The first layer counts the loads as its own, and the last the stores. */
static void count_ports(const dnn_writer *self, dnn_layer_cost *costs)
{
    const dnn_program *program = self->program;
    dnn_layer_cost *first = NULL;
    dnn_layer_cost *last = NULL;
    for (int i = 0; i < program->op_count && !first; i++)
        first = dnn_op_is_port(program->ops[i]) ? NULL : &costs[i];
    for (int i = 0; i < self->plan->step_count; i++) {
        if (!dnn_op_is_port(program->ops[self->plan->steps[i].op]))
            last = &costs[self->plan->steps[i].op];
    }
    for (int i = 0; last && i < program->op_count; i++) {
        const dnn_op *op = program->ops[i];
        if (!dnn_op_is_port(op))
            continue;
        dnn_layer_cost *payer = op->family == &dnn_load_family ? first : last;
        int64_t pieces = dnn_streams_rows(self) ? costs[i].rows : 1;
        int64_t bytes = (int64_t)dnn_port_bytes(op) / pieces;
        if (dnn_streams_rows(self))
            dnn_count_streamed_port(payer, &costs[i]);
        if (!dnn_is_public_port(program, op))
            dnn_count_memcpy(payer, (double)pieces, bytes, bytes % 4 == 0);
    }
}

/* The costs of the operations, with what the plan has each of them do. */
static dnn_layer_cost *start_costs(const dnn_writer *self, dnn_heap *heap)
{
    const dnn_program *program = self->program;
    dnn_layer_cost *costs = dnn_heap_alloc(heap, program->op_count, sizeof *costs, self->error);
    for (int i = 0; costs && i < program->op_count; i++) {
        const char *kernel = runs_reference(program->ops[i]) ? "reference" : "portable";
        costs[i] = (dnn_layer_cost){program->target, program->ops[i], kernel};
    }
    for (int i = 0; costs && i < self->plan->step_count; i++) {
        const dnn_step *step = &self->plan->steps[i];
        costs[step->op].steps++;
        costs[step->op].rows += step->rows.end - step->rows.begin;
    }
    if (costs)
        count_ports(self, costs);
    return costs;
}

static void add_to_totals(const dnn_writer *self, dnn_emitted_layer *list, dnn_c_totals *totals)
{
    const dnn_layer_cost *cost = self->cost;
    bool is_timed = !cost->lacks_cycles && dnn_target_has(cost->target, DNN_HAS_TIMING_TABLE);
    double code_bytes = cost->assembly_bytes + cost->compiled_bytes;
    dnn_emitted_layer layer = {
        .operation = self->op->family->name,
        .kernel = cost->kernel,
        .macs = dnn_op_macs(self->op),
        .flash_bytes = self->constant_bytes - totals->constant_bytes + (uint64_t)code_bytes,
        .estimated_cycles = is_timed ? (uint64_t)cost->cycles : 0,
    };
    snprintf(layer.name, sizeof layer.name, "%s", self->op->name);
    if (list)
        list[totals->layer_count] = layer;
    totals->layer_count++;
    totals->untimed_layers += !is_timed;
    totals->cycles += layer.estimated_cycles;
    totals->constant_bytes = self->constant_bytes;
    totals->assembly_bytes += cost->assembly_bytes;
    totals->compiled_bytes += cost->compiled_bytes;
}

/* A strip that is like an earlier one only calls that one's code. */
static bool write_layer_or_call(dnn_writer *self, int index, const int *layers,
                                dnn_layer_cost *costs)
{
    int alike = dnn_find_alike_strip(self->program, self->op);
    self->is_shared = alike > index;
    if (alike < 0 || self->is_shared)
        return dnn_write_layer(self) && !self->has_failed;
    dnn_count_alike_strip(self->cost, &costs[alike]);
    fprintf(self->source, "\n/* %s */\n", dnn_comment_on(self->op->name).text);
    return dnn_call_shared_layer(self, layers[alike]) && !self->has_failed;
}

/* Writes each operation that is no port, and gives it its number in `layers`. */
static bool write_layers(dnn_writer *self, int *layers, dnn_layer_cost *costs,
                         dnn_emitted_layer *list, dnn_c_totals *totals)
{
    for (int i = 0; i < self->program->op_count; i++) {
        self->op = self->program->ops[i];
        self->cost = &costs[i];
        if (dnn_op_is_port(self->op))
            continue;
        layers[i] = self->layer;
        bool ok = write_layer_or_call(self, i, layers, costs);
        dnn_heap_release(&self->work);
        if (!ok)
            return false;
        add_to_totals(self, list, totals);
        self->layer++;
    }
    self->op = NULL;
    return true;
}

static bool open_excerpt(dnn_writer *self)
{
    for (int i = 0; i < self->program->op_count; i++) {
        if (runs_reference(self->program->ops[i])) {
            self->excerpt.file =
                dnn_folder_add(&self->folder, self->error, "%s_reference.h", self->name);
            return self->excerpt.file != NULL;
        }
    }
    return true;
}

static dnn_type offset_type(const dnn_writer *self)
{
    for (int i = 0; i < self->program->op_count; i++) {
        const dnn_op *op = self->program->ops[i];
        for (int k = 0; k < op->input_count; k++) {
            const dnn_tensor *root = op->inputs[k] ? op->inputs[k]->root : NULL;
            bool is_packed =
                op->family == &dnn_conv_family && k == DNN_CONV_FILTERS && !runs_reference(op);
            if (root && root->constant && !is_packed &&
                root->rows * dnn_row_bytes(root) > UINT16_MAX)
                return DNN_UINT32;
        }
    }
    return dnn_highest_place(self) > UINT16_MAX ? DNN_UINT32 : DNN_UINT16;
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
    dnn_begin_core_check(self, self->source);
    dnn_write_banner(self, self->constants);
    dnn_write_code(self, self->constants,
                   "#ifdef @_CONSTANTS_SECTION\n"
                   "#define MCU_CONSTANT __attribute__((section(@_CONSTANTS_SECTION)))\n"
                   "#else\n"
                   "#define MCU_CONSTANT\n"
                   "#endif\n");
    fprintf(self->source, "#include \"%s.h\"\n\n", self->name);
    self->offset_type = offset_type(self);
    fprintf(self->source, "#define MCU_OFFSET %s\n", dnn_c_type(self->offset_type));
    dnn_define_places(self, self->source);
    if (dnn_machine_for(self->program->target)) {
        self->assembly = dnn_folder_add(folder, self->error, "%s_kernels.S", self->name);
        if (!self->assembly)
            return false;
        dnn_write_banner(self, self->assembly);
        dnn_begin_core_check(self, self->assembly);
    }
    if (!open_excerpt(self) || !dnn_write_kernels(self))
        return false;
    fprintf(self->source, "\n#include \"%s_constants.h\"\n", self->name);
    return true;
}

static bool end_files(dnn_writer *self, int *layers)
{
    if (!dnn_write_steps(self, layers) || !dnn_write_trace(self) ||
        (self->job->detector.scan && !dnn_write_boxes(self)))
        return false;
    dnn_end_core_check(self, self->source);
    if (self->assembly)
        dnn_end_core_check(self, self->assembly);
    return true;
}

/* An earlier run's file would be compiled along with the new ones. */
static void remove_if_ours(const dnn_c_job *job, const char *ending)
{
    char path[FILENAME_MAX];
    dnn_c_text name = dnn_c_printf("%s%s", job->name, ending);
    snprintf(path, sizeof path, "%s/%s", job->folder, name.text);
    if (!dnn_is_foreign_file(job->folder, name.text, DNN_BANNER))
        unlink(path);
}

static bool keep_files(dnn_writer *self, bool ok)
{
    if (!dnn_folder_close(&self->folder, ok, self->error))
        return false;
    if (!self->assembly)
        remove_if_ours(self->job, "_kernels.S");
    if (!self->excerpt.file)
        remove_if_ours(self->job, "_reference.h");
    if (!self->job->detector.scan)
        remove_if_ours(self->job, "_boxes.c");
    if (!self->job->trial)
        remove_if_ours(self->job, "_self_test.c");
    return true;
}

bool dnn_write_c(const dnn_c_job *job, dnn_c_attempt attempt, dnn_c_totals *totals,
                 dnn_error *error)
{
    const dnn_program *program = job->program;
    dnn_writer self = {program,       job->plan,
                       job->name,     job,
                       {job->folder}, .place_bits = dnn_place_bits(program, job->plan),
                       .error = error};
    dnn_heap heap = {0};
    int *layers = dnn_heap_alloc(&heap, program->op_count, sizeof *layers, error);
    self.has_rows = dnn_heap_alloc(&heap, program->tensor_count, sizeof(bool), error);
    self.has_levels = dnn_heap_alloc(&heap, program->tensor_count, sizeof(bool), error);
    self.paddings = dnn_heap_alloc(&heap, program->op_count, sizeof *self.paddings, error);
    self.kernels = dnn_heap_alloc(&heap, program->op_count, sizeof *self.kernels, error);
    self.packings = dnn_heap_alloc(&heap, program->op_count, sizeof *self.packings, error);
    self.heap = &heap;
    self.byte_price = attempt.byte_price;
    dnn_layer_cost *costs = start_costs(&self, &heap);
    *totals = (dnn_c_totals){0};
    bool ok = layers && costs && self.kernels && self.has_rows && self.has_levels &&
              self.paddings && self.packings && open_files(&self) &&
              write_layers(&self, layers, costs, attempt.layers, totals) &&
              end_files(&self, layers) && dnn_write_interface(&self) &&
              (!job->folder || dnn_write_build_file(&self)) &&
              (!job->trial || dnn_write_self_test(&self));
    if (attempt.keeps_files)
        ok = keep_files(&self, ok);
    else
        dnn_folder_close(&self.folder, false, error);
    totals->constant_bytes = self.constant_bytes;
    totals->compiled_bytes +=
        dnn_shared_bytes(program->target, dnn_streams_rows(&self), self.excerpt.file != NULL,
                         job->detector.scan != NULL);
    dnn_heap_release(&self.work);
    dnn_heap_release(&self.excerpt.heap);
    dnn_heap_release(&heap);
    return ok;
}
