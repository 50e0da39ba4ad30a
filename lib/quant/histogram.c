#include "quant/histogram.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"

/* Keeps scales, and products of two, well within a float's range. */
enum { MAX_FRACTION_BITS = 40 };

void dnn_histogram_add(dnn_histogram *histogram, const float *values, size_t count)
{
    /* A float's exponent and first four fraction bits are its bin's number. */
    const int first_key = (127 + DNN_LOWEST_OCTAVE) * DNN_BINS_PER_OCTAVE;
    float min = histogram->count ? histogram->min : INFINITY;
    float max = histogram->count ? histogram->max : -INFINITY;
    size_t zeros = 0;
    size_t not_finite = 0;
    for (size_t i = 0; i < count; i++) {
        float value = values[i] + 0.0F; /* no -0, which would make extremes depend on the order */
        if (!isfinite(value)) {
            not_finite++;
            continue;
        }
        uint32_t bits;
        memcpy(&bits, &value, sizeof bits);
        int64_t bin = dnn_clamp((int)(bits >> 19 & 0xfff) - first_key, 0, DNN_BIN_COUNT - 1);
        histogram->bins[bits >> 31][bin] += bits != 0;
        zeros += bits == 0;
        min = value < min ? value : min;
        max = value > max ? value : max;
    }
    histogram->zeros += zeros;
    histogram->not_finite += not_finite;
    histogram->count += count - not_finite;
    if (histogram->count) {
        histogram->min = min;
        histogram->max = max;
    }
}

void dnn_histogram_merge(dnn_histogram *histogram, const dnn_histogram *other)
{
    if (other->count) {
        histogram->min = histogram->count ? fminf(histogram->min, other->min) : other->min;
        histogram->max = histogram->count ? fmaxf(histogram->max, other->max) : other->max;
    }
    histogram->count += other->count;
    histogram->zeros += other->zeros;
    histogram->not_finite += other->not_finite;
    for (int sign = 0; sign < 2; sign++) {
        for (int bin = 0; bin < DNN_BIN_COUNT; bin++)
            histogram->bins[sign][bin] += other->bins[sign][bin];
    }
}

double dnn_bin_edge(int bin)
{
    return ldexp(1 + (double)(bin % DNN_BINS_PER_OCTAVE) / DNN_BINS_PER_OCTAVE,
                 DNN_LOWEST_OCTAVE + bin / DNN_BINS_PER_OCTAVE);
}

/* The magnitudes that a bin's values lie between. */
static void bin_span(const dnn_histogram *histogram, int sign, int bin, double *low, double *high)
{
    double extreme = sign ? -histogram->min : histogram->max;
    *high = bin + 1 < DNN_BIN_COUNT ? fmin(dnn_bin_edge(bin + 1), extreme) : extreme;
    *low = fmin(dnn_bin_edge(bin), *high);
}

double dnn_histogram_quantile(const dnn_histogram *histogram, double share)
{
    double wanted = share * (double)histogram->count;
    for (int step = -DNN_BIN_COUNT; step <= DNN_BIN_COUNT; step++) {
        int sign = step < 0;
        int bin = (sign ? -step : step) - 1;
        double count = (double)(step == 0 ? histogram->zeros : histogram->bins[sign][bin]);
        if (count > 0 && wanted <= count) {
            double low = 0;
            double high = 0;
            if (step != 0)
                bin_span(histogram, sign, bin, &low, &high);
            double value = (sign ? -high : low) + (high - low) * wanted / count;
            return fmax(histogram->min, fmin(value, histogram->max));
        }
        wanted -= count;
    }
    return histogram->max;
}

/* The largest magnitude that the format holds on one side of zero. */
static double limit_of(dnn_qformat format, int sign)
{
    double levels = ldexp(1, format.bits - !format.is_unsigned);
    if (sign)
        return format.is_unsigned ? 0 : ldexp(levels, -format.fraction_bits);
    return ldexp(levels - 1, -format.fraction_bits);
}

int dnn_covering_fraction(dnn_qformat format, double low, double high)
{
    if (low == 0 && high == 0)
        return format.bits - 1;
    for (format.fraction_bits = MAX_FRACTION_BITS; format.fraction_bits > -MAX_FRACTION_BITS;
         format.fraction_bits--) {
        double slack = ldexp(0.5, -format.fraction_bits);
        if (high < limit_of(format, 0) + slack && -low <= limit_of(format, 1) + slack)
            break;
    }
    return format.fraction_bits;
}

static double mean_square(double low, double high)
{
    return (low * low + low * high + high * high) / 3;
}

/* Takes the values in a bin to be spread evenly. */
static double squared_error(const dnn_histogram *histogram, dnn_qformat format)
{
    double step = ldexp(1, -format.fraction_bits);
    double total = 0;
    for (int sign = 0; sign < 2; sign++) {
        double limit = limit_of(format, sign);
        for (int bin = 0; bin < DNN_BIN_COUNT; bin++) {
            if (!histogram->bins[sign][bin])
                continue;
            double low, high;
            bin_span(histogram, sign, bin, &low, &high);
            double error = high <= step / 2 ? mean_square(low, high) : step * step / 12;
            if (high > limit)
                error = fmax(error, mean_square(fmax(low - limit, 0), high - limit));
            total += error * (double)histogram->bins[sign][bin];
        }
    }
    return total;
}

int dnn_best_fraction(const dnn_histogram *histogram, dnn_qformat format)
{
    int best = dnn_covering_fraction(format, histogram->min, histogram->max);
    int last = dnn_min(best + format.bits, MAX_FRACTION_BITS);
    double least_error = INFINITY;
    for (format.fraction_bits = best; format.fraction_bits <= last; format.fraction_bits++) {
        double error = squared_error(histogram, format);
        if (error < least_error) {
            least_error = error;
            best = format.fraction_bits;
        }
    }
    return best;
}

double dnn_clipped_share(const dnn_histogram *histogram, dnn_qformat format)
{
    double clipped = 0;
    for (int sign = 0; sign < 2; sign++) {
        double limit = limit_of(format, sign) + ldexp(0.5, -format.fraction_bits);
        for (int bin = 0; bin < DNN_BIN_COUNT; bin++) {
            if (!histogram->bins[sign][bin])
                continue;
            double low, high;
            bin_span(histogram, sign, bin, &low, &high);
            if (high > limit)
                clipped += (double)histogram->bins[sign][bin] *
                           (low >= limit ? 1 : (high - limit) / (high - low));
        }
    }
    return histogram->count ? clipped / (double)histogram->count : 0;
}
