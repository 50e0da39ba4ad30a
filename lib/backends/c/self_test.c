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

static void write_comparison(const dnn_writer *self, FILE *file, const dnn_op *op)
{
    dnn_array expected = stored_array(self, op);
    const char *type = dnn_c_type(expected.type);
    int index = dnn_port_of(op)->index;
    dnn_write_code(self, file,
                   "    for (size_t i = 0; i < %zu; i++) {\n"
                   "        %s got = ((const %s *)(const void *)(bytes + @_OUTPUT%d_OFFSET))[i];\n"
                   "        %s wanted = output%d[i];\n",
                   expected.count, type, type, index, type, index);
    if (expected.type == DNN_FLOAT32 || expected.type == DNN_FLOAT64)
        fprintf(file,
                "        if (got != wanted && !(isnan(got) && isnan(wanted)))\n"
                "            wrong += !((got > wanted ? got - wanted : wanted - got) <= %s);\n",
                dnn_c_float(tolerance_for(expected)).text);
    else
        fputs("        wrong += got != wanted;\n", file);
    fputs("    }\n", file);
}

static void write_trial_steps(const dnn_writer *self, FILE *file, const dnn_family *family)
{
    for (int i = 0; i < self->program->op_count; i++) {
        const dnn_op *op = self->program->ops[i];
        if (op->family != family || !dnn_is_public_port(self->program, op))
            continue;
        int index = dnn_port_of(op)->index;
        if (family == &dnn_load_family)
            dnn_write_code(self, file,
                           "        memcpy(bytes + @_INPUT%d_OFFSET, input%d, sizeof input%d);\n",
                           index, index, index);
        else
            write_comparison(self, file, op);
    }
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
        const dnn_op *op = self->program->ops[i];
        if (dnn_is_public_port(self->program, op))
            dnn_write_array(file, "", dnn_port_label(op, false).text, stored_array(self, op));
    }
    dnn_write_code(self, file,
                   "\nuint32_t $_self_test(void *arena)\n"
                   "{\n"
                   "    uint8_t *bytes = (uint8_t *)arena;\n"
                   "    uint32_t wrong = 0;\n"
                   "    $_reset(arena);\n"
                   "    for (int run = 0; run < %d; run++) {\n",
                   self->job->trial->runs);
    write_trial_steps(self, file, &dnn_load_family);
    dnn_write_code(self, file, "        $_run(arena);\n    }\n");
    write_trial_steps(self, file, &dnn_store_family);
    dnn_write_code(self, file, "    $_reset(arena);\n    return wrong;\n}\n");
    return true;
}
