/* The arena over time, as SVG. Every operation gets the same share of the time axis. */
#include <stdlib.h>
#include <string.h>

#include "base/output.h"
#include "plan/memories.h"
#include "report/plan.h"
#include "report/svg.h"
#include "report/units.h"

enum { LEFT = 80, TOP = 64, WIDTH = 1200, HEIGHT = 520, RIGHT = 30, BOTTOM = 190 };
enum { LINE_HEIGHT = 13, LETTER_WIDTH = 7, LONGEST_NAME = 20, MEMORY_MARGIN = 190 };

typedef struct plot {
    const dnn_program *program;
    const dnn_plan *plan;
    FILE *stream;
    dnn_lifetime *lives;
    dnn_period *periods;
    size_t *live;
    const char **names;
    double *starts; /* the x of each step, and of the end */
} plot;

static double y_of(const plot *self, size_t bytes)
{
    return TOP + HEIGHT * (1 - (double)bytes / (double)dnn_max_size(self->plan->arena_bytes, 1));
}

static void share_out_time(plot *self)
{
    self->starts[0] = LEFT;
    for (int s = 0; s < self->plan->step_count; s++) {
        const dnn_step *step = &self->plan->steps[s];
        double share =
            (double)(step->rows.end - step->rows.begin) / dnn_op_rows(self->program->ops[step->op]);
        self->starts[s + 1] = self->starts[s] + WIDTH * share / self->program->op_count;
    }
}

/* Hues a golden angle apart, so that neighbours differ. */
static unsigned colour_of(int tensor)
{
    static const double channel_hues[] = {0, 120, 240};
    unsigned colour = 0;
    for (int i = 0; i < DNN_COUNT(channel_hues); i++) {
        double angle = (tensor * 137.508 + 210 - channel_hues[i]) * M_PI / 180;
        colour = colour << 8 | (unsigned)(180 + 62 * cos(angle));
    }
    return colour;
}

/* The rows from `first` on that live together and lie side by side. */
static int run_length(const plot *self, int first)
{
    const dnn_lifetime *life = &self->lives[first];
    const size_t *offsets = self->plan->offsets;
    int end = first + 1;
    while (end < self->program->slot_count && self->lives[end].tensor == life->tensor &&
           self->lives[end].first == life->first && self->lives[end].last == life->last &&
           offsets[end] == offsets[end - 1] + life->bytes)
        end++;
    return end - first;
}

static void draw_rows(const plot *self, int slot, int count)
{
    const dnn_lifetime *life = &self->lives[slot];
    size_t begin = self->plan->offsets[slot];
    double x = self->starts[life->first];
    double y = y_of(self, begin + (size_t)count * life->bytes);
    double width = self->starts[life->last + 1] - x;
    double height = y_of(self, begin) - y;
    int row = slot - self->program->tensors[life->tensor]->first_slot;
    fprintf(self->stream, "<rect x='%.2f' y='%.2f' width='%.2f' height='%.2f' fill='#%06x'><title>",
            x, y, width, height, colour_of(life->tensor));
    dnn_svg_text(self->stream, self->names[life->tensor], SIZE_MAX);
    fprintf(self->stream, ": rows %d to %d, at %zu</title></rect>\n", row, row + count - 1, begin);
    size_t letters = dnn_min_size(strlen(self->names[life->tensor]), LONGEST_NAME) + 1;
    if (width >= LINE_HEIGHT && height >= (double)letters * LETTER_WIDTH) {
        fprintf(self->stream, "<text transform='translate(%.1f %.1f) rotate(-90)'>",
                x + LINE_HEIGHT - 3, y + height - 3);
        dnn_svg_text(self->stream, self->names[life->tensor], LONGEST_NAME);
        fputs("</text>\n", self->stream);
    }
}

static void draw_live_bytes(const plot *self)
{
    fputs("<path fill='none' stroke='#222' d='", self->stream);
    for (int s = 0; s < self->plan->step_count; s++)
        fprintf(self->stream, "%c%.2f %.2fH%.2f", s == 0 ? 'M' : 'L', self->starts[s],
                y_of(self, self->live[s]), self->starts[s + 1]);
    fprintf(self->stream, "'/>\n<path stroke='#c00' stroke-dasharray='6 4' d='M%d %.2fh%d'/>\n",
            LEFT, y_of(self, self->live[dnn_fullest_step(self->plan, self->live)]), WIDTH);
}

static void draw_offsets(const plot *self)
{
    size_t arena = self->plan->arena_bytes;
    size_t gap = 1;
    for (int i = 0; gap * 10 < arena; i++)
        gap = i % 3 == 1 ? gap / 2 * 5 : gap * 2;
    size_t unit = arena >= 2000000 ? 1000000 : (arena >= 2000 ? 1000 : 1);
    const char *suffix = unit == 1000000 ? "MB" : (unit == 1000 ? "kB" : "B");
    for (size_t offset = 0; offset <= arena; offset += gap)
        fprintf(self->stream,
                "<path stroke='#222' d='M%d %.1fh-5'/>"
                "<text x='%d' y='%.1f' text-anchor='end'>%g %s</text>\n",
                LEFT, y_of(self, offset), LEFT - 8, y_of(self, offset) + 4,
                (double)offset / (double)unit, suffix);
    for (int i = 1; i < self->plan->buffer_count; i++)
        fprintf(self->stream, "<path stroke='#04a' d='M%d %.1fh%d'/>\n", LEFT,
                y_of(self, self->plan->buffer_starts[i]), WIDTH);
}

/* A line above each memory's rows, and its name in the margin beside them. */
static void draw_memories(const plot *self)
{
    for (int i = 0; i < self->plan->options.memory_count; i++) {
        const char *name = self->plan->options.memories[i].name;
        double top = y_of(self, dnn_plan_memory_end(self->plan, i));
        double bottom = y_of(self, self->plan->map.starts[i]);
        if (top >= bottom)
            continue;
        fprintf(self->stream,
                "<path stroke='#04a' stroke-width='2' d='M%d %.1fh%d'/>\n"
                "<text x='%d' y='%.1f' fill='#04a'>",
                LEFT, top, WIDTH + MEMORY_MARGIN, LEFT + WIDTH + 6,
                fmin(top + LINE_HEIGHT, bottom - 2));
        dnn_svg_text(self->stream, name, LONGEST_NAME);
        fprintf(self->stream, ": %s</text>\n",
                dnn_format_bytes(dnn_plan_memory_bytes(self->program, self->plan, i)).text);
    }
}

static void name_step(const plot *self, int step)
{
    dnn_svg_text(self->stream, self->program->ops[self->plan->steps[step].op]->name, LONGEST_NAME);
}

/* A bar under each group of interleaved operations, and as many names as there is room for. */
static void draw_groups(const plot *self)
{
    double free_from = 0;
    for (int first = 0, last; first < self->plan->step_count; first = last + 1) {
        last = first;
        for (int s = first; s <= last; s++)
            last = dnn_max(last, self->periods[self->plan->steps[s].op].last);
        double middle = (self->starts[first] + self->starts[last + 1]) / 2;
        fprintf(self->stream, "<path stroke='#222' stroke-width='%d' d='M%.2f %dH%.2f'/>\n",
                last > first ? 5 : 1, self->starts[first] + 1, TOP + HEIGHT + 7,
                self->starts[last + 1] - 1);
        if (middle < free_from)
            continue;
        free_from = middle + LINE_HEIGHT;
        fprintf(self->stream, "<text text-anchor='end' transform='translate(%.1f %d) rotate(-65)'>",
                middle + 4, TOP + HEIGHT + 18);
        name_step(self, first);
        if (self->plan->steps[last].op != self->plan->steps[first].op) {
            fprintf(self->stream, "<tspan x='0' dy='%d'>to ", LINE_HEIGHT);
            name_step(self, last);
            fputs("</tspan>", self->stream);
            free_from += LINE_HEIGHT;
        }
        fputs("</text>\n", self->stream);
    }
}

static void draw(plot *self)
{
    const dnn_plan *plan = self->plan;
    share_out_time(self);
    int margin = plan->options.memory_count > 0 ? MEMORY_MARGIN : 0;
    dnn_svg_begin(self->stream, LEFT + WIDTH + margin + RIGHT, TOP + HEIGHT + BOTTOM);
    fprintf(
        self->stream,
        "<text x='%d' y='26' font-size='16'>Arena: %zu bytes in %d steps. "
        "<tspan fill='#c00'>Lower bound: %zu bytes (dashed).</tspan></text>\n"
        "<text x='%d' y='48'>Time runs to the right, offsets upward. Each colour is a tensor; "
        "the black line is the bytes alive; a thick bar marks layers that run in bands.</text>\n",
        LEFT, plan->arena_bytes, plan->step_count, self->live[dnn_fullest_step(plan, self->live)],
        LEFT);
    for (int slot = 0, count; slot < self->program->slot_count; slot += count) {
        count = run_length(self, slot);
        draw_rows(self, slot, count);
    }
    fprintf(self->stream,
            "<rect x='%d' y='%d' width='%d' height='%d' fill='none' stroke='#888'/>\n", LEFT, TOP,
            WIDTH, HEIGHT);
    draw_offsets(self);
    draw_memories(self);
    draw_groups(self);
    draw_live_bytes(self);
    fputs("</svg>\n", self->stream);
}

bool dnn_plan_draw(const dnn_program *program, const dnn_plan *plan, dnn_output *output,
                   dnn_error *error)
{
    plot self = {program, plan, .stream = dnn_output_stream(output)};
    self.lives = dnn_plan_lifetimes(program, plan, error);
    self.live = self.lives ? dnn_live_bytes(program, plan, self.lives, error) : NULL;
    self.periods = dnn_plan_op_periods(program, plan, error);
    self.names = dnn_root_names(program, error);
    self.starts = dnn_alloc((size_t)plan->step_count + 1, sizeof *self.starts, error);
    bool ok = self.live && self.periods && self.names && self.starts;
    if (ok)
        draw(&self);
    free(self.starts);
    free(self.names);
    free(self.periods);
    free(self.live);
    free(self.lives);
    return ok && dnn_output_flush(output, error);
}
