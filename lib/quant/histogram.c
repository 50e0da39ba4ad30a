#include "quant/histogram.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"

/* A float's exponent and first four fraction bits are its bin's number. */
static int64_t bin_of(uint32_t bits)
{
    const int first_key = (127 + DNN_LOWEST_OCTAVE) * DNN_BINS_PER_OCTAVE;
    return dnn_clamp((int)(bits >> 19 & 0xfff) - first_key, 0, DNN_BIN_COUNT - 1);
}

void dnn_histogram_add(dnn_histogram *histogram, const float *values, size_t count)
{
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
        histogram->bins[bits >> 31][bin_of(bits)] += bits != 0;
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

void dnn_bin_span(const dnn_histogram *histogram, int sign, int bin, double *low, double *high)
{
    double extreme = sign ? -histogram->min : histogram->max;
    *high = bin + 1 < DNN_BIN_COUNT ? fmin(dnn_bin_edge(bin + 1), extreme) : extreme;
    *low = fmin(dnn_bin_edge(bin), *high);
}

void dnn_histogram_scale(const dnn_histogram *histogram, double factor, dnn_histogram *scaled)
{
    *scaled = (dnn_histogram){histogram->count, histogram->zeros, histogram->not_finite,
                              (float)(histogram->min * factor), (float)(histogram->max * factor)};
    for (int sign = 0; sign < 2; sign++) {
        for (int bin = 0; bin < DNN_BIN_COUNT; bin++) {
            if (!histogram->bins[sign][bin])
                continue;
            double low, high;
            dnn_bin_span(histogram, sign, bin, &low, &high);
            float middle = (float)((low + high) / 2 * factor);
            uint32_t bits;
            memcpy(&bits, &middle, sizeof bits);
            scaled->bins[sign][bin_of(bits)] += histogram->bins[sign][bin];
        }
    }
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
                dnn_bin_span(histogram, sign, bin, &low, &high);
            double value = (sign ? -high : low) + (high - low) * wanted / count;
            return fmax(histogram->min, fmin(value, histogram->max));
        }
        wanted -= count;
    }
    return histogram->max;
}
