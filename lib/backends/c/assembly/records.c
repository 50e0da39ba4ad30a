#include "backends/c/assembly/records.h"

/* A depthwise pass holds three words of weights at a time. */
enum { HELD_WORDS = 3 };

typedef struct packer {
    const dnn_tiled_conv *conv;
    uint32_t *words; /* NULL to count only */
    size_t bits;
} packer;

int32_t dnn_patch_weight(const dnn_op *op, const int32_t *filters, int channel, size_t place)
{
    size_t depth = dnn_conv_depth(op);
    size_t inputs = (size_t)dnn_conv_group_inputs(op);
    if (place >= depth)
        return 0;
    return filters[(size_t)channel * depth + place % inputs * dnn_conv_taps(op) + place / inputs];
}

/* Little-endian, as the cores are. No value crosses a word. */
static void put(packer *self, int64_t value, int bits)
{
    if (self->words)
        self->words[self->bits / 32] |= ((uint32_t)value & UINT32_MAX >> (32 - bits))
                                        << self->bits % 32;
    self->bits += (size_t)bits;
}

static void align(packer *self, size_t bits)
{
    self->bits = dnn_round_up(self->bits, bits);
}

/* By its place in the patch as the kernel has that. */
static int32_t weight_at(const packer *self, int channel, int64_t place)
{
    if (!self->words)
        return 0;
    const dnn_op *op = self->conv->op;
    const dnn_tiling *tiling = &self->conv->tiling;
    if (tiling->kind == DNN_TILING_MATRIX) {
        int64_t length = (int64_t)dnn_conv_of(op)->window.x.size * dnn_conv_group_inputs(op);
        int64_t padded = dnn_patch_row_length(op, tiling);
        if (place % padded == length)
            return 0;
        place = place / padded * length + place % padded;
        if (dnn_widens_words(op, tiling))
            place += place % 2 - place / 2 % 2;
    }
    return dnn_patch_weight(op, self->conv->filters, channel, (size_t)place);
}

/* Kernels multiply levels as they are, so the bias takes the zero point's products off again. */
static uint32_t bias_of(const packer *self, int channel)
{
    const dnn_op *op = self->conv->op;
    size_t depth = self->words ? dnn_conv_depth(op) : 0;
    int64_t zero =
        op->formats[0].zero_point + (self->conv->patch_type != op->inputs[0]->type ? 128 : 0);
    int64_t bias = dnn_conv_of(op)->integer_bias[channel] + self->conv->channels[channel].offset;
    for (size_t i = 0; i < depth; i++)
        bias -= zero * self->conv->filters[channel * depth + i];
    return (uint32_t)bias;
}

static void put_biases(packer *self, int first, int end)
{
    for (int channel = first; channel < end; channel++)
        put(self, bias_of(self, channel), 32);
}

/* The lanes of a depthwise record take turns, a word each. */
static void put_finishes(packer *self, int first, int end)
{
    const dnn_tiled_conv *conv = self->conv;
    align(self, 8);
    for (int channel = first; channel < end && conv->epilogue.shift == DNN_SHIFT_PER_CHANNEL;
         channel++)
        put(self, conv->channels[channel].shift, 8);
    align(self, 32);
    bool is_by_lanes = conv->tiling.kind == DNN_TILING_DEPTHWISE;
    int words = conv->epilogue.word_count;
    int count = end - first;
    for (int i = 0; i < count * words; i++) {
        int channel = first + (is_by_lanes ? i % count : i / words);
        put(self, conv->channels[channel].words[is_by_lanes ? i / count : i % words], 32);
    }
}

/* The channels take turns, a run of weights each. Vectors of 4 bits hold two channels in a byte. */
static void put_runs(packer *self, int first, int end, int64_t length, int run)
{
    const dnn_tiling *tiling = &self->conv->tiling;
    bool shares_bytes = run > 1 && tiling->weight_bits == 4;
    put_biases(self, first, end);
    for (int64_t start = 0; start < length; start += run) {
        for (int channel = first; channel < end; channel += shares_bytes ? 2 : 1) {
            for (int64_t place = start; place < start + run; place++) {
                put(self, weight_at(self, channel, place), tiling->weight_bits);
                if (shares_bytes)
                    put(self, channel + 1 < end ? weight_at(self, channel + 1, place) : 0, 4);
            }
        }
    }
}

/* 16-bit weights: for two window rows a word per column, and for a last single row a word per two
 * columns. The bias follows the words that are loaded first. */
static void put_depthwise_pairs(packer *self, int channel)
{
    const dnn_window *window = &dnn_conv_of(self->conv->op)->window;
    int width = window->x.size;
    for (int y = 0; y < window->y.size; y += 2) {
        int rows = dnn_min(window->y.size - y, 2);
        int held = HELD_WORDS * 2 / rows;
        for (int first = 0; first < width; first += held) {
            for (int x = first; x < dnn_min(first + held, width); x++) {
                for (int row = y; row < y + rows; row++)
                    put(self, weight_at(self, channel, (int64_t)row * width + x), 16);
            }
            align(self, 32);
            if (y == 0 && first == 0)
                put_biases(self, channel, channel + 1);
        }
    }
}

static void put_depthwise(packer *self, int first)
{
    const dnn_tiling *tiling = &self->conv->tiling;
    int end = first + dnn_record_lanes(tiling);
    if (tiling->method == DNN_MULTIPLY_PAIRS)
        put_depthwise_pairs(self, first);
    else
        put_runs(self, first, end, (int64_t)dnn_conv_taps(self->conv->op), 1);
    put_finishes(self, first, end);
}

/* Two places of two channels, as bytes that take turns between the channels. If stacked, each half
 * is 256 times the second channel's weight plus the first one's. */
static uint32_t pair_word(const packer *self, int channel, int end, int64_t start)
{
    uint32_t word = 0;
    for (int i = 0; i < 2; i++) {
        int32_t low = weight_at(self, channel, start + i);
        int32_t high = channel + 1 < end ? weight_at(self, channel + 1, start + i) : 0;
        int32_t half = 256 * high + (self->conv->tiling.is_stacked ? low : low & 0xff);
        word |= ((uint32_t)half & 0xffff) << 16 * i;
    }
    return word;
}

/* With 4 bits, two such words share one, the first in the high nibbles, and sums are 16-fold. */
static void put_matrix_pairs(packer *self, int first, int end)
{
    const dnn_tiling *tiling = &self->conv->tiling;
    bool has_nibbles = tiling->weight_bits == 4;
    for (int channel = first; channel < end; channel++) {
        uint32_t bias = bias_of(self, channel) * (has_nibbles ? 16 : 1);
        bool is_on_top = tiling->is_stacked && (channel - first) % 2 == 1;
        put(self, is_on_top ? 256 * bias + bias_of(self, channel - 1) : bias, 32);
    }
    int64_t length = dnn_patch_length(self->conv->op, tiling);
    uint32_t waiting = 0;
    int64_t count = 0;
    for (int64_t start = 0; start < length; start += 2) {
        for (int channel = first; channel < end; channel += 2, count++) {
            uint32_t word = pair_word(self, channel, end, start);
            if (!has_nibbles)
                put(self, word, 32);
            else if (count % 2 == 0)
                waiting = (word & 0x0f0f0f0f) << 4;
            else
                put(self, waiting | (word & 0x0f0f0f0f), 32);
        }
    }
    if (has_nibbles && count % 2 == 1)
        put(self, waiting, 32);
}

/* Two bytes for each weight: how many bytes its input lies after the last one's, starting one input
 * before the patch, and the weight. A weight of 0 bridges a longer gap. */
static void put_sparse_list(packer *self, int channel)
{
    const dnn_op *op = self->conv->op;
    int64_t size = dnn_level_bytes(op->inputs[0]);
    int64_t last = -1;
    for (int64_t place = 0; place < (int64_t)dnn_conv_depth(op); place++) {
        int32_t weight = dnn_patch_weight(op, self->conv->filters, channel, (size_t)place);
        if (weight == 0)
            continue;
        for (; (place - last) * size > UINT8_MAX; last += UINT8_MAX / size)
            put(self, UINT8_MAX / size * size, 16);
        put(self, (place - last) * size, 8);
        put(self, weight, 8);
        last = place;
    }
    align(self, 32);
}

int64_t dnn_count_sparse_words(const dnn_op *op, const int32_t *filters)
{
    dnn_tiled_conv conv = {op, filters};
    packer self = {&conv};
    for (int channel = 0; channel < op->outputs[0]->channels; channel++)
        put_sparse_list(&self, channel);
    return (int64_t)self.bits / 32;
}

static void put_block(packer *self, int first, int end)
{
    const dnn_tiling *tiling = &self->conv->tiling;
    if (tiling->method == DNN_MULTIPLY_SPARSE) {
        put_biases(self, first, end);
        if (self->words)
            put_sparse_list(self, first);
        put(self, 0, 8); /* ends the list */
    } else if (tiling->method == DNN_MULTIPLY_PAIRS && tiling->weight_bits < 16) {
        put_matrix_pairs(self, first, end);
    } else {
        put_runs(self, first, end, dnn_patch_length(self->conv->op, tiling), tiling->run);
    }
    put_finishes(self, first, end);
}

size_t dnn_record_words(const dnn_tiled_conv *conv)
{
    const dnn_tiling *tiling = &conv->tiling;
    packer whole = {conv};
    packer rest = {conv};
    if (tiling->kind == DNN_TILING_DEPTHWISE) {
        put_depthwise(&whole, 0);
        return whole.bits / 32 *
               (size_t)(conv->op->outputs[0]->channels / dnn_record_lanes(tiling));
    }
    int outputs = dnn_conv_group_outputs(conv->op);
    put_block(&whole, 0, dnn_min(tiling->block, outputs));
    if (outputs % tiling->block > 0)
        put_block(&rest, 0, outputs % tiling->block);
    size_t group_bits = whole.bits * (size_t)(outputs / tiling->block) + rest.bits;
    size_t lists = tiling->method == DNN_MULTIPLY_SPARSE ? (size_t)conv->sparse_words : 0;
    return group_bits / 32 * (size_t)dnn_conv_of(conv->op)->groups + lists;
}

/* A depthwise kernel makes one output of each input channel, and a depth multiplier repeats it. */
void dnn_pack_records(const dnn_tiled_conv *conv, uint32_t *words)
{
    packer self = {conv, words, 0};
    int outputs = dnn_conv_group_outputs(conv->op);
    int channels = conv->op->outputs[0]->channels;
    if (conv->tiling.kind == DNN_TILING_DEPTHWISE) {
        for (int turn = 0; turn < outputs; turn++) {
            for (int first = turn; first < channels;
                 first += outputs * dnn_record_lanes(&conv->tiling))
                put_depthwise(&self, first);
        }
        return;
    }
    for (int end = outputs; end <= channels; end += outputs) {
        for (int first = end - outputs; first < end; first += conv->tiling.block)
            put_block(&self, first, dnn_min(first + conv->tiling.block, end));
    }
}
