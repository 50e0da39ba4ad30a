/* What the firmware sees: the header. */
#include <string.h>

#include "backends/c/writer.h"

static void write_labels(const dnn_writer *self, FILE *file)
{
    const char *labels = self->job->labels;
    if (!labels || !*labels)
        return;
    int count = 0;
    dnn_write_code(
        self, file,
        "\n/* The classes' names, for `static const char *const labels[] = @_LABELS;` */\n"
        "#define @_LABELS { \\\n");
    for (const char *label = labels; *label; count++) {
        size_t length = strcspn(label, "\n");
        fputs("    ", file);
        dnn_write_string(file, label, length);
        fputs(", \\\n", file);
        label += length + (label[length] == '\n');
    }
    dnn_write_code(self, file, "}\n#define @_LABEL_COUNT %d\n", count);
}

static const char FUNCTIONS[] =
    "\n"
    "/* Sets the state to what it is before the first run. Without state, it does nothing. */\n"
    "void $_reset(^arena);\n"
    "\n"
    "/* Computes the outputs from the inputs%s. */\n"
    "void $_run(^arena%s);\n"
    "\n"
    "/* The same in pieces: computes one row of one layer, and returns 0 once the run is "
    "complete.\n"
    " * The progress starts as zeros, and is zeros again after each run. */\n"
    "typedef struct $_progress {\n"
    "    uint32_t step;\n"
    "    int32_t row;\n"
    "} $_progress;\n"
    "int $_step(^arena%s, $_progress *progress);\n"
    "\n"
    "/* Exists if $.c is compiled with @_TRACE defined. Runs, and after each step passes what it\n"
    " * computed to `send`, as text for dnn-diff --trace. `read_clock` counts cycles, or is NULL. "
    "*/\n"
    "void $_trace(^arena%s, void (*send)(const char *text), uint32_t (*read_clock)(void));\n";

static const char SELF_TEST[] = "\n"
                                "/* Runs a stored input, and returns the number of wrong output "
                                "elements. Resets the state. */\n"
                                "uint32_t $_self_test(^arena);\n";

static void declare_functions(const dnn_writer *self, FILE *file)
{
    dnn_c_text io = {""};
    if (dnn_streams_rows(self)) {
        dnn_declare_io(self, file);
        io = dnn_c_printf(", const %s_io *io", self->name);
    }
    dnn_write_code(self, file, FUNCTIONS, dnn_streams_rows(self) ? "" : ", which it destroys",
                   io.text, io.text, io.text);
}

bool dnn_write_interface(dnn_writer *self)
{
    FILE *file = dnn_folder_add(&self->folder, self->error, "%s.h", self->name);
    if (!file)
        return false;
    dnn_write_banner(self, file);
    dnn_write_code(self, file, "#ifndef @_DNN_H\n#define @_DNN_H\n\n#include <stdint.h>\n%s\n",
                   dnn_streams_rows(self) ? "#include <string.h>\n" : "");
    dnn_declare_arena(self, file);
    fputs("\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n", file);
    declare_functions(self, file);
    if (self->job->trial)
        dnn_write_code(self, file, SELF_TEST);
    if (self->job->detector.scan)
        dnn_declare_boxes(self, file);
    fputs("\n#ifdef __cplusplus\n}\n#endif\n", file);
    dnn_write_ports(self, file);
    if (dnn_streams_rows(self))
        dnn_declare_outputs(self, file);
    write_labels(self, file);
    fputs("\n#endif\n", file);
    return true;
}
