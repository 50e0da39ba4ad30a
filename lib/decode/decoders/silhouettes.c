/* Instance masks. Each is a weighted sum of the model's prototypes, which is enlarged bilinearly
 * and covers the pixels of its box where it is above 0. */
#include <math.h>

#include "base/numbers.h"
#include "decode/decoders/candidates.h"

/* The two cells of a prototype that a pixel's centre lies between, and the share of the second. */
typedef struct neighbours {
    int low, high;
    float share;
} neighbours;

typedef struct cutter {
    const dnn_candidates *table;
    int width, height;          /* of a prototype */
    neighbours *columns, *rows; /* for each of the photo's */
    float *sums;                /* a plane, of which only the part under one box is valid */
} cutter;

static void locate(neighbours *pixels, int size, int start, int extent, int input_size, int cells)
{
    for (int i = 0; i < size; i++) {
        double on_input = start + (i + 0.5) * extent / size;
        double place = fmin(fmax(on_input * cells / input_size - 0.5, 0), cells - 1);
        int low = (int)place;
        pixels[i] = (neighbours){low, dnn_min(low + 1, cells - 1), (float)(place - low)};
    }
}

static void sum_prototypes(const cutter *self, int row, const dnn_silhouette *silhouette)
{
    const dnn_candidates *table = self->table;
    int first = self->columns[silhouette->left].low;
    int last = self->columns[silhouette->left + silhouette->width - 1].high;
    int last_line = self->rows[silhouette->top + silhouette->height - 1].high;
    for (int y = self->rows[silhouette->top].low; y <= last_line; y++) {
        float *sums = self->sums + (size_t)y * self->width;
        for (int x = first; x <= last; x++)
            sums[x] = 0;
        for (int i = 0; i < table->extras; i++) {
            float weight = *dnn_entry(table, row, table->fields - table->extras + i);
            const float *line =
                table->prototypes->values + ((size_t)i * self->height + y) * self->width;
            for (int x = first; x <= last; x++)
                sums[x] += weight * line[x];
        }
    }
}

static float blend(const float *line, neighbours x)
{
    return line[x.low] + (line[x.high] - line[x.low]) * x.share;
}

static void set_bits(const cutter *self, dnn_silhouette *silhouette)
{
    size_t bit = 0;
    for (int y = silhouette->top; y < silhouette->top + silhouette->height; y++) {
        neighbours row = self->rows[y];
        for (int x = silhouette->left; x < silhouette->left + silhouette->width; x++, bit++) {
            float upper = blend(self->sums + (size_t)row.low * self->width, self->columns[x]);
            float lower = blend(self->sums + (size_t)row.high * self->width, self->columns[x]);
            bool is_covered = upper + (lower - upper) * row.share > 0;
            silhouette->bits[bit / 8] |= (uint8_t)(is_covered << bit % 8);
            silhouette->area += is_covered;
        }
    }
}

static const dnn_silhouette *cut(const cutter *self, const dnn_finding *box)
{
    dnn_heap *heap = &self->table->answer->findings.heap;
    dnn_error *error = self->table->question->error;
    dnn_silhouette *silhouette = dnn_heap_alloc(heap, 1, sizeof *silhouette, error);
    if (!silhouette)
        return NULL;
    silhouette->left = (int)ceilf(box->left);
    silhouette->top = (int)ceilf(box->top);
    silhouette->width =
        dnn_min((int)ceilf(box->right), self->table->answer->width) - silhouette->left;
    silhouette->height =
        dnn_min((int)ceilf(box->bottom), self->table->answer->height) - silhouette->top;
    if (silhouette->width <= 0 || silhouette->height <= 0)
        return silhouette;
    silhouette->bits =
        dnn_heap_alloc(heap, (size_t)silhouette->width * silhouette->height / 8 + 1, 1, error);
    if (!silhouette->bits)
        return NULL;
    sum_prototypes(self, box->row, silhouette);
    set_bits(self, silhouette);
    return silhouette;
}

bool dnn_cut_silhouettes(const dnn_candidates *table)
{
    const dnn_framing *framing = &table->question->framing;
    dnn_findings *findings = &table->answer->findings;
    dnn_error *error = table->question->error;
    if (!dnn_need_input_size(table->question))
        return false;
    const int64_t *dims = table->prototypes->shape.dims;
    cutter self = {.table = table, .width = (int)dims[3], .height = (int)dims[2]};
    self.columns = dnn_heap_alloc(&findings->heap, (size_t)framing->width + framing->height,
                                  sizeof(neighbours), error);
    self.sums = dnn_heap_alloc(&findings->heap, dims[2] * dims[3], sizeof(float), error);
    if (!self.columns || !self.sums)
        return false;
    self.rows = self.columns + framing->width;
    dnn_placement on = framing->placement;
    locate(self.columns, framing->width, on.left, on.width, framing->input_width, self.width);
    locate(self.rows, framing->height, on.top, on.height, framing->input_height, self.height);
    size_t kept = 0;
    for (size_t i = 0; i < findings->count; i++) {
        dnn_finding box = findings->items[i];
        box.silhouette = cut(&self, &box);
        if (!box.silhouette)
            return false;
        if (box.silhouette->area > 0)
            findings->items[kept++] = box;
    }
    findings->count = kept;
    return true;
}
