/* From the rows of a table of formats to pins, checking that they fit together. */
#include <strings.h>

#include "base/numbers.h"
#include "base/text.h"
#include "quant/table.h"

/* The cell that pinned something first. */
typedef struct origin {
    int line;
    dnn_column column;
    const char *layer;
    double number;
} origin;

typedef struct reader {
    const dnn_graph *graph;
    dnn_quant_plan *plan;
    bool *must_equalise;
    dnn_error *error;
    dnn_table_names names;
    int *lines;                                         /* by node index; 0 without a row */
    origin *step_origins, *zero_origins, *bits_origins; /* by leader */
} reader;

/* `*choice` becomes 0 for an open cell, or else 1 or 2. */
static bool read_choice(const reader *self, const dnn_table_row *row, dnn_column column,
                        const char *first, const char *second, int *choice)
{
    const char *text = row->cells[column];
    *choice = text ? (strcasecmp(text, first) == 0) + 2 * (strcasecmp(text, second) == 0) : 0;
    return !text || *choice ||
           dnn_fail(self->error, "%s is '%s': write %s or %s", dnn_column_names[column], text,
                    first, second);
}

static bool agree(const reader *self, origin *first, origin here)
{
    if (first->line && first->number != here.number)
        return dnn_fail(self->error,
                        "the formats do not chain: %s is %.9g, but %s of '%s' on line %d is %.9g, "
                        "and they are one format: write %.9g here, or %.9g there",
                        dnn_column_names[here.column], here.number, dnn_column_names[first->column],
                        first->layer, first->line, first->number, first->number, here.number);
    if (!first->line)
        *first = here;
    return true;
}

/* Adds what a row gives to what other rows gave for the same format. */
static bool merge_pin(reader *self, int leader, const dnn_pin *given, const dnn_table_side *side,
                      int line, const char *name)
{
    dnn_pin *pin = &self->plan->tensor_pins[leader];
    bool ok = true;
    if (given->bits) {
        ok =
            agree(self, &self->bits_origins[leader], (origin){line, side->bits, name, given->bits});
        pin->bits = given->bits;
    }
    if (ok && given->has_fractions) {
        ok = agree(self, &self->step_origins[leader],
                   (origin){line, side->fraction, name, given->least_fraction});
        pin->has_fractions = true;
        pin->least_fraction = pin->most_fraction = given->least_fraction;
    }
    if (ok && given->step > 0) {
        ok = agree(self, &self->step_origins[leader],
                   (origin){line, side->scale, name, given->step});
        pin->step = given->step;
    }
    if (ok && given->has_zero_point) {
        ok = agree(self, &self->zero_origins[leader],
                   (origin){line, side->zero_point, name, given->zero_point});
        pin->has_zero_point = true;
        pin->zero_point = given->zero_point;
    }
    return ok;
}

static bool pin_tensor(reader *self, const dnn_table_row *row, const char *name,
                       const dnn_value *value, const dnn_table_side *side)
{
    dnn_pin given = {0};
    if (!dnn_read_tensor_cells(row, side, self->plan->options->scheme, &given, self->error))
        return false;
    if (value)
        return merge_pin(self, self->plan->leaders[value->index], &given, side, row->line, name);
    bool asks_for_integers = given.bits != DNN_FLOAT_BITS && (given.bits || dnn_pins_step(&given));
    return !asks_for_integers ||
           dnn_fail(self->error, "'%s' has no %s that becomes integers: write - for its format",
                    name, side == &dnn_din_columns ? "input" : "result");
}

static bool pin_choices(reader *self, const dnn_table_row *row, const dnn_node *node)
{
    dnn_quant_plan *plan = self->plan;
    dnn_pin *weights = &plan->weight_pins[node->index];
    int bias, equalised;
    if (!read_choice(self, row, DNN_COLUMN_BIAS, "byte", "wide", &bias) ||
        !read_choice(self, row, DNN_COLUMN_EQUALISED, "yes", "no", &equalised))
        return false;
    *self->must_equalise |= equalised == 1;
    plan->tensor_pins[node->outputs[0]->index].forbids_gains = equalised == 2;
    bool can_be_byte = plan->options->scheme == DNN_SCHEME_PIPECNN && weights->has_fractions &&
                       row->cells[DNN_COLUMN_FRAC_DOUT];
    if (bias == 1 && !can_be_byte)
        return dnn_fail(self->error, "a byte bias needs `scheme` pipecnn, frac_w and frac_dout");
    if (can_be_byte && bias != 2)
        weights->bias = bias == 1 ? DNN_BIAS_BYTE : DNN_BIAS_BYTE_IF_IT_FITS;
    return true;
}

static const dnn_value *result_of(const reader *self, const dnn_node *node)
{
    return dnn_rounded_result(self->plan, node->outputs[0]);
}

static bool pin_weights(reader *self, const dnn_table_row *row, dnn_table_subject subject)
{
    const dnn_node *node = subject.layer;
    dnn_pin given = {0};
    if (!dnn_read_weight_cells(row, self->plan->options->scheme, &given, self->error))
        return false;
    if (!node)
        return (!given.has_fractions && (!given.bits || given.bits == DNN_FLOAT_BITS)) ||
               dnn_fail(self->error, "'%s' has no weights: write - for their format", subject.name);
    if (self->lines[node->index])
        return dnn_fail(self->error, "layer '%s' is on line %d too: remove one", node->name,
                        self->lines[node->index]);
    self->lines[node->index] = row->line;
    self->plan->weight_pins[node->index] = given;
    return pin_choices(self, row, node);
}

/* Some exporters number their tensors. */
static void note_ambiguity(const reader *self, const char *name, dnn_table_subject subject)
{
    const dnn_value *other = dnn_map_get(&self->graph->values, name);
    int64_t number;
    if (dnn_text_to_integer(name, &number) && other && other->producer && !other->constant &&
        dnn_table_subject_of(&self->names, other).result != subject.result)
        dnn_note(self->error,
                 "the table's row %s is for layer '%s'; for the tensor '%s', write '%s'", name,
                 subject.name, name, other->producer->name);
}

/* Whether a scaling by constants becomes a layer with weights depends on the options, and on the
 * release that wrote the table. */
static bool is_former_layer(const dnn_table_row *row, dnn_table_subject subject)
{
    return !subject.layer && subject.is_scaling && row->cells[DNN_COLUMN_FRAC_W];
}

static bool pin_row(reader *self, const dnn_table_row *row, int number, int row_count)
{
    const dnn_table_names *names = &self->names;
    const char *name = row->cells[DNN_COLUMN_LAYER];
    const dnn_node **in_order = row_count == names->layer_count ? names->layers : names->numbered;
    if (!name && row_count != names->layer_count && row_count != names->numbered_count)
        return dnn_fail(self->error,
                        "the row names no layer: add the column 'layer', or give all %d in order",
                        names->layer_count);
    dnn_table_subject subject = name ? dnn_table_find(names, name)
                                     : dnn_table_subject_of(names, in_order[number]->outputs[0]);
    if (!subject.name)
        return dnn_fail_as(self->error, DNN_ERROR_NO_SUCH_LAYER,
                           "no layer with weights is named '%s', nor any other layer or tensor",
                           name);
    if (name)
        note_ambiguity(self, name, subject);
    if (is_former_layer(row, subject)) {
        dnn_note(self->error, "'%s' needs no weights, so the table's line %d is skipped",
                 subject.name, row->line);
        return true;
    }
    return pin_weights(self, row, subject) &&
           pin_tensor(self, row, subject.name, subject.input, &dnn_din_columns) &&
           pin_tensor(self, row, subject.name, subject.result, &dnn_dout_columns);
}

/* The shift is frac_w + `other` - frac_dout. */
static bool check_shift(const reader *self, const char *formula, const dnn_pin *weights, int other,
                        int output, int least, int most)
{
    int shift = weights->most_fraction + other - output;
    if (shift >= least)
        shift = dnn_max(weights->least_fraction + other - output, least);
    if (shift >= least && shift <= most)
        return true;
    return dnn_fail(self->error,
                    "the shift %s is %d, and must be from %d to %d: make frac_dout %d or %s",
                    formula, shift, least, most, output + shift - (shift < least ? least : most),
                    shift < least ? "less" : "more");
}

static int bits_of(const dnn_pin *pin, int fallback)
{
    return pin->bits ? pin->bits : fallback;
}

static bool check_shifts(const reader *self, const dnn_node *node)
{
    const dnn_quant_plan *plan = self->plan;
    const dnn_quantize_options *options = plan->options;
    const dnn_pin *weights = &plan->weight_pins[node->index];
    const dnn_pin *input = &plan->tensor_pins[plan->leaders[node->inputs[0]->index]];
    const dnn_pin *output = &plan->tensor_pins[plan->leaders[result_of(self, node)->index]];
    if (input->bits == DNN_FLOAT_BITS && bits_of(weights, DNN_FLOAT_BITS) != DNN_FLOAT_BITS)
        return dnn_fail(self->error, "its input is left in floats, so its weights are too: make "
                                     "bits_w 32 or -");
    if (!weights->has_fractions || !output->has_fractions || input->bits == DNN_FLOAT_BITS ||
        weights->bits == DNN_FLOAT_BITS || output->bits == DNN_FLOAT_BITS)
        return true;
    bool is_pipecnn = options->scheme == DNN_SCHEME_PIPECNN;
    if (is_pipecnn && !check_shift(self, "of the bias, frac_w - frac_dout,", weights, 0,
                                   output->least_fraction, 1, DNN_PIPECNN_MOST_SHIFT))
        return false;
    /* Only an output that is wider than its layer's operands can need a shift to the left. */
    int weight_bits = bits_of(weights, options->weight_bits);
    int input_bits = bits_of(input, options->activation_bits);
    int least =
        dnn_min(weight_bits, input_bits) - dnn_max(bits_of(output, options->activation_bits), 8);
    return !input->has_fractions ||
           check_shift(self, "frac_w + frac_din - frac_dout", weights, input->least_fraction,
                       output->least_fraction, is_pipecnn ? 1 : dnn_min(least, 0),
                       DNN_PIPECNN_MOST_SHIFT + dnn_max(weight_bits + input_bits - 16, 0));
}

static bool check_zero_point(const reader *self, int leader)
{
    const dnn_pin *pin = &self->plan->tensor_pins[leader];
    dnn_quant_format format = {bits_of(pin, self->plan->options->activation_bits)};
    if (!pin->has_zero_point || format.bits == DNN_FLOAT_BITS)
        return true;
    const origin *cell = &self->zero_origins[leader];
    if (pin->step == 0)
        return dnn_fail(self->error, "line %d: %s needs a scale: give one, or write -", cell->line,
                        dnn_column_names[cell->column]);
    return (pin->zero_point >= dnn_lowest_level(format) &&
            pin->zero_point <= dnn_highest_level(format)) ||
           dnn_fail(self->error, "line %d: %s is %d: with %d bits, write one from %d to %d",
                    cell->line, dnn_column_names[cell->column], pin->zero_point, format.bits,
                    dnn_lowest_level(format), dnn_highest_level(format));
}

static bool check_pins(const reader *self)
{
    for (int i = 0; i < self->names.layer_count; i++) {
        const dnn_node *node = self->names.layers[i];
        if (!check_shifts(self, node))
            return dnn_fail_at(self->error, "line %d: layer '%s'", self->lines[node->index],
                               node->name);
    }
    for (int i = 0; i < self->graph->value_count; i++) {
        if (!check_zero_point(self, i))
            return false;
    }
    return true;
}

static bool pin_rows(reader *self, char *text, dnn_heap *heap)
{
    const dnn_graph *graph = self->graph;
    int count;
    const dnn_table_row *rows = dnn_parse_formats(text, heap, &count, self->error);
    if (!rows || !dnn_table_names_start(&self->names, graph, self->plan, heap, self->error))
        return false;
    self->lines = dnn_heap_alloc(heap, graph->node_count, sizeof(int), self->error);
    self->step_origins = dnn_heap_alloc(heap, graph->value_count, sizeof(origin), self->error);
    self->zero_origins = dnn_heap_alloc(heap, graph->value_count, sizeof(origin), self->error);
    self->bits_origins = dnn_heap_alloc(heap, graph->value_count, sizeof(origin), self->error);
    if (!self->lines || !self->step_origins || !self->zero_origins || !self->bits_origins)
        return false;
    for (int i = 0; i < count; i++) {
        if (!pin_row(self, &rows[i], i, count))
            return dnn_fail_at(self->error, "line %d", rows[i].line);
    }
    return check_pins(self);
}

bool dnn_read_formats(const char *path, const dnn_graph *graph, dnn_quant_plan *plan,
                      bool *must_equalise, dnn_error *error)
{
    reader self = {graph, plan, must_equalise, error};
    dnn_heap heap = {0};
    char *text = dnn_text_read_file(path, &heap, error);
    bool ok = text && (pin_rows(&self, text, &heap) || dnn_fail_at(error, "%s", path));
    dnn_heap_release(&heap);
    return ok;
}
