/* The functions that run the layers: all at once or a row at a time, with their state. */
#include "backends/c/writer.h"

/* Three numbers a step: the layer, its first row and the end of its rows. */
static bool write_step_table(dnn_writer *self, const int *layers)
{
    const dnn_plan *plan = self->plan;
    int32_t *steps = dnn_heap_alloc(&self->work, plan->step_count, 3 * sizeof *steps, self->error);
    int32_t *narrow =
        dnn_heap_alloc(&self->work, plan->step_count, 3 * sizeof *narrow, self->error);
    if (!steps || !narrow)
        return false;
    size_t count = 0;
    int largest = self->layer;
    for (const dnn_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        if (dnn_op_is_port(self->program->ops[step->op]) && !dnn_streams_rows(self))
            continue;
        steps[count++] = layers[step->op];
        steps[count++] = step->rows.begin;
        steps[count++] = step->rows.end;
        largest = dnn_max(largest, dnn_max(step->rows.end, layers[step->op]));
    }
    count = dnn_max_size(count, 3); /* a step of no rows, if there is no layer */
    dnn_type type = largest <= UINT8_MAX ? DNN_UINT8 : DNN_UINT16;
    dnn_array table = {"struct step", largest <= UINT16_MAX ? type : DNN_INT32, narrow, count, 3};
    dnn_convert(DNN_INT32, steps, table.type, narrow, count);
    fprintf(self->constants, "\nstruct step {\n    %s layer, begin, end;\n};\n",
            dnn_c_type(table.type));
    dnn_add_constant(self, "steps", table);
    return true;
}

static void write_layer_table(const dnn_writer *self)
{
    FILE *file = self->source;
    if (self->layer == 0)
        fputs("\nstatic void run_layer0(uint8_t *arena, int32_t begin, int32_t end)\n"
              "{\n    (void)arena, (void)begin, (void)end;\n}\n",
              file);
    fputs("\nstatic void (*const layers[])(uint8_t *arena, int32_t begin, int32_t end) = {\n",
          file);
    for (int i = 0; i < dnn_max(self->layer, 1); i++)
        fprintf(file, "    run_layer%d,\n", i);
    fputs("};\n", file);
}

static void write_state_copies(const dnn_writer *self, const dnn_family *family)
{
    bool takes = family == &dnn_load_family;
    fprintf(self->source, "\nstatic void %s_state(uint8_t *arena)\n{\n", takes ? "take" : "keep");
    for (int i = 0; i < self->program->state_count; i++) {
        const dnn_op *port = dnn_state_port(self->program, family, i);
        size_t home = dnn_state_home(self, i);
        size_t place = dnn_row_place(self, dnn_op_result(port), 0);
        fprintf(self->source, "    memcpy(MCU_AT(arena, %zu), MCU_AT(arena, %zu), %zu); /* %s */\n",
                takes ? place : home, takes ? home : place, dnn_port_bytes(port),
                dnn_comment_on(dnn_port_of(port)->name).text);
    }
    fputs(self->program->state_count > 0 ? "}\n" : "    (void)arena;\n}\n", self->source);
}

static dnn_c_text start_of_state(const dnn_op *load, double start)
{
    dnn_type type = load->outputs[0]->type;
    dnn_quant_params format = dnn_port_of(load)->format;
    int64_t element = 0;
    if (format.scale > 0)
        start = dnn_quantize_value((float)start, format, type, load->epilogue.requant.rounding);
    dnn_element_set_real(type, &element, 0, start);
    return dnn_c_element(type, &element, 0);
}

static void write_reset(const dnn_writer *self)
{
    dnn_write_code(self, self->source, "\nvoid $_reset(^arena)\n{\n");
    for (int i = 0; i < self->program->state_count; i++) {
        const dnn_op *load = dnn_state_port(self->program, &dnn_load_family, i);
        size_t home = dnn_state_home(self, i);
        fprintf(self->source,
                "    const %s start%d = %s;\n"
                "    for (size_t at = %zu; at < %zu; at += sizeof start%d)\n"
                "        memcpy(MCU_AT((uint8_t *)arena, at), &start%d, sizeof start%d);\n",
                dnn_c_type(load->outputs[0]->type), i,
                start_of_state(load, self->job->state_starts[i]).text, home,
                home + dnn_port_bytes(load), i, i, i);
    }
    fputs(self->program->state_count > 0 ? "}\n" : "    (void)arena;\n}\n", self->source);
}

static const char RUN[] =
    "\n"
    "/* Each step computes some rows of one layer. */\n"
    "void $_run(^arena)\n"
    "{\n"
    "    take_state((uint8_t *)arena);\n"
    "    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)\n"
    "        layers[steps[i].layer]((uint8_t *)arena, steps[i].begin, steps[i].end);\n"
    "    keep_state((uint8_t *)arena);\n"
    "}\n"
    "\n"
    "int $_step(^arena, $_progress *progress)\n"
    "{\n"
    "    const struct step *step = &steps[progress->step];\n"
    "    int32_t row = step->begin + progress->row;\n"
    "    if (progress->step == 0 && progress->row == 0)\n"
    "        take_state((uint8_t *)arena);\n"
    "    layers[step->layer]((uint8_t *)arena, row, row + 1);\n"
    "    progress->row = row + 1 < step->end ? progress->row + 1 : 0;\n"
    "    if (progress->row > 0 || ++progress->step < sizeof steps / sizeof *steps)\n"
    "        return 1;\n"
    "    progress->step = 0;\n"
    "    keep_state((uint8_t *)arena);\n"
    "    return 0;\n"
    "}\n";

bool dnn_write_steps(dnn_writer *self, int *layers)
{
    write_layer_table(self);
    write_reset(self);
    if (dnn_streams_rows(self))
        return dnn_write_streamed_run(self, layers) && write_step_table(self, layers);
    write_state_copies(self, &dnn_load_family);
    write_state_copies(self, &dnn_store_family);
    dnn_write_code(self, self->source, RUN);
    return write_step_table(self, layers);
}
