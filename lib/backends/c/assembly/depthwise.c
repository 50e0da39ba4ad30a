/* Depthwise convolution. For each tile, every channel in turn makes its passes. Tiles that touch
 * the padding have code of their own; the others share a loop.
 *
 * DNN_SOURCE goes from row to row by steps that are kept in the frame, and from the last row to the
 * next channel of the first. A pass's second row lies at a distance from it. */
#include "backends/c/assembly/kernel.h"

enum { SLOT_RECORDS_END = DNN_SLOT_ROWS, HELD_TAPS = 3 };

typedef struct depthwise {
    dnn_listing *code;
    const dnn_depthwise_method *method;
    const dnn_op *op;
    const dnn_window *window;
    int blocks;                /* of one channel, or of a vector's */
    int64_t in_step, out_step; /* from one to the next, in bytes */
} depthwise;

/* For the pass that starts at a window row. The distance is in the slot after it. */
static int step_slot(const depthwise *self, int row)
{
    return DNN_FIRST_FREE_SLOT + 4 * (row - row % self->method->rows);
}

static void fill_frame(const depthwise *self)
{
    enum { ROWS = 0, FIRST = 3, SPARE = 4 };
    dnn_listing *code = self->code;
    const dnn_machine *machine = code->machine;
    /* Without records, their pointer counts channels. */
    size_t bytes =
        self->method == &dnn_depthwise_maxima
            ? (size_t)self->blocks
            : 4 * dnn_record_words(code->conv) / (size_t)dnn_conv_group_outputs(self->op);
    if (code->conv->epilogue.form == DNN_EPILOGUE_CALL)
        dnn_store_slot(code, 3, DNN_SLOT_FUNCTION);
    dnn_store_slot(code, DNN_RECORDS, DNN_SLOT_RECORDS);
    machine->add_constant(code, DNN_RECORDS, (int64_t)bytes);
    dnn_store_slot(code, DNN_RECORDS, SLOT_RECORDS_END);
    machine->move(code, ROWS, 1);
    machine->load(code, DNN_INT32, DNN_SOURCE, ROWS, 0);
    machine->move(code, FIRST, DNN_SOURCE);
    for (int row = 1; row < self->window->y.size; row++) {
        machine->load(code, DNN_INT32, DNN_LEVEL, ROWS, INT64_C(4) * row);
        machine->subtract(code, SPARE, DNN_LEVEL, DNN_SOURCE);
        dnn_store_slot(code, SPARE, step_slot(self, row) + 4 * (row % self->method->rows));
        if (row % self->method->rows == 0)
            machine->move(code, DNN_SOURCE, DNN_LEVEL);
    }
    machine->subtract(code, FIRST, FIRST, DNN_SOURCE);
    machine->add_constant(code, FIRST, self->in_step);
    dnn_store_slot(code, FIRST, step_slot(self, 0));
    machine->load(code, DNN_INT32, DNN_LEVEL, ROWS, INT64_C(4) * self->window->y.size);
    dnn_store_slot(code, DNN_LEVEL, DNN_SLOT_OUTPUT);
    machine->add_constant(code, DNN_SOURCE,
                          -self->window->x.pad_before * dnn_pixel_step(self->op->inputs[0]) -
                              self->in_step);
}

/* The tap of the sweep with which an output meets the input at `position`, or -1. */
static int tap_at(const depthwise *self, const dnn_sweep *sweep, int output, int position)
{
    const dnn_window_axis *axis = &self->window->x;
    int distance = position - output * axis->stride - sweep->first_tap * axis->dilation;
    bool meets =
        distance >= 0 && distance % axis->dilation == 0 && distance / axis->dilation < sweep->taps;
    return meets ? distance / axis->dilation : -1;
}

static void list_sweep(const depthwise *self, const dnn_sweep *sweep, int first_output)
{
    const dnn_window_axis *axis = &self->window->x;
    const dnn_tensor *input = self->op->inputs[0];
    int outputs = sweep->block->pixels;
    int last = (outputs - 1) * axis->stride + (sweep->first_tap + sweep->taps - 1) * axis->dilation;
    self->method->load_weights(self->code, sweep);
    for (int position = sweep->first_tap * axis->dilation; position <= last; position++) {
        int uses = 0;
        for (int output = 0; output < outputs; output++)
            uses += tap_at(self, sweep, output, position) >= 0;
        int column = dnn_window_position(axis, first_output, 0) + position;
        if (uses > 0 && column >= 0 && column < input->width)
            self->method->load_column(self->code, sweep, position * dnn_pixel_step(input));
        else if (uses > 0)
            self->method->load_padding(self->code);
        for (int output = 0; output < outputs; output++) {
            int tap = tap_at(self, sweep, output, position);
            int addend = sweep->is_opening && tap == 0 ? outputs - 1 : output;
            if (tap >= 0)
                self->method->multiply(self->code, sweep, output, addend, tap, --uses == 0);
        }
    }
}

static void list_pass(const depthwise *self, dnn_block *block, int row, int first_output)
{
    dnn_listing *code = self->code;
    int rows = dnn_min(self->method->rows, self->window->y.size - row);
    int most_taps = HELD_TAPS * self->method->rows / rows;
    dnn_load_slot(code, DNN_LEVEL, step_slot(self, row));
    if (rows == 2)
        dnn_load_slot(code, DNN_SECOND_ROW, step_slot(self, row) + 4);
    code->machine->add(code, DNN_SOURCE, DNN_LEVEL);
    if (rows == 2)
        code->machine->add(code, DNN_SECOND_ROW, DNN_SOURCE);
    for (int first = 0; first < self->window->x.size; first += most_taps) {
        int taps = dnn_min(self->window->x.size - first, most_taps);
        dnn_sweep sweep = {block, row, rows, first, taps, .is_opening = row == 0 && first == 0};
        list_sweep(self, &sweep, first_output);
    }
}

static void list_tile(const depthwise *self, int first_output, int pixels)
{
    dnn_listing *code = self->code;
    dnn_cursor records = {DNN_RECORDS};
    dnn_block block = {1, pixels, .records = &records,
                       .out_step = dnn_pixel_step(self->op->outputs[0])};
    dnn_label start = dnn_new_label(code);
    dnn_assign_sums(code, &block);
    dnn_load_slot(code, DNN_RECORDS, DNN_SLOT_RECORDS);
    dnn_place_label(code, &start);
    code->times *= self->blocks;
    for (int row = 0; row < self->window->y.size; row += self->method->rows)
        list_pass(self, &block, row, first_output);
    self->method->finish(code, &block, self->out_step);
    if (self->blocks > 1) {
        dnn_set_lag(code, &records, 0);
        dnn_load_slot(code, DNN_LEVEL, SLOT_RECORDS_END);
        code->machine->branch(code, DNN_IF_DIFFERENT, DNN_RECORDS, DNN_LEVEL, start);
        dnn_count_taken(code, 1 - 1.0 / self->blocks);
    }
    code->times /= self->blocks;
}

static void move_to_next_tile(const depthwise *self, int pixels)
{
    int64_t in_bytes =
        (int64_t)pixels * self->window->x.stride * dnn_pixel_step(self->op->inputs[0]);
    int64_t out_bytes = pixels * dnn_pixel_step(self->op->outputs[0]);
    self->code->machine->add_constant(self->code, DNN_SOURCE,
                                      in_bytes - self->blocks * self->in_step);
    dnn_add_to_slot(self->code, DNN_SLOT_OUTPUT, out_bytes - self->blocks * self->out_step);
}

static void list_row(const depthwise *self)
{
    int tile = self->code->conv->tiling.tile;
    int width = self->op->outputs[0]->width;
    dnn_tile_counts counts = dnn_count_tiles(self->op, tile);
    for (int first = 0; first < width;) {
        int tiles = first == counts.left * tile ? dnn_max(counts.inner, 1) : 1;
        int pixels = dnn_min(tile, width - first);
        for (dnn_loop loop = {tiles, 1, DNN_IN_SLOT(DNN_SLOT_TILES)};
             dnn_next_part(self->code, &loop);) {
            list_tile(self, first, pixels);
            if (first + pixels < width)
                move_to_next_tile(self, pixels);
        }
        first += tiles * pixels;
    }
}

void dnn_list_depthwise(dnn_listing *code)
{
    static const dnn_depthwise_method *const methods[] = {
        [DNN_MULTIPLY_SINGLES] = &dnn_depthwise_singles,
        [DNN_MULTIPLY_PAIRS] = &dnn_depthwise_pairs,
        [DNN_MULTIPLY_VECTORS] = &dnn_depthwise_vectors,
        [DNN_MULTIPLY_NOTHING] = &dnn_depthwise_maxima,
    };
    const dnn_op *op = code->conv->op;
    int lanes = dnn_record_lanes(&code->conv->tiling);
    depthwise self = {
        .code = code,
        .method = methods[code->conv->tiling.method],
        .op = op,
        .window = &dnn_conv_of(op)->window,
        .blocks = op->inputs[0]->channels / lanes,
        .in_step = lanes * dnn_level_bytes(op->inputs[0]),
        .out_step = lanes * dnn_level_bytes(op->outputs[0]) * dnn_conv_group_outputs(op),
    };
    int frame = DNN_FIRST_FREE_SLOT + 4 * self.window->y.size;
    code->machine->enter(code, frame);
    fill_frame(&self);
    list_row(&self);
    code->machine->leave(code, frame);
}
