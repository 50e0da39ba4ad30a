/* The parts of a layer's description that many kinds of layer have. */
#include <stdarg.h>
#include <string.h>

#include "backends/c/writer.h"

typedef struct identifier {
    char text[48];
} identifier;

static identifier numbered(const char *stem, int number, const char *part)
{
    identifier name;
    snprintf(name.text, sizeof name.text, "%s%d_%s", stem, number, part);
    return name;
}

void dnn_field(dnn_writer *self, const char *field, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(self->source, "    .%s = ", field);
    vfprintf(self->source, format, arguments);
    fputs(",\n", self->source);
    va_end(arguments);
}

void dnn_add_constant(dnn_writer *self, const char *name, dnn_array array)
{
    const char *same = dnn_find_same_array(self, name, array);
    if (same) {
        fprintf(self->constants, "\n#define %s %s\n", name, same);
        return;
    }
    if (self->job->folder)
        dnn_write_array(self->constants, "MCU_CONSTANT ", name, array);
    self->constant_bytes += array.count * dnn_type_size(array.type);
}

void dnn_array_field(dnn_writer *self, const char *field, dnn_array array)
{
    identifier name = numbered("layer", self->layer, field);
    dnn_add_constant(self, name.text, array);
    dnn_field(self, field, "%s", name.text);
}

dnn_c_text dnn_add_floats(dnn_writer *self, const char *part, const float *values, int count)
{
    if (!values)
        return dnn_c_printf("NULL");
    identifier name = numbered("layer", self->layer, part);
    dnn_add_constant(self, name.text, (dnn_array){NULL, DNN_FLOAT32, values, (size_t)count});
    return dnn_c_printf("%s", name.text);
}

dnn_c_text dnn_begin_records(dnn_writer *self, const char *type, const char *part, size_t bytes)
{
    identifier name = numbered("layer", self->layer, part);
    fprintf(self->constants, "\nMCU_CONSTANT static const %s %s[] = {\n", type, name.text);
    self->constant_bytes += bytes;
    return dnn_c_printf("%s", name.text);
}

const char *dnn_kernel_type(dnn_type type)
{
    static const char *const names[] = {[DNN_INT8] = "MCU_INT8",
                                        [DNN_UINT8] = "MCU_UINT8",
                                        [DNN_INT16] = "MCU_INT16",
                                        [DNN_UINT16] = "MCU_UINT16",
                                        [DNN_INT32] = "MCU_INT32"};
    return names[type];
}

bool dnn_place_tensor(dnn_writer *self, const dnn_tensor *tensor)
{
    if (self->has_rows[tensor->index])
        return true;
    self->has_rows[tensor->index] = true;
    void *rows =
        dnn_heap_alloc(&self->work, tensor->rows, dnn_type_size(self->offset_type), self->error);
    if (!rows)
        return false;
    for (int row = 0; row < tensor->rows; row++)
        dnn_element_set_real(self->offset_type, rows, (size_t)row,
                             (double)dnn_row_place(self, tensor, row));
    dnn_add_constant(self, numbered("tensor", tensor->index, "rows").text,
                     (dnn_array){NULL, self->offset_type, rows, tensor->rows});
    const dnn_tensor *root = tensor->root;
    if (!root->constant || self->has_levels[root->index])
        return true;
    self->has_levels[root->index] = true;
    const void *levels = dnn_data_load(root->constant, root->type, &self->work, self->error);
    if (levels)
        dnn_add_constant(self, numbered("tensor", root->index, "levels").text,
                         (dnn_array){NULL, root->type, levels, root->constant->count});
    return levels != NULL;
}

bool dnn_tensor_field(dnn_writer *self, const char *field, const dnn_tensor *tensor,
                      int32_t zero_point)
{
    if (!tensor)
        return true;
    FILE *file = self->source;
    fprintf(file, "    .%s = {.type = %s, .height = %d, .width = %d, .channels = %d,\n", field,
            dnn_kernel_type(tensor->type), tensor->rows, tensor->width, tensor->channels);
    fprintf(file, "%*s.pixel_bytes = %zu", (int)strlen(field) + 9, "",
            (size_t)tensor->pixel_stride * dnn_type_size(tensor->type));
    if (zero_point != 0)
        fprintf(file, ", .zero_point = %d", zero_point);
    if (self->is_shared)
        fprintf(file, ", .rows = %s_rows", field);
    else
        fprintf(file, ", .rows = tensor%d_rows", tensor->index);
    if (tensor->root->constant)
        fprintf(file, ", .constant = tensor%d_levels", tensor->root->index);
    fputs("},\n", file);
    return dnn_place_tensor(self, tensor);
}

bool dnn_begin_layer(dnn_writer *self, const char *kind)
{
    const dnn_op *op = self->op;
    if (self->is_shared)
        dnn_begin_shared_layer(self);
    fprintf(self->source, "%sconst mcu_%s layer%d = {\n", self->is_shared ? "" : "static ", kind,
            self->layer);
    return dnn_tensor_field(self, "in", op->inputs[0], op->formats[0].zero_point) &&
           (op->input_count < 2 ||
            dnn_tensor_field(self, "other", op->inputs[1], op->formats[1].zero_point)) &&
           dnn_tensor_field(self, "out", op->outputs[0], 0);
}

bool dnn_end_layer(dnn_writer *self, const char *kind)
{
    if (self->is_shared) {
        fprintf(self->source, "};\n    mcu_%s_rows(arena, &layer%d, begin, end);\n}\n\n", kind,
                self->layer);
        return dnn_call_shared_layer(self, self->layer);
    }
    fprintf(self->source,
            "};\n\n"
            "static void run_layer%d(uint8_t *arena, int32_t begin, int32_t end)\n"
            "{\n"
            "    mcu_%s_rows(arena, &layer%d, begin, end);\n"
            "}\n",
            self->layer, kind, self->layer);
    return true;
}

static dnn_c_text axis_text(const dnn_window_axis *axis)
{
    return dnn_c_printf(
        "{.size = %d, .stride = %d, .dilation = %d, .pad_before = %d, .pad_after = %d}", axis->size,
        axis->stride, axis->dilation, axis->pad_before, axis->pad_after);
}

void dnn_window_field(dnn_writer *self, const dnn_window *window)
{
    dnn_field(self, "window", "{.y = %s,\n               .x = %s}", axis_text(&window->y).text,
              axis_text(&window->x).text);
}

static void add_factors(dnn_writer *self, const char *part, const dnn_factor *factors, int count)
{
    dnn_add_constant(self, numbered("layer", self->layer, part).text,
                     (dnn_array){"mcu_factor", DNN_INT32, factors, 2 * (size_t)count, 2});
}

bool dnn_write_requant(dnn_writer *self)
{
    static const char *const roundings[] = {[DNN_ROUND_EVEN] = "EVEN",
                                            [DNN_ROUND_UP] = "UP",
                                            [DNN_ROUND_FLOOR] = "FLOOR",
                                            [DNN_ROUND_AWAY] = "AWAY",
                                            [DNN_ROUND_TWICE] = "TWICE"};
    const dnn_requant *requant = &self->op->epilogue.requant;
    int channels = self->op->outputs[0]->channels;
    dnn_factor *positive = dnn_heap_alloc(&self->work, channels, sizeof *positive, self->error);
    dnn_factor *negative = dnn_heap_alloc(&self->work, channels, sizeof *negative, self->error);
    if (!positive || !negative)
        return false;
    bool is_per_channel = false;
    for (int c = 0; c < channels; c++) {
        positive[c] = requant->scalers[c].positive;
        negative[c] = requant->scalers[c].negative;
        is_per_channel |= memcmp(&requant->scalers[c], requant->scalers, sizeof(dnn_scaler)) != 0;
    }
    int count = is_per_channel ? channels : 1;
    bool is_leaky = memcmp(positive, negative, (size_t)count * sizeof *positive) != 0;
    add_factors(self, "factors", positive, count);
    if (is_leaky)
        add_factors(self, "leaks", negative, count);
    fprintf(
        self->source,
        "{\n        .positive = layer%d_factors, .negative = layer%d_%s, .is_per_channel = %s,\n"
        "        .rounding = MCU_ROUND_%s, .zero_point = %d, .low = %d, .high = %d}",
        self->layer, self->layer, is_leaky ? "leaks" : "factors", is_per_channel ? "true" : "false",
        roundings[requant->rounding], requant->zero_point, requant->low, requant->high);
    return true;
}

bool dnn_requant_field(dnn_writer *self)
{
    fputs("    .requant = ", self->source);
    bool ok = dnn_write_requant(self);
    fputs(",\n", self->source);
    return ok;
}
