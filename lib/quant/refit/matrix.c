#include "quant/refit/matrix.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"

/* The part of a product that one task computes. */
enum { TASK_ROWS = 96, TASK_COLUMNS = 256, LEAST_SHARED_MULTIPLIES = 1 << 21 };

/* Triangles are solved row by row only within blocks of this size. */
enum { BLOCK = 48 };

enum { LINE_FLOATS = DNN_CACHE_LINE / sizeof(float) };

dnn_matrix dnn_matrix_create(dnn_heap *heap, size_t rows, size_t columns, dnn_error *error)
{
    /* An odd number of cache lines keeps a column from falling into one set of the cache. */
    size_t lines = dnn_round_up(columns, LINE_FLOATS) / LINE_FLOATS | 1;
    size_t stride = columns < LINE_FLOATS ? columns : lines * LINE_FLOATS;
    float *elements = dnn_heap_alloc(heap, rows * stride + LINE_FLOATS, sizeof(float), error);
    if (elements)
        elements += -(uintptr_t)elements % DNN_CACHE_LINE / sizeof(float);
    return (dnn_matrix){elements, rows, columns, stride};
}

void dnn_matrix_clear(dnn_matrix matrix)
{
    for (size_t row = 0; row < matrix.rows; row++)
        memset(dnn_matrix_row(matrix, row), 0, matrix.columns * sizeof(float));
}

void dnn_matrix_copy(dnn_matrix from, dnn_matrix to)
{
    for (size_t row = 0; row < from.rows; row++)
        memcpy(dnn_matrix_row(to, row), dnn_matrix_row(from, row), from.columns * sizeof(float));
}

double dnn_matrix_dot(dnn_matrix a, dnn_matrix b)
{
    double total = 0;
    for (size_t row = 0; row < a.rows; row++) {
        const float *left = dnn_matrix_row(a, row);
        const float *right = dnn_matrix_row(b, row);
        double sum = 0;
        for (size_t i = 0; i < a.columns; i++)
            sum += (double)left[i] * right[i];
        total += sum;
    }
    return total;
}

void dnn_matrix_means(dnn_matrix matrix, float *means)
{
    /* Sums of differences from the first row, so that a constant column's mean is exact. */
    const float *first = matrix.elements;
    memset(means, 0, matrix.columns * sizeof *means);
    for (size_t row = 1; row < matrix.rows; row++) {
        const float *values = dnn_matrix_row(matrix, row);
        for (size_t i = 0; i < matrix.columns; i++)
            means[i] += values[i] - first[i];
    }
    for (size_t i = 0; i < matrix.columns; i++)
        means[i] = first[i] + means[i] / (float)matrix.rows;
}

void dnn_matrix_subtract_row(dnn_matrix matrix, const float *row)
{
    for (size_t r = 0; r < matrix.rows; r++) {
        float *values = dnn_matrix_row(matrix, r);
        for (size_t i = 0; i < matrix.columns; i++)
            values[i] -= row[i];
    }
}

typedef struct shared_product {
    dnn_multiplier *multiply;
    dnn_product whole;
    bool skips_lower_triangle;
    size_t tasks_across;
} shared_product;

static void multiply_part(void *context, int task, int worker)
{
    (void)worker;
    const shared_product *self = context;
    dnn_product part = self->whole;
    size_t row = (size_t)task / self->tasks_across * TASK_ROWS;
    size_t column = (size_t)task % self->tasks_across * TASK_COLUMNS;
    size_t end = dnn_min_size(column + TASK_COLUMNS, part.columns);
    if (self->skips_lower_triangle)
        column = dnn_max_size(column, row);
    if (column >= end)
        return;
    part.rows = dnn_min_size(TASK_ROWS, part.rows - row);
    part.columns = end - column;
    part.left += row * part.left_row_stride;
    part.right += column;
    part.out += row * part.out_stride + column;
    self->multiply(&part);
}

static void share_out(const dnn_algebra *algebra, dnn_product product, bool skips_lower_triangle)
{
    if (product.rows * product.columns * product.depth < LEAST_SHARED_MULTIPLIES) {
        algebra->multiply(&product);
        return;
    }
    shared_product shared = {algebra->multiply, product, skips_lower_triangle,
                             dnn_round_up(product.columns, TASK_COLUMNS) / TASK_COLUMNS};
    size_t tasks_down = dnn_round_up(product.rows, TASK_ROWS) / TASK_ROWS;
    dnn_workers_run(algebra->workers, multiply_part, &shared,
                    (int)(tasks_down * shared.tasks_across));
}

static dnn_product product_of(float factor, dnn_matrix left, bool transposes, dnn_matrix right,
                              dnn_matrix out)
{
    return (dnn_product){
        .rows = out.rows,
        .columns = out.columns,
        .depth = right.rows,
        .factor = factor,
        .left = left.elements,
        .left_row_stride = transposes ? 1 : left.stride,
        .left_depth_stride = transposes ? left.stride : 1,
        .right = right.elements,
        .right_stride = right.stride,
        .out = out.elements,
        .out_stride = out.stride,
    };
}

void dnn_add_product(const dnn_algebra *algebra, float factor, dnn_matrix left, dnn_matrix right,
                     dnn_matrix out)
{
    share_out(algebra, product_of(factor, left, false, right, out), false);
}

void dnn_add_transposed_product(const dnn_algebra *algebra, float factor, dnn_matrix left,
                                dnn_matrix right, dnn_matrix out)
{
    share_out(algebra, product_of(factor, left, true, right, out), false);
}

void dnn_add_gram(const dnn_algebra *algebra, dnn_matrix matrix, dnn_matrix out)
{
    share_out(algebra, product_of(1, matrix, true, matrix, out), true);
}

/* Takes the finished rows from `done` to `first` - 1 out of the rows `first` to `end` - 1. */
static void eliminate(const dnn_algebra *algebra, dnn_matrix system, size_t done, size_t first,
                      size_t end)
{
    dnn_matrix right = dnn_matrix_columns(system, first, system.columns);
    dnn_matrix finished = dnn_matrix_rows(right, done, first);
    dnn_add_transposed_product(algebra, -1, finished, finished, dnn_matrix_rows(right, first, end));
}

static void scale_row(float *row, size_t count, float factor)
{
    for (size_t i = 0; i < count; i++)
        row[i] *= factor;
}

void dnn_factorise(const dnn_algebra *algebra, dnn_matrix system, const float *least_pivots)
{
    for (size_t first = 0; first < system.rows; first += BLOCK) {
        size_t end = dnn_min_size(first + BLOCK, system.rows);
        eliminate(algebra, system, 0, first, end);
        for (size_t i = first; i < end; i++) {
            eliminate(algebra, system, first, i, i + 1);
            float *diagonal = dnn_matrix_row(system, i) + i;
            *diagonal = fmaxf(*diagonal, least_pivots[i]);
            scale_row(diagonal, system.columns - i, 1 / sqrtf(*diagonal));
        }
    }
}

/* Takes the solved rows from `end` to `solved_end` - 1 out of the rows `first` to `end` - 1. */
static void substitute(const dnn_algebra *algebra, dnn_matrix upper, dnn_matrix sides, size_t first,
                       size_t end, size_t solved_end)
{
    dnn_matrix couplings = dnn_matrix_columns(dnn_matrix_rows(upper, first, end), end, solved_end);
    dnn_add_product(algebra, -1, couplings, dnn_matrix_rows(sides, end, solved_end),
                    dnn_matrix_rows(sides, first, end));
}

void dnn_substitute_back(const dnn_algebra *algebra, dnn_matrix upper, dnn_matrix sides,
                         dnn_row_hook *hook, void *context)
{
    for (size_t end = sides.rows; end > 0;) {
        size_t first = (end - 1) / BLOCK * BLOCK;
        substitute(algebra, upper, sides, first, end, sides.rows);
        for (size_t i = end; i-- > first;) {
            substitute(algebra, upper, sides, i, i + 1, end);
            scale_row(dnn_matrix_row(sides, i), sides.columns, 1 / dnn_matrix_row(upper, i)[i]);
            if (hook)
                hook(context, i, dnn_matrix_row(sides, i));
        }
        end = first;
    }
}
