#include <stdio.h>
#include <string.h>

#include "base/cells.h"
#include "base/numbers.h"
#include "base/output.h"
#include "base/text.h"
#include "quant/table.h"

/* Longer names would push the numbers off the screen. */
enum { WIDEST_NAME_COLUMN = 48 };

typedef struct writer {
    const dnn_quant_plan *plan;
    double *const *gains;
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

static void write_cell(const writer *self, dnn_column column, const char *text)
{
    if (self->is_shown[column])
        fprintf(self->stream, "  %*s", (int)strlen(dnn_column_names[column]), text);
}

static void write_range(const writer *self, dnn_column column, int least, int most)
{
    char text[32];
    if (least == most)
        snprintf(text, sizeof text, "%d", least);
    else
        snprintf(text, sizeof text, "%d..%d", least, most);
    write_cell(self, column, text);
}

static void write_number(const writer *self, dnn_column column, int number)
{
    write_range(self, column, number, number);
}

static void write_row(const writer *self, const dnn_node *node, int number)
{
    const dnn_integer_layer *layer = &self->plan->layers[node->index];
    dnn_layer_terms terms = dnn_terms_of(self->plan, node);
    int least = INT16_MAX;
    int most = INT16_MIN;
    for (int i = 0; i < layer->step_count; i++) {
        least = dnn_min(least, dnn_fraction_bits(layer->steps[i]));
        most = dnn_max(most, dnn_fraction_bits(layer->steps[i]));
    }
    int width = write_name(self->stream, node->name, number);
    fprintf(self->stream, "%*s", dnn_max(self->name_width - width, 0), "");
    write_range(self, DNN_COLUMN_FRAC_W, least, most);
    write_number(self, DNN_COLUMN_FRAC_DIN, dnn_fraction_bits(terms.input.step));
    write_number(self, DNN_COLUMN_FRAC_DOUT, dnn_fraction_bits(terms.output.step));
    write_number(self, DNN_COLUMN_BITS_W, layer->bits);
    write_number(self, DNN_COLUMN_BITS_DIN, terms.input.bits);
    write_number(self, DNN_COLUMN_BITS_DOUT, terms.output.bits);
    write_cell(self, DNN_COLUMN_BIAS, layer->has_byte_bias ? "byte" : "wide");
    write_cell(self, DNN_COLUMN_EQUALISED,
               self->gains && self->gains[node->outputs[0]->index] ? "yes" : "no");
    fputc('\n', self->stream);
}

static void choose_columns(writer *self, const dnn_graph *graph)
{
    const dnn_quant_plan *plan = self->plan;
    bool has_other_widths = false;
    self->name_width = (int)strlen(dnn_column_names[DNN_COLUMN_LAYER]);
    for (int i = 0; i < graph->node_count; i++) {
        if (!plan->layers[i].filters)
            continue;
        dnn_layer_terms terms = dnn_terms_of(plan, graph->nodes[i]);
        has_other_widths |=
            plan->layers[i].bits != 8 || terms.input.bits != 8 || terms.output.bits != 8;
        self->name_width =
            dnn_max(self->name_width, (int)strnlen(graph->nodes[i]->name, WIDEST_NAME_COLUMN));
    }
    for (int column = DNN_COLUMN_FRAC_W; column <= DNN_COLUMN_BITS_DOUT; column++)
        self->is_shown[column] = column <= DNN_COLUMN_FRAC_DOUT || has_other_widths;
    self->is_shown[DNN_COLUMN_BIAS] = plan->options->scheme == DNN_SCHEME_PIPECNN;
}

bool dnn_write_formats(const dnn_graph *graph, const dnn_quant_plan *plan, bool could_equalise,
                       double *const *gains, dnn_output *output, dnn_error *error)
{
    writer self = {plan, gains, .stream = dnn_output_stream(output)};
    choose_columns(&self, graph);
    self.is_shown[DNN_COLUMN_EQUALISED] = could_equalise;
    fprintf(self.stream, DNN_FORMATS_TITLE "%d\n%-*s", DNN_FORMATS_VERSION, self.name_width,
            dnn_column_names[DNN_COLUMN_LAYER]);
    for (int column = DNN_COLUMN_FRAC_W; column < DNN_COLUMN_COUNT; column++)
        write_cell(&self, (dnn_column)column, dnn_column_names[column]);
    fputc('\n', self.stream);
    for (int i = 0, number = 0; i < graph->node_count; i++) {
        if (plan->layers[i].filters)
            write_row(&self, graph->nodes[i], ++number);
    }
    return dnn_output_flush(output, error);
}
