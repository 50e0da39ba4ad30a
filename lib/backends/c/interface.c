/* What the firmware sees: the header, and the self-test. */
#include <inttypes.h>
#include <string.h>

#include "backends/c/writer.h"

typedef struct macro_name {
    char text[DNN_MAX_EMITTED_NAME + 24];
} macro_name;

static macro_name upper_case(macro_name name)
{
    for (char *letter = name.text; *letter; letter++)
        *letter = (char)(*letter >= 'a' && *letter <= 'z' ? *letter - 'a' + 'A' : *letter);
    return name;
}

static macro_name model_prefix(const dnn_writer *self)
{
    macro_name name;
    snprintf(name.text, sizeof name.text, "%s", self->name);
    return upper_case(name);
}

static const char *side_of(const dnn_op *op)
{
    return op->family == &dnn_load_family ? "input" : "output";
}

static macro_name port_prefix(const dnn_writer *self, const dnn_op *op)
{
    macro_name name;
    snprintf(name.text, sizeof name.text, "%s_%s%d", self->name, side_of(op),
             dnn_port_of(op)->index);
    return upper_case(name);
}

/* With enough digits to give the same float. */
static void write_scale(FILE *file, const char *prefix, float scale)
{
    fprintf(file, "#define %s_SCALE %.8ef\n", prefix, scale);
}

static void write_port(const dnn_writer *self, FILE *file, const dnn_op *op)
{
    const dnn_tensor *tensor = dnn_op_result(op);
    macro_name name = port_prefix(self, op);
    const char *prefix = name.text;
    dnn_shape shape = dnn_port_of(op)->shape;
    if (dnn_port_of(op)->is_planar)
        shape = (dnn_shape){4, {shape.dims[0], shape.dims[2], shape.dims[3], shape.dims[1]}};
    fprintf(file, "\n/* %s */\n", dnn_comment_on(dnn_port_of(op)->name).text);
    fprintf(file, "#define %s_OFFSET %zu\n", prefix, dnn_row_place(self, tensor, 0));
    fprintf(file, "#define %s_BYTES %zu\n", prefix, dnn_port_bytes(op));
    fprintf(file, "#define %s_TYPE %s\n", prefix, dnn_c_type(tensor->type));
    fprintf(file, "#define %s_RANK %d\n", prefix, dnn_max(shape.rank, 1));
    fprintf(file, "#define %s_SHAPE {%" PRId64, prefix, shape.rank > 0 ? shape.dims[0] : 1);
    for (int axis = 1; axis < shape.rank; axis++)
        fprintf(file, ", %" PRId64, shape.dims[axis]);
    fputs("}\n", file);
    dnn_quant_params format =
        dnn_port_of(op)->meaning.scale > 0 ? dnn_port_of(op)->meaning : (dnn_quant_params){1, 0};
    write_scale(file, prefix, format.scale);
    fprintf(file, "#define %s_ZERO_POINT (%d)\n", prefix, format.zero_point);
}

static void write_functions(const dnn_writer *self, FILE *file, bool has_self_test)
{
    macro_name prefix = model_prefix(self);
    fprintf(file,
            "\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n"
            "/* Computes the outputs from the inputs, which it destroys. The arena has\n"
            " * %s_ARENA_BYTES, aligned to %s_ARENA_ALIGNMENT, and is free between runs. */\n"
            "void %s_run(void *arena);\n",
            prefix.text, prefix.text, self->name);
    if (has_self_test)
        fprintf(file,
                "\n/* Runs a stored input, and returns the number of wrong output elements. */\n"
                "uint32_t %s_self_test(void *arena);\n",
                self->name);
    fputs("\n#ifdef __cplusplus\n}\n#endif\n", file);
}

bool dnn_write_header(dnn_writer *self, bool has_self_test)
{
    const dnn_program *program = self->program;
    macro_name name = model_prefix(self);
    const char *prefix = name.text;
    FILE *file = dnn_folder_add(&self->folder, self->error, "%s.h", self->name);
    if (!file)
        return false;
    dnn_write_banner(self, file);
    fprintf(file, "#ifndef %s_DNN_H\n#define %s_DNN_H\n\n#include <stdint.h>\n\n", prefix, prefix);
    fprintf(file, "#define %s_ARENA_BYTES %zu\n", prefix,
            self->scratch_bytes + self->plan->arena_bytes);
    fprintf(file, "#define %s_ARENA_ALIGNMENT 4\n\n", prefix);
    fputs("/* Inputs and outputs lie in the arena without gaps, images as NHWC. An element q\n"
          " * means (q - ZERO_POINT) * SCALE. */\n",
          file);
    fprintf(file, "#define %s_INPUTS %d\n", prefix, program->input_count);
    fprintf(file, "#define %s_OUTPUTS %d\n", prefix, program->output_count);
    for (int i = 0; i < program->op_count; i++) {
        if (dnn_op_is_port(program->ops[i]))
            write_port(self, file, program->ops[i]);
    }
    write_functions(self, file, has_self_test);
    fputs("\n#endif\n", file);
    return true;
}

static void write_stored(FILE *file, const dnn_op *op, const dnn_trial *trial)
{
    dnn_type type = dnn_op_result(op)->type;
    const void *levels =
        (op->family == &dnn_load_family ? trial->inputs : trial->outputs)[dnn_port_of(op)->index];
    char name[24];
    snprintf(name, sizeof name, "%s%d", side_of(op), dnn_port_of(op)->index);
    dnn_write_array(file, name,
                    (dnn_array){NULL, type, levels, dnn_port_bytes(op) / dnn_type_size(type)});
}

static void write_trial_steps(const dnn_writer *self, FILE *file, const dnn_family *family)
{
    for (int i = 0; i < self->program->op_count; i++) {
        const dnn_op *op = self->program->ops[i];
        if (op->family != family)
            continue;
        macro_name prefix = port_prefix(self, op);
        int index = dnn_port_of(op)->index;
        if (family == &dnn_load_family)
            fprintf(file, "    memcpy(bytes + %s_OFFSET, input%d, sizeof input%d);\n", prefix.text,
                    index, index);
        else
            fprintf(file,
                    "    for (size_t i = 0; i < sizeof output%d / sizeof *output%d; i++)\n"
                    "        wrong += ((const %s_TYPE *)(const void *)(bytes + %s_OFFSET))[i] !=\n"
                    "                 output%d[i];\n",
                    index, index, prefix.text, prefix.text, index);
    }
}

bool dnn_write_self_test(dnn_writer *self, const dnn_trial *trial)
{
    FILE *file = dnn_folder_add(&self->folder, self->error, "%s_self_test.c", self->name);
    if (!file)
        return false;
    dnn_write_banner(self, file);
    fprintf(file, "#include <string.h>\n\n#include \"%s.h\"\n", self->name);
    for (int i = 0; i < self->program->op_count; i++) {
        if (dnn_op_is_port(self->program->ops[i]))
            write_stored(file, self->program->ops[i], trial);
    }
    fprintf(file,
            "\nuint32_t %s_self_test(void *arena)\n"
            "{\n"
            "    uint8_t *bytes = (uint8_t *)arena;\n"
            "    uint32_t wrong = 0;\n",
            self->name);
    write_trial_steps(self, file, &dnn_load_family);
    fprintf(file, "    %s_run(arena);\n", self->name);
    write_trial_steps(self, file, &dnn_store_family);
    fputs("    return wrong;\n}\n", file);
    return true;
}
