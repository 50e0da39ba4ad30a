#include "backends/c/cortex_m/records.h"

#include "ops/conv.h"

/* A depthwise pass holds three words of weights at a time. */
enum { HELD_WORDS = 3 };

typedef struct packer {
    const dnn_tiled_conv *conv;
    uint32_t *words;
    size_t bytes;
} packer;

int32_t dnn_patch_weight(const dnn_op *op, const int32_t *filters, int channel, size_t place)
{
    size_t depth = dnn_conv_depth(op);
    size_t inputs = (size_t)dnn_conv_group_inputs(op);
    if (place >= depth)
        return 0;
    return filters[(size_t)channel * depth + place % inputs * dnn_conv_taps(op) + place / inputs];
}

/* Little-endian, as the cores are. */
static void put(packer *self, int64_t value, int bytes)
{
    for (int i = 0; i < bytes; i++, self->bytes++) {
        if (self->words)
            self->words[self->bytes / 4] |= (uint32_t)(value >> 8 * i & 0xff)
                                            << self->bytes % 4 * 8;
    }
}

static void align(packer *self)
{
    self->bytes = dnn_round_up(self->bytes, 4);
}

static void put_weight(packer *self, int channel, size_t place, int bytes)
{
    put(self, dnn_patch_weight(self->conv->op, self->conv->filters, channel, place), bytes);
}

/* Kernels multiply levels as they are, so the bias takes the zero point's products off again. */
static void put_bias(packer *self, int channel)
{
    const dnn_op *op = self->conv->op;
    size_t depth = dnn_conv_depth(op);
    int64_t bias = dnn_conv_of(op)->integer_bias[channel] + self->conv->channels[channel].offset;
    for (size_t i = 0; i < depth; i++)
        bias -= (int64_t)op->formats[0].zero_point * self->conv->filters[channel * depth + i];
    put(self, bias, 4);
}

static void put_epilogue(packer *self, int first, int lanes)
{
    for (int word = 0; word < self->conv->epilogue.word_count; word++) {
        for (int lane = 0; lane < lanes; lane++)
            put(self, self->conv->channels[first + lane].words[word], 4);
    }
}

static void put_lanes(packer *self, int first, int lanes)
{
    for (int lane = 0; lane < lanes; lane++)
        put_bias(self, first + lane);
    for (size_t tap = 0; tap < dnn_conv_taps(self->conv->op); tap++) {
        for (int lane = 0; lane < lanes; lane++)
            put_weight(self, first + lane, tap, self->conv->tiling.weight_bytes);
    }
    align(self);
}

static void put_pairs(packer *self, int channel)
{
    const dnn_window *window = &dnn_conv_of(self->conv->op)->window;
    int width = window->x.size;
    for (int y = 0; y < window->y.size; y += 2) {
        int rows = dnn_min(window->y.size - y, 2);
        int held = HELD_WORDS * 2 / rows;
        for (int first = 0; first < width; first += held) {
            for (int x = first; x < dnn_min(first + held, width); x++) {
                for (int row = y; row < y + rows; row++)
                    put_weight(self, channel, (size_t)row * width + x, 2);
            }
            align(self);
            if (y == 0 && first == 0)
                put_bias(self, channel);
        }
    }
}

static void put_depthwise(packer *self)
{
    const dnn_op *op = self->conv->op;
    int multiplier = dnn_conv_group_outputs(op);
    int lanes = dnn_record_lanes(&self->conv->tiling);
    for (int turn = 0; turn < multiplier; turn++) {
        for (int input = 0; input < op->inputs[0]->channels; input += lanes) {
            int channel = input * multiplier + turn;
            if (self->conv->tiling.method == DNN_MULTIPLY_PAIRS)
                put_pairs(self, channel);
            else
                put_lanes(self, channel, lanes);
            put_epilogue(self, channel, lanes);
        }
    }
}

/* SXTB16 takes four bytes apart as 0, 2 and 1, 3. If only the inputs or only the weights are
 * bytes, storing the weights in that order makes the two meet. */
static size_t place_in_run(const packer *self, size_t index)
{
    const dnn_tiling *tiling = &self->conv->tiling;
    size_t input_bytes = dnn_type_size(self->conv->op->inputs[0]->type);
    if (tiling->method != DNN_MULTIPLY_PAIRS || input_bytes == (size_t)tiling->weight_bytes)
        return index;
    return index % 2 * 2 + index / 2;
}

static void put_block(packer *self, int first, int end)
{
    const dnn_tiling *tiling = &self->conv->tiling;
    for (int channel = first; channel < end; channel++)
        put_bias(self, channel);
    for (size_t start = 0; start < (size_t)tiling->depth; start += (size_t)tiling->run) {
        for (int channel = first; channel < end; channel++) {
            for (size_t i = 0; i < (size_t)tiling->run; i++)
                put_weight(self, channel, start + place_in_run(self, i), tiling->weight_bytes);
        }
    }
    align(self);
    for (int channel = first; channel < end; channel++)
        put_epilogue(self, channel, 1);
}

static void put_matrix(packer *self)
{
    const dnn_op *op = self->conv->op;
    int outputs = dnn_conv_group_outputs(op);
    int block = self->conv->tiling.block;
    for (int end = outputs; end <= op->outputs[0]->channels; end += outputs) {
        for (int first = end - outputs; first < end; first += block)
            put_block(self, first, dnn_min(first + block, end));
    }
}

size_t dnn_pack_records(const dnn_tiled_conv *conv, uint32_t *words)
{
    packer self = {conv, words, 0};
    if (conv->tiling.kind == DNN_TILING_DEPTHWISE)
        put_depthwise(&self);
    else
        put_matrix(&self);
    return self.bytes / 4;
}
