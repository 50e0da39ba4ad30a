/* Fixed-point formats, and the best one for a distribution. */
#ifndef DNN_QUANT_FORMAT_H
#define DNN_QUANT_FORMAT_H

#include <math.h>

#include "quant/histogram.h"

/* Keeps steps, and products of two, well within a float's range. */
enum { DNN_MAX_FRACTION_BITS = 40 };

enum { DNN_FEWEST_BITS = 4, DNN_MOST_BITS = 16 };

/* The width that a pin gives to what stays in floats. */
enum { DNN_FLOAT_BITS = 32 };

/* The level q means (q - zero_point) * step. */
typedef struct dnn_quant_format {
    int bits; /* 0 for a tensor that stays in floats */
    bool is_unsigned;
    float step;
    int zero_point;
} dnn_quant_format;

static inline int dnn_lowest_level(dnn_quant_format format)
{
    return format.is_unsigned ? 0 : -(1 << (format.bits - 1));
}

static inline int dnn_highest_level(dnn_quant_format format)
{
    return dnn_lowest_level(format) + (1 << format.bits) - 1;
}

static inline float dnn_level_value(dnn_quant_format format, int level)
{
    return (float)(level - format.zero_point) * format.step;
}

/* Rounded up, for a step that is no power of two. */
static inline int dnn_fraction_bits(float step)
{
    return -ilogbf(step);
}

static inline float dnn_step_of(int fraction_bits)
{
    return ldexpf(1, -fraction_bits);
}

/* The most fraction bits with which `low` and `high` still round into the format's levels. */
int dnn_covering_fraction(dnn_quant_format format, double low, double high);

/* What a tensor needs of its format. */
typedef struct dnn_demand {
    const dnn_histogram *histogram;
    bool keeps_range;      /* nothing may be clipped; otherwise the squared error decides */
    double negative_reach; /* the share of the negative levels that it can use */
} dnn_demand;

/* These complete a format that has its width and signedness, and return its squared error. */
double dnn_fit_power_of_two(const dnn_demand *demand, dnn_quant_format *format);
double dnn_fit_affine(const dnn_demand *demand, dnn_quant_format *format);

/* Gives an affine format that has its step the zero point that clips least. */
void dnn_fit_zero_point(const dnn_histogram *histogram, dnn_quant_format *format);

double dnn_clipped_share(const dnn_histogram *histogram, dnn_quant_format format);

#endif
