/* The distribution of a tensor's values, in fixed logarithmic bins. Every field is a count or an
 * extreme, so histograms merge exactly and in any order. */
#ifndef DNN_QUANT_HISTOGRAM_H
#define DNN_QUANT_HISTOGRAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* 16 bins per power of two, from 2^-40 to 2^40; the end bins also take what lies beyond. */
enum {
    DNN_BINS_PER_OCTAVE = 16,
    DNN_LOWEST_OCTAVE = -40,
    DNN_BIN_COUNT = 80 * DNN_BINS_PER_OCTAVE
};

/* A zeroed histogram is empty. */
typedef struct dnn_histogram {
    uint64_t count; /* of finite values */
    uint64_t zeros, not_finite;
    float min, max;
    uint64_t bins[2][DNN_BIN_COUNT]; /* by magnitude; negative values in the second */
} dnn_histogram;

void dnn_histogram_add(dnn_histogram *histogram, const float *values, size_t count);

void dnn_histogram_merge(dnn_histogram *histogram, const dnn_histogram *other);

/* The histogram of the same values times a positive factor, to within a bin. */
void dnn_histogram_scale(const dnn_histogram *histogram, double factor, dnn_histogram *scaled);

/* The magnitude at which a bin starts; the next bin's is where it ends. */
double dnn_bin_edge(int bin);

/* The magnitudes that the values in a bin lie between. */
void dnn_bin_span(const dnn_histogram *histogram, int sign, int bin, double *low, double *high);

/* The value that `share` of all values lie below, to within a bin. */
double dnn_histogram_quantile(const dnn_histogram *histogram, double share);

#endif
