/* Two products an instruction, with the DSP extension.
 *
 * A matrix kernel's inputs are 16-bit, and a word of 8-bit weights has two places of two channels.
 * Taking it apart costs two SXTB16. Stacked weights save one: the word is multiplied as it is,
 * which gives 256 times the second channel's sum plus the first one's, and the first one's is taken
 * off at the end. That is exact while the second one's fits 24 bits. */
#include "backends/c/cortex_m/thumb.h"

enum { MOST_STREAM_REGISTERS = 4 };

#define PUT(...) dnn_put(code, 4, 1, __VA_ARGS__)

/* Loads adjacent registers, and perhaps one more, and moves the pointer past them. */
static void load_words(dnn_listing *code, int base, int first, int count, int last)
{
    char list[64];
    int length = 0;
    for (int i = 0; i < count && (code->file || code->is_hashed); i++)
        length += snprintf(list + length, sizeof list - (size_t)length, "%s%s", i > 0 ? ", " : "",
                           R(first + i));
    bool is_narrow = first + count <= DNN_LOW_REGISTERS && last == DNN_NO_REGISTER;
    if (last != DNN_NO_REGISTER)
        dnn_put(code, 4, 2 + count, "ldm %s!, {%.*s, %s}", R(base), length, list, R(last));
    else if (count > 1 || is_narrow)
        dnn_put(code, is_narrow ? 2 : 4, 1 + count, "ldm %s!, {%.*s}", R(base), length, list);
    else
        dnn_put(code, 4, 2, "ldr %s, [%s], #4", R(first), R(base));
}

/* Words that come through some registers, which are refilled together. */
typedef struct stream {
    int base, first, capacity;
    int64_t left; /* to be loaded in this part of the loop */
    int held, used;
} stream;

/* The first of the next `count` words' registers. */
static int take(dnn_listing *code, stream *words, int count)
{
    if (words->used == words->held) {
        words->held = words->left < words->capacity ? (int)words->left : words->capacity;
        words->left -= words->held;
        words->used = 0;
        load_words(code, words->base, words->first, words->held, DNN_NO_REGISTER);
    }
    words->used += count;
    return words->first + words->used - count;
}

typedef struct pairs {
    dnn_listing *code;
    const dnn_block *block;
    stream inputs, weights;
    int spare, counter; /* the first of the registers for taking weights apart */
    int nibbles;        /* a word whose low nibbles are still to be used, or DNN_NO_REGISTER */
} pairs;

static int spare_count(const dnn_tiling *tiling)
{
    if (tiling->weight_bits == 4)
        return 2;
    return tiling->weight_bits == 8 && !tiling->is_stacked;
}

/* Beyond the sums, an input for each pixel, and one word of weights. */
static int unused_count(const dnn_tiling *tiling, int channels, int pixels)
{
    return DNN_THUMB_REGISTERS - DNN_LEVEL - (channels + 1) * pixels - spare_count(tiling) - 1;
}

bool dnn_pairs_fit(const dnn_tiling *tiling)
{
    return unused_count(tiling, tiling->block, tiling->tile) >= 0 &&
           tiling->block * tiling->tile <= DNN_THUMB_REGISTERS - dnn_thumb2_dsp.first_sum &&
           (tiling->block % 2 == 0 || tiling->weight_bits == 16);
}

/* What is unused goes to a second word of weights, the loop's counter, and longer loads. */
static pairs share_registers(dnn_listing *code, const dnn_block *block)
{
    const dnn_tiling *tiling = &code->conv->tiling;
    int unused = unused_count(tiling, block->channels, block->pixels);
    int weights = 1 + (unused > 0);
    bool has_counter = unused > 1;
    int inputs = block->pixels;
    unused -= weights - 1 + has_counter;
    if (unused >= block->pixels) {
        inputs += block->pixels;
        unused -= block->pixels;
    }
    weights = dnn_min(weights + unused, MOST_STREAM_REGISTERS);
    int spare = DNN_LEVEL + inputs + weights;
    return (pairs){
        .code = code,
        .block = block,
        .inputs = {DNN_SOURCE, DNN_LEVEL, inputs},
        .weights = {DNN_RECORDS, DNN_LEVEL + inputs, weights},
        .spare = spare,
        .counter = has_counter ? spare + spare_count(tiling) : DNN_IN_SLOT(DNN_SLOT_COUNTERS + 4),
    };
}

static void multiply(const pairs *self, int channel, int inputs, int weights)
{
    dnn_listing *code = self->code;
    for (int pixel = 0; channel < self->block->channels && pixel < self->block->pixels; pixel++) {
        int sum = self->block->sums[channel][pixel];
        PUT("smlad %s, %s, %s, %s", R(sum), R(inputs + pixel), R(weights), R(sum));
    }
}

/* A register with four signed bytes. From nibbles, they are 16 times the weights. */
static int take_bytes(pairs *self)
{
    dnn_listing *code = self->code;
    if (code->conv->tiling.weight_bits == 8)
        return take(code, &self->weights, 1);
    int word = self->nibbles;
    if (word == DNN_NO_REGISTER) {
        self->nibbles = word = take(code, &self->weights, 1);
    } else {
        dnn_put(code, word < DNN_LOW_REGISTERS ? 2 : 4, 1, "lsls %s, %s, #4", R(word), R(word));
        self->nibbles = DNN_NO_REGISTER;
    }
    PUT("and %s, %s, #0xf0f0f0f0", R(self->spare + 1), R(word));
    return self->spare + 1;
}

static void list_step(pairs *self)
{
    dnn_listing *code = self->code;
    const dnn_tiling *tiling = &code->conv->tiling;
    int channels = self->block->channels;
    int inputs = take(code, &self->inputs, self->block->pixels);
    for (int c = 0; c < channels && tiling->weight_bits == 16; c++)
        multiply(self, c, inputs, take(code, &self->weights, 1));
    for (int c = 0; c < channels && tiling->weight_bits < 16; c += 2) {
        int word = take_bytes(self);
        if (!tiling->is_stacked && c + 1 < channels)
            PUT("sxtb16 %s, %s, ror #8", R(self->spare), R(word));
        multiply(self, c + 1, inputs, tiling->is_stacked ? word : self->spare);
        PUT("sxtb16 %s, %s", R(word), R(word));
        multiply(self, c, inputs, word);
    }
}

static void unscale_sums(dnn_listing *code, const dnn_block *block)
{
    const dnn_tiling *tiling = &code->conv->tiling;
    for (int c = 0; c < block->channels; c++) {
        bool is_on_top = tiling->is_stacked && c % 2 == 1;
        for (int pixel = 0; pixel < block->pixels; pixel++) {
            int sum = block->sums[c][pixel];
            if (is_on_top)
                PUT("sub %s, %s, %s", R(sum), R(sum), R(block->sums[c - 1][pixel]));
            if (is_on_top || tiling->weight_bits == 4)
                PUT("asr %s, %s, #%d", R(sum), R(sum), is_on_top ? 8 : 4);
        }
    }
}

int64_t dnn_sum_pairs(dnn_listing *code, dnn_block *block)
{
    const dnn_tiling *tiling = &code->conv->tiling;
    int64_t stored = block->channels + (tiling->weight_bits < 16 ? block->channels % 2 : 0);
    pairs self = share_registers(code, block);
    dnn_assign_sums(code, block);
    dnn_begin_block(code, block);
    dnn_set_lag(code, block->records, 0);
    dnn_loop loop = {dnn_patch_length(code->conv->op, tiling) / 2, tiling->unroll, self.counter};
    while (dnn_next_part(code, &loop)) {
        self.inputs.left = (int64_t)loop.count * block->pixels;
        self.weights.left = (dnn_weight_bytes(tiling, 2 * stored * loop.count) + 3) / 4;
        self.nibbles = DNN_NO_REGISTER;
        for (int step = 0; step < loop.count; step++)
            list_step(&self);
    }
    unscale_sums(code, block);
    return 0; /* whole words */
}

void dnn_store_widened(dnn_listing *code, int word, dnn_cursor *to, int64_t step)
{
    enum { EVEN_BYTES = 7 };
    char kind = code->conv->op->inputs[0]->type == DNN_INT8 ? 's' : 'u';
    PUT("%cxtb16 %s, %s", kind, R(EVEN_BYTES), R(word));
    PUT("%cxtb16 %s, %s, ror #8", kind, R(word), R(word));
    dnn_write(code, DNN_INT32, EVEN_BYTES, to, 0);
    dnn_write(code, DNN_INT32, word, to, step);
}

/* Depthwise, a pair is one column of two rows. A last single row has two taps in each word. */

static void load_depthwise_weights(dnn_listing *code, const dnn_sweep *sweep)
{
    const dnn_block *block = sweep->block;
    int words = sweep->rows == 2 ? sweep->taps : (sweep->taps + 1) / 2;
    load_words(code, DNN_RECORDS, DNN_FIRST_WEIGHT, words,
               sweep->is_opening ? block->sums[0][block->pixels - 1] : DNN_NO_REGISTER);
}

static void load_depthwise_column(dnn_listing *code, const dnn_sweep *sweep, int64_t offset)
{
    dnn_type type = code->conv->op->inputs[0]->type;
    code->machine->load(code, type, DNN_LEVEL, DNN_SOURCE, offset);
    if (sweep->rows == 2) {
        code->machine->load(code, type, 6, DNN_SECOND_ROW, offset);
        PUT("pkhbt r2, r2, r6, lsl #16");
    }
}

static void load_depthwise_padding(dnn_listing *code)
{
    int64_t half = code->conv->op->formats[0].zero_point & 0xffff;
    code->machine->constant(code, DNN_LEVEL, half * 0x10001);
}

static void multiply_depthwise(dnn_listing *code, const dnn_sweep *sweep, int output, int addend,
                               int tap, bool is_last_use)
{
    (void)is_last_use;
    const int *sums = sweep->block->sums[0];
    const char *single = tap % 2 ? "smlabt" : "smlabb";
    PUT("%s %s, r2, %s, %s", sweep->rows == 2 ? "smlad" : single, R(sums[output]),
        R(DNN_FIRST_WEIGHT + (sweep->rows == 2 ? tap : tap / 2)), R(sums[addend]));
}

static void finish_depthwise(dnn_listing *code, dnn_block *block, int64_t step)
{
    dnn_finish_block(code, block, 0, code->machine->output, step);
}

const dnn_depthwise_method dnn_depthwise_pairs = {
    .rows = 2,
    .load_weights = load_depthwise_weights,
    .load_column = load_depthwise_column,
    .load_padding = load_depthwise_padding,
    .multiply = multiply_depthwise,
    .finish = finish_depthwise,
};
