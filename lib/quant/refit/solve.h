/* Rounding a block of weights so that the layer's results, not the weights, stay close. */
#ifndef DNN_QUANT_REFIT_SOLVE_H
#define DNN_QUANT_REFIT_SOLVE_H

#include "quant/refit/matrix.h"

typedef struct dnn_rounding_problem {
    /* A row per patch, those for fitting first. */
    dnn_matrix inputs; /* rounded, and less their means */
    dnn_matrix misses; /* what each output lacks with the float weights */
    size_t fitting_count;
    float input_step;

    dnn_matrix weights; /* a row per input, a column per output */
    const float *steps; /* per output */
    float top_level;
} dnn_rounding_problem;

/* Finds the `changes` that put the weights on their levels and make up for most of the misses.
 * Whatever is fitted must prove itself on the patches for checking. */
bool dnn_solve_rounding(const dnn_algebra *algebra, const dnn_rounding_problem *problem,
                        dnn_matrix changes, dnn_error *error);

#endif
