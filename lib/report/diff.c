#include "dnn/diff.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "report/table.h"
#include "tensor/inputs.h"

typedef struct difference {
    double largest_error, largest_reference;
    double noise, signal; /* sums of squares */
    int64_t count, first; /* of the elements that differ */
} difference;

/* NaN matches NaN, and an infinity itself; against anything else their error is infinite. */
static void compare_values(difference *result, int64_t index, double value, double reference)
{
    if (isfinite(reference)) {
        result->signal += reference * reference;
        result->largest_reference = fmax(result->largest_reference, fabs(reference));
    }
    if (value == reference || (isnan(value) && isnan(reference)))
        return;
    double error = isfinite(value) && isfinite(reference) ? fabs(value - reference) : INFINITY;
    result->largest_error = fmax(result->largest_error, error);
    result->noise += error * error;
    if (result->count++ == 0)
        result->first = index;
}

static bool compare_arrays(const dnn_item *array, const dnn_item *reference, difference *result,
                           dnn_error *error)
{
    enum { CHUNK = 2048 };
    if (!dnn_shape_equal(&array->shape, &reference->shape))
        return dnn_fail(error, "%s has the shape %s, but %s has %s", array->name,
                        dnn_shape_format(&array->shape).text, reference->name,
                        dnn_shape_format(&reference->shape).text);
    for (size_t done = 0; done < array->data->count; done += CHUNK) {
        double values[CHUNK], references[CHUNK];
        size_t count = dnn_min_size(CHUNK, array->data->count - done);
        if (!dnn_data_read(array->data, done, count, DNN_FLOAT64, values, error) ||
            !dnn_data_read(reference->data, done, count, DNN_FLOAT64, references, error))
            return false;
        for (size_t i = 0; i < count; i++)
            compare_values(result, (int64_t)(done + i), values[i], references[i]);
    }
    return true;
}

static json_t *position_of(const dnn_shape *shape, const difference *result)
{
    if (result->count == 0)
        return json_null();
    dnn_layout layout = dnn_layout_plain(shape);
    dnn_layout_cursor cursor = dnn_layout_seek(&layout, result->first);
    char text[DNN_MAX_RANK * 12] = "0";
    for (int axis = 0, used = 0; axis < shape->rank; axis++)
        used += snprintf(text + used, sizeof text - (size_t)used, "%s%d", axis ? "," : "",
                         (int)cursor.position[axis]);
    return json_string(text);
}

static bool add_pair(dnn_table *table, const dnn_item *array, const dnn_item *reference,
                     const dnn_diff_options *options, bool *is_match, dnn_error *error)
{
    difference result = {0};
    if (!compare_arrays(array, reference, &result, error))
        return false;
    double relative = result.count ? result.largest_error / result.largest_reference : 0;
    double sqnr = result.count ? 10 * log10(result.signal / result.noise) : INFINITY;
    bool passes = options->tolerance || options->min_sqnr || result.count == 0;
    passes = passes && (!options->tolerance || relative <= *options->tolerance) &&
             (!options->min_sqnr || sqnr >= *options->min_sqnr);
    int number = (int)json_array_size(table->rows) + 1;
    if (*is_match && !passes)
        dnn_note(error,
                 "array %d (%s) is the first that differs: error %.3g of the largest value, SQNR "
                 "%.1f dB",
                 number, array->name, relative, sqnr);
    *is_match = *is_match && passes;
    dnn_table_add(table, json_pack("{sisssosososIsossso}", "array", number, "shape",
                                   dnn_shape_format(&array->shape).text, "max_error",
                                   dnn_json_number(result.largest_error), "relative_error",
                                   dnn_json_number(relative), "sqnr_db", dnn_json_number(sqnr),
                                   "differing", (json_int_t)result.count, "first_at",
                                   position_of(&array->shape, &result), "result",
                                   passes ? "ok" : "differs", "file", dnn_json_text(array->name)));
    return true;
}

bool dnn_diff(dnn_inputs *arrays, dnn_inputs *references, const dnn_diff_options *options,
              dnn_output *output, bool *is_match, dnn_error *error)
{
    dnn_diff_options settings = options ? *options : (dnn_diff_options){0};
    dnn_table table = {0};
    *is_match = true;
    bool ok = true;
    for (bool has_more = true; ok && has_more;) {
        dnn_item *array = NULL;
        dnn_item *reference = NULL;
        ok = dnn_inputs_next(arrays, &array, error) &&
             dnn_inputs_next(references, &reference, error);
        has_more = array && reference;
        if (ok && has_more)
            ok = add_pair(&table, array, reference, &settings, is_match, error);
        else if (ok && (array || reference))
            ok = dnn_fail(error, "%s: array %zu has no counterpart",
                          (array ? array : reference)->name, json_array_size(table.rows) + 1);
        dnn_item_free(array);
        dnn_item_free(reference);
    }
    ok = ok && dnn_table_write(&table, settings.as_json, output, error);
    dnn_table_release(&table);
    return ok;
}
