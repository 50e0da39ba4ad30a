/* The run that reports each layer, for a build that asks for it. lib/io/trace.h has the format. */
#include <string.h>

#include "backends/c/writer.h"

static const dnn_shown_tensor *shown_of(const dnn_program *program, const dnn_op *op)
{
    for (int i = 0; op->output_count > 0 && i < program->shown_count; i++) {
        if (program->shown[i].tensor == op->outputs[0])
            return &program->shown[i];
    }
    return NULL;
}

static bool write_rows(dnn_writer *self, const dnn_tensor *tensor, int number)
{
    uint32_t *rows = dnn_heap_alloc(&self->work, tensor->rows, sizeof *rows, self->error);
    if (!rows)
        return false;
    for (int row = 0; row < tensor->rows; row++)
        rows[row] = (uint32_t)dnn_row_place(self, tensor, row);
    dnn_write_array(self->source, "", dnn_c_printf("traced%d_rows", number).text,
                    (dnn_array){NULL, DNN_UINT32, rows, tensor->rows});
    return true;
}

static void write_traced(const dnn_writer *self, const dnn_shown_tensor *shown, int number)
{
    enum { LONGEST_NAME = 2000 }; /* a compiler need not take much longer strings */
    const dnn_tensor *tensor = shown->tensor;
    size_t size = dnn_type_size(tensor->type);
    fprintf(self->source, "    {\"dnn-layer %d %s %s %s %.9g %d \" ", number,
            dnn_type_name(tensor->type), dnn_shape_format(&shown->shape).text,
            shown->has_moved_channels ? "nhwc" : "plain", shown->format.scale,
            shown->format.zero_point);
    dnn_write_string(self->source, shown->name,
                     dnn_min_size(strcspn(shown->name, "\r\n"), LONGEST_NAME));
    fprintf(self->source, " \"\\n\", %d, %d, %zu, %zu, traced%d_rows},\n", tensor->rows,
            tensor->width, (size_t)tensor->pixel_stride * size, (size_t)tensor->channels * size,
            number);
}

/* A layer whose result no dump has adds its cycles to the next that is shown, or to the last. */
static void write_layer_links(const dnn_writer *self, const int *numbers, int count)
{
    FILE *file = self->source;
    fputs("\nstatic const struct {\n    int32_t tensor;\n    bool is_shown, accumulates;\n"
          "} traced_layers[] = {\n",
          file);
    for (int i = 0, next = 0; i < self->program->op_count; i++) {
        const dnn_op *op = self->program->ops[i];
        if (!dnn_op_is_port(op))
            fprintf(file, "    {%d, %d, %d},\n", dnn_min(next, count - 1), numbers[i] >= 0,
                    op->family->accumulates);
        next += numbers[i] >= 0;
    }
    if (self->layer == 0)
        fputs("    {0, 0, 0},\n", file);
    for (int i = 0; dnn_streams_rows(self) && i < self->program->op_count; i++) {
        if (dnn_op_is_port(self->program->ops[i]))
            fprintf(file, "    {%d, %d, 0},\n", numbers[i], numbers[i] >= 0);
    }
    fputs("};\n", file);
}

static const char START[] =
    "\n"
    "void $_trace(^memory%s, void (*send)(const char *text), uint32_t (*read_clock)(void))\n"
    "{\n"
    "    uint8_t *arena = (uint8_t *)memory;\n"
    "%s"
    "    send(\"dnn-trace 1\\n\");\n"
    "    for (const mcu_traced *tensor = traced; tensor->line; tensor++)\n"
    "        send(tensor->line);\n";

static const char STEPS[] =
    "    for (const struct step *step = steps; step < steps + sizeof steps / sizeof *steps; "
    "step++) "
    "{\n"
    "        int32_t tensor = traced_layers[step->layer].tensor;\n"
    "        uint32_t start = read_clock ? read_clock() : 0;\n"
    "        %s;\n"
    "        if (read_clock && tensor >= 0%s) {\n"
    "            mcu_send_head(send, \"dnn-cycles\", (uint32_t)tensor, read_clock() - start);\n"
    "            send(\"\\n\");\n"
    "        }\n"
    "        bool is_one_row = traced_layers[step->layer].accumulates;\n"
    "        if (traced_layers[step->layer].is_shown)\n"
    "            mcu_send_rows(send, arena, traced, tensor, is_one_row ? 0 : step->begin,\n"
    "                          is_one_row ? 1 : step->end);\n"
    "    }\n"
    "%s"
    "    send(\"dnn-end\\n\");\n"
    "}\n"
    "#endif\n";

static void write_function(const dnn_writer *self, const int *numbers)
{
    FILE *file = self->source;
    dnn_write_code(self, file, START, "", "    take_state(arena);\n");
    for (int i = 0; i < self->program->op_count; i++) {
        if (numbers[i] >= 0 && dnn_op_is_port(self->program->ops[i]))
            fprintf(file, "    mcu_send_rows(send, arena, traced, %d, 0, traced[%d].height);\n",
                    numbers[i], numbers[i]);
    }
    dnn_write_code(self, file, STEPS, "layers[step->layer](arena, step->begin, step->end)", "",
                   "    keep_state(arena);\n");
}

/* The time that a port waits for the firmware is no layer's. */
static void write_streamed_function(const dnn_writer *self)
{
    dnn_write_code(self, self->source, START, dnn_c_printf(", const %s_io *io", self->name).text,
                   "");
    dnn_write_code(self, self->source, STEPS, "run_step(arena, io, step)",
                   " && step->layer < LAYERS", "");
}

bool dnn_write_trace(dnn_writer *self)
{
    const dnn_program *program = self->program;
    FILE *file = self->source;
    int *numbers = dnn_heap_alloc(&self->work, program->op_count, sizeof *numbers, self->error);
    const dnn_shown_tensor **shown =
        dnn_heap_alloc(&self->work, program->op_count, sizeof(dnn_shown_tensor *), self->error);
    if (!numbers || !shown)
        return false;
    dnn_write_code(self, file, "\n#ifdef @_TRACE\n#include \"$_kernels/trace.h\"\n");
    int count = 0;
    for (int i = 0; i < program->op_count; i++) {
        shown[count] = shown_of(program, program->ops[i]);
        numbers[i] = shown[count] ? count++ : -1;
        if (numbers[i] >= 0 && !write_rows(self, program->ops[i]->outputs[0], numbers[i]))
            return false;
    }
    fputs("\nstatic const mcu_traced traced[] = {\n", file);
    for (int i = 0; i < count; i++)
        write_traced(self, shown[i], i);
    fputs("    {NULL},\n};\n", file);
    write_layer_links(self, numbers, count);
    if (dnn_streams_rows(self))
        write_streamed_function(self);
    else
        write_function(self, numbers);
    return true;
}
