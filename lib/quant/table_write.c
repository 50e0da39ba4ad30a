#include <stdio.h>
#include <string.h>

#include "base/cells.h"
#include "base/numbers.h"
#include "base/output.h"
#include "base/text.h"
#include "quant/refit/apply.h"
#include "quant/table.h"

/* Longer names would push the numbers off the screen. */
enum { WIDEST_NAME_COLUMN = 48 };

enum { SCALE_WIDTH = 14 };

typedef struct writer {
    const dnn_quant_plan *plan;
    const dnn_gains *gains;
    dnn_table_names names;
    dnn_table_subject *rows; /* the layers with weights, then other tensors */
    int row_count;
    bool *is_listed; /* by leader */
    int version;
    bool is_shown[DNN_COLUMN_COUNT];
    int name_width;
    FILE *stream;
} writer;

static bool survives_reading(const char *name)
{
    return dnn_text_is_printable(name) && !strstr(name, "\u00a0") &&
           strlen(name) < DNN_MAX_LINE_BYTES / 4;
}

/* Returns the width written. */
static int write_name(FILE *stream, const char *name, int number)
{
    if (!survives_reading(name))
        return fprintf(stream, "%d", number);
    if (!dnn_cell_needs_quotes(name))
        return fprintf(stream, "%s", name);
    int width = fprintf(stream, "\"");
    for (; *name; name++)
        width += *name == '"' ? fprintf(stream, "\"\"") : fprintf(stream, "%c", *name);
    return width + fprintf(stream, "\"");
}

static int width_of(dnn_column column)
{
    bool is_scale = column == DNN_COLUMN_SCALE_DIN || column == DNN_COLUMN_SCALE_DOUT;
    return is_scale ? SCALE_WIDTH : (int)strlen(dnn_column_names[column]);
}

static void write_cell(const writer *self, dnn_column column, const char *text)
{
    if (self->is_shown[column])
        fprintf(self->stream, "  %*s", width_of(column), text);
}

typedef struct cell {
    char text[32];
} cell;

static cell range_cell(int least, int most)
{
    cell range;
    if (least == most)
        snprintf(range.text, sizeof range.text, "%d", least);
    else
        snprintf(range.text, sizeof range.text, "%d..%d", least, most);
    return range;
}

static cell number_cell(int number)
{
    return range_cell(number, number);
}

static void describe_weights(const dnn_integer_layer *layer, cell *cells)
{
    cells[DNN_COLUMN_BITS_W] = number_cell(layer->filters ? layer->bits : DNN_FLOAT_BITS);
    if (!layer->filters)
        return;
    int least = INT16_MAX;
    int most = INT16_MIN;
    for (int i = 0; i < layer->step_count; i++) {
        least = dnn_min(least, dnn_fraction_bits(layer->steps[i]));
        most = dnn_max(most, dnn_fraction_bits(layer->steps[i]));
    }
    cells[DNN_COLUMN_FRAC_W] = range_cell(least, most);
    cells[DNN_COLUMN_BIAS] = layer->has_byte_bias ? (cell){"byte"} : (cell){"wide"};
}

static void describe_tensor(dnn_quant_format format, const dnn_table_side *side, cell *cells)
{
    cells[side->bits] = number_cell(format.bits ? format.bits : DNN_FLOAT_BITS);
    if (!format.bits)
        return;
    cells[side->fraction] = number_cell(dnn_fraction_bits(format.step));
    /* Nine digits give a float back exactly. */
    snprintf(cells[side->scale].text, sizeof cells->text, "%.9g", format.step);
    cells[side->zero_point] = number_cell(format.zero_point);
}

static void write_row(const writer *self, int index)
{
    const dnn_quant_plan *plan = self->plan;
    const dnn_table_subject *row = &self->rows[index];
    cell cells[DNN_COLUMN_COUNT] = {0};
    if (row->layer) {
        describe_weights(&plan->layers[row->layer->index], cells);
        bool has_gains = self->gains && self->gains[row->layer->outputs[0]->index].factors;
        cells[DNN_COLUMN_EQUALISED] = has_gains ? (cell){"yes"} : (cell){"no"};
    }
    if (row->input)
        describe_tensor(plan->formats[row->input->index], &dnn_din_columns, cells);
    if (row->result)
        describe_tensor(plan->formats[row->result->index], &dnn_dout_columns, cells);
    int width = write_name(self->stream, row->name, index + 1);
    fprintf(self->stream, "%*s", dnn_max(self->name_width - width, 0), "");
    for (int column = DNN_COLUMN_FRAC_W; column < DNN_COLUMN_COUNT; column++)
        write_cell(self, (dnn_column)column, *cells[column].text ? cells[column].text : "-");
    fputc('\n', self->stream);
}

static void note_width(writer *self, int bits)
{
    for (int column = DNN_COLUMN_BITS_W; column <= DNN_COLUMN_BITS_DOUT; column++)
        self->is_shown[column] |= bits != 8;
    if (bits == 0)
        self->version = DNN_FORMATS_VERSION;
}

static void add_row(writer *self, dnn_table_subject row)
{
    const dnn_quant_plan *plan = self->plan;
    const dnn_value *tensors[] = {row.input, row.result};
    for (int i = 0; i < DNN_COUNT(tensors); i++) {
        if (tensors[i]) {
            self->is_listed[plan->leaders[tensors[i]->index]] = true;
            note_width(self, plan->formats[tensors[i]->index].bits);
        }
    }
    if (row.layer)
        note_width(self, plan->layers[row.layer->index].bits);
    else
        self->version = DNN_FORMATS_VERSION;
    self->name_width = dnn_max(self->name_width, (int)strnlen(row.name, WIDEST_NAME_COLUMN));
    self->rows[self->row_count++] = row;
}

static bool leads_to(const writer *self, const char *name, const dnn_value *value)
{
    dnn_table_subject found = dnn_table_find(&self->names, name);
    return survives_reading(name) && !found.layer && found.result == value;
}

/* Any other tensor gets a row only if its format is not the one that it would get without. */
static void add_tensor(writer *self, const dnn_value *value)
{
    const dnn_quant_plan *plan = self->plan;
    int leader = plan->leaders[value->index];
    int bits = plan->formats[value->index].bits;
    bool is_special = dnn_is_left_in_floats(plan, value) ||
                      dnn_pins_step(&plan->tensor_pins[leader]) ||
                      (bits && bits != plan->options->activation_bits);
    if (!is_special || self->is_listed[leader] || dnn_is_made_for_gains(value))
        return;
    const char *name = value->name;
    if (!leads_to(self, name, value) && value->producer)
        name = value->producer->name;
    if (leads_to(self, name, value))
        add_row(self, (dnn_table_subject){.name = name, .result = value});
}

static bool list_rows(writer *self, const dnn_graph *graph, dnn_heap *heap, dnn_error *error)
{
    self->rows = dnn_heap_alloc(heap, graph->value_count, sizeof *self->rows, error);
    self->is_listed = dnn_heap_alloc(heap, graph->value_count, sizeof(bool), error);
    if (!self->rows || !self->is_listed ||
        !dnn_table_names_start(&self->names, graph, self->plan, heap, error))
        return false;
    for (int i = 0; i < self->names.layer_count; i++)
        add_row(self, dnn_table_subject_of(&self->names, self->names.layers[i]->outputs[0]));
    for (int i = 0; i < graph->input_count; i++)
        add_tensor(self, graph->inputs[i]);
    for (int i = 0; i < graph->node_count; i++) {
        for (int j = 0; j < graph->nodes[i]->output_count; j++)
            add_tensor(self, graph->nodes[i]->outputs[j]);
    }
    return true;
}

static void write_table(const writer *self)
{
    fprintf(self->stream, DNN_FORMATS_TITLE "%d\n%-*s", self->version, self->name_width,
            dnn_column_names[DNN_COLUMN_LAYER]);
    for (int column = DNN_COLUMN_FRAC_W; column < DNN_COLUMN_COUNT; column++)
        write_cell(self, (dnn_column)column, dnn_column_names[column]);
    fputc('\n', self->stream);
    for (int i = 0; i < self->row_count; i++)
        write_row(self, i);
}

bool dnn_write_formats(const dnn_graph *graph, const dnn_quant_plan *plan, bool could_equalise,
                       const dnn_gains *gains, dnn_output *output, dnn_error *error)
{
    bool is_affine = plan->options->scheme == DNN_SCHEME_AFFINE;
    writer self = {
        .plan = plan,
        .gains = gains,
        .version = is_affine ? DNN_FORMATS_VERSION : 1,
        .name_width = (int)strlen(dnn_column_names[DNN_COLUMN_LAYER]),
        .stream = dnn_output_stream(output),
    };
    for (int column = DNN_COLUMN_FRAC_W; column <= DNN_COLUMN_ZERO_DOUT; column++)
        self.is_shown[column] = is_affine == (column >= DNN_COLUMN_SCALE_DIN);
    self.is_shown[DNN_COLUMN_BIAS] = plan->options->scheme == DNN_SCHEME_PIPECNN;
    self.is_shown[DNN_COLUMN_EQUALISED] = could_equalise;
    dnn_heap heap = {0};
    bool ok = list_rows(&self, graph, &heap, error);
    if (ok)
        write_table(&self);
    dnn_heap_release(&heap);
    return ok && dnn_output_flush(output, error);
}
