/* Each tensor's magnitudes, on a scale of powers of two, over the span that its format holds. */
#include "base/numbers.h"
#include "profile/rows.h"
#include "report/svg.h"

enum {
    NAME_WIDTH = 270,
    CHART_WIDTH = 600,
    NOTE_WIDTH = 250,
    TOP = 76,
    ROW_HEIGHT = 20,
    NAME_LENGTH = 36,
    BINS_PER_BAR = DNN_BINS_PER_OCTAVE / 4,
    MOST_OCTAVES = 40,
};

static const char BAND[] = "#d5e5f3";
static const char KEPT[] = "#1f5f99";
static const char LOST[] = "#999999";
static const char CLIPPED[] = "#d62728";

typedef struct chart {
    FILE *stream;
    int low, high; /* powers of two */
} chart;

static double x_of(const chart *self, double magnitude)
{
    double share = (log2(magnitude) - self->low) / (self->high - self->low);
    return NAME_WIDTH + CHART_WIDTH * fmin(fmax(share, 0), 1);
}

/* The largest magnitude that the format holds on the negative side, or on the positive one. */
static double reach(dnn_quant_format format, bool is_negative)
{
    double lowest = format.is_unsigned ? 0 : -ldexp(1, format.bits - 1);
    double level = is_negative ? lowest : lowest + ldexp(1, format.bits) - 1;
    return fabs(level - format.zero_point) * format.step;
}

static double full_reach(dnn_quant_format format)
{
    return fmax(reach(format, false), reach(format, true));
}

/* A bias's format is left out: it is far wider and finer than the others. */
static chart chart_for(const dnn_profile_rows *rows, FILE *stream)
{
    double least = INFINITY;
    double most = 0;
    for (const dnn_profile_row *row = rows->items; row < rows->items + rows->count; row++) {
        double largest = fmaxf(row->histogram->max, -row->histogram->min);
        bool is_narrow = row->format.bits > 0 && row->format.bits <= 16;
        most = fmax(most, fmax(largest, is_narrow ? full_reach(row->format) : 0));
        if (is_narrow || largest > 0)
            least = fmin(least, is_narrow ? row->format.step : largest / 256);
    }
    int high = most > 0 ? ilogb(most) + 2 : 1;
    int low = isfinite(least) ? ilogb(least) - 3 : -8;
    return (chart){stream, dnn_max(dnn_min(low, high - 4), high - MOST_OCTAVES), high};
}

static void rectangle(const chart *self, double left, double right, double top, double height,
                      const char *colour)
{
    fprintf(self->stream,
            "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"%s\"/>\n", left, top,
            right - left, height, colour);
}

static void draw_axes(const chart *self, int bottom)
{
    static const struct {
        const char *colour, *meaning;
    } KEYS[] = {
        {BAND, "format: one step to its limit"},
        {KEPT, "values (log count)"},
        {LOST, "round to zero"},
        {CLIPPED, "clipped"},
    };
    FILE *stream = self->stream;
    fputs("<text x=\"10\" y=\"22\" font-weight=\"bold\">Magnitudes against fixed-point formats"
          "</text>\n",
          stream);
    for (int i = 0; i < DNN_COUNT(KEYS); i++) {
        int left = NAME_WIDTH + (i > 0) * 70 + i * 150;
        rectangle(self, left, left + 14, 31, 12, KEYS[i].colour);
        fprintf(stream, "<text x=\"%d\" y=\"41\">%s</text>\n", left + 19, KEYS[i].meaning);
    }
    int gap = self->high - self->low > 20 ? 4 : 2;
    for (int power = self->low; power <= self->high; power++) {
        if (power % gap != 0)
            continue;
        double x = x_of(self, ldexp(1, power));
        rectangle(self, x, x + 1, TOP - 4, bottom - TOP + 4, "#e8e8e8");
        for (int end = 0; end < 2; end++)
            fprintf(
                stream,
                "<text x=\"%.1f\" y=\"%d\">2<tspan dy=\"-5\" font-size=\"9\">%d</tspan></text>\n",
                x - 4, end ? bottom + 18 : TOP - 8, power);
    }
}

static void draw_values(const chart *self, const dnn_profile_row *row, int base)
{
    const dnn_histogram *histogram = row->histogram;
    dnn_quant_format format = row->format;
    for (int first = 0; first < DNN_BIN_COUNT; first += BINS_PER_BAR) {
        double low = dnn_bin_edge(first);
        double high = dnn_bin_edge(first + BINS_PER_BAR);
        double count = 0;
        bool is_clipped = false;
        for (int i = 0; i < 2 * BINS_PER_BAR; i++) {
            uint64_t in_bin = histogram->bins[i % 2][first + i / 2];
            count += (double)in_bin;
            is_clipped |= in_bin > 0 && row->clipped > 0 &&
                          dnn_bin_edge(first + i / 2 + 1) > reach(format, i % 2);
        }
        if (count == 0 || x_of(self, high) == x_of(self, low))
            continue;
        /* Where clipping is unknown, channels have finer formats than the one shown. */
        const char *colour = !isnan(row->clipped) && high <= format.step / 2 ? LOST : KEPT;
        double height = 2 + (ROW_HEIGHT - 6) * log(count) / log((double)histogram->count + 1);
        rectangle(self, x_of(self, low), x_of(self, high), base - height, height,
                  is_clipped ? CLIPPED : colour);
    }
}

static void draw_row(const chart *self, const dnn_profile_row *row, int top)
{
    FILE *stream = self->stream;
    dnn_quant_format format = row->format;
    int base = top + ROW_HEIGHT - 2;
    fprintf(stream, "<text x=\"%d\" y=\"%d\" text-anchor=\"end\"%s>", NAME_WIDTH - 8, base - 4,
            row->entry ? "" : " fill=\"#777777\"");
    dnn_svg_text(stream, row->name, NAME_LENGTH);
    fputs("</text>\n", stream);
    if (format.bits > 0)
        rectangle(self, x_of(self, format.step), x_of(self, full_reach(format)), top + 1,
                  ROW_HEIGHT - 3, BAND);
    draw_values(self, row, base);
    fprintf(stream, "<text x=\"%d\" y=\"%d\">%s", NAME_WIDTH + CHART_WIDTH + 10, base - 4,
            dnn_name_format(format).text);
    if (format.bits > 0)
        fprintf(stream, ", frac %d", dnn_fraction_bits(format.step));
    if (row->clipped > 0)
        fprintf(stream, ", %.2g%% clipped", 100 * row->clipped);
    fputs("</text>\n", stream);
}

bool dnn_rows_plot(const dnn_profile_rows *rows, dnn_output *output, dnn_error *error)
{
    chart self = chart_for(rows, dnn_output_stream(output));
    int bottom = TOP + rows->count * ROW_HEIGHT;
    dnn_svg_begin(self.stream, NAME_WIDTH + CHART_WIDTH + NOTE_WIDTH, bottom + 30);
    draw_axes(&self, bottom);
    for (int i = 0; i < rows->count; i++)
        draw_row(&self, &rows->items[i], TOP + i * ROW_HEIGHT);
    fputs("</svg>\n", self.stream);
    return dnn_output_flush(output, error);
}
