#include "backends/c/assembly/choice.h"

#include <math.h>

#include "backends/c/assembly/kernel.h"

enum { MOST_UNROLL = 16, MOST_VECTOR_SUMS = 3, STACKED_SUM_BITS = 24, NIBBLE_SUM_BITS = 28 };

typedef struct search {
    const dnn_kernel_terms *terms;
    const dnn_machine *machine;
    const dnn_op *op;
    int weight_bits, sum_bits;
    bool can_stack;
    int64_t scratch_bytes;
    dnn_tiled_conv best;
    double least;
} search;

dnn_listing dnn_list_kernel(const dnn_machine *machine, const dnn_tiled_conv *conv, FILE *file,
                            bool is_hashed)
{
    dnn_listing code = {machine,         conv,       file,
                        is_hashed,       .times = 1, .just_loaded = DNN_NO_REGISTER,
                        .far_offset = -1};
    if (conv->tiling.kind == DNN_TILING_DEPTHWISE)
        dnn_list_depthwise(&code);
    else if (conv->tiling.kind == DNN_TILING_POINTWISE)
        dnn_list_pointwise(&code);
    else
        dnn_list_matrix(&code);
    return code;
}

const dnn_known_kernel *dnn_find_kernel(const dnn_kernel_terms *terms, const dnn_listing *code)
{
    for (int i = 0; i < terms->known_count; i++) {
        if (terms->known[i].bytes == code->bytes && terms->known[i].hash == code->hash)
            return &terms->known[i];
    }
    return NULL;
}

/* Hashing needs the text, which takes time. So lengths are compared first. */
static bool is_known(const search *self, const dnn_tiled_conv *conv, int64_t bytes)
{
    for (int i = 0; i < self->terms->known_count; i++) {
        if (self->terms->known[i].bytes == bytes) {
            dnn_listing code = dnn_list_kernel(self->machine, conv, NULL, true);
            return dnn_find_kernel(self->terms, &code) != NULL;
        }
    }
    return false;
}

static bool have_same_records(const dnn_tiled_conv *a, const dnn_tiled_conv *b)
{
    return a->tiling.method == b->tiling.method && a->tiling.weight_bits == b->tiling.weight_bits &&
           a->tiling.block == b->tiling.block && a->tiling.run == b->tiling.run &&
           a->patch_type == b->patch_type && a->epilogue.form == b->epilogue.form;
}

static void consider(search *self, dnn_tiling tiling)
{
    dnn_tiled_conv conv = self->best;
    conv.tiling = tiling;
    conv.patch_type = self->op->inputs[0]->type;
    if (tiling.kind == DNN_TILING_MATRIX && dnn_patches_take_turns(&tiling) &&
        self->machine->prefers_unsigned && conv.patch_type == DNN_INT8)
        conv.patch_type = DNN_UINT8;
    if (self->terms->packing && !have_same_records(&conv, self->terms->packing))
        return;
    dnn_listing code = dnn_list_kernel(self->machine, &conv, NULL, false);
    double price = self->terms->byte_price;
    double cost = code.cycles * self->op->outputs[0]->rows * dnn_kernel_turns(&conv);
    if (cost < self->least)
        cost += price * 4 * (double)dnn_record_words(&conv);
    if (cost < self->least && !is_known(self, &conv, code.bytes))
        cost += price * (double)code.bytes;
    if (cost < self->least) {
        self->best = conv;
        self->least = cost;
    }
}

/* SMLAD and VMLADAV take signed 16-bit numbers. */
static bool has_signed_halves(const search *self)
{
    return self->op->inputs[0]->type != DNN_UINT16;
}

/* Pairs and vectors are not made of nibbles: unpacking would cost more code than it saves. */
static void search_depthwise(search *self)
{
    const dnn_op *op = self->op;
    bool fills_lanes =
        dnn_conv_group_outputs(op) == 1 && op->inputs[0]->channels % DNN_VECTOR_LANES == 0;
    for (int tile = 1; tile <= dnn_min(DNN_MOST_TILE, op->outputs[0]->width); tile++) {
        if (!dnn_can_unroll(op, tile))
            continue;
        consider(self,
                 (dnn_tiling){DNN_TILING_DEPTHWISE, DNN_MULTIPLY_SINGLES, self->weight_bits, tile});
        if (self->machine->has_pairs && has_signed_halves(self) && self->weight_bits > 4)
            consider(self, (dnn_tiling){DNN_TILING_DEPTHWISE, DNN_MULTIPLY_PAIRS, 16, tile});
        if (self->machine->has_vectors && fills_lanes && tile <= MOST_VECTOR_SUMS &&
            self->best.epilogue.form != DNN_EPILOGUE_CALL)
            consider(self, (dnn_tiling){DNN_TILING_DEPTHWISE, DNN_MULTIPLY_VECTORS,
                                        dnn_max(self->weight_bits, 8), tile});
    }
}

static bool fits_registers(const search *self, const dnn_tiling *tiling)
{
    if (tiling->method == DNN_MULTIPLY_PAIRS)
        return dnn_pairs_fit(tiling);
    if (tiling->method == DNN_MULTIPLY_VECTORS)
        return dnn_vectors_fit(tiling);
    return dnn_singles_fit(self->machine, tiling) &&
           (tiling->method != DNN_MULTIPLY_SPARSE || tiling->block == 1);
}

static bool fits_memory(const search *self, const dnn_tiling *tiling)
{
    if (!tiling->is_in_place)
        return tiling->tile * dnn_patch_bytes(self->op, tiling) <= self->scratch_bytes;
    return tiling->method != DNN_MULTIPLY_PAIRS && dnn_has_whole_patches(self->op) &&
           dnn_conv_depth(self->op) % (size_t)tiling->run == 0;
}

static void search_loops(search *self, dnn_tiling tiling)
{
    int64_t steps = dnn_patch_length(self->op, &tiling) / tiling.run;
    int most = tiling.method == DNN_MULTIPLY_SPARSE ? 2 : MOST_UNROLL;
    for (tiling.unroll = 2; tiling.unroll <= most && tiling.unroll / 2 <= steps;
         tiling.unroll *= 2) {
        for (int is_compact = 0; is_compact <= !tiling.is_in_place; is_compact++) {
            tiling.is_compact = is_compact;
            consider(self, tiling);
        }
    }
}

static void search_method(search *self, dnn_multiply_form method, int weight_bits, int run)
{
    dnn_tiling tiling = {DNN_TILING_MATRIX, method, weight_bits, .run = run};
    int most_tile = dnn_min(DNN_MOST_TILE, self->op->outputs[0]->width);
    int most_block = dnn_min(DNN_MOST_BLOCK, dnn_conv_group_outputs(self->op) + 1);
    tiling.is_stacked = method == DNN_MULTIPLY_PAIRS && weight_bits == 8 && self->can_stack;
    for (tiling.tile = 1; tiling.tile <= most_tile; tiling.tile++) {
        for (tiling.block = 1; tiling.block <= most_block; tiling.block++) {
            for (int is_in_place = 0; is_in_place < 2; is_in_place++) {
                tiling.is_in_place = is_in_place;
                if (fits_registers(self, &tiling) && fits_memory(self, &tiling))
                    search_loops(self, tiling);
            }
        }
    }
}

static void search_matrix(search *self)
{
    const dnn_op *op = self->op;
    int bits = self->weight_bits;
    search_method(self, DNN_MULTIPLY_SINGLES, bits, 1);
    if (self->machine->has_pairs && has_signed_halves(self) &&
        (bits > 4 || self->sum_bits <= NIBBLE_SUM_BITS))
        search_method(self, DNN_MULTIPLY_PAIRS, bits, 2);
    if (self->machine->has_vectors && has_signed_halves(self))
        search_method(self, DNN_MULTIPLY_VECTORS, bits, 8);
    if (self->machine->has_vectors && op->inputs[0]->type == DNN_INT8 && bits <= 8)
        search_method(self, DNN_MULTIPLY_VECTORS, bits, 16);
    /* Lists are for weights that take no more room so. */
    if (bits > 8 || dnn_conv_of(op)->groups > 1)
        return;
    self->best.sparse_words = dnn_count_sparse_words(op, self->best.filters);
    if (32 * self->best.sparse_words <= bits * (int64_t)dnn_conv_filters(op)->count)
        search_method(self, DNN_MULTIPLY_SPARSE, 8, 1);
}

/* Of the sums as the kernel has them, with their signs. */
static int sum_bits(const dnn_tiled_conv *conv, const dnn_sum_range *ranges)
{
    int bits = 0;
    for (int c = 0; c < conv->op->outputs[0]->channels; c++) {
        int64_t low = ranges[c].low + conv->channels[c].offset;
        int64_t high = ranges[c].high + conv->channels[c].offset;
        bits = dnn_max(bits, 1 + dnn_bit_length((uint64_t)(high > -low ? high : -low)));
    }
    return bits;
}

/* A half has no room for 256 times -128 and a negative weight below that. */
static bool halves_hold_weights(const dnn_tiled_conv *conv)
{
    size_t depth = dnn_conv_depth(conv->op);
    int outputs = dnn_conv_group_outputs(conv->op);
    for (int c = 0; c < conv->op->outputs[0]->channels; c++) {
        for (size_t i = 0; c % outputs % 2 == 1 && i < depth; i++) {
            if (conv->filters[c * depth + i] == INT8_MIN && conv->filters[(c - 1) * depth + i] < 0)
                return false;
        }
    }
    return true;
}

double dnn_choose_tiling(const dnn_kernel_terms *terms, const dnn_sum_range *ranges,
                         int weight_bits, dnn_tiled_conv *conv)
{
    search self = {
        .terms = terms,
        .machine = dnn_machine_for(terms->target),
        .op = conv->op,
        .weight_bits = weight_bits,
        .sum_bits = sum_bits(conv, ranges),
        .scratch_bytes = (int64_t)dnn_tiling_scratch(terms->target, conv->op),
        .best = *conv,
        .least = INFINITY,
    };
    self.can_stack = self.sum_bits <= STACKED_SUM_BITS && halves_hold_weights(conv);
    if (dnn_tiling_kind_for(terms->target, conv->op) == DNN_TILING_DEPTHWISE)
        search_depthwise(&self);
    else
        search_matrix(&self);
    *conv = self.best;
    return self.least;
}
