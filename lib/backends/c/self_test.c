/* The self-test: a stored input, and the outputs that the reference kernels gave for it. */
#include "backends/c/writer.h"

/* Of the output's largest magnitude. The emitted exp, log and so on are not the host's. */
#define FLOAT_TOLERANCE 1e-5

static dnn_array stored_array(const dnn_writer *self, const dnn_op *op)
{
    const dnn_trial *trial = self->job->trial;
    dnn_type type = dnn_op_result(op)->type;
    const void *const *sides = op->family == &dnn_load_family ? trial->inputs : trial->outputs;
    return (dnn_array){NULL, type, sides[dnn_port_of(op)->index],
                       dnn_port_bytes(op) / dnn_type_size(type)};
}

static float tolerance_for(dnn_array expected)
{
    double largest = 0;
    for (size_t i = 0; i < expected.count; i++) {
        double value = dnn_element_real(expected.type, expected.elements, i);
        largest = isfinite(value) ? fmax(largest, fabs(value)) : largest;
    }
    return (float)(largest * FLOAT_TOLERANCE);
}

/* A function that counts the wrong ones among some of an output's elements. */
static void write_comparison(const dnn_writer *self, FILE *file, const dnn_op *op)
{
    dnn_array expected = stored_array(self, op);
    const char *type = dnn_c_type(expected.type);
    int index = dnn_port_of(op)->index;
    fprintf(file,
            "\nstatic uint32_t compare%d(const void *elements, size_t first, size_t count)\n"
            "{\n"
            "    uint32_t wrong = 0;\n"
            "    for (size_t i = 0; i < count; i++) {\n"
            "        %s got = ((const %s *)elements)[i];\n"
            "        %s wanted = output%d[first + i];\n",
            index, type, type, type, index);
    if (expected.type == DNN_FLOAT32 || expected.type == DNN_FLOAT64)
        fprintf(file,
                "        if (got != wanted && !(isnan(got) && isnan(wanted)))\n"
                "            wrong += !((got > wanted ? got - wanted : wanted - got) <= %s);\n",
                dnn_c_float(tolerance_for(expected)).text);
    else
        fputs("        wrong += got != wanted;\n", file);
    fputs("    }\n    return wrong;\n}\n", file);
}

static void write_callbacks(const dnn_writer *self, FILE *file)
{
    fputs("\nstatic int give(void *context, int input, int32_t row, int32_t first_column, "
          "int32_t columns,\n    void *elements)\n{\n    (void)context;\n",
          file);
    for (int i = 0; i < self->program->input_count - self->program->state_count; i++)
        dnn_write_code(
            self, file,
            "    if (input == %d)\n"
            "        memcpy(elements, (const uint8_t *)input%d +\n"
            "               (row * @_INPUT%d_COLUMNS + first_column) * @_INPUT%d_COLUMN_BYTES,\n"
            "               (size_t)columns * @_INPUT%d_COLUMN_BYTES);\n",
            i, i, i, i, i);
    fputs("    return 1;\n}\n"
          "\n/* An element counts as wrong until it has come. */\n"
          "static int take(void *wrong, int output, int32_t row, int32_t first_column, "
          "int32_t columns,\n    const void *elements)\n{\n",
          file);
    for (int i = 0; i < self->program->output_count - self->program->state_count; i++)
        dnn_write_code(
            self, file,
            "    if (output == %d) {\n"
            "        size_t channels = @_OUTPUT%d_COLUMN_BYTES / sizeof *output%d;\n"
            "        size_t first = (size_t)(row * @_OUTPUT%d_COLUMNS + first_column) * channels;\n"
            "        size_t count = (size_t)columns * channels;\n"
            "        *(uint32_t *)wrong -= (uint32_t)count - compare%d(elements, first, count);\n"
            "    }\n",
            i, i, i, i, i);
    fputs("    return 1;\n}\n", file);
    if (dnn_has_varying_output(self->program))
        fputs("\nstatic void skip_length(void *context, int output, int64_t length)\n"
              "{\n    (void)context, (void)output, (void)length;\n}\n",
              file);
}

static void write_streamed_run(const dnn_writer *self, FILE *file)
{
    dnn_write_code(self, file, "        const $_io io = {give, take, &wrong%s};\n",
                   dnn_has_varying_output(self->program) ? ", skip_length" : "");
    for (int i = 0; i < self->program->output_count - self->program->state_count; i++)
        fprintf(file, "        wrong += sizeof output%d / sizeof *output%d;\n", i, i);
    dnn_write_code(self, file, "        $_run(arena, &io);\n");
}

static void write_whole_run(const dnn_writer *self, FILE *file)
{
    for (int i = 0; i < self->program->input_count - self->program->state_count; i++)
        dnn_write_code(self, file, "        memcpy(%s, input%d, sizeof input%d);\n",
                       dnn_declared_address(self, "INPUT", i).text, i, i);
    dnn_write_code(self, file, "        $_run(arena);\n");
    for (int i = 0; i < self->program->output_count - self->program->state_count; i++)
        dnn_write_code(self, file,
                       "        wrong += compare%d(%s, 0, sizeof output%d / sizeof *output%d);\n",
                       i, dnn_declared_address(self, "OUTPUT", i).text, i, i);
}

/* Only the last run's results are stored. */
static void write_test(const dnn_writer *self, FILE *file)
{
    if (dnn_streams_rows(self))
        write_callbacks(self, file);
    dnn_write_code(self, file,
                   "\nuint32_t $_self_test(^arena)\n"
                   "{\n"
                   "    uint32_t wrong = 0;\n"
                   "    $_reset(arena);\n"
                   "    for (int run = 0; run < %d; run++) {\n"
                   "        wrong = 0;\n",
                   self->job->trial->runs);
    if (dnn_streams_rows(self))
        write_streamed_run(self, file);
    else
        write_whole_run(self, file);
    dnn_write_code(self, file, "    }\n    $_reset(arena);\n    return wrong;\n}\n");
}

bool dnn_write_self_test(dnn_writer *self)
{
    FILE *file = dnn_folder_add(&self->folder, self->error, "%s_self_test.c", self->name);
    if (!file)
        return false;
    bool has_floats = false;
    for (int i = 0; i < self->program->op_count; i++)
        has_floats |= dnn_type_is_float(dnn_op_result(self->program->ops[i])->type);
    dnn_write_banner(self, file);
    dnn_write_code(self, file, "%s#include <string.h>\n\n#include \"$.h\"\n",
                   has_floats ? "#include <math.h>\n" : "");
    for (int i = 0; i < self->program->op_count; i++) {
        const dnn_op *op = dnn_public_port_at(self->program, i);
        if (!op)
            continue;
        dnn_write_array(file, "", dnn_port_label(op, false).text, stored_array(self, op));
        if (op->family == &dnn_store_family)
            write_comparison(self, file, op);
    }
    write_test(self, file);
    return true;
}
