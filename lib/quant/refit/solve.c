/* With X the inputs, R the misses and H = X'X, the least-squares change of the weights solves
 * H D = X'R. Back substitution with H's triangular factor works that out one input at a time.
 * Rounding each weight as it is found lets those that follow make up for its error. */
#include "quant/refit/solve.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "quant/layer.h"

/* Damping, as a share of H's diagonal, rises until the patches for checking stop gaining. */
static const float FIRST_DAMPING = 3e-4F, DAMPING_GROWTH = 8, LAST_DAMPING = 4;

typedef struct ranked_input {
    float power;
    size_t index;
} ranked_input;

typedef struct solver {
    const dnn_algebra *algebra;
    const dnn_rounding_problem *problem;
    dnn_matrix checking_inputs, checking_misses;
    dnn_matrix normal;   /* [H | X'R], in the inputs' own order */
    ranked_input *order; /* the weakest first, so that the strongest is rounded first */
    dnn_matrix system;   /* the same in that order, damped and then factorised */
    float *damping;
    dnn_matrix ordered, trial; /* changes, in that order and in the inputs' own */
    dnn_matrix effects;        /* of the trial on the patches for checking */
} solver;

static int compare_power(const void *left, const void *right)
{
    const ranked_input *a = left;
    const ranked_input *b = right;
    if (a->power != b->power)
        return a->power < b->power ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

static bool allocate(solver *self, dnn_heap *heap, dnn_error *error)
{
    size_t inputs = self->problem->weights.rows;
    size_t outputs = self->problem->weights.columns;
    self->normal = dnn_matrix_create(heap, inputs, inputs + outputs, error);
    self->system = dnn_matrix_create(heap, inputs, inputs + outputs, error);
    self->ordered = dnn_matrix_create(heap, inputs, outputs, error);
    self->trial = dnn_matrix_create(heap, inputs, outputs, error);
    self->effects = dnn_matrix_create(heap, self->checking_inputs.rows, outputs, error);
    self->order = dnn_heap_alloc(heap, inputs, sizeof *self->order, error);
    self->damping = dnn_heap_alloc(heap, inputs, sizeof *self->damping, error);
    return self->normal.elements && self->system.elements && self->ordered.elements &&
           self->trial.elements && self->effects.elements && self->order && self->damping;
}

static void form_normal_equations(solver *self)
{
    const dnn_rounding_problem *problem = self->problem;
    size_t count = problem->weights.rows;
    dnn_matrix inputs = dnn_matrix_rows(problem->inputs, 0, problem->fitting_count);
    dnn_add_gram(self->algebra, inputs, dnn_matrix_columns(self->normal, 0, count));
    dnn_add_transposed_product(self->algebra, 1, inputs,
                               dnn_matrix_rows(problem->misses, 0, problem->fitting_count),
                               dnn_matrix_columns(self->normal, count, self->normal.columns));
    for (size_t i = 0; i < count; i++) {
        float *row = dnn_matrix_row(self->normal, i);
        for (size_t j = 0; j < i; j++)
            row[j] = dnn_matrix_row(self->normal, j)[i];
        self->order[i] = (ranked_input){isfinite(row[i]) ? row[i] : 0, i};
    }
    qsort(self->order, count, sizeof *self->order, compare_power);
}

/* An input that was quiet in these samples may not be in others, so all are damped in part by
 * the typical power, and by that of rounding. */
static void factorise(solver *self, float share)
{
    const dnn_rounding_problem *problem = self->problem;
    size_t count = problem->weights.rows;
    float typical = self->order[count / 2].power;
    float rounding = problem->input_step * problem->input_step / 12 * (float)problem->fitting_count;
    for (size_t i = 0; i < count; i++) {
        const float *from = dnn_matrix_row(self->normal, self->order[i].index);
        float *to = dnn_matrix_row(self->system, i);
        for (size_t j = 0; j < count; j++)
            to[j] = from[self->order[j].index];
        for (size_t j = count; j < self->system.columns; j++)
            to[j] = from[j];
        self->damping[i] = share * (to[i] + typical) / 2 + rounding / 16;
        to[i] += self->damping[i];
    }
    dnn_factorise(self->algebra, self->system, self->damping);
}

static void round_changes(const dnn_rounding_problem *problem, size_t input, float *changes)
{
    const float *weights = dnn_matrix_row(problem->weights, input);
    float top = problem->top_level;
    for (size_t c = 0; c < problem->weights.columns; c++) {
        float step = problem->steps[c];
        changes[c] =
            dnn_nearest_level((weights[c] + changes[c]) / step, -top, top) * step - weights[c];
    }
}

static void round_row(void *context, size_t row, float *changes)
{
    const solver *self = context;
    round_changes(self->problem, self->order[row].index, changes);
}

/* Sets the trial to `trust` times the least-squares change, rounded if there is a hook. */
static void substitute(solver *self, float trust, dnn_row_hook *hook)
{
    size_t count = self->system.rows;
    for (size_t i = 0; i < count; i++) {
        const float *from = dnn_matrix_row(self->system, i) + count;
        float *to = dnn_matrix_row(self->ordered, i);
        for (size_t c = 0; c < self->ordered.columns; c++)
            to[c] = from[c] * trust;
    }
    dnn_substitute_back(self->algebra, self->system, self->ordered, hook, self);
    for (size_t i = 0; i < count; i++) {
        size_t index = self->order[i].index;
        dnn_matrix_copy(dnn_matrix_rows(self->ordered, i, i + 1),
                        dnn_matrix_rows(self->trial, index, index + 1));
    }
}

/* The share of the least-squares change that suits the patches for checking best. */
static float find_trust(solver *self)
{
    substitute(self, 1, NULL);
    dnn_matrix_clear(self->effects);
    dnn_add_product(self->algebra, 1, self->checking_inputs, self->trial, self->effects);
    double trust = dnn_matrix_dot(self->effects, self->checking_misses) /
                   dnn_matrix_dot(self->effects, self->effects);
    return trust > 0 ? (float)fmin(trust, 1) : 0;
}

static double checked_error(solver *self, dnn_matrix changes)
{
    dnn_matrix_copy(self->checking_misses, self->effects);
    dnn_add_product(self->algebra, -1, self->checking_inputs, changes, self->effects);
    return dnn_matrix_dot(self->effects, self->effects);
}

static void search(solver *self, dnn_matrix changes)
{
    const dnn_rounding_problem *problem = self->problem;
    dnn_matrix_clear(changes);
    for (size_t i = 0; i < changes.rows; i++)
        round_changes(problem, i, dnn_matrix_row(changes, i));
    double least = checked_error(self, changes);

    /* With few patches for each input, light damping is not worth a try. */
    float crowding = (float)changes.rows / (float)problem->fitting_count;
    float share =
        fminf(fmaxf(FIRST_DAMPING, crowding * crowding / 16), LAST_DAMPING / DAMPING_GROWTH);
    double previous = INFINITY;
    for (int round = 0; share <= LAST_DAMPING; round++) {
        factorise(self, share);
        substitute(self, find_trust(self), round_row);
        double error = checked_error(self, self->trial);
        if (error < least) {
            least = error;
            dnn_matrix_copy(self->trial, changes);
        }
        if (round > 0 && !(error < previous))
            break;
        previous = error;
        share *= DAMPING_GROWTH;
    }
}

bool dnn_solve_rounding(const dnn_algebra *algebra, const dnn_rounding_problem *problem,
                        dnn_matrix changes, dnn_error *error)
{
    size_t fitting = problem->fitting_count;
    solver self = {
        .algebra = algebra,
        .problem = problem,
        .checking_inputs = dnn_matrix_rows(problem->inputs, fitting, problem->inputs.rows),
        .checking_misses = dnn_matrix_rows(problem->misses, fitting, problem->misses.rows),
    };
    dnn_heap heap = {0};
    bool ok = allocate(&self, &heap, error);
    if (ok) {
        form_normal_equations(&self);
        search(&self, changes);
    }
    dnn_heap_release(&heap);
    return ok;
}
