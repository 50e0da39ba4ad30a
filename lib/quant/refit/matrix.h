/* The linear algebra of tuning. No result depends on the number of threads. */
#ifndef DNN_QUANT_REFIT_MATRIX_H
#define DNN_QUANT_REFIT_MATRIX_H

#include "backends/cpu/product.h"
#include "base/memory.h"
#include "base/threads.h"

typedef struct dnn_matrix {
    float *elements;
    size_t rows, columns, stride;
} dnn_matrix;

static inline float *dnn_matrix_row(dnn_matrix matrix, size_t row)
{
    return matrix.elements + row * matrix.stride;
}

static inline dnn_matrix dnn_matrix_rows(dnn_matrix matrix, size_t first, size_t end)
{
    return (dnn_matrix){dnn_matrix_row(matrix, first), end - first, matrix.columns, matrix.stride};
}

static inline dnn_matrix dnn_matrix_columns(dnn_matrix matrix, size_t first, size_t end)
{
    return (dnn_matrix){matrix.elements + first, matrix.rows, end - first, matrix.stride};
}

/* Zeroed; without elements after a failure. */
dnn_matrix dnn_matrix_create(dnn_heap *heap, size_t rows, size_t columns, dnn_error *error);

void dnn_matrix_clear(dnn_matrix matrix);
void dnn_matrix_copy(dnn_matrix from, dnn_matrix to);

/* The sum of the products of corresponding elements. */
double dnn_matrix_dot(dnn_matrix a, dnn_matrix b);

/* Of each column. */
void dnn_matrix_means(dnn_matrix matrix, float *means);

/* Takes a vector off each row. */
void dnn_matrix_subtract_row(dnn_matrix matrix, const float *row);

typedef struct dnn_algebra {
    dnn_multiplier *multiply;
    dnn_workers *workers;
} dnn_algebra;

/* out += factor * left * right */
void dnn_add_product(const dnn_algebra *algebra, float factor, dnn_matrix left, dnn_matrix right,
                     dnn_matrix out);

/* out += factor * transpose(left) * right */
void dnn_add_transposed_product(const dnn_algebra *algebra, float factor, dnn_matrix left,
                                dnn_matrix right, dnn_matrix out);

/* out += transpose(matrix) * matrix, on and above the diagonal. */
void dnn_add_gram(const dnn_algebra *algebra, dnn_matrix matrix, dnn_matrix out);

/* Cholesky's method on the rows [H | C]. H is symmetric, given on and above its diagonal, and its
 * pivots are known to be at least `least_pivots`. The rows become [U | Z], where U is upper
 * triangular, transpose(U) * U = H and transpose(U) * Z = C. */
void dnn_factorise(const dnn_algebra *algebra, dnn_matrix system, const float *least_pivots);

/* May change a row of the solution before the rows above it are worked out. */
typedef void dnn_row_hook(void *context, size_t row, float *solution);

/* Turns Z into the X for which U * X = Z, from the last row up. `hook` may be NULL. */
void dnn_substitute_back(const dnn_algebra *algebra, dnn_matrix upper, dnn_matrix sides,
                         dnn_row_hook *hook, void *context);

#endif
