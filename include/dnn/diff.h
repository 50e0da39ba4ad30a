/* Comparing tensors. */
#ifndef DNN_DIFF_H
#define DNN_DIFF_H

#include "dnn/inputs.h"
#include "dnn/output.h"

/* With neither limit, any difference is a mismatch. */
typedef struct dnn_diff_options {
    const double *tolerance; /* as a share of each reference array's largest magnitude */
    const double *min_sqnr;  /* in dB */
    bool as_json;
} dnn_diff_options;

/* Compares array with array, and writes a row for each pair. A mismatch is no failure: it clears
 * `*is_match`, and a note names the first. `options` may be NULL. */
bool dnn_diff(dnn_inputs *arrays, dnn_inputs *references, const dnn_diff_options *options,
              dnn_output *output, bool *is_match, dnn_error *error);

#endif
