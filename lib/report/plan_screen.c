/* A plan for a person at a terminal: with units, bars and the model's own shapes. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/characters.h"
#include "base/numbers.h"
#include "report/plan.h"
#include "report/terminal.h"
#include "report/units.h"

typedef enum column {
    LAYER,
    OPERATION,
    KERNEL,
    SHAPE,
    MEMORY,
    MACS, /* the numbers start here */
    WEIGHTS,
    STEPS,
    SCRATCH,
    LIVE,
    COLUMN_COUNT,
} column;

static const char *const HEADINGS[COLUMN_COUNT] = {"layer",   "operation", "kernel",  "shape",
                                                   "memory",  "macs",      "weights", "steps",
                                                   "scratch", "alive"};

/* What a narrow terminal does without, in this order. */
static const column SPARE_COLUMNS[] = {KERNEL, SCRATCH,   STEPS, WEIGHTS,
                                       MACS,   OPERATION, SHAPE, MEMORY};

static const char PEAK_MARK[] = " peak";

enum {
    GAP = 2,
    USUAL_WIDTH = 80,
    ENOUGH_FOR_NAMES = 24,
    SHORTEST_NAME = 5,
    SHORTEST_BAR = 8,
    LONGEST_BAR = 30
};

typedef struct line {
    char cells[COLUMN_COUNT][128];
    uint64_t live_bytes;
} line;

typedef struct layout {
    dnn_terminal terminal;
    int widths[COLUMN_COUNT]; /* 0 for a column that is left out */
    int bar_width;
    uint64_t peak_bytes;
} layout;

static bool starts_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

static int count_characters(const char *text)
{
    int count = 0;
    for (; *text; text++)
        count += starts_character(*text);
    return count;
}

/* The shape of the model's tensor of that name, if it is the whole of this one. */
static dnn_shape own_shape(const dnn_op *op, const dnn_plan_origin *origin)
{
    if (dnn_op_is_port(op))
        return dnn_port_of(op)->shape;
    const dnn_tensor *tensor = dnn_op_result(op);
    const dnn_value *value = dnn_map_get(&origin->graph->values, tensor->name);
    dnn_shape rows = {3, {tensor->rows, tensor->width, tensor->channels}};
    if (!value || dnn_shape_count(&value->shape) != dnn_shape_count(&rows))
        return rows;
    const int64_t *dims = value->shape.dims;
    bool is_image = value->shape.rank == 4 && dims[1] == tensor->channels;
    return origin->is_channels_last && is_image
               ? (dnn_shape){4, {dims[0], dims[2], dims[3], dims[1]}}
               : value->shape;
}

/* TFLite joins the names of fused layers with semicolons, and the first is the one to show. Of a
 * text that is still too long, the end says the most. */
static void set_cell(line *self, column place, const char *text)
{
    int length = (int)strcspn(text, ";");
    int kept = dnn_min(length, sizeof self->cells[place] - 1);
    snprintf(self->cells[place], sizeof self->cells[place], "%.*s", kept, text + length - kept);
    dnn_make_printable(self->cells[place], '?');
}

static void fill_line(line *self, const dnn_layer_row *row, const char *shape)
{
    set_cell(self, LAYER, row->name);
    set_cell(self, OPERATION, row->op ? row->op->family->name : "");
    set_cell(self, KERNEL, row->op ? row->kernel : "");
    set_cell(self, SHAPE, shape);
    set_cell(self, MEMORY, row->op ? row->memory : "");
    set_cell(self, MACS, row->macs ? dnn_format_count(row->macs).text : "");
    set_cell(self, WEIGHTS, row->weight_bytes ? dnn_format_bytes(row->weight_bytes).text : "");
    set_cell(self, STEPS, dnn_format_count(row->steps).text);
    set_cell(self, SCRATCH, row->scratch_bytes ? dnn_format_bytes(row->scratch_bytes).text : "");
    set_cell(self, LIVE, dnn_format_bytes(row->live_bytes).text);
    self->live_bytes = row->op ? row->live_bytes : 0;
}

/* The characters that a line leaves free, which may be negative. */
static int room_left(const layout *self)
{
    int room = (self->terminal.columns ? self->terminal.columns : USUAL_WIDTH) - self->bar_width -
               (int)strlen(PEAK_MARK);
    for (int i = 0; i < COLUMN_COUNT; i++)
        room -= self->widths[i] ? self->widths[i] + GAP : 0;
    return room;
}

static void fit(layout *self, const line *lines, int count)
{
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < COLUMN_COUNT; j++)
            self->widths[j] = dnn_max(self->widths[j], count_characters(lines[i].cells[j]));
    }
    int longest_name = self->widths[LAYER];
    self->widths[LAYER] = dnn_min(longest_name, ENOUGH_FOR_NAMES);
    self->bar_width = SHORTEST_BAR;
    for (int i = 0; i < DNN_COUNT(SPARE_COLUMNS) && room_left(self) < 0; i++)
        self->widths[SPARE_COLUMNS[i]] = 0;
    self->widths[LAYER] =
        (int)dnn_clamp(self->widths[LAYER] + room_left(self), SHORTEST_NAME, longest_name);
    self->bar_width = (int)dnn_clamp(self->bar_width + room_left(self), 0, LONGEST_BAR);
}

static void put_cell(const char *text, int width, bool goes_right, FILE *stream)
{
    int spare = width - count_characters(text);
    if (spare >= 0) {
        fprintf(stream, "%*s%s%*s", goes_right ? spare : 0, "", text, goes_right ? 0 : spare, "");
        return;
    }
    for (int skipped = 0; skipped < (int)strlen("...") - spare; skipped += starts_character(*text))
        text++;
    fprintf(stream, "...%s", text);
}

static void put_bar(const layout *self, uint64_t bytes, FILE *stream)
{
    static const char *const EIGHTHS[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    int eighths = (int)ceil((double)bytes / (double)self->peak_bytes * 8 * self->bar_width);
    for (; eighths > 0; eighths -= 8)
        fputs(self->terminal.has_unicode ? EIGHTHS[dnn_min(eighths, 8)] : "#", stream);
}

static void put_line(const layout *self, const line *row, FILE *stream)
{
    bool is_peak = row->live_bytes > 0 && row->live_bytes == self->peak_bytes;
    bool is_red = is_peak && self->terminal.has_colour;
    fputs(is_red ? "\033[31m" : "", stream);
    for (column i = 0; i < COLUMN_COUNT; i++) {
        if (self->widths[i] == 0)
            continue;
        fprintf(stream, "%*s", i == LAYER ? 0 : GAP, "");
        put_cell(row->cells[i], self->widths[i], i >= MACS, stream);
    }
    if (row->live_bytes > 0) {
        fprintf(stream, "%*s", GAP, "");
        put_bar(self, row->live_bytes, stream);
    }
    fprintf(stream, "%s%s\n", is_peak ? PEAK_MARK : "", is_red ? "\033[m" : "");
}

bool dnn_show_plan_layers(const dnn_layer_row *rows, int count, const dnn_plan_origin *origin,
                          dnn_output *output, dnn_error *error)
{
    line *lines = dnn_alloc((size_t)count + 1, sizeof *lines, error);
    if (!lines)
        return false;
    layout columns = {.terminal = dnn_terminal_of(output)};
    for (column i = 0; i < COLUMN_COUNT; i++)
        set_cell(&lines[0], i, i != MEMORY || rows[0].memory[0] ? HEADINGS[i] : "");
    for (int i = 0; i < count; i++) {
        dnn_shape shape = rows[i].op ? own_shape(rows[i].op, origin) : (dnn_shape){0};
        fill_line(&lines[i + 1], &rows[i], shape.rank ? dnn_shape_format(&shape).text : "");
        columns.peak_bytes = dnn_max_size(columns.peak_bytes, rows[i].live_bytes);
    }
    fit(&columns, lines, count + 1);
    for (int i = 0; i <= count; i++)
        put_line(&columns, &lines[i], dnn_output_stream(output));
    free(lines);
    return dnn_output_flush(output, error);
}

/* "held_weight_bytes" gives "held weight 1.2 MB". */
static void spell_figure(const char *key, uint64_t number, char *text, size_t size)
{
    const char *unit = strstr(key, "_bytes");
    snprintf(text, size, "%.*s %s", unit ? (int)(unit - key) : (int)strlen(key), key,
             (unit ? dnn_format_bytes(number) : dnn_format_count(number)).text);
    for (char *at = text; (at = strchr(at, '_'));)
        *at = ' ';
}

static void put_memories(const dnn_plan_figures *figures, FILE *stream)
{
    double accesses = 0;
    for (int i = 0; i < figures->memory_count; i++)
        accesses += (double)figures->memories[i].accesses;
    for (int i = 0; i < figures->memory_count; i++) {
        const dnn_memory_figures *memory = &figures->memories[i];
        fprintf(stream, "%s: %" PRIu64 " of %" PRIu64 " bytes, %.1f%% of the accesses\n",
                memory->given.name, memory->bytes, memory->given.bytes,
                100 * (double)memory->accesses / fmax(accesses, 1));
    }
}

bool dnn_show_plan_figures(const dnn_plan_figures *figures, json_t *row, dnn_output *output,
                           dnn_error *error)
{
    FILE *stream = dnn_output_stream(output);
    int width = dnn_terminal_of(output).columns;
    fprintf(stream, "arena and scratch: %" PRIu64 " bytes\n",
            figures->arena_bytes + figures->scratch_bytes);
    int used = 0;
    const char *key;
    json_t *value;
    json_object_foreach(row, key, value)
    {
        if (json_integer_value(value) == 0)
            continue;
        char text[64];
        spell_figure(key, (uint64_t)json_integer_value(value), text, sizeof text);
        bool fits = used + (int)strlen(text) + (int)strlen(", ,") <= (width ? width : USUAL_WIDTH);
        if (used > 0)
            fputs(fits ? ", " : ",\n", stream);
        used = (used > 0 && fits ? used + 2 : 0) + fprintf(stream, "%s", text);
    }
    fputc('\n', stream);
    put_memories(figures, stream);
    return dnn_output_flush(output, error);
}
