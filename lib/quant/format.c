#include "quant/format.h"

#include "base/numbers.h"

/* From this width on, a bit of precision is worth less than room for values not yet seen. */
enum { ROOMY_BITS = 13 };

/* Clipping errs on one side, in neighbouring values at once, and more so in values not yet seen. */
enum { CLIPPING_WEIGHT = 4 };

enum { AFFINE_STEPS_PER_OCTAVE = 12, AFFINE_OCTAVES = 6 };

/* The bins of a histogram that hold anything, each side from its largest magnitude down. */
typedef struct outline {
    int counts[2];
    struct span {
        float low, high, count;
    } spans[2][DNN_BIN_COUNT];
} outline;

static void draw_outline(const dnn_histogram *histogram, outline *self)
{
    for (int sign = 0; sign < 2; sign++) {
        self->counts[sign] = 0;
        for (int bin = DNN_BIN_COUNT - 1; bin >= 0; bin--) {
            double low, high;
            if (!histogram->bins[sign][bin])
                continue;
            dnn_bin_span(histogram, sign, bin, &low, &high);
            self->spans[sign][self->counts[sign]++] =
                (struct span){(float)low, (float)high, (float)histogram->bins[sign][bin]};
        }
    }
}

/* The largest magnitude that the format holds on one side of zero. */
static double limit_of(dnn_quant_format format, int sign)
{
    double levels = ldexp(1, format.bits);
    double below = (format.is_unsigned ? 0 : levels / 2) + format.zero_point;
    return (sign ? below : levels - 1 - below) * format.step;
}

int dnn_covering_fraction(dnn_quant_format format, double low, double high)
{
    if (low == 0 && high == 0)
        return format.bits - 1;
    double steps =
        fmax(high / (dnn_highest_level(format) + 0.5), low / (dnn_lowest_level(format) - 0.5));
    return (int)dnn_clamp(-(int64_t)ilogb(steps) - 1, -DNN_MAX_FRACTION_BITS,
                          DNN_MAX_FRACTION_BITS);
}

/* The values in a bin are taken to be spread evenly. */
static double mean_square(double low, double high)
{
    return (low * low + low * high + high * high) / 3;
}

static double rounding_error(const outline *self, double step)
{
    double total = 0;
    for (int sign = 0; sign < 2; sign++) {
        for (int i = 0; i < self->counts[sign]; i++) {
            const struct span *span = &self->spans[sign][i];
            bool rounds_to_zero = span->high <= step / 2;
            total += span->count *
                     (rounds_to_zero ? mean_square(span->low, span->high) : step * step / 12);
        }
    }
    return total;
}

/* As if the values were `stretch` times as large. */
static double clipping_error(const outline *self, dnn_quant_format format, double negative_reach,
                             double stretch)
{
    double total = 0;
    for (int sign = 0; sign < 2; sign++) {
        double limit = limit_of(format, sign) * (sign ? negative_reach : 1) / stretch;
        for (int i = 0; i < self->counts[sign] && self->spans[sign][i].high > limit; i++) {
            const struct span *span = &self->spans[sign][i];
            total += span->count * mean_square(fmax(span->low - limit, 0), span->high - limit);
        }
    }
    return total * CLIPPING_WEIGHT;
}

/* Room beyond the values seen. The fewer those are, the further others may go. */
static double headroom(const dnn_demand *demand, dnn_quant_format format)
{
    if (format.bits >= ROOMY_BITS)
        return 1.5;
    return demand->keeps_range ? 1 + fmin(2 / cbrt((double)demand->histogram->count + 1), 0.3) : 1;
}

double dnn_fit_power_of_two(const dnn_demand *demand, dnn_quant_format *format)
{
    outline shape;
    draw_outline(demand->histogram, &shape);
    double room = headroom(demand, *format);
    double low = demand->histogram->min / demand->negative_reach;
    int first = dnn_covering_fraction(*format, low * room, demand->histogram->max * room);
    int last = dnn_min(first + format->bits, DNN_MAX_FRACTION_BITS);
    if (demand->keeps_range)
        last = dnn_covering_fraction(*format, low, demand->histogram->max);
    if (format->bits >= ROOMY_BITS)
        last = first;
    double least = INFINITY;
    dnn_quant_format trial = *format;
    for (int fraction = first; fraction <= last; fraction++) {
        trial.step = dnn_step_of(fraction);
        double error = rounding_error(&shape, trial.step) +
                       clipping_error(&shape, trial, demand->negative_reach, room);
        if (error < least || fraction == first) {
            least = error;
            *format = trial;
        }
    }
    return least;
}

/* Sets the zero point that clips least. The error is convex in it, so bisection finds it. */
static double place_zero(const outline *shape, dnn_quant_format *format)
{
    int low = dnn_lowest_level(*format);
    int high = dnn_highest_level(*format);
    while (low < high) {
        dnn_quant_format middle = *format;
        middle.zero_point = low + (high - low) / 2;
        dnn_quant_format above = middle;
        above.zero_point++;
        if (clipping_error(shape, above, 1, 1) < clipping_error(shape, middle, 1, 1))
            low = above.zero_point;
        else
            high = middle.zero_point;
    }
    format->zero_point = low;
    return clipping_error(shape, *format, 1, 1);
}

void dnn_fit_zero_point(const dnn_histogram *histogram, dnn_quant_format *format)
{
    outline shape;
    draw_outline(histogram, &shape);
    place_zero(&shape, format);
}

double dnn_fit_affine(const dnn_demand *demand, dnn_quant_format *format)
{
    outline shape;
    draw_outline(demand->histogram, &shape);
    double room = headroom(demand, *format);
    double low = fmin(demand->histogram->min, 0) * room;
    double range = fmax(demand->histogram->max, 0) * room - low;
    double widest = fmax((range > 0 ? range : 1) / ((1 << format->bits) - 1),
                         dnn_step_of(DNN_MAX_FRACTION_BITS));
    format->step = (float)widest;
    format->zero_point = dnn_lowest_level(*format) + (int)rint(-low / widest);
    double least = rounding_error(&shape, widest) + clipping_error(&shape, *format, 1, 1);
    if (room > 1 || range == 0)
        return least;
    dnn_quant_format trial = *format;
    for (int i = 1; i <= AFFINE_STEPS_PER_OCTAVE * AFFINE_OCTAVES; i++) {
        trial.step = (float)(widest * exp2(-(double)i / AFFINE_STEPS_PER_OCTAVE));
        double clipping = place_zero(&shape, &trial);
        if (clipping >= least)
            break;
        double error = rounding_error(&shape, trial.step) + clipping;
        if (error < least) {
            least = error;
            *format = trial;
        }
    }
    return least;
}

double dnn_clipped_share(const dnn_histogram *histogram, dnn_quant_format format)
{
    outline shape;
    draw_outline(histogram, &shape);
    double clipped = 0;
    for (int sign = 0; sign < 2; sign++) {
        double limit = limit_of(format, sign) + format.step / 2.0;
        for (int i = 0; i < shape.counts[sign] && shape.spans[sign][i].high > limit; i++) {
            const struct span *span = &shape.spans[sign][i];
            clipped += span->count *
                       (span->low >= limit ? 1 : (span->high - limit) / (span->high - span->low));
        }
    }
    return histogram->count ? clipped / (double)histogram->count : 0;
}
