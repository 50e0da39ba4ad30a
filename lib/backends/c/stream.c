/* Streamed rows: loads and stores become steps that call the firmware, or that copy state. */
#include "backends/c/writer.h"

bool dnn_has_varying_output(const dnn_program *program)
{
    for (int i = 0; i < program->output_count; i++) {
        if (program->outputs[i]->varies)
            return true;
    }
    return false;
}

static const char CALLBACKS[] =
    "\n"
    "/* Inputs and outputs pass through these functions. A call moves `columns` columns of one "
    "row,\n"
    " * without gaps, and `elements` is valid during the call only. It returns nonzero once it "
    "has\n"
    " * done so, or 0 to get the same call again later.\n"
    " * %s */\n"
    "#define @_STREAMS_ROWS 1\n"
    "#define @_ROWS_IN_ORDER %d\n"
    "#define @_REREADS_ROWS %d\n"
    "typedef struct $_io {\n"
    "    int (*read)(void *context, int input, int32_t row, int32_t first_column, int32_t "
    "columns,\n"
    "                void *elements);\n"
    "    int (*write)(void *context, int output, int32_t row, int32_t first_column, "
    "int32_t columns,\n"
    "                 const void *elements);\n"
    "    void *context;\n";

void dnn_declare_io(const dnn_writer *self, FILE *file)
{
    bool rereads = dnn_has_port_in_strips(self->program, &dnn_load_family);
    bool is_in_order = !rereads && !dnn_has_port_in_strips(self->program, &dnn_store_family);
    dnn_write_code(
        self, file, CALLBACKS,
        is_in_order ? "Each row is moved once and whole, and those of one input or output in order."
                    : "Some go by strips of columns, each strip from the first row to the last.",
        is_in_order, rereads);
    if (dnn_has_varying_output(self->program))
        fputs(
            "    /* Before the rows of an output that varies: how much of its axis is filled. */\n"
            "    void (*set_length)(void *context, int output, int64_t length);\n",
            file);
    dnn_write_code(self, file, "} $_io;\n");
}

static void write_collector(const dnn_writer *self, FILE *file)
{
    dnn_write_code(self, file,
                   "\nstatic inline int $_collect(void *outputs, int output, int32_t row,\n"
                   "    int32_t first_column, int32_t columns, const void *elements)\n"
                   "{\n");
    for (int i = 0; i < self->program->output_count - self->program->state_count; i++)
        dnn_write_code(self, file,
                       "    if (output == %d)\n"
                       "        memcpy((uint8_t *)(($_outputs *)outputs)->output%d +\n"
                       "                   (row * @_OUTPUT%d_COLUMNS + first_column) * "
                       "@_OUTPUT%d_COLUMN_BYTES,\n"
                       "               elements, (size_t)columns * @_OUTPUT%d_COLUMN_BYTES);\n",
                       i, i, i, i, i);
    fputs("    return 1;\n}\n", file);
}

static void write_length_collector(const dnn_writer *self, FILE *file)
{
    dnn_write_code(self, file,
                   "\nstatic inline void $_collect_length(void *outputs, int output, "
                   "int64_t length)\n{\n");
    for (int i = 0; i < self->program->output_count; i++) {
        if (self->program->outputs[i]->varies)
            dnn_write_code(self, file,
                           "    if (output == %d)\n"
                           "        (($_outputs *)outputs)->length%d = length;\n",
                           i, i);
    }
    fputs("}\n", file);
}

void dnn_declare_outputs(const dnn_writer *self, FILE *file)
{
    const dnn_program *program = self->program;
    dnn_write_code(self, file,
                   "\n/* For firmware that wants the outputs whole. $_collect is a `write` whose "
                   "context is this. */\n"
                   "typedef struct $_outputs {\n");
    for (int i = 0; i < program->output_count - program->state_count; i++) {
        dnn_write_code(
            self, file,
            "    @_OUTPUT%d_TYPE output%d[@_OUTPUT%d_BYTES / sizeof(@_OUTPUT%d_TYPE)];\n", i, i, i,
            i);
        if (program->outputs[i]->varies)
            fprintf(file, "    int64_t length%d;\n", i);
    }
    dnn_write_code(self, file, "} $_outputs;\n");
    write_collector(self, file);
    if (dnn_has_varying_output(program))
        write_length_collector(self, file);
}

/* The address of a tensor's row number `row`, as C. */
static dnn_c_text row_address(const dnn_tensor *tensor)
{
    return dnn_c_printf("MCU_AT(arena, tensor%d_rows[row])", tensor->index);
}

static void write_state_move(const dnn_writer *self, const dnn_op *op)
{
    const dnn_program *program = self->program;
    bool takes = op->family == &dnn_load_family;
    int first = (takes ? program->input_count : program->output_count) - program->state_count;
    size_t bytes = dnn_row_bytes(dnn_op_result(op));
    dnn_c_text home = dnn_c_printf("MCU_AT(arena, %zu) + row * %zu",
                                   dnn_state_home(self, dnn_port_of(op)->index - first), bytes);
    dnn_c_text place = row_address(dnn_op_result(op));
    fprintf(self->source, "    (void)io;\n    memcpy(%s, %s, %zu);\n    return 1;\n",
            takes ? place.text : home.text, takes ? home.text : place.text, bytes);
}

static void write_callback(const dnn_writer *self, const dnn_op *op)
{
    const dnn_port *port = dnn_port_of(op);
    const dnn_tensor *tensor = dnn_op_result(op);
    if (port->varies)
        fprintf(self->source,
                "    if (row == 0)\n"
                "        io->set_length(io->context, %d, *(const int64_t *)(void *)(%s));\n",
                port->index, row_address(op->inputs[DNN_STORE_LENGTH]).text);
    fprintf(self->source, "    return io->%s(io->context, %d, row, %d, %d, %s);\n",
            op->family == &dnn_load_family ? "read" : "write", port->index, op->first_column,
            tensor->width, row_address(tensor).text);
}

static bool write_port_function(dnn_writer *self, const dnn_op *op, int number)
{
    dnn_write_code(self, self->source,
                   "\nstatic int move_port%d(uint8_t *arena, const $_io *io, int32_t row)\n{\n",
                   number);
    fprintf(self->source, "    /* %s */\n", dnn_comment_on(dnn_port_of(op)->name).text);
    if (dnn_is_public_port(self->program, op))
        write_callback(self, op);
    else
        write_state_move(self, op);
    fputs("}\n", self->source);
    return dnn_place_tensor(self, dnn_op_result(op)) &&
           (!dnn_port_of(op)->varies || dnn_place_tensor(self, op->inputs[DNN_STORE_LENGTH]));
}

static const char RUN[] =
    "\n"
    "enum { LAYERS = sizeof layers / sizeof *layers };\n"
    "\n"
    "/* Each step computes some rows of one layer, or moves some of one port. The ports' numbers\n"
    " * follow the layers'. Returns 0 if a row must be tried again. */\n"
    "static int run_row(uint8_t *arena, const $_io *io, const struct step *step, int32_t row)\n"
    "{\n"
    "    if (step->layer >= LAYERS)\n"
    "        return ports[step->layer - LAYERS](arena, io, row) != 0;\n"
    "    layers[step->layer](arena, row, row + 1);\n"
    "    return 1;\n"
    "}\n"
    "\n"
    "static void run_step(uint8_t *arena, const $_io *io, const struct step *step)\n"
    "{\n"
    "    if (step->layer < LAYERS) {\n"
    "        layers[step->layer](arena, step->begin, step->end);\n"
    "        return;\n"
    "    }\n"
    "    for (int32_t row = step->begin; row < step->end;)\n"
    "        row += run_row(arena, io, step, row);\n"
    "}\n"
    "\n"
    "void $_run(^arena, const $_io *io)\n"
    "{\n"
    "    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)\n"
    "        run_step((uint8_t *)arena, io, &steps[i]);\n"
    "}\n"
    "\n"
    "int $_step(^arena, const $_io *io, $_progress *progress)\n"
    "{\n"
    "    const struct step *step = &steps[progress->step];\n"
    "    progress->row += run_row((uint8_t *)arena, io, step, step->begin + progress->row);\n"
    "    if (step->begin + progress->row < step->end)\n"
    "        return 1;\n"
    "    progress->row = 0;\n"
    "    if (++progress->step < sizeof steps / sizeof *steps)\n"
    "        return 1;\n"
    "    progress->step = 0;\n"
    "    return 0;\n"
    "}\n";

bool dnn_write_streamed_run(dnn_writer *self, int *layers)
{
    int count = 0;
    for (int i = 0; i < self->program->op_count; i++) {
        const dnn_op *op = self->program->ops[i];
        if (!dnn_op_is_port(op))
            continue;
        layers[i] = dnn_max(self->layer, 1) + count;
        if (!write_port_function(self, op, count++))
            return false;
    }
    dnn_write_code(self, self->source,
                   "\nstatic int (*const ports[])(uint8_t *arena, const $_io *io, int32_t row) = "
                   "{\n");
    for (int i = 0; i < count; i++)
        fprintf(self->source, "    move_port%d,\n", i);
    fputs("};\n", self->source);
    dnn_write_code(self, self->source, RUN);
    return true;
}
