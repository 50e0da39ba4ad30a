/* A max pool is a depthwise convolution without weights, padded with the lowest level. */
#include "backends/c/assembly/kernel.h"
#include "backends/c/writer.h"
#include "ops/pool.h"

static void load_nothing(dnn_listing *code, const dnn_sweep *sweep)
{
    (void)code;
    (void)sweep;
}

static void load_column(dnn_listing *code, const dnn_sweep *sweep, int64_t offset)
{
    dnn_depthwise_singles.load_column(code, sweep, offset);
}

static void load_padding(dnn_listing *code)
{
    dnn_depthwise_singles.load_padding(code);
}

static void keep_larger(dnn_listing *code, const dnn_sweep *sweep, int output, int addend, int tap,
                        bool is_last_use)
{
    (void)addend;
    (void)is_last_use;
    int largest = sweep->block->sums[0][output];
    if (sweep->is_opening && tap == 0)
        code->machine->move(code, largest, DNN_LEVEL);
    else
        code->machine->keep_larger(code, largest, DNN_LEVEL);
}

static void store_maxima(dnn_listing *code, dnn_block *block, int64_t step)
{
    dnn_type type = code->conv->op->outputs[0]->type;
    dnn_load_slot(code, DNN_LEVEL, DNN_SLOT_OUTPUT);
    for (int pixel = 0; pixel < block->pixels; pixel++)
        code->machine->store(code, type, block->sums[0][pixel], DNN_LEVEL, pixel * block->out_step);
    code->machine->add_constant(code, DNN_LEVEL, step);
    dnn_store_slot(code, DNN_LEVEL, DNN_SLOT_OUTPUT);
    block->records->lag++;
}

const dnn_depthwise_method dnn_depthwise_maxima = {
    .rows = 1,
    .load_weights = load_nothing,
    .load_column = load_column,
    .load_padding = load_padding,
    .multiply = keep_larger,
    .finish = store_maxima,
};

static bool has_moderate_rows(const dnn_tensor *tensor)
{
    return dnn_type_is_quantized(tensor->type) &&
           tensor->width * dnn_pixel_step(tensor) <= DNN_MOST_KERNEL_BYTES;
}

bool dnn_try_max_pool(dnn_writer *self, bool *is_written)
{
    const dnn_op *op = self->op;
    *is_written = false;
    if (!dnn_machine_for(self->program->target) || op->family != &dnn_pool_family ||
        dnn_pooling_of(op)->kind != DNN_POOL_MAX || !has_moderate_rows(op->inputs[0]) ||
        !has_moderate_rows(op->outputs[0]))
        return true;
    dnn_conv parameters = {dnn_pooling_of(op)->window, .groups = op->inputs[0]->channels};
    dnn_quant_params padding = {.zero_point = (int32_t)dnn_type_min(op->inputs[0]->type)};
    dnn_op as_conv = *op;
    as_conv.parameters = &parameters;
    as_conv.formats = &padding;
    as_conv.kernel.name = "depthwise_assembly";
    if (!dnn_suits_depthwise(&as_conv))
        return true;
    dnn_tiled_conv conv = {&as_conv, .tiling = {DNN_TILING_DEPTHWISE, DNN_MULTIPLY_NOTHING}};
    dnn_choose_tile(self, &conv);
    *is_written = true;
    return dnn_write_tiled(self, &conv);
}
