#include "quant/screen.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "graph/metadata.h"
#include "quant/histogram.h"

/* An outlier is so many times as large as the peaks of nine samples in ten, or as all but a
 * thousandth of the values. It costs the others three or four bits. */
enum { SAMPLE_OUTLIER_RATIO = 8, VALUE_OUTLIER_RATIO = 16 };

/* Pixels that use less than one part in so many of their range were probably scaled twice. */
enum { NARROW_RANGE_RATIO = 32 };

typedef struct record {
    const char *file;
    int64_t number; /* within the file, from 0 */
    float min, max;
    bool is_constant;
} record;

typedef struct dnn_screened_input {
    const dnn_value *value; /* NULL if it holds indices or flags */
    dnn_image_shape image;  /* zeroed if it is none */
    void *elements;
    float *reals;
    dnn_memory_data copy;
    dnn_histogram histogram;
    record *records;
    size_t count;
} screened_input;

bool dnn_screen_start(dnn_screen *screen, const dnn_graph *graph, dnn_error *error)
{
    *screen = (dnn_screen){.graph = graph};
    dnn_heap *heap = &screen->heap;
    screen->inputs = dnn_heap_alloc(heap, dnn_given_count(graph), sizeof *screen->inputs, error);
    for (int i = 0; screen->inputs && i < dnn_given_count(graph); i++) {
        screened_input *input = &screen->inputs[i];
        const dnn_value *value = graph->inputs[i];
        size_t count = (size_t)dnn_shape_count(&value->shape);
        if (!dnn_image_shape_of(&value->shape, &input->image))
            input->image = (dnn_image_shape){0};
        if (count == 0 || (!dnn_type_is_float(value->type) && !input->image.channels))
            continue;
        input->value = value;
        input->elements = dnn_heap_alloc(heap, count, dnn_type_size(value->type), error);
        input->reals = value->type == DNN_FLOAT32
                           ? input->elements
                           : dnn_heap_alloc(heap, count, sizeof(float), error);
        if (!input->elements || !input->reals)
            return false;
        input->copy = dnn_data_borrow(value->type, count, input->elements);
    }
    return screen->inputs != NULL;
}

void dnn_screen_release(dnn_screen *screen)
{
    dnn_heap_release(&screen->heap);
    *screen = (dnn_screen){0};
}

/* A blank photo has a value for each channel. */
static bool is_constant(const screened_input *input)
{
    size_t count = input->copy.data.count;
    size_t channels = (size_t)dnn_max(input->image.channels, 1);
    size_t plane = count / channels;
    for (size_t i = 0; i < count; i++) {
        size_t first = input->image.is_planar ? i / plane * plane : i % channels;
        if (input->reals[i] != input->reals[first])
            return false;
    }
    return plane > 1;
}

static bool measure(screened_input *input, record *sample, dnn_error *error)
{
    sample->min = sample->max = input->reals[0];
    for (size_t i = 0; i < input->copy.data.count; i++) {
        float value = input->reals[i];
        if (!isfinite(value))
            return dnn_fail(error,
                            "%s: sample %" PRId64 " is NaN or infinite at element %zu of input "
                            "'%s': remove or repair it",
                            sample->file, sample->number, i, input->value->name);
        sample->min = value < sample->min ? value : sample->min;
        sample->max = value > sample->max ? value : sample->max;
    }
    sample->is_constant = is_constant(input);
    dnn_histogram_add(&input->histogram, input->reals, input->copy.data.count);
    return true;
}

static record *add_record(dnn_screen *screen, screened_input *input, const char *file,
                          dnn_error *error)
{
    const char *last = input->count > 0 ? input->records[input->count - 1].file : NULL;
    const char *name =
        last && strcmp(last, file) == 0 ? last : dnn_heap_printf(&screen->heap, error, "%s", file);
    record *records =
        dnn_heap_extend(&screen->heap, input->records, input->count, sizeof *records, error);
    if (!name || !records)
        return NULL;
    input->records = records;
    records[input->count] = (record){.file = name, .number = screen->next_in_file};
    return &records[input->count++];
}

bool dnn_screen_sample(dnn_screen *screen, const dnn_feed *feed, int64_t sample,
                       dnn_input_binding *bindings, dnn_error *error)
{
    if (feed->starts_file && sample == 0)
        screen->next_in_file = 0;
    for (int i = 0; i < dnn_given_count(screen->graph); i++) {
        screened_input *input = &screen->inputs[i];
        if (!input->value)
            continue;
        const dnn_data *copy = &input->copy.data;
        record *added = add_record(screen, input, dnn_feed_file(feed, i), error);
        if (!added || !dnn_data_read(bindings[i].data, bindings[i].first, copy->count, copy->type,
                                     input->elements, error))
            return false;
        bindings[i] = (dnn_input_binding){copy, 0};
        if (copy->type != DNN_FLOAT32)
            dnn_convert(copy->type, input->elements, DNN_FLOAT32, input->reals, copy->count);
        if (!measure(input, added, error))
            return false;
    }
    screen->next_in_file++;
    return true;
}

/* The samples that have some fault. */
typedef struct suspects {
    const record *first;
    size_t count;
} suspects;

static void add_suspect(suspects *found, const record *sample)
{
    if (found->count++ == 0)
        found->first = sample;
}

typedef struct place {
    char text[640];
} place;

static place place_of(const screened_input *input, suspects found)
{
    char others[64] = "";
    if (found.count > 1)
        snprintf(others, sizeof others, " (and %zu more of %zu)", found.count - 1, input->count);
    place where;
    snprintf(where.text, sizeof where.text, "%s: sample %" PRId64 "%s of input '%s'",
             found.first->file, found.first->number, others, input->value->name);
    return where;
}

static void note_constants(const screened_input *input, const dnn_error *error)
{
    suspects found = {0};
    for (size_t i = 0; i < input->count; i++) {
        if (input->records[i].is_constant)
            add_suspect(&found, &input->records[i]);
    }
    if (found.count > 0)
        dnn_note(error, "warning: %s is constant%s", place_of(input, found).text,
                 found.count == input->count
                     ? ", so no range or SQNR holds for other values: calibrate on real data"
                     : ": leave it out unless such inputs are typical");
}

static float peak_of(const record *sample)
{
    return fmaxf(-sample->min, sample->max);
}

static int compare_descending(const void *left, const void *right)
{
    float a = *(const float *)left;
    float b = *(const float *)right;
    return (a < b) - (a > b);
}

/* The peak that a tenth of the samples exceed; 0 if there are too few to tell. */
static bool find_usual_peak(const screened_input *input, double *usual, dnn_error *error)
{
    float *peaks = dnn_alloc(input->count, sizeof *peaks, error);
    if (!peaks)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < input->count; i++) {
        if (!input->records[i].is_constant)
            peaks[count++] = peak_of(&input->records[i]);
    }
    qsort(peaks, count, sizeof *peaks, compare_descending);
    *usual = count >= 3 ? peaks[(count + 9) / 10] : 0;
    free(peaks);
    return true;
}

static bool note_outliers(const screened_input *input, dnn_error *error)
{
    const double rare = 0.001;
    double usual;
    if (!find_usual_peak(input, &usual, error))
        return false;
    double bulk = fmax(-dnn_histogram_quantile(&input->histogram, rare),
                       dnn_histogram_quantile(&input->histogram, 1 - rare));
    double limit = usual > 0 ? usual * SAMPLE_OUTLIER_RATIO : INFINITY;
    if (bulk > 0 && bulk * VALUE_OUTLIER_RATIO < limit) {
        usual = bulk;
        limit = bulk * VALUE_OUTLIER_RATIO;
    }
    suspects found = {0};
    for (size_t i = 0; i < input->count; i++) {
        if (peak_of(&input->records[i]) > limit)
            add_suspect(&found, &input->records[i]);
    }
    if (found.count > 0)
        dnn_note(error,
                 "warning: %s reaches %.3g, where most stay within %.3g: such an outlier coarsens "
                 "every format, so leave it out unless it is real",
                 place_of(input, found).text,
                 -found.first->min > found.first->max ? found.first->min : found.first->max, usual);
    return true;
}

typedef struct range {
    double low, high;
} range;

static range pixel_range(const dnn_preprocess *preprocess)
{
    double low = INFINITY;
    double high = -INFINITY;
    for (int c = 0; c < 3; c++) {
        double black = -preprocess->mean[c] / preprocess->std[c];
        double white = (255 - preprocess->mean[c]) / preprocess->std[c];
        low = fmin(low, fmin(black, white));
        high = fmax(high, fmax(black, white));
    }
    return (range){low + 0.0, high};
}

static bool exceeds(range pixels, double min, double max)
{
    double margin = (pixels.high - pixels.low) / 4;
    return min < pixels.low - margin || max > pixels.high + margin;
}

static bool is_narrow(range pixels, const dnn_histogram *values)
{
    return values->max - values->min < (pixels.high - pixels.low) / NARROW_RANGE_RATIO;
}

/* Arrays do not pass through the model's preprocessing, and are often made with another. */
static void note_range(const screened_input *input, range pixels, const dnn_error *error)
{
    suspects found = {0};
    for (size_t i = 0; i < input->count; i++) {
        const record *sample = &input->records[i];
        if ((is_narrow(pixels, &input->histogram) && !sample->is_constant) ||
            exceeds(pixels, sample->min, sample->max))
            add_suspect(&found, sample);
    }
    if (found.count > 0)
        dnn_note(error,
                 "warning: %s goes from %.3g to %.3g, but the model expects pixels from %.3g to "
                 "%.3g: scale the arrays by its `mean` and `std`, or give photos",
                 place_of(input, found).text, found.first->min, found.first->max, pixels.low,
                 pixels.high);
}

bool dnn_screen_report(const dnn_screen *screen, dnn_error *error)
{
    dnn_preprocess preprocess;
    bool is_stored;
    if (!dnn_metadata_preprocess(screen->graph, &preprocess, &is_stored, error))
        return false;
    for (int i = 0; i < dnn_given_count(screen->graph); i++) {
        const screened_input *input = &screen->inputs[i];
        if (input->count == 0)
            continue;
        note_constants(input, error);
        if (!note_outliers(input, error))
            return false;
        if (is_stored && input->image.channels && dnn_type_is_float(input->value->type))
            note_range(input, pixel_range(&preprocess), error);
    }
    return true;
}

bool dnn_screen_profile(const dnn_graph *graph, const dnn_profile *profile, dnn_error *error)
{
    dnn_preprocess preprocess;
    bool is_stored;
    if (!dnn_metadata_preprocess(graph, &preprocess, &is_stored, error))
        return false;
    for (int i = 0; is_stored && i < dnn_given_count(graph); i++) {
        const dnn_value *input = graph->inputs[i];
        const dnn_histogram *values = dnn_profile_find(profile, input->name);
        dnn_image_shape image;
        range pixels = pixel_range(&preprocess);
        if (values && dnn_type_is_float(input->type) && dnn_image_shape_of(&input->shape, &image) &&
            (is_narrow(pixels, values) || exceeds(pixels, values->min, values->max)))
            dnn_note(error,
                     "warning: the profile of input '%s' goes from %.3g to %.3g, but the model "
                     "expects pixels from %.3g to %.3g: make it with the model's `mean` and `std`",
                     input->name, values->min, values->max, pixels.low, pixels.high);
    }
    return true;
}
