/* Copies the inputs under each window of a tile to the scratch, in the form that the method reads.
 * A patch that touches the padding has each tap checked; the others are copied in longer runs. */
#include "backends/c/assembly/kernel.h"

enum { ROWS = 0, TO = 1, COLUMN = 3, FROM = 4, SECOND_LEVEL = 5, COPY_COUNTER = 6 };
enum { FIRST_SPARE = 8, COMPACT_UNROLL = 2, UNROLL = 16, MOST_UNROLLED_COPIES = 48 };

typedef struct gatherer {
    dnn_listing *code;
    const dnn_tiling *tiling;
    const dnn_tensor *input;
    const dnn_window *window;
    int pixels, inputs; /* of the tile, and of the group */
    int unit;           /* the inputs that one load takes */
    dnn_cursor rows, to, column;
    bool is_in_pair; /* the next input is the second of a pair */
} gatherer;

static int counter(const gatherer *self, int level)
{
    bool has_registers = self->code->machine->free_registers > FIRST_SPARE + level;
    return has_registers ? FIRST_SPARE + level : DNN_IN_SLOT(DNN_SLOT_COUNTERS + 4 * level);
}

static void step_over_input(gatherer *self)
{
    int64_t size = dnn_level_bytes(self->input);
    if (self->tiling->method != DNN_MULTIPLY_PAIRS) {
        self->to.lag += dnn_patches_take_turns(self->tiling) ? size * self->pixels : size;
        return;
    }
    self->to.lag += self->is_in_pair ? 4 * self->pixels - 2 : 2;
    self->is_in_pair = !self->is_in_pair;
}

static void store_unit(gatherer *self, int level)
{
    dnn_listing *code = self->code;
    dnn_type type = self->tiling->method == DNN_MULTIPLY_PAIRS ? DNN_INT16 : self->input->type;
    if (code->conv->patch_type != self->input->type)
        code->machine->add_constant(code, level, 128);
    if (self->unit == 4)
        dnn_store_widened(code, level, &self->to, INT64_C(4) * self->pixels);
    else
        dnn_write(code, self->unit == 2 ? DNN_INT32 : type, level, &self->to, 0);
    for (int i = 0; i < self->unit; i++)
        step_over_input(self);
}

/* Only widening needs the sign. */
static dnn_type loaded_type(const gatherer *self)
{
    if (self->unit > 1)
        return DNN_INT32;
    if (dnn_level_bytes(self->input) == 2)
        return DNN_UINT16;
    return self->tiling->method == DNN_MULTIPLY_PAIRS ? self->input->type : DNN_UINT8;
}

static void copy_run(gatherer *self, int64_t length)
{
    static const int levels[] = {DNN_LEVEL, SECOND_LEVEL};
    dnn_cursor from = {FROM};
    if (self->tiling->method == DNN_MULTIPLY_VECTORS) {
        dnn_copy_vectors(self->code, &from, &self->to, length * dnn_level_bytes(self->input),
                         COPY_COUNTER);
        return;
    }
    int unroll = self->tiling->is_compact ? COMPACT_UNROLL : UNROLL;
    dnn_loop loop = {length / self->unit, unroll, COPY_COUNTER, {&from, &self->to}};
    while (dnn_next_part(self->code, &loop)) {
        for (int done = 0; done < loop.count; done += DNN_COUNT(levels)) {
            int count = dnn_min(loop.count - done, DNN_COUNT(levels));
            for (int i = 0; i < count; i++) {
                dnn_read(self->code, loaded_type(self), levels[i], &from, 0);
                from.lag += self->unit * dnn_level_bytes(self->input);
            }
            for (int i = 0; i < count; i++)
                store_unit(self, levels[i]);
        }
    }
}

/* Points FROM at the column in the row, or with a check perhaps at the padding. */
static void find_source(gatherer *self, bool is_checked)
{
    dnn_listing *code = self->code;
    dnn_label found = dnn_new_label(code);
    dnn_set_lag(code, &self->column, 0);
    int64_t offset = dnn_reach(code, &self->rows, DNN_INT32, 0);
    if (is_checked) {
        code->machine->constant(code, DNN_LEVEL, self->input->width * dnn_pixel_step(self->input));
        dnn_load_slot(code, FROM, DNN_SLOT_PADDING);
        code->machine->branch(code, DNN_IF_NOT_BELOW, COLUMN, DNN_LEVEL, found);
    }
    code->machine->load(code, DNN_INT32, FROM, ROWS, offset);
    code->machine->add(code, FROM, COLUMN);
    if (is_checked)
        dnn_place_label(code, &found);
}

static void gather_row(gatherer *self, bool is_checked)
{
    const dnn_window_axis *axis = &self->window->x;
    bool is_one_run =
        !is_checked && axis->dilation == 1 && self->inputs == self->input->pixel_stride;
    int runs = is_one_run ? 1 : axis->size;
    int64_t step = axis->dilation * dnn_pixel_step(self->input);
    bool splits_pairs = self->tiling->method == DNN_MULTIPLY_PAIRS && self->inputs % 2 == 1;
    dnn_reach(self->code, &self->rows, DNN_INT32, 0); /* it must not move within the loop */
    dnn_loop loop = {runs, splits_pairs ? 2 : 1, counter(self, 2), {&self->to, &self->column}};
    while (dnn_next_part(self->code, &loop)) {
        for (int i = 0; i < loop.count; i++) {
            find_source(self, is_checked);
            copy_run(self, (int64_t)self->inputs * axis->size / runs);
            self->column.lag += step;
        }
    }
    self->column.lag -= runs * step;
    if (self->is_in_pair)
        step_over_input(self);
}

/* Leaves the cursors at the next pixel's, without lag. */
static void gather_patch(gatherer *self, bool is_checked)
{
    dnn_listing *code = self->code;
    const dnn_op *op = code->conv->op;
    int rows = self->window->y.size;
    int64_t length = dnn_patch_row_length(op, self->tiling) * rows;
    bool is_unrolled =
        !is_checked && !self->tiling->is_compact && length / self->unit <= MOST_UNROLLED_COPIES;
    self->rows.lag = 0;
    dnn_loop loop = {rows, is_unrolled ? rows : 1, counter(self, 1), {&self->to, &self->rows}};
    while (dnn_next_part(code, &loop)) {
        for (int i = 0; i < loop.count; i++) {
            gather_row(self, is_checked);
            dnn_set_lag(code, &self->column, 0);
            self->rows.lag += 4;
        }
    }
    int64_t size = self->tiling->method == DNN_MULTIPLY_PAIRS ? 2 : dnn_level_bytes(self->input);
    if (dnn_patches_take_turns(self->tiling))
        self->to.lag += size * (self->tiling->run - length * self->pixels);
    else
        self->to.lag += dnn_patch_distance(code->conv) - size * length;
    dnn_set_lag(code, &self->to, 0);
}

/* The share of `count` outputs from `first` on whose windows lie within the row. */
static double inner_share(const gatherer *self, int first, int count)
{
    const dnn_window_axis *axis = &self->window->x;
    int inner = 0;
    for (int x = first; x < first + count; x++)
        inner += dnn_window_position(axis, x, 0) >= 0 &&
                 dnn_window_position(axis, x, axis->size - 1) < self->input->width;
    return (double)inner / count;
}

static void gather_either_way(gatherer *self, double share)
{
    dnn_listing *code = self->code;
    dnn_label edge = dnn_new_label(code);
    dnn_label done = dnn_new_label(code);
    int64_t inner_columns = self->input->width - dnn_window_reach(&self->window->x) + 1;
    double times = code->times;
    code->machine->constant(code, DNN_LEVEL, inner_columns * dnn_pixel_step(self->input));
    code->machine->branch(code, DNN_IF_NOT_BELOW, COLUMN, DNN_LEVEL, edge);
    dnn_count_taken(code, 1); /* this one or the next */
    code->times = times * share;
    gather_patch(self, false);
    code->machine->branch(code, DNN_ALWAYS, 0, 0, done);
    code->times = times * (1 - share);
    dnn_place_label(code, &edge);
    gather_patch(self, true);
    code->times = times;
    dnn_place_label(code, &done);
}

void dnn_gather_tile(dnn_listing *code, int pixels, int first, int tiles)
{
    const dnn_op *op = code->conv->op;
    gatherer self = {
        .code = code,
        .tiling = &code->conv->tiling,
        .input = op->inputs[0],
        .window = &dnn_conv_of(op)->window,
        .pixels = pixels,
        .inputs = dnn_conv_group_inputs(op),
        .unit = 1,
        .rows = {ROWS},
        .to = {TO},
        .column = {COLUMN},
    };
    if (dnn_widens_words(op, self.tiling))
        self.unit = 4;
    else if (self.tiling->method == DNN_MULTIPLY_PAIRS && dnn_level_bytes(self.input) == 2)
        self.unit = self.inputs % 2 == 0 ? 2 : 1;
    double share = inner_share(&self, first, pixels * tiles);
    dnn_load_slot(code, TO, DNN_SLOT_PATCHES);
    dnn_load_slot(code, COLUMN, DNN_SLOT_COLUMN);
    for (dnn_loop loop = {pixels, 1, counter(&self, 0)}; dnn_next_part(code, &loop);) {
        dnn_load_slot(code, ROWS, DNN_SLOT_ROWS);
        if (share == 1 || share == 0 || self.tiling->is_compact)
            gather_patch(&self, share < 1);
        else
            gather_either_way(&self, share);
        code->machine->add_constant(code, COLUMN,
                                    self.window->x.stride * dnn_pixel_step(self.input));
    }
    dnn_store_slot(code, COLUMN, DNN_SLOT_COLUMN);
}
