/* A trade as SVG: memory to the right on a logarithmic scale, time upward, and a key. */
#include <math.h>

#include "base/numbers.h"
#include "base/output.h"
#include "report/svg.h"
#include "report/units.h"
#include "trade/trade.h"

enum { LEFT = 80, TOP = 70, WIDTH = 780, HEIGHT = 380, RIGHT = 40, MARGIN = 24 };
enum { KEY_TOP = TOP + HEIGHT + 70, LINE_HEIGHT = 20, RADIUS = 8 };

typedef struct plot {
    const dnn_trade *trade;
    FILE *stream;
    double least_bytes, most_bytes, most_percent; /* at the ends of the axes */
} plot;

static double added_percent(const dnn_trade_point *point)
{
    return 100 * (point->relative_time - 1);
}

static double x_of(const plot *self, double bytes)
{
    return LEFT + MARGIN +
           (WIDTH - 2 * MARGIN) * log(fmax(bytes, 1) / self->least_bytes) /
               log(self->most_bytes / self->least_bytes);
}

static double y_of(const plot *self, double percent)
{
    return TOP + MARGIN + (HEIGHT - 2 * MARGIN) * (1 - percent / self->most_percent);
}

/* The least of 1, 2, 5, 10 and so on, or of their fractions, that is at least `value`. */
static double round_step(double value)
{
    double power = pow(10, floor(log10(value)));
    return power * (value <= power ? 1 : value <= 2 * power ? 2 : value <= 5 * power ? 5 : 10);
}

static void draw_grid(const plot *self)
{
    enum { TIME_TICKS = 8, TICK_GAP = 70 };
    double step = round_step(self->most_percent / TIME_TICKS);
    for (int i = 0; i * step <= self->most_percent; i++) {
        double y = y_of(self, i * step);
        fprintf(self->stream,
                "<path stroke='#ddd' d='M%d %.1fh%d'/>"
                "<text x='%d' y='%.1f' text-anchor='end'>+%g%%</text>\n",
                LEFT, y, WIDTH, LEFT - 8, y + 4, i * step);
    }
    double ratio = pow(self->most_bytes / self->least_bytes, TICK_GAP / (WIDTH - 2.0 * MARGIN));
    for (uint64_t bytes = (uint64_t)self->least_bytes;;
         bytes = (uint64_t)((double)bytes * ratio) + 1) {
        bytes = dnn_round_up(bytes, (size_t)round_step(fmax((double)bytes * (ratio - 1) / 2, 1)));
        double x = x_of(self, (double)bytes);
        if (x > LEFT + WIDTH)
            break;
        fprintf(self->stream,
                "<path stroke='#ddd' d='M%.1f %dv%d'/>"
                "<text x='%.1f' y='%d' text-anchor='middle'>%s</text>\n",
                x, TOP, HEIGHT, x, TOP + HEIGHT + 18, dnn_format_bytes(bytes).text);
    }
    fprintf(self->stream,
            "<rect x='%d' y='%d' width='%d' height='%d' fill='none' stroke='#888'/>\n"
            "<text x='%d' y='%d' text-anchor='middle'>Memory, on a logarithmic scale</text>\n"
            "<text transform='translate(20 %d) rotate(-90)' text-anchor='middle'>"
            "Estimated time, over the fastest plan</text>\n",
            LEFT, TOP, WIDTH, HEIGHT, LEFT + WIDTH / 2, TOP + HEIGHT + 40, TOP + HEIGHT / 2);
}

/* At each amount of memory, the time of the fastest plan that fits. */
static void draw_stairs(const plot *self)
{
    fprintf(self->stream, "<path fill='none' stroke='#222' d='M%d %.1f", LEFT + WIDTH,
            y_of(self, 0));
    for (int i = 0; i < self->trade->point_count; i++) {
        const dnn_trade_point *point = &self->trade->points[i];
        fprintf(self->stream, "V%.1fH%.1f", y_of(self, added_percent(point)),
                x_of(self, (double)point->bytes));
    }
    fputs("'/>\n", self->stream);
}

static void draw_mark(const plot *self, int index, double x, double y)
{
    const dnn_trade_point *point = &self->trade->points[index];
    bool recomputes = point->macs > self->trade->points[0].macs;
    const char *colour = recomputes ? "#b40" : point->options.stream_rows ? "#073" : "#04a";
    fputs("<g><title>", self->stream);
    dnn_svg_text(self->stream, point->label, SIZE_MAX);
    fprintf(
        self->stream,
        "</title><circle cx='%.1f' cy='%.1f' r='%d' fill='%s' stroke='#fff'/>"
        "<text x='%.1f' y='%.1f' text-anchor='middle' font-size='10' fill='#fff'>%d</text></g>\n",
        x, y, RADIUS, colour, x, y + 3.5, index + 1);
}

static void draw_key_line(const plot *self, int index)
{
    const dnn_trade_point *point = &self->trade->points[index];
    int y = KEY_TOP + index * LINE_HEIGHT;
    draw_mark(self, index, LEFT + RADIUS, y - 4);
    fprintf(self->stream,
            "<text x='%d' y='%d' text-anchor='end'>%s</text>"
            "<text x='%d' y='%d' text-anchor='end'>+%.2f%%</text>",
            LEFT + 85, y, dnn_format_bytes(point->bytes).text, LEFT + 160, y, added_percent(point));
    if (point->estimated_cycles > 0)
        fprintf(self->stream, "<text x='%d' y='%d' text-anchor='end'>%s cycles</text>", LEFT + 265,
                y, dnn_format_count(point->estimated_cycles).text);
    fprintf(self->stream, "<text x='%d' y='%d'>", LEFT + (point->estimated_cycles > 0 ? 285 : 180),
            y);
    dnn_svg_text(self->stream, point->label[0] ? point->label : "(the default plan)", SIZE_MAX);
    fputs("</text>\n", self->stream);
}

bool dnn_draw_trade(const dnn_trade *trade, dnn_output *output, dnn_error *error)
{
    const dnn_trade_point *fastest = &trade->points[0];
    const dnn_trade_point *smallest = &trade->points[dnn_max(trade->point_count - 1, 0)];
    plot self = {
        .trade = trade,
        .stream = dnn_output_stream(output),
        .least_bytes = fmax((double)smallest->bytes, 1),
        .most_percent = fmax(added_percent(smallest), 1),
    };
    self.most_bytes = fmax((double)fastest->bytes, 1.5 * self.least_bytes);
    dnn_svg_begin(self.stream, LEFT + WIDTH + RIGHT, KEY_TOP + trade->point_count * LINE_HEIGHT);
    fprintf(self.stream,
            "<text x='%d' y='28' font-size='16'>From %s to %s, for about %.1f%% more time</text>\n"
            "<text x='%d' y='52'>The line is the fastest plan found for each amount of memory. "
            "<tspan fill='#073'>Green plans stream rows</tspan>, and "
            "<tspan fill='#b40'>red ones recompute</tspan>.</text>\n",
            LEFT, dnn_format_bytes(fastest->bytes).text, dnn_format_bytes(smallest->bytes).text,
            added_percent(smallest), LEFT);
    draw_grid(&self);
    draw_stairs(&self);
    for (int i = 0; i < trade->point_count; i++) {
        const dnn_trade_point *point = &trade->points[i];
        draw_mark(&self, i, x_of(&self, (double)point->bytes), y_of(&self, added_percent(point)));
        draw_key_line(&self, i);
    }
    fputs("</svg>\n", self.stream);
    return dnn_output_flush(output, error);
}
