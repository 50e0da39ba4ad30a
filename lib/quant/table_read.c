/* From the rows of a table of formats to pins, checking that they fit together. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/numbers.h"
#include "base/text.h"
#include "quant/table.h"

/* The cell that pinned something first. */
typedef struct origin {
    int line;
    dnn_column column;
    const char *layer;
} origin;

typedef struct reader {
    const dnn_graph *graph;
    dnn_quant_plan *plan;
    bool *must_equalise;
    dnn_error *error;
    const dnn_node **layers;
    int layer_count;
    int *lines;                              /* by node index; 0 without a row */
    origin *fraction_origins, *bits_origins; /* by leader */
} reader;

/* Up to the end, or to "..". Spreadsheets may add decimals, and word processors their own minus. */
static bool read_whole(const char *text, const char **end, int *number)
{
    static const char minus[] = "\u2212";
    bool has_minus = strncmp(text, minus, sizeof minus - 1) == 0;
    text += has_minus ? sizeof minus - 1 : 0;
    const char *dots = strstr(text, "..");
    *end = dots ? dots : text + strlen(text);
    char plain[32];
    int length =
        snprintf(plain, sizeof plain, "%s%.*s", has_minus ? "-" : "", (int)(*end - text), text);
    char *comma = strchr(plain, ',');
    if (comma)
        *comma = '.';
    double value;
    if (length >= (int)sizeof plain || !dnn_text_to_real(plain, &value) || !(fabs(value) < 1000) ||
        value != rint(value))
        return false;
    *number = (int)value;
    return true;
}

static bool read_fractions(const reader *self, const dnn_table_row *row, dnn_column column,
                           dnn_pin *pin)
{
    const char *text = row->cells[column];
    const char *end = "";
    if (!text)
        return true;
    bool ok = read_whole(text, &end, &pin->least_fraction);
    pin->most_fraction = pin->least_fraction;
    if (ok && column == DNN_COLUMN_FRAC_W && strncmp(end, "..", 2) == 0)
        ok = read_whole(end + 2, &end, &pin->most_fraction);
    pin->has_fractions = true;
    if (ok && !*end && pin->least_fraction >= -DNN_MAX_FRACTION_BITS &&
        pin->least_fraction <= pin->most_fraction && pin->most_fraction <= DNN_MAX_FRACTION_BITS)
        return true;
    return dnn_fail(self->error, "%s is '%s': write a whole number from %d to %d, or - to leave it",
                    dnn_column_names[column], text, -DNN_MAX_FRACTION_BITS, DNN_MAX_FRACTION_BITS);
}

static bool read_bits(const reader *self, const dnn_table_row *row, dnn_column column, dnn_pin *pin)
{
    const char *text = row->cells[column];
    const char *end;
    bool is_pipecnn = self->plan->options->scheme == DNN_SCHEME_PIPECNN;
    if (!text || (read_whole(text, &end, &pin->bits) && !*end && pin->bits >= DNN_FEWEST_BITS &&
                  pin->bits <= DNN_MOST_BITS && (!is_pipecnn || pin->bits == 8)))
        return true;
    return dnn_fail(self->error, "%s is '%s': write %s", dnn_column_names[column], text,
                    is_pipecnn ? "8, which is all that PipeCNN has" : "a width from 4 to 16");
}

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

static bool agree(const reader *self, origin *first, origin here, int *pinned, int number)
{
    if (first->line && *pinned != number)
        return dnn_fail(self->error,
                        "the formats do not chain: %s is %d, but %s of '%s' on line %d is %d, and "
                        "they are one format: write %d here, or %d there",
                        dnn_column_names[here.column], number, dnn_column_names[first->column],
                        first->layer, first->line, *pinned, *pinned, number);
    if (!first->line)
        *first = here;
    *pinned = number;
    return true;
}

static bool pin_tensor(reader *self, const dnn_table_row *row, const dnn_node *node,
                       const dnn_value *value, dnn_column fraction_column, dnn_column bits_column)
{
    int leader = self->plan->leaders[value->index];
    dnn_pin *pin = &self->plan->tensor_pins[leader];
    dnn_pin given = {0};
    if (!read_fractions(self, row, fraction_column, &given) ||
        !read_bits(self, row, bits_column, &given))
        return false;
    if (given.bits && !agree(self, &self->bits_origins[leader],
                             (origin){row->line, bits_column, node->name}, &pin->bits, given.bits))
        return false;
    if (given.has_fractions && !agree(self, &self->fraction_origins[leader],
                                      (origin){row->line, fraction_column, node->name},
                                      &pin->least_fraction, given.least_fraction))
        return false;
    pin->has_fractions |= given.has_fractions;
    pin->most_fraction = pin->least_fraction;
    return true;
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

/* By its name, its result's, or its number. */
static const dnn_node *find_layer(const reader *self, const char *name)
{
    for (int i = 0; i < self->layer_count; i++) {
        if (strcmp(self->layers[i]->name, name) == 0)
            return self->layers[i];
    }
    for (int i = 0; i < self->layer_count; i++) {
        if (strcmp(result_of(self, self->layers[i])->name, name) == 0)
            return self->layers[i];
    }
    int64_t number;
    if (dnn_text_to_integer(name, &number) && number >= 1 && number <= self->layer_count)
        return self->layers[number - 1];
    dnn_error_set_as(self->error, DNN_ERROR_NO_SUCH_LAYER, "no layer with weights is named '%s'",
                     name);
    return NULL;
}

static bool pin_row(reader *self, const dnn_table_row *row, int number, int row_count)
{
    const char *name = row->cells[DNN_COLUMN_LAYER];
    if (!name && row_count != self->layer_count)
        return dnn_fail(self->error,
                        "the row names no layer: add the column 'layer', or give all %d in order",
                        self->layer_count);
    const dnn_node *node = name ? find_layer(self, name) : self->layers[number];
    if (!node)
        return false;
    if (self->lines[node->index])
        return dnn_fail(self->error, "layer '%s' is on line %d too: remove one", node->name,
                        self->lines[node->index]);
    self->lines[node->index] = row->line;
    dnn_pin *weights = &self->plan->weight_pins[node->index];
    return read_fractions(self, row, DNN_COLUMN_FRAC_W, weights) &&
           read_bits(self, row, DNN_COLUMN_BITS_W, weights) &&
           pin_tensor(self, row, node, node->inputs[0], DNN_COLUMN_FRAC_DIN, DNN_COLUMN_BITS_DIN) &&
           pin_tensor(self, row, node, result_of(self, node), DNN_COLUMN_FRAC_DOUT,
                      DNN_COLUMN_BITS_DOUT) &&
           pin_choices(self, row, node);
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
    if (!weights->has_fractions || !output->has_fractions)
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

static bool pin_rows(reader *self, char *text, dnn_heap *heap)
{
    const dnn_graph *graph = self->graph;
    int count;
    const dnn_table_row *rows = dnn_parse_formats(text, heap, &count, self->error);
    if (!rows)
        return false;
    self->layers = dnn_heap_alloc(heap, graph->node_count, sizeof(dnn_node *), self->error);
    self->lines = dnn_heap_alloc(heap, graph->node_count, sizeof(int), self->error);
    self->fraction_origins = dnn_heap_alloc(heap, graph->value_count, sizeof(origin), self->error);
    self->bits_origins = dnn_heap_alloc(heap, graph->value_count, sizeof(origin), self->error);
    if (!self->layers || !self->lines || !self->fraction_origins || !self->bits_origins)
        return false;
    for (int i = 0; i < graph->node_count; i++) {
        if (dnn_rounds_weights(self->plan, graph->nodes[i]))
            self->layers[self->layer_count++] = graph->nodes[i];
    }
    for (int i = 0; i < count; i++) {
        if (!pin_row(self, &rows[i], i, count))
            return dnn_fail_at(self->error, "line %d", rows[i].line);
    }
    for (int i = 0; i < self->layer_count; i++) {
        const dnn_node *node = self->layers[i];
        if (!check_shifts(self, node))
            return dnn_fail_at(self->error, "line %d: layer '%s'", self->lines[node->index],
                               node->name);
    }
    return true;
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
