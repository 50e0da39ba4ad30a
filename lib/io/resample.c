#include "io/resample.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"

/* A filter is twice as wide as its step, so no stored row is part of more kept ones than this. */
enum { OPEN_ROWS = 3 };

/* A kept line is the mean of the stored lines from `first` to `last`, under a triangle. */
typedef struct span {
    int first, last;
    double centre;
    float total; /* of the weights */
} span;

typedef struct axis {
    int size; /* of the photo */
    bool is_filtered;
    float slope; /* of the triangle */
    span *spans; /* one for each kept line, in stored order */
    int kept;
    dnn_tap *taps;
    int tap_count;
} axis;

static float weight_of(const axis *self, const span *line, int stored)
{
    float weight = 1 - fabsf((float)(stored - line->centre)) * self->slope;
    return weight > 0 ? weight : 0;
}

static double place_of(int position, int length, int size, bool align_corners)
{
    if (align_corners)
        return length > 1 ? (double)position * (size - 1) / (length - 1) : 0;
    return fmax(0, (position + 0.5) * size / length - 0.5);
}

/* Positions come in order, so a line that is kept already is one of the last two. */
static size_t keep_line(axis *self, int line)
{
    for (int i = dnn_max(self->kept - 2, 0); i < self->kept; i++) {
        if (self->spans[i].first == line)
            return (size_t)i;
    }
    self->spans[self->kept] = (span){line, line, line, 1};
    return (size_t)self->kept++;
}

static dnn_tap keep_neighbours(axis *self, double place)
{
    int low = dnn_min((int)place, self->size - 1);
    dnn_tap tap = {.low = keep_line(self, low), .share = (float)(place - low)};
    tap.high = tap.share > 0 ? keep_line(self, dnn_min(low + 1, self->size - 1)) : tap.low;
    return tap;
}

static dnn_tap keep_mean(axis *self, double place, double radius)
{
    span line = {.first = (int)fmax(floor(place - radius) + 1, 0),
                 .last = (int)fmin(ceil(place + radius) - 1, self->size - 1),
                 .centre = place};
    for (int stored = line.first; stored <= line.last; stored++)
        line.total += weight_of(self, &line, stored);
    size_t index = (size_t)self->kept++;
    self->spans[index] = line;
    return (dnn_tap){index, index, 0};
}

static void mirror(axis *self)
{
    int end = self->size - 1;
    for (int i = 0; i < self->kept; i++) {
        span *line = &self->spans[i];
        *line = (span){end - line->last, end - line->first, end - line->centre, line->total};
    }
    for (int i = 0, j = self->kept - 1; i < j; i++, j--) {
        span line = self->spans[i];
        self->spans[i] = self->spans[j];
        self->spans[j] = line;
    }
    for (int i = 0; i < self->tap_count; i++) {
        self->taps[i].low = (size_t)self->kept - 1 - self->taps[i].low;
        self->taps[i].high = (size_t)self->kept - 1 - self->taps[i].high;
    }
}

static bool plan_axis(axis *self, dnn_visible_part extent, const dnn_resampling *rule,
                      bool is_mirrored, dnn_heap *heap, dnn_error *error)
{
    self->tap_count = extent.count;
    self->taps = dnn_heap_alloc(heap, (size_t)extent.count, sizeof *self->taps, error);
    self->spans = dnn_heap_alloc(heap, 2 * (size_t)extent.count, sizeof *self->spans, error);
    if (!self->taps || !self->spans)
        return false;
    double step = (double)self->size / extent.length;
    self->is_filtered = rule->antialias && step > 1;
    self->slope = (float)(1 / step);
    for (int i = 0; i < extent.count; i++) {
        double place = place_of(extent.first + i, extent.length, self->size, rule->align_corners);
        self->taps[i] =
            self->is_filtered ? keep_mean(self, place, step) : keep_neighbours(self, place);
    }
    if (is_mirrored)
        mirror(self);
    return true;
}

static void spread_taps(axis *self, size_t stride)
{
    for (int i = 0; i < self->tap_count; i++) {
        self->taps[i].low *= stride;
        self->taps[i].high *= stride;
    }
}

/* Its axes are the stored ones. */
typedef struct reducer {
    dnn_photo *photo;
    axis rows, columns;
    size_t row_length; /* of a kept row, in samples */
    int next_row;      /* the first kept row that is not complete */
    float *line, *sums;
    dnn_resampled *result;
} reducer;

static void copy_row(reducer *self, int y, const uint8_t *row)
{
    if (self->next_row == self->rows.kept || self->rows.spans[self->next_row].first != y)
        return;
    size_t pixel_bytes = (size_t)self->photo->channels << self->photo->is_deep;
    uint8_t *out = (uint8_t *)self->result->samples +
                   (size_t)self->next_row++ * (size_t)self->columns.kept * pixel_bytes;
    for (int i = 0; i < self->columns.kept; i++) {
        const uint8_t *pixel = row + (size_t)self->columns.spans[i].first * pixel_bytes;
        for (size_t byte = 0; byte < pixel_bytes; byte++)
            *out++ = pixel[byte];
    }
}

static void filter_columns(const reducer *self, const void *row)
{
    size_t channels = (size_t)self->photo->channels;
    bool is_deep = self->photo->is_deep;
    for (int i = 0; i < self->columns.kept; i++) {
        const span *column = &self->columns.spans[i];
        float sums[3] = {0};
        for (int x = column->first; x <= column->last; x++) {
            float weight = weight_of(&self->columns, column, x);
            for (size_t c = 0; c < channels; c++)
                sums[c] += weight * dnn_sample_at(row, (size_t)x * channels + c, is_deep);
        }
        for (size_t c = 0; c < channels; c++)
            self->line[(size_t)i * channels + c] = sums[c] / column->total;
    }
}

/* Means are kept at 16 bits. */
static void close_row(reducer *self, float *sums)
{
    float scale = self->photo->is_deep ? 1 : DNN_DEEP_PER_BYTE;
    size_t first = (size_t)self->next_row++ * self->row_length;
    for (size_t i = 0; i < self->row_length; i++)
        dnn_sample_set(self->result->samples, first + i, true, fminf(sums[i] * scale, UINT16_MAX));
    memset(sums, 0, self->row_length * sizeof *sums);
}

static void filter_row(reducer *self, int y, const void *row)
{
    int first = self->next_row;
    for (int i = first; i < self->rows.kept && self->rows.spans[i].first <= y; i++) {
        const span *kept = &self->rows.spans[i];
        if (i == first)
            filter_columns(self, row);
        float weight = weight_of(&self->rows, kept, y) / kept->total;
        float *sums = self->sums + (size_t)(i % OPEN_ROWS) * self->row_length;
        for (size_t j = 0; j < self->row_length; j++)
            sums[j] += weight * self->line[j];
        if (kept->last == y)
            close_row(self, sums);
    }
}

static bool reduce(reducer *self, dnn_error *error)
{
    dnn_resampled *result = self->result;
    bool is_filtered = self->rows.is_filtered || self->columns.is_filtered;
    result->is_deep = self->photo->is_deep || is_filtered;
    result->samples = dnn_heap_alloc(&result->heap, (size_t)self->rows.kept,
                                     self->row_length << result->is_deep, error);
    self->line = dnn_heap_alloc(&result->heap, is_filtered ? self->row_length : 0,
                                (1 + OPEN_ROWS) * sizeof(float), error);
    if (!result->samples || !self->line)
        return false;
    self->sums = is_filtered ? self->line + self->row_length : NULL;
    for (int y = 0; y < self->photo->height; y++) {
        const void *row = dnn_photo_next_row(self->photo, error);
        if (!row)
            return false;
        if (is_filtered)
            filter_row(self, y, row);
        else
            copy_row(self, y, row);
    }
    return true;
}

bool dnn_resample(dnn_photo *photo, const dnn_resampling *wanted, dnn_resampled *result,
                  dnn_error *error)
{
    dnn_turn turn = dnn_photo_turn(photo);
    reducer self = {photo, {.size = photo->height}, {.size = photo->width}, .result = result};
    if (!plan_axis(&self.rows, turn.is_transposed ? wanted->columns : wanted->rows, wanted,
                   turn.mirrors_rows, &result->heap, error) ||
        !plan_axis(&self.columns, turn.is_transposed ? wanted->rows : wanted->columns, wanted,
                   turn.mirrors_columns, &result->heap, error))
        return false;
    self.row_length = (size_t)self.columns.kept * (size_t)photo->channels;
    spread_taps(&self.rows, self.row_length);
    spread_taps(&self.columns, (size_t)photo->channels);
    result->rows = turn.is_transposed ? self.columns.taps : self.rows.taps;
    result->columns = turn.is_transposed ? self.rows.taps : self.columns.taps;
    result->photo_width = turn.width;
    result->photo_height = turn.height;
    result->channels = photo->channels;
    return reduce(&self, error);
}

static float blend(float a, float b, float share)
{
    return a + (b - a) * share;
}

static float blend_columns(const dnn_resampled *self, size_t start, const dnn_tap *column)
{
    return blend(dnn_sample_at(self->samples, start + column->low, self->is_deep),
                 dnn_sample_at(self->samples, start + column->high, self->is_deep), column->share);
}

float dnn_resampled_at(const dnn_resampled *self, int row, int column, int colour)
{
    const dnn_tap *y = &self->rows[row];
    const dnn_tap *x = &self->columns[column];
    float value = blend(blend_columns(self, y->low + (size_t)colour, x),
                        blend_columns(self, y->high + (size_t)colour, x), y->share);
    return self->is_deep ? value / DNN_DEEP_PER_BYTE : value;
}
