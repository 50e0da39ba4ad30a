/* A layer with an assembly kernel: the kernel, its records, and the description that calls it. */
#include <inttypes.h>
#include <math.h>

#include "backends/c/writer.h"

int dnn_write_kernel(dnn_writer *self, const dnn_tiled_conv *conv, int turns)
{
    const dnn_machine *machine = dnn_machine_for(self->program->target);
    dnn_kernel_terms terms = dnn_kernel_terms_of(self);
    dnn_listing code = dnn_list_kernel(machine, conv, NULL, true);
    const dnn_known_kernel *known = dnn_find_kernel(&terms, &code);
    self->cost->cycles += code.cycles * (double)self->cost->rows * turns;
    if (known)
        return known->layer;
    self->cost->assembly_bytes += (double)code.bytes;
    self->kernels[self->kernel_count++] = (dnn_known_kernel){code.hash, code.bytes, self->layer};

    char name[DNN_MAX_EMITTED_NAME + 32];
    snprintf(name, sizeof name, "%s_layer%d_kernel", self->name, self->layer);
    fprintf(self->assembly,
            "\n/* %s */\n"
            "    .section .text.%s, \"ax\", %%progbits\n"
            "%s"
            "    .balign 4\n"
            "    .global %s\n"
            "    .type %s, %%function\n"
            "%s:\n",
            dnn_comment_on(self->op->name).text, name, machine->prologue, name, name, name);
    dnn_list_kernel(machine, conv, self->assembly, false);
    fprintf(self->assembly, "    .size %s, . - %s\n", name, name);
    fprintf(self->source, "MCU_EXTERN mcu_kernel %s;\n\n", name);
    return self->layer;
}

static bool write_epilogue_function(dnn_writer *self)
{
    fprintf(self->source,
            "static int32_t finish_layer%d(int32_t sum, int32_t channel)\n"
            "{\n"
            "    static const mcu_requant requant = ",
            self->layer);
    bool ok = dnn_write_requant(self);
    fputs(";\n    return mcu_requantize(&requant, channel, sum);\n}\n\n", self->source);
    return ok;
}

static bool reaches_padding(const dnn_window_axis *axis, int outputs, int inputs)
{
    return axis->pad_before > 0 || dnn_window_position(axis, outputs - 1, axis->size - 1) >= inputs;
}

/* A depthwise kernel has the padding at the sides in its code. */
static size_t padding_length(const dnn_tiled_conv *conv)
{
    const dnn_window *window = &dnn_conv_of(conv->op)->window;
    const dnn_tensor *input = conv->op->inputs[0];
    const dnn_tensor *output = conv->op->outputs[0];
    if (reaches_padding(&window->y, output->rows, input->rows))
        return (size_t)(input->width - 1) * input->pixel_stride + input->channels;
    bool needs_pixel = conv->tiling.kind == DNN_TILING_MATRIX &&
                       reaches_padding(&window->x, output->width, input->width);
    return needs_pixel ? (size_t)input->channels : 0;
}

/* A layer takes an earlier one's row of padding, if that has the same level and is long enough. */
static bool padding_field(dnn_writer *self, const dnn_tiled_conv *conv)
{
    const dnn_op *op = conv->op;
    dnn_pad_row wanted = {op->inputs[0]->type, op->formats[0].zero_point, padding_length(conv)};
    if (wanted.length == 0)
        return true;
    for (int i = 0; i < self->layer; i++) {
        const dnn_pad_row *earlier = &self->paddings[i];
        if (earlier->type == wanted.type && earlier->level == wanted.level &&
            earlier->length >= wanted.length) {
            dnn_field(self, "padding_row", "layer%d_padding_row", i);
            return true;
        }
    }
    void *row = dnn_heap_alloc(&self->work, wanted.length, dnn_type_size(wanted.type), self->error);
    if (!row)
        return false;
    for (size_t i = 0; i < wanted.length; i++)
        dnn_level_set(wanted.type, row, i, wanted.level);
    dnn_array_field(self, "padding_row", (dnn_array){NULL, wanted.type, row, wanted.length});
    self->paddings[self->layer] = wanted;
    return true;
}

static void describe_turns(dnn_writer *self, const dnn_tiled_conv *conv, size_t words)
{
    const dnn_op *op = conv->op;
    bool is_depthwise = conv->tiling.kind == DNN_TILING_DEPTHWISE;
    int64_t turns = dnn_kernel_turns(conv);
    dnn_field(self, "turns", "%" PRId64, turns);
    if (turns == 1)
        return;
    dnn_field(self, "in_step", "%" PRId64,
              is_depthwise ? 0 : dnn_conv_group_inputs(op) * dnn_level_bytes(op->inputs[0]));
    dnn_field(self, "out_step", "%" PRId64,
              (is_depthwise ? 1 : dnn_conv_group_outputs(op)) * dnn_level_bytes(op->outputs[0]));
    dnn_field(self, "record_words", "%zu", words / (size_t)turns);
}

dnn_kernel_terms dnn_kernel_terms_of(const dnn_writer *self)
{
    return (dnn_kernel_terms){self->program->target, self->byte_price, self->kernels,
                              self->kernel_count};
}

void dnn_choose_tile(const dnn_writer *self, dnn_tiled_conv *conv)
{
    dnn_tiled_conv other = *conv;
    double least = INFINITY;
    for (other.tiling.tile = 1; other.tiling.tile <= DNN_MOST_TILE; other.tiling.tile++) {
        if (other.tiling.kind == DNN_TILING_DEPTHWISE &&
            !dnn_can_unroll(other.op, other.tiling.tile))
            continue;
        dnn_listing code =
            dnn_list_kernel(dnn_machine_for(self->program->target), &other, NULL, false);
        double cost =
            code.cycles * (double)self->cost->rows + self->byte_price * (double)code.bytes;
        if (cost < least) {
            *conv = other;
            least = cost;
        }
    }
}

static bool records_field(dnn_writer *self, const dnn_tiled_conv *conv)
{
    if (conv->tiling.method == DNN_MULTIPLY_NOTHING) {
        describe_turns(self, conv, 0);
        return true;
    }
    size_t count = dnn_record_words(conv);
    uint32_t *words = dnn_heap_alloc(&self->work, count, sizeof *words, self->error);
    if (!words)
        return false;
    dnn_pack_records(conv, words);
    describe_turns(self, conv, count);
    dnn_array_field(self, "records", (dnn_array){NULL, DNN_UINT32, words, count});
    return true;
}

bool dnn_write_tiled(dnn_writer *self, const dnn_tiled_conv *conv)
{
    bool calls = conv->epilogue.form == DNN_EPILOGUE_CALL;
    int owner = dnn_write_kernel(self, conv, dnn_kernel_turns(conv));
    self->cost->kernel =
        conv->tiling.method == DNN_MULTIPLY_SPARSE ? "sparse_assembly" : conv->op->kernel.name;
    dnn_count_tiled(self->cost, conv, padding_length(conv) > 0);
    if ((calls && !write_epilogue_function(self)) || !dnn_begin_layer(self, "tiled"))
        return false;
    dnn_window_field(self, &dnn_conv_of(conv->op)->window);
    if (!padding_field(self, conv) || !records_field(self, conv))
        return false;
    dnn_field(self, "kernel", "%s_layer%d_kernel", self->name, owner);
    if (calls)
        dnn_field(self, "finish", "finish_layer%d", self->layer);
    return dnn_end_layer(self, "tiled");
}
