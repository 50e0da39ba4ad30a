/* The parts that each kind of layer in portable/ is made of, and how often they run. */
#include <stdlib.h>

#include "backends/c/cost/parts.h"
#include "ops/elementwise.h"
#include "ops/float_product.h"
#include "ops/integer_lstm.h"
#include "ops/integer_softmax.h"
#include "ops/interpolate.h"
#include "ops/level_norm.h"
#include "ops/level_recurrent.h"
#include "ops/level_softmax.h"
#include "ops/move.h"
#include "ops/pool.h"
#include "ops/recurrent.h"

enum {
    LEAST_WORD_COPY = 16, /* newlib's memcpy copies less, or what is not aligned, by bytes */
    MOST_INLINE_COPY = 64,
    MOST_UNROLLED_AXES = 3,
    MOST_UNROLLED_TAPS = 3,
};

static double pixels_of(const dnn_layer_cost *cost)
{
    return (double)cost->rows * cost->op->outputs[0]->width;
}

static double elements_of(const dnn_layer_cost *cost)
{
    return pixels_of(cost) * cost->op->outputs[0]->channels;
}

/* The compiler drops a loop of one turn. `items` are the turns of the innermost one, in all. */
static void count_loops(dnn_layer_cost *cost, double items)
{
    const dnn_tensor *output = cost->op->outputs[0];
    dnn_count_part(cost, DNN_PART_STEP, (double)cost->steps);
    dnn_count_part(cost, DNN_PART_ROW, (double)cost->rows);
    dnn_count_part(cost, DNN_PART_PIXEL, output->width > 1 ? pixels_of(cost) : 0);
    dnn_count_part(cost, DNN_PART_CHANNEL, items > pixels_of(cost) ? items : 0);
}

static bool is_same_factor(dnn_factor a, dnn_factor b)
{
    return a.multiplier == b.multiplier && a.shift == b.shift;
}

static dnn_code_part scaling_of(const dnn_op *op)
{
    const dnn_scaler *scalers = op->epilogue.requant.scalers;
    for (int c = 1; c < op->outputs[0]->channels; c++) {
        if (!is_same_factor(scalers[c].positive, scalers->positive) ||
            !is_same_factor(scalers[c].negative, scalers->negative))
            return DNN_PART_SCALE_BY_CHANNEL;
    }
    if (!is_same_factor(scalers->positive, scalers->negative))
        return DNN_PART_SCALE_BY_SIGN;
    return scalers->positive.multiplier == 1 ? DNN_PART_SCALE_BY_SHIFT : DNN_PART_SCALE_BY_CONSTANT;
}

/* Half of the sums are taken to be negative. */
static void count_scaling(dnn_layer_cost *cost, bool is_wide)
{
    const dnn_requant *requant = &cost->op->epilogue.requant;
    int channels = cost->op->outputs[0]->channels;
    double elements = elements_of(cost);
    double short_shifts = 0;
    for (const dnn_scaler *at = requant->scalers; at < requant->scalers + channels; at++)
        short_shifts += ((at->positive.shift <= 32) + (at->negative.shift <= 32)) / 2.0 / channels;
    dnn_code_part scaling = scaling_of(cost->op);
    bool varies = scaling == DNN_PART_SCALE_BY_CHANNEL || scaling == DNN_PART_SCALE_BY_SIGN;
    dnn_count_part(cost, scaling, elements);
    dnn_count_part(cost, DNN_PART_SCALE_WIDE_SUM,
                   is_wide && scaling != DNN_PART_SCALE_BY_SHIFT ? elements : 0);
    dnn_count_part(cost, varies ? DNN_PART_VARIABLE_SHORT_SHIFT : DNN_PART_CONSTANT_SHORT_SHIFT,
                   short_shifts * elements);
    if (requant->rounding == DNN_ROUND_EVEN)
        dnn_count_part(cost, varies ? DNN_PART_VARIABLE_TO_EVEN : DNN_PART_CONSTANT_TO_EVEN,
                       elements);
    if (requant->rounding == DNN_ROUND_TWICE || requant->rounding == DNN_ROUND_AWAY)
        dnn_count_part(cost, varies ? DNN_PART_VARIABLE_TWICE : DNN_PART_CONSTANT_TWICE, elements);
}

static void count_scaled(dnn_layer_cost *cost, dnn_code_part part, bool is_wide)
{
    dnn_count_part(cost, DNN_PART_SCALING_STEP, (double)cost->steps);
    dnn_count_part(cost, part, elements_of(cost));
    count_scaling(cost, is_wide);
}

static void count_lookup(dnn_layer_cost *cost)
{
    dnn_count_part(cost, DNN_PART_LOOKUP, elements_of(cost));
}

static void count_convert(dnn_layer_cost *cost)
{
    count_scaled(cost, DNN_PART_CONVERT, false);
}

static void count_arithmetic(dnn_layer_cost *cost)
{
    const dnn_arithmetic *arithmetic = dnn_arithmetic_of(cost->op);
    bool is_narrow = dnn_level_bytes(cost->op->inputs[0]) == 1;
    if (arithmetic->function == DNN_BINARY_MUL)
        count_scaled(cost, DNN_PART_PRODUCT, !is_narrow);
    else if (arithmetic->function == DNN_BINARY_DIV)
        count_scaled(cost, DNN_PART_QUOTIENT, true);
    else if (arithmetic->term_shift == 0)
        count_scaled(cost, DNN_PART_SUM_OF_WEIGHTS, true);
    else
        count_scaled(cost, DNN_PART_SUM_OF_TABLES, false);
    for (int i = 0; i < 2 && arithmetic->term_shift != 0 && !is_narrow; i++)
        count_scaling(cost, false); /* in place of a table */
}

static void count_resize(dnn_layer_cost *cost)
{
    count_scaled(cost, DNN_PART_RESIZE, true);
}

void dnn_count_memcpy(dnn_layer_cost *cost, double times, int64_t bytes, bool is_aligned)
{
    int64_t words = is_aligned && bytes >= LEAST_WORD_COPY ? bytes / 4 : 0;
    if (bytes == 1 || (dnn_target_has(cost->target, DNN_HAS_THUMB2) && bytes <= MOST_INLINE_COPY)) {
        int64_t moves = bytes / 4 + bytes / 2 % 2 + bytes % 2;
        dnn_count_part(cost, DNN_PART_COPY_INLINE, times * (double)moves);
        return;
    }
    dnn_count_part(cost, DNN_PART_COPY, times);
    dnn_count_part(cost, DNN_PART_COPY_WORD, times * (double)words);
    dnn_count_part(cost, DNN_PART_COPY_BYTE, times * (double)(bytes - 4 * words));
}

static bool is_word_aligned(const dnn_tensor *tensor)
{
    return dnn_pixel_step(tensor) % 4 == 0 && tensor->row_offset * dnn_level_bytes(tensor) % 4 == 0;
}

static void count_copy(dnn_layer_cost *cost)
{
    const dnn_tensor *input = cost->op->inputs[0];
    const dnn_tensor *output = cost->op->outputs[0];
    bool is_gapless =
        input->pixel_stride == output->channels && output->pixel_stride == output->channels;
    double copies = is_gapless ? (double)cost->rows : pixels_of(cost);
    int64_t bytes = output->channels * dnn_level_bytes(output) * (is_gapless ? output->width : 1);
    bool is_aligned =
        is_gapless ? bytes % 4 == 0 : is_word_aligned(input) && is_word_aligned(output);
    dnn_count_part(cost, DNN_PART_STEP, (double)cost->steps);
    dnn_count_part(cost, DNN_PART_ROW, (double)cost->rows);
    dnn_count_part(cost, DNN_PART_PIXEL, is_gapless ? 0 : copies);
    dnn_count_memcpy(cost, copies, bytes, is_aligned);
}

static bool needs_division(int64_t size)
{
    return (size & (size - 1)) != 0;
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    return b == 0 ? llabs(a) : common_divisor(b, a % b);
}

int64_t dnn_transpose_run(const dnn_op *op)
{
    const dnn_layout *layout = dnn_transpose_of(op);
    int last = layout->shape.rank - 1;
    if (last < 0 || layout->strides[last] != 1)
        return 1;
    int64_t run = common_divisor(op->inputs[0]->channels, op->outputs[0]->channels);
    run = common_divisor(common_divisor(run, layout->shape.dims[last]), layout->offset);
    for (int axis = 0; axis < last; axis++)
        run = common_divisor(run, layout->strides[axis]);
    return run * dnn_level_bytes(op->outputs[0]) < LEAST_WORD_COPY ? 1 : run;
}

static void count_transpose(dnn_layer_cost *cost)
{
    const dnn_shape *shape = &dnn_transpose_of(cost->op)->shape;
    const dnn_tensor *input = cost->op->inputs[0];
    int divisions = (input->rows * input->width > 1 && needs_division(input->channels)) +
                    (input->rows > 1 && needs_division(input->width));
    for (int axis = 1; axis < shape->rank; axis++)
        divisions += needs_division(shape->dims[axis]);
    int axes = shape->rank - 1 + (input->rows * input->width > 1) + (input->rows > 1);
    int64_t run = dnn_transpose_run(cost->op);
    int64_t bytes = run * dnn_level_bytes(input);
    double runs = elements_of(cost) / (double)run;
    count_loops(cost, runs);
    dnn_count_part(cost, DNN_PART_TRANSPOSE, runs);
    dnn_count_part(cost, DNN_PART_TRANSPOSE_DIVISION, divisions * runs);
    dnn_count_part(cost, DNN_PART_TRANSPOSE_AXIS, axes * runs);
    if (shape->rank > MOST_UNROLLED_AXES)
        dnn_count_part(cost, DNN_PART_TRANSPOSE_LOOPED_AXIS, (shape->rank - 1) * runs);
    if (run > 1)
        dnn_count_memcpy(cost, runs, bytes, bytes % 4 == 0 && is_word_aligned(input));
}

static void count_remap(dnn_layer_cost *cost)
{
    dnn_count_part(cost, DNN_PART_REMAP, elements_of(cost));
}

/* The mean number of a window's taps that meet the input, along one axis. */
static double taps_inside(const dnn_window_axis *axis, bool is_transposed, int outputs, int inputs)
{
    int64_t count = 0;
    for (int output = 0; output < outputs; output++) {
        for (int tap = 0; tap < axis->size; tap++)
            count += dnn_tap_source(axis, is_transposed, output, tap, inputs) >= 0;
    }
    return (double)count / outputs;
}

static double rows_inside(const dnn_op *op, const dnn_window *window, bool is_transposed)
{
    return taps_inside(&window->y, is_transposed, op->outputs[0]->rows, op->inputs[0]->rows);
}

static double columns_inside(const dnn_op *op, const dnn_window *window, bool is_transposed)
{
    return taps_inside(&window->x, is_transposed, op->outputs[0]->width, op->inputs[0]->width);
}

/* A sum times a long multiplier seldom fits a word. */
static bool has_long_multiplier(const dnn_op *op)
{
    return op->epilogue.requant.scalers->positive.multiplier > UINT16_MAX;
}

static void count_pool(dnn_layer_cost *cost)
{
    const dnn_pooling *pooling = dnn_pooling_of(cost->op);
    const dnn_window *window = &pooling->window;
    double rows = elements_of(cost) * rows_inside(cost->op, window, false);
    double taps = rows * columns_inside(cost->op, window, false);
    bool is_max = pooling->kind == DNN_POOL_MAX || pooling->kind == DNN_POOL_ARGMAX;
    dnn_count_part(cost, is_max ? DNN_PART_MAX_POOL : DNN_PART_MEAN_POOL, elements_of(cost));
    dnn_count_part(cost, DNN_PART_MAX_POOL_ROW, window->y.size > 1 ? rows : 0);
    dnn_count_part(cost, is_max ? DNN_PART_MAX_POOL_TAP : DNN_PART_MEAN_POOL_TAP, taps);
    if (taps < rows * window->x.size)
        dnn_count_part(cost, DNN_PART_PADDED_POOL_TAP, rows * window->x.size);
    if (pooling->kind == DNN_POOL_MEAN)
        count_scaled(cost, has_long_multiplier(cost->op) ? DNN_PART_DIVIDE_LONG : DNN_PART_DIVIDE,
                     false);
    else if (!is_max)
        count_scaling(cost, true);
}

static void count_totals(dnn_layer_cost *cost)
{
    int width = cost->op->inputs[0]->width;
    dnn_count_part(cost, DNN_PART_STEP, (double)cost->steps);
    dnn_count_part(cost, DNN_PART_ROW, (double)cost->rows);
    dnn_count_part(cost, DNN_PART_TOTAL, elements_of(cost));
    dnn_count_part(cost,
                   width > MOST_UNROLLED_TAPS ? DNN_PART_TOTAL_TAP : DNN_PART_TOTAL_UNROLLED_TAP,
                   elements_of(cost) * width);
}

static void count_mean(dnn_layer_cost *cost)
{
    static const dnn_code_part parts[2][2] = {{DNN_PART_MEAN_BY_SHIFT, DNN_PART_MEAN_BY_SHIFT_LONG},
                                              {DNN_PART_MEAN, DNN_PART_MEAN_LONG}};
    bool divides = needs_division(dnn_mean_of(cost->op)->count);
    dnn_count_part(cost, DNN_PART_TILED_STEP, (double)cost->steps);
    dnn_count_part(cost, parts[divides][has_long_multiplier(cost->op)], elements_of(cost));
}

static void count_softmax(dnn_layer_cost *cost)
{
    bool is_narrow = dnn_integer_softmax_of(cost->op)->powers != NULL;
    dnn_count_part(cost, DNN_PART_SOFTMAX_PIXEL, pixels_of(cost));
    dnn_count_part(cost, is_narrow ? DNN_PART_SOFTMAX : DNN_PART_WIDE_SOFTMAX, elements_of(cost));
}

static void count_level_softmax(dnn_layer_cost *cost)
{
    dnn_count_part(cost, DNN_PART_LEVEL_SOFTMAX_PIXEL, pixels_of(cost));
    dnn_count_part(cost, DNN_PART_LOGARITHM,
                   dnn_level_softmax_of(cost->op)->is_log ? pixels_of(cost) : 0);
    count_scaled(cost, DNN_PART_LEVEL_SOFTMAX, false);
}

static void count_norm(dnn_layer_cost *cost)
{
    dnn_count_part(cost, DNN_PART_NORM_PIXEL, pixels_of(cost));
    count_scaled(cost, DNN_PART_NORM, true);
}

static void count_recurrence(dnn_layer_cost *cost)
{
    const dnn_op *op = cost->op;
    const dnn_level_recurrent *cell = dnn_level_recurrent_of(op);
    double gates = pixels_of(cost) * op->inputs[DNN_LEVEL_INPUT_WEIGHTS]->width;
    for (int done = 0; done < op->inputs[DNN_LEVEL_INPUT_WEIGHTS]->width; done += cell->units)
        dnn_count_part(cost, DNN_PART_GATE, pixels_of(cost) * cell->units);
    dnn_count_part(cost, DNN_PART_GATE_PRODUCT, gates * (op->inputs[0]->channels + cell->units));
}

void dnn_count_portable(dnn_layer_cost *cost)
{
    static const struct {
        const dnn_family *family;
        void (*count)(dnn_layer_cost *cost);
        bool has_usual_loops; /* which are counted here */
    } kinds[] = {
        {&dnn_lookup_family, count_lookup, true},
        {&dnn_convert_family, count_convert, true},
        {&dnn_arithmetic_family, count_arithmetic, true},
        {&dnn_interpolate_family, count_resize, true},
        {&dnn_gather_family, count_remap, true},
        {&dnn_pool_family, count_pool, true},
        {&dnn_integer_softmax_family, count_softmax, true},
        {&dnn_level_softmax_family, count_level_softmax, true},
        {&dnn_level_norm_family, count_norm, true},
        {&dnn_level_recurrent_family, count_recurrence, true},
        {&dnn_copy_family, count_copy},
        {&dnn_transpose_family, count_transpose},
        {&dnn_accumulate_family, count_totals},
        {&dnn_mean_family, count_mean},
    };
    for (int i = 0; i < DNN_COUNT(kinds); i++) {
        if (kinds[i].family != cost->op->family)
            continue;
        if (kinds[i].has_usual_loops)
            count_loops(cost, elements_of(cost));
        kinds[i].count(cost);
        return;
    }
    dnn_count_part(cost, DNN_PART_REFERENCE, 1);
    cost->lacks_cycles = true;
}

void dnn_count_tiled(dnn_layer_cost *cost, const dnn_tiled_conv *conv, bool has_padding)
{
    int turns = dnn_kernel_turns(conv);
    double calls = (double)cost->rows * turns;
    int rows = dnn_conv_of(conv->op)->window.y.size;
    dnn_count_part(cost, DNN_PART_TILED_STEP, (double)cost->steps);
    dnn_count_part(cost, DNN_PART_TILED_CALL, calls);
    dnn_count_part(cost, DNN_PART_TILED_TAP, rows > 1 ? calls * rows : 0);
    dnn_count_part(cost, DNN_PART_TILED_PADDED_TAP, has_padding ? calls * rows : 0);
    dnn_count_part(cost, DNN_PART_TILED_TURN, turns > 1 ? calls : 0);
    if (conv->epilogue.form == DNN_EPILOGUE_CALL) {
        dnn_count_part(cost, DNN_PART_TILED_FINISH, elements_of(cost));
        count_scaling(cost, false);
    }
}

void dnn_count_pointwise(dnn_layer_cost *cost)
{
    dnn_count_part(cost, DNN_PART_TILED_STEP, (double)cost->steps);
    dnn_count_part(cost, DNN_PART_TILED_CALL, (double)cost->rows);
}

/* For each output: the taps that are tested, and the products. */
static double taps_tested(const dnn_op *op)
{
    const dnn_conv *conv = dnn_conv_of(op);
    return rows_inside(op, &conv->window, conv->is_transposed) * conv->window.x.size;
}

static double products_of(const dnn_op *op)
{
    const dnn_conv *conv = dnn_conv_of(op);
    return rows_inside(op, &conv->window, conv->is_transposed) *
           columns_inside(op, &conv->window, conv->is_transposed) * dnn_conv_group_inputs(op);
}

void dnn_count_blocks(dnn_layer_cost *cost, int weight_bits)
{
    const dnn_op *op = cost->op;
    int groups = dnn_conv_is_depthwise(op) ? 1 : dnn_conv_of(op)->groups;
    size_t group_blocks = dnn_divide_up(op->outputs[0]->channels / groups, DNN_PORTABLE_BLOCK);
    double blocks = pixels_of(cost) * groups * (double)group_blocks;
    count_loops(cost, elements_of(cost));
    count_scaled(cost, DNN_PART_BLOCK, false);
    dnn_count_part(cost, DNN_PART_BLOCK_TAP, dnn_conv_taps(op) > 1 ? blocks * taps_tested(op) : 0);
    dnn_count_part(cost, DNN_PART_BLOCK_INPUT, blocks * products_of(op));
    dnn_count_part(cost, DNN_PART_BLOCK_PRODUCT, elements_of(cost) * products_of(op));
    dnn_count_part(cost, DNN_PART_BLOCK_NIBBLE,
                   weight_bits == 4 ? elements_of(cost) * products_of(op) : 0);
}

void dnn_count_plain_conv(dnn_layer_cost *cost, bool is_wide)
{
    const dnn_op *op = cost->op;
    double products = elements_of(cost) * products_of(op);
    count_loops(cost, elements_of(cost));
    count_scaled(cost, DNN_PART_CONV, is_wide);
    dnn_count_part(cost, DNN_PART_CONV_TAP,
                   dnn_conv_taps(op) > 1 ? elements_of(cost) * taps_tested(op) : 0);
    dnn_count_part(cost, DNN_PART_CONV_PRODUCT, products);
    dnn_count_part(cost, DNN_PART_CONV_WIDE_PRODUCT, is_wide ? products : 0);
    dnn_count_part(cost, DNN_PART_CONV_COMPUTED_WEIGHT,
                   op->family != &dnn_conv_family ? products : 0);
}

/* Their time is that of the compiler's floating point and of libm, which differ too much. */
void dnn_count_reference(dnn_layer_cost *cost)
{
    static const struct {
        const dnn_family *family;
        dnn_code_part part;
    } kinds[] = {
        {&dnn_convert_family, DNN_PART_REFERENCE_CONVERT},
        {&dnn_lookup_family, DNN_PART_REFERENCE_CONVERT},
        {&dnn_unary_family, DNN_PART_REFERENCE_UNARY},
        {&dnn_arithmetic_family, DNN_PART_REFERENCE_ARITHMETIC},
        {&dnn_float_product_family, DNN_PART_REFERENCE_PRODUCT},
        {&dnn_copy_family, DNN_PART_REFERENCE_COPY},
        {&dnn_transpose_family, DNN_PART_REFERENCE_MOVE},
        {&dnn_gather_family, DNN_PART_REFERENCE_MOVE},
        {&dnn_pool_family, DNN_PART_REFERENCE_POOL},
        {&dnn_recurrent_family, DNN_PART_REFERENCE_RECURRENT},
        {&dnn_integer_lstm_family, DNN_PART_REFERENCE_RECURRENT},
    };
    dnn_code_part part = DNN_PART_REFERENCE;
    for (int i = 0; i < DNN_COUNT(kinds); i++) {
        if (kinds[i].family == cost->op->family)
            part = kinds[i].part;
    }
    dnn_count_part(cost, part, 1);
    cost->lacks_cycles = true;
}

void dnn_count_streamed_port(dnn_layer_cost *cost, const dnn_layer_cost *port)
{
    dnn_count_part(cost, DNN_PART_PORT_STEP, (double)port->steps);
    dnn_count_part(cost, DNN_PART_PORT_ROW, (double)port->rows);
}

void dnn_count_alike_strip(dnn_layer_cost *cost, const dnn_layer_cost *earlier)
{
    dnn_count_part(cost, DNN_PART_STRIP_CALL, (double)cost->steps);
    cost->cycles += earlier->cycles;
    cost->kernel = earlier->kernel;
    cost->lacks_cycles = earlier->lacks_cycles;
}

double dnn_shared_bytes(const dnn_target *target, bool streams_rows, bool has_references,
                        bool has_detector)
{
    dnn_layer_cost cost = {target};
    dnn_count_part(&cost, streams_rows ? DNN_PART_STREAMED_RUNNER : DNN_PART_RUNNER, 1);
    dnn_count_part(&cost, DNN_PART_MATHEMATICS, has_references);
    dnn_count_part(&cost, DNN_PART_DETECTOR, has_detector);
    return cost.compiled_bytes;
}
