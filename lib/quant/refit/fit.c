#include "quant/refit/fit.h"

#include <float.h>
#include <stdlib.h>

#include "graph/operator.h"
#include "quant/refit/solve.h"

/* Deep filters are fitted a block of inputs at a time; each makes up for those before it. */
enum { MOST_BLOCK_INPUTS = 2304 };

enum { PATCHES_PER_INPUT = 24, FEWEST_PATCHES = 4096, MOST_PATCHES = 16384 };

/* No patch counts as missing by more than so many times what nine in ten stay within. */
enum { MOST_MISS = 3, RANKED_PATCHES = 512 };

/* The power of each input is measured on fewer. */
enum { SURVEY_PATCHES = 1024 };

/* A depthwise filter uses one float of each cache line that it reads, so this many are gathered
 * together. */
enum { BUNDLED_GROUPS = DNN_CACHE_LINE / sizeof(float), MOST_BUNDLED_TAPS = 49 };

/* The patches of some neighbouring groups, one group after another. */
typedef struct bundle {
    const dnn_patches *patches; /* NULL while it is empty */
    size_t first_group;
    dnn_matrix rows; /* without elements, unless the layer is depthwise */
} bundle;

typedef struct fitter {
    const dnn_algebra *algebra;
    const dnn_layer_terms *terms;
    const dnn_layer_inputs *inputs;
    dnn_float_layer floats;
    dnn_integer_layer *layer;
    bool has_bias;
    size_t outputs; /* of a group */
    dnn_patches patches;
    /* Each has room for the largest block. */
    dnn_matrix rounded, exact, weights, changes, misses;
    float *means, *steps;
    dnn_matrix gathered; /* the rounded inputs of the last block that was added to the misses */
    bundle bundles[2];   /* of the rounded inputs, and of the exact ones */
} fitter;

/* Some inputs of one group. */
typedef struct block {
    size_t group, first, end;
} block;

static block block_at(const fitter *self, size_t group, size_t first)
{
    return (block){group, first,
                   dnn_min_size(first + self->weights.rows, self->floats.shape.depth)};
}

static dnn_matrix gather(fitter *self, const dnn_patches *patches, block part, void *const *tensors,
                         dnn_matrix room)
{
    dnn_matrix rows =
        dnn_matrix_rows(dnn_matrix_columns(room, 0, part.end - part.first), 0, patches->count);
    bundle *own = &self->bundles[tensors != self->inputs->rounded];
    if (!own->rows.elements) {
        dnn_gather_patches(patches, tensors, part.group * self->floats.shape.depth + part.first,
                           rows);
        return rows;
    }
    size_t member = part.group % BUNDLED_GROUPS;
    if (own->patches != patches || own->first_group != part.group - member) {
        *own = (bundle){patches, part.group - member, own->rows};
        size_t left = (size_t)self->floats.shape.groups - own->first_group;
        dnn_gather_channels(patches, tensors, own->first_group, dnn_min_size(left, BUNDLED_GROUPS),
                            own->rows);
    }
    return dnn_matrix_rows(own->rows, member * patches->count, (member + 1) * patches->count);
}

/* Takes their means off the rows, since the bias can make up for those. Means of few rows are
 * uncertain, and count for less. */
static void centre(fitter *self, dnn_matrix rows, size_t fitting_count)
{
    float trust = self->has_bias ? (float)fitting_count / ((float)fitting_count + 1) : 0;
    dnn_matrix_means(dnn_matrix_rows(rows, 0, fitting_count), self->means);
    for (size_t i = 0; i < rows.columns; i++)
        self->means[i] *= trust;
    dnn_matrix_subtract_row(rows, self->means);
}

/* A weight matters by the power of its input. A quiet input may not always be so. */
static void weigh_block(fitter *self, const dnn_patches *survey, block part, float *importance)
{
    dnn_matrix rows = gather(self, survey, part, self->inputs->rounded, self->rounded);
    float per_step = 1 / self->terms->input.step;
    centre(self, rows, rows.rows);
    for (size_t patch = 0; patch < rows.rows; patch++) {
        const float *row = dnn_matrix_row(rows, patch);
        for (size_t i = 0; i < rows.columns; i++)
            importance[i] += (row[i] * per_step) * (row[i] * per_step);
    }
    float total = 0;
    for (size_t i = 0; i < rows.columns; i++)
        total += importance[i];
    for (size_t i = 0; i < rows.columns; i++)
        importance[i] = (importance[i] + total / (float)rows.columns / 64 + 1) / (float)rows.rows;
}

static bool choose_steps(fitter *self, const dnn_node *node, dnn_heap *work, dnn_heap *heap,
                         dnn_error *error)
{
    const dnn_filter_shape *shape = &self->floats.shape;
    float *importance = dnn_heap_alloc(work, shape->groups * shape->depth, sizeof(float), error);
    dnn_patches survey;
    if (!importance ||
        !dnn_choose_patches(node, self->inputs->samples, SURVEY_PATCHES, work, &survey, error))
        return false;
    for (size_t group = 0; group < (size_t)shape->groups; group++) {
        for (size_t first = 0; first < shape->depth; first += self->weights.rows)
            weigh_block(self, &survey, block_at(self, group, first),
                        importance + group * shape->depth + first);
    }
    return dnn_choose_steps(&self->floats, self->terms, importance, heap, self->layer, error);
}

static size_t filter_start(const fitter *self, block part, size_t output)
{
    return (part.group * self->outputs + output) * self->floats.shape.depth + part.first;
}

static dnn_matrix load_weights(const fitter *self, block part)
{
    dnn_matrix weights = dnn_matrix_rows(self->weights, 0, part.end - part.first);
    for (size_t c = 0; c < self->outputs; c++) {
        const float *filter = self->floats.filters + filter_start(self, part, c);
        for (size_t i = 0; i < weights.rows; i++)
            dnn_matrix_row(weights, i)[c] = filter[i];
    }
    return weights;
}

static void add_misses(fitter *self, block part)
{
    dnn_matrix rounded = gather(self, &self->patches, part, self->inputs->rounded, self->rounded);
    self->gathered = rounded;
    dnn_matrix errors = gather(self, &self->patches, part, self->inputs->exact, self->exact);
    for (size_t patch = 0; patch < errors.rows; patch++) {
        float *error = dnn_matrix_row(errors, patch);
        const float *row = dnn_matrix_row(rounded, patch);
        for (size_t i = 0; i < errors.columns; i++)
            error[i] -= row[i];
    }
    dnn_add_product(self->algebra, 1, errors, load_weights(self, part), self->misses);
}

static int compare_floats(const void *left, const void *right)
{
    float a = *(const float *)left, b = *(const float *)right;
    return (a > b) - (a < b);
}

/* A few patches can miss by far more than the others, as a transformer's massive tokens do. Making
 * up for those would spoil the rest, so their misses are cut down. */
static void limit_misses(fitter *self)
{
    dnn_matrix misses = self->misses;
    size_t count = dnn_min_size(misses.rows, RANKED_PATCHES);
    float powers[RANKED_PATCHES];
    for (size_t i = 0; i < count; i++) {
        size_t patch = i * misses.rows / count;
        dnn_matrix row = dnn_matrix_rows(misses, patch, patch + 1);
        powers[i] = (float)fmin(dnn_matrix_dot(row, row), FLT_MAX);
    }
    qsort(powers, count, sizeof *powers, compare_floats);
    double limit = (double)MOST_MISS * MOST_MISS * powers[count * 9 / 10];
    for (size_t patch = 0; limit > 0 && patch < misses.rows; patch++) {
        dnn_matrix row = dnn_matrix_rows(misses, patch, patch + 1);
        double power = dnn_matrix_dot(row, row);
        for (size_t c = 0; power > limit && c < row.columns; c++)
            row.elements[c] *= (float)sqrt(limit / power);
    }
}

/* Moves the mean miss into the bias, as far as the patches for checking bear it out. */
static void correct_bias(fitter *self, float *bias)
{
    size_t fitting = self->patches.fitting_count;
    float *fitted = self->means;
    float *checked = self->means + self->outputs;
    dnn_matrix_means(dnn_matrix_rows(self->misses, 0, fitting), fitted);
    dnn_matrix_means(dnn_matrix_rows(self->misses, fitting, self->misses.rows), checked);
    double agreement = 0;
    double power = 0;
    for (size_t c = 0; c < self->outputs; c++) {
        agreement += (double)fitted[c] * checked[c];
        power += (double)fitted[c] * fitted[c];
    }
    float trust = agreement > 0 ? (float)fmin(agreement / power, 1) : 0;
    for (size_t c = 0; c < self->outputs; c++) {
        fitted[c] *= trust;
        bias[c] += fitted[c];
    }
    dnn_matrix_subtract_row(self->misses, fitted);
}

static bool round_block(fitter *self, block part, float *bias, dnn_error *error)
{
    size_t depth = self->floats.shape.depth;
    bool is_gathered = self->weights.rows == depth;
    dnn_rounding_problem problem = {
        .inputs = is_gathered
                      ? self->gathered
                      : gather(self, &self->patches, part, self->inputs->rounded, self->rounded),
        .misses = self->misses,
        .fitting_count = self->patches.fitting_count,
        .input_step = self->terms->input.step,
        .weights = is_gathered ? self->weights : load_weights(self, part),
        .steps = self->steps,
        .top_level = dnn_top_weight(self->layer->bits),
    };
    dnn_matrix changes = dnn_matrix_rows(self->changes, 0, part.end - part.first);
    centre(self, problem.inputs, problem.fitting_count);
    if (!dnn_solve_rounding(self->algebra, &problem, changes, error))
        return false;
    for (size_t c = 0; c < self->outputs; c++) {
        int16_t *levels = self->layer->filters + filter_start(self, part, c);
        double shift = 0;
        for (size_t i = 0; i < changes.rows; i++) {
            float change = dnn_matrix_row(changes, i)[c];
            float steps = (dnn_matrix_row(problem.weights, i)[c] + change) / self->steps[c];
            levels[i] = (int16_t)dnn_nearest_level(steps, -problem.top_level, problem.top_level);
            shift += (double)change * self->means[i];
        }
        bias[c] -= (float)shift;
    }
    if (part.end < depth)
        dnn_add_product(self->algebra, -1, problem.inputs, changes, self->misses);
    return true;
}

static bool fit_group(fitter *self, size_t group, dnn_error *error)
{
    size_t depth = self->floats.shape.depth;
    float *bias = self->floats.bias + group * self->outputs;
    for (size_t c = 0; c < self->outputs; c++)
        self->steps[c] = self->layer->steps[(group * self->outputs + c) % self->layer->step_count];
    dnn_matrix_clear(self->misses);
    for (size_t first = 0; first < depth; first += self->weights.rows)
        add_misses(self, block_at(self, group, first));
    if (self->outputs > 1)
        limit_misses(self);
    if (self->has_bias)
        correct_bias(self, bias);
    for (size_t first = 0; first < depth; first += self->weights.rows) {
        if (!round_block(self, block_at(self, group, first), bias, error))
            return false;
    }
    /* Rounding down loses half a step on average. */
    bool rounds_down = self->terms->options->rounding == DNN_ROUND_FLOOR;
    for (size_t c = 0; self->has_bias && rounds_down && c < self->outputs; c++)
        bias[c] += self->terms->output.step / 2;
    return true;
}

size_t dnn_patches_wanted(size_t depth)
{
    return (size_t)dnn_clamp(PATCHES_PER_INPUT * (int64_t)depth, FEWEST_PATCHES, MOST_PATCHES);
}

static bool allocate(fitter *self, const dnn_node *node, dnn_heap *work, dnn_error *error)
{
    int64_t depth = (int64_t)self->floats.shape.depth;
    size_t inputs = (size_t)dnn_divide_up(depth, dnn_divide_up(depth, MOST_BLOCK_INPUTS));
    size_t wanted = dnn_patches_wanted((size_t)depth);
    self->outputs = (size_t)(self->floats.shape.channels / self->floats.shape.groups);
    if (!dnn_choose_patches(node, self->inputs->samples, wanted, work, &self->patches, error))
        return false;
    self->rounded = dnn_matrix_create(work, self->patches.count, inputs, error);
    self->exact = dnn_matrix_create(work, self->patches.count, inputs, error);
    self->misses = dnn_matrix_create(work, self->patches.count, self->outputs, error);
    self->weights = dnn_matrix_create(work, inputs, self->outputs, error);
    self->changes = dnn_matrix_create(work, inputs, self->outputs, error);
    self->means = dnn_heap_alloc(work, inputs + 2 * self->outputs, sizeof(float), error);
    self->steps = dnn_heap_alloc(work, self->outputs, sizeof(float), error);
    const dnn_filter_shape *shape = &self->floats.shape;
    bool is_depthwise = shape->inputs == 1 && shape->groups > 1 && shape->taps <= MOST_BUNDLED_TAPS;
    for (int i = 0; is_depthwise && i < DNN_COUNT(self->bundles); i++) {
        self->bundles[i].rows =
            dnn_matrix_create(work, BUNDLED_GROUPS * self->patches.count, inputs, error);
        if (!self->bundles[i].rows.elements)
            return false;
    }
    return self->rounded.elements && self->exact.elements && self->misses.elements &&
           self->weights.elements && self->changes.elements && self->means && self->steps;
}

bool dnn_fit_layer(const dnn_algebra *algebra, const dnn_node *node, const dnn_layer_terms *terms,
                   const dnn_layer_inputs *inputs, dnn_heap *heap, dnn_integer_layer *layer,
                   dnn_error *error)
{
    fitter self = {algebra, terms, inputs, .layer = layer,
                   .has_bias = dnn_has_trait(node, DNN_TAKES_BIAS) || dnn_bias_sum(node)};
    dnn_heap work = {0};
    bool ok = dnn_load_layer(node, &work, &self.floats, error) &&
              allocate(&self, node, &work, error) && choose_steps(&self, node, &work, heap, error);
    for (int group = 0; ok && group < self.floats.shape.groups; group++)
        ok = fit_group(&self, (size_t)group, error);
    if (ok)
        dnn_round_bias(self.floats.bias, terms, layer);
    dnn_heap_release(&work);
    return ok;
}
