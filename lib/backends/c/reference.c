/* A layer that has no kernel in portable/ runs its family's reference kernel. This writes the
 * operation as the constants that such a kernel reads; shared/operation.h has their types. */
#include "backends/c/writer.h"

static bool write_views(dnn_writer *self, const char *name, dnn_tensor *const *tensors, int count)
{
    FILE *file = self->source;
    fprintf(file, "    const dnn_view %s[] = {\n", name);
    for (int i = 0; i < count; i++) {
        const dnn_tensor *tensor = tensors[i];
        if (!tensor) {
            fputs("        {NULL, NULL, 0, false},\n", file);
            continue;
        }
        if (tensor->root->constant)
            fprintf(file, "        {(uint8_t *)tensor%d_levels", tensor->root->index);
        else
            fputs("        {arena", file);
        fprintf(file, ", tensor%d_rows, %zu, %s},\n", tensor->index,
                (size_t)tensor->pixel_stride * dnn_type_size(tensor->type),
                tensor->root->constant ? "true" : "false");
        if (!dnn_place_tensor(self, tensor))
            return false;
    }
    fputs("    };\n", file);
    return true;
}

static const dnn_tensor *operand_of(const dnn_op *op, int index)
{
    return index < op->input_count ? op->inputs[index] : op->outputs[index - op->input_count];
}

static void write_operands(const dnn_writer *self)
{
    const dnn_op *op = self->op;
    FILE *file = self->source;
    int count = op->input_count + op->output_count;
    for (int i = 0; i < count; i++) {
        const dnn_tensor *tensor = operand_of(op, i);
        if (tensor)
            fprintf(file, "static const dnn_tensor layer%d_operand%d = {%s, %d, %d, %d};\n",
                    self->layer, i, dnn_library_type(tensor->type), tensor->rows, tensor->width,
                    tensor->channels);
    }
    fprintf(file, "static const dnn_tensor *const layer%d_operands[] = {", self->layer);
    for (int i = 0; i < count; i++) {
        if (operand_of(op, i))
            fprintf(file, "&layer%d_operand%d, ", self->layer, i);
        else
            fputs("NULL, ", file);
    }
    fprintf(file, "};\nstatic const dnn_quant_params layer%d_formats[] = {", self->layer);
    for (int i = 0; i < op->input_count; i++)
        fprintf(file, "{%s, %d}, ", dnn_c_float(op->formats[i].scale).text,
                op->formats[i].zero_point);
    fputs("};\n", file);
}

/* Returns the array's name, or "NULL". */
static dnn_c_text add_scalers(dnn_writer *self)
{
    const dnn_scaler *scalers = self->op->epilogue.requant.scalers;
    if (!scalers)
        return (dnn_c_text){"NULL"};
    int count = self->op->outputs[0]->channels;
    dnn_c_text name = dnn_begin_records(self, "dnn_scaler", "scalers", count * sizeof *scalers);
    for (const dnn_scaler *at = scalers; at < scalers + count; at++)
        fprintf(self->constants, "    {{%d, %d}, {%d, %d}},\n", at->positive.multiplier,
                at->positive.shift, at->negative.multiplier, at->negative.shift);
    fputs("};\n", self->constants);
    return name;
}

static void epilogue_field(dnn_writer *self)
{
    const dnn_activation *activation = &self->op->epilogue.activation;
    const dnn_requant *requant = &self->op->epilogue.requant;
    dnn_c_text slopes =
        dnn_add_floats(self, "slopes", activation->slopes, self->op->outputs[0]->channels);
    dnn_field(self, "epilogue",
              "{{%s, %s, %s, %s}, {DNN_UNARY_NONE, 0, 0}, {%s, %d, %d, %d, (dnn_rounding)%d}}",
              dnn_c_float(activation->slope).text, slopes.text, dnn_c_float(activation->low).text,
              dnn_c_float(activation->high).text, add_scalers(self).text, requant->zero_point,
              requant->low, requant->high, requant->rounding);
}

static void write_operation(dnn_writer *self, const dnn_shared_kernel *kernel)
{
    FILE *file = self->source;
    int layer = self->layer;
    if (kernel->parameters) {
        fprintf(file, "static const %s layer%d_parameters = {\n", kernel->parameters, layer);
        kernel->describe(self);
        fputs("};\n", file);
    }
    write_operands(self);
    fprintf(file, "static const dnn_op layer%d = {\n", layer);
    dnn_field(self, "inputs", "layer%d_operands", layer);
    dnn_field(self, "outputs", "layer%d_operands + %d", layer, self->op->input_count);
    dnn_field(self, "formats", "layer%d_formats", layer);
    if (kernel->parameters)
        dnn_field(self, "parameters", "(void *)&layer%d_parameters", layer);
    else
        dnn_field(self, "parameters", "(void *)0");
    epilogue_field(self);
    fputs("};\n", file);
}

bool dnn_write_reference(dnn_writer *self)
{
    const dnn_op *op = self->op;
    const dnn_shared_kernel *kernel = dnn_shared_kernel_of(op);
    const char *function =
        dnn_excerpt_add(&self->excerpt, kernel->path, kernel->function, self->error);
    if (!function)
        return false;
    write_operation(self, kernel);
    fprintf(self->source,
            "\nMCU_FLATTEN static void run_layer%d(uint8_t *arena, int32_t begin, int32_t end)\n"
            "{\n",
            self->layer);
    if (!write_views(self, "inputs", op->inputs, op->input_count) ||
        !write_views(self, "outputs", op->outputs, op->output_count))
        return false;
    fprintf(self->source,
            "    const dnn_call call = {inputs, outputs, {(int)begin, (int)end}};\n"
            "    %s(&layer%d, &call);\n"
            "}\n",
            function, self->layer);
    return true;
}
