/* NumPy's .npz format: a zip file of npy arrays. */
#ifndef DNN_IO_NPZ_H
#define DNN_IO_NPZ_H

#include "io/item.h"

typedef struct dnn_npz dnn_npz;

/* Gives the one array that is `chosen`; or else those that are named like all the takers, in their
 * order; or else all, as they are stored. Borrows the source. */
dnn_npz *dnn_npz_open(dnn_source *source, const char *chosen, const dnn_item_rules *rules,
                      dnn_error *error);

bool dnn_npz_has_more(const dnn_npz *npz);

/* Unpacks the next array. Sets `*name` also on failure. */
dnn_source *dnn_npz_next(dnn_npz *npz, const char **name, dnn_error *error);

/* Accepts NULL. */
void dnn_npz_close(dnn_npz *npz);

#endif
