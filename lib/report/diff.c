#include "report/diff.h"

#include <math.h>

#include "base/numbers.h"

typedef struct difference {
    double largest_error, largest_reference;
    double noise, signal;                /* sums of squares */
    int64_t count, first;                /* of the elements that differ */
    double first_value, first_reference; /* as stored, if both have one format */
} difference;

/* NaN matches NaN, and an infinity itself; against anything else their error is infinite. */
static bool differs(difference *result, double value, double reference)
{
    if (isfinite(reference)) {
        result->signal += reference * reference;
        result->largest_reference = fmax(result->largest_reference, fabs(reference));
    }
    if (value == reference || (isnan(value) && isnan(reference)))
        return false;
    double error = isfinite(value) && isfinite(reference) ? fabs(value - reference) : INFINITY;
    result->largest_error = fmax(result->largest_error, error);
    result->noise += error * error;
    return true;
}

/* In single precision, as dequantizing is, so that integers match their float dump exactly. */
static double meaning_of(const dnn_compared *array, double stored)
{
    return array->scale == 0 ? stored : (float)(stored - array->zero_point) * (float)array->scale;
}

enum { CHUNK = 2048 };

/* Beyond 2^53, unequal integers may round to one double. Those are moved a step apart. */
static bool part_large_integers(const dnn_data *data, const dnn_data *reference, size_t first,
                                size_t count, double *values, const double *references,
                                dnn_error *error)
{
    if (data->type != DNN_INT64 || reference->type != DNN_INT64)
        return true;
    int64_t ours[CHUNK], theirs[CHUNK];
    if (!dnn_data_read(data, first, count, DNN_INT64, ours, error) ||
        !dnn_data_read(reference, first, count, DNN_INT64, theirs, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (ours[i] != theirs[i] && values[i] == references[i])
            values[i] = nextafter(values[i], ours[i] > theirs[i] ? INFINITY : -INFINITY);
    }
    return true;
}

static bool measure(const dnn_compared *array, const dnn_compared *reference, difference *result,
                    dnn_error *error)
{
    bool is_alike = array->scale == reference->scale && array->zero_point == reference->zero_point;
    for (size_t done = 0; done < array->data->count; done += CHUNK) {
        double values[CHUNK], references[CHUNK];
        size_t count = dnn_min_size(CHUNK, array->data->count - done);
        if (!dnn_data_read(array->data, done, count, DNN_FLOAT64, values, error) ||
            !dnn_data_read(reference->data, done, count, DNN_FLOAT64, references, error) ||
            !part_large_integers(array->data, reference->data, done, count, values, references,
                                 error))
            return false;
        for (size_t i = 0; i < count; i++) {
            if (differs(result, meaning_of(array, values[i]),
                        meaning_of(reference, references[i])) &&
                result->count++ == 0) {
                result->first = (int64_t)(done + i);
                result->first_value = is_alike ? values[i] : meaning_of(array, values[i]);
                result->first_reference =
                    is_alike ? references[i] : meaning_of(reference, references[i]);
            }
        }
    }
    return true;
}

/* Gives `array` the reference's order of axes, and checks its shape. */
static bool align(dnn_compared *array, const dnn_compared *reference, dnn_heap *heap,
                  dnn_error *error)
{
    dnn_layout layout = dnn_layout_plain(&array->shape);
    if (array->shape.rank == 4 && array->is_nhwc != reference->is_nhwc)
        layout = dnn_layout_transposed(&layout, array->is_nhwc ? (dnn_order){{0, 3, 1, 2}}
                                                               : dnn_order_image(4));
    if (!dnn_shape_equal(&layout.shape, &reference->shape))
        return dnn_fail(error, "%s has the shape %s, but %s has %s", array->file,
                        dnn_shape_format(&array->shape).text, reference->file,
                        dnn_shape_format(&reference->shape).text);
    array->data = dnn_data_strided(heap, array->data, &layout, error);
    return array->data != NULL;
}

typedef struct position_text {
    char text[DNN_MAX_RANK * 12];
} position_text;

static position_text position_of(const dnn_shape *shape, int64_t index)
{
    dnn_layout layout = dnn_layout_plain(shape);
    dnn_layout_cursor cursor = dnn_layout_seek(&layout, index);
    position_text result = {"0"};
    for (int axis = 0, used = 0; axis < shape->rank; axis++)
        used += snprintf(result.text + used, sizeof result.text - (size_t)used, "%s%d",
                         axis ? "," : "", (int)cursor.position[axis]);
    return result;
}

static void describe_mismatch(dnn_comparison *self, const dnn_compared *array,
                              const dnn_compared *reference, const char *how)
{
    char subject[256];
    if (reference->layer)
        snprintf(subject, sizeof subject, "layer '%s'", reference->layer);
    else
        snprintf(subject, sizeof subject, "array %zu", json_array_size(self->table.rows) + 1);
    snprintf(self->first_mismatch, sizeof self->first_mismatch,
             "%s (%s) is the first that differs: %s", subject, array->file, how);
}

static void add_row(dnn_comparison *self, const dnn_compared *array, const dnn_compared *reference,
                    const difference *result)
{
    const dnn_diff_options *options = self->options;
    double relative = result->count ? result->largest_error / result->largest_reference : 0;
    double sqnr = result->count ? 10 * log10(result->signal / result->noise) : INFINITY;
    bool is_close = options->tolerance || options->min_sqnr || result->count == 0;
    is_close = is_close && (!options->tolerance || relative <= *options->tolerance) &&
               (!options->min_sqnr || sqnr >= *options->min_sqnr);
    bool passes = is_close && !array->flaw;
    position_text first =
        result->count ? position_of(&reference->shape, result->first) : (position_text){""};
    if (!passes && !*self->first_mismatch) {
        char how[256];
        snprintf(how, sizeof how,
                 "element %s is %.9g, not %.9g; error %.3g of the largest value, SQNR %.1f dB",
                 first.text, result->first_value, result->first_reference, relative, sqnr);
        describe_mismatch(self, array, reference, is_close ? array->flaw : how);
    }
    dnn_report_row row = {0};
    dnn_row_count(&row, "array", (int64_t)json_array_size(self->table.rows) + 1);
    dnn_row_text(&row, "shape", dnn_shape_format(&reference->shape).text);
    dnn_row_number(&row, "max_error", result->largest_error);
    dnn_row_number(&row, "relative_error", relative);
    dnn_row_number(&row, "sqnr_db", sqnr);
    dnn_row_count(&row, "differing", result->count);
    dnn_row_text(&row, "first_at", result->count ? first.text : NULL);
    dnn_row_text(&row, "result", passes ? "ok" : "differs");
    dnn_row_text(&row, reference->layer ? "layer" : "file",
                 reference->layer ? reference->layer : array->file);
    if (array->cycles)
        dnn_row_count(&row, "cycles", *array->cycles);
    dnn_table_add(&self->table, dnn_row_finish(&row));
}

bool dnn_compare(dnn_comparison *self, const dnn_compared *array, const dnn_compared *reference,
                 dnn_error *error)
{
    dnn_heap heap = {0};
    dnn_compared aligned = *array;
    difference result = {0};
    bool ok =
        align(&aligned, reference, &heap, error) && measure(&aligned, reference, &result, error);
    if (ok)
        add_row(self, array, reference, &result);
    dnn_heap_release(&heap);
    return ok;
}
